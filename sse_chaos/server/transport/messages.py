"""A request and its answer, as everything above the transport sees them, whatever the protocol.

A handler is cancelled when its client leaves. If it returns before it has ended its answer, the
transport aborts that answer.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol

from multidict import CIMultiDict

from sse_chaos.core.values import Ending, H2Code
from sse_chaos.server.settings import Upstream

# Bytes that are not UTF-8 are kept as surrogate escapes, so that they go out as they came.
Headers = CIMultiDict[str]

MAX_HEADER = 256 << 10  # bytes in one line of a head
MAX_HEADERS = 1024


class BadBodyError(Exception):
    """A request's body turned out not to be valid HTTP, or was cut short."""


class Body(Protocol):
    async def read(self) -> bytes:
        """The next bytes, or b"" at the end. Raises BadBodyError."""


class Duplex(Protocol):
    """A connection that has left HTTP, such as a WebSocket's."""

    async def read(self) -> bytes:
        """The next bytes, or b"" once the peer has closed and all that it sent has been read."""

    async def write(self, data: bytes) -> None:
        """Waits while the peer is behind. Bytes for a peer that has left are dropped."""


@dataclass(eq=False)
class ClientConnection:
    """What all requests on one of a client's connections share."""

    disconnected_by: str | None = None  # the fault that took it down, for their logs


@dataclass(slots=True)
class Incoming:
    """A client's request. `body` is None if it has none."""

    method: str
    scheme: str
    authority: str  # the host and port that the client asked for; "" if it named none
    target: str  # the path and the query, still escaped
    headers: Headers
    body: Body | None
    peer: str | None  # the client's address
    protocol: str = "HTTP/1.1"
    scope_id: str | None = None  # set if the connection itself names a scope; it beats every tag
    connection: ClientConnection = field(default_factory=ClientConnection)
    # As sent to an HTTP proxy: a CONNECT's target, or an absolute URL up to its path.
    proxy_target: str | None = None
    upstream: Upstream | None = None  # in forward mode, the one to call, whatever the path
    untouched: bool = False  # for a --tunnel host: no scope, rule or fixture applies


class Responder(Protocol):
    """Writes the answer to one request exactly as given, and adds only the protocol's framing."""

    def inform(self, status: int, headers: Headers | None = None) -> None:
        """Sends a 1xx answer ahead of the real one."""

    def start(self, status: int, headers: Headers, reason: str | None = None) -> None:
        """Sends the head."""

    def write(self, data: bytes) -> None:
        """Sends one piece of the body at once, as an HTTP chunk or frame of its own."""

    @property
    def congested(self) -> bool:
        """True while the client is behind. Writes are still taken, but they fill the memory."""

    def drained(self) -> asyncio.Future[None]:
        """Done when the client has caught up, or left."""

    async def end(
        self,
        how: Ending = "clean",
        settle_ms: float = 0,
        *,
        trailers: Headers | None = None,
        h2_code: H2Code | None = None,
    ) -> None:
        """Ends the answer. A failure comes `settle_ms` after the last byte has left.

        A `reset` before `start` is made so that browsers do not silently send the request again.
        `disconnect` cancels the handlers of the connection's other requests.
        """

    def upgrade(self) -> Duplex:
        """After a 101, or a 200 to CONNECT: the client's connection as plain bytes."""

    def intercept(self, host: str, handler: "Handler") -> None:
        """After a 200 to CONNECT: poses as `host`, and gives the requests for it to `handler`."""


Handler = Callable[[Incoming, Responder], Awaitable[None]]


def has_body(method: str, status: int) -> bool:
    return method != "HEAD" and status >= 200 and status not in (204, 304)


def expects_continue(incoming: Incoming) -> bool:
    """True if the client waits for a 100 before it sends its body."""
    expect = incoming.headers.get("Expect", "").lower()
    return incoming.body is not None and expect == "100-continue"
