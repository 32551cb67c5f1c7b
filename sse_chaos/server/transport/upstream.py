"""Talks to upstreams with aiohttp's client, told to change nothing and retry nothing.

Every use of that client's private attributes is here, and each has a test.
"""

import asyncio
import errno
import os
import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import HttpProcessingError
from yarl import URL

from sse_chaos.core.stream.inbox import SLICE
from sse_chaos.server.errors import HttpError
from sse_chaos.server.settings import Settings, SetupError, Upstream
from sse_chaos.server.transport.messages import MAX_HEADER, MAX_HEADERS, Headers
from sse_chaos.server.transport.source import BrokenSourceError, Chunks

Offer = Callable[[bytes], bool]  # says whether it took the bytes

_CONNECT_SECONDS = 10
# Shorter than any server's own, so that no request meets a connection as the upstream closes it.
_KEEP_ALIVE_SECONDS = 1
_READ_BUFFER = 128 << 10
_NEVER_FULL = 4 << 20  # more than one read, so that `_Body` alone decides when the upstream waits
_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError, ValueError)


def _tls(settings: Settings) -> ssl.SSLContext | bool:
    """Not aiohttp's own context, which the command line leaves with no certificates."""
    https = any(upstream.scheme == "https" for upstream in settings.upstreams)
    if settings.insecure or not (https or settings.ca_file):
        return not settings.insecure
    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    try:
        if settings.ca_file is not None:
            context.load_verify_locations(settings.ca_file)
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise SetupError(f"cannot use --ca-file {settings.ca_file}: {cause}") from None
    return context


class _Body(aiohttp.StreamReader):
    """aiohttp's reader, less its accounts of each HTTP chunk, which cost more than all the rest of
    an event's way through the proxy. It is told of each read of the socket instead."""

    __slots__ = ()

    # `tuple()` does nothing, faster than any function written in Python.
    begin_http_chunk_receiving = end_http_chunk_receiving = staticmethod(tuple)  # type: ignore[assignment]

    def feed_data(self, data: bytes, size: int = 0) -> bool:
        self._buffer.append(data)
        return False

    def after_read(self, size: int, offer: Offer | None) -> None:
        if not self._buffer or self._eof:
            return
        if self._waiter is not None and not self._waiter.done():
            if offer is not None and size < SLICE and offer(b"".join(self._buffer)):
                self._buffer.clear()
                return
            self._waiter.set_result(None)
        self._size += size
        if self._size > _READ_BUFFER:
            self._protocol._pause_reading_for_buffer()

    def _read_nowait(self, n: int) -> bytes:
        """Always all of it."""
        data = b"".join(self._buffer)
        self._buffer.clear()
        self._size = 0
        if self._protocol._buffer_paused and not self._eof:
            self._protocol._resume_reading_for_buffer()
        return data


class _Connection(ResponseHandler):
    offer: Offer | None = None  # for the response at hand

    def data_received(self, data: bytes) -> None:
        """The head goes in alone, or bad chunking in the same read would take it down too."""
        if self._payload is None or self._payload.is_eof():
            head, blank_line, rest = data.partition(b"\r\n\r\n")
            if rest and not self.upgraded:
                self._parse(head + blank_line)
                data = rest
        self._parse(data)

    def _parse(self, data: bytes) -> None:
        super().data_received(data)
        body = self._payload
        if type(body) is aiohttp.StreamReader and self._payload_parser is None:
            self.offer = None
            body.__class__ = _Body  # the parser cannot be given another class to make
        if isinstance(body, _Body):
            body.after_read(len(data), self.offer)

    def connection_lost(self, exc: BaseException | None) -> None:
        """A body with no length ends with its connection, but a reset is no proper end."""
        body = self._payload
        if exc is not None and isinstance(body, _Body) and not body.is_eof():
            body.set_exception(aiohttp.ClientPayloadError("the connection was reset"))
        super().connection_lost(exc)

    def close(self) -> None:
        """A polite close would stay open until the upstream read the rest of an upload, or
        answered TLS's goodbye. Only a WebSocket's last bytes are worth that wait."""
        if self.upgraded:
            super().close()
        else:
            self.abort()


