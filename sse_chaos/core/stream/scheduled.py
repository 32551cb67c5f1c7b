"""Faults that no event sets off: triggers, timers, replays and frozen moments.

Those that fall due together act in the order in which they were added.
"""

from bisect import insort
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from sse_chaos.core.choosing.ruleset import Choice
from sse_chaos.core.framing.record import Record
from sse_chaos.core.rules.rule import Moment, StreamRule, TriggerRule

# In seconds, how long a fault waits for the end of half a record, which may never come.
PATIENCE = 2.0


class ScheduledFault(NamedTuple):
    due: float
    choice: Choice
    rule: StreamRule
    history: Sequence[Record] | None

    @property
    def triggered(self) -> bool:
        return self.choice.attempt is None


class Schedule:
    """One stream's waiting faults. Each waits for a time, for a silence or for a place."""

    __slots__ = ("_at_moments", "_idle", "due", "idle_after", "moment", "timed", "waiting")

    def __init__(self) -> None:
        self.timed: list[ScheduledFault] = []
        self._idle: list[tuple[float, ScheduledFault]] = []
        self._at_moments: list[tuple[Moment, ScheduledFault]] = []
        self._look_ahead()

    def add(self, choice: Choice, now: float, history: Sequence[Record] | None = ()) -> None:
        rule = choice.active.rule
        assert isinstance(rule, StreamRule)
        fault = ScheduledFault(now + (rule.starts_after_ms or 0) / 1000, choice, rule, history)
        if isinstance(rule, TriggerRule) and rule.moment is not None:
            insort(self._at_moments, (rule.moment, fault), key=lambda pair: pair[0].place)
        elif rule.starts_when_idle_ms is not None:
            insort(self._idle, (rule.starts_when_idle_ms / 1000, fault), key=lambda idle: idle[0])
        else:
            insort(self.timed, fault, key=lambda timed: timed.due)
        self._look_ahead()

    def take_timed(self) -> ScheduledFault:
        fault = self.timed.pop(0)
        self._look_ahead()
        return fault

    def take_at_moment(self) -> ScheduledFault:
        _, fault = self._at_moments.pop(0)
        self._look_ahead()
        return fault

    def end_silence(self, now: float) -> None:
        """The stream has been silent for `idle_after`, so that fault is now due."""
        _, fault = self._idle.pop(0)
        insort(self.timed, fault._replace(due=now), key=lambda timed: timed.due)
        self._look_ahead()

    def patience_ends(self) -> float:
        """When the first fault that adds no bytes stops waiting for the end of a record."""
        return next((fault.due for fault in self.timed if not fault.rule.writes), inf) + PATIENCE

    def next_time(self, now: float) -> float:
        """When a timed fault needs looking at again, if nothing arrives meanwhile."""
        until = self.due if self.due > now else self.patience_ends()
        return until if until > now else inf

    def keep_triggers(self) -> list[ScheduledFault]:
        """Forgets the faults of the profile, and returns the triggers that are left."""
        self.timed = [fault for fault in self.timed if fault.triggered]
        self._idle = [idle for idle in self._idle if idle[1].triggered]
        self._at_moments = []
        self._look_ahead()
        return self.timed + [fault for _, fault in self._idle]

    def _look_ahead(self) -> None:
        self.waiting = bool(self.timed or self._idle or self._at_moments)
        self.due: float = self.timed[0].due if self.timed else inf
        self.idle_after: float = self._idle[0][0] if self._idle else inf  # in seconds
        self.moment: Moment | None = self._at_moments[0][0] if self._at_moments else None
