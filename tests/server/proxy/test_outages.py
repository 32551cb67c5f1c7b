"""Request faults with `forMs`, and the body of a bare `respond`."""

import json

import pytest
import yaml

from sse_chaos.core.choosing.ruleset import Ruleset
from sse_chaos.core.rules.request_plan import RequestPlan
from sse_chaos.core.rules.selectors import Request
from sse_chaos.profiles import parse_profile
from tests.support.driver import until

OUTAGE = {"fault": "respond", "status": 429, "forMs": 3000}
FIXTURES = [{"events": [{"data": "a"}]}]


def answers(rule, *times):
    """For a request at each time, the headers that ask for a wait, or None if it is let through."""
    ruleset = Ruleset(parse_profile({"rules": [rule]}).rules, 1)
    for now in times:
        plan = RequestPlan()
        for choice in ruleset.choose_for_request(Request("GET", "/"), now):
            if not choice.active.spent:
                choice.fire(plan, {})
        headers = plan.response and plan.response.headers
        yield headers and [value for name, value in headers.items() if "retry" in name.lower()]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, [["3"], ["3"], ["1"], None, None]),
        ({"onNth": 2}, [None, ["3"], ["1"], ["1"], None]),
        ({"attempt": 2}, [None, ["3"], ["1"], ["1"], None]),
        ({"limit": 2}, [["3"], ["3"], None, None, None]),
        ({"status": 401}, [[], [], [], None, None]),
        ({"responseHeaders": {"retry-after": None}}, [[None], [None], [None], None, None]),
        (
            {"responseHeaders": {"Retry-After": 9, "retry-after-ms": 9}},
            [["3", "3000"], ["3", "2500"], ["1", "100"], None, None],
        ),
    ],
)
def test_an_outage_runs_from_its_first_hit_and_counts_down(keys, expected):
    assert [*answers(OUTAGE | keys, 100, 100.5, 102.9, 103, 200)] == expected


async def test_a_frozen_outage_repeats_with_no_clock(start_proxy):
    proxy = await start_proxy()
    rule = OUTAGE | {"forMs": 300, "responseHeaders": {"retry-after-ms": 0}}
    await proxy.put(rule, fixtures=FIXTURES)
    seen = []

    async def ask():
        response = await proxy.fetch()
        seen.append((response.status, response.headers.get("retry-after-ms")))
        return response.status == 200

    await until(ask)
    assert seen[0] == (429, "300")
    assert (await proxy.ok("GET", "/audit"))["ok"]
    frozen = yaml.safe_load(await proxy.ok("GET", "/frozen"))
    assert "forMs" not in str(frozen)
    await proxy.ok("PUT", "/profile", frozen)
    first, seen = seen, []
    await until(ask)
    assert seen == first


@pytest.mark.parametrize("fault", [{"fault": "refuse"}, {"fault": "cut", "afterBytes": 0}])
async def test_any_request_fault_can_be_an_outage(start_proxy, fault):
    proxy = await start_proxy()
    await proxy.put(fault | {"onNth": 2, "forMs": 600_000}, fixtures=FIXTURES)
    assert [(await proxy.fetch()).status for _ in range(4)] == [200, 0, 0, 0]


def llm(dialect):
    return {"llm": {"dialect": dialect, "text": "Hi"}}


CHUNK = {"events": [{"data": {"object": "chat.completion.chunk", "choices": []}}]}


@pytest.mark.parametrize(
    ("fixture", "status", "key", "value"),
    [
        (llm("openai-chat"), 429, "code", "rate_limit_exceeded"),
        (llm("openai-responses"), 401, "code", "invalid_api_key"),
        (llm("anthropic"), 429, "type", "rate_limit_error"),
        (llm("anthropic"), 529, "type", "overloaded_error"),
        (llm("gemini"), 429, "status", "RESOURCE_EXHAUSTED"),
        (CHUNK, 500, "type", "server_error"),
    ],
)
async def test_a_bare_respond_gets_the_providers_error(start_proxy, fixture, status, key, value):
    proxy = await start_proxy()
    await proxy.put({"fault": "respond", "status": status}, fixtures=[fixture])
    response = await proxy.fetch()
    assert response.headers["Content-Type"] == "application/json"
    assert json.loads(response.body)["error"][key] == value


@pytest.mark.parametrize(
    ("keys", "fixture"),
    [
        ({"body": ""}, CHUNK),
        ({"status": 200}, CHUNK),
        ({"responseHeaders": {"content-type": "text/html"}}, CHUNK),
        ({}, CHUNK | {"urlPattern": "/other"}),
        ({}, FIXTURES[0]),
    ],
)
async def test_otherwise_it_stays_empty(start_proxy, keys, fixture):
    proxy = await start_proxy()
    await proxy.put({"fault": "respond", "status": 429} | keys, fixtures=[fixture])
    assert (await proxy.fetch()).body == b""
