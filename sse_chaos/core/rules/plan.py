"""What faults edit: the plan for one record."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, repeat
from typing import NamedTuple, Protocol

from sse_chaos.core.dialects import Dialect
from sse_chaos.core.framing import Framer
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import LEAST_WEIGHT, Record
from sse_chaos.core.rules.selectors import EventSelector, Request
from sse_chaos.core.values import Ending, H2Code

SETTLE_MS = 250


class InapplicableError(Exception):
    """The fault was chosen, but cannot take effect. Raised before the plan is changed."""


class CloseFrame(NamedTuple):
    """How a WebSocket ends cleanly."""

    code: int = 1000
    reason: str = ""


class Finish(NamedTuple):
    """How a fault ends an answer."""

    how: Ending
    settle_ms: float | None = None  # None: the ruleset's
    h2_code: H2Code | None = None  # None: the transport's usual code for this ending
    keep_upstream_ms: float = 0
    # The upstream may be about to end cleanly at this very place. The fault is then in vain.
    may_be_last: bool = False
    close_frame: CloseFrame = CloseFrame()


class Silence(NamedTuple):
    ms: float | None  # None: until released
    heartbeat_ms: float | None = None
    holds_pings: bool = False


class Cuts(NamedTuple):
    offsets: Sequence[int]  # rising, into the outgoing payload
    gap_ms: float


class Overtaking(NamedTuple):
    """Held until so many events, or one that a selector picks, have gone ahead."""

    by: int
    behind: EventSelector | None


class Gathering(NamedTuple):
    """Held in order, to be sent with its neighbours."""

    events: int | None
    max_wait_ms: float | None


@dataclass(slots=True)
class OutgoingRecord:
    """A record on its way out, with all that travels with it."""

    record: Record
    origin: int | str  # its offset in the upstream's bytes, or the rule that made it
    bom: bytes = b""
    copies: int = 0
    keep: int | None = None  # of the last copy
    cuts: tuple[Cuts, ...] = ()
    own_chunks: bool = False  # its first and last pieces share no chunk with its neighbours

    def parts(self) -> list[tuple[int, bytes]]:
        """The record and each copy, with its offset in the payload."""
        raw = self.record.raw
        texts = [raw] * self.copies + [raw[: self.keep]]
        texts[0] = self.bom + texts[0]
        parts, offset = [], len(self.record.lead)
        for text in texts:
            parts.append((offset, text))
            offset += len(text) + len(self.record.separator)
        return parts

    def body(self) -> bytes:
        """The payload, less the record's lead."""
        if not self.copies:
            return self.bom + self.record.raw[: self.keep]
        return self.record.separator.join(text for _, text in self.parts())

    def pieces(self, lead: bytes) -> Iterator[tuple[bytes, float | None]]:
        """The payload behind this lead, in pieces. All but the last have a gap after them."""
        if self.own_chunks:
            yield b"", 0
        payload, start = lead + self.body(), 0
        cuts = heapq.merge(*(zip(each.offsets, repeat(each.gap_ms)) for each in self.cuts))
        for offset, same_place in groupby(cuts, key=lambda cut: cut[0]):
            end = max(offset + len(lead) - len(self.record.lead), 0)
            yield payload[start:end], max(gap_ms for _, gap_ms in same_place)
            start = end
        yield payload[start:], None

    @property
    def size(self) -> int:
        offset, text = self.parts()[-1]
        return offset + len(text)

    @property
    def weight(self) -> int:
        return max(self.size, LEAST_WEIGHT)


class StreamFacts(Protocol):
    """What a fault may ask of its stream."""

    framer: Framer
    request: Request | None

    def latest_event(self) -> Record | None:
        """The last of the upstream's events that has passed."""

    def dialect(self, *latest: Record) -> Dialect:
        """The stream's dialect, with these events seen too."""

    def has_room(self, size: int) -> bool:
        """Whether the stream may take so many more bytes of memory."""


@dataclass(slots=True)
class Plan:
    """What is to happen at one point of a stream. A timer's or a trigger's plan has no record."""

    stream: StreamFacts
    index: int  # of the event, among the stream's
    record: Record | None = None  # as the upstream sent it
    outgoing: OutgoingRecord | None = None
    at_start: bool = False  # nothing has gone out, and nothing is held
    stepping: bool = False  # a release is letting this event through
    hold: Overtaking | Gathering | None = None
    history: Sequence[Record] | None = ()  # what the rule's last stream delivered; None if lost
    memory: dict[str, int] = field(default_factory=dict)  # the rule's own, for this stream
    # The stream carries these out as soon as the fault that sets them has been logged.
    delay_ms: float = 0
    silence: Silence | None = None
    extras: list[Record] = field(default_factory=list)
    finish: Finish | None = None
    # Ends the stream once the record has gone.
    finish_after: Finish | None = None
    in_vain: str | None = None  # why the client cannot notice the fault that was just applied

    @property
    def affects_the_connection(self) -> bool:
        return bool(self.finish or self.finish_after or (self.silence and self.silence.holds_pings))

    @property
    def nearest_event(self) -> Record | None:
        """Its own event, or else the latest one."""
        own = self.record is not None and self.record.name is not None
        return self.record if own else self.stream.latest_event()

    def add(self, messages: Iterable[Message]) -> None:
        framer, beside = self.stream.framer, self.nearest_event
        for message in messages:
            self.extras += framer.records(message, beside)

    def require_outgoing(self) -> OutgoingRecord:
        if self.outgoing is None:
            raise InapplicableError("the event was dropped")
        return self.outgoing

    def set_hold(self, hold: Overtaking | Gathering) -> None:
        if self.require_outgoing().keep is not None:
            raise InapplicableError("the event was truncated")
        if self.hold is not None:
            raise InapplicableError("the event is already held")
        self.hold = hold
