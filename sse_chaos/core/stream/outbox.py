"""Turns records into writes: joins what is due together, and cuts what is split."""

import heapq
from collections import deque
from collections.abc import Iterator
from itertools import groupby, repeat
from math import inf

from sse_chaos.core.choosing.history import History
from sse_chaos.core.framing import Framer
from sse_chaos.core.framing.record import Role
from sse_chaos.core.rules.plan import OutgoingRecord
from sse_chaos.core.stream.actions import Action, Span, Write

_LARGE_CHUNK = 64 << 10


class Outbox:
    def __init__(self, framer: Framer) -> None:
        self.actions: list[Action] = []
        self.histories: list[History] = []
        self.events_out = 0
        self.written = 0  # bytes
        self.resume_at = -inf  # the end of the gap in a split
        self.waiting: deque[Iterator[float]] = deque()  # records; each yields at its cuts
        self._framer = framer
        self._hurrying = False
        self._chunk_start = 0
        self._parts: list[bytes] = []
        self._spans: list[Span] = []

    def write(self, data: bytes, origin: int | str, *, verbatim: bool = False) -> None:
        """Adds to the chunk in the making. Only while no record is waiting."""
        if data:
            self.written += len(data)
            self._parts.append(data)
            self._spans.append(Span(len(data), origin, verbatim))

    def count_event(self, size: int) -> None:
        """One that went out as a chunk of its own, while nothing else was on its way."""
        self.events_out += 1
        self.written = self._chunk_start = self.written + size

    def send(self, outgoing: OutgoingRecord) -> None:
        self.waiting.append(self._pieces(outgoing))

    def write_piece(self, now: float) -> int:
        """Writes the first waiting record as far as its next cut, and says how much that was."""
        before = self.written
        gap_ms = next(self.waiting[0], None)
        if gap_ms is None:
            self.waiting.popleft()
            self._hurrying &= bool(self.waiting)
        elif not self._hurrying:
            self.resume_at = now + gap_ms / 1000
        return self.written - before

    def hurry(self) -> None:
        """Leaves out the gaps in the records that are waiting now."""
        self._hurrying = bool(self.waiting)
        self.resume_at = -inf

    def end_chunk(self) -> None:
        if self._parts:
            self.actions.append(Write(b"".join(self._parts), self._spans))
            self._parts, self._spans = [], []
            self._chunk_start = self.written

    def take(self, *, more_is_due: bool = False) -> list[Action]:
        """If `more_is_due`, the chunk in the making stays open, unless it is large and may end."""
        large = self.written - self._chunk_start >= _LARGE_CHUNK
        if not more_is_due or (large and not self.waiting):
            self.end_chunk()
        actions, self.actions = self.actions, []
        return actions

    def _pieces(self, outgoing: OutgoingRecord) -> Iterator[float]:
        record = outgoing.record
        lead = self._framer.lead(record)
        payload = lead + outgoing.body()
        start = 0
        if outgoing.own_chunks:
            self.end_chunk()
        if outgoing.cuts:
            cuts = heapq.merge(*(zip(c.offsets, repeat(c.gap_ms)) for c in outgoing.cuts))
            for offset, same_place in groupby(cuts, key=lambda cut: cut[0]):
                end = max(offset + len(lead) - len(record.lead), 0)
                self.write(payload[start:end], outgoing.origin)
                self.end_chunk()
                start = end
                yield max(gap_ms for _, gap_ms in same_place)
        self.write(payload[start:], outgoing.origin)
        if outgoing.own_chunks:
            self.end_chunk()
        if record.role is Role.EVENT:
            whole = outgoing.copies + (outgoing.keep is None)
            self.events_out += whole
            for history in self.histories:
                for _ in range(whole):
                    history.add(record)
