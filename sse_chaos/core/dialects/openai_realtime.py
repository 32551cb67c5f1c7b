"""OpenAI's Realtime API, on a WebSocket."""

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import Dialect, Fields, StreamError, as_id, as_text, at
from sse_chaos.core.dialects.openai_chat import error_object
from sse_chaos.core.dialects.openai_responses import item_kinds
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_EVENT_ID = "event_error"


class OpenAiRealtime(Dialect):
    """Events with a `type` and an `event_id`, for a session of many responses."""

    name = "openai-realtime"
    marks = ("session.created", "response.")
    on_sockets = True
    paths = {"response.usage": k.USAGE}
    types = {
        "response.output_text.delta": k.TEXT,
        "response.output_audio_transcript.delta": k.TEXT,
        "response.text.delta": k.TEXT,  # the beta's name, as is the next
        "response.audio_transcript.delta": k.TEXT,
        "response.function_call_arguments.delta": k.CALL_DELTA,
        "response.mcp_call_arguments.delta": k.CALL_DELTA,
        "response.done": k.DONE | k.FINISH,
        "error": k.ERROR,
    }

    def recognises(self, event: Record, data: Fields) -> bool:
        name = as_text(data.get("type"))
        if name == "session.created":
            return "event_id" in data and "session" in data
        of_a_response = (
            "response_id" in data or at(data, "response", "object") == "realtime.response"
        )
        return name.startswith("response.") and "event_id" in data and of_a_response

    def other_kinds(self, name: str, data: Fields) -> k.Kinds:
        kinds = item_kinds(name, data)
        return kinds | k.ERROR if at(data, "response", "status") == "failed" else kinds

    def error(self, error: StreamError) -> list[Message]:
        return [
            self.event("error", event_id=_EVENT_ID, error={**error_object(error), "event_id": None})
        ]

    def failed_result(self, error: StreamError) -> list[Message]:
        nested = error_object(error)
        response = {
            "id": as_id(error.event.get("response_id")) or "resp_1",
            "object": "realtime.response",
            "status": "failed",
            "status_details": {"type": "failed", "error": nested},
            "output": [],
        }
        return [self.event("response.done", event_id=_EVENT_ID, response=response)]
