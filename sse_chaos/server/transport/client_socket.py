"""A client's connection as plain bytes, under whatever TLS it has, and the ways to end it.

One task serves the connection, and is cancelled when the connection is lost.
"""

import asyncio
import logging
import socket
import struct
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import lru_cache
from math import inf
from typing import Any, cast

from sse_chaos.core.budget import Budget, Share, Use
from sse_chaos.server.transport.link import KERNEL_BUFFER, bound_kernel_buffers, linger
from sse_chaos.server.transport.messages import ClientConnection, Headers, Incoming
from sse_chaos.server.transport.tls import TlsSession

if sys.platform == "linux":
    import fcntl
    import termios

SILENT_SECONDS = 30.0
LINGER_SECONDS = 10  # for the rest of an upload that has been answered already
MOST_WAIT_TO_LEAVE = 2.0
_OPENED_FOR_IT = 0.25  # seconds; a connection that is silent for longer was opened in reserve
_READ_AHEAD = 256 << 10

# What a connection is taken to cost in memory, besides the bytes that it is seen to hold.
_OWN_COST = 16 << 10
_TLS_COST = 48 << 10

logger = logging.getLogger("sse_chaos.http")


@lru_cache(1)
def _warn_of_memory(minute: int) -> None:
    """The cache makes it say this once a minute."""
    logger.warning("a client's connection was reset for lack of memory; raise --max-memory")


