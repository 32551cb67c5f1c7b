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
    """The last stage of a stream. It collects the actions that `Stream.advance` returns."""

    def __init__(self, framer: Framer) -> None:
        self.actions: list[Action] = []
        self.histories: list[History] = []
        self.events_out = 0
        self.written = 0  # bytes
        self.torn = False  # the last bytes written stop in the middle of a record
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

    def send(self, outgoing: OutgoingRecord) -> None:
        if self.waiting or outgoing.cuts or self.written - self._chunk_start >= _LARGE_CHUNK:
            self.waiting.append(self._pieces(outgoing))
        else:
            self._write_rest(outgoing, self._begin(outgoing) + outgoing.body())

    def write_piece(self, now: float) -> None:
        """Writes the first waiting record as far as its next cut."""
        gap_ms = next(self.waiting[0], None)
        if gap_ms is None:
            self.waiting.popleft()
            self._hurrying &= bool(self.waiting)
        elif not self._hurrying:
            self.resume_at = now + gap_ms / 1000

    @property
    def empty(self) -> bool:
        """True if all that was sent has been handed over as actions."""
        return not (self.waiting or self._parts or self.actions)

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
        lead = self._begin(outgoing)
        payload = lead + outgoing.body()
        start = 0
        cuts = heapq.merge(*(zip(c.offsets, repeat(c.gap_ms)) for c in outgoing.cuts))
        for offset, same_place in groupby(cuts, key=lambda cut: cut[0]):
            end = max(offset + len(lead) - len(outgoing.record.lead), 0)
            self.write(payload[start:end], outgoing.origin)
            self.end_chunk()
            start = end
            yield max(gap_ms for _, gap_ms in same_place)
        self._write_rest(outgoing, payload[start:])

    def _begin(self, outgoing: OutgoingRecord) -> bytes:
        """Returns what must go before the record."""
        if outgoing.own_chunks:
            self.end_chunk()
        return self._framer.lead(outgoing.record)

    def _write_rest(self, outgoing: OutgoingRecord, rest: bytes) -> None:
        record = outgoing.record
        self.write(rest, outgoing.origin)
        if outgoing.own_chunks:
            self.end_chunk()
        if record.continues or outgoing.keep is not None:
            self.torn = True
        elif self.torn and record.role is not Role.COMMENT:
            self.torn = record.role is Role.FILLER and not record.raw.strip()
        if record.role is Role.EVENT:
            whole = outgoing.copies + (outgoing.keep is None)
            self.events_out += whole
            for history in self.histories:
                history.add(repeat(record, whole))
