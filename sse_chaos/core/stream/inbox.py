"""The upstream's bytes, waiting with their arrival times, and framed only when their turn comes.

Parsed records take many times the memory of their bytes, so read-ahead stays raw.
"""

from collections import deque

from sse_chaos.core.framing import Framer
from sse_chaos.core.framing.record import EventRun, Record
from sse_chaos.core.values import Ending

SLICE = 32 << 10  # the most that is framed at once
_ENTRY_COST = 128  # about what Python spends on a queue entry, however few bytes it holds


class Inbox:
    """Queues the upstream's bytes, and frames them a slice at a time."""

    def __init__(self, framer: Framer) -> None:
        self.records: deque[Record | EventRun] = deque()
        self.arrived = 0.0  # when the last byte of those records came
        self.queued = 0  # bytes not yet framed
        self.ending: Ending | None = None
        self._framer = framer
        self._slices: deque[tuple[bytes, float]] = deque()
        self.finished = False  # the last of the upstream's bytes have been framed

    def put(self, data: bytes, now: float) -> None:
        start = 0
        while len(data) - start > SLICE:
            # Any cut is right, but a record that lies across one is framed the slow way.
            end = start + SLICE
            blank = data.rfind(b"\n\n", end - SLICE // 8, end)
            end = end if blank < 0 else blank + 2
            self.put(data[start:end], now)
            start = end
        if rest := data[start:]:
            self._slices.append((rest, now))
            self.queued += len(rest) + _ENTRY_COST

    def frame(self) -> int:
        """Adds the next slice's records to `records`, and returns the slice's size."""
        if not self._slices:
            self.finished = True
            self.records.extend(self._framer.finish())
            return 0
        data, self.arrived = self._slices.popleft()
        self.queued -= len(data) + _ENTRY_COST
        self.records.extend(self._framer.feed_in_runs(data))
        return len(data)

    def upcoming(self) -> bytes:
        """What has been framed of the next record, whether or not that is all of it."""
        if not self.records:
            return bytes(self._framer.unfinished)
        first = self.records[0]
        record = next(first.records(1)) if isinstance(first, EventRun) else first
        return record.lead + record.raw
