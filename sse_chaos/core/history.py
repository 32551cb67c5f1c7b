"""The events that a stream delivered, kept for `replay`."""

from collections import deque

from sse_chaos.core.record import Record


class History:
    """Past `limit` bytes, the oldest go."""

    def __init__(self, limit: int) -> None:
        self.events: deque[Record] = deque()
        self._room = limit

    def add(self, event: Record) -> None:
        self.events.append(event)
        self._room -= len(event.raw)
        while self._room < 0:
            self._room += len(self.events.popleft().raw)
