"""Faults that no event sets off: triggers, timed closes and replays, waiting for their moment."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from sse_chaos.core.choosing.ruleset import Choice
from sse_chaos.core.framing.record import Record
from sse_chaos.core.rules.rule import StreamRule

# How long a close or a stall waits for the end of a half-sent record, which may never come.
PATIENCE = 2.0


class ScheduledFault(NamedTuple):
    due: float
    choice: Choice
    writes: bool
    history: Sequence[Record]


class Schedule:
    __slots__ = ("_pending", "due")

    def __init__(self) -> None:
        self._pending: list[ScheduledFault] = []
        self.due = inf

    def add(self, choice: Choice, now: float, history: Sequence[Record] = ()) -> None:
        rule = choice.active.rule
        assert isinstance(rule, StreamRule)
        due = now + (rule.starts_after_ms or 0) / 1000
        self._keep([*self._pending, ScheduledFault(due, choice, rule.writes, history)])

    def drop_timers(self) -> None:
        """Keeps only the triggers."""
        self._keep([pending for pending in self._pending if pending.choice.attempt is None])

    def take(self, now: float, *, between: bool, open_: bool) -> ScheduledFault | None:
        """The first that is due and can act, given whether the output is `between` records and
        `open_` to new ones."""
        for pending in self._pending:
            if pending.writes:
                ready = between and open_ and pending.due <= now
            else:
                ready = pending.due + (0 if between else PATIENCE) <= now
            if ready:
                self._keep([other for other in self._pending if other is not pending])
                return pending
        return None

    def next_time(self, now: float) -> float:
        """When `take` may have another answer, if nothing arrives meanwhile."""
        if not self._pending:
            return inf
        times = [pending.due for pending in self._pending]
        times += [pending.due + PATIENCE for pending in self._pending if not pending.writes]
        return min((time for time in times if time > now), default=inf)

    def _keep(self, pending: list[ScheduledFault]) -> None:
        self._pending = sorted(pending, key=lambda scheduled: scheduled.due)
        self.due = self._pending[0].due if pending else inf
