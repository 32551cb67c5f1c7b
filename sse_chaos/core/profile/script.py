"""A fixture's stream as a series of steps, each some bytes and the wait before them.

Nothing is prepared ahead or kept: every request makes its steps as it plays them, so a long stream
costs no memory of its own. Making one step is little work, and a step may be empty for that reason.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sse_chaos.core.framing import FRAMERS, FramingName
from sse_chaos.core.framing.record import Record
from sse_chaos.core.stream.inbox import slices


class TimedBytes(NamedTuple):
    wait_ms: float
    data: bytes


class EventEnd(NamedTuple):
    offset: int  # in the stream's bytes
    event: Record


def _event_ends(framing: FramingName, pieces: Iterable[bytes]) -> Iterator[list[EventEnd]]:
    """The events of each slice in turn."""
    framer, offset = FRAMERS[framing](), 0

    def ends(records: list[Record]) -> Iterator[EventEnd]:
        nonlocal offset
        for record in records:
            offset += len(record.lead) + len(record.raw)
            if record.name is not None:
                yield EventEnd(offset, record)

    for piece in pieces:
        for part in slices(piece) if piece else [piece]:
            yield list(ends(framer.feed(part)))
    yield list(ends(framer.finish()))


def events_in(framing: FramingName, data: bytes) -> Iterator[Record]:
    return (event for ends in _event_ends(framing, [data]) for _, event in ends)


def pieces_of(framing: FramingName, data: bytes) -> Iterator[bytes | None]:
    """Saved bytes, cut after each event but the last. None marks a pause in the search."""
    start = end = 0
    for ends in _event_ends(framing, [data]):
        for offset, _ in ends:
            if end:
                yield data[start:end]
            start, end = end, offset
        yield None
    yield data[start:]


@dataclass(frozen=True)
class Script:
    """A stream's bytes and their pace."""

    framing: FramingName
    pieces: Callable[[], Iterable[bytes | None]]  # one for each event or record, from the start
    waits_ms: Sequence[float | None]  # before each piece in turn
    interval_ms: float  # before the other pieces, but for the first

    @property
    def steps(self) -> Iterator[TimedBytes]:
        place = 0
        for piece in self.pieces():
            if piece is None:
                yield TimedBytes(0, b"")
                continue
            wait_ms = self.waits_ms[place] if place < len(self.waits_ms) else None
            yield TimedBytes(self.interval_ms * bool(place) if wait_ms is None else wait_ms, piece)
            place += 1

    def event_ends(self) -> Iterator[list[EventEnd]]:
        """Where each event ends, a few at a time."""
        return _event_ends(self.framing, (step.data for step in self.steps))

    def after(self, offset: int) -> Iterator[TimedBytes]:
        """The steps that send what follows an event's end, as a stream of its own."""
        steps = self.steps
        if offset:
            for wait_ms, data in steps:
                if offset < len(data):
                    yield TimedBytes(wait_ms, FRAMERS[self.framing].resumed(data[offset:]))
                    break
                offset -= len(data)
                yield TimedBytes(0, b"")
        yield from steps
