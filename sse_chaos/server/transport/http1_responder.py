"""An answer over HTTP/1.1, written exactly as given.

aiohttp's own responses add `Server`, `Date` and `Content-Type`, and write only from a coroutine.
"""

import asyncio
from http import HTTPStatus

from sse_chaos.core.stream.actions import CLEAN, End
from sse_chaos.server.transport.client_socket import ClientSocket
from sse_chaos.server.transport.messages import Duplex, Handler, Headers, Incoming, has_body

_REASONS = {status.value: status.phrase for status in HTTPStatus}
_SIGNS_OF_A_GATEWAY = ("Via", "Forwarded", "X-Forwarded-For", "X-Forwarded-Proto", "X-Real-IP")


class Http1Responder:
    """A `Responder` on one HTTP/1.1 connection. `reused` means that it has served a request."""

    def __init__(
        self, client: ClientSocket, request: Incoming, keep_alive: bool, reused: bool
    ) -> None:
        self.keep_alive = keep_alive
        self.complete = False
        self.intercepted: tuple[str, Handler] | None = None
        self._client = client
        self._request = request
        self._reused = reused
        self._http10 = request.protocol == "HTTP/1.0"
        self._may_chunk, self._fails_with_reset = not self._http10, self._http10
        self._chunked = False
        self._bodiless = False
        self._started = False

    def delimit(self, chunked: bool | None) -> None:
        """Answers as other servers do: with chunks or without, whatever the request's version (or
        with None, as that says), and with a FIN for an abort even where that looks like the end."""
        self._may_chunk = self._may_chunk if chunked is None else chunked
        self._fails_with_reset = False

    def inform(self, status: int, headers: Headers | None = None) -> None:
        if not self._http10:
            self._send_head(status, headers or Headers(), None)

    def start(self, status: int, headers: Headers, reason: str | None = None) -> None:
        """Sends the head. The body is chunked unless the headers give its length."""
        request, self._started = self._request, True
        leaves_http = status == 101 or (request.method == "CONNECT" and 200 <= status < 300)
        self._bodiless = not leaves_http and not has_body(request.method, status)
        if leaves_http:
            self.keep_alive = False
        else:
            if not self._bodiless and "Content-Length" not in headers:
                self._chunked = self._may_chunk
                self.keep_alive &= self._chunked
                # With no chunks, a FIN is how the body ends, so it cannot be how it fails.
                self._client.fail_with_reset(self._fails_with_reset)
            if self._chunked:
                headers["Transfer-Encoding"] = "chunked"
            if not self.keep_alive:
                headers["Connection"] = "close"
            elif self._http10:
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

    async def end(self, end: End = CLEAN, trailers: Headers | None = None) -> None:
        if end.how == "clean":
            self.complete = True
            if self._chunked:
                lines = [f"{name}: {value}\r\n" for name, value in (trailers or {}).items()]
                self._client.write(f"0\r\n{''.join(lines)}\r\n".encode(errors="surrogateescape"))
            return
        resets = end.how in ("reset", "disconnect")  # HTTP/1.1 has no GOAWAY, so that is an abort
        if resets and not self._started and _would_resend(self._request, self._reused):
            self.inform(100)  # a client does not send again what it knows to have arrived
        await self._client.settle(end.settle_ms)
        if resets:
            self._client.reset()
        else:
            self._client.cut()

    def upgrade(self) -> Duplex:
        return self._client

    def intercept(self, host: str, handler: Handler) -> None:
        self.intercepted = (host, handler)


def _would_resend(request: Incoming, reused: bool) -> bool:
    """True if the client may take a bare reset for a stale connection, and silently ask again.

    Many clients do on a connection that they have used before. Browsers do on a new one too, since
    they connect ahead of need. A gateway is left out, because it would pass a 100 on as the answer.
    """
    headers = request.headers
    if any(name in headers for name in _SIGNS_OF_A_GATEWAY):
        return False
    if headers.get("User-Agent", "").startswith("Mozilla/") or "Sec-Fetch-Dest" in headers:
        # A browser says this itself, and a gateway that passes on its request does not.
        said = headers.get("Connection", "") + headers.get("Proxy-Connection", "")
        return "keep-alive" in said.lower()
    return reused and "Upgrade" not in headers
