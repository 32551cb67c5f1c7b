"""What changes in the headers on the way through, and on the proxy's own answers."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from multidict import CIMultiDict

from sse_chaos.server.scopes.tags import HEADER
from sse_chaos.server.settings import Upstream
from sse_chaos.server.transport.messages import Headers, Incoming
from sse_chaos.server.transport.source import DECODABLE

_HOP_BY_HOP = frozenset(
    {
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)
_DEFAULT_PORTS = {"http": 80, "https": 443}


def _tokens(value: str) -> list[str]:
    return [token.strip() for token in value.split(",") if token.strip()]


def end_to_end(headers: Mapping[str, str]) -> Headers:
    named = ",".join(value for name, value in headers.items() if name.lower() == "connection")
    dropped = _HOP_BY_HOP.union(_tokens(named.lower())) - {"content-length"}
    # aiohttp's client keeps a repeated header only if each has the same spelling.
    spellings: dict[str, str] = {}
    return CIMultiDict(
        (spellings.setdefault(name.lower(), name), value)
        for name, value in headers.items()
        if name.lower() not in dropped
    )


def edit(headers: Headers, edits: Mapping[str, str | None]) -> Headers:
    for name, value in edits.items():
        headers.popall(name, None)
        if value is not None:
            headers[name] = value
    return headers


def wants_websocket(request: Incoming) -> bool:
    return request.headers.get("Upgrade", "").lower() == "websocket" and (
        "upgrade" in request.headers.get("Connection", "").lower()
    )


def _as_utf8(value: str) -> str:
    """aiohttp's client drops bytes that are not UTF-8, so read such a value as Latin-1."""
    if value.isascii() or not re.search("[\udc80-\udcff]", value):
        return value
    return value.encode(errors="surrogateescape").decode("latin-1")


def for_upstream(request: Incoming, upstream: Upstream, *, preserve_host: bool) -> Headers:
    headers = CIMultiDict((k, _as_utf8(v)) for k, v in end_to_end(request.headers).items())
    host = headers.get("Host")
    edit(headers, {HEADER: None, "Expect": None})
    if host is None or not preserve_host:
        headers["Host"] = upstream.authority
    if host is not None:
        headers.setdefault("X-Forwarded-Host", host)
    headers.setdefault("X-Forwarded-Proto", "http")
    if request.peer:
        clients = [*headers.popall("X-Forwarded-For", []), request.peer]
        headers["X-Forwarded-For"] = ", ".join(clients)
    if "Accept-Encoding" in headers:
        # Any response may turn out to be a stream, which the proxy has to decode.
        offers = _tokens(",".join(headers.getall("Accept-Encoding")))
        known = [offer for offer in offers if offer.partition(";")[0].strip().lower() in DECODABLE]
        headers["Accept-Encoding"] = ", ".join(known) or "identity"
    if wants_websocket(request):
        headers.update({"Connection": "Upgrade", "Upgrade": request.headers["Upgrade"]})
    return headers


def point_back(location: str, upstreams: tuple[Upstream, ...], host: str, prefix: str) -> str:
    """A redirect within the upstreams, the first of which sent it, as the proxy's own URL."""
    try:
        parts = urlsplit(location)
        place = _place(parts.scheme or upstreams[0].scheme, parts.netloc)
    except ValueError:
        return location
    if not parts.netloc and (parts.scheme or not location.startswith("/")):
        return location
    rest = location.partition("//")[2][len(parts.netloc) :] if parts.netloc else location
    origin = f"http://{host}" if parts.netloc and host else ""
    if parts.netloc and parts.netloc == host:
        return location if rest.startswith(prefix) else f"{origin}{prefix}{rest}"
    for upstream in upstreams if parts.netloc else upstreams[:1]:
        at_upstream = not parts.netloc or place == _place(upstream.scheme, upstream.authority)
        if at_upstream and f"{parts.path}/".startswith(f"{upstream.base_path}/"):
            rest = rest[len(upstream.base_path) :]
            return f"{origin}{prefix}{'' if rest.startswith('/') else '/'}{rest}"
    return location


def _place(scheme: str, authority: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(f"//{authority}")
    return scheme, parts.hostname, parts.port or _DEFAULT_PORTS.get(scheme)


def for_stream(headers: Headers) -> Headers:
    """Asks whatever lies between here and the client not to buffer or compress."""
    directives = _tokens(",".join(headers.getall("Cache-Control", [])))
    if "no-transform" not in map(str.lower, directives):
        headers["Cache-Control"] = ", ".join([*directives, "no-transform"])
    return edit(
        headers, {"X-Accel-Buffering": "no", "Content-Length": None, "Content-Encoding": None}
    )


def is_preflight(request: Incoming) -> bool:
    return request.method == "OPTIONS" and "Access-Control-Request-Method" in request.headers


def cors(request: Incoming, exposed: Mapping[str, object] | None = None) -> dict[str, str]:
    """What lets the asking page read an answer of the proxy's own."""
    asked = request.headers
    if "Origin" not in asked:
        return {}
    headers = {
        "Access-Control-Allow-Origin": asked["Origin"],
        "Access-Control-Allow-Credentials": "true",
        "Vary": "Origin",
    }
    if exposed:
        headers["Access-Control-Expose-Headers"] = ", ".join(exposed)
    if is_preflight(request):
        headers["Access-Control-Allow-Methods"] = asked["Access-Control-Request-Method"]
        headers["Access-Control-Allow-Headers"] = asked.get("Access-Control-Request-Headers", "")
        headers["Access-Control-Max-Age"] = "0"  # a cached answer would outlive its test
    return headers
