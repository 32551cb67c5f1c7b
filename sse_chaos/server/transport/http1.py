"""The client's socket: a response written exactly as given, and the three ways to end it.

aiohttp's own responses add `Server`, `Date` and `Content-Type`, and write only from a coroutine.
"""

import asyncio
import socket
import struct
import sys
import time
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from aiohttp import HttpVersion11, web

from sse_chaos.core.values import Ending, H2Code
from sse_chaos.server.transport.messages import Duplex, Headers, has_body
from sse_chaos.server.transport.tunnel import Side

if sys.platform == "linux":
    import fcntl
    import termios

_MOST_WAIT_TO_LEAVE = 2.0
_REASONS = {status.value: status.phrase for status in HTTPStatus}


class _AlreadySent(web.StreamResponse):
    """Tells aiohttp's server that there is nothing left to write."""

    reusable = False

    @property
    def keep_alive(self) -> bool:
        return self.reusable

    async def prepare(self, request: web.BaseRequest) -> None:
        return None

    async def write_eof(self, data: bytes = b"") -> None:
        return None


class Http1Responder:
    """A `Responder` on one HTTP/1.1 connection."""

    def __init__(self, request: web.BaseRequest) -> None:
        if request.transport is None:
            raise ConnectionResetError
        self._request = request
        self._transport = request.transport
        self._protocol = request.protocol
        self._keep_alive = request.keep_alive
        self._chunked = False
        self._bodiless = False
        self._complete = False
        self._draining: asyncio.Task[None] | None = None

    def inform(self, status: int, headers: Headers | None = None) -> None:
        if self._request.version >= HttpVersion11:
            self._send_head(status, headers or Headers(), None)

    def start(self, status: int, headers: Headers, reason: str | None = None) -> None:
        """Sends the head. The body is chunked unless the headers give its length."""
        request = self._request
        self._bodiless = status != 101 and not has_body(request.method, status)
        if status == 101:
            self._keep_alive = False
        else:
            if not self._bodiless and "Content-Length" not in headers:
                self._chunked = request.version >= HttpVersion11
                self._keep_alive &= self._chunked
            if self._chunked:
                headers["Transfer-Encoding"] = "chunked"
            if not self._keep_alive:
                headers["Connection"] = "close"
            elif request.version < HttpVersion11:
                headers["Connection"] = "keep-alive"
        self._send_head(status, headers, reason)

    def _send_head(self, status: int, headers: Headers, reason: str | None) -> None:
        lines = [f"HTTP/1.1 {status} {reason or _REASONS.get(status, '')}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        self._send("\r\n".join([*lines, "\r\n"]).encode(errors="surrogateescape"))

    def write(self, data: bytes) -> None:
        if data and not self._bodiless:
            self._send(b"%x\r\n%b\r\n" % (len(data), data) if self._chunked else data)

    @property
    def congested(self) -> bool:
        return self._protocol.writing_paused

    def drained(self) -> asyncio.Future[None]:
        """Done when the client has caught up, or left."""
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        # aiohttp has one such future a connection, which a cancelled waiter would spoil.
        return asyncio.shield(self._draining)

    async def end(
        self,
        how: Ending = "clean",
        settle_ms: float = 0,
        *,
        trailers: Headers | None = None,
        h2_code: H2Code | None = None,
    ) -> None:
        if how == "clean":
            self._complete = True
            if self._chunked:
                lines = [f"{name}: {value}\r\n" for name, value in (trailers or {}).items()]
                self._send(f"0\r\n{''.join(lines)}\r\n".encode(errors="surrogateescape"))
            return
        # Clients throw away bytes that arrive in the same instant as the failure.
        deadline = time.monotonic() + _MOST_WAIT_TO_LEAVE
        while self._unsent() and time.monotonic() < deadline:
            await asyncio.sleep(0.005)
        await asyncio.sleep(settle_ms / 1000)
        if how != "abort" and not self._transport.is_closing():
            linger = struct.pack("hh" if sys.platform == "win32" else "ii", 1, 0)
            with suppress(OSError):
                self._socket().setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            self._transport.abort()
        else:
            self._transport.close()

    async def refuse(self, settle_ms: float, h2_code: H2Code | None = None) -> None:
        # Browsers silently retry a request that is reset before any byte of an answer.
        self.inform(100)
        await self.end("reset", settle_ms)

    def upgrade(self) -> Duplex:
        protocol: Any = self._protocol
        side = Side(protocol)
        protocol.set_parser(side)
        return side

    def leave(self) -> web.StreamResponse:
        """Hands the connection back to aiohttp. An unfinished response takes it down."""
        if not self._complete and not self._transport.is_closing():
            self._transport.abort()
        response = _AlreadySent()
        response.reusable = self._complete and self._keep_alive
        return response

    def _send(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)

    async def _drain(self) -> None:
        with suppress(ConnectionError):
            await self._request.writer.drain()

    def _socket(self) -> Any:
        return self._transport.get_extra_info("socket")

    def _unsent(self) -> int:
        """Bytes that the client has yet to take, counting the kernel's where it tells."""
        if self._transport.is_closing():
            return 0
        unsent = self._transport.get_write_buffer_size()
        if sys.platform == "linux":
            with suppress(OSError):
                answer = fcntl.ioctl(self._socket().fileno(), termios.TIOCOUTQ, bytes(4))
                unsent += struct.unpack("i", answer)[0]
        return unsent
