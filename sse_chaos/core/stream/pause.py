"""A wait in a plan: a delay, or a stall with its heartbeats."""

from dataclasses import dataclass
from math import inf

from sse_chaos.core.choosing.firing import Firing
from sse_chaos.core.rules.plan import Silence
from sse_chaos.core.values import MAX_MS


@dataclass(slots=True)
class Pause:
    """Until when a plan waits. A stall also notes, for freezing, how it really went."""

    until: float
    stall: str | None = None  # the rule's name, if a release can end it
    start: float = 0
    heartbeat_ms: float | None = None
    firing: Firing | None = None
    beats: int = 0  # that have fallen due
    beats_sent: int = 0

    @classmethod
    def of_stall(cls, silence: Silence, rule: str, now: float, firing: Firing | None) -> "Pause":
        until = inf if silence.ms is None else now + silence.ms / 1000
        return cls(until, rule, now, silence.heartbeat_ms, firing)

    @property
    def next_beat(self) -> float:
        """Counted from the start, so that a timed stall has as many however late timers run."""
        if self.heartbeat_ms is None:
            return inf
        beat = self.start + (self.beats + 1) * self.heartbeat_ms / 1000
        return beat if beat < self.until else inf

    def let_go(self) -> None:
        self.until, self.stall = -inf, None

    def end(self, now: float) -> None:
        """Unless the stall ran as its rule says, gives its firing the time that it really took,
        adjusted to hold exactly the heartbeats that were sent."""
        ran_its_course = self.stall and self.until <= now and self.next_beat == inf
        if self.firing is None or (ran_its_course and self.beats == self.beats_sent):
            return
        ms: float = round((now - self.start) * 1000)
        if self.heartbeat_ms is not None and self.beats_sent:
            last_beat = self.beats_sent * self.heartbeat_ms
            ms = min(max(ms, last_beat + 1), last_beat + self.heartbeat_ms)
        else:
            self.firing.resolved["heartbeatMs"] = None
        self.firing.resolved["ms"] = min(ms, MAX_MS)
