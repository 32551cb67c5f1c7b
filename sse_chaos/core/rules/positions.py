"""Places in a record where it can be cut."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Annotated, Any, Literal, get_args

from pydantic import PlainValidator

from sse_chaos.core.framing.record import Record
from sse_chaos.core.rules.rule import Draw
from sse_chaos.core.values import Count, Plain, as_json, word

PositionName = Literal["middle", "utf8", "crlf", "field", "blank-line", "random"]

_MULTIBYTE = re.compile(
    rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}"
)
_MISSING = {
    "utf8": "no multibyte character",
    "crlf": "no CRLF",
    "field": "no field name",
    "blank-line": "no final line ending",
}


def _position(value: Any) -> Any:
    number = as_json(Plain(value)) if isinstance(value, str | int) else value
    if type(number) is not int:
        return word(value, get_args(PositionName))
    if number < 1:
        raise ValueError("a byte offset should be 1 or more")
    return number


Position = Annotated[
    PositionName | int, PlainValidator(_position, json_schema_input_type=PositionName | Count)
]


def settled(position: Position, size: int, draw: Draw, purpose: str = "position") -> Position:
    """Replaces `random` by the offset that the seed gives."""
    return 1 + int(draw(purpose) * (size - 1)) if position == "random" else position


def offsets(position: Position, text: bytes, record: Record, skip: int = 0) -> Iterator[int]:
    """Where a settled position occurs inside `text`: `skip` bytes, then the record or its start."""
    found: Iterable[int]
    if (readable := record.readable) is not record.raw:
        text = text[:skip] + readable[: len(text) - skip]
    match position:
        case "middle":
            found = [len(text) // 2]
        case "utf8":
            characters = () if text.isascii() else _MULTIBYTE.finditer(text)
            found = (character.start() + 1 for character in characters)
        case "crlf":
            found = (ending.start() + 1 for ending in re.finditer(b"\r\n", text))
        case "field":
            found = (skip + (a + b) // 2 for a, b in record.field_names() if b - a > 1)
        case "blank-line":
            found = [skip + len(record.raw) - len(record.ending)]
        case _:
            found = [int(position)]
    return (offset for offset in takewhile(len(text).__gt__, found) if offset > 0)


def why_none(position: Position) -> str:
    return f"the record has {_MISSING.get(str(position), 'too few bytes')}"
