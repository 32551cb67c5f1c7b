"""How far a stream has got through its upstream's bytes and events."""

from dataclasses import dataclass

from sse_chaos.core.framing.record import Record


@dataclass(slots=True)
class Progress:
    """Counts of what a stream has taken up and passed. None depends on how its bytes were cut."""

    offset: int = 0  # of the next record, in the upstream's bytes
    events: int = 0  # taken up
    passed: int = 0  # of those: sent, held or dropped
    whole: int = 0  # of those: up to the last one that was not cut short
    whole_before: int = 0  # the same, before the latest event
    switched_at: int = 0  # `events`, when the rules in force came
    gap: int = 0  # the upstream's bytes passed since the last event
    steps: int = 0  # faults and heartbeats since any of the upstream's bytes passed
    latest: Record | bytes = b""  # the last event passed, or bytes that end with it

    @property
    def place(self) -> tuple[int, int, int]:
        """As a `Moment` gives it."""
        return max(self.passed - self.switched_at, 0), self.gap, self.steps

    def take(self, record: Record) -> int:
        """Counts a record as taken up, and returns its offset."""
        offset = self.offset
        self.offset += len(record.lead) + len(record.raw)
        self.events += record.name is not None
        return offset

    def pass_record(self, record: Record, *, whole: bool = True) -> None:
        self.steps = 0
        if record.name is None:
            self.gap += len(record.lead) + len(record.raw)
            return
        self.gap, self.latest = 0, record
        self.passed += 1
        self.whole_before = self.whole
        if whole:
            self.whole = self.passed

    def pass_run(self, data: bytes, events: int) -> None:
        """Counts events that were taken up and passed in one go."""
        self.offset += len(data)
        self.events = self.passed = self.whole = self.whole_before = self.events + events
        self.gap = self.steps = 0
        self.latest = data

    def switch(self) -> None:
        self.switched_at = self.events
        self.gap = self.steps = 0
