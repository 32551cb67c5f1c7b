import asyncio
import json
import sys
from datetime import timedelta

from aiohttp import ClientTimeout
from aiohttp_sse_client2.client import EventSource


async def main():
    # Its default wait to reconnect is so long that it would pass for a hang.
    settings = {"reconnection_time": timedelta(seconds=0.1), "timeout": ClientTimeout(sock_read=10)}
    async with EventSource(sys.argv[1], **settings) as source:
        try:
            async for event in source:
                print(json.dumps(event.data))
        except ConnectionError as error:
            # It reconnects after every end, until the 204 that says that nothing is left.
            if "status: 204" not in str(error):
                raise


asyncio.run(main())
