"""The events that a stream delivered, kept for `replay`."""

from collections import deque

from sse_chaos.core.framing.record import LEAST_WEIGHT, Record


class History:
    """Past `limit` bytes, the oldest go."""

    def __init__(self, limit: int) -> None:
        self.events: deque[Record] = deque()
        self._room = limit

    def add(self, event: Record) -> None:
        self.events.append(event)
        self._room -= max(len(event.raw), LEAST_WEIGHT)
        while self._room < 0:
            self._room += max(len(self.events.popleft().raw), LEAST_WEIGHT)
