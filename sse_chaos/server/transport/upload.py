"""A request's body on its way through.

It is read as fast as it comes, into a spool. A client's goodbye queues behind its upload, so a
proxy that stopped reading would never learn that the client had left. Where there is no room for
the spool, the client waits for the upstream instead.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from tempfile import TemporaryFile
from typing import IO

from sse_chaos.core.budget import Budget, Share, Use
from sse_chaos.core.codings import BodyDecoder, DecodingError
from sse_chaos.core.rules.selectors import SELECTED_BODY
from sse_chaos.server.errors import HttpError, out_of_memory
from sse_chaos.server.transport.messages import Body

_IN_MEMORY = SELECTED_BODY  # no less, so that the head needs no spool
_MOST_SPOOLED = 256 << 20
_PIECE = 256 << 10
_COPIES = 3  # of a body, as it is decoded and read


class Upload:
    """Reads a body from the start. Selectors see its `head`, and the upstream its `pieces`."""

    def __init__(self, content: Body, encoding: str, budget: Budget) -> None:
        self.head = b""  # as much of the body as selectors may see, decoded
        self.on_head: Callable[[bytes], None] | None = None
        self._content = content
        self._share = Share(budget, Use.ADMITTED)
        self._starved = False  # memory was short, so the head has stopped and the rest is spooled
        self._received = 0
        self._encoding = encoding
        self._decoder: BodyDecoder | None = BodyDecoder(encoding, SELECTED_BODY)  # for the head
        self._full = False  # there is no room for more until some is taken
        self._memory = bytearray()  # comes before what is in the spool
        self._spool: IO[bytes] | None = None
        self._written = self._taken = 0
        self._failure: Exception | None = None
        self._complete = False
        self._changed = asyncio.Event()
        self._reader = asyncio.create_task(self._read())

    async def wait_for(self, size: int) -> bytes:
        """The head, once it has so many bytes or the body has ended. Raises HttpError."""
        while len(self.head) < size and not (self._complete or self._full or self._starved):
            await self._change()
        if self._starved and len(self.head) < min(size, SELECTED_BODY):
            raise out_of_memory("the request's body")
        return self.head

    async def take_whole(self, limit: int) -> bytes | None:
        """The decoded body, in place of `pieces`; None if it is larger. Raises DecodingError."""
        while not (self._complete or self._full):
            await self._change()
        if not self._complete:
            return None
        decoder, before = BodyDecoder(self._encoding, limit + 1), self._share.size
        while len(decoder.plain) <= limit and (piece := self._take()):
            decoder.feed(piece)
            if not self._share.ask(before + _COPIES * len(decoder.plain)):
                raise out_of_memory("the request's body")
        self._share.resize(before)  # the caller drops the body before any other work is done
        return bytes(decoder.plain) if len(decoder.plain) <= limit else None

    async def pieces(self) -> AsyncIterator[bytes]:
        while (piece := self._take()) or not self._complete:
            if piece:
                self._changed.set()
                yield piece
            else:
                await self._change()
        if self._failure is not None:
            raise self._failure

    def close(self) -> None:
        self._reader.cancel()
        self._share.close()
        self._failure = ConnectionAbortedError()
        self._memory.clear()
        self._taken = self._written = 0
        if self._spool is not None:
            self._spool.close()

    def _take(self) -> bytes:
        if self._memory or self._spool is None or not self._written:
            piece = bytes(self._memory[:_PIECE])
            del self._memory[:_PIECE]
            return piece
        self._spool.seek(self._taken)
        piece = self._spool.read(min(_PIECE, self._written - self._taken))
        self._taken += len(piece)
        if self._taken == self._written:
            self._taken = self._written = self._spool.truncate(0)
        return piece

    def _put(self, data: bytes) -> int:
        """How many of the bytes there was room for."""
        if not self._written and len(self._memory) < (1 if self._starved else _IN_MEMORY):
            self._memory += data
            return len(data)
        if self._written >= _MOST_SPOOLED:
            return 0
        try:
            self._spool = self._spool or TemporaryFile(buffering=0)  # noqa: SIM115 (see close)
            self._spool.seek(self._written)
            written = self._spool.write(data)
        except OSError:
            return 0
        self._written += written
        return written

    async def _change(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    def _add_to_head(self, data: bytes) -> None:
        if (decoder := self._decoder) is None:
            return
        try:
            decoder.feed(data)
        except DecodingError:
            self._decoder = None
        self._received += len(data)
        if not self._share.ask(_COPIES * max(len(decoder.plain), min(self._received, _IN_MEMORY))):
            self._decoder, self._starved = None, True
            return
        self.head = bytes(decoder.plain)
        if len(self.head) == SELECTED_BODY:
            self._decoder = None
        if self.on_head is not None:
            self.on_head(self.head)

    async def _read(self) -> None:
        try:
            while data := await self._content.read():
                self._add_to_head(data)
                while data := data[self._put(data) :]:
                    self._full = True
                    self._changed.set()
                    await self._change()
                self._full = False
                self._changed.set()
        except Exception:
            # The upstream must not take half a body for a whole one.
            self._failure = HttpError(400, "bad_request", "the request's body is not valid HTTP")
        self._complete = True
        self._changed.set()
