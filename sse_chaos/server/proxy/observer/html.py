"""Adds the observer to a page as it passes, and leaves the rest of the page as it is."""

import re
import secrets
from collections.abc import Callable

from sse_chaos.core.codings import CODINGS
from sse_chaos.core.values import Ending
from sse_chaos.server.proxy import headers
from sse_chaos.server.scopes.pages import OBSERVER
from sse_chaos.server.transport.messages import Headers, Incoming
from sse_chaos.server.transport.source import HttpAnswer, PassedOn, Source

_POLICIES = ("Content-Security-Policy", "Content-Security-Policy-Report-Only")
_NONCE = secrets.token_hex(8)
# The script must follow these. It comes before a <meta> with a policy, which so does not bind it.
_ATTRIBUTES = rb"""(?:\s(?:[^>"']|"[^"]*+"|'[^']*+')*+)?>"""
_OPENING = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s|<!--.*?-->|<!doctype[^>]*+>|<\?[^>]*+>|<html%b)*+(<head%b)?"
    % (_ATTRIBUTES, _ATTRIBUTES),
    re.IGNORECASE | re.DOTALL,
)
_UNFINISHED = re.compile(rb"<!--|<(?:html|head)\s|<[^>]*+\Z|\xef?\xbb?\Z", re.IGNORECASE)
_MOST_HELD = 64 << 10


def asks_for_page(incoming: Incoming) -> bool:
    """True for a browser's navigation, and not for HTML that a script or a test fetches."""
    asked = incoming.headers
    if "Sec-Fetch-Mode" in asked:  # browsers send it only to https and to loopback
        return asked["Sec-Fetch-Mode"] == "navigate"
    return "Upgrade-Insecure-Requests" in asked and "text/html" in asked.get("Accept", "")


def add_observer(
    answer: HttpAnswer, head: Headers, decode: Callable[[Source, str], Source]
) -> None:
    """Changes the answer's body and the head that the client will get, if it is HTML."""
    encoding = headers.encoding_of(head)
    is_html = head.get("Content-Type", "").lower().startswith("text/html")
    if not is_html or encoding not in ("identity", *CODINGS) or answer.status == 206:
        return
    answer.body = _Observed(
        answer.body if encoding == "identity" else decode(answer.body, encoding)
    )
    stale = ("Content-Encoding", "Content-Length", "ETag", "Last-Modified")
    headers.edit(head, {**dict.fromkeys(stale), "Cache-Control": "no-store"})
    for name in _POLICIES:
        for policies in head.popall(name, ()):
            head.add(name, ", ".join(map(allow_observer, policies.split(","))))


def allow_observer(policy: str) -> str:
    """The same Content-Security-Policy, but that the script may load and report."""
    directives: dict[str, list[str]] = {}
    for name, *sources in filter(None, map(str.split, policy.split(";"))):
        directives.setdefault(name.lower(), sources)
    scripts = next((n for n in ("script-src-elem", "script-src") if n in directives), "script-src")
    for name in (scripts, "connect-src"):
        if (given := directives.get(name, directives.get("default-src"))) is not None:
            # Anywhere else a nonce would turn 'unsafe-inline' off.
            needs_nonce = name == scripts and "'strict-dynamic'" in map(str.lower, given)
            added = f"'nonce-{_NONCE}'" if needs_nonce else "'self'"
            directives[name] = [*(s for s in given if s.lower() not in ("'none'", added)), added]
    return "; ".join(" ".join([name, *sources]) for name, sources in directives.items())


class _Observed(PassedOn):
    """Holds back only the start of a page, until it is plain where its head begins."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._held: bytes | None = b""

    def receive(self, data: bytes) -> None:
        if self._held is not None:
            data = self._held = self._held + data
            opening = _OPENING.match(data)
            assert opening is not None
            at = opening.end()
            if opening[1] or not _UNFINISHED.match(data, at):
                is_wide = b"\0" in data[:4] or data[:1] in b"\xfe\xff"  # UTF-16
                tag = f'<script src="{OBSERVER}" nonce="{_NONCE}"></script>'.encode()
                data = data if is_wide else data[:at] + tag + data[at:]
            elif len(data) < _MOST_HELD:
                return
            self._held = None
        self.sink.receive(data)

    def finish(self, how: Ending) -> None:
        if self._held:
            self.sink.receive(self._held)
        self.sink.finish(how)
