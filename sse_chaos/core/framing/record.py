"""The unit that a framer cuts a stream into.

Invariant: the `lead` and `raw` of a stream's records, joined in order, are the stream's bytes.
"""

import json
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any, Final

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
    LUMP = auto()


class Record:
    """Exact bytes, read only as far as something asks. As it stands, one JSON value."""

    __slots__ = ("_json", "name", "raw", "role")

    lead = b""  # what separates it from the record before, in a JSON array
    separator = b""  # what would separate it from a copy of itself

    def __init__(self, raw: bytes, role: Role, name: str | None = None) -> None:
        self.raw = raw
        self.role = role
        self.name = name  # None unless it is an event; "message" for an unnamed one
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
            self._json = parse_json(self.data)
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


class Lump(Record):
    """Whole records that no rule will look at, counted but not told apart."""

    __slots__ = ("events",)

    def __init__(self, raw: bytes, events: int) -> None:
        super().__init__(raw, Role.LUMP)
        self.events = events


def parse_json(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return NOT_JSON
