"""Takes a sender's messages out of their frames, and keeps the bytes that they came in."""

import asyncio
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from wsproto.frame_protocol import Opcode, ParseFailed

from sse_chaos.core.framing.websocket import BINARY, END, escape
from sse_chaos.core.stream.inbox import SLICE
from sse_chaos.core.values import Ending
from sse_chaos.server.transport.source import Discard, Sink, Source
from sse_chaos.server.transport.websocket.frames import framed, frames_in

_PIECE_COST = 128  # about what Python spends on one piece; it also counts as a frame's work
_INFLATER_COST = 48 << 10
_END_OF_BLOCK = b"\x00\x00\xff\xff"
# With those that move a client off polling. If they fail, it keeps polling and notices nothing.
ENGINE_IO_PINGS = (b"2", b"3", b"2probe", b"3probe", b"5")
_PING_SIZE = 24  # the most payload that one of those has, however it is compressed
# A global is read several times faster than an enum's member.
_CONTINUATION, _BINARY, _CLOSE = Opcode.CONTINUATION, Opcode.BINARY, Opcode.CLOSE


@dataclass(slots=True)
class WirePiece:
    """Some of the sender's own bytes: a frame, or as much of one as a read held."""

    wire: bytes
    plain_end: int  # they may go out once the stream has written so many bytes
    ends_frame: bool = True
    # For a ping or a pong, what to send if it cannot keep its place. Socket.IO's are messages.
    alone: bytes = b""
    is_message: bool = False


