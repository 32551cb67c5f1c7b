"""The events that a stream delivered, kept for `replay`."""

from collections import deque
from collections.abc import Iterable
from weakref import proxy

from sse_chaos.core.budget import Budget, Share, Use
from sse_chaos.core.framing.record import LEAST_WEIGHT, Record


class History:
    """Events in order. Past `limit` bytes the oldest go, and if memory is short all are lost.

    A `spare` history is only evidence, so it is lost as readily as captured bytes are.
    """

    def __init__(self, limit: float, budget: Budget, *, spare: bool = False) -> None:
        self.events: deque[Record] = deque()
        self.size = 0
        self.lost = False
        self._limit = limit
        weak = proxy(self)  # with no cycle, a history's bytes go back as soon as it is dropped
        self._share = Share(budget, Use.CAPTURES if spare else Use.HISTORY, lambda: weak.lose())

    def __del__(self) -> None:
        self._share.close()

    def add(self, events: Iterable[Record]) -> None:
        if self.lost:
            return
        for event in events:
            self.events.append(event)
            self.size += max(len(event.raw), LEAST_WEIGHT)
        while self.size > self._limit:
            self.size -= max(len(self.events.popleft().raw), LEAST_WEIGHT)
        self._share.resize(self.size)

    def lose(self) -> None:
        self._share.close()
        self.events.clear()
        self.size, self.lost = 0, True
