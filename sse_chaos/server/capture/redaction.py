"""Keeps credentials out of everything that is logged or recorded."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

REDACTED = "[redacted]"

_SECRET_NAME = re.compile(
    r"(^|[-_.])(auth|sig|code|jwt|pass|pwd|session)($|\[)|key($|\[)|api[-_]?key|access[-_]?key|"
    r"token(?!s)|secret|passw|authorization|authentication|cookie|credential|signature|"
    r"session[-_]?id|websocket-protocol",
    re.IGNORECASE,
)
_QUERY_PAIR = re.compile(r"(?<=[?&;#])([^=&;?#]*)=[^&#]*")
_NAME_BEFORE_EQUALS = re.compile(r"(?<![^=&;?#])([^=&;?#]*)=")
_URL_HEADERS = ("referer", "x-original-url", "x-original-uri", "x-forwarded-uri")


def redact_url(url: str) -> str:
    def redact(pair: re.Match[str]) -> str:
        # A value may be a URL itself, with secrets of its own.
        names = _NAME_BEFORE_EQUALS.findall(unquote(unquote(pair[0])))
        return f"{pair[1]}={REDACTED}" if any(map(_SECRET_NAME.search, names)) else pair[0]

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
