"""Gemini's Live API, on a WebSocket. Its JSON may come in binary messages."""

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import Dialect, Fields, StreamError, at
from sse_chaos.core.dialects.gemini import content_kinds
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

_KEYS = ("setupComplete", "serverContent")


class GeminiLive(Dialect):
    """Unnamed messages, for a session of many turns. An error is only a close frame."""

    name = "gemini-live"
    marks = tuple(f'{key}"' for key in _KEYS)
    on_sockets = True
    error_close_code = 1011
    paths = {
        "serverContent.outputTranscription.text": k.TEXT,
        "serverContent.generationComplete": k.FINISH,
        "serverContent.interrupted": k.FINISH,
        "serverContent.turnComplete": k.DONE,
        "toolCall.functionCalls": k.WHOLE_CALL,
        "usageMetadata": k.USAGE,
    }

    def recognises(self, event: Record, data: Fields) -> bool:
        return any(type(data.get(key)) is dict for key in _KEYS)

    def other_kinds(self, name: str, data: Fields) -> k.Kinds:
        return content_kinds(at(data, "serverContent", "modelTurn"))

    def error(self, error: StreamError) -> list[Message]:
        return []
