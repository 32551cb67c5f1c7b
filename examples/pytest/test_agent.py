from pathlib import Path

import agents
import openai
import pytest

agents.set_tracing_disabled(True)


@pytest.mark.asyncio
async def test_an_agent_resumes_without_running_its_tools_again(chaos):
    chaos.inject(Path(__file__).with_name("conversation.yaml"))
    cities = []

    @agents.function_tool
    async def weather(city: str) -> str:
        cities.append(city)
        return "Sunny"

    async with openai.AsyncOpenAI(base_url=f"{chaos.origin()}/v1", api_key="unused") as client:
        model = agents.OpenAIChatCompletionsModel("any", client)
        agent = agents.Agent(name="Guide", model=model, tools=[weather])

        run = agents.Runner.run_streamed(agent, "Which city is warmer?")
        with pytest.raises(openai.APIConnectionError):
            [event async for event in run.stream_events()]

        run = agents.Runner.run_streamed(agent, run.to_input_list())
        [event async for event in run.stream_events()]

    assert run.final_output == "Lima is warmer."
    assert sorted(cities) == ["Lima", "Oslo"]
