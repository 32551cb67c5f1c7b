import asyncio
import sys

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI
from printing_tools import ls, rm


async def main():
    set_tracing_disabled(True)
    client = AsyncOpenAI(base_url=sys.argv[1], api_key="dummy", timeout=10)
    tools = [function_tool(rm), function_tool(ls)]
    agent = Agent(name="Any", model=OpenAIChatCompletionsModel("any", client), tools=tools)
    async for event in Runner.run_streamed(agent, "Hi").stream_events():
        if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
            print(event.data.delta, end="")


asyncio.run(main())
