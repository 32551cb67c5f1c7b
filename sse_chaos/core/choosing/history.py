"""The events that a stream delivered, kept for `replay`."""

from collections import deque
from collections.abc import Iterable
from math import inf
from weakref import WeakSet

from sse_chaos.core.framing.record import LEAST_WEIGHT, Record


class HistoryBudget:
    """The bytes that all histories share. When they run out, the largest history is lost."""

    def __init__(self, room: float = inf) -> None:
        self.room = room
        self.holders: WeakSet[History] = WeakSet()

    def make_room(self) -> None:
        while self.room < 0:
            kept = [history for history in self.holders if not history.lost]
            max(kept, key=lambda history: (history.spare, history.size)).lose()


class History:
    """Events in order. Past `limit` bytes, the oldest go.

    A `spare` history is only evidence, and is lost before any that a rule still needs.
    """

    def __init__(self, limit: float, budget: HistoryBudget, *, spare: bool = False) -> None:
        self.events: deque[Record] = deque()
        self.size = 0
        self.lost = False
        self.spare = spare
        self._limit = limit
        self._budget = budget
        budget.holders.add(self)

    def __del__(self) -> None:
        self.lose()

    def add(self, events: Iterable[Record]) -> None:
        if self.lost:
            return
        before = self.size
        for event in events:
            self.events.append(event)
            self.size += max(len(event.raw), LEAST_WEIGHT)
        while self.size > self._limit:
            self.size -= max(len(self.events.popleft().raw), LEAST_WEIGHT)
        self._budget.room -= self.size - before
        self._budget.make_room()

    def lose(self) -> None:
        self._budget.room += self.size
        self.events.clear()
        self.size, self.lost = 0, True
