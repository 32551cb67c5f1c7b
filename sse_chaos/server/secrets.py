"""Keeps credentials out of everything that is logged or recorded."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

REDACTED = "[redacted]"

_SECRET_NAME = re.compile(
    r"(^|[-_.])(key|auth|sig|code|jwt|pass|pwd|session)$|api[-_]?key|access[-_]?key|"
    r"token$|secret|passw|authorization|authentication|cookie|credential|signature|"
    r"session[-_]?id|websocket-protocol",
    re.IGNORECASE,
)
_QUERY_PAIR = re.compile(r"(?<=[?&;#])([^=&;?#]*)=[^&#]*")
_URL_HEADERS = ("referer", "x-original-url", "x-original-uri", "x-forwarded-uri")


def redact_url(url: str) -> str:
    def redact(pair: re.Match[str]) -> str:
        return f"{pair[1]}={REDACTED}" if _SECRET_NAME.search(unquote(pair[1])) else pair[0]

    return _QUERY_PAIR.sub(redact, url)


def redact_headers(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    """By name in lower case, with repeated ones joined."""
    kept: dict[str, str] = {}
    for spelled, value in headers:
        name = spelled.lower()
        if _SECRET_NAME.search(name) and name != "idempotency-key":
            kept[name] = REDACTED
        else:
            shown = redact_url(value) if name in _URL_HEADERS else value
            kept[name] = f"{kept[name]}, {shown}" if name in kept else shown
    return kept
