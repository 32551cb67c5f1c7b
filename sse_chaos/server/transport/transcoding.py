"""Lets rules act on a compressed stream, while the client still gets it compressed.

    upstream -> Decoded -> the stream and its rules -> Reencoded -> client

Until a fault acts, the stream writes what it reads. `Reencoded` then sends the upstream's own bytes
in place of those writes, up to each point at which the upstream's compressor flushed. So the client
is always left at such a point, and from the first fault on, the writes follow as stored blocks.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from sse_chaos.core.budget import Share
from sse_chaos.core.codings import CODINGS, DecodingError, Member
from sse_chaos.core.stream.actions import CLEAN, End
from sse_chaos.core.values import Ending
from sse_chaos.server.transport.messages import Headers, Responder
from sse_chaos.server.transport.source import Discard, Sink, Source

_PATIENCE_SECONDS = 0.02  # how long written bytes wait for a flush point that covers them
_MOST_WAITING = 8 << 20
_DECODER_COST = 64 << 10  # its tables and buffers
_POINT_COST = 128  # about what Python spends on one flush point


class FlushPoint(NamedTuple):
    """A place in the upstream's body from which another writer can go on."""

    encoded: int  # the offset in the upstream's bytes
    plain: int  # the offset in the decoded bytes
    member: Member | None  # None between two members


class Decoded:
    """A source's bytes, decoded a slice in each turn of the event loop."""

    def __init__(self, source: Source, encoding: str, share: Share) -> None:
        """`share` counts the decoder's memory, and the bytes that wait to be sent."""
        self._share = share
        self.new_member = CODINGS[encoding]
        self.header = b""  # for a member in the upstream's form, once that is known
        self.unsent = bytearray()  # the upstream's bytes, kept while `on_progress` is set
        self.sent = 0  # the decoded size of the upstream's bytes that the client has been sent
        self.points: deque[FlushPoint] = deque()
        self.on_progress: Callable[[], None] | None = None
        self._source = source
        self._sink: Sink = Discard()
        self._member: Member | None = None
        self._input: deque[bytes] = deque()  # the first is being decoded
        self._encoded = self._plain = 0
        self._ending: Ending | None = None
        self._paused = False
        self._next_turn: asyncio.Handle | None = None

    @property
    def busy(self) -> bool:
        return bool(self._input)

    @property
    def lacks_trailer(self) -> bool:
        """True if the upstream's body has ended cleanly, but inside a member."""
        return self._ending == "clean" and self._member is not None and not self._input

    def start(self, sink: Sink) -> None:
        self._sink = sink
        self._source.start(self)

    def pause(self) -> None:
        self._paused = True
        self._source.pause()

    def resume(self) -> None:
        self._paused = False
        self._go_on_soon()

    def close(self) -> None:
        self._source.close()
        self._share.close()
        self._sink = Discard()
        self._ending = None if self._input else self._ending
        self._input.clear()

    def receive(self, data: bytes) -> None:
        if self.on_progress is not None:
            self.unsent += data
        self._input.append(data)
        if self._next_turn is None:
            self._take_turn()

    def finish(self, how: Ending) -> None:
        self._ending = how
        self._go_on_soon()

    def _go_on_soon(self) -> None:
        if self._next_turn is None:
            self._next_turn = asyncio.get_running_loop().call_soon(self._take_turn)

    def _take_turn(self) -> None:
        self._next_turn = None
        if self._input and not self._paused and (plain := self._decode()):
            self._sink.receive(plain)
        if self.on_progress is not None:
            self.on_progress()
        if self._paused:
            return
        if self._input:
            self._source.pause()
            self._go_on_soon()
        elif self._ending is None:
            self._source.resume()
        else:
            sink, self._sink = self._sink, Discard()
            sink.finish(self._ending)

    def _decode(self) -> bytes:
        member = self._member = self._member or self.new_member()
        data = self._input[0]
        try:
            plain = member.decode(b"" if member.has_more else data)
        except DecodingError as damage:
            self._source.close()
            self._input.clear()
            self._ending = "abort"
            return damage.good
        self._plain += len(plain)
        self.header = member.header
        remembered = member.decoders * (_DECODER_COST + min(self._plain, member.window))
        waiting = self._plain - self.sent if self.on_progress else 0
        self._share.resize(remembered + len(self.unsent) + min(waiting, _MOST_WAITING))
        if member.has_more:
            return plain
        self._input.popleft()
        self._encoded += len(data) - len(member.unused)
        if member.unused:
            self._input.appendleft(member.unused)
        self._member = None if member.ended else member
        if self.on_progress is not None and (
            member.repeats if member.ended else member.is_between_blocks(data)
        ):
            self.points.append(FlushPoint(self._encoded, self._plain, self._member))
        return plain


