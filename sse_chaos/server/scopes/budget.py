"""A total of memory that all scopes share."""

import heapq
from typing import Protocol

_SPARE = 64  # making room frees this fraction of the total, so that it is seldom needed


class Holder(Protocol):
    size: int

    def forget_oldest(self) -> None:
        """Lowers `size`, and gives as much back to the budget's `room`."""


class Budget:
    """Past the total, whoever holds most loses its oldest, so a flood costs quiet scopes nothing.

    Holders subtract from `room` themselves, and call `make_room` when it is below zero.
    """

    def __init__(self, total: int) -> None:
        self.room = total
        self.holders: set[Holder] = set()
        self._spare = min(total // _SPARE, 1 << 20)

    def make_room(self) -> None:
        largest = [(-holder.size, id(holder), holder) for holder in self.holders if holder.size]
        heapq.heapify(largest)
        while self.room < self._spare and largest and largest[0][0]:
            _, key, holder = largest[0]
            holder.forget_oldest()
            heapq.heapreplace(largest, (-holder.size, key, holder))

    def leave(self, holder: Holder) -> None:
        while holder.size:
            holder.forget_oldest()
        self.holders.discard(holder)
