import json
import re
from typing import NamedTuple

import pytest


class Shape(NamedTuple):
    path: str
    terminal: bytes  # found in the terminal event alone
    arguments: bytes  # first found in the event that starts a call's arguments
    overloaded: str
    rate_limit: str


GEMINI = "/v1beta/models/any:streamGenerateContent"
OPENAI_ERRORS = ("server_is_overloaded", "rate_limit_exceeded")
CHAT = Shape("/v1/chat/completions", b"[DONE]", rb'"arguments":"{', *OPENAI_ERRORS)
RESPONSES = Shape("/v1/responses", b"response.completed", b"arguments.delta", *OPENAI_ERRORS)
MESSAGES = Shape(
    "/v1/messages", b"message_stop", b"input_json_delta", "overloaded_error", "rate_limit_error"
)
ARRAY = Shape(GEMINI, b"finishReason", b"functionCall", "UNAVAILABLE", "RESOURCE_EXHAUSTED")
SSE_SHAPES = {
    "openai-chat": CHAT,
    "openai-responses": RESPONSES,
    "anthropic": MESSAGES,
    "xai-chat": CHAT._replace(path=f"/xai{CHAT.path}"),
    "xai-responses": RESPONSES._replace(path=f"/xai{RESPONSES.path}"),
    "xai-messages": MESSAGES._replace(path=f"/xai{MESSAGES.path}"),
    "gemini-sse": ARRAY._replace(path=f"{GEMINI}?alt=sse"),
    "gemini-interactions": Shape(
        "/v1beta/interactions",
        b"interaction.completed",
        b"arguments_delta",
        "unavailable",
        "resource_exhausted",
    ),
    "ai-sdk": Shape("/api/chat", b'"finish"', b"tool-input-delta", "overloaded", "rate limit"),
}
SHAPES = {**SSE_SHAPES, "gemini-array": ARRAY}
every_shape = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
every_sse_shape = pytest.mark.parametrize("shape", SSE_SHAPES.values(), ids=SSE_SHAPES)


def meaning(reply):
    """A reply's events as names and parsed data."""
    if reply.body.startswith(b"["):
        return [("message", element) for element in json.loads(reply.body)]
    return [(name, data if data == "[DONE]" else json.loads(data)) for name, data in reply.events]


def through(word, events):
    """The events up to the first that holds a word."""
    place = next(place for place, event in enumerate(events) if f'"{word}"' in json.dumps(event))
    return events[: place + 1]


async def broken_and_whole(scene, shape):
    return await scene.read(shape.path, {}), await scene.unbroken(shape.path, {})


@every_shape
async def test_chunks_of_a_fixed_size(scene, shape):
    whole = (await scene.unbroken(shape.path, {})).body
    for size in (1, 7, 64, 4096):
        chunks = (await scene.read(shape.path, {})).chunks
        assert b"".join(chunks) == whole
        if shape is ARRAY:
            chunks[0], chunks[-1] = chunks[0].removeprefix(b"["), chunks[-1].removesuffix(b"]")
        assert all(len(chunk) == size for chunk in chunks[:-1])
        assert len(chunks[-1]) <= size


@every_sse_shape
async def test_other_legal_spellings(scene, shape):
    reply, whole = await broken_and_whole(scene, shape)
    assert meaning(reply) == meaning(whole)
    assert reply.body.startswith(b"\xef\xbb\xbf")
    fields = set(re.findall(rb"\n([^:\n]+:.?)", reply.body))
    assert b"data:{" in fields
    assert b"data: " not in fields
    assert any(not field.startswith((b"data:", b"event:")) for field in fields)
    assert all("\n" in data for _, data in reply.events if data != "[DONE]")


@every_shape
async def test_comments_and_unknown_events(scene, shape):
    reply, whole = await broken_and_whole(scene, shape)
    events = meaning(reply)
    unknown = events.pop(len(through("Sunny", events)))
    assert unknown == ("message" if shape is ARRAY else "vendor.notice", {"type": "vendor.notice"})
    assert events == meaning(whole)
    assert (b"\n: keep-alive\n" in reply.body) == (shape is not ARRAY)


@every_sse_shape
async def test_a_last_event_with_no_blank_line(scene, shape):
    reply, whole = await broken_and_whole(scene, shape)
    blank_line = whole.body.index(b"\n\n", whole.body.index(shape.terminal)) + 1
    assert (reply.body, reply.ending) == (whole.body[:blank_line], "clean")


@every_shape
async def test_an_endless_line(scene, shape):
    stream = await scene.begin(shape.path, {})
    while len(stream.body) < 7_500_000:
        assert await stream.read_chunk()
    await scene.wait_for("sse:stall")
    assert len(stream.body) - stream.body.rfind(b"\n") > 7_000_000
    assert len(await scene.requests(open="true")) == 1
    stream.close()


@every_shape
async def test_a_break_in_a_tool_calls_arguments(scene, shape):
    reply, whole = await broken_and_whole(scene, shape)
    start = whole.body.index(shape.arguments)
    assert whole.body.startswith(reply.body)
    assert start < len(reply.body) < len(whole.body) - 1
    assert b"\n\n" not in reply.body[start:]
    assert reply.ending == "abort"


async def error_after_two_words(scene, shape):
    reply, whole = await broken_and_whole(scene, shape)
    *before, (_, error) = meaning(reply)
    assert (reply.status, before, reply.ending) == (200, through(" in", meaning(whole)), "clean")
    return json.dumps(error)


@every_shape
async def test_an_overload_in_the_stream(scene, shape):
    assert shape.overloaded in await error_after_two_words(scene, shape)


@every_shape
async def test_a_rate_limit_in_the_stream(scene, shape):
    assert shape.rate_limit in await error_after_two_words(scene, shape)


async def test_geminis_bare_error(scene):
    reply, whole = await broken_and_whole(scene, SHAPES["gemini-sse"])
    assert meaning(reply) == through(" in", meaning(whole))
    assert json.loads(reply.body.rpartition(b"\n\n")[2])["error"]["status"] == "UNAVAILABLE"


@every_shape
async def test_an_end_with_no_finish_reason(scene, shape):
    reply, whole = await broken_and_whole(scene, shape)
    assert whole.body.startswith(reply.body)
    assert re.findall(rb'"(Sunny| in| Z[^"]+)"', reply.body) == [b"Sunny", b" in"]
    assert shape.terminal not in reply.body
    assert reply.ending == "clean"


@every_shape
async def test_a_429_then_success(scene, shape):
    refusal = await scene.read(shape.path, {})
    assert (refusal.status, refusal.headers["retry-after"]) == (429, "1")
    reply, whole = await broken_and_whole(scene, shape)
    assert (reply.status, reply.body) == (200, whole.body)
    assert shape.terminal in reply.body
