"""Both ends of a WebSocket as bare frames, read by a parser that the proxy does not use."""

import asyncio
import zlib
from contextlib import suppress
from dataclasses import dataclass

from websockets.frames import Frame, Opcode
from websockets.streams import StreamReader

from tests.support import raw

UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Key": "a" * 22 + "=="}
SOCKET = {"transport": "websocket"}
TEXT, BINARY, CONT = Opcode.TEXT, Opcode.BINARY, Opcode.CONT
PING, PONG, CLOSE = Opcode.PING, Opcode.PONG, Opcode.CLOSE


def frame(data, opcode=TEXT, *, fin=True, masked=False, compressed=False):
    wire = Frame(opcode, data.encode() if isinstance(data, str) else data, fin).serialize(
        mask=masked
    )
    return bytes([wire[0] | 0x40 * compressed]) + wire[1:]


def goodbye(code=1000, reason="", **keys):
    return frame(code.to_bytes(2) + reason.encode(), CLOSE, **keys)


class Deflater:
    """Compresses messages as `permessage-deflate` does, with one context for all."""

    def __init__(self):
        self._zlib = zlib.compressobj(wbits=-15)

    def __call__(self, data):
        return (self._zlib.compress(data) + self._zlib.flush(zlib.Z_SYNC_FLUSH))[:-4]


class _Inflater:
    def __init__(self):
        self._zlib, self._compressed = zlib.decompressobj(-15), False

    def decode(self, frame, max_size=None):
        if frame.opcode in (TEXT, BINARY):
            self._compressed = frame.rsv1
        if frame.opcode in (PING, PONG, CLOSE) or not self._compressed:
            return frame
        data = self._zlib.decompress(bytes(frame.data) + b"\0\0\xff\xff" * frame.fin)
        if frame.fin and self._zlib.eof:  # a message may end in a final block
            self._zlib = zlib.decompressobj(-15)
        return Frame(frame.opcode, data, frame.fin)


def frames_in(wire, masked=False):
    """Each whole frame as (opcode, data, fin), inflated."""
    reader, inflater, frames = StreamReader(), _Inflater(), []
    reader.feed_data(wire)
    while True:
        try:
            next(Frame.parse(reader.read_exact, mask=masked, extensions=[inflater]))
            return frames
        except StopIteration as done:
            frames.append((done.value.opcode, bytes(done.value.data), done.value.fin))


def messages_in(frames):
    """The whole messages: text as it is, and anything else as (opcode, data)."""
    messages, kind, parts = [], None, b""
    for opcode, data, fin in frames:
        if opcode in (PING, PONG, CLOSE):
            messages.append((opcode, data))
            continue
        assert (opcode is CONT) == (kind is not None), "a fragment is out of place"
        kind, parts = kind or opcode, parts + data
        if fin:
            messages.append(parts if kind is TEXT else (kind, parts))
            kind, parts = None, b""
    return messages


class End:
    """One peer. `wire` is all that it has received."""

    def __init__(self, send, receive, close, is_client):
        self.send, self._receive, self.close, self.is_client = send, receive, close, is_client
        self.wire, self.ending = b"", None

    def frame(self, *args, **keys):
        return frame(*args, **keys, masked=self.is_client)

    def goodbye(self, *args):
        return goodbye(*args, masked=self.is_client)

    async def say(self, *texts):
        await self.send(b"".join(map(self.frame, texts)))

    @property
    def frames(self):
        return frames_in(self.wire, masked=not self.is_client)

    @property
    def messages(self):
        return messages_in(self.frames)

    async def until(self, condition):
        """Reads until that holds, or until the connection ends."""
        async with asyncio.timeout(30):
            while self.ending is None and not condition():
                try:
                    data = await self._receive()
                except ConnectionResetError:
                    self.ending = "reset"
                else:
                    self.wire, self.ending = self.wire + data, None if data else "fin"
        return self

    async def hear(self, count):
        return (await self.until(lambda: len(self.messages) >= count)).messages

    async def hear_out(self):
        """Reads up to a close frame, which it answers, or to the end of the connection."""
        await self.until(lambda: any(opcode is CLOSE for opcode, *_ in self.frames))
        if self.ending is None:
            with suppress(ConnectionError):
                await self.send(self.frame(self.frames[-1][1], CLOSE))
        return self.messages


@dataclass
class Pair:
    client: End
    server: End

    def going(self, direction):
        """The sender and the receiver."""
        return (self.server, self.client) if direction == "down" else (self.client, self.server)

    def close(self):
        self.client.close()
        self.server.close()


async def client_end(response):
    await response.read_head()
    assert response.status == 101

    async def receive():
        if not response.buffer and not await response.fill() and response.ending == "reset":
            raise ConnectionResetError
        data, response.buffer = bytes(response.buffer), bytearray()
        return data

    return End(response.send, receive, response.close, True)


async def server_end(upstream, deflate=False):
    visit = await upstream.visits.get()
    extension = b"Sec-WebSocket-Extensions: permessage-deflate\r\n" * deflate
    visit.write(
        b"HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n%b\r\n" % extension
    )

    async def send(data):
        visit.write(data)
        await visit.writer.drain()

    return End(send, lambda: visit.reader.read(1 << 20), visit.die, False)


async def open_pair(url, upstream, target="/ws", deflate=False):
    response = await raw.send(url, target, headers=UPGRADE)
    server = await server_end(upstream, deflate)
    return Pair(await client_end(response), server)
