"""Addresses a request to its upstream, so that the app's checks of `Host` and `Origin` hold.

A client that calls the proxy by a local name, such as `127.0.0.1:8080`, would have called the app
at the app's own address. So that address takes the proxy's place, in `Host`, `Origin` and `Referer`
alike. Any other name, such as that of a DNS rebinding attack, is for the app to judge, and stays.
"""

from dataclasses import replace

from sse_chaos.server.settings import Upstream
from sse_chaos.server.transport.hosts import DEFAULT_PORTS, address_of, host_of
from sse_chaos.server.transport.link import THIS_MACHINE
from sse_chaos.server.transport.messages import Headers, Incoming

_CONTAINER_HOSTS = ("host.docker.internal", "host.containers.internal")


def address(headers: Headers, request: Incoming, upstream: Upstream, *, keep_host: bool) -> None:
    """Sets `Host`, and the headers that must agree with it."""
    asked = headers.get("Host")
    if asked is None:
        headers["Host"] = upstream.authority
        return
    direct = None if keep_host else _direct_address(headers, asked, upstream)
    if direct is not None:
        headers["Host"] = direct.authority
        same_origin = _move_origin(headers, f"{request.scheme}://{asked}", direct)
        if same_origin or not _is_local(host_of(upstream.authority)):
            return
        # This keeps links on the proxy. Beside a moved `Origin`, it would fail a CSRF check.
        headers["X-Forwarded-Host"] = asked
    if request.scheme == "https" and upstream.scheme == "http":
        headers.setdefault("X-Forwarded-Proto", "https")


def _direct_address(headers: Headers, asked: str, upstream: Upstream) -> Upstream | None:
    """What the client would have called with no proxy, or None if its `Host` is to stay."""
    called, host = host_of(asked), host_of(upstream.authority)
    if not _is_local(host):
        return upstream  # a hosted service is found by its name
    behind_a_proxy = "X-Forwarded-Host" in headers or "X-Forwarded-Proto" in headers
    if behind_a_proxy or not _names_the_proxy(called):
        return None
    if called in THIS_MACHINE and host in _CONTAINER_HOSTS:
        return replace(upstream, authority=upstream.authority.lower().replace(host, "localhost"))
    # From outside its network, a container is called at a published port, as the proxy was.
    return None if called in THIS_MACHINE and _is_service(host) else upstream


def _move_origin(headers: Headers, own: str, direct: Upstream) -> bool:
    """Moves a page at the proxy's origin to the app's. True if `Origin` named such a page."""
    if not _names_the_proxy(host_of(own.partition("://")[2])):
        return False
    port = f":{DEFAULT_PORTS[direct.scheme]}"
    origin = f"{direct.scheme}://{direct.authority.lower().removesuffix(port)}"
    if (referer := headers.get("Referer", "")).lower().startswith(own.lower() + "/"):
        headers["Referer"] = origin + referer[len(own) :]
    if same_origin := headers.get("Origin", "").lower() == own.lower():
        headers["Origin"] = origin
    return same_origin


def keep_cookies(head: Headers, request: Incoming, upstream: Upstream) -> Headers:
    """Drops a `Domain` that fits the upstream's name but not the proxy's, or browsers would
    refuse a cookie that they take directly."""
    called, host = host_of(request.authority), host_of(upstream.authority)

    def is_in_the_way(attribute: str) -> bool:
        name, _, value = attribute.lower().partition("=")
        domain = "." + value.strip().removeprefix(".")
        fits = [f".{each}".endswith(domain) for each in (host, called)]
        return name.strip() == "domain" and fits == [True, False]

    def kept(cookie: str) -> str:
        pair, *attributes = cookie.split(";")
        return ";".join([pair, *(each for each in attributes if not is_in_the_way(each))])

    return Headers((k, kept(v) if k.lower() == "set-cookie" else v) for k, v in head.items())


def _is_service(host: str) -> bool:
    """True for a name with no dot, such as a Compose service has."""
    return bool(host) and host not in THIS_MACHINE and "." not in host and ":" not in host


def _names_the_proxy(host: str) -> bool:
    return host in THIS_MACHINE or host in _CONTAINER_HOSTS or _is_service(host)


def _is_local(host: str) -> bool:
    number = address_of(host)
    return number.is_private if number else _names_the_proxy(host) or host.endswith(".localhost")
