"""LangGraph's server: a run's stream in each of its modes, and a thread's event stream."""

from typing import Any

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import (
    Dialect,
    Fields,
    StreamError,
    as_list,
    as_map,
    as_text,
    at,
    words,
)
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_ERRORS = {503: "OverloadedError", 429: "RateLimitError", 500: "InternalServerError"}
_MODEL_MESSAGES = ("ai", "AIMessageChunk")
_BLOCKS = {"text": k.TEXT, "thinking": k.REASONING, "reasoning": k.REASONING}
# Of a thread's event stream:
_DELTAS = {"text-delta": k.TEXT, "reasoning-delta": k.REASONING, "tool-call-delta": k.CALL_DELTA}
_CALL_EDGES = {"content-block-start": k.CALL_START, "content-block-finish": k.CALL_DONE}
_LIFECYCLE = {"completed": k.DONE, "interrupted": k.DONE, "failed": k.DONE | k.ERROR}


class LangGraph(Dialect):
    """Events named for their stream mode, which carry LangChain's messages."""

    name = "langgraph"
    marks = ('run_id"', 'namespace"', 'ai"', 'AIMessageChunk"')
    headers = {"Location": "/threads/thread-1/runs/run-1/stream"}  # where a client resumes
    common_names = True

    _has_tokens = False  # once messages come piece by piece, a state only repeats them
    _in_call = False

    def recognises(self, event: Record, data: Fields) -> bool:
        if event.name == "metadata":
            return "run_id" in data and data.keys() <= {"run_id", "thread_id", "attempt"}
        if data:
            return "params" in data and _is_thread_event(data)
        # A resumed stream does not open with its metadata.
        return _mode(event).startswith("messages") and _first(event).get("type") in _MODEL_MESSAGES

    def recognises_request(self, body: Fields) -> bool:
        return "assistant_id" in body and "stream_mode" in body

    def kinds(self, event: Record) -> k.Kinds:
        data, mode = as_map(event.json), _mode(event)
        kinds = super().kinds(event)
        if _is_thread_event(data):
            return kinds | _thread_event_kinds(data["method"], data["params"])
        if mode in ("messages", "messages/partial", "messages/complete"):
            self._has_tokens = True
            return kinds | self._message_kinds(_first(event), mode)
        if mode in ("values", "updates") and not self._has_tokens:
            for state in [data] if mode == "values" else data.values():
                for message in as_list(at(state, "messages"))[-1:]:
                    kinds |= self._message_kinds(as_map(message), mode)
        return kinds

    def _message_kinds(self, message: Fields, mode: str) -> k.Kinds:
        if message.get("type") not in _MODEL_MESSAGES:
            return k.NOTHING
        kinds = k.USAGE if message.get("usage_metadata") else k.NOTHING
        if _finish_reason(message):
            kinds |= k.FINISH
        if mode == "messages/partial":  # the whole message so far, again and again
            calls = message.get("tool_calls") or message.get("invalid_tool_calls")
            pieces: Any = [{"name": not self._in_call, "args": True}] if calls else []
        elif message["type"] == "AIMessageChunk":
            pieces = as_list(message.get("tool_call_chunks"))
        else:
            kinds |= _content_kinds(message)
            return kinds | k.WHOLE_CALL if message.get("tool_calls") else kinds
        for piece in map(as_map, pieces):
            self._in_call = True
            kinds |= k.CALL_START if piece.get("name") else k.NOTHING
            kinds |= k.CALL_DELTA if piece.get("args") else k.NOTHING
        if not self._in_call:
            return kinds | _content_kinds(message)
        self._in_call = not _is_last_piece(message)
        return kinds if self._in_call else kinds | k.CALL_DONE

    def error(self, error: StreamError) -> list[Message]:
        body = {"error": _ERRORS[error.status], "message": error.text}
        if _is_thread_event(self.first):
            return [Message(event="error", data={"type": "error", "id": None, **body})]
        return [Message(event="error", data=body)]

    def fixed_answer(self, text: str, call_id: int = 1) -> list[Message]:
        """A run in the mode `messages-tuple`. It has no `end`, as not every server sends one."""
        sent: list[tuple[str, Any]] = [("metadata", {"run_id": "run-1", "attempt": 1})]
        for word in words(text):
            chunk = {"type": "AIMessageChunk", "id": "message-1", "content": word}
            sent.append(("messages", [chunk, {"langgraph_node": "agent"}]))
        return [Message(event=name, id=str(n), data=data) for n, (name, data) in enumerate(sent, 1)]


def _mode(event: Record) -> str:
    """A subgraph's events have its namespace after a bar."""
    return (event.name or "").partition("|")[0]


def _first(event: Record) -> Fields:
    return as_map(next(iter(as_list(event.json)), None))


def _content_kinds(message: Fields) -> k.Kinds:
    content = message.get("content")
    kinds = k.TEXT if as_text(content) else k.NOTHING
    for block in map(as_map, as_list(content)):
        if block.get("text") != "":
            kinds |= _BLOCKS.get(as_text(block.get("type")), k.NOTHING)
    return kinds | k.REASONING if at(message, "additional_kwargs", "reasoning_content") else kinds


def _finish_reason(message: Fields) -> Any:
    metadata = as_map(message.get("response_metadata"))
    return metadata.get("finish_reason") or metadata.get("stop_reason")


def _is_last_piece(message: Fields) -> bool:
    return bool(_finish_reason(message)) or message.get("chunk_position") == "last"


def _is_thread_event(data: Fields) -> bool:
    return (
        data.get("type") == "event"
        and "method" in data
        and "namespace" in as_map(data.get("params"))
    )


def _thread_event_kinds(channel: Any, params: Fields) -> k.Kinds:
    data = as_map(params.get("data"))
    name = as_text(data.get("event"))
    if channel == "lifecycle" and not params["namespace"]:
        return _LIFECYCLE.get(name, k.NOTHING)
    if channel != "messages":
        return k.NOTHING
    if name == "content-block-delta":
        if "tool_call" in as_text(at(data, "delta", "fields", "type")):
            return k.CALL_DELTA
        return _DELTAS.get(as_text(at(data, "delta", "type")), k.NOTHING)
    if "tool_call" in as_text(at(data, "content", "type")):
        return _CALL_EDGES.get(name, k.NOTHING)
    if name == "error":
        return k.ERROR
    kinds = k.FINISH if name == "message-finish" else k.NOTHING
    return kinds | k.USAGE if data.get("usage") else kinds
