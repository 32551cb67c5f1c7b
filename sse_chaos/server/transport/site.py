"""Tells from a client's first bytes whether it speaks TLS, HTTP/2 or HTTP/1.1, and serves it."""

from dataclasses import dataclass, replace

from sse_chaos.server.transport import http1
from sse_chaos.server.transport.certificates import Certificates
from sse_chaos.server.transport.client_socket import ClientSocket, logger
from sse_chaos.server.transport.messages import Handler

_TLS_HANDSHAKE = b"\x16"
_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n"


@dataclass(frozen=True)
class Site:
    """What a connection leads to: one of the proxy's ports, or a host that it poses as."""

    handler: Handler
    certificates: Certificates
    http2: bool
    host: str | None = None  # the one that it poses as

    async def serve(self, client: ClientSocket) -> None:
        client.wait_for_client()
        try:
            scheme = await self._start_tls_if_asked(client)
            serve = http1.serve
            if self.http2 and await _says(client, _HTTP2_PREFACE):
                from sse_chaos.server.transport import http2  # h2 is slow to import

                serve = http2.serve
        except (OSError, ImportError) as error:  # a first use opens files, which may have run out
            logger.warning("cannot take a connection: %s", error)
            client.reset()
            return
        if intercepted := await serve(client, self.handler, scheme):
            host, handler = intercepted
            await replace(self, handler=handler, host=host).serve(client)

    async def _start_tls_if_asked(self, client: ClientSocket) -> str:
        """Returns the scheme."""
        if not await _says(client, _TLS_HANDSHAKE):
            return "http"
        address = client.transport.get_extra_info("sockname")[0]
        client.start_tls(self.certificates.session(self.host, address))
        return "https"


async def _says(client: ClientSocket, opening: bytes) -> bool:
    """True if the client's next bytes are these. It waits for no more of them than it must."""
    received = client.received
    while len(received) < len(opening) and opening.startswith(received) and await client.more():
        pass
    return received.startswith(opening)
