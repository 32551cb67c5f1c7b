"""Gemini's streamGenerateContent, as SSE or as a JSON array."""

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
    list_at,
    text_at,
    those,
    words,
)
from sse_chaos.core.framing import FramingName
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

ERRORS: dict[ErrorName, tuple[int, str]] = {
    "overloaded": (503, "UNAVAILABLE"),
    "rate-limit": (429, "RESOURCE_EXHAUSTED"),
    "server": (500, "INTERNAL"),
}


class Gemini(Dialect):
    name = "gemini"

    def recognises(self, event: Record) -> bool:
        data = event.json
        return any(
            isinstance(at(data, key), dict) for key in ("usageMetadata", "promptFeedback")
        ) or any(
            list_at(candidate, "content", "parts") or text_at(candidate, "finishReason")
            for candidate in list_at(data, "candidates")
        )

    def kinds(self, event: Record) -> set[Kind]:
        data = event.json
        kinds = those(
            usage=at(data, "usageMetadata"),
            error=at(data, "error"),
            done=at(data, "promptFeedback", "blockReason"),
        )
        for candidate in list_at(data, "candidates"):
            kinds |= those(done=at(candidate, "finishReason"))
            for part in list_at(candidate, "content", "parts"):
                kinds |= _part_kinds(part)
        return kinds

    def error(self, error: ErrorName, framing: FramingName) -> list[Message]:
        code, status = ERRORS[error]
        body = {"code": code, "message": ERROR_TEXT[error], "status": status}
        return [Message(data={"error": body})]

    def answer(self, answer: Answer) -> list[Message]:
        parts: list[dict[str, Any]] = [
            *({"text": word, "thought": True} for word in words(answer.reasoning)),
            *({"text": word} for word in words(answer.text)),
        ]
        if call := answer.tool_call:
            parts.append({"functionCall": {"name": call.name, "args": call.arguments}})
        thoughts = len(words(answer.reasoning))
        usage = {
            "promptTokenCount": INPUT_TOKENS,
            "candidatesTokenCount": answer.tokens - thoughts,
            "thoughtsTokenCount": thoughts,
            "totalTokenCount": INPUT_TOKENS + answer.tokens,
        }
        # Gemini has no closing event: the last part comes with the finish reason.
        *earlier, last = parts or [{"text": ""}]
        return [
            *(_response(_candidate(part)) for part in earlier),
            _response(_candidate(last, finishReason="STOP"), usageMetadata=usage),
        ]


def _part_kinds(part: Any) -> set[Kind]:
    if isinstance(call := at(part, "functionCall"), dict):
        # A call comes whole, unless Vertex AI was asked to stream its arguments.
        return those(
            tool_call_start=call.get("name"),
            tool_call_delta="args" in call or call.get("partialArgs"),
            tool_call_done=not call.get("willContinue"),
        )
    if not text_at(part, "text"):
        return set()
    return {"reasoning_delta" if at(part, "thought") else "text_delta"}


def _candidate(part: dict[str, Any], **fields: Any) -> dict[str, Any]:
    return {"content": {"parts": [part], "role": "model"}, **fields, "index": 0}


def _response(candidate: dict[str, Any], **fields: Any) -> Message:
    tail = {"modelVersion": MODEL, "responseId": "response-1"}
    return Message(data={"candidates": [candidate], **fields, **tail})
