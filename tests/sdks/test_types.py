"""All that a dialect writes is valid under its SDK's own types, which clients often skip."""

import json
from typing import get_args

import anthropic.types
import botocore.session
import mcp.types
import ollama
import openai.types.chat
import openai.types.realtime
import openai.types.responses
import pytest
from a2a.compat.v0_3.types import SendStreamingMessageResponse
from a2a.types import StreamResponse
from ag_ui.core import Event
from botocore.validate import ParamValidator
from google.genai import errors, interactions
from google.genai.types import GenerateContentResponse
from google.protobuf.json_format import ParseDict
from langgraph_sdk.schema import RunMetadataPayload
from pydantic import TypeAdapter

from sse_chaos.core.dialects import DIALECTS, Answer, Ask, ErrorName
from sse_chaos.core.dialects.dialect import StreamError
from sse_chaos.core.dialects.llm import FinishReason

CALLS = [{"name": "weather", "arguments": {"city": "Oslo"}}, {"name": "time", "id": "own"}]
ANSWERS = [
    Answer(),
    Answer(reasoning="Let me see.", text="It is sunny.", toolCalls=CALLS, usage={"inputTokens": 2}),
    *(Answer(text="Hi", finishReason=reason) for reason in get_args(FinishReason)),
]
ERRORS = get_args(ErrorName)


def data_of(messages):
    return [message.data for message in messages if message.data != "[DONE]"]


def streamed(name, *asks):
    asks = asks or (Ask(), Ask(turn=1))
    return [
        data for a in ANSWERS for ask in asks for data in data_of(DIALECTS[name].answer(a, ask))
    ]


def whole(name, **keys):
    return [DIALECTS[name].json_answer(answer, Ask(stream=False, **keys)) for answer in ANSWERS]


def in_stream_errors(name, **place):
    return [d for e in ERRORS for d in data_of(DIALECTS[name].error(StreamError(e, **place)))]


def failed_results(name, **place):
    return [
        d for e in ERRORS for d in data_of(DIALECTS[name].failed_result(StreamError(e, **place)))
    ]


def http_errors(name):
    return [DIALECTS[name].http_error(status, "No") for status in (400, 413, 500)]


def assert_valid(sdk_type, values):
    adapter = TypeAdapter(sdk_type)
    assert values
    return [adapter.validate_json(json.dumps(value)) for value in values]


def test_openai_chat():
    name = "openai-chat"
    assert_valid(openai.types.chat.ChatCompletionChunk, streamed(name))
    assert_valid(openai.types.chat.ChatCompletion, whole(name))
    bodies = in_stream_errors(name) + http_errors(name)
    assert_valid(openai.types.ErrorObject, [body["error"] for body in bodies])


def test_openai_responses():
    name = "openai-responses"
    events = streamed(name) + in_stream_errors(name) + failed_results(name)
    assert_valid(openai.types.responses.ResponseStreamEvent, events)
    assert_valid(openai.types.responses.Response, whole(name))
    assert_valid(openai.types.ErrorObject, [body["error"] for body in http_errors(name)])


def test_anthropic():
    name = "anthropic"
    events = [event for event in streamed(name) if event["type"] != "ping"]  # it has no type
    assert_valid(anthropic.types.RawMessageStreamEvent, events)
    assert_valid(anthropic.types.Message, whole(name))
    assert_valid(anthropic.types.ErrorResponse, in_stream_errors(name) + http_errors(name))


@pytest.mark.filterwarnings("error")  # which is all that an unknown value of an enum gives
def test_gemini():
    assert_valid(GenerateContentResponse, streamed("gemini") + whole("gemini"))
    for body in in_stream_errors("gemini") + http_errors("gemini"):
        error = errors.APIError(0, body)
        assert {"code": error.code, "message": error.message, "status": error.status} == body[
            "error"
        ]


def test_gemini_interactions():
    name = "gemini-interactions"
    events = assert_valid(interactions.InteractionSSEEvent, streamed(name) + in_stream_errors(name))
    # The SDK keeps what it cannot read in classes whose names start with `Unknown`.
    assert "Unknown" not in repr([events, assert_valid(interactions.Interaction, whole(name))])


def test_ollama():
    assert_valid(ollama.ChatResponse, streamed("ollama") + whole("ollama"))
    generated = streamed("ollama", Ask(endpoint="generate")) + whole("ollama", endpoint="generate")
    assert_valid(ollama.GenerateResponse, generated)
    for body in in_stream_errors("ollama") + http_errors("ollama"):
        assert ollama.ResponseError(json.dumps(body)).error == body["error"]


