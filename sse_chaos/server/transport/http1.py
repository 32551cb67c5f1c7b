"""HTTP/1.1 on one connection: aiohttp's server, with a second parser that reads along.

aiohttp has no public way to tell two things, which that parser sees: that a body has turned out
not to be HTTP, and where the bytes after an upgrade or a CONNECT begin.
"""

import asyncio
import logging
import re
from typing import TYPE_CHECKING, Any

import httptools
from aiohttp import StreamReader, web
from aiohttp.http import HttpProcessingError

from sse_chaos.server.transport.client_socket import ClientSocket
from sse_chaos.server.transport.http1_responder import Http1Responder
from sse_chaos.server.transport.messages import (
    MAX_HEADER,
    MAX_HEADERS,
    BadBodyError,
    Duplex,
    Handler,
    Headers,
    Incoming,
)

if TYPE_CHECKING:
    from sse_chaos.server.transport.site import Site

_ABSOLUTE_FORM = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*://[^/?#]*")
_BUFFER = 256 << 10
_BAD_REQUEST = b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
_CLIENTS_FAULTS = (HttpProcessingError, web.RequestPayloadError, ConnectionError)

# A client's malformed request is answered with a 400, and is no reason for a traceback.
_logger = logging.getLogger("sse_chaos.http")
_logger.addFilter(
    lambda record: not (record.exc_info and isinstance(record.exc_info[1], _CLIENTS_FAULTS))
)


class Http1Connection:
    """Gives each request on a connection to its site's handler, one after the other."""

    def __init__(self, site: "Site", client: ClientSocket) -> None:
        self.client = client
        self._site = site
        self._parser: httptools.HttpRequestParser | None = _new_parser()  # None after an error
        self._body: StreamReader | None = None  # of the request being handled
        self._held: bytearray | None = None  # what follows a request that may leave HTTP
        self._upgraded: _Upgraded | None = None
        self._transport = _LentTransport(client)
        self._aiohttp = web.Server(
            self._handle,
            request_factory=self._new_request,
            handler_cancellation=True,  # or an idle handler outlives its client
            auto_decompress=False,
            tcp_keepalive=False,
            access_log=None,
            logger=_logger,
            max_line_size=MAX_HEADER,
            max_field_size=MAX_HEADER,
            max_headers=MAX_HEADERS,
        )()
        self._aiohttp.connection_made(self._transport)

    def data_received(self, data: bytes) -> None:
        if self._upgraded is not None:
            self._upgraded.reader.feed_data(data)
        elif self._held is not None:
            self._held += data
            if len(self._held) > _BUFFER:
                self._transport.pause_reading()
        else:
            self._parse(data)

    def connection_lost(self) -> None:
        if self._upgraded is not None:
            self._upgraded.reader.feed_eof()
        self._aiohttp.connection_lost(None)

    def upgrade(self) -> Duplex:
        self._upgraded = _Upgraded(self.client, self._transport, self._take_held())
        return self._upgraded

    def intercept(self, host: str, handler: Handler) -> None:
        held = self._take_held()
        self._transport.take_back()
        self._aiohttp.connection_lost(None)
        if not self.client.transport.is_closing():
            self._site.posing_as(host, handler).serve(self.client, held)

    def _parse(self, data: bytes) -> None:
        try:
            if self._parser is not None:
                self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            end = upgrade.args[0]
            data, self._held = data[:end], bytearray(data[end:])
        except httptools.HttpParserError:
            self._parser = None
        try:
            self._aiohttp.data_received(data)
        except ValueError:  # some releases let a bad URL's error out
            self._reject()
        self._fail_body_if_broken()

    def _fail_body_if_broken(self) -> None:
        """aiohttp queues its own error behind the request, whose handler would wait for ever."""
        if self._parser is None and self._body is not None and not self._body.is_eof():
            self._body.set_exception(web.RequestPayloadError("the body is not valid HTTP"))

    def _take_held(self) -> bytes:
        held, self._held = self._held or b"", None
        if len(held) > _BUFFER:
            self._transport.resume_reading()
        return bytes(held)

    def _stay_in_http(self, headers: Headers) -> None:
        """The parser has stopped at the head of an upgrade, so a new one takes up at its body."""
        chunked = "Transfer-Encoding" in headers
        length = headers.get("Content-Length", 0)
        framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {length}"
        self._parser = _new_parser()
        self._parser.feed_data(f"POST / HTTP/1.1\r\n{framing}\r\n\r\n".encode())
        self._parse(self._take_held())

    def _reject(self) -> None:
        if self._body is None:
            self.client.write(_BAD_REQUEST)
        self.client.close()

    def _new_request(self, *parts: Any) -> web.BaseRequest:
        try:
            return web.BaseRequest(*parts, loop=asyncio.get_running_loop())  # type: ignore[misc]
        except ValueError:  # a bad host or port in the target, which would leave the client waiting
            self._reject()
            raise asyncio.CancelledError from None

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        self.client.stop_waiting_for_client()
        if len(request.headers) > MAX_HEADERS:  # older releases do not count them
            self._reject()
            raise ConnectionAbortedError
        incoming = self._incoming(request)
        responder = Http1Responder(self, request)
        asks_to_upgrade = "Upgrade" in request.headers
        if asks_to_upgrade and self._held is not None and incoming.body is not None:
            self._stay_in_http(incoming.headers)  # such as `Upgrade: h2c` on a POST
        self._body = request.content
        self._fail_body_if_broken()
        try:
            await self._site.handle(incoming, responder)
        finally:
            self._body = None
            response = responder.leave()
        if request.method == "CONNECT":
            self._transport.close()  # what follows a refused one was meant for another host
        elif asks_to_upgrade and self._held is not None and incoming.body is None:
            self._stay_in_http(Headers())
        return response

    def _incoming(self, request: web.BaseRequest) -> Incoming:
        target, proxy_target = request.raw_path, None
        connects = request.method == "CONNECT"
        if connects:
            proxy_target = target
        elif absolute := _ABSOLUTE_FORM.match(target):
            proxy_target, target = absolute[0], target[absolute.end() :]
        return Incoming(
            method=request.method,
            scheme=self._site.scheme,
            authority=request.headers.get("Host", ""),
            target=target if target.startswith("/") or target == "*" else "/" + target,
            headers=_as_sent(request),
            body=_Body(request.content) if request.body_exists and not connects else None,
            peer=self.client.peer,
            protocol=f"HTTP/{request.version.major}.{request.version.minor}",
            connection=self.client.connection,
            proxy_target=proxy_target,
        )


