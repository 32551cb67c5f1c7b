"""OpenAI's Chat Completions, which xAI, DeepSeek, OpenRouter and many others also speak."""

from typing import Any

from sse_chaos.core.dialects.dialect import (
    CREATED,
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

_ERRORS: dict[ErrorName, tuple[str, str]] = {
    "overloaded": ("server_error", "server_is_overloaded"),
    "rate-limit": ("rate_limit_error", "rate_limit_exceeded"),
    "server": ("server_error", "server_error"),
}


def error_object(error: ErrorName) -> dict[str, Any]:
    """An error as all of OpenAI's APIs describe one."""
    family, code = _ERRORS[error]
    return {"message": ERROR_TEXT[error], "type": family, "param": None, "code": code}


class OpenAiChat(Dialect):
    name = "openai-chat"

    def recognises(self, event: Record) -> bool:
        return text_at(event.json, "object") in ("chat.completion.chunk", "text_completion") or any(
            isinstance(at(choice, "delta"), dict) for choice in list_at(event.json, "choices")
        )

    def kinds(self, event: Record) -> set[Kind]:
        chunk = event.json
        if not isinstance(chunk, dict):
            return those(done=event.data.strip() == "[DONE]")
        kinds = those(usage=chunk.get("usage"), error=chunk.get("error"))
        for choice in list_at(chunk, "choices"):
            kinds |= _choice_kinds(choice)
        return kinds

    def error(self, error: ErrorName, framing: FramingName) -> list[Message]:
        return [Message(data={"error": error_object(error)})]

    def answer(self, answer: Answer) -> list[Message]:
        deltas: list[dict[str, Any]] = [{"role": "assistant", "content": ""}]
        deltas += [{"reasoning_content": word} for word in words(answer.reasoning)]
        deltas += [{"content": word} for word in words(answer.text)]
        if call := answer.tool_call:
            function = {"name": call.name, "arguments": ""}
            parts: list[dict[str, Any]] = [
                {"id": "call_1", "type": "function", "function": function}
            ]
            parts += [{"function": {"arguments": piece}} for piece in call.pieces]
            deltas += [{"tool_calls": [{"index": 0, **part}]} for part in parts]
        usage = {
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": answer.tokens,
            "total_tokens": INPUT_TOKENS + answer.tokens,
        }
        return [
            *(_chunk(choices=[_choice(delta)]) for delta in deltas),
            _chunk(choices=[_choice({}, "tool_calls" if call else "stop")]),
            _chunk(choices=[], usage=usage),
            Message(data="[DONE]"),
        ]


def _choice_kinds(choice: Any) -> set[Kind]:
    delta = at(choice, "delta")
    functions = [at(call, "function") for call in list_at(delta, "tool_calls")]
    functions.append(at(delta, "function_call"))  # the form from before `tools`
    finish = text_at(choice, "finish_reason")
    return those(
        text_delta=at(delta, "content") or at(delta, "refusal") or at(choice, "text"),
        # xAI and DeepSeek use the first name, OpenRouter the other two.
        reasoning_delta=at(delta, "reasoning_content")
        or at(delta, "reasoning")
        or at(delta, "reasoning_details"),
        tool_call_start=any(at(function, "name") for function in functions),
        tool_call_delta=any(at(function, "arguments") for function in functions),
        tool_call_done=finish in ("tool_calls", "function_call"),
        error=finish == "error" or at(choice, "error"),
    )


def _choice(delta: dict[str, Any], finish_reason: str | None = None) -> dict[str, Any]:
    return {"index": 0, "delta": delta, "finish_reason": finish_reason}


def _chunk(**fields: Any) -> Message:
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": CREATED}
    return Message(data={**head, "model": MODEL, **fields})