def test_bedrock():
    """botocore's check of a request's parameters takes any shape, but leaves enums alone."""
    dialect = DIALECTS["bedrock"]
    shape = botocore.session.get_session().get_service_model("bedrock-runtime").shape_for

    def problems(name, values):
        assert values
        return "".join(ParamValidator().validate(v, shape(name)).generate_report() for v in values)

    errors = [{m.event: m.data} for e in ERRORS for m in dialect.error(StreamError(e))]
    events = [{m.event: m.data} for answer in ANSWERS for m in dialect.answer(answer, Ask())]
    assert problems("ConverseStreamOutput", events + errors) == ""
    assert problems("ResponseStream", errors) == ""
    assert problems("ConverseResponse", whole("bedrock")) == ""
    assert "contentBlockIndex" in problems("ConverseStreamOutput", [{"contentBlockStop": {}}])
    assert {each["stopReason"] for each in whole("bedrock")} <= set(shape("StopReason").enum)
    assert all(shape(body["__type"]).metadata["exception"] for body in http_errors("bedrock"))
    chunks = streamed("bedrock", Ask(endpoint="anthropic"))
    assert_valid(anthropic.types.RawMessageStreamEvent, chunks)
    chunks = streamed("bedrock", Ask(endpoint="openai-chat"))
    assert_valid(openai.types.chat.ChatCompletionChunk, chunks)


def test_ag_ui():
    events = assert_valid(Event, streamed("ag-ui") + in_stream_errors("ag-ui"))
    assert not any(event.model_extra for event in events)


async def test_ai_sdk(node):
    wrong = {"type": "finish", "finishReason": "tired"}
    malformed = Answer(toolCall={"name": "f", "arguments": "{"})
    chunks = streamed("ai-sdk") + data_of(DIALECTS["ai-sdk"].answer(malformed, Ask()))
    chunks += [*in_stream_errors("ai-sdk"), wrong]
    assert await node("ai", "check-with-ai.mjs", json.dumps(chunks)) == [wrong]


def test_mcp():
    dialect, call = DIALECTS["mcp"], {"request": {"jsonrpc": "2.0", "id": 1}}
    *progress, result = data_of(dialect.fixed_answer("It is sunny."))
    results = [result, *failed_results("mcp", **call)]
    replies = {r.to["requestJson"]["method"]: r.body for r in dialect.fixed_replies([1]) if r.body}
    assert_valid(mcp.types.ProgressNotification, progress)
    assert_valid(mcp.types.JSONRPCMessage, [*progress, *results, *replies.values()])
    assert_valid(mcp.types.CallToolResult, [each["result"] for each in results])
    assert_valid(mcp.types.InitializeResult, [replies["initialize"]["result"]])
    assert_valid(mcp.types.ListToolsResult, [replies["tools/list"]["result"]])
    assert_valid(mcp.types.JSONRPCError, in_stream_errors("mcp", **call) + in_stream_errors("mcp"))


def test_a2a():
    def call(method):
        return {"request": {"jsonrpc": "2.0", "id": 1, "method": method}}

    new, old = call("SendStreamingMessage"), call("message/stream")
    wrapped = data_of(DIALECTS["a2a"].fixed_answer("Hi there")) + failed_results("a2a", **new)
    plain = failed_results("a2a", request={"message": {}})
    for update in [*(each["result"] for each in wrapped), *plain]:
        assert ParseDict(update, StreamResponse()).WhichOneof("payload")
    sent = failed_results("a2a", **old) + in_stream_errors("a2a", **old)
    assert_valid(SendStreamingMessageResponse, sent)


def test_langgraph():
    """Its SDK has no type for a message or an error."""
    assert_valid(RunMetadataPayload, data_of(DIALECTS["langgraph"].fixed_answer("Hi"))[:1])


def test_openai_realtime():
    sent = in_stream_errors("openai-realtime") + failed_results("openai-realtime")
    assert_valid(openai.types.realtime.RealtimeServerEvent, sent)


def test_no_dialect_with_an_sdk_is_left_out():
    tested = {name.removeprefix("test_").replace("_", "-") for name in globals()}
    assert DIALECTS.keys() - tested == {"sse", "gradio", "llama-cpp", "gemini-live"}
