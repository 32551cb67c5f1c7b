"""Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Any

from sse_chaos.core.dialects.dialect import (
    ERROR_TEXT,
    INPUT_TOKENS,
    MODEL,
    Answer,
    Dialect,
    ErrorName,
    Kind,
    at,
    text_at,
    those,
    words,
)
from sse_chaos.core.framing import FramingName
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_ERRORS: dict[ErrorName, str] = {
    "overloaded": "overloaded_error",
    "rate-limit": "rate_limit_error",
    "server": "api_error",
}
_KINDS: dict[str, Kind] = {"message_stop": "done", "error": "error", "ping": "ping"}
_DELTAS: dict[str, Kind] = {
    "text_delta": "text_delta",
    "thinking_delta": "reasoning_delta",
    "input_json_delta": "tool_call_delta",
}


class Anthropic(Dialect):
    name = "anthropic"

    def __init__(self) -> None:
        self._tool_block: Any = None  # its index; a stop does not say what it stops

    def recognises(self, event: Record) -> bool:
        data = event.json
        name = text_at(data, "type")
        if name == "error":
            return text_at(data, "error", "type") in _ERRORS.values()
        return (
            name in ("content_block_start", "content_block_delta", "content_block_stop")
            or (name == "message_start" and isinstance(at(data, "message"), dict))
            or (name == "message_delta" and bool(at(data, "delta", "stop_reason")))
        )

    def kinds(self, event: Record) -> set[Kind]:
        data = event.json
        name = text_at(data, "type") or event.name or ""
        index = at(data, "index")
        if name == "content_block_start":
            is_tool = text_at(data, "content_block", "type").endswith("tool_use")
            if is_tool:
                self._tool_block = index
            return those(tool_call_start=is_tool)
        if name == "content_block_delta":
            kind = _DELTAS.get(text_at(data, "delta", "type"))
            return {kind} if kind else set()
        if name == "content_block_stop":
            return those(tool_call_done=index is not None and index == self._tool_block)
        if name == "message_start":
            self._tool_block = None
        return {_KINDS[name]} if name in _KINDS else those(usage=at(data, "usage"))

    def error(self, error: ErrorName, framing: FramingName) -> list[Message]:
        return [_event("error", error={"type": _ERRORS[error], "message": ERROR_TEXT[error]})]

    def answer(self, answer: Answer) -> list[Message]:
        message: dict[str, Any] = {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": MODEL,
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 0},
        }
        events = [_event("message_start", message=message), _event("ping")]
        for index, (block, deltas) in enumerate(_blocks(answer)):
            events.append(_event("content_block_start", index=index, content_block=block))
            events += [_event("content_block_delta", index=index, delta=delta) for delta in deltas]
            events.append(_event("content_block_stop", index=index))
        stop = {
            "stop_reason": "tool_use" if answer.tool_call else "end_turn",
            "stop_sequence": None,
        }
        events.append(_event("message_delta", delta=stop, usage={"output_tokens": answer.tokens}))
        return [*events, _event("message_stop")]


def _blocks(answer: Answer) -> Iterator[tuple[dict[str, Any], list[dict[str, str]]]]:
    if answer.reasoning:
        deltas = [{"type": "thinking_delta", "thinking": word} for word in words(answer.reasoning)]
        deltas.append({"type": "signature_delta", "signature": "c3NlLWNoYW9z"})
        yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
    if answer.text:
        deltas = [{"type": "text_delta", "text": word} for word in words(answer.text)]
        yield {"type": "text", "text": ""}, deltas
    if call := answer.tool_call:
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in call.pieces]
        yield {"type": "tool_use", "id": "toolu_1", "name": call.name, "input": {}}, deltas


def _event(name: str, **fields: Any) -> Message:
    return Message(event=name, data={"type": name, **fields})
