"""What must hold of a WebSocket's way through the proxy for any bytes.

An input's first byte gives the size of the reads, and its second the kind of socket.
"""

import asyncio
import zlib
from contextlib import suppress

from websockets.exceptions import ProtocolError

from fuzz.framers import check_framing
from sse_chaos.core.framing.websocket import END, WebSocketFramer, unescape
from sse_chaos.core.values import Ending
from sse_chaos.server.transport.source import Generated
from sse_chaos.server.transport.websocket.reader import ENGINE_IO_PINGS, Unframed
from sse_chaos.server.transport.websocket.writer import Reframed
from tests.support.sockets import BINARY, CLOSE, frames_in, messages_in


class _Way:
    """One direction with a stream that writes what it reads, in pieces of `size`. After so many
    plain bytes it claims that a fault has acted."""

    def __init__(self, kind: int, size: int, altered_at: float) -> None:
        self.plain = self.sent = b""
        self._size = size
        self._ended = asyncio.Event()
        flags = {"masked": bool(kind & 1), "deflate": bool(kind & 2), "engine_io": bool(kind & 4)}
        self._reader = Unframed(Generated(b""), **flags)
        self._writer = Reframed(
            self._reader, self._send, lambda: len(self.plain) >= altered_at, lambda: False
        )

    async def run(self, wire: bytes) -> "_Way":
        reader = self._reader
        reader.start(self)
        reader.on_progress = self._writer.catch_up
        for start in range(0, len(wire), self._size):
            reader.receive(wire[start : start + self._size])
        await self._ended.wait()
        self._writer.flush()
        if reader.keeps_wire:
            self.receive = self._send  # type: ignore[method-assign]
            reader.pass_rest(self)
        assert reader.pings == 0
        return self

    def receive(self, data: bytes) -> None:
        size = max(self._size, len(data) // 50)
        for start in range(0, len(data), size):
            self._writer.write(data[start : start + size])
            self.plain += data[start : start + size]

    def finish(self, how: Ending) -> None:
        self._ended.set()

    def _send(self, data: bytes) -> None:
        self.sent += data


def check_websocket(fuzzed: bytes) -> None:
    check_framing("websocket", fuzzed)
    asyncio.run(_check(fuzzed[2:], fuzzed[0] % 16 + 1, fuzzed[1]))


async def _check(wire: bytes, size: int, kind: int) -> None:
    whole = await _Way(kind, len(wire) + 1, float("inf")).run(wire)
    cut = await _Way(kind, size, float("inf")).run(wire)
    assert whole.sent == cut.sent == wire
    assert whole.plain.rpartition(END)[0] == cut.plain.rpartition(END)[0]

    ours = [
        (BINARY, unescape(record.raw[:-1])) if record.lead else unescape(record.raw[:-1])
        for record in WebSocketFramer().feed(whole.plain)
    ]

    def read_by_another_parser(data: bytes) -> list[object]:
        frames = frames_in(data, bool(kind & 1))
        before_close = next((n for n, frame in enumerate(frames) if frame[0] is CLOSE), None)
        messages = [
            m for m in messages_in(frames[:before_close]) if m[:1] == (BINARY,) or type(m) is bytes
        ]
        return [m for m in messages if not (kind & 4 and m in ENGINE_IO_PINGS)]

    # The two parsers refuse slightly different frames, so each is believed as far as it reads.
    ours = [message for message in ours if not (kind & 4 and message in ENGINE_IO_PINGS)]
    theirs = None
    with suppress(ProtocolError, AssertionError, zlib.error):
        theirs = read_by_another_parser(wire)
    if theirs is not None:
        assert theirs[: len(ours)] == ours[: len(theirs)]
        altered = await _Way(kind, size, kind >> 3).run(wire)
        assert read_by_another_parser(altered.sent)[: len(ours)] == ours or len(theirs) < len(ours)
