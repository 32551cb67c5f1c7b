"""One exact stream to try a client on, and the ordinary profile that serves it."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from sse_chaos.core.choosing.ruleset import Ruleset
from sse_chaos.core.dialects.dialect import words
from sse_chaos.core.framing import FRAMERS
from sse_chaos.core.stream.actions import Write
from sse_chaos.core.stream.offline import play
from sse_chaos.core.stream.stream import Stream
from sse_chaos.profiles import parse_profile
from sse_chaos.search.check.base_stream import BaseStream
from sse_chaos.search.check.cuts import PLAIN, Cut
from sse_chaos.search.check.variations import VARIATIONS, Break

Rules = list[dict[str, Any]]

_LEAD_MS = 100  # before the first event
_INTERVAL_MS = 20
_MOST_INTERVALS_MS = 1000  # all of them together


class Edit(NamedTuple):
    variation: str
    nth: int | None  # the event, from 1; None where the variation is not about one event


class Stop(NamedTuple):
    how: Break
    nth: int
    keep: int | None = None  # bytes of that event

    @property
    def rule(self) -> dict[str, Any]:
        where = {"onNth": self.nth, "when": "before"}
        if self.how.error is not None:
            return {"fault": "error", **where, "error": self.how.error}
        if self.keep is None:
            return {"fault": "close", **where, "end": self.how.end}
        return {"fault": "truncate", "onNth": self.nth, "keep": self.keep, "end": self.how.end}


@dataclass(frozen=True)
class Variant:
    base: BaseStream
    edits: tuple[Edit, ...] = ()
    cuts: tuple[Cut, ...] = ()
    stop: Stop | None = None

    @property
    def variations(self) -> list[str]:
        return list(dict.fromkeys(edit.variation for edit in self.edits))

    @property
    def causes(self) -> frozenset[str]:
        """What in it could trip a client."""
        causes = {VARIATIONS[name].cause or name for name in self.variations}
        causes |= {"unknown-field" for name in self.variations if VARIATIONS[name].adds_line}
        causes |= {f"cut {place}" for cut in self.cuts for place in (cut.place, PLAIN)}
        return frozenset(causes | ({self.stop.how.cause} if self.stop else set()))

    def profile(self, window_ms: int, *, once: bool = True) -> dict[str, Any]:
        """The cuts' gaps fill `window_ms`, so a client that reads at all in that time meets one.

        With `once`, only the first request is broken, and a client that asks again can recover.
        """
        gap_ms = max(1, window_ms // max(1, len(self.cuts)))
        rules = self._rules(gap_ms)
        if self.stop is not None:
            if self.stop.how.error is not None:
                rules[-1]["dialect"] = self.base.dialect
            if self.stop.how.end != "clean":  # or a slow client loses what came before the break
                rules[-1]["settleMs"] = window_ms
            rules = [rule | ({"attempt": 1} if once else {}) for rule in rules]
        count = len(self.base.events)
        waits = [_LEAD_MS] + [max(1, min(_INTERVAL_MS, _MOST_INTERVALS_MS // count))] * count
        for cut in self.cuts:  # or the events behind a gap would pile up, and go out as one
            waits[cut.nth] += gap_ms
        fixture = self.base.fixture | {"waitsMs": waits[:count]}
        return {"seed": 1, "fixtures": [fixture], "rules": rules}

    @cached_property
    def spelled(self) -> dict[int, bytes]:
        """Each event as the edits leave it, by its number."""
        # With a cut in it, an event is written apart and traced to its place in the source.
        rules = [*self._edit_rules(), {"fault": "split", "at": 1}]
        written: dict[int | str, bytes] = defaultdict(bytes)
        for _, write in self._writes(rules):
            start = 0
            for run in write.spans:
                written[run.origin] += write.data[start : start + run.length]
                start += run.length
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
        if self.base.dialect != "sse":
            sent = sum(nth <= count for nth in self.base.text_events)
            return "".join([*words("".join(self.base.pieces))][:sent])
        framer = FRAMERS["sse"]()
        records = framer.feed(b"".join(self.spelled.values())) + framer.finish()
        return "".join([f"{r.data}\n" for r in records if r.name is not None][:count])

    def only_events(self, kept: list[int]) -> "Variant":
        edits = tuple(edit for edit in self.edits if edit.nth is None or edit.nth in kept)
        return replace(self, edits=edits, cuts=tuple(c for c in self.cuts if c.nth in kept))

    def _rules(self, gap_ms: int) -> Rules:
        offsets = defaultdict(list)
        for cut in self.cuts:
            offsets[cut.nth].append(cut.offset)
        splits = [
            {"fault": "split", "onNth": nth, "at": at, "gapMs": gap_ms}
            for nth, at in offsets.items()
        ]
        return [*self._edit_rules(), *splits, *([self.stop.rule] if self.stop else [])]

    def _edit_rules(self) -> Rules:
        rules = []
        for name in self.variations:
            turns = VARIATIONS[name].rules
            numbers = [e.nth for e in self.edits if e.variation == name and e.nth is not None]
            for turn, rule in enumerate(turns):
                own = [nth for nth in numbers if (nth - 1) % len(turns) == turn]
                if len(own) == len(self.base.events) or not numbers:
                    rules.append(rule)
                elif own:
                    rules.append(rule | {"onNth": own if len(own) > 1 else own[0]})
        return rules

    def _writes(self, rules: Rules) -> list[tuple[float, Write]]:
        ruleset = Ruleset(parse_profile({"rules": rules}).rules, 1, False)
        stream = Stream(FRAMERS[self.base.framing](), ruleset, None, 0)
        actions = play(stream, [self.base.data])
        return [(time, action) for time, action in actions if isinstance(action, Write)]
