"""Server-Sent Events, as the WHATWG standard frames them.

A record runs up to its blank line. A comment line between records is a record of its own, so that
a keep-alive never waits. Every byte is kept, valid UTF-8 or not: blank lines between records and
the BOM are passed on where they stand, and an unfinished tail when the upstream ends.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from sse_chaos.core.framing.framer import BOM, MAX_RECORD, Framer
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import EventRun, Record, Role

_LINE_ENDING = re.compile(rb"\r\n|\r|\n")
_LINE_ENDINGS = re.compile(rb"[\r\n]+")
_BLANK_LINE = re.compile(rb"\n\n|\n\r|\r\r")
_DATA_LINE = re.compile(rb"data(?<![^\r\n]data)(?::[^\r\n]*+|)(\r\n|\r|\n)")
_LINE = re.compile(rb"([^:\r\n]*+)[^\r\n]*+(?:\r\n|\r|\n|\Z)")


def _usual_events(text: bytes, end: bytes) -> re.Pattern[bytes]:
    """Finds an event as most servers spell it, and in group 3 any more of the same name."""
    id_line = rb"(?:id:%b%b|)" % (text, end)  # `(?:X|)` is `(?:X)?`, but faster
    rest = id_line + b"data:" + text + end + id_line + end
    more = rb"(?:%b\1%b)*" % (id_line, rest)
    return re.compile(rb"%b(event: ?(%b)%b|)%b(%b)" % (id_line, text, end, rest, more))


_USUAL_WITH_LF = _usual_events(rb".*+", rb"\n"), b"\n\n"  # for input that has no CR
_USUAL_WITH_CRLF = _usual_events(rb"[^\r\n]*+", rb"\r\n"), b"\r\n\r\n"
# These find a field's values in lines that end with LFs. The name comes first, for a fast search.
_DATA = re.compile(rb"data(?<!.data)(?:: ?+(.*+)|(?!.))")
_EVENT_NAME = re.compile(rb"event(?<!.event)(?:: ?+(.*+)|(?!.))")
_ID = re.compile(rb"id(?<!.id)(?:: ?+([^\n\0]*+)|)(?!.)")  # clients ignore one with a NUL in it
_BLOCK = 64 << 10
_CR = ord("\r")


def _values(raw: bytes, field: re.Pattern[bytes]) -> bytes | None:
    """The field's values in a record, one a line, or None if it has none.

    A long record is read in blocks, since a list of a million lines would fill the memory.
    """
    if len(raw) > _BLOCK and len(blocks := _blocks(raw)) > 1:
        found = (_values(raw[start:end], field) for start, end in blocks)
        values = [lines for lines in found if lines is not None]
    else:
        values = field.findall(raw.replace(b"\r", b"\n"))
    return b"\n".join(values) if values else None


def _blocks(raw: bytes) -> list[tuple[int, int]]:
    """Where to cut a long record between lines."""
    edges = [0]
    while edges[-1] < len(raw):
        ending = _LINE_ENDING.search(raw, edges[-1] + _BLOCK)
        edges.append(ending.end() if ending else len(raw))
    return list(pairwise(edges))


def field_of(line: bytes) -> tuple[bytes, bytes]:
    name, _, value = line.rstrip(b"\r\n").partition(b":")
    return name, value.removeprefix(b" ")


def data_lines(data: bytes, newline: bytes = b"\n", colon: bytes = b": ") -> bytes:
    lines = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return b"data" + colon + lines.replace(b"\n", newline + b"data" + colon) + newline


class SseRecord(Record):
    """An SSE event or comment."""

    __slots__ = ()

    def lines(self) -> list[bytes]:
        return self.raw.splitlines(keepends=True)

    @property
    def data_bytes(self) -> bytes:
        if self.name is None:
            return field_of(self.raw)[1]
        return _values(self.raw, _DATA) or b""

    @property
    def id(self) -> str | None:
        ids = _values(self.raw, _ID)
        return None if ids is None else ids.rpartition(b"\n")[2].decode(errors="replace")

    def with_data(self, data: bytes) -> "SseRecord":
        # The last data line's ending is the one known not to run into the line after it.
        *others, newline, after = _DATA_LINE.split(self.raw)
        spaced = self.raw.startswith(b"data: ", len(others[0]))
        colon = b": " if spaced or b"\n " in b"\n" + data else b":"
        raw = b"".join(others[::2]) + data_lines(data, newline, colon) + after
        return SseRecord(raw, self.role, self.name)

    def field_names(self) -> Iterator[tuple[int, int]]:
        return (line.span(1) for line in _LINE.finditer(self.raw))


class SseFramer(Framer):
    """Finds usual events with one pattern, and scans for the end of any other record."""

    name = "sse"
    content_type = "text/event-stream; charset=utf-8"
    heartbeat = b": heartbeat\n\n"

    def __init__(self, limit: int = MAX_RECORD) -> None:
        super().__init__(limit)
        self._expects_bom = True
        self._in_comment = False
        self._last = b""  # the unfinished record's last three bytes
        self._has_cr = False

    def feed_in_runs(self, data: bytes) -> list[Record | EventRun]:
        self._has_cr = _CR in data
        return Framer.feed_in_runs(self, data)

    def _take_usual(self, data: bytes, start: int, records: list[Record | EventRun]) -> int:
        if self._expects_bom and data[start] == BOM[0]:
            return start
        self._expects_bom = False
        usual, ending = _USUAL_WITH_CRLF if self._has_cr else _USUAL_WITH_LF
        size = len(data)
        while start < size:
            if size <= self.limit and (found := usual.match(data, start)):
                raw, _, name, more = found.group(0, 1, 2, 3)
                events = 1 + more.count(b"\ndata") + more.startswith(b"data") if more else 1
                name = name.decode(errors="replace") if name else "message"
                records.append(EventRun(raw, events, name, ending, SseRecord))
            elif found := _LINE_ENDINGS.match(data, start):
                records.append(Record(found[0], Role.FILLER))
            else:
                break
            start = found.end()
        return start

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
        if _values(raw, _DATA) is None:
            return Record(raw, Role.FILLER)
        name = (_values(raw, _EVENT_NAME) or b"").rpartition(b"\n")[2]
        return SseRecord(raw, Role.EVENT, name.decode(errors="replace") or "message")

    def _spell(self, message: Message) -> bytes:
        if message.comment is not None:
            lines = _LINE_ENDING.split(message.comment.encode())
            return b"".join(b": " + line + b"\n" for line in lines) + b"\n"
        fields = {"event": message.event, "id": message.id, "retry": message.retry}
        lines = [f"{key}: {value}\n".encode() for key, value in fields.items() if value is not None]
        if message.text is not None:
            lines.append(data_lines(message.text.encode()))
        return b"".join(lines) + b"\n"
