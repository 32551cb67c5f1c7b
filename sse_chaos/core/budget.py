"""The one account of the memory that input can make the proxy use.

Whatever grows with input holds a `Share` of the `Budget`, and keeps its size up to date. There are
two kinds of share:

- What is *kept* for later can be forgotten. It may fill all the room that is free, and the budget
  has it forget its oldest when the room is needed.
- What is *in use* cannot be taken back. Its holder is told when to stop growing, at a level that
  depends on the harm of stopping: read-ahead first, then large things, then small ones. So floods
  leave room for quiet streams and scopes. If that room is used up too, or past the last level,
  the largest holders are cut off.
"""

import heapq
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from math import inf
from operator import call
from typing import Any, NamedTuple
from weakref import WeakSet

KIB = 1 << 10


class Use(Enum):
    """What a share holds. The first four are kept, and the rest are in use."""

    CAPTURES = auto()
    REQUESTS = auto()
    LOG = auto()
    HISTORY = auto()
    READ_AHEAD = auto()  # bytes whose sender can simply be made to wait
    ADMITTED = auto()  # what is refused whole if there is no room: a request, a scope, a call
    NEEDED = auto()  # what connections and streams need to go on


# How readily a kept byte is forgotten. The share whose size times this is greatest goes first.
_READINESS = {Use.CAPTURES: 16, Use.REQUESTS: 2, Use.LOG: 1, Use.HISTORY: 1}


class _Levels(NamedTuple):
    """The parts of the total that may be in use when a share grows."""

    large: float
    small: float
    small_size: int  # a share up to this size is no flood


# Connections get further than scopes do, so that a full proxy can still be told to reset some.
_LEVELS = {
    Use.READ_AHEAD: _Levels(1 / 4, 3 / 4, 64 * KIB),
    Use.ADMITTED: _Levels(1 / 2, 5 / 8, 256 * KIB),
    Use.NEEDED: _Levels(1 / 2, 3 / 4, 64 * KIB),
}
_FLOOD = 64 * KIB  # a holder of more gives way to a small newcomer
_LAST_LEVEL = 7 / 8
_LEVEL_AFTER_CUTS = 3 / 4


class NoRoomError(Exception):
    """A job needs more memory than is free."""


class Budget:
    """So many bytes, for all the shares of one proxy."""

    def __init__(self, total: float = inf) -> None:
        self.total = total
        self.kept = 0
        self.in_use = 0
        self.yielding: WeakSet[Share] = WeakSet()  # the shares that can be made to give up
        self._making_room = False

    def displace(self, size: int, most: float) -> None:
        """Cuts off floods so that `size` more bytes stay under `most`, if that would be enough."""
        floods = self._largest(above=max(size, _FLOOD))
        if self.in_use - sum(share.size for share in floods) <= most - size:
            self._cut_off(floods, most - size)

    def make_room(self) -> None:
        if self._making_room:
            return
        self._making_room = True
        try:
            if self.in_use > self.total * _LAST_LEVEL:
                self._cut_off(self._largest(above=0), self.total * _LEVEL_AFTER_CUTS)
            if self.kept + self.in_use > self.total:
                self._forget()
        finally:
            self._making_room = False

    def _largest(self, above: int) -> list["Share"]:
        in_use = [share for share in self.yielding if not share.readiness and share.size > above]
        return sorted(in_use, key=lambda share: -share.size)

    def _cut_off(self, shares: list["Share"], goal: float) -> None:
        for share in shares:
            if self.in_use <= goal:
                return
            give_up = share.give_up
            share.close()
            if give_up is not None:
                give_up()

    def _forget(self) -> None:
        """Frees a little more than is needed, so that the shares seldom have to be compared."""
        goal = self.total - min(self.total / 64, 2 << 20)
        heap = [(-s.size * s.readiness, id(s), s) for s in self.yielding if s.size * s.readiness]
        heapq.heapify(heap)
        while self.kept + self.in_use > goal and heap:
            _, key, share = heapq.heappop(heap)
            if share.size and share.give_up is not None:
                share.give_up()
                heapq.heappush(heap, (-share.size * share.readiness, key, share))


class Share:
    """The bytes that one holder has. They go back when it is closed or collected.

    `give_up` may be called during any share's `resize`, this one's too. For what is kept, it must
    forget something and resize the share. For what is in use, it must end the holder, and the
    share has been closed by then.
    """

    __slots__ = (
        "__weakref__",
        "_budget",
        "_closed",
        "_levels",
        "give_up",
        "readiness",
        "size",
        "use",
    )

    def __init__(self, budget: Budget, use: Use, give_up: Callable[[], None] | None = None) -> None:
        self.size = 0
        self.use = use
        self.give_up = give_up
        self.readiness = _READINESS.get(use, 0)
        self._budget = budget
        self._closed = False
        self._levels = _LEVELS.get(use, _LEVELS[Use.NEEDED])
        if give_up is not None:
            budget.yielding.add(self)

    def __del__(self) -> None:
        self.close()

    def resize(self, size: int) -> bool:
        """Counts what the holder has now. False means that it should stop growing, or let go."""
        if self._closed:
            return False
        budget, growth = self._budget, size - self.size
        self.size = size
        if self.readiness:
            budget.kept += growth
        else:
            budget.in_use += growth
        total, in_use = budget.total, budget.in_use
        if growth > 0 and (budget.kept + in_use > total or in_use > total * _LAST_LEVEL):
            budget.make_room()
        return size <= self._levels.small_size or in_use <= total * self._levels.large

    def ask(self, size: int) -> bool:
        """Resizes the share before its holder grows, or returns False if there is no room."""
        budget, levels = self._budget, self._levels
        small, growth = size <= levels.small_size, size - self.size
        most = budget.total * (levels.small if small else levels.large)
        if growth > 0 and budget.in_use + growth > most:
            if small:
                budget.displace(size, most)
            if budget.in_use + growth > most:
                return False
        self.resize(size)
        return not self._closed

    def close(self) -> None:
        """Gives all of it back, and counts nothing more."""
        self.resize(0)
        self._closed, self.give_up = True, None


class Reservation:
    """The memory of one job, such as reading a profile, which learns its needs as it goes.

    The job may run in a thread, if `run` makes a call in the thread that owns the budget.
    """

    def __init__(
        self, budget: Budget | None = None, run: Callable[[Callable[[], Any]], Any] = call
    ) -> None:
        self.size = 0
        self._budget = budget or Budget()
        self._run = run
        self._share = Share(self._budget, Use.ADMITTED)

    def add(self, size: int) -> None:
        """Raises NoRoomError. It asks for a little more than it needs, so that it seldom asks."""
        self.size += size
        if self.size > self._share.size:
            wanted = self.size + min(self.size // 8, 1024 * KIB)
            if not self._run(lambda: self._share.ask(wanted)):
                raise NoRoomError

    @contextmanager
    def meanwhile(self, size: int) -> Iterator[None]:
        """Adds so much for one step of the job. Later steps may use it again."""
        self.add(size)
        try:
            yield
        finally:
            self.size -= size

    def keep(self, size: int) -> Share:
        """Moves so much of what was added to a share of its own, for what outlives the job."""
        self.size -= size
        kept = Share(self._budget, Use.ADMITTED)
        self._run(lambda: (self._share.resize(self.size), kept.resize(size)))
        return kept

    def close(self) -> None:
        self._share.close()
