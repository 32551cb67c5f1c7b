"""After a WebSocket's handshake, copies bytes both ways.

No frame is parsed, so extensions, pings, close codes and messages of any size pass as they are.
"""

import asyncio
from contextlib import suppress
from typing import Literal

import aiohttp
from aiohttp.base_protocol import BaseProtocol
from aiohttp.http import StreamWriter

from sse_chaos.server.transport.messages import Duplex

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


async def _copy(source: Duplex, target: Duplex) -> None:
    while data := await source.read():
        await target.write(data)


async def tunnel(client: Duplex, response: aiohttp.ClientResponse) -> Literal["upstream", "error"]:
    """Runs until the upstream closes, or until it is cancelled because the client has."""
    if response.connection is None or response.connection.protocol is None:
        return "error"
    theirs = response.connection.protocol
    upstream = Side(theirs)
    theirs.set_parser(upstream, upstream.reader)
    sending = asyncio.create_task(_copy(client, upstream))
    try:
        await _copy(upstream, client)
    except asyncio.CancelledError:
        # The client's last frame may still be in hand.
        await asyncio.wait([sending], timeout=1)
        raise
    finally:
        sending.cancel()
    return "upstream"
