"""Server-Sent Events, as the WHATWG standard frames them.

A record runs up to its blank line. A comment line between records is a record of its own, so that
a keep-alive never waits.
"""

import re
from collections.abc import Iterator
from functools import cache

from sse_chaos.core.framing.framer import BOM, MAX_RECORD, Framer
from sse_chaos.core.message import Message
from sse_chaos.core.record import Lump, Record, Role

_LINE_ENDING = re.compile(rb"\r\n|\r|\n")
_LINE_ENDINGS = re.compile(rb"[\r\n]+")
_BLANK_LINE = re.compile(rb"\n\n|\n\r|\r\r")
# The next two hold only for input with no CR.
_USUAL_EVENT = re.compile(rb"(?:id:.*\n)?(?:event: ?(.*)\n)?(?:id:.*\n)?data:.*\n(?:id:.*\n)?\n")
_DATA_TO_RECORD_END = re.compile(rb"\ndata(?::.*)?(?=\n)(?:\n.+)*()")
_BLOCK = 64 << 10


@cache
def _field_pattern(name: bytes) -> re.Pattern[bytes]:
    """Finds the field's values in lines that each have an LF before and after."""
    return re.compile(rb"\n%b(?:: ?(.*))?(?=\n)" % name)


def _values(raw: bytes, field: bytes) -> Iterator[list[bytes]]:
    """In batches, none empty: an object for each of a million lines would fill the memory."""
    start = 0
    while start < len(raw):
        ending = _LINE_ENDING.search(raw, start + _BLOCK) if len(raw) > _BLOCK else None
        end = ending.end() if ending else len(raw)
        lines = b"\n%b\n" % raw[start:end].replace(b"\r", b"\n")
        if values := _field_pattern(field).findall(lines):
            yield values
        start = end


def field_of(line: bytes) -> tuple[bytes, bytes]:
    name, _, value = line.rstrip(b"\r\n").partition(b":")
    return name, value.removeprefix(b" ")


def data_lines(data: bytes, newline: bytes = b"\n", colon: bytes = b": ") -> list[bytes]:
    return [b"data" + colon + line + newline for line in _LINE_ENDING.split(data)]


def _event_name(name: bytes | None) -> str:
    return name.decode(errors="replace") if name else "message"


class SseRecord(Record):
    __slots__ = ()

    def lines(self) -> list[bytes]:
        return self.raw.splitlines(keepends=True)

    def values(self, field: bytes) -> list[bytes]:
        return [value for values in _values(self.raw, field) for value in values]

    @property
    def data_bytes(self) -> bytes:
        if self.role is Role.COMMENT:
            return field_of(self.raw)[1]
        return b"\n".join(map(b"\n".join, _values(self.raw, b"data")))

    @property
    def id(self) -> str | None:
        last = None
        for values in _values(self.raw, b"id"):
            last = next((value for value in reversed(values) if b"\0" not in value), last)
        return None if last is None else last.decode(errors="replace")

    def with_data(self, data: bytes) -> "SseRecord":
        lines = self.lines()
        places = [place for place, line in enumerate(lines) if field_of(line)[0] == b"data"]
        first = lines[places[0]]
        for place in places:
            lines[place] = b""
        # The last data line's ending is the one known not to run into the line after it.
        last = self.lines()[places[-1]]
        newline = last[len(last.rstrip(b"\r\n")) :]
        tight = not first.startswith(b"data: ") and b"\n " not in b"\n" + data
        lines[places[-1]] = b"".join(data_lines(data, newline, b":" if tight else b": "))
        return SseRecord(b"".join(lines), self.role, self.name)

    def field_names(self) -> Iterator[tuple[int, int]]:
        offset = 0
        for line in self.lines():
            yield offset, offset + len(field_of(line)[0])
            offset += len(line)


class SseFramer(Framer):
    name = "sse"
    content_type = "text/event-stream; charset=utf-8"
    heartbeat = b": heartbeat\n\n"

    def __init__(self, limit: int = MAX_RECORD) -> None:
        super().__init__(limit)
        self._expects_bom = True
        self._in_comment = False
        self._last = b""  # the unfinished record's last three bytes
        self._plain = False  # the input at hand has no CR, and no room for an oversize record
        self._skimming = False

    def feed(self, data: bytes) -> list[Record]:
        self._plain = len(data) <= self.limit and b"\r" not in data
        return super().feed(data)

    def skim(self, data: bytes) -> list[Record]:
        self._skimming = True
        records = self.feed(data)
        self._skimming = False
        return records

    def _take_plain(self, data: bytes, start: int, records: list[Record]) -> int:
        if self._expects_bom and data[start] == BOM[0]:
            return start
        self._expects_bom = False
        if self._plain and self._skimming and (end := data.rfind(b"\n\n", start) + 2) > 1:
            events = len(_DATA_TO_RECORD_END.findall(b"\n" + data[start:end]))
            records.append(Lump(data[start:end], events))
            start = end
        while True:
            while self._plain and (usual := _USUAL_EVENT.match(data, start)):
                records.append(SseRecord(usual[0], Role.EVENT, _event_name(usual[1])))
                start = usual.end()
            blank = _LINE_ENDINGS.match(data, start)
            if blank is None:
                return start
            records.append(Record(blank[0], Role.FILLER))
            start = blank.end()

    def _find_end(self, data: bytes, start: int) -> int:
        if self._expects_bom:
            seen = self._last + data[start : start + len(BOM) - len(self._last)]
            self._expects_bom = seen != BOM and BOM.startswith(seen)
            if seen == BOM:
                end, self._last = start + len(BOM) - len(self._last), b""
                return end
        if self._last:
            shift, text, start = start - len(self._last), self._last + data[start:], 0
        else:
            shift, text = 0, data
            self._in_comment = data.startswith(b":", start)
        end = self._comment_end(text, start) if self._in_comment else self._record_end(text, start)
        self._last = text[max(start, len(text) - 3) :] if end < 0 else b""
        return end if end < 0 else end + shift

    @staticmethod
    def _comment_end(text: bytes, start: int) -> int:
        ending = _LINE_ENDING.search(text, start)
        return ending.start() + 1 if ending else -1

    @staticmethod
    def _record_end(text: bytes, start: int) -> int:
        blank = _BLANK_LINE.search(text, start)
        if blank is None:
            return -1
        end = blank.end()
        # A final CR may be half of a CRLF. Waiting for the next byte would hold up a stream that
        # uses bare CRs, so wait only when the line before ended in CRLF.
        if not text.endswith(b"\r\n\r", start, end):
            return end
        if end == len(text):
            return -1
        return end + text.startswith(b"\n", end)

    def _complete_at_end(self) -> bool:
        return self._last == b"\r\n\r"

    def _record(self, raw: bytes, role: Role | None) -> Record:
        if role is not None:
            return Record(raw, role)
        if raw.startswith(b":"):
            return SseRecord(raw, Role.COMMENT)
        if not any(_values(raw, b"data")):
            return Record(raw, Role.FILLER)
        names = [values[-1] for values in _values(raw, b"event")]
        return SseRecord(raw, Role.EVENT, _event_name(names[-1] if names else None))

    def _spell(self, message: Message) -> bytes:
        if message.comment is not None:
            lines = _LINE_ENDING.split(message.comment.encode())
            return b"".join(b": " + line + b"\n" for line in lines) + b"\n"
        fields = {"event": message.event, "id": message.id, "retry": message.retry}
        lines = [f"{key}: {value}\n".encode() for key, value in fields.items() if value is not None]
        if message.text is not None:
            lines += data_lines(message.text.encode())
        return b"".join(lines) + b"\n"
