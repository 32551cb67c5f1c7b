"""What each route of the control API does. A handler's docstring is its OpenAPI summary."""

import asyncio
import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

from sse_chaos import __version__
from sse_chaos.core.profile import ProfileError
from sse_chaos.core.profile.frozen import to_yaml
from sse_chaos.core.profile.trigger import build_trigger
from sse_chaos.core.rules.rule import is_named
from sse_chaos.core.rules.selectors import url_matches
from sse_chaos.profiles import parse_profile, ready_profiles
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.control.call import Call, Parameter, Route, wait_ms
from sse_chaos.server.control.inspector.page import inspector, inspector_file, to_inspector
from sse_chaos.server.control.inspector.report import report
from sse_chaos.server.control.openapi import openapi_document
from sse_chaos.server.control.reply import Reply
from sse_chaos.server.control.request_detail import entries_by_request, request_detail
from sse_chaos.server.errors import HttpError
from sse_chaos.server.pacing import paced
from sse_chaos.server.scopes.log import Entry


async def health(call: Call) -> Any:
    """Says that the proxy is up."""
    return {"status": "ok", "version": __version__}


async def openapi(call: Call) -> Any:
    """This document."""
    return await asyncio.to_thread(openapi_document, DOCUMENTED)


async def list_scopes(call: Call) -> Any:
    """Lists the scopes."""
    return {
        "scopes": [
            {
                "scope": scope.id,
                "seed": scope.ruleset.seed,
                "rules": len(scope.ruleset.rules),
                "requests": scope.requests_seen,
                "open": scope.open_requests,
            }
            for scope in call.scopes.by_id.values()
        ]
    }


async def list_profiles(call: Call) -> Any:
    """Lists the ready profiles."""
    profiles = []
    for name, path in ready_profiles().items():
        text = path.read_text(encoding="utf-8")
        # The first line is for editors; the comment after it says what the profile finds.
        comment = itertools.takewhile(lambda line: line.startswith("#"), text.splitlines()[1:])
        description = " ".join(line.lstrip("# ") for line in comment).strip()
        profiles.append({"name": name, "description": description, "text": text})
    return {"profiles": profiles}


async def get_profile(call: Call) -> Any:
    """The scope's seed and rules, with how often each matched and fired."""
    scope = call.scope
    return {"scope": scope.id, "seed": scope.ruleset.seed, "rules": scope.ruleset.report()}


async def put_profile(call: Call) -> Any:
    """Sets the scope's profile, making the scope if need be. The log stays."""
    fixtures, limits = call.settings.fixtures, call.settings.limits.profile
    profile = await call.parsed(lambda body: parse_profile(body, fixtures, limits))
    call.scopes.put(call.scope_id, profile)
    return await get_profile(call)


async def get_log(call: Call) -> Any:
    """The scope's log entries, oldest first."""
    scope, values = call.scope, call.values
    entries: list[Entry] = []
    seen = values.get("after", 0)
    wanted = {key: values[key] for key in ("type", "applied") if key in values}

    def enough() -> bool:
        nonlocal seen
        for entry, _ in scope.log.after(seen):
            if entry.items() >= wanted.items() and is_named(entry["rule"], values.get("rule")):
                entries.append(entry)
        seen = max(seen, scope.log.last)
        return bool(len(entries) >= values.get("count", 1))

    await scope.wait_until(enough, values.get("waitMs", 0))
    return {"entries": entries, "next": seen, "lost": scope.log.lost}


async def list_requests(call: Call) -> Any:
    """The scope's requests, oldest first."""
    scope, values = call.scope, call.values
    method, pattern, is_open = values.get("method"), values.get("urlPattern"), values.get("open")
    lost = scope.requests_seen - len(scope.exchanges)
    requests = [
        exchange.summary()
        async for exchange in paced([*scope.exchanges.values()])
        if (method is None or exchange.request.method == method.upper())
        and (pattern is None or url_matches(pattern, exchange.request))
        and is_open in (None, exchange.ended_by is None)
    ]
    return {"requests": requests, "lost": lost}


def _exchange(call: Call) -> Exchange:
    """The one that the path or the parameter `request` names."""
    request_id = call.path["id"] if call.path else call.values["request"]
    exchange = call.scope.exchanges.get(request_id)
    if exchange is None:
        message = f"scope {call.scope_id!r} has no request {request_id[:100]!r}"
        raise HttpError(404, "unknown_request", message)
    return exchange


async def get_request(call: Call) -> Any:
    """One request, with its headers, its body, its stream's timeline and its faults."""
    exchange = _exchange(call)
    entries = entries_by_request(call.scope)[exchange.id]
    return await request_detail(exchange, entries, call.settings.limits.record)


def _kept_bytes(data: bytearray, cut: bool) -> Reply:
    headers = {"X-Chaos-Cut": str(cut).lower()}
    return Reply(bytes(data), "application/octet-stream", headers=headers)


