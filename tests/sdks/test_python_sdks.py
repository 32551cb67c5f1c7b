"""The providers' own Python SDKs, reading the fixtures of the LLM recipes."""

import asyncio
import json

import anthropic
import openai
import pytest
from google import genai

from tests.support.recipes import recipe_profile

PROMPT = [{"role": "user", "content": "Weather?"}]


class ErrorEventError(Exception):
    """The Interactions client reports an error as an event, and raises nothing."""


def openai_client(url, **options):
    return openai.OpenAI(base_url=f"{url}/v1", api_key="dummy", **{"max_retries": 0, **options})


def anthropic_client(url):
    return anthropic.Anthropic(base_url=url, api_key="dummy", max_retries=0)


def google_client(url):
    return genai.Client(vertexai=False, api_key="dummy", http_options={"base_url": url})


def read_openai_chat(url, got):
    with (
        openai_client(url, _strict_response_validation=True) as client,
        client.chat.completions.stream(
            model="any", messages=PROMPT, stream_options={"include_usage": True}
        ) as stream,
    ):
        for event in stream:
            if event.type == "content.delta":
                got["text"] += event.delta
        completion = stream.get_final_completion()
    [choice] = completion.choices
    assert choice.finish_reason == "tool_calls"
    assert completion.usage.completion_tokens > 0
    got["reasoning"] = choice.message.reasoning_content
    for call in choice.message.tool_calls:
        got["calls"].append([call.function.name, json.loads(call.function.arguments)])


def read_openai_responses(url, got):
    with openai_client(url) as client, client.responses.stream(model="any", input="Hi") as stream:
        for event in stream:
            if event.type == "response.output_text.delta":
                got["text"] += event.delta
            elif event.type == "response.reasoning_summary_text.delta":
                got["reasoning"] += event.delta
        response = stream.get_final_response()
    reasoning, _, call = response.output
    assert (reasoning.summary[0].text, response.output_text) == (got["reasoning"], got["text"])
    got["calls"].append([call.name, json.loads(call.arguments)])


def read_anthropic(url, got):
    with (
        anthropic_client(url) as client,
        client.messages.stream(model="any", max_tokens=99, messages=PROMPT) as stream,
    ):
        for text in stream.text_stream:
            got["text"] += text
        message = stream.get_final_message()
    thinking, _, call = message.content
    assert message.stop_reason == "tool_use"
    got["reasoning"] = thinking.thinking
    got["calls"].append([call.name, call.input])


def read_gemini(url, got):
    with google_client(url) as client:
        for chunk in client.models.generate_content_stream(model="any", contents="Hi"):
            [part] = chunk.parts
            got["reasoning" if part.thought else "text"] += part.text or ""
            got["calls"] += [[call.name, call.args] for call in chunk.function_calls or []]
    assert chunk.candidates[0].finish_reason == "STOP"


def read_gemini_interactions(url, got):
    arguments = ""
    with google_client(url) as client:
        for event in client.interactions.create(model="any", input="Hi", stream=True):
            delta = event.delta.type if event.event_type == "step.delta" else None
            if event.event_type == "error":
                raise ErrorEventError(event.error.code, event.error.message)
            if event.event_type == "step.start" and event.step.type == "function_call":
                name = event.step.name
            elif delta == "thought_summary":
                got["reasoning"] += event.delta.content.text
            elif delta == "text":
                got["text"] += event.delta.text
            elif delta == "arguments_delta":
                arguments += event.delta.arguments
    assert event.interaction.status == "requires_action"
    got["calls"].append([name, json.loads(arguments)])


READERS = {
    read_openai_chat: openai.APIError,
    read_openai_responses: openai.APIError,
    read_anthropic: anthropic.APIStatusError,
    read_gemini: genai.errors.APIError,
    read_gemini_interactions: ErrorEventError,
}


@pytest.fixture
def got():
    return {"reasoning": "", "text": "", "calls": []}


@pytest.mark.parametrize("read", READERS)
async def test_reads_reasoning_text_and_a_tool_call(read, got, base_url, whole_answer):
    await asyncio.to_thread(read, await base_url(), got)
    assert got == whole_answer


@pytest.mark.parametrize("read", READERS)
async def test_reports_the_error_fault_and_keeps_the_text_before_it(read, got, base_url, error):
    with pytest.raises(READERS[read], match=error.text):
        await asyncio.to_thread(read, await base_url(error.profile), got)
    assert (got["text"], got["calls"]) == ("Sunny in", [])


async def test_the_usual_loop_over_chat_chunks_finds_a_choice_in_each(base_url, whole_answer):
    def ask(url):
        with openai_client(url) as client:
            chunks = client.chat.completions.create(model="any", messages=PROMPT, stream=True)
            return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    assert await asyncio.to_thread(ask, await base_url()) == whole_answer["text"]


async def test_openai_raises_nothing_for_a_failed_response(base_url):
    def ask(url):
        with openai_client(url) as client:
            return list(client.responses.create(model="any", input="Hi", stream=True))[-1]

    url = await base_url({"rules": [{"fault": "error", "kind": "text_delta", "form": "failed"}]})
    last = await asyncio.to_thread(ask, url)
    assert (last.type, last.response.error.code) == ("response.failed", "server_error")


async def test_openai_retries_a_429(base_url):
    def ask(url):
        with openai_client(url, max_retries=1) as client:
            answer = client.responses.with_raw_response.create(model="any", input="Hi", stream=True)
            return answer.retries_taken, list(answer.parse())[-1].type

    url = await base_url(recipe_profile("llm", "a_429_then_success"))
    assert await asyncio.to_thread(ask, url) == (1, "response.completed")


async def test_google_reports_the_bare_error(got, base_url):
    url = await base_url(recipe_profile("llm", "geminis_bare_error"))
    with pytest.raises(genai.errors.ServerError, match="UNAVAILABLE"):
        await asyncio.to_thread(read_gemini, url, got)
