"""Ollama's own API, at /api/chat and /api/generate. It streams lines of JSON."""

from collections.abc import Iterator
from typing import Any

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import Fields, as_map, words
from sse_chaos.core.dialects.llm import MODEL, Answer, Ask, LlmDialect, answers_in
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_CREATED_AT = "2026-01-01T00:00:00Z"
_SAID = {"content": k.TEXT, "response": k.TEXT, "thinking": k.REASONING, "tool_calls": k.WHOLE_CALL}


class Ollama(LlmDialect):
    """A line for each piece, then one with `"done": true` and the counts."""

    name = "ollama"
    model_paths = ("/api/chat", "/api/generate")
    marks = ('done"',)
    usual_framing = "ndjson"
    common_names = True  # `done` and `error`
    paths = {"done": k.FINISH}
    other_calls = (
        r"/api/(blobs/.+|copy|create|delete|embed|embeddings|ps|pull|push|show|tags|version)$"
    )

    def recognises(self, event: Record, data: Fields) -> bool:
        return (
            "done" in data
            and {"model", "created_at"} <= data.keys()
            and (isinstance(data.get("message"), dict) or "response" in data)
        )

    def other_kinds(self, name: str, data: Fields) -> k.Kinds:
        said = as_map(data.get("message")) or data
        kinds = k.USAGE if "eval_count" in data else k.NOTHING
        for key in said.keys() & _SAID:
            kinds |= _SAID[key] if said[key] else k.NOTHING
        return kinds

    def http_error(self, status: int, message: str) -> Any:
        return {"error": message}

    def read(self, path: str, body: Fields) -> Ask | None:
        if "model" not in body:
            return None
        stream = body.get("stream") is not False
        if isinstance(body.get("messages"), list):
            return Ask(answers_in(body["messages"]), stream)
        return Ask(0, stream, endpoint="generate") if "prompt" in body else None

    def answer(self, answer: Answer, ask: Ask) -> Iterator[Message]:
        yield from (Message(data=_line(ask, "", thinking=word)) for word in words(answer.reasoning))
        yield from (Message(data=_line(ask, word)) for word in words(answer.text))
        yield from (Message(data=_line(ask, "", tool_calls=[call])) for call in _calls(answer, ask))
        yield Message(data=_line(ask, "") | _outcome(answer))

    def json_answer(self, answer: Answer, ask: Ask) -> Any:
        whole = _line(ask, answer.text, thinking=answer.reasoning, tool_calls=_calls(answer, ask))
        return whole | _outcome(answer)

    def fixed_answer(self, text: str, call_id: int = 1) -> list[Message]:
        return [*self.answer(Answer(text=text), Ask())]


def _line(ask: Ask, text: str, **others: Any) -> dict[str, Any]:
    others = {key: value for key, value in others.items() if value}
    said: dict[str, Any] = {"message": {"role": "assistant", "content": text, **others}}
    if ask.endpoint == "generate":
        said = {"response": text, **others}
    return {"model": MODEL, "created_at": _CREATED_AT, **said, "done": False}


def _calls(answer: Answer, ask: Ask) -> list[dict[str, Any]]:
    return [
        {"id": call_id, "function": {"index": index, "name": call.name, "arguments": call.value}}
        for index, (call_id, call) in enumerate(answer.calls_by_id(ask))
    ]


def _outcome(answer: Answer) -> dict[str, Any]:
    tokens = answer.tokens
    return {
        "done": True,
        "done_reason": "length" if answer.finish == "length" else "stop",
        "prompt_eval_count": tokens.input,
        "eval_count": tokens.output,
    }
