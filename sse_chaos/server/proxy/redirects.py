"""Keeps a redirect on the proxy, and in its scope."""

from urllib.parse import urlsplit

from sse_chaos.server.settings import Upstream
from sse_chaos.server.transport.hosts import DEFAULT_PORTS, Endpoint
from sse_chaos.server.transport.link import THIS_MACHINE
from sse_chaos.server.transport.messages import Incoming


def point_back(
    location: str,
    sender: Upstream | None,
    others: tuple[Upstream, ...],
    asked: Incoming,
    prefix: str,
) -> str:
    """A `Location` within the upstreams as the proxy's own URL; any other as it is.

    `sender` is None for a fixture, and `prefix` is the scope's, if the request's path had one.
    """
    scheme = _told(asked, "X-Forwarded-Proto", asked.scheme).lower()
    scheme = scheme if scheme in DEFAULT_PORTS else asked.scheme
    host = _told(asked, "X-Forwarded-Host", asked.authority)
    try:
        parts = urlsplit(location)
    except ValueError:
        return location
    if not parts.netloc:
        if parts.scheme or not location.startswith("/") or _is_under(location, prefix):
            return location
        path = location if sender is None else _through(sender, location)
        return location if path is None else prefix + path
    rest = location.partition("//")[2][len(parts.netloc) :]
    if parts.netloc.lower() in (host.lower(), asked.authority.lower()):
        origin = location.removesuffix(rest)
        if _is_under(rest, prefix):
            return location
        if sender is not None and sender.mounted and not _is_under(rest, sender.prefix):
            rest = _through(sender, rest) or rest
        return f"{origin}{prefix}{rest}"
    for upstream in others if sender is None else (sender, *others):
        # An app that is told of TLS in front of it writes `https` before its own address.
        own = _place(upstream.scheme, upstream.authority), _place(scheme, upstream.authority)
        named = _place(parts.scheme or upstream.scheme, parts.netloc) in own
        if named and (path := _through(upstream, rest)) is not None:
            return f"{scheme}://{host}{prefix}{path}" if host else prefix + path
    return location


def _told(asked: Incoming, header: str, default: str) -> str:
    """What a proxy in front of this one says that the client used."""
    return asked.headers.get(header, "").partition(",")[0].strip() or default


def _is_under(target: str, prefix: str) -> bool:
    return bool(prefix) and target.startswith(prefix) and target[len(prefix) :][:1] in "/?#"


def _through(upstream: Upstream, target: str) -> str | None:
    """The target on the proxy that reaches this one on the upstream, if there is one."""
    if upstream.base_path and not _is_under(target, upstream.base_path):
        return None
    target = (upstream.prefix if upstream.mounted else "") + target[len(upstream.base_path) :]
    return target if target.startswith("/") else "/" + target


def _place(scheme: str, authority: str) -> object:
    """Equal for all spellings of one origin."""
    far = Endpoint.parse(authority.rpartition("@")[2], DEFAULT_PORTS.get(scheme))
    if far is not None and far.host in THIS_MACHINE:
        far = Endpoint("localhost", far.port)
    return scheme, far or authority.lower()
