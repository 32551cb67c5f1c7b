"""Copies bytes both ways, for a host that is let through. Nothing is parsed."""

import asyncio

from sse_chaos.core.values import Ending
from sse_chaos.server.transport.link import Link
from sse_chaos.server.transport.messages import Duplex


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
            client.write(data)
            await client.drain()
    except asyncio.CancelledError:
        # The client's last frame may still be in hand.
        await asyncio.wait([sending], timeout=1)
        raise
    finally:
        sending.cancel()
        far.close()
