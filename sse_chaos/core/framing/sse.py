"""Server-Sent Events, as the WHATWG standard frames them.

A record runs up to its blank line. A comment line between records is a record of its own, so that
a keep-alive never waits.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from sse_chaos.core.framing.framer import BOM, MAX_RECORD, Framer
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Lump, Record, Role

_LINE_ENDING = re.compile(rb"\r\n|\r|\n")
_LINE_ENDINGS = re.compile(rb"[\r\n]+")
_BLANK_LINE = re.compile(rb"\n\n|\n\r|\r\r")
# For input with no CR. Here and below, `(?:X|)` is `(?:X)?`, but faster.
_DATA_TO_RECORD_END = re.compile(rb"\ndata(?::.*+|)(?=\n)(?:\n.++(?:\n.++)*|)()")


@cache
def _usual_event(crlf: bool, in_runs: bool) -> re.Pattern[bytes]:
    """An event as most servers spell it, then in group 3 any more of its name. Without `crlf`,
    the input must have no CR."""
    text, end = (rb"[^\r\n]*+", rb"\r\n") if crlf else (rb".*+", rb"\n")
    id_line = rb"(?:id:%b%b|)" % (text, end)
    rest = id_line + b"data:" + text + end + id_line + end
    more = rb"(?:%b\1%b)*" % (id_line, rest) if in_runs else b""
    return re.compile(rb"%b(event: ?(%b)%b|)%b(%b)" % (id_line, text, end, rest, more))


_BLOCK = 64 << 10


@cache
def _field_pattern(name: bytes) -> re.Pattern[bytes]:
    """Finds the field's values in lines that each have an LF before and after."""
    return re.compile(rb"\n%b(?:: ?(.*))?(?=\n)" % name)


def _values(raw: bytes, field: bytes) -> Iterable[list[bytes]]:
    """In batches, none empty: an object for each of a million lines would fill the memory."""
    if len(raw) > _BLOCK:
        return filter(None, (_find(block, field) for block in _blocks(raw)))
    values = _find(raw, field)
    return [values] if values else []


def _find(lines: bytes, field: bytes) -> list[bytes]:
    return _field_pattern(field).findall(b"\n%b\n" % lines.replace(b"\r", b"\n"))


def _blocks(raw: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(raw):
        ending = _LINE_ENDING.search(raw, start + _BLOCK)
        end = ending.end() if ending else len(raw)
        yield raw[start:end]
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
            for value in reversed(values):
                if b"\0" not in value:
                    last = value
                    break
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


class EventRun(Lump):
    """Usual events of one name, told apart only where a rule acts on one."""

    __slots__ = ("event_name",)

    def __init__(self, raw: bytes, events: int, event_name: str) -> None:
        super().__init__(raw, events)
        self.event_name = event_name

    def part(self, events: int) -> tuple[bytes, list[Record]]:
        """The bytes of so many events, and the rest: the next one alone, then a run."""
        if events == self.events:
            return self.raw, []
        blank = self.ending * 2
        *_, text, later = self.raw.split(blank, events + 1)
        rest: list[Record] = [SseRecord(text + blank, Role.EVENT, self.event_name)]
        if later:
            rest.append(EventRun(later, self.events - events - 1, self.event_name))
        return self.raw[: -len(rest[0].raw) - len(later)], rest


def _usual_record(usual: re.Match[bytes]) -> Record:
    raw, name = usual[0], _event_name(usual[2])
    if usual.start(3) == usual.end():
        return SseRecord(raw, Role.EVENT, name)
    return EventRun(raw, raw.count(b"\ndata:") + raw.startswith(b"data:"), name)


class SseFramer(Framer):
    name = "sse"
    content_type = "text/event-stream; charset=utf-8"
    heartbeat = b": heartbeat\n\n"

    def __init__(self, limit: int = MAX_RECORD) -> None:
        super().__init__(limit)
        self._expects_bom = True
        self._in_comment = False
        self._last = b""  # the unfinished record's last three bytes
        self._small = False  # the input at hand has no room for an oversize record
        self._has_cr = False
        self._skimming = self._in_runs = False

    def feed(self, data: bytes) -> list[Record]:
        self._small, self._has_cr = len(data) <= self.limit, b"\r" in data
        return super().feed(data)

    def feed_in_runs(self, data: bytes) -> list[Record]:
        self._in_runs = True
        records = self.feed(data)
        self._in_runs = False
        return records

    def lone_event(self, data: bytes) -> str | None:
        if self.unfinished or self.spilling or self._expects_bom or len(data) > self.limit:
            return None
        usual = _usual_event(b"\r" in data, False).fullmatch(data)
        return _event_name(usual[2]) if usual else None

    def skim(self, data: bytes) -> list[Record]:
        self._skimming = b"\r" not in data
        records = self.feed_in_runs(data)
        self._skimming = False
        return records

    def _take_plain(self, data: bytes, start: int, records: list[Record]) -> int:
        if self._expects_bom and data[start] == BOM[0]:
            return start
        self._expects_bom = False
        if self._small and self._skimming and (end := data.rfind(b"\n\n", start) + 2) > 1:
            events = len(_DATA_TO_RECORD_END.findall(b"\n" + data[start:end]))
            records.append(Lump(data[start:end], events))
            start = end
        usual_event = _usual_event(self._has_cr, self._in_runs)
        while start < len(data):
            if self._small and (found := usual_event.match(data, start)):
                records.append(_usual_record(found))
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