async def get_upstream(call: Call) -> Any:
    """A stream's bytes as they came. `X-Chaos-Cut` says whether some were not kept."""
    capture = _exchange(call).capture
    return _kept_bytes(capture.upstream, capture.upstream_cut)


async def get_delivered(call: Call) -> Any:
    """A stream's bytes as they were sent. `X-Chaos-Cut` says whether some were not kept."""
    capture = _exchange(call).capture
    return _kept_bytes(capture.delivered, capture.delivered_cut)


async def _act(call: Call, act: Callable[[Exchange | None], int], nothing: str) -> Any:
    only = _exchange(call) if "request" in call.values else None
    streams = 0

    def acted() -> bool:
        nonlocal streams
        streams = act(only)
        return streams > 0

    if not await call.scope.wait_until(acted, call.values.get("waitMs", 0)):
        message = f"scope {call.scope_id!r} has {nothing}; waitMs waits for one"
        raise HttpError(409, "no_stream", message)
    return {"streams": streams}


async def trigger(call: Call) -> Any:
    """Has a close, error, stall or inject act now on the matching open streams."""
    scope = call.scope
    try:
        rule = build_trigger(await call.options())
    except ProfileError as error:
        raise ProfileError(error.problems, "trigger") from None
    return await _act(call, partial(scope.steering.trigger, rule), "no open stream that matches")


async def release(call: Call) -> Any:
    """Ends stalls and hangs, for good or for some events."""
    scope = call.scope
    if unknown := await call.options():
        message = f"unknown key {next(iter(unknown))[:100]!r}; use rule, request, events or waitMs"
        raise HttpError(400, "bad_request", message)
    rule, events = call.values.get("rule"), call.values.get("events")
    return await _act(call, partial(scope.steering.release, rule, events), "no such stall or hang")


async def get_frozen(call: Call) -> Any:
    """A profile that repeats what has happened since the last PUT, with no chance in it."""
    text = await asyncio.to_thread(to_yaml, call.scope.steering.frozen())
    return Reply.text(text, "application/yaml")


async def reset(call: Call) -> Any:
    """Removes the scope and aborts its streams. `default` is made anew, as at start-up."""
    call.scopes.reset(call.scope)
    return {"scope": call.scope_id}


_BYTES = "application/octet-stream"
_LOG_PARAMETERS = {
    "type": Parameter("string", "Only entries of this type, such as `sse:drop`."),
    "rule": Parameter("string", "Only this rule's entries."),
    "applied": Parameter("boolean", "Only entries that took effect, or only those that did not."),
    "after": Parameter("integer", "A former answer's `next`, to get nothing twice."),
    "count": Parameter("integer", "How many entries to wait for. Default 1."),
    "waitMs": wait_ms("`count` entries"),
}
_REQUEST_PARAMETERS = {
    "method": Parameter("string", "Only requests with this method."),
    "urlPattern": Parameter("string", "Only URLs that match as they are listed, secrets hidden."),
    "open": Parameter("boolean", "Only open requests, or only ended ones."),
}
_ONE_REQUEST = Parameter("string", "Only the request with this id.")
_TRIGGER_PARAMETERS = {"request": _ONE_REQUEST, "waitMs": wait_ms("a stream")}
_RELEASE_PARAMETERS = {
    "request": _ONE_REQUEST,
    "rule": Parameter("string", "Only this rule's stalls and hangs."),
    "events": Parameter("integer", "Lets so many events through, then stalls again.", least=1),
    "waitMs": wait_ms("a stall or a hang"),
}

DOCUMENTED = [
    Route("GET", "/", inspector, "text/html", scoped=False, public=True),
    Route("GET", "/health", health, "Health", scoped=False, public=True),
    Route("GET", "/openapi.json", openapi, "application/json", scoped=False),
    Route("GET", "/scopes", list_scopes, "Scopes", scoped=False),
    Route("GET", "/profiles", list_profiles, "ReadyProfiles", scoped=False),
    Route("GET", "/profile", get_profile, "ProfileReport"),
    Route("PUT", "/profile", put_profile, "ProfileReport", body="Profile"),
    Route("GET", "/log", get_log, "Log", _LOG_PARAMETERS),
    Route("GET", "/requests", list_requests, "Requests", _REQUEST_PARAMETERS),
    Route("GET", "/requests/{id}", get_request, "RequestDetail"),
    Route("GET", "/requests/{id}/upstream", get_upstream, _BYTES),
    Route("GET", "/requests/{id}/delivered", get_delivered, _BYTES),
    Route("POST", "/trigger", trigger, "Streams", _TRIGGER_PARAMETERS, "Trigger"),
    Route("POST", "/release", release, "Streams", _RELEASE_PARAMETERS, "Release"),
    Route("GET", "/frozen", get_frozen, "application/yaml"),
    Route("GET", "/report", report, "text/html"),
    Route("POST", "/reset", reset, "Reset"),
]
ROUTES = [
    *DOCUMENTED,
    Route("GET", "", to_inspector, "text/html", scoped=False, public=True),
    Route("GET", "/static/{name}", inspector_file, "*/*", scoped=False, public=True),
]
