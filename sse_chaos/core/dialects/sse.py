"""Any other stream. Its events are known by the names that apps commonly give them."""

from collections.abc import Iterator
from typing import Any

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import Fields, StreamError, kinds_by_name, words
from sse_chaos.core.dialects.llm import Answer, Ask, LlmDialect, answers_in
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record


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
