"""Tells from a client's first bytes whether it speaks TLS, HTTP/2 or HTTP/1.1, and serves it."""

import asyncio
import logging
from dataclasses import dataclass, field, replace

from sse_chaos.server.transport.certificates import Certificates
from sse_chaos.server.transport.client_socket import ClientSocket, Receiver
from sse_chaos.server.transport.http1 import Http1Connection
from sse_chaos.server.transport.messages import Handler, Incoming, Responder

_TLS_HANDSHAKE = 0x16
_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n"

_logger = logging.getLogger("sse_chaos.http")


@dataclass(frozen=True)
class Site:
    """What a connection leads to: one of the proxy's ports, or a host that it poses as."""

    handler: Handler
    certificates: Certificates
    http2: bool
    host: str | None = None  # the one that it poses as
    scheme: str = "http"
    running: set[asyncio.Task[object]] = field(default_factory=set)  # the port's handlers

    def serve(self, client: ClientSocket, first_bytes: bytes = b"") -> None:
        client.wait_for_client()
        client.receiver = _Sniffer(self, client)
        if first_bytes:
            client.receiver.data_received(first_bytes)

    def posing_as(self, host: str, handler: Handler) -> "Site":
        return replace(self, handler=handler, host=host, scheme="http")

    async def handle(self, incoming: Incoming, responder: Responder) -> None:
        task = asyncio.current_task()
        assert task is not None
        self.running.add(task)
        try:
            await self.handler(incoming, responder)
        finally:
            self.running.discard(task)


class _Sniffer:
    """Receives until it knows the protocol, and then hands the connection over."""

    def __init__(self, site: Site, client: ClientSocket) -> None:
        self._site = site
        self._client = client
        self._seen = b""

    def data_received(self, data: bytes) -> None:
        data, self._seen = self._seen + data, b""
        try:
            self._hand_over(data)
        except (
            OSError,
            ImportError,
        ) as error:  # a first use opens files, and they may have run out
            _logger.warning("cannot take a connection: %s", error)
            self._client.reset()

    def connection_lost(self) -> None:
        pass

    def _hand_over(self, data: bytes) -> None:
        site, client = self._site, self._client
        if data[0] == _TLS_HANDSHAKE and site.scheme == "http":
            self._site = replace(site, scheme="https")
            address = client.transport.get_extra_info("sockname")[0]
            client.start_tls(site.certificates.session(site.host, address), data)
        elif site.http2 and data.startswith(_HTTP2_PREFACE):
            from sse_chaos.server.transport.http2 import Http2Connection  # h2 is slow to import

            self._give(Http2Connection(site, client), data)
        elif site.http2 and _HTTP2_PREFACE.startswith(data):
            self._seen = data
        else:
            self._give(Http1Connection(site, client), data)

    def _give(self, receiver: Receiver, data: bytes) -> None:
        self._client.receiver = receiver
        receiver.data_received(data)
