"""The rules that `hunt` adds to every scope, seen over HTTP."""

import pytest

from sse_chaos.profiles import parse_profile
from sse_chaos.server.scopes.overlay import Overlay
from tests.support.events import events_in

FIXTURES = [{"urlPattern": "/", "events": [{"data": str(n)} for n in range(100)]}]
DROP = {"fault": "drop", "probability": 0.3}


@pytest.fixture
async def proxy(start_proxy):
    return await start_proxy(profile={"fixtures": FIXTURES})


def lay_over(proxy, *rules, seed=7, **keys):
    overlay = Overlay(parse_profile({"rules": list(rules), **keys}), seed)
    proxy.inside.scopes.start_over(overlay)
    return overlay


async def numbers(proxy, scope):
    body = (await proxy.fetch(f"/__chaos/s/{scope}/")).body
    return {data for _, data in events_in(body)}


async def names(proxy, scope):
    return [rule["name"] for rule in (await proxy.ok("GET", "/profile", scope=scope))["rules"]]


@pytest.mark.parametrize("own_name", ["drop-1", "hunt:drop-1"])
async def test_each_rule_draws_as_it_does_alone(proxy, own_name):
    await proxy.put(DROP | {"name": own_name}, scope="own", seed=1)
    await proxy.put(DROP, scope="added", seed=7)
    own, added = await numbers(proxy, "own"), await numbers(proxy, "added")
    assert own != added

    lay_over(proxy, DROP)
    await proxy.put(DROP | {"name": own_name}, scope="both", seed=1)
    assert await numbers(proxy, "both") == own & added
    assert await numbers(proxy, "default") == added


@pytest.mark.parametrize("same", [True, False])
async def test_same_every_attempt_is_the_added_profiles_own(proxy, same):
    lay_over(proxy, DROP, sameEveryAttempt=same)
    await proxy.put(scope="a", sameEveryAttempt=not same)
    assert (await numbers(proxy, "a") == await numbers(proxy, "a")) == same


async def test_an_added_rule_is_listed_once_it_has_fired_anywhere(proxy):
    lay_over(proxy, {"fault": "drop", "onNth": 1}, {"fault": "drop", "onNth": 500})
    await proxy.put({"fault": "duplicate"}, scope="a")
    assert await names(proxy, "a") == ["duplicate-1"]
    await numbers(proxy, "default")
    assert await names(proxy, "a") == ["duplicate-1", "hunt:drop-1"]


async def test_firings_outlive_the_scope_and_leave_out_its_own_rules(proxy):
    overlay = lay_over(proxy, {"fault": "drop", "onNth": 3})
    await proxy.put({"fault": "drop", "onNth": 4}, scope="a")
    await numbers(proxy, "a")
    await proxy.ok("POST", "/reset", scope="a")
    assert [(name, firing.nth) for name, firing in overlay.firings] == [("drop-1", 3)]


async def test_starting_over_forgets_scopes_and_the_overlay(proxy):
    lay_over(proxy, DROP)
    await proxy.put(scope="a")
    proxy.inside.scopes.start_over(None)
    assert (await proxy.call("GET", "/profile", scope="a")).status == 404
    assert len(await numbers(proxy, "default")) == 100
