"""Steps, and frozen profiles of runs that a test steered, over the control API."""

import asyncio

import pytest
import yaml

from sse_chaos.core.profile import ProfileLimits
from sse_chaos.server.settings import Limits
from tests.support.driver import PATIENCE_MS
from tests.support.offline import tokens


def fixture(count, end="open"):
    return [{"events": [{"event": "token", "data": n} for n in range(1, count + 1)], "end": end}]


async def refreeze(proxy, **query):
    """Sets the frozen profile, and returns it."""
    text = await proxy.ok("GET", "/frozen", **query)
    await proxy.ok("PUT", "/profile", text)
    return yaml.safe_load(text)


@pytest.mark.parametrize("slow", [[], [{"fault": "split", "gapMs": 10}]])
async def test_a_step_answers_once_its_events_are_written(proxy, slow):
    paced = [fixture(10)[0] | {"intervalMs": 10}]
    await proxy.put({"fault": "stall", "onNth": 3}, *slow, fixtures=paced, settleMs=20)
    client = await proxy.open()
    assert await proxy.ok("POST", "/step", events=5, waitMs=PATIENCE_MS) == {"streams": 1}
    assert (await proxy.requests())[0]["eventsOut"] == 7
    await proxy.ok("POST", "/trigger", {"fault": "close", "end": "reset"})
    await client.read_all()
    assert (client.body, client.ending) == (tokens(*range(1, 8)), "reset")
    assert (await refreeze(proxy))["settleMs"] == 20
    again = await proxy.fetch()
    assert (again.body, again.ending) == (client.body, "reset")


@pytest.mark.parametrize(
    ("end", "wait", "cause"), [("clean", PATIENCE_MS, "the stream ended"), ("open", 30, "30 ms")]
)
async def test_a_step_fails_clearly_if_its_events_do_not_come(proxy, end, wait, cause):
    await proxy.put({"fault": "stall", "onNth": 1}, fixtures=fixture(2, end))
    client = await proxy.open()
    await proxy.wait_for("sse:stall")
    answer = await proxy.call("POST", "/step", events=3, waitMs=wait)
    assert answer.status == 409
    assert f"2 of 3 events had been written when {cause}" in answer.json["error"]["message"]
    await client.read_until(tokens(1, 2))


async def test_a_step_needs_a_stalled_stream(proxy):
    await proxy.put(fixtures=fixture(2))
    client = await (await proxy.open()).read_until(tokens(2))
    answer = await proxy.call("POST", "/step", waitMs=0)
    client.close()
    assert (answer.status, answer.json["error"]["code"]) == (409, "no_stream")


async def test_a_released_hang_and_stall_end_by_themselves_when_frozen(proxy):
    stall = {"fault": "stall", "onNth": 2, "heartbeatMs": 5}
    await proxy.put({"fault": "hang"}, stall, fixtures=fixture(3, "clean"))
    opening = asyncio.create_task(proxy.open())
    await proxy.ok("POST", "/release", waitMs=PATIENCE_MS)
    client = await (await opening).read_until(b": heartbeat\n\n" * 2)
    await proxy.ok("POST", "/trigger", {"fault": "inject", "send": {"data": "x"}})
    await client.read_until(b"data: x\n\n: heartbeat")
    await proxy.ok("POST", "/release")
    await client.read_all()
    await refreeze(proxy)
    assert (await proxy.fetch()).body == client.body


async def test_a_large_inject_that_fired_9000_times_still_loads(proxy):
    inject = {"fault": "inject", "send": {"data": "x" * 1024}, "probability": 0.9}
    second = {"fault": "inject", "send": {"data": "y"}, "onNth": list(range(1, 60))}
    await proxy.put(second, inject, fixtures=fixture(2500, "clean"))
    bodies = [(await proxy.fetch()).body for _ in range(4)]
    assert sum(body.count(b"x\n") for body in bodies) > 8900
    assert len((await refreeze(proxy))["rules"]) == 5
    assert [(await proxy.fetch()).body == body for body in bodies] == [True] * 4


async def test_a_frozen_profile_that_could_not_load_is_refused(start_proxy):
    proxy = await start_proxy(limits=Limits(profile=ProfileLimits(rules=2)))
    await proxy.put({"fault": "delay", "delayMs": 9, "jitterMs": 9}, fixtures=fixture(20, "clean"))
    await proxy.fetch()
    answer = await proxy.call("GET", "/frozen")
    assert (answer.status, answer.json["error"]["code"]) == (409, "too_large")
    assert "limit of 2 rules" in answer.json["error"]["message"]


async def test_one_request_freezes_as_the_first_attempt(proxy):
    rules = [{"fault": "replay", "last": 2}, {"fault": "drop", "probability": 0.5}]
    await proxy.put(*rules, fixtures=fixture(12, "clean"))
    first, second = [(await proxy.fetch("/chat")).body for _ in range(2)]
    frozen = await refreeze(proxy, request="2")
    assert {rule["attempt"] for rule in frozen["rules"]} == {1}
    assert (await proxy.fetch("/other")).body == tokens(*range(1, 13))
    assert (await proxy.fetch("/chat")).body == second != first


async def test_removing_the_profile_keeps_what_is_frozen(proxy):
    await proxy.put({"fault": "drop", "onNth": 1}, fixtures=fixture(2))
    await (await proxy.open()).read_until(tokens(2))
    before = await proxy.ok("GET", "/frozen")
    for _ in range(2):
        await proxy.ok("DELETE", "/profile")
        assert await proxy.ok("GET", "/frozen") == before
    await proxy.put()
    assert (await proxy.call("GET", "/frozen")).json["error"]["code"] == "not_repeatable"


async def test_triggers_on_many_streams_freeze_each_to_its_own(proxy):
    await proxy.put(fixtures=fixture(1))
    paths = ["/a", "/b/a", "/a", "/c"] * 5
    clients = [await (await proxy.open(path)).read_until(tokens(1)) for path in paths]
    for number in range(1, len(paths) + 1):
        said = {"fault": "inject", "send": {"data": number}}
        await proxy.ok("POST", "/trigger", said, request=number)
    await proxy.ok("POST", "/trigger", {"fault": "close"})
    bodies = [(await client.read_all()).body for client in clients]
    await refreeze(proxy)
    assert [(await proxy.fetch(path)).body for path in paths] == bodies


async def test_the_settle_flag_is_the_default_and_a_frozen_profile_keeps_it(start_proxy):
    proxy = await start_proxy(settle_ms=11)
    for keys, wait in (({}, 11), ({"settleMs": 0}, 0)):
        await proxy.put({"fault": "close", "end": "reset"}, **keys)
        assert yaml.safe_load(await proxy.ok("GET", "/frozen"))["settleMs"] == wait