class ClientSocket(asyncio.Protocol):
    """One accepted connection. It is in `all_open` until its task has ended."""

    transport: asyncio.Transport

    def __init__(
        self,
        serve: Callable[["ClientSocket"], Awaitable[None]],
        all_open: dict["ClientSocket", asyncio.Task[None]],
        budget: Budget,
    ) -> None:
        self.received = bytearray()  # plain bytes that have not been taken yet
        self.congested = False
        self._connection = ClientConnection()
        self._opened = time.monotonic()  # until its first request
        self._serve = serve
        self._all_open = all_open
        self._share = Share(budget, Use.NEEDED, self._out_of_memory)
        self._held = 0
        self._sessions: list[TlsSession] = []  # innermost first; a CONNECT over TLS can make two
        self._written = 0
        self._lost = self._paused = self._resets = False
        self._readable = asyncio.Event()
        self._writable = asyncio.Event()
        self._silence: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._peer: str | None = (transport.get_extra_info("peername") or [None])[0]
        if not self._share.ask(_OWN_COST):
            self._out_of_memory()
            return
        self._set_option(socket.SO_KEEPALIVE, 1)
        bound_kernel_buffers(self._socket())
        self._all_open[self] = task = asyncio.create_task(self._run())
        task.add_done_callback(lambda _: self._all_open.pop(self))

    def data_received(self, data: bytes) -> None:
        self._decrypt(data, len(self._sessions))

    def connection_lost(self, exc: Exception | None) -> None:
        self._lost = True
        self._share.close()
        if task := self._all_open.get(self):
            task.cancel()
        self._readable.set()
        self.stop_waiting_for_client()
        self.resume_writing()
        for session in self._sessions:
            session.client_left()

    def pause_writing(self) -> None:
        self.congested = True
        self._writable.clear()
        self._count()

    def resume_writing(self) -> None:
        self.congested = False
        self._writable.set()
        self._count()

    def hold(self, growth: int) -> None:
        """Counts bytes that the protocol has begun to keep for this client, or has let go."""
        self._held += growth
        self._count()

    def wait_for_client(self) -> None:
        """Drops the client unless `stop_waiting_for_client` is called in time."""
        self._silence = asyncio.get_running_loop().call_later(SILENT_SECONDS, self.transport.abort)

    def stop_waiting_for_client(self) -> None:
        if self._silence is not None:
            self._silence.cancel()
            self._silence = None

    def start_tls(self, session: TlsSession) -> None:
        """The session begins with the bytes that have not been taken."""
        self._sessions.insert(0, session)
        self._decrypt(self.take(), 1)

    def incoming(self, method: str, scheme: str, target: str, protocol: str) -> Incoming:
        """A request on this connection, with no headers or body yet."""
        peer, connection = self._peer, self._connection
        now = time.monotonic()
        begun, self._opened = self._opened if now - self._opened < _OPENED_FOR_IT else now, -inf
        return Incoming(
            method, scheme, "", target, Headers(), None, peer, protocol, None, connection, begun
        )

    async def more(self) -> bool:
        """Waits until `received` has grown. False if the connection is lost instead."""
        size = len(self.received)
        self._pause(False)
        while len(self.received) == size and not self._lost:
            self._readable.clear()
            await self._readable.wait()
        return len(self.received) > size

    def take(self, size: int | None = None) -> bytes:
        """Removes so many bytes from the start of `received`. Default: all of them."""
        data = bytes(memoryview(self.received)[:size])
        del self.received[:size]
        self._pause(len(self.received) > _READ_AHEAD)
        return data

    async def read(self) -> bytes:
        """The next bytes, or b"" once the connection is lost and all have been taken."""
        if not self.received:
            await self.more()
        return self.take()

    def write(self, data: bytes, depth: int = 0) -> None:
        """Sends `data`, which the innermost `depth` sessions have already encrypted.

        Bytes for a client that has left are dropped.
        """
        if data and not self.transport.is_closing():
            for session in self._sessions[depth:] if depth else self._sessions:
                data = session.encrypt(data)
            self._written += len(data)
            self.transport.write(data)
            if self.congested:
                self._count()

    async def drain(self) -> None:
        """Waits while the client is behind."""
        if self.congested:
            await self._writable.wait()

    async def settle(self, settle_ms: float) -> None:
        """Waits until what was written has left, and then `settle_ms` more.

        Clients throw away bytes that arrive in the same instant as a failure.
        """
        written, deadline = self._written, time.monotonic() + MOST_WAIT_TO_LEAVE
        while self._unsent() > self._written - written and time.monotonic() < deadline:
            await asyncio.sleep(0.005)
        await asyncio.sleep(settle_ms / 1000)

    def close(self) -> None:
        """A proper end, after all that was written."""
        self._say_goodbye()
        self.transport.close()

    async def hang_up(self) -> None:
        """A proper end for a client that may still be sending.

        Closing on unread bytes would send a reset, which could overtake the answer.
        """
        self._say_goodbye()
        with suppress(OSError, TimeoutError):
            if not self.transport.is_closing():
                self.transport.write_eof()
            async with asyncio.timeout(LINGER_SECONDS):
                while await self.read():
                    pass
        self.transport.close()

    def cut(self) -> None:
        """A FIN after all that was written, with no goodbye in TLS, as when a server dies."""
        self.transport.close()

    def reset(self) -> None:
        self.fail_with_reset()
        self.transport.abort()

    def fail_with_reset(self, resets: bool = True) -> None:
        """From now on, every end but a proper one is a reset, the death of this process too."""
        if resets != self._resets and not self.transport.is_closing():
            self._resets = resets
            self._set_option(socket.SO_LINGER, linger(resets))

    async def _run(self) -> None:
        try:
            await self._serve(self)
        except Exception:
            logger.exception("a request could not be answered")
        finally:  # a handler may also be cancelled from above, as by its scope's reset
            if not self.transport.is_closing():
                self.transport.abort()  # its last answer is unfinished
        await asyncio.Future()  # a connection that is closing may have bytes left to send

    def _say_goodbye(self) -> None:
        self.fail_with_reset(False)
        for depth, session in enumerate(self._sessions, 1):
            self.write(session.close(), depth)
            session.client_left()
        self._sessions = []

    def _pause(self, paused: bool) -> None:
        if paused != self._paused and not self.transport.is_closing():
            self._paused = paused
            (self.transport.pause_reading if paused else self.transport.resume_reading)()
        self._count()

    def _count(self) -> None:
        if not self._lost:
            held = len(self.received) + self._held + self.transport.get_write_buffer_size()
            in_kernel = KERNEL_BUFFER * (self._paused + self.congested)
            self._share.resize(_OWN_COST + _TLS_COST * len(self._sessions) + held + in_kernel)

    def _out_of_memory(self) -> None:
        _warn_of_memory(int(time.monotonic() // 60))
        self._connection.starved = True
        self.reset()

    def _decrypt(self, data: bytes, depth: int) -> None:
        """`data` is under the innermost `depth` sessions."""
        ended = False
        for place in reversed(range(depth)):
            session = self._sessions[place]
            data, reply = session.decrypt(data)
            self.write(reply, place + 1)
            ended |= session.ended
        if data:
            self.received += data
            self._readable.set()
            self._pause(len(self.received) > _READ_AHEAD)
        if ended:
            self.close()

    def _socket(self) -> Any:
        return self.transport.get_extra_info("socket")

    def _set_option(self, option: int, value: int | bytes) -> None:
        with suppress(OSError):
            self._socket().setsockopt(socket.SOL_SOCKET, option, value)

    def _unsent(self) -> int:
        """Bytes that the client has yet to take, counting the kernel's where it tells."""
        if self.transport.is_closing():
            return 0
        unsent = self.transport.get_write_buffer_size()
        if sys.platform == "linux":
            with suppress(OSError):
                answer = fcntl.ioctl(self._socket().fileno(), termios.TIOCOUTQ, bytes(4))
                unsent += struct.unpack("i", answer)[0]
        return unsent
