"""Gemini's generateContent, which streams as SSE or as a JSON array."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import Fields, as_list, as_map, as_text, at, by_status, words
from sse_chaos.core.dialects.llm import MODEL, Answer, Ask, LlmDialect, answers_in
from sse_chaos.core.framing import FramingName
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_ERRORS = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
_END = k.DONE | k.FINISH
_NO_PART = {"text": ""}
_EARLY_FINISHES = {"length": "MAX_TOKENS", "content-filter": "SAFETY"}


def error_body(status: int, message: str) -> dict[str, Any]:
    """An error as all of Google's APIs describe one."""
    return {"error": {"code": status, "message": message, "status": by_status(_ERRORS, status)}}


class GeminiApi(LlmDialect):
    """What Gemini's ways of asking for an answer share."""

    sdk_variables = ("GOOGLE_GEMINI_BASE_URL", "", "GEMINI_API_KEY")
    other_calls = (
        r"/(models|tunedModels)/[^/]+(:|%3A)(?!(generate|streamGenerate)Content$)[A-Za-z]+$"
        r"|/v1(alpha|beta1?)?/(batches|cachedContents|files|models(/[^/:%]+)?$|interactions/.)"
    )

    def http_error(self, status: int, message: str) -> Any:
        return error_body(status, message)


class Gemini(GeminiApi):
    """Unnamed events, each a small response. There is no closing event."""

    name = "gemini"
    model_paths = ("GenerateContent", "generateContent")
    marks = ('candidates"', 'usageMetadata"', 'promptFeedback"')
    array_paths = (":streamGenerateContent", "%3AstreamGenerateContent")
    paths = {"usageMetadata": k.USAGE, "promptFeedback.blockReason": _END, "error": k.ERROR}

    def recognises(self, event: Record, data: Fields) -> bool:
        if "candidates" in data and any(
            as_list(at(candidate, "content", "parts")) or as_text(at(candidate, "finishReason"))
            for candidate in as_list(data["candidates"])
        ):
            return True
        return dict in (type(data.get("usageMetadata")), type(data.get("promptFeedback")))

    def other_kinds(self, name: str, data: Fields) -> k.Kinds:
        kinds = k.NOTHING
        for candidate in map(as_map, as_list(data.get("candidates"))):
            kinds |= content_kinds(candidate.get("content"))
            if candidate.get("finishReason"):
                kinds |= _END
        return kinds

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


def content_kinds(content: Any) -> k.Kinds:
    kinds = k.NOTHING
    for part in as_list(at(content, "parts")):
        kinds |= _part_kinds(as_map(part))
    return kinds


def _part_kinds(part: Fields) -> k.Kinds:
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
    finish = _EARLY_FINISHES.get(answer.finish, "STOP")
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
