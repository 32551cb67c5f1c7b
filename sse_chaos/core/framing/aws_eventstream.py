"""AWS's binary event stream. Each frame is an event, named by one of its headers.

A frame is its length, its headers' length and a checksum of the two, which make up the prelude.
Then come the headers, the payload, and a checksum of all that went before.
"""

import base64
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from zlib import crc32

from sse_chaos.core.framing.framer import MAX_RECORD, Framer
from sse_chaos.core.framing.message import Message, compact_json
from sse_chaos.core.framing.record import EventRun, Record, Role

CHUNK = "chunk"  # the event whose payload wraps its data, as base64 in JSON
WRAPPED = re.compile(rb'"bytes"\s*:\s*"([A-Za-z0-9+/=\\]*+)')

_PRELUDE = struct.Struct(">III")
_CHECKSUM = 4
_MOST_HEADERS = 128 << 10  # bytes, as the format has it
_BYTES, _STRING = 6, 7  # the types of value that state their own size
_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}  # of the other types
_NAMING = (b":event-type", b":exception-type", b":error-code")
_COMMENT = "comment"  # the format has none, but clients skip an event whose type they do not know


def frame_size(data: bytes | bytearray, start: int = 0) -> int | None:
    """The size of the frame that starts here, or None if no valid prelude does."""
    if len(data) - start < _PRELUDE.size:
        return None
    size, headers, checksum = _PRELUDE.unpack_from(data, start)
    fits = headers <= min(size - _PRELUDE.size - _CHECKSUM, _MOST_HEADERS)
    return int(size) if fits and checksum == crc32(data[start : start + 8]) else None


def unwrapped(text: bytes) -> bytes:
    """What base64 holds, as far as it goes. JSON may have put a backslash before a slash."""
    digits = text.translate(None, b"\\=")
    return base64.b64decode(digits[: len(digits) - (len(digits) % 4 == 1)] + b"==")


def _frame(headers: bytes, payload: bytes, damage: int = 0) -> bytes:
    sizes = struct.pack(
        ">II", _PRELUDE.size + len(headers) + len(payload) + _CHECKSUM, len(headers)
    )
    start = sizes + crc32(sizes).to_bytes(_CHECKSUM) + headers + payload
    return start + (crc32(start) ^ damage).to_bytes(_CHECKSUM)


def _named_frame(name: str, data: bytes) -> bytes:
    sort = b"exception" if name.endswith("Exception") else b"event"
    values = {
        b":%b-type" % sort: name.encode()[:0x7FFF],
        b":content-type": b"application/json",
        b":message-type": sort,
    }
    headers = b"".join(
        bytes([len(key), *key, _STRING]) + len(value).to_bytes(2) + value
        for key, value in values.items()
    )
    return _frame(headers, b'{"bytes":"%b"}' % base64.b64encode(data) if name == CHUNK else data)


