"""A listening port, and the connections that it has accepted."""

import asyncio
import errno
import os
import socket

from sse_chaos.server.settings import SetupError
from sse_chaos.server.transport.http_server import Server, http1_server
from sse_chaos.server.transport.messages import Handler

_BACKLOG = 4096


class PortInUseError(SetupError):
    """Another socket already listens on the port."""


class Port:
    """A port that serves one handler until it is closed."""

    def __init__(self, listener: asyncio.Server, server: Server) -> None:
        self._listener = listener
        self._server = server
        address, self.number = listener.sockets[0].getsockname()[:2]
        address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        host = f"[{address}]" if ":" in address else address
        self.url = f"http://{host}:{self.number}"

    async def close(self) -> None:
        """Cuts every connection, which cancels its handler."""
        self._listener.close()
        for connection in self._server.connections:
            if connection.transport is not None:
                connection.transport.abort()
        await self._server.shutdown(0.5)


class Listeners:
    """Opens the ports of one proxy, which all speak the same protocols."""

    def __init__(self, host: str) -> None:
        self._host = host

    async def open(self, port: int, handler: Handler) -> Port:
        """Port 0 is any free one. Raises SetupError."""
        server = http1_server(handler)
        try:
            listener = await asyncio.get_running_loop().create_server(
                server, self._host, port, backlog=_BACKLOG
            )
        except (OSError, UnicodeError) as error:
            in_use = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
            failure = PortInUseError if in_use else SetupError
            raise failure(f"cannot listen on {self._host}:{port}: {_why(error)}") from None
        return Port(listener, server)


def _why(error: OSError | UnicodeError) -> str:
    if isinstance(error, socket.gaierror | UnicodeError):
        return "no such host"
    if error.errno == errno.EADDRINUSE:
        return "the port is already in use; choose another, or 0 for any free one"
    return os.strerror(error.errno).lower() if error.errno else str(error)
