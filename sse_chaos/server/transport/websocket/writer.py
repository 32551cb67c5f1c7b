"""Puts what a stream writes back into frames: the sender's own, or new ones."""

from collections.abc import Callable, Iterator

from wsproto.frame_protocol import Opcode

from sse_chaos.core.framing.websocket import END, ESCAPE
from sse_chaos.server.transport.websocket.frames import framed, plain_framed
from sse_chaos.server.transport.websocket.reader import Unframed, WirePiece


class Reframed:
    """Sends what a stream writes of `source`'s messages as frames.

    `altered` says whether a fault has acted, and `holds_pings` whether one keeps pings back.
    """

    def __init__(
        self,
        source: Unframed,
        send: Callable[[bytes], None],
        altered: Callable[[], bool],
        holds_pings: Callable[[], bool],
    ) -> None:
        self._source = source
        self._send = send
        self._altered = altered
        self._holds_pings = holds_pings
        self._written = 0  # plain bytes, while the sender's own go out
        self._in_message = self._in_frame = False  # where the receiver stands
        self._odd = b""  # an escape whose second byte has yet to be written

    def write(self, data: bytes) -> None:
        """Bytes that stop short of a message's end go out as a fragment."""
        if self._source.keeps_wire:
            if not self._altered():
                self._pass(data)
                return
            if self._in_message:  # a message that has begun in the sender's bytes ends in them
                size = data.find(END) + 1 or len(data)
                self._pass(data[:size])
                data = data[size:]
            self.catch_up()
        if data:
            self._send(b"".join(self._frames(self._odd + data)))
            if self._source.pings:
                self.catch_up()

    def catch_up(self) -> None:
        """Sends the pieces whose turn has come."""
        source = self._source
        if source.keeps_wire:
            self._pass(b"")
            if self._in_message or not self._altered():
                return
            source.keeps_wire = False
            for piece in self._take_all():
                if piece.alone:
                    source.put_piece(piece)
        pieces, ready = source.pieces, []
        while pieces and not self._holds_pings():
            if pieces[0].is_message and self._in_message:
                break
            ready.append(source.take_piece().alone)
        if ready:
            self._send(b"".join(ready))

    def hurry_pings(self) -> None:
        """Lets pings and pongs pass the fragments before them, which wait for their last."""
        if self._source.keeps_wire and not self._in_frame and not self._holds_pings():
            for piece in self._take_all():
                if piece.alone and not piece.is_message:
                    self._send(piece.alone)
                else:
                    self._source.put_piece(piece)

    def flush(self) -> None:
        """Sends all the pieces that are left, for a stream that will write no more."""
        for piece in self._take_all():
            if self._source.keeps_wire or not (piece.is_message and self._in_message):
                self._send(piece.wire if self._source.keeps_wire else piece.alone)

    def close(self, code: int, reason: str) -> None:
        """Sends a close frame, unless the receiver would take it for the rest of a frame."""
        if not self._in_frame:
            payload = code.to_bytes(2) + reason.encode()
            self._send(framed(Opcode.CLOSE, payload, masked=self._source.masked))

    def _pass(self, plain: bytes) -> None:
        """Sends the sender's own bytes for these plain ones, as far as they have come."""
        if plain:
            self._written += len(plain)
            self._in_message = plain[-1] != END[0]
        pieces, ready = self._source.pieces, []
        while pieces and pieces[0].plain_end <= self._written:
            if pieces[0].alone and self._holds_pings():
                break
            piece = self._source.take_piece()
            self._in_frame = not piece.ends_frame
            ready.append(piece.wire)
        if ready:
            self._send(b"".join(ready))

    def _take_all(self) -> list[WirePiece]:
        return [self._source.take_piece() for _ in range(len(self._source.pieces))]

    def _frames(self, data: bytes) -> Iterator[bytes]:
        self._odd = ESCAPE if data.endswith(ESCAPE) else b""
        *whole, rest = data.removesuffix(self._odd).split(END)
        for plain in whole:
            yield plain_framed(plain, masked=self._source.masked, first=not self._in_message)
            self._in_message = False
        if rest:
            first, self._in_message = not self._in_message, True
            yield plain_framed(rest, masked=self._source.masked, first=first, final=False)
