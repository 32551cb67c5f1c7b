"""The UI message stream of Vercel's AI SDK, which a server sends to `useChat`."""

from collections.abc import Iterator
from typing import Any

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import (
    Fields,
    StreamError,
    as_id,
    as_list,
    as_map,
    as_text,
    at,
    words,
)
from sse_chaos.core.dialects.llm import Answer, Ask, LlmDialect, by_assistant
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_KINDS = {
    "text-delta": k.TEXT,
    "reasoning-delta": k.REASONING,
    "tool-input-start": k.CALL_START,
    "tool-input-delta": k.CALL_DELTA,
    "tool-input-available": k.CALL_DONE,
    "tool-input-error": k.CALL_DONE,
    "finish": k.DONE | k.FINISH,
    "error": k.ERROR,
}
# Any stream may have a `start`, a `finish` or an `error`: these count only with their own field.
_TELLING_FIELD = {"start": "messageId", "finish": "finishReason", "error": "errorText"}
_TELLING_TYPES = {"start", "start-step", "finish-step", "text-start", "reasoning-start", *_KINDS}


class AiSdk(LlmDialect):
    """Unnamed, typed chunks that build one message of the page, in steps."""

    name = "ai-sdk"
    ends_after_error = True
    marks = tuple(f'{_TELLING_FIELD.get(name, name)}"' for name in sorted(_TELLING_TYPES))
    types = _KINDS
    headers = {"x-vercel-ai-ui-message-stream": "v1"}

    def recognises(self, event: Record, data: Fields) -> bool:
        name = as_text(data.get("type"))
        return _TELLING_FIELD[name] in data if name in _TELLING_FIELD else name in _TELLING_TYPES

    def error(self, error: StreamError) -> list[Message]:
        return [self.event("error", errorText=error.text)]

    def usual_request(self, prompt: str) -> dict[str, Any]:
        message = {"id": "1", "role": "user", "parts": [{"type": "text", "text": prompt}]}
        return {"id": "chat_1", "messages": [message], "trigger": "submit-message"}

    def read(self, path: str, body: Fields) -> Ask | None:
        """After a tool's result the page sends its message back, to be given a further step."""
        if not (messages := [*map(as_map, as_list(body.get("messages")))]):
            return None
        turn = sum(_steps_in(message) for message in messages if by_assistant(message))
        going_on = as_id(messages[-1].get("id")) if by_assistant(messages[-1]) else ""
        return Ask(turn, ids=(going_on,) if going_on else ())

    def answer(self, answer: Answer, ask: Ask) -> Iterator[Message]:
        [message_id] = ask.ids or [ask.id("msg_")]
        yield self.event("start", messageId=message_id)
        yield self.event("start-step")
        for part, text in (("reasoning", answer.reasoning), ("text", answer.text)):
            if text:
                yield self.event(f"{part}-start", id=part)
                yield from (
                    self.event(f"{part}-delta", id=part, delta=word) for word in words(text)
                )
                yield self.event(f"{part}-end", id=part)
        for call_id, call in answer.calls_by_id(ask):
            named = {"toolCallId": call_id, "toolName": call.name}
            yield self.event("tool-input-start", **named)
            for piece in call.pieces:
                yield self.event("tool-input-delta", toolCallId=call_id, inputTextDelta=piece)
            if call.is_malformed:
                reason = "The tool's input is not a JSON object."
                yield self.event("tool-input-error", **named, input=call.text, errorText=reason)
            else:
                yield self.event("tool-input-available", **named, input=call.value)
        yield self.event("finish-step")
        yield self.event("finish", finishReason=answer.finish)
        yield Message(data="[DONE]")


def _steps_in(message: Fields) -> int:
    return sum(at(part, "type") == "step-start" for part in as_list(message.get("parts"))) or 1
