"""Where `reorder` and `coalesce` keep records. Each method returns those that must go out now.

Overtaken records wait beside the stream. Gathered ones wait in it: whatever comes after them
queues behind, so that coalescing never changes the bytes.
"""

from math import inf
from typing import NamedTuple

from sse_chaos.core.choosing.firing import Firing
from sse_chaos.core.framing.record import Record, Role
from sse_chaos.core.rules.plan import Gathering, OutgoingRecord, Overtaking
from sse_chaos.core.rules.selectors import EventSelector, KindsOf
from sse_chaos.core.stream.actions import AT_ONCE


class Held(NamedTuple):
    """How a fault holds a record."""

    how: Overtaking | Gathering
    firing: Firing


class _Overtaken(NamedTuple):
    turn: int  # among all that were ever set aside, to keep their order
    outgoing: OutgoingRecord
    firing: Firing
    gone_ahead: int  # how many events had gone ahead when it was set aside


class Holding:
    """The records that faults keep back. Past `limit` bytes of either kind, they are let go."""

    def __init__(self, limit: int) -> None:
        self.size = 0  # of all that is held
        self.due = inf  # when the gathered records must go
        # Overtaken records, by the selector that frees them or by the count of events that does.
        self.behind: dict[int, tuple[EventSelector, list[_Overtaken]]] = {}
        self._by_count: dict[int, list[_Overtaken]] = {}
        self._turns = self._gone_ahead = 0
        self._alike = (b"", 0)  # the last event that went ahead, and how many in a row were so
        self._limit = limit
        self._gathered: list[OutgoingRecord] = []
        self._gathered_count = self._gathered_size = 0
        self._first: tuple[Firing, float] | None = None  # a coalesce, and when its wait would show

    @property
    def reordering(self) -> bool:
        return bool(self._by_count or self.behind)

    def pass_on(self, outgoing: OutgoingRecord, now: float) -> list[OutgoingRecord]:
        """For a record that frees nothing: filler, a comment or an injected record."""
        if not self._gathered:
            return [outgoing]
        self._gather(outgoing)
        return self.free_gathered(now) if self._gathered_size > self._limit else []

    def take(
        self,
        outgoing: OutgoingRecord,
        held: Held | None,
        upstream: Record,
        kinds_of: KindsOf,
        now: float,
    ) -> list[OutgoingRecord]:
        """For a record that was made from the `upstream` record."""
        if held is None:
            if upstream.name is None:
                return self.pass_on(outgoing, now)
            self._go_ahead(outgoing, upstream, kinds_of)
            return self.free_gathered(now)
        how, firing = held
        if isinstance(how, Overtaking):
            self._set_aside(outgoing, how, firing)
            return self.free_all(now) if self.size - self._gathered_size > self._limit else []
        wait = inf if how.max_wait_ms is None else how.max_wait_ms / 1000
        self._first = self._first or (firing, now + min(wait or inf, AT_ONCE))
        self._go_ahead(outgoing, upstream, kinds_of)
        self._gathered_count += 1
        self.due = min(self.due, now + wait)
        full = self._gathered_count >= (how.events or inf) or self._gathered_size > self._limit
        return self.free_gathered(now) if full else []

    def free_gathered(self, now: float) -> list[OutgoingRecord]:
        freed = self._gathered
        if self._first is not None and now < self._first[1]:
            records = sum(each.copies + (each.record.role is not Role.FILLER) for each in freed)
            if records == 1:
                self._first[0].count_as_in_vain("no other event shared the write")
        for outgoing in freed:
            # They were held to share a write, which only their own cuts may divide.
            outgoing.own_chunks &= len(freed) == 1
        self.size -= self._gathered_size
        self._gathered, self._first, self.due = [], None, inf
        self._gathered_count = self._gathered_size = 0
        return freed

    def free_all(self, now: float) -> list[OutgoingRecord]:
        lists = [*self._by_count.values(), *(waiting for _, waiting in self.behind.values())]
        self._by_count, self.behind = {}, {}
        self._rejoin([overtaken for waiting in lists for overtaken in waiting])
        return self.free_gathered(now)

    def _gather(self, outgoing: OutgoingRecord) -> None:
        weight = outgoing.weight
        self._gathered.append(outgoing)
        self._gathered_size += weight
        self.size += weight

    def _go_ahead(self, outgoing: OutgoingRecord, upstream: Record, kinds_of: KindsOf) -> None:
        """Gathers the record, and behind it the overtaken ones that it frees."""
        self._gather(outgoing)
        if upstream.name is None or not self.reordering:
            return
        self._gone_ahead += 1
        body = outgoing.body()
        self._alike = (body, 1 + self._alike[1] * (body == self._alike[0]))
        freed = self._by_count.pop(self._gone_ahead, [])
        for key, (selector, waiting) in list(self.behind.items()):
            if selector.selects_event(upstream, kinds_of):
                freed += waiting
                del self.behind[key]
        self._rejoin(freed)

    def _set_aside(self, outgoing: OutgoingRecord, how: Overtaking, firing: Firing) -> None:
        if how.behind is None:
            waiting = self._by_count.setdefault(self._gone_ahead + how.by, [])
        else:
            waiting = self.behind.setdefault(id(how.behind), (how.behind, []))[1]
        self._turns += 1
        waiting.append(_Overtaken(self._turns, outgoing, firing, self._gone_ahead))
        self.size += outgoing.weight

    def _rejoin(self, freed: list[_Overtaken]) -> None:
        body, alike = self._alike
        for _, outgoing, firing, gone_ahead in sorted(freed):
            overtakers = self._gone_ahead - gone_ahead
            if not overtakers:
                firing.count_as_in_vain("no event overtook the one that it held")
            elif overtakers <= alike and outgoing.body() == body:
                firing.count_as_in_vain("the events that changed places were the same")
            self.size -= outgoing.weight
            self._gather(outgoing)
        if not self.reordering:
            self._alike = (b"", 0)
