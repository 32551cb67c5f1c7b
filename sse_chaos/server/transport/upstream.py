"""The upstreams: which one serves a path, whom to trust, and the connections kept for reuse.

No request is ever sent twice, since a connection that dies does not say whether its request was
acted on. So a kept connection, which the upstream may be closing just then, is used only for a
plain GET or the like, and only for the client connection that it served before. That client
meets the same hazard with no proxy, and deals with it in its own way.
"""

import asyncio
import ssl
import sys
from dataclasses import replace
from functools import cached_property, partial
from urllib.parse import urlsplit

from sse_chaos.core.budget import Budget
from sse_chaos.server.errors import HttpError
from sse_chaos.server.settings import Settings, SetupError, Upstream
from sse_chaos.server.transport.certificates import blaming
from sse_chaos.server.transport.hosts import DEFAULT_PORTS, Endpoint
from sse_chaos.server.transport.link import Link, dial
from sse_chaos.server.transport.round_trip import (
    BadAnswerError,
    NoAnswerError,
    Outgoing,
    RoundTrip,
)
from sse_chaos.server.transport.source import HttpAnswer
from sse_chaos.server.transport.upstream_proxy import UpstreamProxy

_IDLE_SECONDS = 1  # shorter than any common server's own
_MOST_IDLE = 64
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


class StaleConnectionError(Exception):
    """The upstream closed a kept connection without answering. The client should see the same."""


class _Pool:
    """Idle links, oldest first, each with the key that it may be taken by."""

    def __init__(self) -> None:
        self._idle: dict[Link, tuple[object, asyncio.TimerHandle]] = {}

    def keep(self, key: object, link: Link) -> None:
        timer = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._drop, link)
        self._idle[link] = (key, timer)
        if len(self._idle) > _MOST_IDLE:
            self._drop(next(iter(self._idle)))

    def take(self, key: object) -> Link | None:
        for link, (kept_for, timer) in reversed(self._idle.items()):
            if kept_for == key and link.idle:
                timer.cancel()
                del self._idle[link]
                return link
        return None

    def close(self) -> None:
        for link in list(self._idle):
            self._drop(link)

    def _drop(self, link: Link) -> None:
        self._idle.pop(link)[1].cancel()
        link.close()


class Upstreams:
    """Sends requests to upstreams as they are given: no redirect, cookie or retry is added."""

    def __init__(self, settings: Settings, budget: Budget) -> None:
        self._budget = budget
        self.all = tuple(sorted(settings.upstreams, key=lambda u: -len(u.prefix)))
        prefixes = [upstream.prefix or "/" for upstream in self.all]
        if repeated := [prefix for prefix in prefixes if prefixes.count(prefix) > 1]:
            raise SetupError(f"two upstreams serve {repeated[0]}; give each its own /PREFIX=URL")
        self._settings = settings
        self._proxy = UpstreamProxy.parse(settings.upstream_proxy)
        self._pool = _Pool()
        if settings.ca_file is not None or any(u.scheme == "https" for u in self.all):
            _ = self._tls  # now, so that a bad file stops the start and no stream has to wait

    def serving(self, path: str) -> Upstream | None:
        return next((upstream for upstream in self.all if upstream.serves(path)), None)

    async def send(self, upstream: Upstream, request: Outgoing, client: object) -> HttpAnswer:
        """`client` stands for the connection that the request came on. Close the answer's body."""
        parts = urlsplit(f"//{upstream.authority}")
        far = Endpoint(parts.hostname or "", parts.port or DEFAULT_PORTS[upstream.scheme])
        tls = self._tls if upstream.scheme == "https" else None
        name = f"the upstream {upstream.url}"
        via, relay = self._proxy, None
        if via and via.serves(far) and tls is None and "Upgrade" not in request.headers:
            # A company's proxy seldom allows a CONNECT to a plain port, so it gets the request.
            relay, name = via, via.name
            url = f"http://{upstream.authority}{request.target.removeprefix('*')}"
            request = replace(request, target=url, headers=request.headers.copy())
            request.headers.update(relay.headers)
        head = request.head()
        key = (client, upstream.scheme, far, relay)
        harmless = request.method in _SAFE_METHODS and request.body is None
        kept = self._pool.take(key) if harmless else None
        link = kept or await (
            dial(relay.endpoint, None, name) if relay else dial(far, tls, name, via)
        )
        try:
            answer = await RoundTrip(
                link, request, partial(self._pool.keep, key), self._budget
            ).answer(head)
        except NoAnswerError:
            message = f"{name} closed the connection without an answer"
            if kept is not None:
                raise StaleConnectionError(message) from None
        except BadAnswerError:
            message = f"{name} sent an answer that is not valid HTTP"
        else:
            if relay is not None and answer.status == 407:
                answer.body.close()
                raise relay.refusal(answer.status, far)
            return answer
        raise HttpError(502, "upstream_failed", message)

    def close(self) -> None:
        self._pool.close()

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        if self._settings.insecure:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        else:
            context = _trusting_the_system()
            if (path := self._settings.ca_file) is not None:
                with blaming(f"--ca-file {path}"):
                    context.load_verify_locations(path)
        context.set_alpn_protocols(["http/1.1"])
        return context


def _trusting_the_system() -> ssl.SSLContext:
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if sys.platform in ("darwin", "win32"):
        return context
    # Where the certificates are files, truststore would read them again for each connection,
    # which stops every stream. The context behind one connection has them for good.
    return context.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_hostname="localhost").context
