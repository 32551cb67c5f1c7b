"""The control API's routes, and what most of them do. A docstring is its OpenAPI summary."""

import asyncio
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from sse_chaos import __version__
from sse_chaos.core.profile.frozen import to_yaml
from sse_chaos.core.rules.selectors import Request, url_matches
from sse_chaos.profiles import parse_profile, ready_profiles
from sse_chaos.server import shapes
from sse_chaos.server.control import filters, live, queries
from sse_chaos.server.control.call import Call, Route
from sse_chaos.server.control.inspector.page import inspector, inspector_file, to_inspector
from sse_chaos.server.control.inspector.report import report
from sse_chaos.server.control.openapi import openapi_document
from sse_chaos.server.control.queries import Query
from sse_chaos.server.control.request_detail import (
    detail_weight,
    entries_by_request,
    request_detail,
)
from sse_chaos.server.control.shortfall import describe_shortfall
from sse_chaos.server.control.verdicts import get_audit, get_conduct
from sse_chaos.server.pacing import paced
from sse_chaos.server.transport.hosts import Endpoint
from sse_chaos.server.transport.reply import Reply

_BYTES = "application/octet-stream"
_FREEZING = 4096  # bytes that one log entry takes on its way to YAML
_PEM = "application/x-pem-file"


async def health(call: Call[Query]) -> shapes.Health:
    """Says that the proxy is up."""
    apart = call.proxy.settings.control_port is not None
    return {
        "status": "ok",
        "version": __version__,
        "caSpkiHash": call.proxy.certificates.authority.spki_hash,
        "forward": bool(call.proxy.settings.intercept or call.proxy.settings.tunnel),
        "trafficPort": urlsplit(call.proxy.url).port if apart else None,
        "demo": call.proxy.settings.demo,
    }


async def get_ca(call: Call[Query]) -> Reply:
    """The certificate of the proxy's own authority, for a client to trust."""
    return Reply(call.proxy.certificates.authority.pem, _PEM)


async def openapi(call: Call[Query]) -> Reply:
    """This document."""
    return Reply.json(await asyncio.to_thread(openapi_document, DOCUMENTED))


async def list_scopes(call: Call[Query]) -> shapes.ScopeList:
    """Lists the scopes."""
    return {
        "scopes": [
            {
                "scope": scope.id,
                "seed": scope.ruleset.seed,
                "rules": len(scope.ruleset.rules),
                "requests": scope.requests.seen,
                "open": scope.open_requests,
                "streamed": scope.period.streams > 0,
            }
            for scope in call.scopes.by_id.values()
        ]
    }


async def list_profiles(call: Call[Query]) -> shapes.ReadyProfiles:
    """Lists the ready profiles."""
    profiles: list[shapes.ReadyProfile] = []
    for name, path in ready_profiles().items():
        text = path.read_text(encoding="utf-8")
        # The first line is for editors; the comment after it says what the profile finds.
        comment = itertools.takewhile(lambda line: line.startswith("#"), text.splitlines()[1:])
        description = " ".join(line.lstrip("# ") for line in comment).strip()
        profiles.append({"name": name, "description": description, "text": text})
    return {"profiles": profiles}


async def get_profile(call: Call[queries.ProfileQuery]) -> shapes.ProfileReport:
    """The scope's seed and rules, with how often each matched and fired."""
    scope = call.scope
    rules: list[Any] = scope.ruleset.report()
    if call.query.redact:
        rules = [*map(call.scopes.redaction.rule, rules)]
    answer: shapes.ProfileReport = {"scope": scope.id, "seed": scope.ruleset.seed, "rules": rules}
    if scope.profile.same_every_attempt:
        answer["sameEveryAttempt"] = True
    if scope.profile.settle_ms is not None:
        answer["settleMs"] = scope.profile.settle_ms
    return answer


