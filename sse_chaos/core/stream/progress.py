"""How far a stream has got through its upstream's bytes and events."""

from dataclasses import dataclass

from sse_chaos.core.framing.record import Record


@dataclass(slots=True)
class Progress:
    offset: int = 0  # of the next record, in the upstream's bytes
    events: int = 0  # taken up
    passed: int = 0  # of those: sent, held or dropped
    whole: int = 0  # of those: up to the last one that was not cut short
    whole_before: int = 0  # the same, before the latest event
    switched_at: int = 0  # `events`, when the rules in force came

    def take(self, record: Record) -> int:
        """Counts a record as taken up, and returns its offset."""
        offset = self.offset
        self.offset += len(record.lead) + len(record.raw)
        self.events += record.name is not None
        return offset

    def pass_event(self, *, whole: bool) -> None:
        self.passed += 1
        self.whole_before = self.whole
        if whole:
            self.whole = self.passed

    def pass_run(self, size: int, events: int) -> None:
        """Counts records that went straight out."""
        self.offset += size
        if events:
            self.events = self.passed = self.whole = self.whole_before = self.events + events
