"""A stream's story, put together from its capture: when each record came, and how it went out.

Invariants: the items with an `offset` tile the upstream's kept bytes, and all the items' pieces
tile the delivered ones. Where the timeline is itself cut, both hold for the bytes' start.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar, cast

from sse_chaos.core.choosing.firing import describe
from sse_chaos.core.framing import FRAMERS, FramingName
from sse_chaos.core.framing.record import Record, Role
from sse_chaos.server.capture.capture import Capture, Segment
from sse_chaos.server.capture.redaction import USUAL_REDACTION, Redaction
from sse_chaos.server.pacing import paced
from sse_chaos.server.shapes import TimelineItem

T = TypeVar("T")
Item = dict[str, Any]  # a TimelineItem, less the keys that need the log

MAX_RECORDS = 25_000
MAX_PIECES = 50_000
_FED_BYTES = 2048


def as_of_now(things: Iterable[T]) -> Iterator[T]:
    """Starts a capture's generator, which makes it take its copy."""
    rest = iter(things)
    return chain([*islice(rest, 1)], rest)


def _continues(item: Item, record: Record) -> bool:
    """Where the framer cuts these depends on the chunking, or means nothing to a reader."""
    if record.role is Role.UNPARSED:
        return item["role"] in ("oversize", "unparsed")
    blank = record.role is Role.FILLER and record.raw.isspace()
    return blank and item["role"] in ("comment", "filler")


class Timeline:
    """Of the capture as it is when this is made, however it grows during `read`."""

    def __init__(
        self,
        capture: Capture,
        framing: FramingName,
        record_limit: int,
        redaction: Redaction = USUAL_REDACTION,
    ) -> None:
        self._redaction = redaction
        self.cut = False  # there were too many records or pieces to list
        self._framer = FRAMERS[framing](record_limit)
        self._upstream, self._delivered = bytes(capture.upstream), bytes(capture.delivered)
        self._arrivals, self._segments = capture.arrivals(), as_of_now(capture.segments())
        self._records: list[Item] = []
        self._starts = [0]  # of each record, and the end of the last
        self._injected: dict[int, list[Item]] = defaultdict(list)  # by the record that they precede
        self._unkept: Item = {"role": "unkept", "pieces": []}
        self._reached = 0  # records, up to the furthest one that has gone out
        self._pieces = 0

    async def read(self) -> list[TimelineItem]:
        """An item for each record in the upstream's order, with injected ones where they went."""
        await self._read_upstream()
        await self._read_delivered()
        items: list[Item] = []
        async for place, record in paced(enumerate(self._records)):
            items += [*self._injected.pop(place, ()), record]
        items += self._injected.pop(len(self._records), ())
        items += [self._unkept] if self._unkept["pieces"] else []
        return cast(list[TimelineItem], items)

    def _frames(self) -> Iterator[list[Record]]:
        for start in range(0, len(self._upstream), _FED_BYTES):
            yield self._framer.feed(self._upstream[start : start + _FED_BYTES])
        yield self._framer.finish()

    async def _read_upstream(self) -> None:
        items, starts, events = self._records, self._starts, 0
        async for records in paced(self._frames()):
            for record in records:
                length = len(record.lead) + len(record.raw)
                if items and _continues(items[-1], record):
                    items[-1]["length"] += length
                    starts[-1] += length
                    continue
                if len(items) == MAX_RECORDS:
                    self.cut = True
                    break
                index = None if record.name is None else events
                events += record.name is not None
                shown = self._redaction.detail(describe(record, index))
                place: Item = {"offset": starts[-1], "length": length, "pieces": []}
                items.append({"role": record.role.name.lower(), **shown, **place})
                starts.append(starts[-1] + length)
            if self.cut:
                break
        timed = 0
        async for arrival in paced(self._arrivals):
            while timed < len(items) and starts[timed + 1] <= arrival.end:
                items[timed]["arrivedMs"] = round(arrival.ms, 1)
                timed += 1

    async def _read_delivered(self) -> None:
        offset = 0
        last: Item | None = None  # the item of the run before, if that was injected
        async for segment in paced(self._segments):
            length = min(segment.length, len(self._delivered) - offset)
            if length <= 0 or self._pieces >= MAX_PIECES:
                self.cut |= length > 0
                return
            if isinstance(segment.origin, str):
                last = self._injected_item(segment.origin, offset, length, last)
                self._add_piece(last, segment, offset, length)
            else:
                last = None
                for item, start, share in self._shares(segment.origin, length, segment.verbatim):
                    self._add_piece(item, segment, offset + start, share)
            offset += length

    def _shares(self, origin: int, length: int, verbatim: bool) -> Iterator[tuple[Item, int, int]]:
        """The records that a run holds, each with its start in the run and its length."""
        place, start = bisect_right(self._starts, origin) - 1, 0
        while start < length and place < len(self._records):
            end = min(self._starts[place + 1] - origin, length) if verbatim else length
            self._reached = max(self._reached, place + 1)
            yield self._records[place], start, end - start
            place, start = place + 1, end
        if start < length:
            self._reached = len(self._records)
            yield self._unkept, start, length - start

    def _injected_item(self, rule: str, offset: int, length: int, last: Item | None) -> Item:
        data = self._delivered[offset : offset + length]
        if last is not None and last["rule"] == rule and data in (b"\n", b"\r", b"\r\n"):
            return last  # the blank line after a comment
        framer = type(self._framer)()
        records = framer.feed(framer.resumed(data) + framer.closing) + framer.finish()
        said = (record for record in records if record.role in (Role.EVENT, Role.COMMENT))
        raw = Record(data, Role.UNPARSED)
        shown = self._redaction.detail(describe(next(said, raw), None))
        del shown["chunkIndex"]
        item = {"role": "injected", **shown, "rule": rule, "pieces": []}
        self._injected[self._reached].append(item)
        return item

    def _add_piece(self, item: Item, segment: Segment, offset: int, length: int) -> None:
        """A piece is as much of one item as one HTTP chunk holds in a row."""
        pieces = item["pieces"]
        last = pieces[-1] if pieces else None
        if last and last["chunk"] == segment.chunk and last["offset"] + last["length"] == offset:
            last["length"] += length
        else:
            self._pieces += 1
            when = {"ms": round(segment.ms, 1), "chunk": segment.chunk}
            pieces.append(when | {"offset": offset, "length": length})