class Unframed:
    """A source's messages in the framing's plain form, a slice in each turn of the event loop.

    `pieces` has the bytes that they came in. `on_progress` is called after each turn.
    """

    def __init__(self, source: Source, *, masked: bool, deflate: bool, engine_io: bool) -> None:
        self.masked = masked
        self.pieces: deque[WirePiece] = deque()
        self.pings = 0  # and pongs, among the pieces
        self.keeps_wire = True  # if false, `pieces` gets only the pings and pongs
        self.on_progress: Callable[[], None] = lambda: None
        self.stop: Literal["close", "unreadable", "end"] | None = None  # why no message follows
        self.close_code: int | None = None
        self.error = ""
        self._source = source
        self._sink: Sink = Discard()
        self._rest: Sink | None = None
        self._inflater: zlib._Decompress | None = None
        self._steps = self._read(deflate, engine_io)
        self._wire = bytearray()  # what is in no piece yet
        self._pieces_size = 0
        self._ending: Ending | None = None
        self._pauses: set[str] = set()
        self._next_turn: asyncio.Handle | None = None

    @property
    def weight(self) -> int:
        return self._pieces_size + 2 * len(self._wire) + (_INFLATER_COST if self._inflater else 0)

    def start(self, sink: Sink) -> None:
        self._sink = sink
        self._source.start(self)

    def pause(self, cause: str = "sink") -> None:
        self._pauses.add(cause)
        self._source.pause()

    def resume(self, cause: str = "sink") -> None:
        self._pauses.discard(cause)
        if self._pauses:
            return
        if self._rest is not None:
            self._source.resume()
        elif self._next_turn is None:
            self._next_turn = asyncio.get_running_loop().call_soon(self._turn)

    def close(self) -> None:
        self.pass_rest(Discard())

    def take_piece(self) -> WirePiece:
        piece = self.pieces.popleft()
        self._pieces_size -= len(piece.wire) + _PIECE_COST
        if piece.alone:
            self.pings -= 1
        return piece

    def put_piece(self, piece: WirePiece) -> None:
        self.pieces.append(piece)
        self._pieces_size += len(piece.wire) + _PIECE_COST
        if piece.alone:
            self.pings += 1

    def pass_rest(self, sink: Sink) -> None:
        """Stops reading frames. `sink` gets the bytes that are in no piece, and all that follow."""
        self._rest, self._sink, self._inflater = sink, Discard(), None
        self._steps = iter(())
        self.on_progress = lambda: None
        wire, self._wire = bytes(self._wire), bytearray()
        self._pauses.clear()
        self._source.resume()
        if wire:
            sink.receive(wire)
        if self._ending is not None:
            sink.finish(self._ending)

    def receive(self, data: bytes) -> None:
        if self._rest is not None:
            self._rest.receive(data)
            return
        self._wire += data
        if self.stop is not None:
            self._source.pause()
        elif self._next_turn is None:
            self._turn(resumed=False)

    def finish(self, how: Ending) -> None:
        self._ending = how
        if self._rest is not None:
            self._rest.finish(how)
        elif self._next_turn is None:
            self._turn()

    def _turn(self, *, resumed: bool = True) -> None:
        self._next_turn = None
        if self._rest is not None or self.stop is not None:
            return
        data, work = b"", 0
        try:
            while work < SLICE and (plain := next(self._steps, None)) is not None:
                data += plain
                work += len(plain) + _PIECE_COST
        except (ParseFailed, zlib.error) as error:
            self.stop, self.error = "unreadable", str(error)
        if data:
            self._sink.receive(data)
        if self.stop is not None:
            self._sink.finish("clean")
        elif work >= SLICE:
            self._source.pause()
            if not self._pauses:
                self.resume()
        elif self._ending is not None:
            # With no close frame, even an orderly end of the connection is a failure.
            self.stop = "end"
            self._sink.finish("abort" if self._ending == "clean" else self._ending)
        elif resumed and not self._pauses:
            self._source.resume()
        self.on_progress()

    def _read(self, deflate: bool, engine_io: bool) -> Iterator[bytes | None]:
        """Yields plain bytes for each step of work, and None when it needs more input."""
        start = end = 0  # in the plain bytes: where the message starts, and how many were yielded
        in_message = compressed = False
        ping_size = _PING_SIZE if engine_io else 0
        for part in frames_in(
            self._wire, masked=self.masked, deflate=deflate, whole_up_to=ping_size
        ):
            if part is None:
                yield None
                continue
            opcode, header, payload, size, ends_frame = part
            if opcode is _CLOSE:
                self.stop, self.close_code = "close", int.from_bytes(payload[:2])
                return
            if opcode > _CLOSE:  # a ping or a pong
                wire = self._take_wire(size)
                self.put_piece(WirePiece(wire, end, alone=wire))
                yield b""
                continue
            if (opcode is _CONTINUATION) != in_message:
                raise ParseFailed("a fragment is out of place")
            if not in_message:
                start, compressed = end, header.rsv.rsv1
            last = ends_frame and header.fin
            may_be_ping = header.payload_len <= ping_size and last and not in_message
            in_message, plain = not last, BINARY if opcode is _BINARY else b""
            for inflated in self._inflated(payload, last) if compressed else (payload,):
                if plain:  # a step inflates only one slice
                    yield plain
                    end, may_be_ping = end + len(plain), False
                plain = escape(inflated)
            wire = self._take_wire(size)
            if may_be_ping and plain in ENGINE_IO_PINGS:
                alone = framed(Opcode.TEXT, plain, masked=self.masked)
                self.put_piece(WirePiece(wire, start, alone=alone, is_message=True))
                yield b""
                continue
            if last:
                plain += END
            end += len(plain)
            if self.keeps_wire:
                # No byte of a message may go out before the stream has begun to write it.
                self.put_piece(WirePiece(wire, end if end > start else start + 1, ends_frame))
            yield plain

    def _take_wire(self, size: int) -> bytes:
        wire = bytes(self._wire[:size])
        del self._wire[:size]
        return wire

    def _inflated(self, data: bytes, last: bool) -> Iterator[bytes]:
        """The largest window reads any sender's messages, with or without context takeover."""
        inflater = self._inflater = self._inflater or zlib.decompressobj(-zlib.MAX_WBITS)
        data += _END_OF_BLOCK * last
        while not inflater.eof and (part := inflater.decompress(data, SLICE)):
            yield part
            data = inflater.unconsumed_tail
        if last and inflater.eof:
            self._inflater = None
