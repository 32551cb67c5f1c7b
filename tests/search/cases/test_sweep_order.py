"""Which of a suite's tests a hunt goes through, in what order, and what it shrinks a split to."""

from dataclasses import replace

import pytest

from sse_chaos.core.profile import Profile
from sse_chaos.search.cases.plan import Selection
from sse_chaos.search.cases.streams import learn
from sse_chaos.search.cases.suite import SuitePlan
from sse_chaos.search.cases.sweep import Sweep
from sse_chaos.search.observations import Outcome, RanTest, StreamSort, Trial
from sse_chaos.search.result import Result, Run, Status, Verdict
from sse_chaos.search.shrink import Shrinking
from sse_chaos.server.scopes.overlay import Overlay

STREAMS = {"/chat": ["token"] * 4 + ["close"], "/beat": ["ping"], "/job": ["step"] * 4}
WHOLE = StreamSort("GET /chat", frozenset({"token", "done"}), "/chat")
START = StreamSort("GET /chat", frozenset({"token"}), "/chat")


@pytest.fixture
async def trial(start_proxy):
    fixtures = [
        {"urlPattern": path, "events": [{"event": name, "data": "x"} for name in names]}
        for path, names in STREAMS.items()
    ]
    proxy = await start_proxy(profile={"fixtures": fixtures})

    async def run(test, *paths):
        proxy.inside.scopes.start_over(overlay := Overlay(Profile(), 0))
        for path in paths:
            await proxy.fetch(path)
        return Trial(Outcome(0, b"", b"", 0), False, [], overlay.requests, [], test=(test,))

    return run


def ran(name, seconds, *streams, passed=True, **keys):
    return RanTest((name,), passed, seconds, frozenset(streams), **keys)


def test_the_best_test_is_the_quickest_that_passes_and_sees_all_on_a_page():
    tests = [
        ran("fails", 1, WHOLE, passed=False, has_page=True),
        ran("leaves early", 1, START, has_page=True),
        ran("has no page", 1, WHOLE),
        ran("has faults", 1, WHOLE, has_page=True, has_faults=True),
        ran("slow", 9, WHOLE, has_page=True),
        ran("quick", 5, WHOLE, has_page=True),
    ]
    plan = SuitePlan(tests, lambda _: True)
    assert [*plan.tests()] == [("quick",), ("slow",), ("has faults",)]
    assert plan.missed == ["GET /chat"]


def test_a_stream_that_only_a_failing_test_meets_is_missed():
    plan = SuitePlan([ran("fails", 1, WHOLE, passed=False)], lambda _: True)
    assert ([*plan.tests()], plan.missed) == ([], ["GET /chat"])


async def test_each_stream_is_hunted_once_and_a_heartbeat_last(trial):
    alone = {"a": await trial("a", "/beat", "/chat"), "b": await trial("b", "/chat", "/job")}
    tests = [
        ran(name, seconds, *(stream.sort for stream in learn(run)))
        for seconds, (name, run) in enumerate(alone.items())
    ]
    source, result = Sweep(Selection()), Result()
    hunted = [
        (case.test[0], case.suite)
        for part in source.parts(replace(alone["a"], tests=tests), result)
        for batch in source.batches(alone[part.test[0]], result)
        for case in batch
    ]
    order = [*dict.fromkeys(hunted)]
    assert order == [("a", "GET /chat"), ("b", "GET /job"), ("a", "GET /beat")]
    assert (hunted.count(order[-1]), result.missed) == (1, [])
    assert [stream.title for stream in source.slighted] == ["GET /beat"]


@pytest.mark.parametrize(
    ("faults", "event", "name", "runs"),
    [
        ({"split", "stall"}, "close", "late throughout", 1),
        ({"split", "stall"}, "token", "pause throughout", 4),
        ({"split"}, "close", "split throughout", 3),
    ],
)
async def test_splits_that_only_held_an_event_up_shrink_to_that(trial, faults, event, name, runs):
    clean, result = await trial("a", "/chat"), Result()
    source = Sweep(Selection(only=frozenset({"split"})))
    [[case]] = source.batches(clean, result)

    tries = []

    async def run(tried):
        tries.append(tried)
        fails = any(r["fault"] in faults and r["eventType"] == event for r in tried.rules)
        seen = replace(clean, firings=[(rule["name"], None) for rule in tried.rules])
        return Run(tried, seen, Verdict(Status.FAILED if fails else Status.PASSED))

    record = result.plan(case)
    record.runs.append(await run(case))
    smallest = await source.shrink(Shrinking(record, run))
    assert (len(case.rules), smallest.name, len(smallest.rules)) == (3, name, 1)
    assert len(tries) - 1 == runs


async def test_a_lateness_that_has_passed_is_not_tried_again_to_shrink_a_split(trial):
    clean, result, tries = await trial("a", "/chat"), Result(), []
    source = Sweep(Selection(only=frozenset({"split", "late"})))
    [[split, late]] = source.batches(clean, result)
    result.plan(late).verdict = Verdict(Status.PASSED)

    async def run(tried):
        tries.append(tried.fault)
        seen = replace(clean, firings=[(rule["name"], None) for rule in tried.rules])
        fails = tried.rules[-1]["eventType"] == "close"
        return Run(tried, seen, Verdict(Status.FAILED if fails else Status.PASSED))

    result.plan(split).runs.append(await run(split))
    await source.shrink(Shrinking(result.plan(split), run))
    assert set(tries) == {"split"}
