"""Anthropic's Messages API."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import (
    ErrorName,
    Fields,
    StreamError,
    as_map,
    as_text,
    at,
    words,
)
from sse_chaos.core.dialects.llm import (
    MODEL,
    Answer,
    Ask,
    FinishReason,
    LlmDialect,
    answers_in,
)
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_ERRORS: dict[ErrorName, str] = {
    "overloaded": "overloaded_error",
    "rate-limit": "rate_limit_error",
    "server": "api_error",
}
_BY_STATUS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_FINISHES: dict[FinishReason, str] = {
    "stop": "end_turn",
    "length": "max_tokens",
    "content-filter": "refusal",
    "tool-calls": "tool_use",
}
_KINDS = {"message_stop": k.DONE, "error": k.ERROR, "ping": k.PING}
_DELTAS = {"text_delta": k.TEXT, "thinking_delta": k.REASONING, "input_json_delta": k.CALL_DELTA}
_SIGNATURE = "c3NlLWNoYW9z"

# A block as it starts, the deltas that fill it, and what it has gained by its end.
_Block = tuple[dict[str, Any], Iterable[dict[str, str]], dict[str, Any]]


class Anthropic(LlmDialect):
    """Named events that build a message, one content block at a time."""

    name = "anthropic"
    sdk_variables = ("ANTHROPIC_BASE_URL", "", "ANTHROPIC_API_KEY")
    model_paths = ("/v1/messages", ":streamRawPredict", ":rawPredict")
    marks = ("content_block_", 'message_start"', 'message_delta"', *_ERRORS.values())
    other_calls = r"/count[_-]tokens\b|/messages/batches|/v1/(files|models|skills)(/|$)"

    _tool_block: Any = None  # its index; a stop does not say what it stops

    def recognises(self, event: Record, data: Fields) -> bool:
        name = data.get("type")
        if name == "error":
            return at(data, "error", "type") in _ERRORS.values()
        return (
            name in ("content_block_start", "content_block_delta", "content_block_stop")
            or (name == "message_start" and isinstance(data.get("message"), dict))
            or (name == "message_delta" and bool(at(data, "delta", "stop_reason")))
        )

    def kinds(self, event: Record) -> k.Kinds:
        data = as_map(event.json)
        name = as_text(data.get("type")) or event.name or ""
        if name == "content_block_delta":
            return _DELTAS.get(as_text(at(data, "delta", "type")), k.NOTHING)
        index = data.get("index")
        if name == "content_block_start":
            if not as_text(at(data, "content_block", "type")).endswith("tool_use"):
                return k.NOTHING
            self._tool_block = index
            return k.CALL_START
        if name == "content_block_stop":
            return k.CALL_DONE if index is not None and index == self._tool_block else k.NOTHING
        if name == "message_start":
            self._tool_block = None
        kinds = _KINDS.get(name) or (k.USAGE if data.get("usage") else k.NOTHING)
        return kinds | k.FINISH if at(data, "delta", "stop_reason") else kinds

    def error(self, error: StreamError) -> list[Message]:
        return [_event("error", error={"type": _ERRORS[error.name], "message": error.text})]

    def http_error(self, status: int, message: str) -> Any:
        family = _BY_STATUS.get(status, "invalid_request_error" if status < 500 else "api_error")
        return {"type": "error", "error": {"type": family, "message": message}}

    def usual_request(self, prompt: str) -> dict[str, Any]:
        return super().usual_request(prompt) | {"max_tokens": 1024}

    def read(self, path: str, body: Fields) -> Ask | None:
        names_model = "model" in body or "anthropic_version" in body  # Vertex AI has it in the path
        if not names_model or not isinstance(body.get("messages"), list):
            return None
        return Ask(answers_in(body["messages"]), body.get("stream") is True)

    def answer(self, answer: Answer, ask: Ask) -> Iterator[Message]:
        yield _event("message_start", message=_empty_message(answer, ask))
        yield _event("ping")
        for index, (block, deltas, _) in enumerate(_blocks(answer, ask)):
            yield _event("content_block_start", index=index, content_block=block)
            yield from (_event("content_block_delta", index=index, delta=each) for each in deltas)
            yield _event("content_block_stop", index=index)
        stop = {"stop_reason": _FINISHES[answer.finish], "stop_sequence": None}
        yield _event("message_delta", delta=stop, usage={"output_tokens": answer.tokens.output})
        yield _event("message_stop")

    def json_answer(self, answer: Answer, ask: Ask) -> Any:
        tokens = answer.tokens
        return _empty_message(answer, ask) | {
            "content": [block | gained for block, _, gained in _blocks(answer, ask)],
            "stop_reason": _FINISHES[answer.finish],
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


def _blocks(answer: Answer, ask: Ask) -> Iterator[_Block]:
    if answer.reasoning:
        deltas: Iterable[dict[str, str]] = chain(
            ({"type": "thinking_delta", "thinking": word} for word in words(answer.reasoning)),
            [{"type": "signature_delta", "signature": _SIGNATURE}],
        )
        gained = {"thinking": answer.reasoning, "signature": _SIGNATURE}
        yield {"type": "thinking", "thinking": "", "signature": ""}, deltas, gained
    if answer.text:
        deltas = ({"type": "text_delta", "text": word} for word in words(answer.text))
        yield {"type": "text", "text": ""}, deltas, {"text": answer.text}
    for call_id, call in answer.calls_by_id(ask, "toolu_"):
        deltas = ({"type": "input_json_delta", "partial_json": piece} for piece in call.pieces)
        block = {"type": "tool_use", "id": call_id, "name": call.name, "input": {}}
        yield block, deltas, {"input": call.value}


def _event(name: str, **fields: Any) -> Message:
    return Message(event=name, data={"type": name, **fields})
