"""Follows marked words through a server's answer, whatever its shape.

An answer that is known to be whole shows where this server puts the text, and how it says that it
has finished. Its other answers are then read in the same way.
"""

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf
from typing import Any, Literal, NamedTuple

from sse_chaos.core.dialects.dialect import as_map, as_text, kinds_by_name
from sse_chaos.core.dialects.kinds import PING
from sse_chaos.core.framing import FRAMERS, FramingName, framing_of_type
from sse_chaos.core.framing.record import NOT_JSON

MARK = re.compile(r"zq\d+[ab]\d", re.IGNORECASE)

_STARTS: dict[FramingName, re.Pattern[bytes]] = {  # servers label their bodies too loosely to trust
    "sse": re.compile(rb"(\xef\xbb\xbf)?\s*(data|event|id|retry|):"),
    "ndjson": re.compile(rb"\s*[{\"].*[}\"]\s*\n\s*[{\"]"),
    "json-array": re.compile(rb"\s*\[\s*\{"),
}
_DEEPEST = 32
_VERDICT_KEY = re.compile(r"(status|code|error|errno|ok|success|done)$", re.IGNORECASE)
_UNSTEADY = re.compile(r"[\d\s]+")

Keys = tuple[str, ...]  # the way to a value in JSON, less the places in lists
Trait = tuple[Keys, str | None]  # None stands for a value that differs from answer to answer


def marked_words(run: int, client: str, count: int) -> list[str]:
    """Words that no server would write, and that tell runs and the clients `a` and `b` apart."""
    return [f"zq{run}{client}{n}" for n in range(1, count + 1)]


@dataclass
class Passage:
    """A request and its answer, on either side of the server. All times are on one clock."""

    began: float
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)  # the answer's, in lower case
    answered: float = inf
    pieces: list[tuple[float, bytes]] = field(default_factory=list)
    ending: Literal["open", "clean", "broken", "left"] = "open"
    ended: float = inf

    @property
    def body(self) -> bytes:
        return b"".join(data for _, data in self.pieces)

    @property
    def accepted(self) -> bool:
        return self.status is not None and 200 <= self.status < 300


class Item(NamedTuple):
    """One event, one line of JSON, or one read of plain text."""

    at: float
    data: str
    name: str = ""  # the event's
    sort: str = ""  # its name and its JSON's type
    id: str | None = None
    values: Sequence[tuple[Keys, Any]] = ()

    @property
    def shown(self) -> str:
        return f"{self.name}: " * (self.name not in ("", "message")) + self.data.strip()


class Channel(NamedTuple):
    """Where the text is. None stands for any."""

    sort: str | None = None
    keys: Keys | None = None

    def holds(self, item: Item, keys: Keys, value: Any) -> bool:
        return (
            isinstance(value, str) and self.sort in (None, item.sort) and self.keys in (None, keys)
        )

    def texts(self, items: Sequence[Item]) -> list[str]:
        return [v for item in items for keys, v in item.values if v and self.holds(item, keys, v)]


def _values(value: Any, keys: Keys = (), depth: int = 0) -> Iterator[tuple[Keys, Any]]:
    if isinstance(value, dict | list):
        members = value.items() if isinstance(value, dict) else ((None, each) for each in value)
        for key, each in members if depth < _DEEPEST else ():
            yield from _values(each, keys if key is None else (*keys, key), depth + 1)
    elif value is not None:
        yield keys, value


def framing_in(passage: Passage) -> FramingName | None:
    """None for plain text."""
    body, named = passage.body, framing_of_type(passage.headers.get("content-type", ""))
    found = (name for name, start in _STARTS.items() if start.match(body))
    return next(found, None if named in _STARTS else named)


def items_of(passage: Passage, framing: FramingName | None, before: float = inf) -> list[Item]:
    """What had come whole by that time, less heartbeats."""
    pieces = [(at, data) for at, data in passage.pieces if at < before]
    if framing is None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        texts = [(at, decoder.decode(data)) for at, data in pieces]
        return [Item(at, text, values=[((), text)]) for at, text in texts]
    framer, items = FRAMERS[framing](), []
    records = [(at, record) for at, data in pieces for record in framer.feed(data)]
    if passage.ending == "clean" and passage.ended < before:
        last = framer.feed(b"\n") if framing == "ndjson" else []
        records += [(passage.ended, record) for record in last + framer.finish()]
    for at, record in records:
        if record.name is not None and kinds_by_name(record) != PING:
            value = record.json
            if value is NOT_JSON or not isinstance(value, dict | list | str):
                value = record.data
            sort = f"{record.name} {as_text(as_map(value).get('type'))}"
            items.append(Item(at, record.data, record.name, sort, record.id, [*_values(value)]))
    return items


