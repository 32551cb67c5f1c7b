"""The Agent2Agent protocol, versions 0.3 and 1, over JSON-RPC and over plain HTTP."""

from typing import Any

from sse_chaos.core.dialects import json_rpc
from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import (
    Dialect,
    Fields,
    StreamError,
    as_id,
    as_list,
    as_map,
    as_text,
    at,
    words,
)
from sse_chaos.core.dialects.gemini import error_body
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_METHODS = ("SendStreamingMessage", "SubscribeToTask", "message/stream", "tasks/resubscribe")
# Version 1 puts an update under a key that says what it is. Version 0.3 gives it a `kind`.
_KEYS = frozenset({"task", "message", "statusUpdate", "artifactUpdate"})
_OLD_KINDS = ("task", "message", "status-update", "artifact-update")
# The states that end a stream, spelled as version 1 does after `TASK_STATE_`.
_LAST_STATES = {
    **dict.fromkeys(
        ("COMPLETED", "CANCELED", "INPUT_REQUIRED", "AUTH_REQUIRED"), k.DONE | k.FINISH
    ),
    **dict.fromkeys(("FAILED", "REJECTED"), k.DONE | k.FINISH | k.ERROR),
}


class A2a(Dialect):
    """One message, or a task and then updates to its status and its artifacts."""

    name = "a2a"
    marks = ('contextId"', 'messageId"')
    fixed_method = "SendStreamingMessage"
    paths = {"error": k.ERROR}
    common_names = True

    def recognises(self, event: Record, data: Fields) -> bool:
        if "result" not in data and _KEYS.isdisjoint(data):
            return False
        update = _update(data)
        if "messageId" in update:
            return "role" in update and isinstance(update.get("parts"), list)
        return "contextId" in update and ("artifact" in update or "status" in update)

    def recognises_request(self, body: Fields) -> bool:
        if json_rpc.is_json_rpc(body):
            return body.get("method") in _METHODS
        return {"messageId", "role", "parts"} <= as_map(body.get("message")).keys()

    def other_kinds(self, name: str, data: Fields) -> k.Kinds:
        update = _update(data)
        status = as_map(update.get("status"))
        kinds = k.NOTHING
        for part in as_list(at(update.get("artifact") or status.get("message") or update, "parts")):
            kinds |= _part_kinds(as_map(part))
        if state := as_text(status.get("state")):
            state = state.upper().replace("-", "_").removeprefix("TASK_STATE_")
            kinds |= _LAST_STATES.get(state, k.NOTHING)
        return kinds | k.DONE if update.get("final") or "messageId" in update else kinds

    def error(self, error: StreamError) -> list[Message]:
        if self._is_json_rpc(error):
            return [Message(event="error", data=json_rpc.error_response(error))]
        return [Message(event="error", data=error_body(error.status, error.text))]

    def failed_result(self, error: StreamError) -> list[Message]:
        first = _update(self.first)
        ids = {
            "taskId": as_id(first.get("taskId") or first.get("id")) or "task-1",
            "contextId": as_id(first.get("contextId")) or "context-1",
        }
        said: dict[str, Any] = {"messageId": "error-1", **ids}
        if "kind" in first or "/" in as_text(error.request.get("method")):
            parts = [{"kind": "text", "text": error.text}]
            said |= {"kind": "message", "role": "agent", "parts": parts}
            status = {"state": "failed", "message": said}
            result = {"kind": "status-update", **ids, "status": status, "final": True}
        else:
            said |= {"role": "ROLE_AGENT", "parts": [{"text": error.text}]}
            status = {"state": "TASK_STATE_FAILED", "message": said}
            result = {"statusUpdate": {**ids, "status": status}}
        wrapped = json_rpc.response(error, result=result) if self._is_json_rpc(error) else result
        return [Message(data=wrapped)]

    def fixed_answer(self, text: str, call_id: int = 1) -> list[Message]:
        """Version 1 over JSON-RPC: a task, one artifact that grows by a word, and the end."""
        ids = {"taskId": "task-1", "contextId": "context-1"}
        task = {"id": "task-1", "contextId": "context-1", "status": {"state": "TASK_STATE_WORKING"}}
        updates: list[Fields] = [{"task": task}]
        for nth, word in enumerate(words(text)):
            artifact = {"artifactId": "answer", "parts": [{"text": word}]}
            updates.append({"artifactUpdate": {**ids, "artifact": artifact, "append": nth > 0}})
        updates.append({"statusUpdate": {**ids, "status": {"state": "TASK_STATE_COMPLETED"}}})
        return [Message(data=json_rpc.result(call_id, update)) for update in updates]

    def _is_json_rpc(self, error: StreamError) -> bool:
        shown = self.first or error.request
        return not shown or json_rpc.is_json_rpc(shown)


def _update(data: Fields) -> Fields:
    """The task, message or update in an event, without what its version wraps it in."""
    result = as_map(data.get("result")) if json_rpc.is_json_rpc(data) else data
    if result.get("kind") in _OLD_KINDS:
        return result
    return as_map(next(iter(result.values())) if len(result) == 1 else None)


def _part_kinds(part: Fields) -> k.Kinds:
    """The protocol has no tool calls or reasoning. Google's ADK marks them in the metadata."""
    metadata = as_map(part.get("metadata"))
    if metadata.get("adk_type") == "function_call":
        return k.WHOLE_CALL
    if not part.get("text"):
        return k.NOTHING
    return k.REASONING if metadata.get("adk_thought") else k.TEXT
