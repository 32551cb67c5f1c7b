"""Listens on a port, and serves each client in the protocol that its first bytes show."""

import asyncio
import errno
import os
import socket
from dataclasses import dataclass, replace
from functools import partial

from sse_chaos.core.budget import Budget
from sse_chaos.server.errors import HttpError
from sse_chaos.server.settings import Settings, SetupError
from sse_chaos.server.transport import http1
from sse_chaos.server.transport.certificates import Certificates
from sse_chaos.server.transport.client_socket import ClientSocket, logger
from sse_chaos.server.transport.hosts import Endpoint
from sse_chaos.server.transport.messages import Handler, Incoming, Responder
from sse_chaos.server.transport.reply import Reply

_TLS_HANDSHAKE = b"\x16"
_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n"
_BACKLOG = 4096
_CLOSING_SECONDS = 0.5


class PortInUseError(SetupError):
    """Another socket already listens on the port."""


class Port:
    """A port that serves one site until it is closed."""

    def __init__(
        self, listener: asyncio.Server, clients: dict[ClientSocket, asyncio.Task[None]]
    ) -> None:
        self._listener = listener
        self._clients = clients
        address, self.number = listener.sockets[0].getsockname()[:2]
        self.host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        self.url = f"http://{Endpoint(self.host, self.number).authority()}"

    async def close(self) -> None:
        """Cuts every connection, which cancels its handler."""
        self._listener.close()
        for client in list(self._clients):
            client.transport.abort()
        if self._clients:
            await asyncio.wait(self._clients.values(), timeout=_CLOSING_SECONDS)
        for task in self._clients.values():
            task.cancel()


@dataclass(frozen=True)
class Site:
    """What a connection leads to: one of the proxy's ports, or a host that it poses as."""

    handler: Handler
    settings: Settings
    certificates: Certificates
    budget: Budget
    host: str | None = None  # the one that it poses as

    async def listen(self, port: int) -> Port:
        """Port 0 is any free one. Raises SetupError."""
        loop, host = asyncio.get_running_loop(), self.settings.host
        clients: dict[ClientSocket, asyncio.Task[None]] = {}
        accept = partial(ClientSocket, self.serve, clients, self.budget)
        failed = f"cannot listen on {host}:{port}"
        try:
            return Port(await loop.create_server(accept, host, port, backlog=_BACKLOG), clients)
        except (socket.gaierror, UnicodeError):
            raise SetupError(f"{failed}: no such host") from None
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                why = "the port is already in use; choose another, or 0 for any free one"
                raise PortInUseError(f"{failed}: {why}") from None
            why = os.strerror(error.errno).lower() if error.errno else str(error)
            raise SetupError(f"{failed}: {why}") from None

    async def serve(self, client: ClientSocket) -> None:
        client.wait_for_client()
        scheme, serve = "http", http1.serve
        try:
            if await _says(client, _TLS_HANDSHAKE):
                address = client.transport.get_extra_info("sockname")[0]
                client.start_tls(self.certificates.session(self.host, address))
                scheme = "https"
            if self.settings.http2 and await _says(client, _HTTP2_PREFACE):
                from sse_chaos.server.transport import http2  # h2 is slow to import

                serve = http2.serve
        except (OSError, ImportError) as error:  # a first use opens files, which may have run out
            logger.warning("cannot take a connection: %s", error)
            client.reset()
            return
        if intercepted := await serve(client, self._answer, scheme):
            host, handler = intercepted
            await replace(self, handler=handler, host=host).serve(client)

    async def _answer(self, incoming: Incoming, responder: Responder) -> None:
        try:
            await self.handler(incoming, responder)
        except HttpError as error:
            await Reply.failure(error).send(responder)


async def _says(client: ClientSocket, opening: bytes) -> bool:
    """True if the client's next bytes are these. It waits for no more of them than it must."""
    received = client.received
    while len(received) < len(opening) and opening.startswith(received) and await client.more():
        pass
    return received.startswith(opening)
