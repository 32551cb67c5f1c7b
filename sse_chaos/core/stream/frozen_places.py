"""Notes where triggers and timers acted, so that a frozen profile can put them there again.

`moment` names any place exactly. `onNth` and `when` are easier to read, and hold up better if the
upstream's comments differ next time. They give the same bytes as long as the fault is the only
thing that adds to the output or ends it between two of the upstream's records.
"""

from typing import Any

from sse_chaos.core.choosing.firing import FrozenPlace
from sse_chaos.core.rules.rule import StreamRule
from sse_chaos.core.stream.progress import Progress


class FrozenPlaces:
    """Makes one stream's places, and takes away their ordinary keys once those are not exact."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._between = (0, 0)  # the events and the gap that the fields below are about
        self._places: list[FrozenPlace] = []
        self._crowded = False  # order matters to any further fault here

    def here(self, rule: StreamRule, *, in_plan: bool, holding: bool) -> FrozenPlace:
        """`in_plan` says that faults have begun to act on the next record."""
        self._catch_up()
        progress = self._progress
        events, gap, _ = counts = progress.place
        keys: dict[str, Any] | None = None
        if in_plan:
            if progress.events > progress.passed and not rule.writes:
                keys = {"onNth": events + 1, "when": "before"}
        elif events and not gap:
            keys = {"onNth": events, "when": "after"}
        elif not gap and "after_ms" in type(rule).model_fields:
            keys = {"afterMs": 0}  # a first event may never come
        self._places.append(place := FrozenPlace(counts, keys))
        if keys is None or holding or self._crowded:
            self.crowd()
        return place

    def note_output(self) -> None:
        """A fault or a heartbeat has changed the output, or ended it."""
        self._catch_up()
        if self._crowded:
            self.crowd()
        self._crowded = True

    def crowd(self) -> None:
        """From now on, only `moment` is exact for the faults at this place."""
        for place in self._places:
            place.keys = None
        self._places, self._crowded = [], True

    def _catch_up(self) -> None:
        between = (self._progress.passed, self._progress.gap)
        if between != self._between:
            self._between, self._places, self._crowded = between, [], False
