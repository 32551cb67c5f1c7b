"""A silence that a test can end: a stall with its heartbeats, or a hang."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

from sse_chaos.core.choosing.firing import Firing, FrozenPlace
from sse_chaos.core.rules.plan import Silence
from sse_chaos.core.rules.selectors import EventSelector
from sse_chaos.core.values import MAX_MS

# The keys of a stall's rule that do not apply to the later silences of a stepped stream.
_NOT_IN_A_STEP = ("ms", "heartbeatMs", "when")


class Pause:
    """Says until when a silence lasts, and notes in its firing how long it really took."""

    def __init__(self, silence: Silence, rule: str, firing: Firing, now: float) -> None:
        self.rule = rule
        self.firing = self._logged = firing
        self.until = inf if silence.ms is None else now + silence.ms / 1000
        self.released = False
        self.beats = 0  # heartbeats that have fallen due
        self.beats_sent = 0
        self.holds_pings = silence.holds_pings
        self.on_end: Callable[[], None] | None = None  # set once it has held a ping, to send that
        self._start = now
        self._heartbeat_ms = silence.heartbeat_ms

    @property
    def next_beat(self) -> float:
        """Counted from the start, so that late timers do not change the number of heartbeats."""
        if self._heartbeat_ms is None:
            return inf
        beat = self._start + (self.beats + 1) * self._heartbeat_ms / 1000
        return beat if beat < self.until else inf

    def judge(self, held_something_up: bool) -> None:
        """What a released stall held up depends on the test's own speed, so it always counts."""
        noticed = held_something_up or self.released or self.beats_sent or self.on_end
        if not (noticed or self.firing.in_vain):
            self.firing.count_as_in_vain("the upstream sent nothing while the stall lasted")

    def release(self) -> None:
        self.until, self.released = -inf, True

    def resumed(self, place: FrozenPlace, now: float) -> "Pause":
        """The same stall again, after a step. It is not logged, but a frozen profile repeats it."""
        logged = self._logged
        resolved = dict.fromkeys([*_NOT_IN_A_STEP, *EventSelector.all_keys()])
        firing = replace(logged, resolved=resolved, nth=None, place=place, later_silences=None)
        logged.later_silences = logged.later_silences or []
        logged.later_silences.append(firing)
        pause = Pause(Silence(None, None, self.holds_pings), self.rule, firing, now)
        pause._logged = logged
        return pause

    def end(self, now: float) -> None:
        """Unless the silence ran as its rule says, gives its firing the time that it really took,
        adjusted to hold exactly the heartbeats that were sent."""
        if self.on_end is not None:
            self.on_end()
        ran_its_course = not self.released and self.until <= now and self.next_beat == inf
        if ran_its_course and self.beats == self.beats_sent:
            return
        ms: float = round((now - self._start) * 1000)
        if self._heartbeat_ms is not None and self.beats_sent:
            last_beat = self.beats_sent * self._heartbeat_ms
            ms = min(max(ms, last_beat + 1), last_beat + self._heartbeat_ms)
        else:
            self.firing.resolved["heartbeatMs"] = None
        self.firing.resolved["ms"] = min(ms, MAX_MS)