def marks_in(text: str) -> list[str]:
    return MARK.findall(text.lower())


@dataclass(frozen=True)
class Shape:
    """How one server spells a whole answer."""

    whole: Passage
    framing: FramingName | None
    channel: Channel
    snapshots: bool  # each event holds all the text so far

    def items(self, passage: Passage, before: float = inf) -> list[Item]:
        return items_of(passage, self.framing, before) if passage.accepted else []

    def text(self, passage: Passage, before: float = inf) -> str:
        texts = self.channel.texts(self.items(passage, before))
        marked = [n for n, text in enumerate(texts) if self.snapshots and MARK.search(text)]
        return "".join(texts[max(marked, default=0) :])

    def marks(self, passage: Passage, before: float = inf) -> list[str]:
        return marks_in(self.text(passage, before))

    def last_id(self, passage: Passage) -> str | None:
        return next((item.id for item in reversed(self.items(passage)) if item.id), None)

    @property
    def has_ids(self) -> bool:
        return all(item.id for item in self.items(self.whole) if self.channel.texts([item]))

    @property
    def last_words(self) -> str:
        """What a whole answer ends with. Empty if only the end of the body says so."""
        if self.framing is None:
            return MARK.split(self.text(self.whole))[-1].strip()
        return self.items(self.whole)[-1].shown if self._signs() or self._tail(self.whole) else ""

    def says_finished(self, passage: Passage) -> bool:
        """Whether it holds all that marks the end of a whole answer, and no word of a failure."""
        signs = self._signs()
        signed = not signs or any(signs <= self._traits(item) for item in self.items(passage))
        alike = self._tail(passage) == self._tail(self.whole)
        return passage.accepted and signed and alike and not self.says_more(passage)

    def says_more(self, passage: Passage) -> bool:
        """Whether it says anything that a whole answer does not. Any of that may be an error."""
        usual = set().union(*map(self._traits, self.items(self.whole)))
        if any(self._traits(item) - usual for item in self.items(passage)):
            return True
        return not self._tail(self.whole).startswith(self._tail(passage))

    def _signs(self) -> set[Trait]:
        """What the last item of a whole answer has, and its earlier text has not."""
        *earlier, last = self.items(self.whole)
        usual = set().union(*(self._traits(item) for item in earlier if self.channel.texts([item])))
        return {trait for trait in self._traits(last) - usual if trait[1] is not None}

    def _tail(self, passage: Passage) -> str:
        return _UNSTEADY.sub("", MARK.split(self.text(passage))[-1])

    def _traits(self, item: Item) -> set[Trait]:
        traits: set[Trait] = {(("event:",), item.name)}
        for keys, value in item.values:
            if not self.channel.holds(item, keys, value):
                key, text = keys[-1] if keys else "", str(value)
                varies = key.lower().endswith("id") or any(map(str.isdigit, text))
                traits.add((keys, None if varies and not _VERDICT_KEY.search(key) else text))
        return traits


def shape_of(whole: Passage, words: Sequence[str]) -> Shape | None:
    """None unless the answer has these words, once each and in order.

    Many answers repeat all their text at the end, so the channel with the most pieces counts.
    """
    framing = framing_in(whole)
    items = items_of(whole, framing) if whole.accepted else []
    places = dict.fromkeys((item.sort, keys) for item in items for keys, _ in item.values)
    channels = [*(Channel(None, keys) for _, keys in places), *(Channel(*each) for each in places)]

    def fitting(channel: Channel) -> Iterator[tuple[int, Shape]]:
        texts = channel.texts(items)
        marked = [marks for text in texts if (marks := marks_in(text))]
        if marks_in("".join(texts)) == words:
            yield len(texts), Shape(whole, framing, channel, False)
        elif marked[-1:] == [words] and all(a == b[: len(a)] for a, b in pairwise(marked)):
            yield len({*map(len, marked)}), Shape(whole, framing, channel, True)

    found = [fit for channel in channels for fit in fitting(channel)] or [*fitting(Channel())]
    return max(found, key=lambda fit: fit[0])[1] if found else None
