"""A listening port, and the connections that it has accepted."""

import asyncio
import errno
import os
import socket
from dataclasses import dataclass
from functools import partial

from sse_chaos.core.budget import Budget
from sse_chaos.server.settings import Settings, SetupError
from sse_chaos.server.transport.certificates import Certificates
from sse_chaos.server.transport.client_socket import ClientSocket
from sse_chaos.server.transport.messages import Handler
from sse_chaos.server.transport.site import Site

_BACKLOG = 4096
_CLOSING_SECONDS = 0.5


class PortInUseError(SetupError):
    """Another socket already listens on the port."""


class Port:
    """A port that serves one handler until it is closed."""

    def __init__(
        self, listener: asyncio.Server, clients: dict[ClientSocket, asyncio.Task[None]]
    ) -> None:
        self._listener = listener
        self._clients = clients
        address, self.number = listener.sockets[0].getsockname()[:2]
        address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        host = f"[{address}]" if ":" in address else address
        self.url = f"http://{host}:{self.number}"

    async def close(self) -> None:
        """Cuts every connection, which cancels its handler."""
        self._listener.close()
        for client in list(self._clients):
            client.transport.abort()
        if self._clients:
            await asyncio.wait(self._clients.values(), timeout=_CLOSING_SECONDS)
        for task in self._clients.values():
            task.cancel()


@dataclass
class Listeners:
    """Opens the ports of one proxy, which all speak the same protocols."""

    settings: Settings
    certificates: Certificates
    budget: Budget

    async def open(self, port: int, handler: Handler) -> Port:
        """Port 0 is any free one. Raises SetupError."""
        host, site = self.settings.host, Site(handler, self.certificates, self.settings.http2)
        clients: dict[ClientSocket, asyncio.Task[None]] = {}
        accept = partial(ClientSocket, site.serve, clients, self.budget)
        try:
            listener = await asyncio.get_running_loop().create_server(
                accept, host, port, backlog=_BACKLOG
            )
        except (OSError, UnicodeError) as error:
            in_use = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
            failure = PortInUseError if in_use else SetupError
            raise failure(f"cannot listen on {host}:{port}: {_why(error)}") from None
        return Port(listener, clients)


def _why(error: OSError | UnicodeError) -> str:
    if isinstance(error, socket.gaierror | UnicodeError):
        return "no such host"
    if error.errno == errno.EADDRINUSE:
        return "the port is already in use; choose another, or 0 for any free one"
    return os.strerror(error.errno).lower() if error.errno else str(error)