def _as_sent(request: web.BaseRequest) -> Headers:
    """In `request.headers`, aiohttp respells the names that it knows, such as `accept`."""
    return Headers(
        (name.decode("latin-1"), value.strip(b" \t").decode(errors="surrogateescape"))
        for name, value in request.raw_headers
    )


def _new_parser() -> httptools.HttpRequestParser:
    no_callbacks: Any = None
    return httptools.HttpRequestParser(no_callbacks)


class _LentTransport(asyncio.Transport):
    """The client's socket as aiohttp sees it: under any TLS, and only until it is taken back."""

    def __init__(self, client: ClientSocket) -> None:
        super().__init__()
        self._client = client
        self._lent = True

    def take_back(self) -> None:
        self._lent = False

    def is_closing(self) -> bool:
        return not self._lent or self._client.transport.is_closing()

    def write(self, data: "bytes | bytearray | memoryview[Any]") -> None:
        if self._lent:
            self._client.write(bytes(data))

    def close(self) -> None:
        if self._lent:
            self._client.close()

    def pause_reading(self) -> None:
        if not self.is_closing():
            self._client.transport.pause_reading()

    def resume_reading(self) -> None:
        if not self.is_closing():
            self._client.transport.resume_reading()


class _Body:
    def __init__(self, content: StreamReader) -> None:
        self._content = content

    async def read(self) -> bytes:
        try:
            return await self._content.readany()
        except _CLIENTS_FAULTS as error:
            raise BadBodyError from error


class _Upgraded:
    """A `Duplex` on a client's socket."""

    def __init__(
        self, client: ClientSocket, transport: asyncio.Transport, first_bytes: bytes
    ) -> None:
        self._client = client
        self.reader = asyncio.StreamReader(_BUFFER)
        self.reader.set_transport(transport)
        self.reader.feed_data(first_bytes)
        if transport.is_closing():
            self.reader.feed_eof()

    async def read(self) -> bytes:
        return await self.reader.read(_BUFFER)

    async def write(self, data: bytes) -> None:
        self._client.write(data)
        await self._client.drain()
