"""OpenAI's Chat Completions, and the many hosts that imitate it, each with quirks of its own."""

from collections.abc import Iterator
from typing import Any

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import (
    ERROR_OF_STATUS,
    Fields,
    StreamError,
    as_list,
    as_map,
    as_text,
    at,
    words,
)
from sse_chaos.core.dialects.llm import CREATED, MODEL, Answer, Ask, LlmDialect, answers_in
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_ERRORS = {
    "overloaded": ("server_error", "server_is_overloaded"),
    "rate-limit": ("rate_limit_error", "rate_limit_exceeded"),
    "server": ("server_error", "server_error"),
}
_FAILING_FINISHES = ("error", "insufficient_system_resource")  # the second is DeepSeek's
_CUTTING_FINISHES = ("length", "model_length", "content_filter")  # the second is Mistral's

# The keys of a delta that mean one thing whenever they are not empty.
_DELTA_KINDS: dict[str, k.Kinds] = {
    "content": k.TEXT,
    "refusal": k.TEXT,
    "reasoning_content": k.REASONING,  # xAI, DeepSeek
    "reasoning": k.REASONING,  # OpenRouter, Groq, vLLM
    "reasoning_details": k.REASONING,  # OpenRouter
    "reasoning_text": k.REASONING,  # GitHub Copilot
}
# Mistral and Databricks may send `content` as a list of parts, and reasoning among them.
_REASONING_PARTS = ("thinking", "reasoning")


def error_object(error: StreamError) -> dict[str, Any]:
    """An error as all of OpenAI's APIs describe one."""
    family, code = _ERRORS[error.name]
    return {"message": error.text, "type": family, "param": None, "code": code}


class OpenAiApi(LlmDialect):
    """What OpenAI's ways of asking for an answer share."""

    sdk_variables = ("OPENAI_BASE_URL", "/v1", "OPENAI_API_KEY")
    other_calls = (
        r"/(models|embeddings|moderations)$|/completions/chatcmpl-"
        r"|/responses/(input_tokens$|compact$|resp_)"
        r"|/v1/(audio|batches|containers|conversations|files|fine_tuning|images|models|traces"
        r"|uploads|vector_stores|videos)(/|$)"
    )

    def http_error(self, status: int, message: str) -> Any:
        family = "invalid_request_error" if status < 500 else "server_error"
        code = "invalid_api_key" if status == 401 else None
        if status in ERROR_OF_STATUS:
            family, code = _ERRORS[ERROR_OF_STATUS[status]]
        return {"error": {"message": message, "type": family, "param": None, "code": code}}


