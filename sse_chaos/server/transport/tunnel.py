"""After a WebSocket's handshake, copies bytes both ways.

No frame is parsed, so extensions, pings, close codes and messages of any size pass as they are.
"""

import asyncio
from contextlib import suppress
from typing import Any

import aiohttp
from aiohttp import web
from aiohttp.base_protocol import BaseProtocol
from aiohttp.http import StreamWriter

from sse_chaos.server.capture.exchange import EndedBy

_BUFFER = 256 << 10


class _Side:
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

    async def copy_to(self, other: "_Side") -> None:
        with suppress(ConnectionError, RuntimeError):
            while data := await self.reader.readany():
                await other.writer.write(data)


async def tunnel(request: web.BaseRequest, response: aiohttp.ClientResponse) -> EndedBy:
    """Runs until one side closes, and says which."""
    if response.connection is None or response.connection.protocol is None:
        return "error"
    ours: Any = request.protocol
    theirs = response.connection.protocol
    client, upstream = _Side(ours), _Side(theirs)
    ours.set_parser(client)
    theirs.set_parser(upstream, upstream.reader)
    sending = asyncio.create_task(client.copy_to(upstream))
    try:
        await upstream.copy_to(client)
    finally:
        sending.cancel()
        # A client that leaves cancels this handler, perhaps with its last frame still in hand.
        if theirs.transport is not None and not theirs.transport.is_closing():
            await asyncio.wait([sending])
            theirs.transport.write(client.reader.read_nowait())
    return "upstream"
