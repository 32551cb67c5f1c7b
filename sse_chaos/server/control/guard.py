"""Keeps other web pages, and strangers on the network, away from the control API."""

import hmac

from sse_chaos.server.errors import HttpError
from sse_chaos.server.settings import Settings
from sse_chaos.server.transport.hosts import address_of, host_of, is_loopback
from sse_chaos.server.transport.messages import Incoming


def _is_loopback(name: str) -> bool:
    return is_loopback(name) or name.endswith(".localhost")


def check_origin(request: Incoming, settings: Settings) -> None:
    origin = request.headers.get("Origin")
    if origin is None or _is_loopback(host_of(origin.partition("://")[2])):
        return
    allowed = {allowed.lower().rstrip("/") for allowed in settings.allow_origins}
    own = origin.lower().partition("://")[2] == request.authority.lower() != ""
    if not (own or "*" in allowed or origin.lower() in allowed):
        message = f"the origin {origin[:200]!r} may not use the control API; see --allow-origin"
        raise HttpError(403, "forbidden_origin", message)


def check_caller(request: Incoming, settings: Settings) -> None:
    if settings.token is not None:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        given, wanted = (
            t.encode(errors="surrogateescape") for t in (token.strip(), settings.token)
        )
        if scheme.lower() != "bearer" or not hmac.compare_digest(given, wanted):
            message = "the control API needs the proxy's --token, as 'Authorization: Bearer TOKEN'"
            raise HttpError(403, "bad_token", message)
        return
    # A name in public DNS can be pointed at this machine, making any page's origin our own.
    host = request.authority or "localhost"
    name = host_of(host)
    allowed = {host_of(allowed) or allowed for allowed in settings.allow_hosts}
    local = "." not in name or _is_loopback(name) or name == "host.docker.internal"
    if not name or not (local or address_of(name) or name in allowed or "*" in allowed):
        message = (
            f"the host {host[:200]!r} may not use the control API; see --allow-host or --token"
        )
        raise HttpError(403, "forbidden_host", message)
