"""One direction of a WebSocket: each message is an event.

The transport takes the messages out of their frames, masks and compression, and puts them back. In
between they are in a plain form, which does not depend on how they travelled:

    [BINARY or PING] payload END

END and ESCAPE are bytes that UTF-8 never has, so a text is its own bytes. Where a binary payload
holds one, it is escaped. Only a rule sends a PING this way; a peer's own go around the stream.
"""

import base64
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import ClassVar

from sse_chaos.core.framing.framer import Framer, FramingName
from sse_chaos.core.framing.message import Message, compact_json, exact_keys
from sse_chaos.core.framing.record import EventRun, Record, Role, parse_json

END = b"\xf7"
ESCAPE = b"\xf6"
BINARY = ESCAPE + b":"
PING = ESCAPE + b"?"
MAX_CONTROL = 125  # bytes in the payload of a ping or a close

_NAME_KEYS = ("type", "event")
# A Socket.IO event's packet type, attachments, namespace and id, and then its name.
_PACKET = re.compile(rb'(4[25](?:\d{1,9}-)?(?:/[^,]{0,200},)?\d{0,20})\[\s*"([^"\\]{1,200})"')
_NAMESPACE = re.compile(rb"4\d(?:\d{1,9}-)?(/[^,\xf7]{0,200},)")
_LEADING_TYPE = re.compile(rb'\s*\{\s*"type"\s*:\s*"([^"\\]{1,200})"')
_OBJECT = re.compile(rb"\s*\{")


def escape(payload: bytes) -> bytes:
    return payload.replace(ESCAPE, ESCAPE + b"0").replace(END, ESCAPE + b"1")


def unescape(plain: bytes) -> bytes:
    return plain.replace(ESCAPE + b"1", END).replace(ESCAPE + b"0", ESCAPE)


def _name_in(value: object) -> str | None:
    names = map(value.get, _NAME_KEYS) if isinstance(value, dict) else ()
    return next((name for name in names if isinstance(name, str) and name), None)


def _name_of(text: bytes) -> str:
    if found := _LEADING_TYPE.match(text) or _PACKET.match(text):
        return found.groups()[-1].decode(errors="replace")
    may_have_one = _OBJECT.match(text) and (b'"type"' in text or b'"event"' in text)
    name = _name_in(parse_json(text)) if may_have_one else None
    return name.encode(errors="replace").decode() if name else "message"


def _name_of_run(plain: bytes) -> str | None:
    """Only text messages go in runs."""
    return None if plain.startswith((BINARY, PING)) else _name_of(plain)


class SocketMessage(Record):
    """One message. A Socket.IO event's data is its JSON array, without the packet's prefix."""

    __slots__ = ("lead", "separator")

    def __init__(self, raw: bytes, role: Role, name: str | None = None, lead: bytes = b"") -> None:
        super().__init__(raw, role, name)
        self.lead = self.separator = lead

    @property
    def ending(self) -> bytes:
        return END

    @property
    def data_bytes(self) -> bytes:
        return unescape(self.raw[len(self._prefix) : -1])

    def with_data(self, data: bytes) -> "SocketMessage":
        return SocketMessage(self._prefix + escape(data) + END, self.role, self.name, self.lead)

    def keys(self) -> dict[str, str]:
        """Those of the record in a profile that sends this message."""
        payload = unescape(self.raw[:-1])
        return {"base64": base64.b64encode(payload).decode()} if self.lead else exact_keys(payload)

    @property
    def _prefix(self) -> bytes:
        return packet[1] if (packet := _PACKET.match(self.raw)) else b""


class WebSocketFramer(Framer):
    name: ClassVar[FramingName] = "websocket"
    content_type = ""
    heartbeat = PING + END

    def _take_usual(self, data: bytes, start: int, records: list[Record | EventRun]) -> int:
        if len(data) > self.limit:
            return start
        *texts, rest = data[start:].split(END)
        for name, alike in groupby(texts, _name_of_run):
            run = [*alike]
            if name:
                records.append(EventRun(END.join(run) + END, len(run), name, END, SocketMessage))
            else:
                records += [self._record(text + END, None) for text in run]
        return len(data) - len(rest)

    def _find_end(self, data: bytes, start: int) -> int:
        return data.find(END, start) + 1 or -1

    def _record(self, raw: bytes, role: Role | None) -> Record:
        if role is not None:
            return Record(raw, role)
        if raw.startswith(PING):
            return SocketMessage(raw[len(PING) :], Role.COMMENT, None, PING)
        lead = BINARY if raw.startswith(BINARY) else b""
        return SocketMessage(raw[len(lead) :], Role.EVENT, _name_of(raw[len(lead) : -1]), lead)

    def lead(self, record: Record) -> bytes:
        return record.lead

    def records(self, message: Message, beside: Record | None = None) -> list[Record]:
        return [self._record(self._plain(message), None)]

    @classmethod
    def spell_lazily(cls, messages: Iterable[Message]) -> Iterator[bytes]:
        framer = cls()
        return (record.lead + record.raw for each in messages for record in framer.records(each))

    def _plain(self, message: Message) -> bytes:
        """`raw` is a text message, `base64` a binary one, and `comment` a ping."""
        if message.comment is not None:
            return PING + message.comment.encode()[:MAX_CONTROL] + END
        if message.exact is not None:
            return (b"" if message.base64 is None else BINARY) + escape(message.exact) + END
        return self._spell(message)

    def _spell(self, message: Message) -> bytes:
        if message.event is None or _name_in(message.data):
            return (message.text or "").encode() + END
        return compact_json({"event": message.event, "data": message.data}).encode() + END


class SocketIoFramer(WebSocketFramer):
    """The same, but a record with an `event` is spelled as a Socket.IO event."""

    name = "socket.io"

    def records(self, message: Message, beside: Record | None = None) -> list[Record]:
        """It takes the namespace of `beside`, since a client ignores those that it is not in."""
        if message.event is None:
            return super().records(message)
        namespace = _NAMESPACE.match(beside.raw) if beside else None
        arguments = [] if message.text is None else [message.data]
        event = compact_json([message.event, *arguments]).encode()
        return [self._record(b"42" + (namespace[1] if namespace else b"") + event + END, None)]
