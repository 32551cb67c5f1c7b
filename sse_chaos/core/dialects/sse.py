"""Any other stream. Its events are known by the names that apps commonly give them."""

from collections.abc import Iterator
from typing import Any

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import Fields, StreamError, as_text, words
from sse_chaos.core.dialects.llm import Answer, Ask, LlmDialect, answers_in
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_KINDS: dict[str, k.Kinds] = {
    **dict.fromkeys(("token", "text", "delta", "chunk", "content", "text_delta"), k.TEXT),
    **dict.fromkeys(("reasoning", "thinking", "thought", "reasoning_delta"), k.REASONING),
    "tool_call": k.WHOLE_CALL,
    "tool_call_start": k.CALL_START,
    "tool_call_delta": k.CALL_DELTA,
    "tool_call_done": k.CALL_DONE,
    "usage": k.USAGE,
    **dict.fromkeys(("done", "end", "stream_end", "complete", "completed"), k.DONE),
    "finish": k.DONE | k.FINISH,
    **dict.fromkeys(("error", "apperror"), k.ERROR),
    **dict.fromkeys(("ping", "heartbeat", "keepalive", "keep_alive"), k.PING),
}


def kinds_by_name(event: Record) -> k.Kinds:
    """What the event's name suggests, or with none its data's `type`."""
    name = event.name if event.name and event.name != "message" else _name_in_data(event)
    return _KINDS.get(name.lower().replace("-", "_"), k.NOTHING)


class Sse(LlmDialect):
    """The dialect of a stream that shows no other."""

    name = "sse"

    def recognises(self, event: Record, data: Fields) -> bool:
        return False  # it is what is left, and never stops the search for another

    def kinds(self, event: Record) -> k.Kinds:
        return kinds_by_name(event)

    def error(self, error: StreamError) -> list[Message]:
        body = {"type": error.name, "message": error.text}
        if error.framing in ("sse", "socket.io"):
            return [Message(event="error", data={"error": body})]
        return [Message(data={"type": "error", "error": body})]  # no room for a name elsewhere

    def read(self, path: str, body: Fields) -> Ask | None:
        messages = body.get("messages")
        return Ask(answers_in(messages)) if isinstance(messages, list) else None

    def answer(self, answer: Answer, ask: Ask) -> Iterator[Message]:
        for number, (name, data) in enumerate(_events(answer), start=1):
            yield Message(event=name, data=data, id=str(number))


def _events(answer: Answer) -> Iterator[tuple[str, Any]]:
    yield from (("reasoning", word) for word in words(answer.reasoning))
    yield from (("token", word) for word in words(answer.text))
    for call in answer.calls:
        given = {"id": call.id} if call.id else {}
        yield "tool_call", {**given, "name": call.name, "arguments": call.value}
    if answer.usage:
        yield "usage", {"inputTokens": answer.tokens.input, "outputTokens": answer.tokens.output}
    yield "done", "[DONE]"


def _name_in_data(event: Record) -> str:
    data = event.json
    if not isinstance(data, dict):
        return "done" if event.data.strip() == "[DONE]" else ""
    if name := as_text(data.get("type")) or as_text(data.get("event")):
        return name
    if data.get("error"):
        return "error"
    return "done" if data.get("done") is True else ""
