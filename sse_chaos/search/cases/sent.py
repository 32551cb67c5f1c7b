"""The text that streams carried, in any dialect or none, for finding it again on a page."""

import html
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from sse_chaos.core.framing import FRAMERS, FramingName
from sse_chaos.core.framing.record import NOT_JSON, Record, Role, parse_json
from sse_chaos.core.judges.page.text import Corpus
from sse_chaos.server.capture.exchange import Exchange

_DEEPEST = 32
_TAG = re.compile(r"<[/!]?[A-Za-z-][^<>]*+>")


def events_in(framing: FramingName, data: bytes) -> list[Record]:
    framer = FRAMERS[framing]()
    return [record for record in framer.feed(data) + framer.finish() if record.role is Role.EVENT]


def text_of(streams: list[Exchange]) -> Corpus:
    sides = ((e.framing, bytes(e.capture.upstream)) for e in streams if e.framing)
    return Corpus(text for side in sides for text in _texts(*side))


@lru_cache(maxsize=8)
def _texts(framing: FramingName, data: bytes) -> list[str]:
    """The strings at each place in the events' JSON, joined: one of them is the answer."""
    pieces: dict[tuple[object, ...], list[str]] = {}
    for event in events_in(framing, data):
        # Socket.IO puts numbers before the JSON.
        value = parse_json(event.data.lstrip("0123456789"))
        for place, text in _strings(event.data if value is NOT_JSON else value, ()):
            pieces.setdefault(place, []).append(text)
    return [text for texts in pieces.values() for text in _readings(texts)]


def _readings(pieces: list[str]) -> list[str]:
    """As they are, and as a page shows them if they are HTML, as htmx's and Turbo's are.

    Datastar puts its orders around the HTML, so the last reading has only what is amid tags.
    """
    parts = [_TAG.split(piece) for piece in pieces]
    return [
        "".join(pieces),
        html.unescape("".join(text for each in parts for text in each)),
        html.unescape("".join(text for each in parts for text in each[1:-1])),
    ]


def _strings(value: Any, place: tuple[object, ...]) -> Iterator[tuple[tuple[object, ...], str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict | list) and len(place) < _DEEPEST:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _strings(item, (*place, key))
