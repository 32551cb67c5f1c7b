"""One JSON array sent bit by bit: each element is an unnamed event.

The comma before an element is its `lead`, which is mended on the way out, so that the array stays
well formed whatever is dropped or added. From the closing bracket on, or from the first byte that
no array could hold, everything passes unparsed.
"""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import tee

from sse_chaos.core.framing.framer import MAX_RECORD, Framer
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import EventRun, Record, Role

_SEPARATOR = b",\r\n"
_LEAD = re.compile(rb"[ \t\r\n]*(?:,[ \t\r\n]*)?")
_NOT_SPACE = re.compile(rb"[^ \t\r\n]")
_NOT_PREAMBLE = re.compile(rb"[^ \t\r\n\xef\xbb\xbf]")
_STRUCTURE = re.compile(rb'["\[\]{}]')
_QUOTE_OR_ESCAPE = re.compile(rb'["\\]')
_SCALAR_END = re.compile(rb"[ \t\r\n,\]]")


class _Position(Enum):
    START = auto()
    OPENED = auto()
    BEFORE_COMMA = auto()
    AFTER_COMMA = auto()
    IN_ELEMENT = auto()
    IN_SCALAR = auto()
    OUTSIDE = auto()


class Element(Record):
    __slots__ = ("lead",)

    separator = _SEPARATOR

    def __init__(self, raw: bytes, role: Role, lead: bytes = b"") -> None:
        super().__init__(raw, role, "message" if role is Role.EVENT else None)
        self.lead = lead

    def with_data(self, data: bytes) -> "Element":
        return Element(data, self.role, self.lead)


class JsonArrayFramer(Framer):
    name = "json-array"
    content_type = "application/json"
    closing = b"]"
    independent = False

    def __init__(self, limit: int = MAX_RECORD) -> None:
        super().__init__(limit)
        self.accepts_records = False
        self._position = _Position.START
        self._depth = 0
        self._in_string = False
        self._escaped = False
        self._sent_element = False

    def lead(self, record: Record) -> bytes:
        if not isinstance(record, Element):
            if record.role is Role.FILLER and record.raw.endswith(b"["):
                self.accepts_records = True
            elif record.role is Role.UNPARSED and self._position is _Position.OUTSIDE:
                self.accepts_records = False
            return b""
        first, self._sent_element = not self._sent_element, True
        if first:
            return record.lead.replace(b",", b"")
        return record.lead if b"," in record.lead else _SEPARATOR + record.lead

    def records(self, message: Message, beside: Record | None = None) -> list[Record]:
        if message.exact is None and message.text is not None:
            return [Element(message.text.encode(), Role.EVENT)]
        return [Record(message.exact or self.heartbeat, Role.FILLER)]

    @classmethod
    def spell_lazily(cls, messages: Iterable[Message]) -> Iterator[bytes]:
        """With brackets, unless there are messages and all of them are exact bytes."""
        framer, (ahead, messages) = cls(), tee(messages)
        records = (record for message in messages for record in framer.records(message))
        pieces = (framer.lead(record) + record.raw for record in records)
        first = next(pieces, None)
        bracketed = first is None or any(message.exact is None for message in ahead)
        del ahead  # or `tee` would keep every message for it
        held = b"[" * bracketed + (first or b"")
        for piece in pieces:
            yield held
            held = piece
        yield held + b"]" * bracketed

    @classmethod
    def resumed(cls, rest: bytes) -> bytes:
        return b"[" + rest.lstrip(b", \t\r\n")

    def _take_usual(self, data: bytes, start: int, records: list[Record | EventRun]) -> int:
        if self._position is not _Position.OUTSIDE:
            return start
        records.append(Record(data[start:], Role.UNPARSED))
        return len(data)

    def _find_end(self, data: bytes, start: int) -> int:
        while self._position not in (_Position.IN_ELEMENT, _Position.IN_SCALAR):
            opening = self._position is _Position.START
            found = (_NOT_PREAMBLE if opening else _NOT_SPACE).search(data, start)
            if found is None:
                return -1
            self._position = self._position_after(found[0])
            if self._position in (_Position.OPENED, _Position.OUTSIDE):
                return found.end()
            start = found.end() if self._position is _Position.AFTER_COMMA else found.start()
        if self._position is _Position.IN_ELEMENT:
            end = self._element_end(data, start)
        else:
            end = found.start() if (found := _SCALAR_END.search(data, start)) else -1
        if end >= 0:
            self._position = _Position.BEFORE_COMMA
        return end

    def _position_after(self, byte: bytes) -> _Position:
        if self._position is _Position.START:
            return _Position.OPENED if byte == b"[" else _Position.OUTSIDE
        if self._position is _Position.BEFORE_COMMA:
            return _Position.AFTER_COMMA if byte == b"," else _Position.OUTSIDE
        if byte in b",]}":
            return _Position.OUTSIDE
        return _Position.IN_ELEMENT if byte in b'"[{' else _Position.IN_SCALAR

    def _element_end(self, data: bytes, start: int) -> int:
        while start < len(data):
            if self._escaped:
                self._escaped, start = False, start + 1
                continue
            found = (_QUOTE_OR_ESCAPE if self._in_string else _STRUCTURE).search(data, start)
            if found is None:
                break
            start = found.end()
            if found[0] == b"\\":
                self._escaped = True
            elif found[0] == b'"':
                self._in_string = not self._in_string
            else:
                self._depth += 1 if found[0] in b"[{" else -1
            if not self._depth and not self._in_string:
                return start
        return -1

    def _record(self, raw: bytes, role: Role | None) -> Record:
        if role is None and self._position is _Position.OPENED:
            return Record(raw, Role.FILLER)
        if role is Role.UNPARSED or self._position in (
            _Position.START,
            _Position.OPENED,
            _Position.OUTSIDE,
        ):
            return Record(raw, role or Role.UNPARSED)
        lead = match[0] if (match := _LEAD.match(raw)) else b""
        return Element(raw[len(lead) :], role or Role.EVENT, lead)

    def _spell(self, message: Message) -> bytes:
        return (message.text or "").encode()
