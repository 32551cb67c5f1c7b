"""OpenAI's Responses API, which xAI also speaks."""

from collections.abc import Iterator
from typing import Any

from sse_chaos.core.dialects.dialect import (
    CREATED,
    INPUT_TOKENS,
    MODEL,
    Answer,
    Dialect,
    ErrorName,
    Kind,
    ToolCall,
    at,
    text_at,
    those,
    words,
)
from sse_chaos.core.dialects.openai_chat import error_object
from sse_chaos.core.framing import FramingName
from sse_chaos.core.framing.message import Message, compact_json
from sse_chaos.core.framing.record import Record

_KINDS: dict[str, Kind] = {
    "response.output_text.delta": "text_delta",
    "response.refusal.delta": "text_delta",
    "response.reasoning_text.delta": "reasoning_delta",
    "response.reasoning_summary_text.delta": "reasoning_delta",
    "response.function_call_arguments.delta": "tool_call_delta",
    "response.custom_tool_call_input.delta": "tool_call_delta",
    "response.mcp_call_arguments.delta": "tool_call_delta",
    "response.code_interpreter_call_code.delta": "tool_call_delta",
    "response.completed": "done",
    "response.incomplete": "done",
    "response.done": "done",  # xAI
    "response.failed": "error",
    "error": "error",
    "keepalive": "ping",
}

_Event = tuple[str, dict[str, Any]]
# An output item as it starts, the events that fill it, and what it has gained when it is done.
_Item = tuple[dict[str, Any], list[_Event], dict[str, Any]]


class OpenAiResponses(Dialect):
    name = "openai-responses"

    def recognises(self, event: Record) -> bool:
        name = text_at(event.json, "type")
        if name == "error":
            return at(event.json, "sequence_number") is not None
        return name.startswith("response.") and (
            isinstance(at(event.json, "response"), dict)
            or any(key in event.json for key in ("sequence_number", "output_index", "item_id"))
            or _KINDS.get(name) == "text_delta"
        )

    def kinds(self, event: Record) -> set[Kind]:
        name = text_at(event.json, "type") or event.name or ""
        is_call = text_at(event.json, "item", "type").endswith("_call")
        kinds = those(
            tool_call_start=is_call and name == "response.output_item.added",
            tool_call_done=is_call and name == "response.output_item.done",
            usage=at(event.json, "response", "usage"),
            error=at(event.json, "error"),
        )
        return kinds | {_KINDS[name]} if name in _KINDS else kinds

    def error(self, error: ErrorName, framing: FramingName) -> list[Message]:
        # The API reference has the fields at the top; the Python SDK raises only on nested ones.
        nested = error_object(error)
        return [_message("error", 0, {**nested, "type": "error", "error": nested})]

    def answer(self, answer: Answer) -> list[Message]:
        events: list[_Event] = [
            ("response.created", _response("in_progress", [], None)),
            ("response.in_progress", _response("in_progress", [], None)),
        ]
        output = []
        for index, (item, filling, gained) in enumerate(_items(answer)):
            place = {"output_index": index}
            output.append({**item, **gained, "status": "completed"})
            events += [
                (
                    "response.output_item.added",
                    {**place, "item": {**item, "status": "in_progress"}},
                ),
                *((name, {"item_id": item["id"], **place, **rest}) for name, rest in filling),
                ("response.output_item.done", {**place, "item": output[-1]}),
            ]
        usage = {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": answer.tokens,
            "output_tokens_details": {"reasoning_tokens": len(words(answer.reasoning))},
            "total_tokens": INPUT_TOKENS + answer.tokens,
        }
        events.append(("response.completed", _response("completed", output, usage)))
        return [_message(name, number, fields) for number, (name, fields) in enumerate(events)]


def _items(answer: Answer) -> Iterator[_Item]:
    if answer.reasoning:
        yield _reasoning(answer.reasoning)
    if answer.text:
        yield _text(answer.text)
    if answer.tool_call:
        yield _call(answer.tool_call)


def _reasoning(text: str) -> _Item:
    place = {"summary_index": 0}
    part = {"type": "summary_text", "text": text}
    filling: list[_Event] = [
        ("response.reasoning_summary_part.added", {**place, "part": {**part, "text": ""}}),
        *(("response.reasoning_summary_text.delta", {**place, "delta": w}) for w in words(text)),
        ("response.reasoning_summary_text.done", {**place, "text": text}),
        ("response.reasoning_summary_part.done", {**place, "part": part}),
    ]
    return {"id": "rs_1", "type": "reasoning", "summary": []}, filling, {"summary": [part]}


def _text(text: str) -> _Item:
    place = {"content_index": 0}
    scored = {**place, "logprobs": []}
    part = {"type": "output_text", "text": text, "annotations": []}
    filling: list[_Event] = [
        ("response.content_part.added", {**place, "part": {**part, "text": ""}}),
        *(("response.output_text.delta", {**scored, "delta": word}) for word in words(text)),
        ("response.output_text.done", {**scored, "text": text}),
        ("response.content_part.done", {**place, "part": part}),
    ]
    item = {"id": "msg_1", "type": "message", "role": "assistant", "content": []}
    return item, filling, {"content": [part]}


def _call(call: ToolCall) -> _Item:
    whole = {"name": call.name, "arguments": compact_json(call.arguments)}
    filling: list[_Event] = [
        *(("response.function_call_arguments.delta", {"delta": piece}) for piece in call.pieces),
        ("response.function_call_arguments.done", whole),
    ]
    item = {"id": "fc_1", "type": "function_call", "call_id": "call_1", **whole, "arguments": ""}
    return item, filling, whole


def _response(status: str, output: list[Any], usage: dict[str, Any] | None) -> dict[str, Any]:
    response = {
        "id": "resp_1",
        "object": "response",
        "created_at": CREATED,
        "status": status,
        "model": MODEL,
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": usage,
    }
    return {"response": response}


def _message(name: str, number: int, fields: dict[str, Any]) -> Message:
    return Message(event=name, data={"type": name, "sequence_number": number, **fields})
