"""Gemini's Live API, on a WebSocket. Its JSON may come in binary messages."""

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import Dialect, Fields, StreamError, as_list, as_map, at
from sse_chaos.core.dialects.gemini import part_kinds
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_KEYS = ("setupComplete", "serverContent")
_ENDS = {"generationComplete": k.FINISH, "interrupted": k.FINISH, "turnComplete": k.DONE}


class GeminiLive(Dialect):
    """Unnamed messages, for a session of many turns. An error is only a close frame."""

    name = "gemini-live"
    marks = tuple(f'{key}"' for key in _KEYS)
    on_sockets = True
    error_close_code = 1011

    def recognises(self, event: Record, data: Fields) -> bool:
        return any(type(data.get(key)) is dict for key in _KEYS)

    def kinds(self, event: Record) -> k.Kinds:
        data = as_map(event.json)
        content = as_map(data.get("serverContent"))
        kinds = k.USAGE if data.get("usageMetadata") else k.NOTHING
        for part in as_list(at(content, "modelTurn", "parts")):
            kinds |= part_kinds(as_map(part))
        if at(content, "outputTranscription", "text"):
            kinds |= k.TEXT
        if at(data, "toolCall", "functionCalls"):
            kinds |= k.WHOLE_CALL
        return kinds.union(*(end for key, end in _ENDS.items() if content.get(key)))

    def error(self, error: StreamError) -> list[Message]:
        return []