class Upstreams:
    def __init__(self, settings: Settings) -> None:
        self.all = tuple(sorted(settings.upstreams, key=lambda u: -len(u.prefix)))
        prefixes = [upstream.prefix or "/" for upstream in self.all]
        if repeated := [prefix for prefix in prefixes if prefixes.count(prefix) > 1]:
            raise SetupError(f"two upstreams serve {repeated[0]}; give each its own /PREFIX=URL")
        connector = aiohttp.TCPConnector(
            limit=0,
            ssl=_tls(settings),
            keepalive_timeout=_KEEP_ALIVE_SECONDS,
            ttl_dns_cache=1,  # a restarted container comes back at another address
        )
        connection: type[ResponseHandler] = _Connection
        connector._factory = partial(connection, loop=asyncio.get_running_loop())
        self._session = aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            read_bufsize=_NEVER_FULL,
            max_line_size=MAX_HEADER,
            max_field_size=MAX_HEADER,
            max_headers=MAX_HEADERS,
        )
        self._session._retry_connection = False  # or a GET is sent again after a disconnect

    def serving(self, path: str) -> Upstream | None:
        return next((upstream for upstream in self.all if upstream.serves(path)), None)

    async def send(
        self,
        upstream: Upstream,
        method: str,
        target: str,
        headers: Headers,
        body: AsyncIterator[bytes] | None,
    ) -> aiohttp.ClientResponse:
        # All of the target goes in as the path, the one part that yarl then leaves alone.
        path = upstream.base_path + (target if target != "*" else "/")
        url = URL.build(
            scheme=upstream.scheme, authority=upstream.authority, path=path, encoded=True
        )
        try:
            return await self._session.request(
                method, url, headers=headers, data=body, allow_redirects=False
            )
        except _FAILURES as error:
            raise _refusal(upstream, url, error) from None

    async def close(self) -> None:
        await self._session.close()


@contextmanager
def offering(response: aiohttp.ClientResponse, offer: Offer) -> Iterator[None]:
    """Offers each small read that `body_of` is waiting for, which saves waking its task."""
    protocol = None if response.connection is None else response.connection.protocol
    if not isinstance(protocol, _Connection):
        yield
        return
    protocol.offer = offer
    try:
        yield
    finally:
        if protocol.offer is offer:
            protocol.offer = None


async def body_of(response: aiohttp.ClientResponse) -> Chunks:
    """Every byte that the upstream sent, even if it then died."""
    content = response.content
    try:
        with _failing_with_its_connection(response):
            while data := await content.readany():
                yield data
    except (*_FAILURES, RuntimeError) as error:
        # readany() raises before it returns what it has buffered.
        if rest := content._read_nowait(-1):
            yield rest
        raise BrokenSourceError(str(error)) from None
    finally:
        response.close()


@contextmanager
def _failing_with_its_connection(response: aiohttp.ClientResponse) -> Iterator[None]:
    """After bad chunking aiohttp closes the connection, but leaves the body's reader waiting."""
    content = response.content

    def fail(_: object = None) -> None:
        if not content.is_eof() and content.exception() is None:
            content.set_exception(aiohttp.ClientPayloadError("the body is not valid HTTP"))

    protocol = None if response.connection is None else response.connection.protocol
    closed = None if protocol is None else protocol.closed
    if closed is None:
        fail()
        yield
        return
    # The future outlives this response, and asyncio complains of a failure that nobody reads.
    closed.remove_done_callback(_read_failure)
    closed.add_done_callback(_read_failure)
    closed.add_done_callback(fail)
    try:
        yield
    finally:
        closed.remove_done_callback(fail)


def _read_failure(future: asyncio.Future[None]) -> None:
    if not future.cancelled():
        future.exception()


def _refusal(upstream: Upstream, url: URL, error: Exception) -> HttpError:
    if isinstance(error.__cause__, HttpError):
        return error.__cause__  # the client's own body failed
    if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
        message = (
            f"the proxy has too many open files to reach the upstream {upstream.url};"
            " a stream takes two, so raise the limit (ulimit -n)"
        )
    else:
        message = f"the upstream {upstream.url} {_cause(error)}{_container_hint(url, error)}"
    return HttpError(502, "upstream_failed", message)


def _cause(error: Exception) -> str:
    """Never the error's own text, which can hold the URL and so its secrets."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        reason = getattr(error.certificate_error, "verify_message", "not valid")
        return f"has a certificate that is not trusted ({reason}); use --ca-file or --insecure"
    if isinstance(error, aiohttp.ClientSSLError):
        return "failed the TLS handshake; does it speak plain http?"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return f"cannot be reached: its name does not resolve ({error.strerror})"
    if isinstance(error, TimeoutError):
        return f"cannot be reached: no connection within {_CONNECT_SECONDS} s"
    if isinstance(error, aiohttp.ClientConnectorError):
        code = error.errno or errno.ECONNREFUSED
        return f"cannot be reached: {os.strerror(code).lower()}"
    if isinstance(error, aiohttp.ClientConnectionError | OSError):
        return "closed the connection without an answer"
    if isinstance(error, aiohttp.ClientResponseError | HttpProcessingError):
        return "sent an answer that is not valid HTTP"
    return f"could not be sent this request ({type(error).__name__})"


def _container_hint(url: URL, error: Exception) -> str:
    local = url.host in ("localhost", "127.0.0.1", "::1", "0.0.0.0")
    contained = (
        os.environ.get("SSE_CHAOS_IN_CONTAINER")
        or Path("/.dockerenv").exists()
        or Path("/run/.containerenv").exists()
    )
    if not (local and contained and isinstance(error, aiohttp.ClientConnectorError)):
        return ""
    return (
        f". In a container, {url.host} is the container itself: use the service's name,"
        " or host.docker.internal for the machine that runs it"
    )
