"""Framers cut a stream's bytes into records, and keep every byte."""

from collections.abc import Container

from sse_chaos.core.framing.aws_eventstream import AwsEventStreamFramer
from sse_chaos.core.framing.framer import BOM, MAX_RECORD, BodyFraming, Framer, FramingName
from sse_chaos.core.framing.json_array import JsonArrayFramer
from sse_chaos.core.framing.ndjson import NdjsonFramer
from sse_chaos.core.framing.sse import SseFramer
from sse_chaos.core.framing.websocket import SocketIoFramer, WebSocketFramer

__all__ = [
    "BOM",
    "FRAMERS",
    "MAX_RECORD",
    "BodyFraming",
    "Framer",
    "FramingName",
    "framing_of_socket",
    "framing_of_type",
]

FRAMERS: dict[FramingName, type[Framer]] = {
    framer.name: framer
    for framer in (
        SseFramer,
        NdjsonFramer,
        JsonArrayFramer,
        AwsEventStreamFramer,
        WebSocketFramer,
        SocketIoFramer,
    )
}

_NDJSON_TYPES = {
    "application/x-ndjson",
    "application/ndjson",
    "application/jsonl",
    "application/x-jsonl",
    "application/jsonlines",
    "application/x-jsonlines",
}


def framing_of_type(content_type: str) -> FramingName | None:
    """The framing that a Content-Type names, if any."""
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type == "text/event-stream":
        return "sse"
    if media_type in _NDJSON_TYPES:
        return "ndjson"
    if media_type == AwsEventStreamFramer.content_type:
        return "aws-eventstream"
    return None


def framing_of_socket(query: Container[str]) -> FramingName:
    """By the keys in its URL's query."""
    return "socket.io" if "EIO" in query else "websocket"
