"""A request's body on its way through.

It is read as fast as it comes, into a spool. A client's goodbye queues behind its upload, so a
proxy that stopped reading would never learn that the client had left.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from tempfile import SpooledTemporaryFile

from aiohttp import StreamReader

from sse_chaos.core.selectors import SELECTED_BODY

_IN_MEMORY = 1 << 20
_MOST_SPOOLED = 256 << 20
_PIECE = 256 << 10


class Upload:
    def __init__(self, content: StreamReader) -> None:
        self.head = b""  # as much of the body as selectors may see
        self.on_head: Callable[[bytes], None] | None = None
        self._content = content
        self._spool = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115 (close() closes it)
        self._written = self._taken = 0
        self._failure: Exception | None = None
        self._complete = False
        self._changed = asyncio.Event()
        self._reader = asyncio.create_task(self._read())

    async def wait_for(self, size: int) -> bytes:
        """The head, once it has so many bytes or the body has ended."""
        while len(self.head) < size and not self._complete:
            await self._change()
        return self.head

    async def pieces(self) -> AsyncIterator[bytes]:
        while self._taken < self._written or not self._complete:
            if self._taken == self._written:
                await self._change()
                continue
            self._spool.seek(self._taken)
            piece = self._spool.read(min(_PIECE, self._written - self._taken))
            self._taken += len(piece)
            if self._taken == self._written:
                self._taken = self._written = self._spool.truncate(0) or 0
                self._changed.set()
            yield piece
        if self._failure is not None:
            raise self._failure

    def close(self) -> None:
        self._reader.cancel()
        self._spool.close()

    async def _change(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    async def _read(self) -> None:
        try:
            while data := await self._content.readany():
                if len(self.head) < SELECTED_BODY:
                    self.head += data[: SELECTED_BODY - len(self.head)]
                    if self.on_head is not None:
                        self.on_head(self.head)
                self._spool.seek(self._written)
                self._written += self._spool.write(data)
                self._changed.set()
                while self._written > _MOST_SPOOLED:
                    await self._change()
        except Exception as error:
            self._failure = error  # the upstream must not take half a body for a whole one
        self._complete = True
        self._changed.set()
