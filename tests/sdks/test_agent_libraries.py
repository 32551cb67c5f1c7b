"""Python's agent libraries, each running the three-turn tool loop of the agent recipes."""

import agents
import anthropic
import openai
import pydantic_ai
import pytest
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider

PROMPT = "Book the warmer city."
every_run = pytest.mark.parametrize(
    ("streams", "recipe"),
    [
        (True, None),
        (False, None),
        (True, "a_break_inside_a_tool_call"),
        (False, "a_turn_that_fails_once"),
    ],
)


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    async def weather(city: str) -> str:
        ran.append(f"weather {city}")
        return "Sunny"

    async def book(city: str) -> str:
        ran.append(f"book {city}")
        return "Booked"

    return [weather, book]


def openai_client(url):
    return openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="dummy")


async def requests_of(proxy):
    return len(await proxy.requests(scope=proxy.scopes[-1]))


@every_run
@pytest.mark.parametrize("api", ["chat", "responses", "responses-chained"])
async def test_openai_agents(api, streams, recipe, agents_proxy, tools, ran, trip):
    model = agents.OpenAIChatCompletionsModel if api == "chat" else agents.OpenAIResponsesModel
    options = {"auto_previous_response_id": api == "responses-chained"}
    async with openai_client(await agents_proxy.origin(recipe)) as client:
        wrapped = [*map(agents.function_tool, tools)]
        agent = agents.Agent(name="Agency", model=model("any", client), tools=wrapped)
        if not streams:
            result = await agents.Runner.run(agent, PROMPT, **options)
        else:
            result = agents.Runner.run_streamed(agent, PROMPT, **options)
            if recipe:
                with pytest.raises(openai.APIConnectionError):
                    [_ async for _ in result.stream_events()]
                assert ran == trip["ran"][:2]
                result = agents.Runner.run_streamed(agent, result.to_input_list())
            [_ async for _ in result.stream_events()]
    assert {"ran": ran, "text": result.final_output} == trip
    assert await requests_of(agents_proxy) == 3 + bool(recipe)


PYDANTIC_MODELS = {
    "chat": lambda url: OpenAIChatModel(
        "any", provider=OpenAIProvider(openai_client=openai_client(url))
    ),
    "responses": lambda url: OpenAIResponsesModel(
        "any", provider=OpenAIProvider(openai_client=openai_client(url))
    ),
    "anthropic": lambda url: AnthropicModel(
        "any",
        provider=AnthropicProvider(
            anthropic_client=anthropic.AsyncAnthropic(base_url=url, api_key="dummy")
        ),
    ),
    "gemini": lambda url: GoogleModel(
        "any", provider=GoogleProvider(api_key="dummy", base_url=url)
    ),
}


@every_run
@pytest.mark.parametrize("api", PYDANTIC_MODELS)
async def test_pydantic_ai(api, streams, recipe, agents_proxy, tools, ran, trip):
    agent = pydantic_ai.Agent(PYDANTIC_MODELS[api](await agents_proxy.origin(recipe)), tools=tools)

    async def run(prompt, **options):
        if not streams:
            return (await agent.run(prompt, **options)).output
        async with agent.run_stream_events(prompt, **options) as events:
            return [event async for event in events][-1].result.output

    async with agent:
        # The clients of OpenAI and Anthropic retry a 503 by themselves.
        if recipe and (streams or api == "gemini"):
            with pydantic_ai.capture_run_messages() as messages:
                with pytest.raises(pydantic_ai.ModelAPIError):
                    await run(PROMPT)
                assert ran == trip["ran"][:2]
            text = await run(None, message_history=messages[:3])
        else:
            text = await run(PROMPT)
    assert {"ran": ran, "text": text} == trip
    assert await requests_of(agents_proxy) == 3 + bool(recipe)
