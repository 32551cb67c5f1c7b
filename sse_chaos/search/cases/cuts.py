"""Where `check` cuts an event, and what kind of place a cut falls in."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from sse_chaos.core.framing import BOM

Finder = Callable[[bytes], Iterable[int]]  # from an event's bytes to offsets in them

PLAIN = "value"  # a client that fails here needs no special place to fail in
PLACES = {
    "bom": "inside the byte order mark",
    "utf8": "inside a UTF-8 character",
    "crlf": "between CR and LF",
    "blank-line": "just before an event's blank line",
    "line-start": "between two lines of an event",
    "line-end": "just before a line ending",
    "field": "inside a field's name",
    "colon": "just after a field's colon",
    "binary": "in a frame's prelude, headers or checksum",
    PLAIN: "in the middle of a line",
}


class CutPoint(NamedTuple):
    nth: int  # the event, from 1
    offset: int
    place: str


def place_of(event: bytes, offset: int) -> str:
    before, after = event[offset - 1], event[offset]
    if event.startswith(BOM) and offset < len(BOM):
        return "bom"
    if not before or not after:
        return "binary"
    if after & 0xC0 == 0x80:
        return "utf8"
    if (before, after) == tuple(b"\r\n"):
        return "crlf"
    if before in b"\r\n":
        return "blank-line" if after in b"\r\n" else "line-start"
    if after in b"\r\n":
        return "line-end"
    start = max(event.rfind(b"\n", 0, offset), event.rfind(b"\r", 0, offset)) + 1
    name = re.compile(rb"[a-z-]+:").match(event, start)
    if name is None or offset > name.end():
        return PLAIN
    return "colon" if offset == name.end() else "field"


def after(pattern: bytes) -> Finder:
    """Cuts at the end of each match. `^` is the start of a line, whatever ended the last."""
    if pattern.startswith(b"^"):
        pattern = rb"(?<![^\r\n])" + pattern[1:]
    return lambda event: (found.end() for found in re.finditer(pattern, event))


def every(size: int) -> Finder:
    return lambda event: range(size, len(event), size)


def middle(event: bytes) -> Iterable[int]:
    """Halfway through the last data line's value or a frame's payload, between two characters."""
    values = list(re.finditer(rb"(?<![^\r\n])data: ?([^\r\n]+)", event))
    start, end = (
        values[-1].span(1) if values else (len(event) - len(event.lstrip(b"\0")), len(event))
    )
    offset = (start + end + 1) // 2
    while offset < len(event) and event[offset] & 0xC0 == 0x80:
        offset += 1
    return [offset]


UTF8 = after(rb"[\xc2-\xf4]")
UTF8_LATE = after(rb"[\xe0-\xef][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2}")
CRLF = after(rb"\r(?=\n)")
FIELD = after(rb"^[a-z]{2}(?=[a-z]+:)")
COLON = after(rb"^[a-z]+:")
LINE_END = after(rb"[^\r\n](?=[\r\n])")
LINE_START = after(rb"[\r\n](?=[^\r\n])")
BLANK_LINE = after(rb"(?:\n|\r(?!\n))(?=[\r\n])")
ESCAPE = after(rb"\\")
INSIDE_BOM = after(rb"\A\xef|(?<=\A\xef)\xbb")
