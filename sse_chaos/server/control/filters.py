"""Refuses filters that can never match, since a test would take their empty answer for proof.

Whatever could have matched is let through.
"""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from http import HTTPMethod
from typing import NoReturn

from sse_chaos.core.faults import FAULTS
from sse_chaos.core.values import camel, nearest
from sse_chaos.server.capture.redaction import REDACTED, Redaction
from sse_chaos.server.control.call import Route
from sse_chaos.server.errors import HttpError
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.scopes.tags import ROOT
from sse_chaos.server.shapes import LogDetail, RequestSummary, TimelineFault

_LOG_TYPES = [f"{rule.log_prefix}:{fault}" for fault, rule in FAULTS.items()]
_LOG_TYPES += ["sse:oversize", "sse:unreadable", "http:disconnect"]  # these belong to no rule
_OTHER_METHODS = (
    "ACL BIND CHECKOUT COPY LINK LOCK M-SEARCH MERGE MKACTIVITY MKCALENDAR MKCOL MOVE NOTIFY"
    " PROPFIND PROPPATCH PURGE QUERY REBIND REPORT SEARCH SOURCE SUBSCRIBE UNBIND UNLINK UNLOCK"
    " UNSUBSCRIBE"
)
_FIELDS = {
    name for shape in (LogDetail, RequestSummary, TimelineFault) for name in shape.__annotations__
} | {"request", "requestId"}


def _refuse(key: str, value: str, advice: str) -> NoReturn:
    raise HttpError(400, "bad_filter", f"{key}={value[:100]!r} can never match; {advice}")


def check_keys(route: Route, unknown: Iterable[str]) -> None:
    """A GET may have a stray key, such as a cache buster, unless that looks meant as a filter."""
    names = ["scope", *route.parameters] if route.scoped else route.parameters
    for key in sorted(unknown):
        misspelt = get_close_matches(key[:100].lower(), map(str.lower, names), 1, cutoff=0.7)
        if route.method != "GET" or misspelt or (route.parameters and camel(key) in _FIELDS):
            raise HttpError(
                400, "bad_request", f"unknown query key {key[:100]!r}; {nearest(key, names)}"
            )


def check_type(wanted: str | None, scope: Scope) -> None:
    if wanted is None or wanted in _LOG_TYPES:
        return
    if all(entry["type"] != wanted for entry, _ in scope.log.after(0)):
        fault = wanted.rpartition(":")[2].lower()
        same_fault = [name for name in _LOG_TYPES if name.endswith(f":{fault}")]
        advice = f"did you mean {same_fault[0]!r}?" if same_fault else nearest(wanted, _LOG_TYPES)
        _refuse("type", wanted, advice)


def check_rule(wanted: str | None, scope: Scope) -> None:
    """Call it after any wait, during which a profile or a trigger may still bring the name."""
    if wanted is not None and (meant := scope.audit.names.meant_by(wanted)):
        advice = f"scope {scope.id!r} has had no such rule; did you mean {meant[:100]!r}?"
        _refuse("rule", wanted, advice)


def check_method(wanted: str | None, scope: Scope) -> None:
    if wanted is None or wanted.upper() in (*HTTPMethod, *_OTHER_METHODS.split()):
        return
    if all(exchange.request.method != wanted.upper() for exchange in scope.exchanges.values()):
        _refuse("method", wanted, nearest(wanted, [method.value for method in HTTPMethod]))


def check_url_pattern(wanted: str | None, redaction: Redaction) -> None:
    if wanted is None:
        return
    masked = redaction.url_pattern(wanted)
    if re.match(rf"(https?://[^/]*)?{ROOT}/s/", wanted):
        _refuse("urlPattern", masked, "URLs are listed without the scope's prefix")
    if wanted.endswith("$") and "?" in wanted:
        _refuse("urlPattern", masked, "a final `$` ends the path, so no query can come before it")
    if wanted.startswith("/") and masked.partition("?")[0] != wanted.partition("?")[0]:
        _refuse("urlPattern", masked, "a secret in a path is not kept; write `*` in its place")
    # Without its `?` or `&`, `key=1` may be the end of a longer name, or part of a path.
    for pair in re.findall(r"[?&][^=&?*]+=[^&*]+", wanted):
        if redaction.url(pair) != pair and not REDACTED.startswith(pair.partition("=")[2]):
            _refuse("urlPattern", masked, "a secret's value is not kept; write `*` in its place")
