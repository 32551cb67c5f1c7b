"""The UI message stream of Vercel's AI SDK, which a server sends to `useChat`."""

from typing import Any, ClassVar

from sse_chaos.core.dialects.dialect import (
    ERROR_TEXT,
    Answer,
    Dialect,
    ErrorName,
    Kind,
    text_at,
    words,
)
from sse_chaos.core.framing import FramingName
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_KINDS: dict[str, Kind] = {
    "text-delta": "text_delta",
    "reasoning-delta": "reasoning_delta",
    "tool-input-start": "tool_call_start",
    "tool-input-delta": "tool_call_delta",
    "tool-input-available": "tool_call_done",
    "tool-input-error": "tool_call_done",
    "finish": "done",
    "error": "error",
}
# Any stream may have a `start`, a `finish` or an `error`: these count only with their own field.
_TELLING_FIELD = {"start": "messageId", "finish": "finishReason", "error": "errorText"}
_TELLING_TYPES = {"start-step", "finish-step", "text-start", "reasoning-start", *_KINDS}


class AiSdk(Dialect):
    name = "ai-sdk"
    headers: ClassVar[dict[str, str]] = {"x-vercel-ai-ui-message-stream": "v1"}

    def recognises(self, event: Record) -> bool:
        name = text_at(event.json, "type")
        if name in _TELLING_FIELD:
            return _TELLING_FIELD[name] in event.json
        return name in _TELLING_TYPES

    def kinds(self, event: Record) -> set[Kind]:
        kind = _KINDS.get(text_at(event.json, "type"))
        return {kind} if kind else set()

    def error(self, error: ErrorName, framing: FramingName) -> list[Message]:
        return [_chunk("error", errorText=ERROR_TEXT[error])]

    def answer(self, answer: Answer) -> list[Message]:
        chunks = [_chunk("start", messageId="msg_1"), _chunk("start-step")]
        for part, text in (("reasoning", answer.reasoning), ("text", answer.text)):
            if text:
                chunks.append(_chunk(f"{part}-start", id=part))
                chunks += [_chunk(f"{part}-delta", id=part, delta=word) for word in words(text)]
                chunks.append(_chunk(f"{part}-end", id=part))
        if call := answer.tool_call:
            which = {"toolCallId": "call_1"}
            chunks += [
                _chunk("tool-input-start", **which, toolName=call.name),
                *(_chunk("tool-input-delta", **which, inputTextDelta=p) for p in call.pieces),
                _chunk("tool-input-available", **which, toolName=call.name, input=call.arguments),
            ]
        finish = _chunk("finish", finishReason="tool-calls" if call else "stop")
        return [*chunks, _chunk("finish-step"), finish, Message(data="[DONE]")]


def _chunk(name: str, **fields: Any) -> Message:
    return Message(data={"type": name, **fields})
