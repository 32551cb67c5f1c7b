import asyncio
import sys

from mcp import Client


async def main():
    async with Client(f"{sys.argv[1]}/mcp") as client:
        result = await client.call_tool("answer", {})
    print(result.content[0].text)


asyncio.run(main())
