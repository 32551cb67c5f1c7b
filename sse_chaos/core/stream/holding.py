"""Where `reorder` and `coalesce` keep records until it is time to send them.

Overtaken records wait beside the stream. Gathered ones wait in it: whatever comes after them
queues behind, so that coalescing never changes the bytes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from sse_chaos.core.choosing.ruleset import ActiveRule
from sse_chaos.core.framing.record import Record
from sse_chaos.core.rules.plan import Gathering, OutgoingRecord, Overtaking
from sse_chaos.core.rules.selectors import EventSelector, KindsOf


@dataclass(slots=True)
class _Overtaken:
    outgoing: OutgoingRecord
    place: int  # among those ever held, to keep their order
    rule: ActiveRule | None
    gone_ahead: int  # when it was set aside


class Holding:
    """Keeps back the records that a plan holds, and sends them when they are freed."""

    def __init__(self, send: Callable[[OutgoingRecord], None], limit: int) -> None:
        self.due = inf  # when the gathered records must go
        self._send = send
        self._limit = limit
        self._gathered: list[OutgoingRecord] = []
        self._gathered_count = 0
        self._gathered_bytes = 0
        # By the count of events gone ahead that frees them, or by the selector that does.
        self._by_count: dict[int, list[_Overtaken]] = {}
        self._behind: dict[int, tuple[EventSelector, list[_Overtaken]]] = {}
        self._overtaken_bytes = 0
        self._ever_held = 0
        self._gone_ahead = 0

    def __bool__(self) -> bool:
        return bool(self._gathered or self._by_count or self._behind)

    def untouched(self) -> float:
        """Any event may free a held record, or have to queue behind one."""
        return 0 if self._gathered or self._by_count or self._behind else inf

    def pass_on(self, outgoing: OutgoingRecord) -> None:
        """Sends something that frees nothing: filler, a comment or an injected record."""
        if not self._gathered:
            self._send(outgoing)
            return
        self._gather(outgoing)
        if self._gathered_bytes > self._limit:
            self.send_gathered()

    def take(
        self,
        outgoing: OutgoingRecord,
        hold: Overtaking | Gathering | None,
        held_by: ActiveRule | None,
        upstream: Record,
        kinds_of: KindsOf,
        now: float,
    ) -> None:
        """Holds or sends a record made from the `upstream` record, and sends what that frees."""
        if hold is None and not self:
            self._send(outgoing)
            return
        if isinstance(hold, Overtaking):
            self._set_aside(outgoing, hold, held_by)
            return
        if hold is None and upstream.name is None:
            self.pass_on(outgoing)
            return
        self._gather(outgoing)
        if upstream.name is not None:
            self._gone_ahead += 1
            freed = self._by_count.pop(self._gone_ahead, [])
            for key, (selector, held) in list(self._behind.items()):
                if selector.selects_event(upstream, kinds_of):
                    freed += held
                    del self._behind[key]
            self._free(freed)
        self._gathered_count += 1
        if (
            hold is None
            or self._gathered_bytes > self._limit
            or (hold.events is not None and self._gathered_count >= hold.events)
        ):
            self.send_gathered()
        elif hold.max_wait_ms is not None:
            self.due = min(self.due, now + hold.max_wait_ms / 1000)

    def send_gathered(self) -> None:
        for outgoing in self._gathered:
            # They were held to share a write, which only their own cuts may divide.
            outgoing.own_chunks &= len(self._gathered) == 1
            self._send(outgoing)
        self._gathered = []
        self._gathered_count = self._gathered_bytes = 0
        self.due = inf

    def send_all(self) -> None:
        lists = [*self._by_count.values(), *(held for _, held in self._behind.values())]
        self._by_count, self._behind = {}, {}
        self._free([overtaken for held in lists for overtaken in held])
        self.send_gathered()

    def _gather(self, outgoing: OutgoingRecord) -> None:
        self._gathered.append(outgoing)
        self._gathered_bytes += outgoing.weight

    def _set_aside(
        self, outgoing: OutgoingRecord, hold: Overtaking, rule: ActiveRule | None
    ) -> None:
        if hold.behind is None:
            held = self._by_count.setdefault(self._gone_ahead + hold.by, [])
        else:
            held = self._behind.setdefault(id(hold.behind), (hold.behind, []))[1]
        self._ever_held += 1
        held.append(_Overtaken(outgoing, self._ever_held, rule, self._gone_ahead))
        self._overtaken_bytes += outgoing.weight
        if self._overtaken_bytes > self._limit:
            self.send_all()

    def _free(self, freed: list[_Overtaken]) -> None:
        for overtaken in sorted(freed, key=lambda overtaken: overtaken.place):
            self._overtaken_bytes -= overtaken.outgoing.weight
            if overtaken.rule is not None and overtaken.gone_ahead == self._gone_ahead:
                overtaken.rule.in_vain += 1
                overtaken.rule.why_in_vain = "no event overtook the one that it held"
            self._gather(overtaken.outgoing)
