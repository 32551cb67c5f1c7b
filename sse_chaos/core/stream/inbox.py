"""The upstream's bytes, waiting with their arrival times, and framed only when their turn comes.

Parsed records take many times the memory of their bytes, so read-ahead stays raw.
"""

from collections import deque
from collections.abc import Callable

from sse_chaos.core.framing import Framer
from sse_chaos.core.framing.record import Record
from sse_chaos.core.values import Ending

SLICE = 32 << 10  # the most that is framed at once
_ENTRY_COST = 128  # about what Python spends on a queue entry, however few bytes it holds


class Inbox:
    def __init__(self, framer: Framer) -> None:
        self.records: deque[Record] = deque()
        self.arrived = 0.0  # when the last byte of those records came
        self.queued = 0  # bytes not yet framed
        self.ending: Ending | None = None
        self._framer = framer
        self._slices: deque[tuple[bytes, float]] = deque()
        self._finished = False

    def put(self, data: bytes, now: float) -> None:
        start = 0
        while start < len(data):
            end = start + SLICE
            if end < len(data):
                # Any cut is right, but a record that lies across one is framed the slow way.
                blank = data.rfind(b"\n\n", end - SLICE // 8, end)
                end = end if blank < 0 else blank + 2
            piece = data[start:end]
            self._slices.append((piece, now))
            self.queued += len(piece) + _ENTRY_COST
            start = end

    @property
    def can_frame(self) -> bool:
        return bool(self._slices) or (self.ending is not None and not self._finished)

    def frame(self, feed: Callable[[bytes], list[Record]]) -> int:
        """Makes the next bytes into `records` by one of the framer's ways, and counts the bytes."""
        if not self._slices:
            self._finished = True
            self.records.extend(self._framer.finish())
            return 0
        data, self.arrived = self._slices.popleft()
        self.queued -= len(data) + _ENTRY_COST
        self.records.extend(feed(data))
        return len(data)