async def put_profile(call: Call[queries.PutProfileQuery]) -> shapes.ProfileReport:
    """Sets the scope's profile, making the scope if need be. The log stays."""
    fixtures, limits = call.proxy.settings.fixtures, call.proxy.settings.limits.profile
    profile = await call.parsed(lambda body: parse_profile(body, fixtures, limits, call.memory))
    if profile.seed is None:
        profile = replace(profile, seed=call.query.default_seed)
    if call.query.keep_fixtures:
        profile = call.scopes.with_fixtures_of(call.scope_id, profile)
    if profile.claim is True:
        await call.scopes.claims.wait_for_turn(call.scope_id)
    call.scopes.put(call.scope_id, profile).audit.held |= call.query.hold_audit
    call.scope.no_transform |= call.query.no_transform
    return await get_profile(call)


async def delete_profile(call: Call[queries.ProfileQuery]) -> shapes.ProfileReport:
    """Takes the profile away. The seed, the log, the audit and the frozen profile stay."""
    call.scopes.remove_profile(call.scope)
    return await get_profile(call)


async def get_log(call: Call[queries.LogQuery]) -> shapes.LogPage:
    """The scope's log entries, oldest first."""
    scope, query = call.scope, call.query
    filters.check_type(query.type, scope)
    entries: list[shapes.LogEntry] = []
    seen = query.after

    def matching(after: int, applied: bool | None) -> Iterator[shapes.LogEntry]:
        rules = scope.audit.names.found_by(query.rule)
        return (
            entry
            for entry, _ in scope.log.after(after)
            if query.type in (None, entry["type"])
            and applied in (None, entry["applied"])
            and (rules is None or entry["rule"] in rules)
        )

    def enough() -> bool:
        nonlocal seen
        entries.extend(matching(seen, query.applied))
        seen = max(seen, scope.log.last)
        return len(entries) >= query.count

    await scope.wait_until(enough, query.wait_ms)
    if not entries:
        filters.check_rule(query.rule, scope)
    page: shapes.LogPage = {"entries": entries, "next": seen, "lost": scope.log.lost}
    if query.given("count") and len(entries) < query.count:
        unapplied = matching(query.after, False) if query.applied else ()
        rules = map(call.scopes.redaction.rule, scope.ruleset.report())
        page["shortfall"] = describe_shortfall(query, len(entries), unapplied, rules)
    return page


async def list_requests(call: Call[queries.RequestsQuery]) -> shapes.Requests:
    """The scope's requests, oldest first."""
    scope, query = call.scope, call.query
    lost = scope.requests.lost
    requests = [
        exchange.summary()
        async for request in paced([*scope.exchanges.values()])
        for exchange in (request.both_ways if query.both_ways else [request])
        if (query.method is None or exchange.request.method == query.method.upper())
        and (query.url_pattern is None or url_matches(query.url_pattern, exchange.request))
        and query.open in (None, exchange.ended_by is None)
    ]
    if not requests:
        filters.check_method(query.method, scope)
        filters.check_url_pattern(query.url_pattern, call.scopes.redaction)
    return {"requests": requests, "lost": lost}


async def get_request(call: Call[Query]) -> shapes.RequestDetail:
    """One request, with its headers, its body, its stream's timeline and its faults."""
    exchange = call.exchange(call.path["id"])
    entries = entries_by_request(call.scope)[exchange.id]
    call.memory.add(detail_weight(exchange, entries))
    return await request_detail(exchange, entries, call.proxy.settings.limits.record)


def _kept_bytes(data: bytearray, cut: bool) -> Reply:
    return Reply(bytes(data), _BYTES, headers={"X-Chaos-Cut": str(cut).lower()})


async def get_upstream(call: Call[Query]) -> Reply:
    """A stream's bytes as they came. `X-Chaos-Cut` says whether some were not kept."""
    capture = call.exchange(call.path["id"]).capture
    return _kept_bytes(capture.upstream, capture.upstream_cut)


