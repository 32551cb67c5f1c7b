"""Forward mode: what becomes of a CONNECT, or of a request with an absolute URL.

The host to call is fixed here, from that request's target and the command line alone. Nothing that
comes later, such as a Host header or the name in a TLS handshake, can change it.
"""

import base64
import hmac
from functools import partial

from sse_chaos.core.rules.selectors import Request
from sse_chaos.server.errors import HttpError
from sse_chaos.server.scopes.registry import Scopes
from sse_chaos.server.settings import Settings
from sse_chaos.server.transport.hosts import DEFAULT_PORTS, Endpoint, NamedHost, NamedHosts
from sse_chaos.server.transport.link import dial
from sse_chaos.server.transport.messages import Handler, Headers, Incoming, Responder
from sse_chaos.server.transport.tunnel import tunnel
from sse_chaos.server.transport.upstream_proxy import UpstreamProxy

_CHALLENGE = {"Proxy-Authenticate": 'Basic realm="sse-chaos"'}


class ForwardProxy:
    """Checks who asks and for which host, and then intercepts, tunnels or refuses."""

    def __init__(
        self, settings: Settings, named: NamedHosts, scopes: Scopes, handler: Handler
    ) -> None:
        """`handler` gets each request for a named host, with `Incoming.upstream` set."""
        self._settings = settings
        self._named = named
        self._via = UpstreamProxy.parse(settings.upstream_proxy)
        self._scopes = scopes
        self._handler = handler

    def takes(self, incoming: Incoming) -> bool:
        return incoming.proxy_target is not None and bool(self._named.all)

    async def handle(self, incoming: Incoming, responder: Responder) -> None:
        self._identify(incoming)
        scheme, endpoint = read_target(incoming.method, incoming.proxy_target or "")
        host = self._named.find(endpoint)
        if host is None:
            raise self._refusal(incoming, endpoint)
        if incoming.method != "CONNECT":
            incoming.scheme = scheme
            incoming.authority = incoming.headers["Host"] = endpoint.authority(scheme)
            await self._pass_on(host, endpoint, incoming.scope_id, incoming, responder)
        elif host.intercepted:
            responder.start(200, Headers())
            inside = partial(self._pass_on, host, endpoint, incoming.scope_id)
            responder.intercept(endpoint.host, inside)
        else:
            far = await dial(endpoint, via=self._via)
            responder.start(200, Headers())
            await tunnel(responder.upgrade(), far)
            await responder.end()

    def _identify(self, incoming: Incoming) -> None:
        """Takes the proxy credentials off the request, and makes the user its scope."""
        user, password = read_credentials(incoming.headers.get("Proxy-Authorization", ""))
        incoming.headers.popall("Proxy-Authorization", None)
        token = self._settings.token
        if token is not None and not hmac.compare_digest(
            password, token.encode(errors="surrogateescape")
        ):
            message = "the proxy password must be the proxy's --token"
            raise HttpError(407, "bad_token", message, headers=_CHALLENGE)
        incoming.scope_id = incoming.scope_id or user or None
        if incoming.scope_id is None and not self._settings.anonymous:
            message = (
                "give a scope's id, or 'default', as the proxy user name, with any password;"
                " or start the proxy with --anonymous"
            )
            raise HttpError(407, "no_scope", message, headers=_CHALLENGE)

    def _refusal(self, incoming: Incoming, endpoint: Endpoint) -> HttpError:
        asked = endpoint.authority()
        message = (
            f"the proxy may not call {asked}; add --intercept {asked} to apply rules to it,"
            f" or --tunnel {asked} to let it through"
        )
        error = HttpError(403, "host_refused", message)
        scope = self._scopes.list_refused(incoming, Request(incoming.method, asked, asked), error)
        scope.audit.note_refusal(asked, message)
        return error

    async def _pass_on(
        self,
        host: NamedHost,
        endpoint: Endpoint,
        scope_id: str | None,
        incoming: Incoming,
        responder: Responder,
    ) -> None:
        if incoming.method == "CONNECT":
            raise HttpError(400, "bad_request", "an intercepted host takes no CONNECT")
        incoming.scope_id = scope_id
        incoming.upstream = host.upstream(endpoint, incoming.scheme)
        incoming.untouched = not host.intercepted
        await self._handler(incoming, responder)


def read_credentials(header: str) -> tuple[str, bytes]:
    """The user and the password of Basic authentication. Both are empty if there are none."""
    scheme, _, encoded = header.strip().partition(" ")
    try:
        decoded = base64.b64decode(encoded) if scheme.lower() == "basic" else b""
    except ValueError:
        decoded = b""
    user, _, password = decoded.partition(b":")
    return user.decode(errors="replace"), password


def read_target(method: str, target: str) -> tuple[str, Endpoint]:
    """The scheme, which a CONNECT does not have, and the host and port. Raises HttpError."""
    scheme, authority = "", target
    if method != "CONNECT":
        scheme, _, authority = target.lower().partition("://")
        if scheme not in DEFAULT_PORTS:
            raise HttpError(400, "bad_request", "the proxy takes only http and https URLs")
    endpoint = Endpoint.parse(authority.rpartition("@")[2], DEFAULT_PORTS.get(scheme))
    if endpoint is None:
        raise HttpError(400, "bad_request", "the request's target has no valid host and port")
    return scheme, endpoint
