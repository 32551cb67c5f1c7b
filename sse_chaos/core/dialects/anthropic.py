"""Anthropic's Messages API."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import Fields, at, by_status, words
from sse_chaos.core.dialects.llm import (
    MODEL,
    SIGNATURE,
    Answer,
    Ask,
    Block,
    BlockDialect,
    answers_in,
)
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    500: "api_error",
    503: "overloaded_error",
    504: "timeout_error",
    529: "overloaded_error",
}
FINISHES = {
    "stop": "end_turn",
    "length": "max_tokens",
    "content-filter": "refusal",
    "tool-calls": "tool_use",
}
_STREAM_ERRORS = tuple(_ERRORS[status] for status in (503, 429, 500))


class Anthropic(BlockDialect):
    """Named events that build a message, one content block at a time."""

    name = "anthropic"
    sdk_variables = ("ANTHROPIC_BASE_URL", "", "ANTHROPIC_API_KEY")
    model_paths = ("/v1/messages", ":streamRawPredict", ":rawPredict")
    marks = ("content_block_", 'message_start"', 'message_delta"', *_STREAM_ERRORS)
    other_calls = r"/count[_-]tokens\b|/messages/batches|/v1/(files|models|skills)(/|$)"
    types = {"message_stop": k.DONE, "error": k.ERROR, "ping": k.PING}
    paths = {"usage": k.USAGE, "delta.stop_reason": k.FINISH}
    block_events = ("content_block_start", "content_block_delta", "content_block_stop")
    block_key, call_suffix = "content_block", "tool_use"
    deltas = {"text_delta": k.TEXT, "thinking_delta": k.REASONING, "input_json_delta": k.CALL_DELTA}

    def recognises(self, event: Record, data: Fields) -> bool:
        name = data.get("type")
        if name == "error":
            return at(data, "error", "type") in _STREAM_ERRORS
        return (
            name in self.block_events
            or (name == "message_start" and isinstance(data.get("message"), dict))
            or (name == "message_delta" and bool(at(data, "delta", "stop_reason")))
        )

    def http_error(self, status: int, message: str) -> Any:
        return {"type": "error", "error": {"type": by_status(_ERRORS, status), "message": message}}

    def usual_request(self, prompt: str) -> dict[str, Any]:
        return super().usual_request(prompt) | {"max_tokens": 1024}

    def read(self, path: str, body: Fields) -> Ask | None:
        names_model = "model" in body or "anthropic_version" in body  # Vertex AI has it in the path
        if not names_model or not isinstance(body.get("messages"), list):
            return None
        return Ask(answers_in(body["messages"]), body.get("stream") is True)

    def answer(self, answer: Answer, ask: Ask) -> Iterator[Message]:
        yield self.event("message_start", message=_empty_message(answer, ask))
        yield self.event("ping")
        yield from self.events_of(_blocks(answer, ask))
        stop = {"stop_reason": FINISHES[answer.finish], "stop_sequence": None}
        yield self.event("message_delta", delta=stop, usage={"output_tokens": answer.tokens.output})
        yield self.event("message_stop")

    def json_answer(self, answer: Answer, ask: Ask) -> Any:
        tokens = answer.tokens
        return _empty_message(answer, ask) | {
            "content": [block | gained for block, _, gained in _blocks(answer, ask)],
            "stop_reason": FINISHES[answer.finish],
            "usage": {"input_tokens": tokens.input, "output_tokens": tokens.output},
        }


def _empty_message(answer: Answer, ask: Ask) -> dict[str, Any]:
    return {
        "id": ask.id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": MODEL,
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": {"input_tokens": answer.tokens.input, "output_tokens": 0},
    }


def _blocks(answer: Answer, ask: Ask) -> Iterator[Block]:
    if answer.reasoning:
        deltas: Iterable[dict[str, str]] = chain(
            ({"type": "thinking_delta", "thinking": word} for word in words(answer.reasoning)),
            [{"type": "signature_delta", "signature": SIGNATURE}],
        )
        gained = {"thinking": answer.reasoning, "signature": SIGNATURE}
        yield {"type": "thinking", "thinking": "", "signature": ""}, deltas, gained
    if answer.text:
        deltas = ({"type": "text_delta", "text": word} for word in words(answer.text))
        yield {"type": "text", "text": ""}, deltas, {"text": answer.text}
    for call_id, call in answer.calls_by_id(ask, "toolu_"):
        deltas = ({"type": "input_json_delta", "partial_json": piece} for piece in call.pieces)
        block = {"type": "tool_use", "id": call_id, "name": call.name, "input": {}}
        yield block, deltas, {"input": call.value}
