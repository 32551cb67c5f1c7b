"""A listening port, and the connections that it has accepted."""

import asyncio
import errno
import os
import socket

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

    def __init__(self, listener: asyncio.Server, site: Site, clients: set[ClientSocket]) -> None:
        self._listener = listener
        self._site = site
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
        await asyncio.sleep(0)  # a transport reports its end in the loop's next turn
        if self._site.running:
            await asyncio.wait(self._site.running, timeout=_CLOSING_SECONDS)
        for task in self._site.running:
            task.cancel()


class Listeners:
    """Opens the ports of one proxy, which all speak the same protocols."""

    def __init__(self, settings: Settings, certificates: Certificates) -> None:
        self._host = settings.host
        self._http2 = settings.http2
        self._certificates = certificates

    async def open(self, port: int, handler: Handler) -> Port:
        """Port 0 is any free one. Raises SetupError."""
        site = Site(handler, self._certificates, self._http2)
        clients: set[ClientSocket] = set()
        try:
            listener = await asyncio.get_running_loop().create_server(
                lambda: ClientSocket(site.serve, clients), self._host, port, backlog=_BACKLOG
            )
        except (OSError, UnicodeError) as error:
            in_use = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
            failure = PortInUseError if in_use else SetupError
            raise failure(f"cannot listen on {self._host}:{port}: {_why(error)}") from None
        return Port(listener, site, clients)


def _why(error: OSError | UnicodeError) -> str:
    if isinstance(error, socket.gaierror | UnicodeError):
        return "no such host"
    if error.errno == errno.EADDRINUSE:
        return "the port is already in use; choose another, or 0 for any free one"
    return os.strerror(error.errno).lower() if error.errno else str(error)
