"""A fixture's end of a WebSocket."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing, suppress

from wsproto.frame_protocol import CloseReason, Opcode, ParseFailed
from wsproto.utilities import generate_accept_token

from sse_chaos.core.framing.websocket import END
from sse_chaos.server.transport.source import Chunks, Discard, Generated, Sink
from sse_chaos.server.transport.websocket.frames import (
    CLOSING_SECONDS,
    framed,
    frames_in,
    plain_framed,
)


def acceptance(asked: Mapping[str, str]) -> list[tuple[str, str | None]]:
    """The headers that accept a handshake, and its first subprotocol, or browsers would fail it."""
    key = asked.get("sec-websocket-key", "").encode(errors="surrogateescape")
    protocol = asked.get("sec-websocket-protocol", "").partition(",")[0].strip()
    return [
        ("Upgrade", "websocket"),
        ("Sec-WebSocket-Accept", generate_accept_token(key).decode()),
        ("Sec-WebSocket-Protocol", protocol or None),
    ]


class PlayedServer(Generated):
    """Sends `messages`, and answers pings and a close frame."""

    congested = False

    def __init__(self, messages: Chunks) -> None:
        super().__init__(self._frames(messages))
        self._unread = bytearray()
        self._heard = frames_in(self._unread, masked=True)
        self._said_goodbye = False
        self._listener: Sink = Discard()
        self._closed = asyncio.Event()

    def start(self, sink: Sink) -> None:
        self._listener = sink
        super().start(sink)

    def write(self, data: bytes) -> None:
        if self._said_goodbye:
            return
        self._unread += data
        with suppress(ParseFailed):
            while part := next(self._heard):
                opcode, _, payload, size, _ = part
                del self._unread[:size]
                if opcode is Opcode.PING:
                    self._answer(Opcode.PONG, payload)
                elif opcode is Opcode.CLOSE:
                    self._answer(Opcode.CLOSE, payload)
                    break
            else:
                return
        self.reset()

    def reset(self) -> None:
        self._said_goodbye = True
        self.close()
        asyncio.get_running_loop().call_soon(self._listener.finish, "clean")

    def drained(self) -> asyncio.Future[None]:
        return asyncio.create_task(asyncio.sleep(0))

    def _answer(self, opcode: Opcode, payload: bytes) -> None:
        if opcode is not Opcode.CLOSE or not self._closed.is_set():
            frame = framed(opcode, payload, masked=False)
            asyncio.get_running_loop().call_soon(self._listener.receive, frame)

    async def _frames(self, messages: Chunks) -> Chunks:
        """Only whole frames, so that an answer can go between any two."""
        plain = bytearray()
        async with aclosing(messages):
            async for data in messages:
                plain += data
                if END in data:
                    *whole, plain = plain.split(END)
                    yield b"".join(plain_framed(bytes(each), masked=False) for each in whole)
        self._closed.set()
        yield framed(Opcode.CLOSE, CloseReason.NORMAL_CLOSURE.to_bytes(2), masked=False)
        await asyncio.sleep(CLOSING_SECONDS)
