"""The routes that act on open streams. A handler's docstring is its OpenAPI summary."""

from functools import partial
from typing import Any

from sse_chaos.core.choosing.ruleset import ActiveRule
from sse_chaos.core.profile import ProfileError, count_rule
from sse_chaos.core.profile.trigger import build_trigger
from sse_chaos.core.values import nearest
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.control.call import Call
from sse_chaos.server.control.filters import check_rule
from sse_chaos.server.control.queries import ReleaseQuery, StepQuery, TriggerQuery
from sse_chaos.server.errors import HttpError
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.shapes import Streams


def only_request(call: Call[Any]) -> Exchange | None:
    """The request that the parameter `request` names, if it is given."""
    return None if call.query.request is None else call.exchange(call.query.request)


async def _read_parameters(call: Call[Any]) -> None:
    """For a body that may hold nothing else."""
    for key in await call.options():
        advice = nearest(key, call.route.parameters)
        raise HttpError(400, "bad_request", f"unknown key {key[:100]!r}; {advice}")


def _nothing(scope: Scope, what: str) -> HttpError:
    return HttpError(409, "no_stream", f"scope {scope.id!r} has {what}; waitMs waits for one")


async def trigger(call: Call[TriggerQuery]) -> Streams:
    """Has a close, error, stall or inject act now on the matching open streams."""
    scope = call.scope
    keys, only = await call.options(), only_request(call)
    if only is not None and only.request.direction is not None:  # naming a socket is enough
        keys = {"transport": "websocket", "direction": only.request.direction} | keys
    try:
        rule = build_trigger(keys)
    except ProfileError as error:
        raise ProfileError(error.problems, "trigger") from None
    count_rule(rule, call.memory)
    active = ActiveRule(rule, rule.name or f"trigger-{rule.fault}")
    scope.audit.names.add(active.name)
    act = partial(scope.steering.trigger, active, only)
    if not (streams := await scope.wait_until(act, call.query.wait_ms)):
        sockets = (each.request for each in scope.exchanges.values() if each.up and each.stream)
        missed = rule.transport is None and any(map(rule.selects_url, sockets))
        advice = " (for its WebSocket, add `transport: websocket`)" * missed
        raise _nothing(scope, f"no open stream that matches{advice}")
    scope.audit.note_trigger(active, streams)
    return {"streams": streams}


async def step(call: Call[StepQuery]) -> Streams:
    """Lets events through a stall, and answers once they have been written."""
    scope = call.scope
    await _read_parameters(call)
    query, only = call.query, only_request(call)
    try:
        return {"streams": await scope.steering.step(query.events, query.wait_ms, query.rule, only)}
    except HttpError:
        check_rule(query.rule, scope)
        raise


async def release(call: Call[ReleaseQuery]) -> Streams:
    """Ends stalls and hangs, for good or for some events."""
    scope = call.scope
    await _read_parameters(call)
    query = call.query
    act = partial(scope.steering.release, query.rule, query.events, only_request(call))
    if not (streams := await scope.wait_until(act, query.wait_ms)):
        check_rule(query.rule, scope)
        raise _nothing(scope, "no such stall or hang")
    return {"streams": streams}
