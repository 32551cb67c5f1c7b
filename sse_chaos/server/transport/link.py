"""A connection that the proxy opens, plain or over TLS, as a source of bytes.

Every byte that reached this machine is pushed before the ending, however the connection ended.
The event loop's own transports promise less: they stop reading when a write fails, and their TLS
drops what it has buffered when the peer closes with no close_notify.
"""

import asyncio
import errno
import os
import socket
import ssl
import struct
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, cast

from aiohappyeyeballs import start_connection

from sse_chaos.core.values import Ending
from sse_chaos.server.errors import HttpError
from sse_chaos.server.transport.hosts import Endpoint
from sse_chaos.server.transport.source import Backlog, Discard, Sink
from sse_chaos.server.transport.tls import TlsSession
from sse_chaos.server.transport.upstream_proxy import UpstreamProxy

_CONNECT_SECONDS = 10
_NEXT_ADDRESS_SECONDS = 0.25
_READ = 64 << 10

KERNEL_BUFFER = 256 << 10
THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::")


def bound_kernel_buffers(sock: socket.socket) -> None:
    """They count as a container's memory, and would otherwise grow to megabytes each."""
    with suppress(OSError):
        for option in (socket.SO_RCVBUF, socket.SO_SNDBUF):
            sock.setsockopt(socket.SOL_SOCKET, option, KERNEL_BUFFER // 2)  # Linux doubles it


def linger(resets: bool) -> bytes:
    """The value of `SO_LINGER` with which closing a socket sends a reset, or does not."""
    return struct.pack("hh" if sys.platform == "win32" else "ii", resets, 0)


class Link(asyncio.Protocol):
    """A TCP connection. Its sink is told "clean" for a FIN, and "reset" for any failure."""

    _transport: asyncio.Transport

    def __init__(self) -> None:
        self._sink: Sink = Backlog(self)
        self._paused = False
        self._over = False
        self._writable = asyncio.Event()
        self._writable.set()

    def start(self, sink: Sink) -> None:
        backlog, self._sink = self._sink, sink
        if isinstance(backlog, Backlog):
            backlog.hand_to(sink)

    def stop(self, unread: bytes = b"") -> None:
        """Undoes `start`. The next sink gets `unread` first."""
        self.resume()
        self._sink = Backlog(self)
        if unread:
            self._sink.receive(unread)

    @property
    def idle(self) -> bool:
        """True if it is open, and nothing has come since `stop`."""
        return not self._over and isinstance(self._sink, Backlog) and self._sink.empty

    def pause(self) -> None:
        if not self._paused and not self._transport.is_closing():
            self._paused = True
            self._transport.pause_reading()

    def resume(self) -> None:
        if self._paused and not self._transport.is_closing():
            self._paused = False
            self._transport.resume_reading()

    def close(self) -> None:
        """Closes at once. A polite close would wait for a peer that may never read again."""
        self._sink = Discard()
        self._end("clean")

    def reset(self) -> None:
        with suppress(OSError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger(True))
        self.close()

    def write(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)

    def write_eof(self) -> None:
        if not self._transport.is_closing():
            with suppress(OSError):
                self._transport.write_eof()

    async def drain(self) -> None:
        """Waits until the kernel has all that was written, or the connection is gone."""
        await self._writable.wait()

    @property
    def congested(self) -> bool:
        return not self._writable.is_set()

    def drained(self) -> asyncio.Future[None]:
        return asyncio.create_task(self.drain())

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(0)
        self._socket: Any = transport.get_extra_info("socket")
        bound_kernel_buffers(self._socket)

    def data_received(self, data: bytes) -> None:
        self._sink.receive(data)

    def eof_received(self) -> None:
        # uvloop reports a reset that comes right behind some data as an orderly end.
        error = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        self._end("reset" if error == errno.ECONNRESET else "clean")

    def connection_lost(self, exc: Exception | None) -> None:
        if not self._over:
            # A peer that refuses an upload answers and closes, so a write fails before the read.
            with suppress(OSError), self._socket.dup() as unread:
                unread.setblocking(False)
                while not self._over and (data := unread.recv(_READ)):
                    self.data_received(data)
        # A broken pipe means that the peer's FIN came before its reset.
        self._end("clean" if isinstance(exc, BrokenPipeError) else "reset")

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def _end(self, how: Ending) -> None:
        if not self._over:
            self._over = True
            self._transport.abort()
            self._writable.set()
            self._sink.finish(how)


class TlsLink(Link):
    """A link that does its own TLS, and so decrypts each read at once, paused or not."""

    def __init__(self, context: ssl.SSLContext, host: str) -> None:
        super().__init__()
        self._session = TlsSession(context, None, host)
        # Its result is the error, if the handshake fails.
        self.handshake: asyncio.Future[OSError | None] = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.data_received(b"")  # which starts the handshake

    def write(self, data: bytes) -> None:
        super().write(self._session.encrypt(data))

    def data_received(self, data: bytes) -> None:
        session = self._session
        plain, reply = session.decrypt(data)
        if reply:
            super().write(reply)
        if not self.handshake.done() and (session.established or session.error):
            self.handshake.set_result(None if session.established else session.error)
        if plain:
            self._sink.receive(plain)
        if session.ended:
            self._end("reset" if session.error else "clean")

    def _end(self, how: Ending) -> None:
        if not self.handshake.done():
            self.handshake.set_result(ssl.SSLEOFError())
        super()._end(how)


async def dial(
    far: Endpoint,
    tls: ssl.SSLContext | None = None,
    name: str = "",
    via: UpstreamProxy | None = None,
) -> Link:
    """Connects, or raises a 502 that gives the cause and calls the peer `name`."""
    loop, name = asyncio.get_running_loop(), name or f"the upstream {far.authority()}"
    via = via if via and via.serves(far) else None
    near, near_name = (via.endpoint, via.name) if via else (far, name)
    deadline = loop.time() + _CONNECT_SECONDS
    async with _explained(deadline, near.host, near_name):
        addresses = await loop.getaddrinfo(*near, type=socket.SOCK_STREAM)
        sock = await start_connection(addresses, happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS)
    async with _explained(deadline, far.host, f"{name}, behind {near_name}," if via else name):
        try:
            link = Link() if tls is None else TlsLink(tls, far.host.rstrip("."))
            if via is not None:
                await via.connect(sock, far)
        except BaseException:
            sock.close()
            raise
        await loop.create_connection(lambda: link, sock=sock)
        try:
            if isinstance(link, TlsLink) and (error := await link.handshake):
                raise error
        except BaseException:
            link.close()
            raise
    return link


@asynccontextmanager
async def _explained(deadline: float, host: str, peer: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout_at(deadline):
            yield
    except (OSError, ValueError) as error:
        raise HttpError(502, "upstream_failed", _explain(error, host, peer)) from None


def _explain(error: Exception, host: str, peer: str) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        reason = getattr(error, "verify_message", "not valid")
        return (
            f"{peer} has a certificate that is not trusted ({reason}); use --ca-file or --insecure"
        )
    if isinstance(error, ssl.SSLError):
        return f"{peer} failed the TLS handshake; does it speak plain http?"
    if not isinstance(error, OSError):
        return f"{peer} cannot be reached: its name is not a valid host name"
    if isinstance(error, socket.gaierror):
        return f"{peer} cannot be reached: its name does not resolve ({error.strerror})"
    if isinstance(error, TimeoutError):
        return f"{peer} cannot be reached: no connection within {_CONNECT_SECONDS} s"
    if error.errno in (errno.EMFILE, errno.ENFILE):
        return (
            f"the proxy has too many open files to reach {peer};"
            " a stream takes two, so raise the limit (ulimit -n)"
        )
    cause = os.strerror(error.errno or errno.ECONNREFUSED).lower()
    return f"{peer} cannot be reached: {cause}{_container_hint(host)}"


def _container_hint(host: str) -> str:
    contained = (
        os.environ.get("SSE_CHAOS_IN_CONTAINER")
        or Path("/.dockerenv").exists()
        or Path("/run/.containerenv").exists()
    )
    if not (contained and host in THIS_MACHINE):
        return ""
    return (
        f". In a container, {host} is the container itself: use the service's name,"
        " or host.docker.internal for the machine that runs it"
    )
