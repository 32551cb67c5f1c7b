"""Gemini's generateContent, which streams as SSE or as a JSON array."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import (
    ErrorName,
    Fields,
    StreamError,
    as_list,
    as_map,
    as_text,
    at,
    words,
)
from sse_chaos.core.dialects.llm import MODEL, Answer, Ask, FinishReason, LlmDialect, answers_in
from sse_chaos.core.framing import FramingName
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

ERRORS: dict[ErrorName, tuple[int, str]] = {
    "overloaded": (503, "UNAVAILABLE"),
    "rate-limit": (429, "RESOURCE_EXHAUSTED"),
    "server": (500, "INTERNAL"),
}
_BY_STATUS = {
    **dict(ERRORS.values()),
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    504: "DEADLINE_EXCEEDED",
}
OTHER_CALLS = (
    r"/(models|tunedModels)/[^/]+(:|%3A)(?!(generate|streamGenerate)Content$)[A-Za-z]+$"
    r"|/v1(alpha|beta1?)?/(batches|cachedContents|files|models(/[^/:%]+)?$|interactions/.)"
)
_NO_PART = {"text": ""}
_FINISHES: dict[FinishReason, str] = {
    "stop": "STOP",
    "length": "MAX_TOKENS",
    "content-filter": "SAFETY",
    "tool-calls": "STOP",
}


def error_body(status: int, message: str, name: str | None = None) -> dict[str, Any]:
    """An error as all of Google's APIs describe one."""
    name = name or _BY_STATUS.get(status, "INVALID_ARGUMENT" if status < 500 else "INTERNAL")
    return {"error": {"code": status, "message": message, "status": name}}


class Gemini(LlmDialect):
    """Unnamed events, each a small response. There is no closing event."""

    name = "gemini"
    sdk_variables = ("GOOGLE_GEMINI_BASE_URL", "", "GEMINI_API_KEY")
    model_paths = ("GenerateContent", "generateContent")
    marks = ('candidates"', 'usageMetadata"', 'promptFeedback"')
    array_paths = (":streamGenerateContent", "%3AstreamGenerateContent")
    other_calls = OTHER_CALLS

    def recognises(self, event: Record, data: Fields) -> bool:
        if "candidates" in data and any(
            as_list(at(candidate, "content", "parts")) or as_text(at(candidate, "finishReason"))
            for candidate in as_list(data["candidates"])
        ):
            return True
        return dict in (type(data.get("usageMetadata")), type(data.get("promptFeedback")))

    def kinds(self, event: Record) -> k.Kinds:
        data = as_map(event.json)
        kinds = k.USAGE if data.get("usageMetadata") else k.NOTHING
        for candidate in map(as_map, as_list(data.get("candidates"))):
            for part in as_list(at(candidate, "content", "parts")):
                kinds |= part_kinds(as_map(part))
            if candidate.get("finishReason"):
                kinds |= k.DONE | k.FINISH
        if "promptFeedback" in data and at(data, "promptFeedback", "blockReason"):
            kinds |= k.DONE | k.FINISH
        return kinds | k.ERROR if data.get("error") else kinds

    def error(self, error: StreamError) -> list[Message]:
        status, name = ERRORS[error.name]
        return [Message(data=error_body(status, error.text, name))]

    def http_error(self, status: int, message: str) -> Any:
        return error_body(status, message)

    def usual_request(self, prompt: str) -> dict[str, Any]:
        return {"contents": [{"role": "user", "parts": [{"text": prompt}]}]}

    def read(self, path: str, body: Fields) -> Ask | None:
        if not isinstance(body.get("contents"), list | dict):
            return None
        turn = answers_in(as_list(body["contents"]), lambda each: each.get("role") == "model")
        return Ask(turn, not path.endswith((":generateContent", "%3AgenerateContent")))

    def framing(self, path: str, query: Mapping[str, list[str]]) -> FramingName:
        is_array = path.endswith(self.array_paths) and query.get("alt") != ["sse"]
        return "json-array" if is_array else "sse"

    def answer(self, answer: Answer, ask: Ask) -> Iterator[Message]:
        parts = _parts(answer, words)
        part = next(parts, _NO_PART)
        for following in parts:
            yield Message(data=_response(ask, _candidate([part])))
            part = following
        yield Message(data=_last_response(answer, ask, [part]))

    def json_answer(self, answer: Answer, ask: Ask) -> Any:
        parts = [*_parts(answer, lambda text: [text] if text else [])]
        return _last_response(answer, ask, parts or [_NO_PART])


def part_kinds(part: Fields) -> k.Kinds:
    if isinstance(call := part.get("functionCall"), dict):
        # A call comes whole, unless Vertex AI was asked to stream its arguments.
        kinds = k.CALL_START if call.get("name") else k.NOTHING
        if "args" in call or call.get("partialArgs"):
            kinds |= k.CALL_DELTA
        return kinds if call.get("willContinue") else kinds | k.CALL_DONE
    if not as_text(part.get("text")):
        return k.NOTHING
    return k.REASONING if part.get("thought") else k.TEXT


def _parts(answer: Answer, cut: Callable[[str], Iterable[str]]) -> Iterator[dict[str, Any]]:
    yield from ({"text": text, "thought": True} for text in cut(answer.reasoning))
    yield from ({"text": text} for text in cut(answer.text))
    for call in answer.calls:
        if not call.is_malformed:  # the API keeps such a call back; its finish reason says so
            given = {"id": call.id} if call.id else {}
            yield {"functionCall": {**given, "name": call.name, "args": call.value}}


def _last_response(answer: Answer, ask: Ask, parts: list[dict[str, Any]]) -> dict[str, Any]:
    finish = _FINISHES[answer.finish]
    if answer.finish_reason is None and any(call.is_malformed for call in answer.calls):
        finish = "MALFORMED_FUNCTION_CALL"
    tokens = answer.tokens
    usage = {
        "promptTokenCount": tokens.input,
        "candidatesTokenCount": tokens.output - tokens.reasoning,
        "thoughtsTokenCount": tokens.reasoning,
        "totalTokenCount": tokens.total,
    }
    return _response(ask, _candidate(parts, finishReason=finish), usageMetadata=usage)


def _candidate(parts: list[dict[str, Any]], **fields: Any) -> dict[str, Any]:
    return {"content": {"parts": parts, "role": "model"}, **fields, "index": 0}


def _response(ask: Ask, candidate: dict[str, Any], **fields: Any) -> dict[str, Any]:
    tail = {"modelVersion": MODEL, "responseId": f"response-{ask.turn + 1}"}
    return {"candidates": [candidate], **fields, **tail}