class Reencoded:
    """A `BodyWriter` that takes a decoded stream's writes, and sends them in the upstream's coding.

    It also takes over if written bytes find no flush point in time, as when the compressor does not
    flush. The client then gets them when it would have been able to decode the upstream's.
    """

    def __init__(self, responder: Responder, source: Decoded, faults: Callable[[], int]) -> None:
        """`faults` counts those that have been applied to the request so far."""
        self._responder = responder
        self._source = source
        self._faults, self._faults_before = faults, faults()
        self._sent = FlushPoint(0, 0, None)  # where the upstream's bytes have left the client
        self._member: Member | None = None  # the one that the client is in
        self._waiting = bytearray()  # written since then
        self._taken_over = False
        self._loop = asyncio.get_running_loop()
        self._soon: asyncio.Handle | None = None
        self._timer: asyncio.Handle | None = None
        source.on_progress = self._send_soon

    def write(self, data: bytes) -> None:
        if self._taken_over:
            self._send_stored(data)
            return
        self._waiting += data
        if self._faults() > self._faults_before:
            self._take_over()
        else:
            self._send_soon()

    async def end(self, end: End = CLEAN, trailers: Headers | None = None) -> None:
        source = self._source
        if not self._taken_over and self._faults() == self._faults_before:
            self._responder.write(bytes(source.unsent))
        else:
            self._take_over()
            complete = self._member is None and self._sent.encoded
            if end.how == "clean" and not complete and not source.lacks_trailer:
                header, member = self._open_member()
                self._responder.write(header + member.trailer())
        self.close()
        await self._responder.end(end, trailers)

    def close(self) -> None:
        """Stops following the source. Only `write` and `end` send anything after this."""
        self._source.on_progress = None
        for handle in (self._soon, self._timer):
            if handle is not None:
                handle.cancel()

    def _send_soon(self) -> None:
        """Waits for the end of this turn, by which time a fault behind the writes is logged."""
        if self._soon is None:
            self._soon = self._loop.call_soon(self._send_flushed)

    def _send_flushed(self) -> None:
        self._soon = None
        source = self._source
        size = len(self._waiting) + len(source.unsent) + len(source.points) * _POINT_COST
        if self._faults() > self._faults_before or size > _MOST_WAITING:
            self._take_over()
            return
        before, written = self._sent, self._sent.plain + len(self._waiting)
        # Blocks that decode to nothing never make the stream pause its source.
        if self._waiting or not self._responder.congested:
            while source.points and source.points[0].plain <= written:
                self._pass(source.points.popleft())
        if size := self._sent.encoded - before.encoded:
            self._responder.write(bytes(source.unsent[:size]))
            del source.unsent[:size]
        if self._timer is not None and self._sent.plain > before.plain:
            self._timer.cancel()
            self._timer = None
        if self._waiting and self._timer is None:
            self._wait()

    def _pass(self, point: FlushPoint) -> None:
        size = point.plain - self._sent.plain
        if point.member is not None:
            point.member.note_sent(bytes(self._waiting[:size]))
        del self._waiting[:size]
        self._sent, self._member = point, point.member
        self._source.sent = point.plain

    def _wait(self) -> None:
        self._timer = self._loop.call_later(_PATIENCE_SECONDS, self._on_time, len(self._waiting))

    def _on_time(self, waiting_before: int) -> None:
        """Waits on while it is the proxy or the client that is behind, and not the upstream."""
        behind = self._source.busy or bool(self._source.points)
        if self._responder.congested or (behind and len(self._waiting) > waiting_before):
            self._wait()
        else:
            self._take_over()

    def _take_over(self) -> None:
        self.close()
        self._taken_over = True
        self._source.unsent.clear()
        self._source.points.clear()
        waiting, self._waiting = self._waiting, bytearray()
        self._send_stored(bytes(waiting))

    def _open_member(self) -> tuple[bytes, Member]:
        """The member that the client is in, with its header if that has yet to be sent."""
        if self._member is not None:
            return b"", self._member
        self._member = member = self._source.new_member()
        header = self._source.header or member.header
        member.decode(header)  # which tells it what its trailer holds
        return header, member

    def _send_stored(self, plain: bytes) -> None:
        if plain:
            header, member = self._open_member()
            self._responder.write(header + member.stored(plain))
