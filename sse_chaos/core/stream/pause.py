"""A wait in a plan: a delay, or a stall with its heartbeats."""

from dataclasses import dataclass
from math import inf

from sse_chaos.core.choosing.firing import Firing
from sse_chaos.core.rules.plan import Silence
from sse_chaos.core.values import MAX_MS


@dataclass(slots=True)
class Pause:
    until: float
    stall: str | None = None  # the rule's name, if a release can end it
    start: float = 0
    heartbeat_ms: float | None = None
    firing: Firing | None = None
    beats: int = 0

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

    def cut_short(self, now: float) -> None:
        """The stream ends in this stall. Frozen, that end comes behind it, so it must end too."""
        if self.firing is not None and self.stall is not None:
            self.firing.resolved["ms"] = min(round((now - self.start) * 1000), MAX_MS)

    def let_go(self) -> None:
        self.until, self.stall, self.heartbeat_ms = -inf, None, None
