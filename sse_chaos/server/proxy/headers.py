"""What changes in the headers on the way through, and on the proxy's own answers."""

from collections.abc import Mapping

from multidict import CIMultiDict

from sse_chaos.server.proxy.addressing import address
from sse_chaos.server.scopes.tags import HEADER
from sse_chaos.server.settings import Upstream
from sse_chaos.server.transport.messages import Headers, Incoming
from sse_chaos.server.transport.source import HttpAnswer

_HOP_BY_HOP = frozenset(
    {
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "transfer-encoding",
        "upgrade",
    }
)


def _tokens(value: str) -> list[str]:
    return [token.strip() for token in value.split(",") if token.strip()]


def end_to_end(headers: Mapping[str, str]) -> Headers:
    named = ",".join(value for name, value in headers.items() if name.lower() == "connection")
    dropped = _HOP_BY_HOP.union(_tokens(named.lower())) - {"content-length"}
    return CIMultiDict((k, v) for k, v in headers.items() if k.lower() not in dropped)


def by_name(headers: Headers) -> dict[str, str]:
    """As selectors see them: names in lower case, and repeated headers joined."""
    joined: dict[str, str] = {}
    for name, value in headers.items():
        name = name.lower()
        joined[name] = f"{joined[name]}, {value}" if name in joined else value
    return joined


def encoding_of(headers: Headers) -> str:
    return ",".join(headers.getall("Content-Encoding", ())).strip().lower() or "identity"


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


def passed_on(request: Incoming) -> Headers:
    """The client's headers as the next hop needs them, with nothing of the proxy's own."""
    headers = edit(end_to_end(request.headers), {"Expect": None})
    if request.body is None and request.method in ("POST", "PUT", "PATCH"):
        headers.setdefault("Content-Length", "0")  # HTTP/2 needs none, but some servers do
    if wants_websocket(request):
        headers.update({"Connection": "Upgrade", "Upgrade": request.headers["Upgrade"]})
    elif "trailers" in _tokens(request.headers.get("TE", "").lower()):
        headers.update({"Connection": "TE", "TE": "trailers"})
    return headers


def for_upstream(request: Incoming, upstream: Upstream, *, preserve_host: bool) -> Headers:
    """An intercepted request keeps its `Host`."""
    headers = edit(passed_on(request), {HEADER: None})
    address(headers, request, upstream, keep_host=preserve_host or request.upstream is not None)
    return headers


def for_client(answer: HttpAnswer) -> Headers:
    headers = end_to_end(answer.headers)
    if answer.status == 101:
        headers.update({"Connection": "Upgrade", "Upgrade": answer.headers.get("Upgrade", "")})
    return headers


def for_stream(headers: Headers, *, no_transform: bool) -> None:
    """Drops the length, which a rule or a trigger may change at any time."""
    directives = _tokens(",".join(headers.getall("Cache-Control", [])))
    if no_transform and "no-transform" not in map(str.lower, directives):
        headers["Cache-Control"] = ", ".join([*directives, "no-transform"])
    headers.popall("Content-Length", None)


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
