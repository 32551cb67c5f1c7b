"""Gemini's Interactions API."""

from collections.abc import Iterator
from typing import Any

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import Fields, StreamError, as_list, as_text, at, words
from sse_chaos.core.dialects.gemini import GeminiApi
from sse_chaos.core.dialects.llm import (
    MODEL,
    Answer,
    Ask,
    Block,
    BlockDialect,
    answers_in,
    answers_up_to,
)
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_STATUSES = {
    "stop": "completed",
    "length": "incomplete",
    "content-filter": "incomplete",
    "tool-calls": "requires_action",
}


class GeminiInteractions(BlockDialect, GeminiApi):
    """Named events that build an interaction, one step at a time."""

    name = "gemini-interactions"
    model_paths = ("/interactions",)
    marks = ("interaction.", 'step.start"', 'step.delta"')
    type_key = "event_type"
    types = {"interaction.completed": k.DONE | k.FINISH, "error": k.ERROR}
    paths = {"interaction.usage": k.USAGE}
    block_events = ("step.start", "step.delta", "step.stop")
    block_key, call_suffix = "step", "_call"
    deltas = {"text": k.TEXT, "thought_summary": k.REASONING, "arguments_delta": k.CALL_DELTA}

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

    def error(self, error: StreamError) -> list[Message]:
        code = self.http_error(error.status, error.text)["error"]["status"].lower()
        return [self.event("error", error={"code": code, "message": error.text})]

    def usual_request(self, prompt: str) -> dict[str, Any]:
        return {"model": MODEL, "input": prompt, "stream": True}

    def read(self, path: str, body: Fields) -> Ask | None:
        if "input" not in body or not {"model", "agent"} & body.keys():
            return None
        turn = answers_up_to(body.get("previous_interaction_id"), "interaction-")
        return Ask(turn + answers_in(as_list(body["input"]), _by_model), body.get("stream") is True)

    def answer(self, answer: Answer, ask: Ask) -> Iterator[Message]:
        head = _head(ask)
        yield self.event("interaction.created", interaction={**head, "status": "in_progress"})
        yield self.event(
            "interaction.status_update", interaction_id=head["id"], status="in_progress"
        )
        yield from self.events_of(_steps(answer, ask))
        yield self.event("interaction.completed", interaction=head | _outcome(answer))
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


def _steps(answer: Answer, ask: Ask) -> Iterator[Block]:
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
