"""OpenAI's Responses API, which xAI also speaks."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import Fields, StreamError, as_id, as_list, as_text, at, words
from sse_chaos.core.dialects.llm import (
    CREATED,
    MODEL,
    Answer,
    Ask,
    ToolCall,
    answers_in,
    answers_up_to,
    by_assistant,
)
from sse_chaos.core.dialects.openai_chat import OpenAiApi, error_object
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_CALL_KINDS = {"response.output_item.added": k.CALL_START, "response.output_item.done": k.CALL_DONE}
_INCOMPLETE = {"length": "max_output_tokens", "content-filter": "content_filter"}

_Event = tuple[str, dict[str, Any]]


class _OutputItem(NamedTuple):
    """An output item as it starts, the events that fill it, and what it has gained by its end."""

    empty: dict[str, Any]
    filling: Iterable[_Event]
    gained: dict[str, Any]
    status: str = "completed"

    @property
    def whole(self) -> dict[str, Any]:
        return {**self.empty, **self.gained, "status": self.status}


class OpenAiResponses(OpenAiApi):
    """Named and numbered events that build a response, one output item at a time."""

    name = "openai-responses"
    model_paths = ("/responses",)
    marks = ("response.", 'sequence_number"')
    other_calls = OpenAiApi.other_calls + "|/v1/(chat/)?completions$"
    names_events = True
    paths = {"response.usage": k.USAGE, "error": k.ERROR}
    types = {
        "response.output_text.delta": k.TEXT,
        "response.refusal.delta": k.TEXT,
        "response.audio.transcript.delta": k.TEXT,
        "response.reasoning_text.delta": k.REASONING,
        "response.reasoning_summary_text.delta": k.REASONING,
        "response.function_call_arguments.delta": k.CALL_DELTA,
        "response.custom_tool_call_input.delta": k.CALL_DELTA,
        "response.mcp_call_arguments.delta": k.CALL_DELTA,
        "response.code_interpreter_call_code.delta": k.CALL_DELTA,
        "response.shell_call_command.delta": k.CALL_DELTA,
        "response.completed": k.DONE | k.FINISH,
        "response.incomplete": k.DONE | k.FINISH,
        "response.done": k.DONE | k.FINISH,  # xAI
        "response.failed": k.ERROR | k.FINISH,
        "error": k.ERROR,
        "keepalive": k.PING,
    }

    def recognises(self, event: Record, data: Fields) -> bool:
        name = as_text(data.get("type"))
        if name == "error":
            return data.get("sequence_number") is not None
        return name.startswith("response.") and (
            isinstance(data.get("response"), dict)
            or any(key in data for key in ("sequence_number", "output_index", "item_id"))
            or self.types.get(name) == k.TEXT
        )

    def other_kinds(self, name: str, data: Fields) -> k.Kinds:
        return item_kinds(name, data)

    def error(self, error: StreamError) -> list[Message]:
        # The API reference has the fields at the top; the Python SDK raises only on nested ones.
        nested = error_object(error)
        fields = {**nested, "type": "error", "error": nested}
        return [self.event("error", sequence_number=_number_at(error), **fields)]

    def failed_result(self, error: StreamError) -> list[Message]:
        response = _response(Ask())
        for key in ("id", "model"):
            response[key] = as_id(at(self.first, "response", key)) or response[key]
        # A response's own error has fewer codes than the `error` event, and none for overload.
        code = error_object(StreamError("server") if error.name == "overloaded" else error)["code"]
        details = {"code": code, "message": error.text}
        failed = {**response, "status": "failed", "error": details}
        return [self.event("response.failed", sequence_number=_number_at(error), response=failed)]

    def usual_request(self, prompt: str) -> dict[str, Any]:
        return {"model": MODEL, "input": prompt, "stream": True}

    def read(self, path: str, body: Fields) -> Ask | None:
        if not isinstance(body.get("input"), str | list) or not {"model", "prompt"} & body.keys():
            return None
        items = as_list(body["input"])
        turn = answers_up_to(body.get("previous_response_id"), "resp_")
        turn += answers_in(items, _by_model)
        if body.get("conversation"):  # the server holds the history; only a tool's result shows it
            turn = max([turn, *(_turn_after(at(item, "call_id")) for item in items)])
        return Ask(turn, body.get("stream") is True)

    def answer(self, answer: Answer, ask: Ask) -> Iterator[Message]:
        for number, (name, fields) in enumerate(self._events(answer, ask)):
            yield self.event(name, sequence_number=number, **fields)

    def _events(self, answer: Answer, ask: Ask) -> Iterator[_Event]:
        yield "response.created", {"response": _response(ask)}
        yield "response.in_progress", {"response": _response(ask)}
        for index, item in enumerate(_items(answer, ask)):
            place = {"output_index": index}
            started = {**item.empty, "status": "in_progress"}
            yield "response.output_item.added", {**place, "item": started}
            for name, fields in item.filling:
                yield name, {"item_id": item.empty["id"], **place, **fields}
            yield "response.output_item.done", {**place, "item": item.whole}
        whole = self.json_answer(answer, ask)
        yield f"response.{whole['status']}", {"response": whole}

    def json_answer(self, answer: Answer, ask: Ask) -> Any:
        tokens = answer.tokens
        response = _response(ask) | {
            "status": "completed",
            "output": [item.whole for item in _items(answer, ask)],
            "usage": {
                "input_tokens": tokens.input,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": tokens.output,
                "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
                "total_tokens": tokens.total,
            },
        }
        if reason := _INCOMPLETE.get(answer.finish):
            response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
        return response


def item_kinds(name: str, data: Fields) -> k.Kinds:
    is_call = name in _CALL_KINDS and as_text(at(data, "item", "type")).endswith("_call")
    return _CALL_KINDS[name] if is_call else k.NOTHING


def _number_at(error: StreamError) -> int:
    number = error.event.get("sequence_number")
    return number + (not error.replaces_event) if isinstance(number, int) else 0


def _by_model(item: Fields) -> bool:
    sort = as_text(item.get("type"))
    return by_assistant(item) or sort.endswith("_call") or sort in ("reasoning", "item_reference")


def _turn_after(call_id: Any) -> int:
    """The turn that follows the one in which `Ask.id` made this id."""
    later = re.fullmatch(r"call_([0-9]{1,9})_[0-9]+", as_text(call_id))
    return int(later[1]) if later else int(bool(call_id))


def _items(answer: Answer, ask: Ask) -> Iterator[_OutputItem]:
    if answer.reasoning:
        yield _reasoning(ask.id("rs_"), answer.reasoning)
    if answer.text:
        yield _text(ask.id("msg_"), answer.text)
    for nth, (call_id, call) in enumerate(answer.calls_by_id(ask), start=1):
        item = _call(ask.id("fc_", nth), call_id, call)
        cut = call.is_malformed and answer.finish in _INCOMPLETE
        yield item._replace(status="incomplete") if cut else item


def _reasoning(item_id: str, text: str) -> _OutputItem:
    place = {"summary_index": 0}
    part = {"type": "summary_text", "text": text}
    filling: Iterable[_Event] = chain(
        [("response.reasoning_summary_part.added", {**place, "part": {**part, "text": ""}})],
        (("response.reasoning_summary_text.delta", {**place, "delta": w}) for w in words(text)),
        [("response.reasoning_summary_text.done", {**place, "text": text})],
        [("response.reasoning_summary_part.done", {**place, "part": part})],
    )
    return _OutputItem(
        {"id": item_id, "type": "reasoning", "summary": []}, filling, {"summary": [part]}
    )


def _text(item_id: str, text: str) -> _OutputItem:
    place = {"content_index": 0}
    scored = {**place, "logprobs": []}
    part = {"type": "output_text", "text": text, "annotations": []}
    filling: Iterable[_Event] = chain(
        [("response.content_part.added", {**place, "part": {**part, "text": ""}})],
        (("response.output_text.delta", {**scored, "delta": word}) for word in words(text)),
        [("response.output_text.done", {**scored, "text": text})],
        [("response.content_part.done", {**place, "part": part})],
    )
    item = {"id": item_id, "type": "message", "role": "assistant", "content": []}
    return _OutputItem(item, filling, {"content": [part]})


def _call(item_id: str, call_id: str, call: ToolCall) -> _OutputItem:
    whole = {"name": call.name, "arguments": call.text}
    filling: Iterable[_Event] = chain(
        (("response.function_call_arguments.delta", {"delta": piece}) for piece in call.pieces),
        [("response.function_call_arguments.done", whole)],
    )
    item = {"id": item_id, "type": "function_call", "call_id": call_id, **whole, "arguments": ""}
    return _OutputItem(item, filling, whole)


def _response(ask: Ask) -> dict[str, Any]:
    """A response that has just begun."""
    return {
        "id": f"resp_{ask.turn + 1}",
        "object": "response",
        "created_at": CREATED,
        "status": "in_progress",
        "model": MODEL,
        "output": [],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": None,
    }
