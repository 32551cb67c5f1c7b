"""Any other stream. Its events are known by the names that apps commonly give them."""

from typing import Any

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

_NAMES: dict[Kind, tuple[str, ...]] = {
    "text_delta": ("token", "text", "delta", "chunk", "content", "text_delta"),
    "reasoning_delta": ("reasoning", "thinking", "thought", "reasoning_delta"),
    "tool_call_start": ("tool_call", "tool_call_start"),
    "tool_call_delta": ("tool_call", "tool_call_delta"),
    "tool_call_done": ("tool_call", "tool_call_done"),
    "usage": ("usage",),
    "done": ("done", "end", "stream_end", "complete", "completed", "finish"),
    "error": ("error", "apperror"),
    "ping": ("ping", "heartbeat", "keepalive", "keep_alive"),
}


class Sse(Dialect):
    name = "sse"

    def recognises(self, event: Record) -> bool:
        return False  # it is what is left, and never stops the search for a provider

    def kinds(self, event: Record) -> set[Kind]:
        name = event.name if event.name and event.name != "message" else _name_in_data(event)
        name = name.lower().replace("-", "_")
        return {kind for kind, names in _NAMES.items() if name in names}

    def error(self, error: ErrorName, framing: FramingName) -> list[Message]:
        body = {"type": error, "message": ERROR_TEXT[error]}
        if framing == "sse":
            return [Message(event="error", data={"error": body})]
        return [Message(data={"type": "error", "error": body})]  # no room for a name elsewhere

    def answer(self, answer: Answer) -> list[Message]:
        events: list[tuple[str, Any]] = [("reasoning", word) for word in words(answer.reasoning)]
        events += [("token", word) for word in words(answer.text)]
        if call := answer.tool_call:
            events.append(("tool_call", {"name": call.name, "arguments": call.arguments}))
        events.append(("done", "[DONE]"))
        return [
            Message(event=name, data=data, id=str(number))
            for number, (name, data) in enumerate(events, start=1)
        ]


def _name_in_data(event: Record) -> str:
    data = event.json
    if not isinstance(data, dict):
        return "done" if event.data.strip() == "[DONE]" else ""
    if name := text_at(data, "type") or text_at(data, "event"):
        return name
    if data.get("error"):
        return "error"
    return "done" if data.get("done") is True else ""
