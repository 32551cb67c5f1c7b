"""AG-UI, the protocol between an agent and a page."""

from collections.abc import Iterator
from typing import Any

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import Fields, StreamError, as_id, as_text, words
from sse_chaos.core.dialects.llm import Answer, Ask, LlmDialect, answers_in
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

# A chunk stands for a start, its content and its end. Its `delta` may be absent.
_CHUNKS = {
    "TEXT_MESSAGE_CHUNK": k.TEXT,
    "REASONING_MESSAGE_CHUNK": k.REASONING,
    "TOOL_CALL_CHUNK": k.CALL_DELTA,
}
# The field that an event must have, by its type's first word, to show the dialect.
_TELLING_FIELD = {
    "RUN": "runId",
    "TEXT": "messageId",
    "REASONING": "messageId",
    "TOOL": "toolCallId",
}


class AgUi(LlmDialect):
    """Unnamed, typed events from `RUN_STARTED` to `RUN_FINISHED`."""

    name = "ag-ui"
    marks = tuple(f"{word}_" for word in _TELLING_FIELD)
    types = {
        "TEXT_MESSAGE_CONTENT": k.TEXT,
        "REASONING_MESSAGE_CONTENT": k.REASONING,
        "THINKING_TEXT_MESSAGE_CONTENT": k.REASONING,  # its name before version 1
        "TOOL_CALL_START": k.CALL_START,
        "TOOL_CALL_ARGS": k.CALL_DELTA,
        "TOOL_CALL_END": k.CALL_DONE,
        "RUN_FINISHED": k.DONE,
        "RUN_ERROR": k.ERROR,
    }
    paths = {"usage": k.USAGE}
    common_names = True

    _chunked_call: Any = None  # the id of the call that chunks are filling

    def recognises(self, event: Record, data: Fields) -> bool:
        name = as_text(data.get("type"))
        if not name.isupper():
            return False
        return name == "RUN_ERROR" or _TELLING_FIELD.get(name.partition("_")[0]) in data

    def recognises_request(self, body: Fields) -> bool:
        return {"threadId", "runId", "messages"} <= body.keys()

    def other_kinds(self, name: str, data: Fields) -> k.Kinds:
        kinds = _CHUNKS.get(name, k.NOTHING) if data.get("delta") else k.NOTHING
        if name == "TOOL_CALL_CHUNK" and data.get("toolCallId") not in (None, self._chunked_call):
            self._chunked_call = data["toolCallId"]
            kinds |= k.CALL_START
        return kinds

    def error(self, error: StreamError) -> list[Message]:
        return [self.event("RUN_ERROR", message=error.text, code=error.name)]

    def usual_request(self, prompt: str) -> dict[str, Any]:
        messages = [{"id": "1", "role": "user", "content": prompt}]
        empty: dict[str, Any] = {"state": {}, "tools": [], "context": [], "forwardedProps": {}}
        return {"threadId": "thread_1", "runId": "run_1", "messages": messages, **empty}

    def read(self, path: str, body: Fields) -> Ask | None:
        if not self.recognises_request(body) or not isinstance(body["messages"], list):
            return None
        turn = answers_in(body["messages"], lambda m: m.get("role") in ("assistant", "reasoning"))
        return Ask(turn, ids=(as_id(body["threadId"]), as_id(body["runId"])))

    def answer(self, answer: Answer, ask: Ask) -> Iterator[Message]:
        thread_id, run_id = ask.ids or ("thread_1", ask.id("run_"))
        run: dict[str, Any] = {"threadId": thread_id, "runId": run_id}
        yield self.event("RUN_STARTED", **run)
        if answer.reasoning:
            thought_id = ask.id("reasoning_")
            yield self.event("REASONING_START", messageId=thought_id)
            yield from self._message("REASONING", thought_id, "reasoning", answer.reasoning)
            yield self.event("REASONING_END", messageId=thought_id)
        message_id = ask.id("msg_")
        if answer.text:
            yield from self._message("TEXT", message_id, "assistant", answer.text)
        for call_id, call in answer.calls_by_id(ask):
            named = {"toolCallName": call.name, "parentMessageId": message_id}
            yield self.event("TOOL_CALL_START", toolCallId=call_id, **named)
            for piece in call.pieces:
                yield self.event("TOOL_CALL_ARGS", toolCallId=call_id, delta=piece)
            yield self.event("TOOL_CALL_END", toolCallId=call_id)
        if answer.usage:
            tokens = answer.tokens
            run["usage"] = [{"inputTokens": tokens.input, "outputTokens": tokens.output}]
        yield self.event("RUN_FINISHED", **run)

    def fixed_answer(self, text: str, call_id: int = 1) -> list[Message]:
        return [*self.answer(Answer(text=text), Ask())]

    def _message(self, sort: str, message_id: str, role: str, text: str) -> Iterator[Message]:
        yield self.event(f"{sort}_MESSAGE_START", messageId=message_id, role=role)
        for word in words(text):
            yield self.event(f"{sort}_MESSAGE_CONTENT", messageId=message_id, delta=word)
        yield self.event(f"{sort}_MESSAGE_END", messageId=message_id)
