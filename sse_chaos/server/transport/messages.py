"""A request and its answer, as everything above the transport sees them, whatever the protocol.

A handler is cancelled when its client leaves. If it returns before it has ended its answer, the
transport aborts that answer. If it raises an HttpError in place of answering, that is the answer.
"""

import asyncio
import re
import time
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass, field
from typing import Protocol
from urllib.parse import quote

from multidict import CIMultiDict

from sse_chaos.core.stream.actions import CLEAN, End
from sse_chaos.server.errors import HttpError
from sse_chaos.server.settings import Upstream

# Bytes that are not UTF-8 are kept as surrogate escapes, so that they go out as they came.
Headers = CIMultiDict[str]

MAX_HEAD = 1 << 20  # bytes in a head and any 1xx heads before it, or in an answer's trailers
MAX_HEADER = 256 << 10  # bytes in one line of a head
MAX_HEADERS = 1024

_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9a-zA-Z-]+")
_BAD_IN_TARGET = re.compile(r"[\x00-\x20\x7f]")
_BAD_IN_VALUE = re.compile(r"[\0\r\n]")


class BadBodyError(Exception):
    """A request's body turned out not to be valid HTTP, or was cut short."""


class Body(Protocol):
    async def read(self) -> bytes:
        """The next bytes, or b"" at the end. Raises BadBodyError."""


class Duplex(Protocol):
    """A connection that has left HTTP, such as a WebSocket's."""

    async def read(self) -> bytes:
        """The next bytes, or b"" once the peer has closed and all that it sent has been read."""

    def write(self, data: bytes) -> None:
        """Bytes for a peer that has left are dropped."""

    async def drain(self) -> None:
        """Waits while the peer is behind."""


@dataclass(eq=False)
class ClientConnection:
    """What all requests on one of a client's connections share."""

    # The scope and the request whose fault took it down, for the logs of the others.
    disconnected_by: tuple[str, str] | None = None
    starved: bool = False  # the proxy reset it for lack of memory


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
    begun: float = field(default_factory=time.monotonic)  # the earliest sign of it
    # As sent to an HTTP proxy: a CONNECT's target, or an absolute URL up to its path.
    proxy_target: str | None = None
    upstream: Upstream | None = None  # in forward mode, the one to call, whatever the path
    untouched: bool = False  # for a --tunnel host: no scope, rule or fixture applies
    refusal: HttpError | None = None  # set if it is not valid HTTP: the handler answers with this

    def add_headers(self, fields: Iterable[tuple[bytes, bytes]]) -> None:
        self.headers.extend(
            (name.decode("latin-1"), value.strip(b" \t").decode(errors="surrogateescape"))
            for name, value in fields
        )
        self.authority = self.headers.get("Host", "")

    def check(self) -> None:
        """Refuses a request that would mean something else when written for an upstream."""
        headers, target = self.headers, self.target
        length = ",".join(headers.getall("Content-Length", ["0"]))
        if not _TOKEN.fullmatch(self.method):
            self.refuse("its method is malformed")
        elif _BAD_IN_TARGET.search(target) or not (target.startswith("/") or target == "*"):
            self.refuse("its URL is malformed")
        elif len(headers) > MAX_HEADERS:
            self.refuse(f"it has more than {MAX_HEADERS:,} headers")
        elif not all(map(_is_valid, headers.items())):
            self.refuse("a header is malformed")
        elif len(headers.getall("Host", ())) > 1:
            self.refuse("its Host is repeated")
        elif not re.fullmatch("0+" if self.body is None else "[0-9]{1,18}", length):
            self.refuse("its Content-Length is wrong or repeated")

    def refuse(self, cause: str, status: int = 400) -> None:
        """Keeps what is safe to show of the request, so that its scope can list it."""
        self.refusal = HttpError(status, "bad_request", f"the request was refused: {cause}")
        self.method = self.method[:32] if _TOKEN.fullmatch(self.method) else "?"
        self.target = _BAD_IN_TARGET.sub(lambda bad: quote(bad[0]), self.target)
        self.headers = Headers(filter(_is_valid, self.headers.items()))
        self.body = None
        if self.method == "CONNECT":
            self.proxy_target = None


def _is_valid(header: tuple[str, str]) -> bool:
    return bool(_TOKEN.fullmatch(header[0])) and not _BAD_IN_VALUE.search(header[1])


class BodyWriter(Protocol):
    def write(self, data: bytes) -> None:
        """Sends one piece of the body at once, as an HTTP chunk or frame of its own."""

    async def end(self, end: End = CLEAN, trailers: Headers | None = None) -> None:
        """Ends the answer. A failure comes `settle_ms` after the last byte has left.

        A `reset` before `start` is made so that clients do not silently send the request again.
        `disconnect` cancels the handlers of the connection's other requests.
        """


class Responder(BodyWriter, Protocol):
    """Writes the answer to one request exactly as given, and adds only the protocol's framing."""

    def inform(self, status: int, headers: Headers | None = None) -> None:
        """Sends a 1xx answer ahead of the real one."""

    def start(self, status: int, headers: Headers, reason: str | None = None) -> None:
        """Sends the head."""

    @property
    def congested(self) -> bool:
        """True while the client is behind. Writes are still taken, but they fill the memory."""

    def drained(self) -> asyncio.Future[None]:
        """Done when the client has caught up, or left."""

    def upgrade(self) -> Duplex:
        """After a 101, or a 200 to CONNECT: the client's connection as plain bytes."""

    def intercept(self, host: str, handler: "Handler") -> None:
        """After a 200 to CONNECT: poses as `host`, and gives the requests for it to `handler`."""


Handler = Callable[[Incoming, Responder], Coroutine[object, object, None]]


def has_body(method: str, status: int) -> bool:
    return method != "HEAD" and status >= 200 and status not in (204, 304)


def expects_continue(incoming: Incoming) -> bool:
    """True if the client waits for a 100 before it sends its body."""
    expect = incoming.headers.get("Expect", "").lower()
    return incoming.body is not None and expect == "100-continue"