async def get_delivered(call: Call[Query]) -> Reply:
    """A stream's bytes as they were sent. `X-Chaos-Cut` says whether some were not kept."""
    capture = call.exchange(call.path["id"]).capture
    return _kept_bytes(capture.delivered, capture.delivered_cut)


async def get_frozen(call: Call[queries.FrozenQuery]) -> Reply:
    """A deterministic profile that repeats what has happened since the last PUT."""
    log, profile = call.scope.log, call.scope.profile
    fixtures = (
        min(profile.weight, 4 * call.proxy.settings.limits.profile.size) if profile.fixtures else 0
    )
    call.memory.add(_FREEZING * (log.last - log.lost) + 2 * fixtures)
    frozen = await call.scope.period.freeze(call.scope.limits, live.only_request(call))
    shown = call.scopes.redaction.profile if call.query.redact else dict
    text = await asyncio.to_thread(lambda: to_yaml(shown(frozen)))
    return Reply.text(text, "application/yaml")


async def open_origin(call: Call[Query]) -> shapes.ScopeOrigin:
    """Gives the scope a port of its own, which closes with it. A second call gives the same."""
    port = await call.proxy.origins.port_of(call.scope)
    # The name by which the caller reached the proxy also holds from outside a container.
    host = Request("POST", "/", call.request.authority).hostname or port.host
    return {"origin": f"{call.request.scheme}://{Endpoint(host, port.number).authority()}"}


async def reset(call: Call[queries.ResetQuery]) -> shapes.Reset:
    """Removes the scope and aborts its streams. `default` is made anew, as at start-up."""
    scopes, query = call.scopes, call.query
    scopes.audit_of(call.scope_id)  # an unknown scope is a 404, unless its audit is held
    if query.drop_audit:
        scopes.let_audit_go(call.scope_id)
    if (scope := scopes.by_id.get(call.scope_id)) is not None:
        if query.keep_open or query.keep_profile:
            scopes.clear(scope, keep_profile=query.keep_profile)
        else:
            scopes.reset(scope)
    return {"scope": call.scope_id}


DOCUMENTED = [
    Route("GET", "/", inspector, media_type="text/html", scoped=False, public=True),
    Route("GET", "/health", health, scoped=False, public=True),
    Route("GET", "/ca.pem", get_ca, media_type=_PEM, scoped=False, public=True),
    Route("GET", "/openapi.json", openapi, media_type="application/json", scoped=False),
    Route("GET", "/scopes", list_scopes, scoped=False),
    Route("GET", "/profiles", list_profiles, scoped=False),
    Route("GET", "/profile", get_profile, queries.ProfileQuery),
    Route("PUT", "/profile", put_profile, queries.PutProfileQuery, body="Profile"),
    Route("DELETE", "/profile", delete_profile, queries.ProfileQuery),
    Route("GET", "/audit", get_audit, queries.AuditQuery),
    Route("GET", "/conduct", get_conduct),
    Route("GET", "/log", get_log, queries.LogQuery),
    Route("GET", "/requests", list_requests, queries.RequestsQuery),
    Route("GET", "/requests/{id}", get_request),
    Route("GET", "/requests/{id}/upstream", get_upstream, media_type=_BYTES),
    Route("GET", "/requests/{id}/delivered", get_delivered, media_type=_BYTES),
    Route("POST", "/trigger", live.trigger, queries.TriggerQuery, body="Trigger"),
    Route("POST", "/step", live.step, queries.StepQuery, body="StepQuery"),
    Route("POST", "/release", live.release, queries.ReleaseQuery, body="ReleaseQuery"),
    Route("GET", "/frozen", get_frozen, queries.FrozenQuery, media_type="application/yaml"),
    Route("GET", "/report", report, media_type="text/html"),
    Route("POST", "/origin", open_origin),
    Route("POST", "/reset", reset, queries.ResetQuery),
]
ROUTES = [
    *DOCUMENTED,
    Route("GET", "", to_inspector, scoped=False, public=True),
    Route("GET", "/static/{name}", inspector_file, scoped=False, public=True),
]
