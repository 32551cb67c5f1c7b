"""The messages of Gradio's queue, at /gradio_api/queue/data."""

from typing import Any

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import Dialect, Fields, StreamError, as_id, at, words
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_STAGES = ("estimation", "process_starts", "process_generating", "process_completed")
_CALL = "event-1"


class Gradio(Dialect):
    """Unnamed events with a `msg`, for all the calls of one page. `event_id` names the call."""

    name = "gradio"
    marks = tuple(f'{stage}"' for stage in _STAGES)
    type_key = "msg"
    common_names = True
    types = {
        "process_generating": k.TEXT,
        "process_streaming": k.TEXT,
        "process_completed": k.DONE | k.FINISH,
        "heartbeat": k.PING,
    }

    def recognises(self, event: Record, data: Fields) -> bool:
        return data.get("msg") in _STAGES and "event_id" in data

    def kinds(self, event: Record) -> k.Kinds:
        kinds = super().kinds(event)
        return kinds - k.TEXT | k.ERROR if at(event.json, "success") is False else kinds

    def error(self, error: StreamError) -> list[Message]:
        fields = {"message": error.text, "session_not_found": False, "success": False}
        return [self.event("unexpected_error", event_id=None, **fields)]

    def failed_result(self, error: StreamError) -> list[Message]:
        call = as_id(error.event.get("event_id")) or as_id(self.first.get("event_id")) or _CALL
        output = {"error": error.text}
        return [self.event("process_completed", event_id=call, output=output, success=False)]

    def fixed_answer(self, text: str, call_id: int = 1) -> list[Message]:
        """The first output is whole, each later one is an edit of it, and the last is whole."""
        first, *rest = [*words(text)] or [""]
        outputs = [first, *([["append", [], word]] for word in rest)]
        return [
            self.event("estimation", event_id=_CALL, rank=0, queue_size=1),
            self.event("process_starts", event_id=_CALL),
            *(self._output("process_generating", each) for each in outputs),
            self._output("process_completed", text),
            self.event("close_stream", event_id=None),
        ]

    def _output(self, stage: str, value: Any) -> Message:
        output = {"data": [value], "is_generating": stage == "process_generating"}
        return self.event(stage, event_id=_CALL, output=output, success=True)
