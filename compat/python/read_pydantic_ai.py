import asyncio
import sys

from printing_tools import ls, rm
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider


async def main():
    model = OpenAIChatModel("any", provider=OpenAIProvider(base_url=sys.argv[1], api_key="dummy"))
    agent = Agent(model, tools=[rm, ls], model_settings={"timeout": 10})
    async with agent.run_stream("Hi") as result:
        async for text in result.stream_text(delta=True):
            print(text, end="")


asyncio.run(main())