class OpenAiChat(OpenAiApi):
    """Unnamed chunks, each with a delta for every choice, and then `[DONE]`."""

    name = "openai-chat"
    model_paths = ("/completions",)
    ends_after_error = True
    marks = ('choices"', 'chat.completion.chunk"', 'text_completion"')
    other_calls = OpenAiApi.other_calls + "|/v1/responses$"

    def __init__(self, *first: Fields) -> None:
        super().__init__(*first)
        # For each choice that is writing a tool call: that call's index and id.
        self._open_calls: dict[int, tuple[Any, Any]] = {}

    def recognises(self, event: Record, data: Fields) -> bool:
        if data.get("object") in ("chat.completion.chunk", "text_completion"):
            return True
        return "choices" in data and (
            "prompt_filter_results" in data  # Azure opens with it, and no choice
            or any(isinstance(at(choice, "delta"), dict) for choice in as_list(data["choices"]))
        )

    def kinds(self, event: Record) -> k.Kinds:
        chunk = event.json
        if not isinstance(chunk, dict):
            return k.DONE if event.data.strip() == "[DONE]" else k.NOTHING
        kinds = k.NOTHING
        for choice in as_list(chunk.get("choices")):
            found = self._choice_kinds(as_map(choice))
            kinds = kinds | found if kinds else found  # a union makes a new set, even of one
        if "x_groq" in chunk:
            groq = as_map(chunk["x_groq"])
            chunk = chunk | {key: groq[key] for key in ("usage", "error") if groq.get(key)}
        if chunk.get("usage"):
            kinds |= k.USAGE
        if chunk.get("error") or chunk.get("object") == "error":
            kinds |= k.ERROR
        return kinds

    def _choice_kinds(self, choice: Fields) -> k.Kinds:
        delta = as_map(choice.get("delta"))
        # Together repeats each token in `text`, which only the old Completions API needs.
        kinds = k.TEXT if not delta and choice.get("text") else k.NOTHING
        for key, value in delta.items():
            if not value:
                continue
            if key == "content" and isinstance(value, list):
                kinds = kinds.union(*map(_part_kinds, value))
            elif key in _DELTA_KINDS:
                kinds = kinds | _DELTA_KINDS[key] if kinds else _DELTA_KINDS[key]
            elif key == "tool_calls":
                for call in as_list(value):
                    kinds |= self._call_kinds(choice, as_map(call))
            elif key == "function_call":  # the form from before `tools`
                kinds |= self._call_kinds(choice, {"function": value})
            elif key == "audio" and at(value, "transcript"):
                kinds |= k.TEXT
        if finish := choice.get("finish_reason"):
            kinds |= k.FINISH | self._finish_kinds(choice, finish)
        if choice.get("usage"):  # Moonshot
            kinds |= k.USAGE
        return kinds | k.ERROR if choice.get("error") else kinds

    def _call_kinds(self, choice: Fields, call: Fields) -> k.Kinds:
        """Some hosts repeat a call's name in every piece, and some give all calls one index."""
        function, index, call_id = as_map(call.get("function")), call.get("index"), call.get("id")
        kinds = k.CALL_DELTA if function.get("arguments") else k.NOTHING
        known = self._open_calls.get(_number(choice))
        if known is not None and known[0] == index and (not call_id or call_id == known[1]):
            return kinds
        self._open_calls[_number(choice)] = (index, call_id)
        return kinds | k.CALL_START if function.get("name") else kinds

    def _finish_kinds(self, choice: Fields, finish: Any) -> k.Kinds:
        """A call that `tool_choice` forced ends with `stop`, as any call does at some hosts."""
        in_call = self._open_calls.pop(_number(choice), None) is not None
        if finish in _FAILING_FINISHES:
            return k.ERROR
        ends_call = in_call and finish not in _CUTTING_FINISHES
        return k.CALL_DONE if ends_call or finish in ("tool_calls", "function_call") else k.NOTHING

    def error(self, error: StreamError) -> list[Message]:
        return [Message(data={"error": error_object(error)})]

    def read(self, path: str, body: Fields) -> Ask | None:
        names_model = "model" in body or "/deployments/" in path  # Azure has it in the path
        if not names_model or not isinstance(body.get("messages"), list):
            return None
        usage = at(body, "stream_options", "include_usage") is True
        return Ask(answers_in(body["messages"]), body.get("stream") is True, usage)

    def answer(self, answer: Answer, ask: Ask) -> Iterator[Message]:
        head = _head(ask, "chat.completion.chunk")
        for delta in _deltas(answer, ask):
            yield Message(data=head | {"choices": [_choice(delta)]})
        yield Message(data=head | {"choices": [_choice({}, answer.finish.replace("-", "_"))]})
        if ask.usage:
            yield Message(data=head | {"choices": [], "usage": _usage(answer)})
        yield Message(data="[DONE]")

    def json_answer(self, answer: Answer, ask: Ask) -> Any:
        calls = [_call(call_id, call.name, call.text) for call_id, call in answer.calls_by_id(ask)]
        content = None if calls and not answer.text else answer.text
        message: dict[str, Any] = {"role": "assistant", "content": content}
        if answer.reasoning:
            message["reasoning_content"] = answer.reasoning
        if calls:
            message["tool_calls"] = calls
        choice = {"index": 0, "message": message, "finish_reason": answer.finish.replace("-", "_")}
        return {**_head(ask, "chat.completion"), "choices": [choice], "usage": _usage(answer)}

    def fixed_answer(self, text: str, call_id: int = 1) -> list[Message]:
        """The role shares a chunk with the first word, so that a lost first event shows."""
        _, first, *rest = self.answer(Answer(text=text), Ask(usage=False))
        first.data["choices"][0]["delta"]["role"] = "assistant"
        return [first, *rest]


def _number(choice: Fields) -> int:
    index = choice.get("index")
    return index if isinstance(index, int) else 0


def _part_kinds(part: Any) -> k.Kinds:
    if as_text(at(part, "type")) in _REASONING_PARTS:
        return k.REASONING
    return k.TEXT if at(part, "text") else k.NOTHING


def _deltas(answer: Answer, ask: Ask) -> Iterator[dict[str, Any]]:
    yield {"role": "assistant", "content": ""}
    yield from ({"reasoning_content": word} for word in words(answer.reasoning))
    yield from ({"content": word} for word in words(answer.text))
    for index, (call_id, call) in enumerate(answer.calls_by_id(ask)):
        yield {"tool_calls": [{"index": index, **_call(call_id, call.name, "")}]}
        for piece in call.pieces:
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _head(ask: Ask, sort: str) -> dict[str, Any]:
    return {"id": f"chatcmpl-{ask.turn + 1}", "object": sort, "created": CREATED, "model": MODEL}


def _choice(delta: dict[str, Any], finish_reason: str | None = None) -> dict[str, Any]:
    return {"index": 0, "delta": delta, "finish_reason": finish_reason}


def _call(call_id: str, name: str, arguments: str) -> dict[str, Any]:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _usage(answer: Answer) -> dict[str, int]:
    tokens = answer.tokens
    return {
        "prompt_tokens": tokens.input,
        "completion_tokens": tokens.output,
        "total_tokens": tokens.total,
    }
