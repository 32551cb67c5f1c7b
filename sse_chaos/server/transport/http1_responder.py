"""An answer over HTTP/1.1, written exactly as given.

aiohttp's own responses add `Server`, `Date` and `Content-Type`, and write only from a coroutine.
"""

import asyncio
from http import HTTPStatus
from typing import TYPE_CHECKING

from aiohttp import HttpVersion11, web

from sse_chaos.core.values import Ending, H2Code
from sse_chaos.server.transport.messages import Duplex, Handler, Headers, has_body

if TYPE_CHECKING:
    from sse_chaos.server.transport.http1 import Http1Connection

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

    def __init__(self, connection: "Http1Connection", request: web.BaseRequest) -> None:
        self._connection = connection
        self._client = connection.client
        self._request = request
        self._keep_alive = request.keep_alive and request.method != "CONNECT"
        self._chunked = False
        self._bodiless = False
        self._started = False
        self._complete = False

    def inform(self, status: int, headers: Headers | None = None) -> None:
        if self._request.version >= HttpVersion11:
            self._send_head(status, headers or Headers(), None)

    def start(self, status: int, headers: Headers, reason: str | None = None) -> None:
        """Sends the head. The body is chunked unless the headers give its length."""
        request, self._started = self._request, True
        leaves_http = status == 101 or (request.method == "CONNECT" and 200 <= status < 300)
        self._bodiless = not leaves_http and not has_body(request.method, status)
        if leaves_http:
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
        lines = [f"HTTP/1.1 {status} {_REASONS.get(status, '') if reason is None else reason}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        self._client.write("\r\n".join([*lines, "\r\n"]).encode(errors="surrogateescape"))

    def write(self, data: bytes) -> None:
        if data and not self._bodiless:
            self._client.write(b"%x\r\n%b\r\n" % (len(data), data) if self._chunked else data)

    @property
    def congested(self) -> bool:
        return self._client.congested

    def drained(self) -> asyncio.Future[None]:
        return asyncio.create_task(self._client.drain())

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
                self._client.write(f"0\r\n{''.join(lines)}\r\n".encode(errors="surrogateescape"))
            return
        if how != "abort" and not self._started:
            self.inform(100)  # browsers silently retry a request that is reset before any byte
        await self._client.settle(settle_ms)
        if how == "abort":
            self._client.cut()
        else:
            self._client.reset()

    def upgrade(self) -> Duplex:
        return self._connection.upgrade()

    def intercept(self, host: str, handler: Handler) -> None:
        self._complete = True
        self._connection.intercept(host, handler)

    def leave(self) -> web.StreamResponse:
        """Hands the connection back to aiohttp. An unfinished response takes it down."""
        if not self._complete and not self._client.transport.is_closing():
            self._client.transport.abort()
        response = _AlreadySent()
        response.reusable = self._complete and self._keep_alive
        return response
