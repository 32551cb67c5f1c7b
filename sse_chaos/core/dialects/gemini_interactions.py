"""Gemini's Interactions API."""

from collections.abc import Iterator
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
    text_at,
    those,
    words,
)
from sse_chaos.core.dialects.gemini import ERRORS
from sse_chaos.core.framing import FramingName
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_DELTAS: dict[str, Kind] = {
    "text": "text_delta",
    "thought_summary": "reasoning_delta",
    "arguments_delta": "tool_call_delta",
}


class GeminiInteractions(Dialect):
    name = "gemini-interactions"

    def __init__(self) -> None:
        self._call_steps: set[int] = set()  # their indexes; a stop does not say what it stops

    def recognises(self, event: Record) -> bool:
        data = event.json
        name = text_at(data, "event_type")
        if name.startswith("interaction."):
            return isinstance(at(data, "interaction"), dict) or "interaction_id" in data
        return (
            name in ("step.start", "step.delta")
            and isinstance(at(data, "index"), int)
            and bool(text_at(data, "step", "type") or text_at(data, "delta", "type"))
        )

    def kinds(self, event: Record) -> set[Kind]:
        data = event.json
        name = text_at(data, "event_type") or event.name
        index = at(data, "index")
        if name == "step.delta":
            kind = _DELTAS.get(text_at(data, "delta", "type"))
            return {kind} if kind else set()
        if name == "step.start" and text_at(data, "step", "type").endswith("_call"):
            if isinstance(index, int):
                self._call_steps.add(index)
            return {"tool_call_start"}
        if name == "step.stop":
            return those(tool_call_done=isinstance(index, int) and index in self._call_steps)
        return those(
            done=name == "interaction.completed",
            usage=at(data, "interaction", "usage"),
            error=name == "error",
        )

    def error(self, error: ErrorName, framing: FramingName) -> list[Message]:
        _, status = ERRORS[error]
        return [_event("error", error={"code": status.lower(), "message": ERROR_TEXT[error]})]

    def answer(self, answer: Answer) -> list[Message]:
        interaction = {"id": "interaction-1", "object": "interaction", "model": MODEL}
        events = [
            _event("interaction.created", interaction={**interaction, "status": "in_progress"}),
            _event(
                "interaction.status_update", interaction_id=interaction["id"], status="in_progress"
            ),
        ]
        for index, (step, deltas) in enumerate(_steps(answer)):
            events.append(_event("step.start", index=index, step=step))
            events += [_event("step.delta", index=index, delta=delta) for delta in deltas]
            events.append(_event("step.stop", index=index))
        thoughts = len(words(answer.reasoning))
        outcome = {
            "status": "requires_action" if answer.tool_call else "completed",
            "usage": {
                "total_input_tokens": INPUT_TOKENS,
                "total_output_tokens": answer.tokens - thoughts,
                "total_thought_tokens": thoughts,
                "total_tokens": INPUT_TOKENS + answer.tokens,
            },
        }
        events.append(_event("interaction.completed", interaction={**interaction, **outcome}))
        return [*events, Message(event="done", data="[DONE]")]


def _steps(answer: Answer) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
    if answer.reasoning:
        thoughts = [
            {"type": "thought_summary", "content": part} for part in _texts(answer.reasoning)
        ]
        yield {"type": "thought"}, thoughts
    if answer.text:
        yield {"type": "model_output"}, _texts(answer.text)
    if call := answer.tool_call:
        step = {"type": "function_call", "id": "call_1", "name": call.name, "arguments": {}}
        yield step, [{"type": "arguments_delta", "arguments": piece} for piece in call.pieces]


def _texts(text: str) -> list[dict[str, Any]]:
    return [{"type": "text", "text": word} for word in words(text)]


def _event(name: str, **fields: Any) -> Message:
    return Message(event=name, data={"event_type": name, **fields})
