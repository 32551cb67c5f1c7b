"""The unit that a framer cuts a stream into.

Invariant: the `lead` and `raw` of a stream's records, joined in order, are the stream's bytes.
"""

import json
import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import accumulate, chain, repeat
from json.scanner import make_scanner
from operator import add
from typing import Any, Final

# What a kept record counts for against a limit, however short: its objects outweigh its bytes.
LEAST_WEIGHT = 128

NOT_JSON: Final = object()
_UNPARSED: Final = object()
_MOST_PARSED = 64 << 20  # bytes of memory for one JSON value
# Faster parsers refuse half of a surrogate pair, which a text delta has if it ends inside an emoji.
# This is what `raw_decode` calls, whose own frame would add a tenth. The type stubs have it wrong.
_scan_json = make_scanner(json.JSONDecoder())  # type: ignore[arg-type]
_JSON_STRING = re.compile(rb'"([^"\\]*(?:\\.[^"\\]*)*)(?:"(\s*:)?|\\?$)', re.DOTALL)


class Role(Enum):
    EVENT = auto()
    COMMENT = auto()
    FILLER = auto()  # legal, but never selected: blank lines, a BOM, a record with no data
    OVERSIZE = auto()  # the start of a record past the size limit
    UNPARSED = auto()  # the rest of such a record, an unfinished tail, or an array's closing


_EVENT = Role.EVENT  # a global is read several times faster than an enum's member


class Record:
    """A record's exact bytes, parsed only when asked. This base class holds one JSON value."""

    __slots__ = ("_json", "continues", "name", "raw", "role")

    lead = b""  # what separates it from the record before, in a JSON array
    separator = b""  # what would separate it from a copy of itself

    def __init__(self, raw: bytes, role: Role, name: str | None = None) -> None:
        self.raw = raw
        self.role = role
        self.name = name  # None unless it is an event; "message" for an unnamed one
        self.continues = False  # these bytes stop short of the record's end
        self._json: Any = _UNPARSED

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.raw!r}, {self.role.name})"

    @property
    def data_bytes(self) -> bytes:
        return self.raw[: len(self.raw) - len(self.ending)]

    @property
    def data(self) -> str:
        return self.data_bytes.decode(errors="replace")

    @property
    def id(self) -> str | None:
        return None

    @property
    def json(self) -> Any:
        """The data as JSON, or NOT_JSON."""
        if self._json is _UNPARSED:
            self._json = parse_json(self.data_bytes.decode("utf-8", "replace"))
        return self._json

    def forget_json(self) -> None:
        """For a record that is kept, since parsed JSON takes many times the memory of its text."""
        self._json = _UNPARSED

    @property
    def ending(self) -> bytes:
        """The final line ending, if the record has one."""
        if self.raw.endswith(b"\r\n"):
            return b"\r\n"
        return self.raw[-1:] if self.raw.endswith((b"\n", b"\r")) else b""

    @property
    def readable(self) -> bytes:
        """`raw`, with zeros for any binary part, whose bytes may look like text by chance."""
        return self.raw

    def with_data(self, data: bytes) -> "Record":
        """The same record around other data."""
        return Record(data + self.ending, self.role, self.name)

    def field_names(self) -> Iterator[tuple[int, int]]:
        """Where each field's name starts and ends."""
        return (key.span(1) for key in _JSON_STRING.finditer(self.raw) if key[2])


class EventRun:
    """Neighbouring events of one name, kept as one piece of bytes and taken from the front.

    Each event ends with `ending`, which occurs nowhere else. Most runs pass whole, so the events
    are told apart only when something asks for one.
    """

    __slots__ = ("_ending", "_kept", "_taken", "_texts", "_type", "left", "name", "raw")

    def __init__(
        self, raw: bytes, events: int, name: str, ending: bytes, record_type: type[Record]
    ) -> None:
        self.name = name
        self.left = events
        self.raw = raw
        self._ending = ending
        self._type = record_type
        self._taken = 0
        self._texts: list[bytes] | None = None
        self._kept: tuple[int, Record] | None = None

    def records(self, events: int) -> Iterator[Record]:
        """The next so many events, which stay in the run. Each is made only when it is reached."""
        kept = self._kept_record()[:events]
        texts = self._split()[self._taken + len(kept) : self._taken + events]
        raws = map(add, texts, repeat(self._ending))
        return chain(kept, map(self._type, raws, repeat(_EVENT), repeat(self.name)))

    def keep(self, ahead: int, record: Record) -> None:
        """Has the run give this object for the event so far ahead, so that it is read only once."""
        self._kept = (self._taken + ahead, record)

    def events_in(self, size: float) -> int:
        """How many of the next events start within `size` bytes."""
        ends = accumulate(len(text) + len(self._ending) for text in self._split()[self._taken :])
        return min(1 + sum(end < size for end in ends), self.left)

    def take(self, events: int) -> bytes:
        """Removes so many events, and returns their bytes."""
        start = self._taken
        self._taken += events
        self.left -= events
        if not start and not self.left:
            return self.raw
        return self._ending.join([*self._split()[start : self._taken], b""])

    def take_record(self) -> Record:
        kept, raw = self._kept and self._kept_record(), self.take(1)
        return kept[0] if kept else self._type(raw, _EVENT, self.name)

    def _kept_record(self) -> list[Record]:
        return [self._kept[1]] if self._kept and self._kept[0] == self._taken else []

    def _split(self) -> list[bytes]:
        if self._texts is None:  # `bytes.split` takes twice as long to find a blank line
            self._texts = re.split(self._ending, self.raw)[:-1]
        return self._texts


def _parsed_size(text: str) -> int:
    """Roughly what Python spends on the items and the containers in a JSON text."""
    return 32 * text.count(",") + 96 * (text.count("[") + text.count("{"))


def parse_json(text: str | bytes) -> Any:
    """The text's value. It is NOT_JSON too if it has millions of parts, which would fill memory."""
    try:
        text = (text.decode("utf-8-sig") if isinstance(text, bytes) else text).strip(" \t\r\n")
        if (size := len(text)) > _MOST_PARSED // 128 and _parsed_size(text) > _MOST_PARSED:
            return NOT_JSON
        value, end = _scan_json(text, 0)
    except (StopIteration, ValueError, RecursionError):
        return NOT_JSON
    return value if end == size else NOT_JSON
