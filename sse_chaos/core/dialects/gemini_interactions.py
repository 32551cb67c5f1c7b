"""Gemini's Interactions API."""

from collections.abc import Iterable, Iterator
from typing import Any

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import (
    Fields,
    StreamError,
    as_list,
    as_map,
    as_text,
    at,
    words,
)
from sse_chaos.core.dialects.gemini import ERRORS, OTHER_CALLS, error_body
from sse_chaos.core.dialects.llm import (
    MODEL,
    Answer,
    Ask,
    FinishReason,
    LlmDialect,
    answers_in,
    answers_up_to,
)
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_DELTAS = {"text": k.TEXT, "thought_summary": k.REASONING, "arguments_delta": k.CALL_DELTA}
_KINDS = {"interaction.completed": k.DONE | k.FINISH, "error": k.ERROR}
_STATUSES: dict[FinishReason, str] = {
    "stop": "completed",
    "length": "incomplete",
    "content-filter": "incomplete",
    "tool-calls": "requires_action",
}

# A step as it starts, the deltas that fill it, and what it has gained by its end.
_Step = tuple[dict[str, Any], Iterable[dict[str, Any]], dict[str, Any]]


class GeminiInteractions(LlmDialect):
    """Named events that build an interaction, one step at a time."""

    name = "gemini-interactions"
    sdk_variables = ("GOOGLE_GEMINI_BASE_URL", "", "GEMINI_API_KEY")
    model_paths = ("/interactions",)
    marks = ("interaction.", 'step.start"', 'step.delta"')
    other_calls = OTHER_CALLS

    def __init__(self, *first: Fields) -> None:
        super().__init__(*first)
        self._call_steps: set[int] = set()  # their indexes; a stop does not say what it stops

    def recognises(self, event: Record, data: Fields) -> bool:
        if "event_type" not in data:
            return False
        name = as_text(data["event_type"])
        if name.startswith("interaction."):
            return isinstance(data.get("interaction"), dict) or "interaction_id" in data
        return (
            name in ("step.start", "step.delta")
            and isinstance(data.get("index"), int)
            and bool(as_text(at(data, "step", "type")) or as_text(at(data, "delta", "type")))
        )

    def kinds(self, event: Record) -> k.Kinds:
        data = as_map(event.json)
        name = as_text(data.get("event_type")) or event.name or ""
        if name == "step.delta":
            return _DELTAS.get(as_text(at(data, "delta", "type")), k.NOTHING)
        index = data.get("index")
        if name == "step.start" and as_text(at(data, "step", "type")).endswith("_call"):
            if isinstance(index, int):
                self._call_steps.add(index)
            return k.CALL_START
        if name == "step.stop" and isinstance(index, int) and index in self._call_steps:
            self._call_steps.remove(index)
            return k.CALL_DONE
        kinds = _KINDS.get(name, k.NOTHING)
        return kinds | k.USAGE if at(data, "interaction", "usage") else kinds

    def error(self, error: StreamError) -> list[Message]:
        _, status = ERRORS[error.name]
        return [_event("error", error={"code": status.lower(), "message": error.text})]

    def http_error(self, status: int, message: str) -> Any:
        return error_body(status, message)

    def usual_request(self, prompt: str) -> dict[str, Any]:
        return {"model": MODEL, "input": prompt, "stream": True}

    def read(self, path: str, body: Fields) -> Ask | None:
        if "input" not in body or not {"model", "agent"} & body.keys():
            return None
        turn = answers_up_to(body.get("previous_interaction_id"), "interaction-")
        return Ask(turn + answers_in(as_list(body["input"]), _by_model), body.get("stream") is True)

    def answer(self, answer: Answer, ask: Ask) -> Iterator[Message]:
        head = _head(ask)
        yield _event("interaction.created", interaction={**head, "status": "in_progress"})
        yield _event("interaction.status_update", interaction_id=head["id"], status="in_progress")
        for index, (step, deltas, _) in enumerate(_steps(answer, ask)):
            yield _event("step.start", index=index, step=step)
            yield from (_event("step.delta", index=index, delta=delta) for delta in deltas)
            yield _event("step.stop", index=index)
        yield _event("interaction.completed", interaction=head | _outcome(answer))
        yield Message(event="done", data="[DONE]")

    def json_answer(self, answer: Answer, ask: Ask) -> Any:
        steps = [step | gained for step, _, gained in _steps(answer, ask)]
        return {**_head(ask), **_outcome(answer), "steps": steps}


def _by_model(step: Fields) -> bool:
    sort = as_text(step.get("type"))
    return step.get("role") == "model" or sort in ("thought", "model_output", "function_call")


def _head(ask: Ask) -> dict[str, Any]:
    return {"id": f"interaction-{ask.turn + 1}", "object": "interaction", "model": MODEL}


def _outcome(answer: Answer) -> dict[str, Any]:
    tokens = answer.tokens
    usage = {
        "total_input_tokens": tokens.input,
        "total_output_tokens": tokens.output - tokens.reasoning,
        "total_thought_tokens": tokens.reasoning,
        "total_tokens": tokens.total,
    }
    return {"status": _STATUSES[answer.finish], "usage": usage}


def _steps(answer: Answer, ask: Ask) -> Iterator[_Step]:
    if thought := answer.reasoning:
        thoughts = ({"type": "thought_summary", "content": _text(word)} for word in words(thought))
        yield {"type": "thought"}, thoughts, {"summary": [_text(thought)]}
    if text := answer.text:
        yield {"type": "model_output"}, map(_text, words(text)), {"content": [_text(text)]}
    for call_id, call in answer.calls_by_id(ask):
        step = {"type": "function_call", "id": call_id, "name": call.name, "arguments": {}}
        deltas = ({"type": "arguments_delta", "arguments": piece} for piece in call.pieces)
        yield step, deltas, {"arguments": call.value}


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _event(name: str, **fields: Any) -> Message:
    return Message(event=name, data={"event_type": name, **fields})
