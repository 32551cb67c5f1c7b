"""The unit that a framer cuts a stream into.

Invariant: the `lead` and `raw` of a stream's records, joined in order, are the stream's bytes.
"""

import json
import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import accumulate, chain, repeat
from operator import add
from typing import Any, Final

from pydantic_core import from_json

# What a kept record counts for against a limit, however short: its objects outweigh its bytes.
LEAST_WEIGHT = 128

NOT_JSON: Final = object()
_UNPARSED: Final = object()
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
            self._json = parse_json(self.data_bytes, "replace")
        return self._json

    @property
    def ending(self) -> bytes:
        """The final line ending, if the record has one."""
        if self.raw.endswith(b"\r\n"):
            return b"\r\n"
        return self.raw[-1:] if self.raw.endswith((b"\n", b"\r")) else b""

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

    __slots__ = ("_ending", "_kept", "_raw", "_taken", "_texts", "_type", "left", "name")

    def __init__(
        self, raw: bytes, events: int, name: str, ending: bytes, record_type: type[Record]
    ) -> None:
        self.name = name
        self.left = events
        self._raw = raw
        self._ending = ending
        self._type = record_type
        self._taken = 0
        self._texts: list[bytes] | None = None
        self._kept: tuple[int, Record] | None = None

    def holds(self, pattern: re.Pattern[bytes]) -> bool:
        return pattern.search(self._raw) is not None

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
            return self._raw
        return self._ending.join([*self._split()[start : self._taken], b""])

    def take_record(self) -> Record:
        kept, raw = self._kept_record(), self.take(1)
        return kept[0] if kept else self._type(raw, _EVENT, self.name)

    def _kept_record(self) -> list[Record]:
        return [self._kept[1]] if self._kept and self._kept[0] == self._taken else []

    def _split(self) -> list[bytes]:
        if self._texts is None:
            self._texts = self._raw.split(self._ending)
            self._texts.pop()
        return self._texts


def parse_json(text: str | bytes, errors: str | None = None) -> Any:
    """What `json.loads` gives, or NOT_JSON. With `errors`, bytes are first read as UTF-8."""
    try:
        return from_json(text)
    except (ValueError, TypeError):
        pass  # it is faster, but refuses lone surrogates, bad UTF-8 and deep nesting
    try:
        if errors and isinstance(text, bytes):
            text = text.decode(errors=errors)
        return json.loads(text)
    except (ValueError, RecursionError):
        return NOT_JSON