class AwsFrame(Record):
    """One whole frame. The data of a `chunk` is what its payload wraps."""

    __slots__ = ()

    def __init__(self, raw: bytes) -> None:
        super().__init__(raw, Role.EVENT)
        values = self._values()
        name = next((values[key] for key in _NAMING if key in values), b"")
        self.name = name.decode(errors="replace") or "message"
        if self.name == _COMMENT:
            self.role, self.name = Role.COMMENT, None

    @property
    def is_error(self) -> bool:
        return self._values().get(b":message-type") in (b"exception", b"error")

    @property
    def data_bytes(self) -> bytes:
        wrapped = self._wrapped()
        return unwrapped(wrapped[1]) if wrapped else self.raw[self._payload_start : -_CHECKSUM]

    @property
    def ending(self) -> bytes:
        return b""

    @property
    def readable(self) -> bytes:
        start = self._payload_start
        return bytes(start) + self.raw[start:-_CHECKSUM] + bytes(_CHECKSUM)

    def text_spans(self) -> list[tuple[int, int]]:
        """Where each header's text starts and ends, and last of all the payload."""
        values = [(start, end) for _, start, end in self._headers()]
        return [*values, (self._payload_start, len(self.raw) - _CHECKSUM)]

    def with_data(self, data: bytes, like: bytes | None = None) -> "AwsFrame":
        """The checksum is as right as it was. What surrounds the data is taken from `like`, an
        edited copy of the frame's bytes."""
        raw, start = like or self.raw, self._payload_start
        if wrapped := self._wrapped():
            before, after = raw[start : wrapped.start(1)], raw[wrapped.end(1) : -_CHECKSUM]
            data = before + base64.b64encode(data) + after
        return AwsFrame(_frame(raw[_PRELUDE.size : start], data, self._damage))

    def with_wrong_checksum(self) -> "AwsFrame":
        wrong = crc32(self.raw[:-_CHECKSUM]) ^ (self._damage or 0xFFFFFFFF)
        return AwsFrame(self.raw[:-_CHECKSUM] + wrong.to_bytes(_CHECKSUM))

    @property
    def _damage(self) -> int:
        """The bits in which its checksum is wrong."""
        return crc32(self.raw[:-_CHECKSUM]) ^ int.from_bytes(self.raw[-_CHECKSUM:])

    @property
    def _payload_start(self) -> int:
        return _PRELUDE.size + int.from_bytes(self.raw[4:8])

    def _wrapped(self) -> re.Match[bytes] | None:
        if self.name != CHUNK:
            return None
        return WRAPPED.search(self.raw, self._payload_start, len(self.raw) - _CHECKSUM)

    def _values(self) -> dict[bytes, bytes]:
        return {name: self.raw[start:end] for name, start, end in self._headers()}

    def _headers(self) -> Iterator[tuple[bytes, int, int]]:
        """Those with text, each with its value's place, up to the first that is not valid."""
        raw, place, end = self.raw, _PRELUDE.size, self._payload_start
        with suppress(LookupError):
            while place < end:
                start = place + 1 + raw[place]
                name, sort = raw[place + 1 : start], raw[start]
                if sort not in (_BYTES, _STRING):
                    place = start + 1 + _SIZES[sort]
                    continue
                place = start + 3 + int.from_bytes(raw[start + 1 : start + 3])
                if place <= end:
                    yield name, start + 3, place


class AwsEventStreamFramer(Framer):
    """After a prelude that is not valid no frame can be found, so the rest passes unparsed."""

    name = "aws-eventstream"
    content_type = "application/vnd.amazon.eventstream"
    heartbeat = _named_frame(_COMMENT, b"{}")
    textual = False

    def __init__(self, limit: int = MAX_RECORD) -> None:
        super().__init__(limit)
        self._prelude = b""  # as much of it as has come
        self._left = 0  # of the frame, once its prelude is whole
        self._lost = False

    def why_unseen(self, message: Message, beside: Record | None) -> str | None:
        unnamed = not message.event and message.comment is None and message.exact is None
        if unnamed and (beside is None or beside.name != CHUNK):
            return "a record needs an 'event', unless it is next to a chunk; clients would skip it"
        return None

    def _take_usual(self, data: bytes, start: int, records: list[Record | EventRun]) -> int:
        if not self._lost:
            return start
        records.append(self._record(data[start:], None))
        return len(data)

    def _find_end(self, data: bytes, start: int) -> int:
        if not self._left:
            part = data[start : start + _PRELUDE.size - len(self._prelude)]
            self._prelude += part
            start += len(part)
            if len(self._prelude) < _PRELUDE.size:
                return -1
            size, self._prelude = frame_size(self._prelude), b""
            if size is None:
                self._lost = True
                return start
            self._left = size - _PRELUDE.size
        end = start + self._left
        self._left = max(end - len(data), 0)
        return -1 if self._left else end

    def _record(self, raw: bytes, role: Role | None) -> Record:
        if role is None and not self._lost:
            return AwsFrame(raw)
        record = Record(raw, role or Role.UNPARSED)
        record.continues = True
        return record

    def _spell(self, message: Message) -> bytes:
        if message.comment is not None:
            return _named_frame(_COMMENT, compact_json({_COMMENT: message.comment}).encode())
        return _named_frame(message.event or CHUNK, (message.text or "").encode())
