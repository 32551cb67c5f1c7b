"""Reads which scope a request names."""

import re
from typing import NamedTuple

from sse_chaos.server.transport.messages import Incoming

ROOT = "/__chaos"
HEADER = "X-Chaos-Scope"
SCOPE_ID = r"[A-Za-z0-9._~-]{1,128}"

_PREFIX = re.compile(rf"{ROOT}/s/([^/?]+)")
_USER_AGENT = re.compile(rf"(?:^|[\s(;,])sse-chaos/({SCOPE_ID})")
_COOKIE = re.compile(r'(?:^|;)\s*sse_chaos_scope="?([^;"]+)')


class Tagged(NamedTuple):
    scope_id: str | None
    prefix: str  # the scope prefix, if the path had one
    target: str  # the path and the query, without it

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]


def read_tags(request: Incoming) -> Tagged:
    target = request.target
    # All paths of an intercepted host are its own.
    prefix = _PREFIX.match(target) if request.upstream is None else None
    if prefix:
        target = _without_repeats(target[prefix.end() :], prefix[0])
    if not target.startswith("/") and target != "*":
        target = "/" + target
    if prefix:
        return Tagged(request.scope_id or prefix[1], prefix[0], target)
    if request.scope_id is not None:
        return Tagged(request.scope_id, "", target)
    headers = request.headers
    found = (
        [header.strip() for header in headers.getall(HEADER, ()) if header.strip()]
        or _USER_AGENT.findall(headers.get("User-Agent", ""))[::-1]
        or _COOKIE.findall("; ".join(headers.getall("Cookie", ())))
    )
    return Tagged(found[0] if found else None, "", target)


def _without_repeats(target: str, prefix: str) -> str:
    """An SDK that joins its base URL to a `Location` repeats the prefix, after the base's path."""
    path, mark, query = target.partition("?")
    if prefix not in path:
        return target
    return re.sub(rf"/?{re.escape(prefix)}(?![^/])", "", path) + mark + query
