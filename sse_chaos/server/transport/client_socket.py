"""A client's connection as plain bytes, under whatever TLS it has, and the ways to end it."""

import asyncio
import socket
import struct
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol, cast

from sse_chaos.server.transport.messages import ClientConnection
from sse_chaos.server.transport.tls import TlsSession

if sys.platform == "linux":
    import fcntl
    import termios

SILENT_SECONDS = 30.0
MOST_WAIT_TO_LEAVE = 2.0


class Receiver(Protocol):
    """Speaks one protocol on a `ClientSocket`."""

    def data_received(self, data: bytes) -> None: ...

    def connection_lost(self) -> None: ...


class ClientSocket(asyncio.Protocol):
    """One accepted connection. Its `receiver` changes as the client shows what it speaks."""

    receiver: Receiver
    transport: asyncio.Transport

    def __init__(self, on_open: Callable[["ClientSocket"], None], all_open: set["ClientSocket"]):
        self.connection = ClientConnection()
        self.congested = False
        self._on_open = on_open
        self._all_open = all_open
        self._sessions: list[TlsSession] = []  # innermost first; a CONNECT over TLS can make two
        self._written = 0
        self._writable = asyncio.Event()
        self._silence: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.peer: str | None = (transport.get_extra_info("peername") or [None])[0]
        self._set_option(socket.SO_KEEPALIVE, 1)
        self._all_open.add(self)
        self._on_open(self)

    def data_received(self, data: bytes) -> None:
        self._decrypt(data, len(self._sessions))

    def connection_lost(self, exc: Exception | None) -> None:
        self._all_open.discard(self)
        self.stop_waiting_for_client()
        self.resume_writing()
        for session in self._sessions:
            session.client_left()
        self.receiver.connection_lost()
        del self.receiver  # it points back here, and a cycle would outlive the connection

    def pause_writing(self) -> None:
        self.congested = True
        self._writable.clear()

    def resume_writing(self) -> None:
        self.congested = False
        self._writable.set()

    def wait_for_client(self) -> None:
        """Drops the client unless `stop_waiting_for_client` is called in time."""
        self._silence = asyncio.get_running_loop().call_later(SILENT_SECONDS, self.transport.abort)

    def stop_waiting_for_client(self) -> None:
        if self._silence is not None:
            self._silence.cancel()
            self._silence = None

    def start_tls(self, session: TlsSession, first_bytes: bytes) -> None:
        self._sessions.insert(0, session)
        self._decrypt(first_bytes, 1)

    def write(self, data: bytes, depth: int = 0) -> None:
        """Sends `data`, which the innermost `depth` sessions have already encrypted.

        Bytes for a client that has left are dropped.
        """
        if data and not self.transport.is_closing():
            for session in self._sessions[depth:] if depth else self._sessions:
                data = session.encrypt(data)
            self._written += len(data)
            self.transport.write(data)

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
        if not self.transport.is_closing():
            for depth, session in enumerate(self._sessions, 1):
                self.write(session.close(), depth)
            self.transport.close()

    def cut(self) -> None:
        """A FIN after all that was written, with no goodbye in TLS, as when a server dies."""
        self.transport.close()

    def reset(self) -> None:
        if not self.transport.is_closing():
            linger = struct.pack("hh" if sys.platform == "win32" else "ii", 1, 0)
            self._set_option(socket.SO_LINGER, linger)
        self.transport.abort()

    def _decrypt(self, data: bytes, depth: int) -> None:
        """`data` is under the innermost `depth` sessions."""
        ended = False
        for place in reversed(range(depth)):
            session = self._sessions[place]
            data, reply = session.decrypt(data)
            self.write(reply, place + 1)
            ended |= session.ended
        if data:
            self.receiver.data_received(data)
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
