"""Notes where triggers, timers and steps acted, so that a frozen profile can put them there again.

`moment` names any place exactly. `onNth` and `when` are easier to read, and hold up better if the
upstream's comments differ next time. They give the same bytes as long as the fault is the only
thing that adds to the output or ends it between two of the upstream's records.
"""

from typing import Any

from sse_chaos.core.choosing.firing import FrozenPlace
from sse_chaos.core.framing.record import Record, Role
from sse_chaos.core.rules.rule import Rule, StreamRule

Counts = tuple[int, int, int]  # the events, gap and steps of a `Moment`


def cut_off(record: Record, size: int) -> list[Record]:
    """Blank lines and unparsed bytes come in pieces of any size, so a moment may lie inside one.
    This shortens such a piece to `size` bytes with its lead, and returns what was beyond that."""
    size -= len(record.lead)
    blank = record.role is Role.FILLER and record.raw.isspace()
    divisible = blank or record.role in (Role.OVERSIZE, Role.UNPARSED)
    if not (divisible and 0 < size < len(record.raw)):
        return []
    rest = Record(record.raw[size:], Role.FILLER if blank else Role.UNPARSED)
    rest.continues, record.continues = record.continues, not blank
    record.raw = record.raw[:size]
    return [rest]


class FrozenPlaces:
    """Makes one stream's places, and takes away their ordinary keys once those are not exact."""

    def __init__(self) -> None:
        self._between = (0, 0)  # the events and the gap that the fields below are about
        self._places: list[FrozenPlace] = []
        self._crowded = False  # the order of any further fault here matters

    def add(self, counts: Counts, rule: Rule, *, at_event: bool, exact: bool) -> FrozenPlace:
        """`at_event` says that faults have begun to act on the next event. `exact` asks for a
        `moment`."""
        self._move_to(counts)
        events, gap, _ = counts
        keys: dict[str, Any] | None = None
        if at_event:
            if isinstance(rule, StreamRule) and not rule.writes:
                keys = {"onNth": events + 1, "when": "before"}
        elif events and not gap:
            keys = {"onNth": events, "when": "after"}
        elif not gap and "after_ms" in type(rule).model_fields:
            keys = {"afterMs": 0}  # a first event may never come
        self._places.append(place := FrozenPlace(counts, keys))
        if keys is None or exact or self._crowded:
            self.crowd()
        return place

    def note_output(self, counts: Counts) -> None:
        """A fault or a heartbeat has changed the output, or ended it."""
        self._move_to(counts)
        if self._crowded:
            self.crowd()
        self._crowded = True

    def crowd(self) -> None:
        """From now on, only `moment` is exact for the faults at this place."""
        for place in self._places:
            place.keys = None
        self._places, self._crowded = [], True

    def _move_to(self, counts: Counts) -> None:
        if counts[:2] != self._between:
            self._between, self._places, self._crowded = counts[:2], [], False
