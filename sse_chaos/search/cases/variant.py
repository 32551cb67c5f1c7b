"""One exact stream to try a client on, the profile that serves it, and what came of it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from sse_chaos.core.choosing.ruleset import Ruleset
from sse_chaos.core.dialects import DIALECTS
from sse_chaos.core.dialects.dialect import StreamError, words
from sse_chaos.core.framing import FRAMERS, FramingName
from sse_chaos.core.framing.message import compact_json, exact_keys
from sse_chaos.core.judges.conduct import ConductFinding
from sse_chaos.core.stream.actions import Write
from sse_chaos.core.stream.offline import play
from sse_chaos.core.stream.stream import Stream
from sse_chaos.profiles import parse_profile
from sse_chaos.search.cases.base_stream import BaseStream
from sse_chaos.search.cases.cuts import PLAIN, CutPoint
from sse_chaos.search.cases.rules import Rules
from sse_chaos.search.cases.sent import events_in
from sse_chaos.search.cases.variations import ADDED_LINE, Break, Variation
from sse_chaos.search.observations import CommandRun

_LEAD_MS = 100  # before the first event
INTERVAL_MS = 20
_MOST_INTERVALS_MS = 1000  # all of them together


class Edit(NamedTuple):
    variation: Variation
    nth: int | None  # the event, from 1; None where the variation is not about one event


class Stop(NamedTuple):
    how: Break
    nth: int
    keep: int | None = None  # bytes of that event

    def rules(self, base: BaseStream) -> Rules:
        where = {"onNth": self.nth, "when": "before"}
        close = {"fault": "close", **where, "end": self.how.end}
        if self.how.error is None:
            cut = {"fault": "truncate", "onNth": self.nth, "keep": self.keep, "end": self.how.end}
            return [close if self.keep is None else cut]
        dialect = DIALECTS[base.dialect]
        if not dialect.ends_after_error or base.terminal_event is None:
            return [{"fault": "error", **where, "error": self.how.error, "dialect": base.dialect}]
        # With no terminal event after it, a client that ignores the error would still fail.
        error = StreamError(self.how.error, base.framing)
        send = [message.document() for message in dialect.error(error)]
        send += [exact_keys(record.raw) for record in base.records[base.terminal_event - 1 :]]
        return [{"fault": "inject", **where, "send": send}, close]


@dataclass(frozen=True)
class Demand:
    """What a case asks of the client, beyond reading one stream."""

    family: str
    about: str
    shape: Callable[[BaseStream], "Variant"]  # may raise UnfitError
    causes: str = ""  # cases that share these words trip the same mistake
    wire: str = ""  # what its added rules send


@dataclass(frozen=True)
class Variant:
    """A base stream, and all that one run does to it."""

    base: BaseStream
    edits: tuple[Edit, ...] = ()
    cuts: tuple[CutPoint, ...] = ()
    stop: Stop | None = None
    demand: Demand | None = None
    added: tuple[dict[str, Any], ...] = field(default=(), compare=False)  # the demand's rules

    @property
    def variations(self) -> list[Variation]:
        return list(dict.fromkeys(edit.variation for edit in self.edits))

    @property
    def causes(self) -> frozenset[str]:
        """What in it could trip a client."""
        if self.demand is not None:
            return frozenset(self.demand.causes.split())
        causes = {each.cause or each.about for each in self.variations}
        causes |= {ADDED_LINE for each in self.variations if each.adds_line}
        causes |= {f"cut {place}" for cut in self.cuts for place in (cut.place, PLAIN)}
        if self.stop is not None:
            causes.add("cut frame" if self.ends_inside_frame else self.stop.how.cause)
        return frozenset(causes)

    @property
    def ends_inside_frame(self) -> bool:
        """True if the body ends properly, but short of a length that the stream itself stated."""
        stop = self.stop
        return bool(stop and stop.keep and stop.how.end == "clean" and not self.base.textual)

    def profile(self, window_ms: int, *, once: bool = True) -> dict[str, Any]:
        """The cuts' gaps fill `window_ms`, so a client that reads at all in that time meets one.

        With `once`, only the first request is broken, and a client that asks again can recover.
        """
        gap_ms = max(1, window_ms // max(1, len(self.cuts)))
        rules = self._rules(gap_ms)
        if self.stop is not None:
            rules = [rule | ({"attempt": 1} if once or self.demand else {}) for rule in rules]
        rules += self.added
        settled = {"settleMs": window_ms}  # or a slow client loses what came before the break
        rules = [rule if rule.get("end", "clean") == "clean" else rule | settled for rule in rules]
        count = len(self.base.events)
        waits = [_LEAD_MS] + [max(1, min(INTERVAL_MS, _MOST_INTERVALS_MS // count))] * count
        for cut in self.cuts:  # or the events behind a gap would pile up, and go out as one
            waits[cut.nth] += gap_ms
        fixture = self.base.fixture | {"waitsMs": waits[:count]}
        return {"seed": 1, "fixtures": [fixture], "rules": rules + self.base.rules}

    @cached_property
    def spelled(self) -> dict[int, bytes]:
        """Each event as the edits leave it, by its number."""
        # With a cut in it, an event is written apart and traced to its place in the source.
        rules = [*self._edit_rules(), {"fault": "split", "at": 1}]
        written: dict[int | str, bytes] = defaultdict(bytes)
        for _, write in self._writes(rules):
            start = 0
            for length, origin, _ in write.spans:
                written[origin] += write.data[start : start + length]
                start += length
        return {
            nth: written[event.offset][len(event.record.lead) :]
            for nth, event in enumerate(self.base.events, start=1)
        }

    @cached_property
    def wire(self) -> list[bytes]:
        """What the client is sent, parted at the cuts."""
        rules = [rule for rule in self._rules(gap_ms=1) if rule["fault"] != "stall"]
        parts: dict[float, bytes] = defaultdict(bytes)
        for time, write in self._writes(rules):
            parts[time] += write.data
        return list(parts.values())

    def text(self, before: int | None = None) -> str:
        """What a built-in stream's client should print for the events before that one, or all."""
        count = len(self.base.events) if before is None else before - 1
        if self.base.calls:
            return "".join(f"{c.name} {c.arguments}\n" for c in self.base.calls if c.finished)
        if self.base.dialect != "sse":
            sent = sum(nth <= count for nth in self.base.text_events) if before else None
            return "".join([*words("".join(self.base.pieces))][:sent])
        data = [event.data for event in events_in("sse", b"".join(self.spelled.values()))][:count]
        return "".join(f"{compact_json(each) if self.base.quoted else each}\n" for each in data)

    def only_events(self, kept: list[int]) -> "Variant":
        edits = tuple(edit for edit in self.edits if edit.nth is None or edit.nth in kept)
        return replace(self, edits=edits, cuts=tuple(c for c in self.cuts if c.nth in kept))

    def only_cuts(self, places: set[str]) -> "Variant":
        return replace(self, cuts=tuple(c for c in self.cuts if c.place in places) or self.cuts)

    def _rules(self, gap_ms: int) -> Rules:
        offsets = defaultdict(list)
        for cut in self.cuts:
            offsets[cut.nth].append(cut.offset)
        splits = [
            {"fault": "split", "onNth": nth, "at": at, "gapMs": gap_ms}
            for nth, at in offsets.items()
        ]
        return [*self._edit_rules(), *splits, *(self.stop.rules(self.base) if self.stop else [])]

    def _edit_rules(self) -> Rules:
        rules = []
        for variation in self.variations:
            turns = variation.rules
            numbers = [nth for each, nth in self.edits if each is variation and nth is not None]
            for turn, rule in enumerate(turns):
                own = [nth for nth in numbers if (nth - 1) % len(turns) == turn]
                if variation.events == "request":
                    rules.append(rule | self.base.selector)
                elif len(own) == len(self.base.events) or not numbers:
                    rules.append(rule)
                elif own:
                    rules.append(rule | {"onNth": own if len(own) > 1 else own[0]})
        return rules

    def _writes(self, rules: Rules) -> list[tuple[float, Write]]:
        ruleset = Ruleset(parse_profile({"rules": rules}).rules, 1, False)
        stream = Stream(FRAMERS[self.base.framing](), ruleset, None, 0)
        actions = play(stream, [self.base.data])
        return [(time, action) for time, action in actions if isinstance(action, Write)]


@dataclass(frozen=True)
class Reading(CommandRun):
    """One run of a client on a variant, and what it should have printed."""

    variant: Variant
    window_ms: int  # the time over which the stream's cuts were spread
    requests: int  # for the stream
    fired: frozenset[str | None] = frozenset()  # the names of the rules that acted
    conduct: Sequence[ConductFinding] = ()
    framing: FramingName | None = None  # that the client asked for, as is the endpoint
    endpoint: str = ""
    lag: float = 0  # seconds that the client took beyond the stream's own
    whole: str = ""
    before_break: str = ""
    problem: str = ""  # why the client cannot be checked
