"""A stream's bytes as they came and as they went, kept with their times for looking at later."""

import struct
from collections import OrderedDict
from collections.abc import Iterator
from typing import NamedTuple

from sse_chaos.core.budget import Budget, Share, Use
from sse_chaos.core.stream.actions import Write

KEPT_BODY = 64 << 10

_LEAST_SPARE = 2 << 10  # or a short stream would be counted anew for nearly every event
_ARRIVAL = struct.Struct("=dq")
_SEGMENT = struct.Struct("=dIqq?")


class Arrival(NamedTuple):
    ms: float  # from the request's start
    end: int  # how many of the upstream's bytes had come by then


class Segment(NamedTuple):
    """Delivered bytes that have one origin. The segments, in order, are all that was delivered."""

    ms: float
    chunk: int  # which write held it
    length: int
    origin: int | str
    verbatim: bool


class CaptureStore:
    """One scope's captures. When memory is short, the oldest are wiped."""

    def __init__(self, per_side: int, budget: Budget) -> None:
        self.per_side = per_side
        self._sizes: OrderedDict[Capture, int] = OrderedDict()
        self._share = Share(budget, Use.CAPTURES, self._wipe_oldest)

    def grow(self, capture: "Capture", size: int) -> None:
        self._sizes[capture] = self._sizes.get(capture, 0) + size
        self._share.resize(self._share.size + size)

    def remove(self, capture: "Capture") -> None:
        self._share.resize(self._share.size - self._sizes.pop(capture, 0))

    def _wipe_oldest(self) -> None:
        next(iter(self._sizes)).wipe()


class Capture:
    """One request's body and both sides of its stream. Past a limit, each is marked as cut."""

    body: bytes
    upstream: bytearray
    delivered: bytearray
    _room: int

    def __init__(self, store: CaptureStore) -> None:
        self._store = store
        self._clear()
        self.body_cut = self.upstream_cut = self.delivered_cut = False

    def keep_body(self, body: bytes) -> None:
        """Takes as much of the request's body as has come."""
        if not self.body_cut and len(body) > len(self.body):
            before, self.body = len(self.body), body[:KEPT_BODY]
            self.body_cut = len(body) > KEPT_BODY
            self._store.grow(self, len(self.body) - before)

    def keep_upstream(self, data: bytes, ms: float) -> None:
        if self.upstream_cut:
            return
        kept, limit = self.upstream, self._store.per_side
        if len(kept) + len(data) > limit:
            data, self.upstream_cut = data[: limit - len(kept)], True
        kept += data
        self._arrivals += _ARRIVAL.pack(ms, len(kept))
        self._room -= len(data) + _ARRIVAL.size
        if self._room < 0:
            self._grow()

    def keep_delivered(self, write: Write, ms: float) -> None:
        if self.delivered_cut:
            return
        data, kept, limit = write.data, self.delivered, self._store.per_side
        if len(kept) + len(data) > limit:
            data, self.delivered_cut = data[: limit - len(kept)], True
        kept += data
        size = len(data)
        for length, origin, verbatim in write.spans:
            if isinstance(origin, str):
                origin = ~self._rules.setdefault(origin, len(self._rules))
            self._segments += _SEGMENT.pack(ms, self._chunks, length, origin, verbatim)
            size += _SEGMENT.size
        self._chunks += 1
        self._room -= size
        if self._room < 0:
            self._grow()

    def arrivals(self) -> Iterator[Arrival]:
        return map(Arrival._make, _ARRIVAL.iter_unpack(bytes(self._arrivals)))

    def segments(self) -> Iterator[Segment]:
        """On a cut capture, the last ones reach past the kept bytes."""
        rules = list(self._rules)
        for ms, chunk, length, origin, verbatim in _SEGMENT.iter_unpack(bytes(self._segments)):
            yield Segment(ms, chunk, length, rules[~origin] if origin < 0 else origin, verbatim)

    def wipe(self) -> None:
        """Frees all of it, and keeps no more."""
        self._store.remove(self)
        self._clear()
        self.body_cut = self.upstream_cut = self.delivered_cut = True

    def _grow(self) -> None:
        """Counts an eighth more than is kept, as a bytearray allocates, and so seldom counts."""
        spare = max((len(self.upstream) + len(self.delivered)) // 8, _LEAST_SPARE)
        size, self._room = spare - self._room, spare
        self._store.grow(self, size)

    def _clear(self) -> None:
        self._room = 0  # bytes that the store has counted, but that are not used yet
        self.body = b""
        self.upstream, self.delivered = bytearray(), bytearray()
        self._arrivals, self._segments = bytearray(), bytearray()
        self._rules: dict[str, int] = {}
        self._chunks = 0
