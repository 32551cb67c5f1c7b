"""Copies bytes both ways, after a WebSocket's handshake or for a host that is let through.

Nothing is parsed, so extensions, pings, close codes and messages of any size pass as they are.
"""

import asyncio
from contextlib import suppress

import aiohttp
from aiohttp.base_protocol import BaseProtocol
from aiohttp.http import StreamWriter

from sse_chaos.core.values import Ending
from sse_chaos.server.transport.link import Link, dial
from sse_chaos.server.transport.messages import Duplex

__all__ = ["Side", "dial", "tunnel"]

_BUFFER = 256 << 10


class Side:
    """Takes the place of aiohttp's WebSocket parser on one connection."""

    def __init__(self, protocol: BaseProtocol) -> None:
        loop = asyncio.get_running_loop()
        self.reader = aiohttp.StreamReader(protocol, _BUFFER, loop=loop)
        self.writer = StreamWriter(protocol, loop)

    def feed_data(self, data: bytes) -> tuple[bool, bytes]:
        self.reader.feed_data(data)
        return False, b""

    def feed_eof(self) -> None:
        self.reader.feed_eof()

    async def read(self) -> bytes:
        with suppress(ConnectionError, RuntimeError):
            return await self.reader.readany()
        return b""

    async def write(self, data: bytes) -> None:
        with suppress(ConnectionError, RuntimeError):
            await self.writer.write(data)


class _Reads:
    """A link's reads, to be awaited one by one."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._queue: asyncio.Queue[bytes] = asyncio.Queue()

    def receive(self, data: bytes) -> None:
        if not self._queue.empty():
            self._link.pause()
        self._queue.put_nowait(data)

    def finish(self, how: Ending) -> None:
        self._queue.put_nowait(b"")

    async def next(self) -> bytes:
        if self._queue.empty():
            self._link.resume()
        return await self._queue.get()


async def _send(client: Duplex, far: Link) -> None:
    while data := await client.read():
        far.write(data)
        await far.drain()
    far.write_eof()


async def tunnel(client: Duplex, far: Link) -> None:
    """Runs until `far` closes, or until it is cancelled because the client has. Closes `far`."""
    reads = _Reads(far)
    far.start(reads)
    sending = asyncio.create_task(_send(client, far))
    try:
        while data := await reads.next():
            await client.write(data)
    except asyncio.CancelledError:
        # The client's last frame may still be in hand.
        await asyncio.wait([sending], timeout=1)
        raise
    finally:
        sending.cancel()
        far.close()
