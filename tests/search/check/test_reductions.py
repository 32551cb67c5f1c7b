import asyncio
from contextlib import aclosing
from types import SimpleNamespace

from sse_chaos.search.check import reduction
from sse_chaos.search.check.reduction import Reductions, simplest


def failure(case, *causes):
    return SimpleNamespace(case=case, causes=frozenset(causes))


def test_the_simplest_failures_account_for_the_rest_and_the_first_of_equals_stays():
    failures = [failure("mix", 1, 2), failure("one", 1), failure("same", 1), failure("other", 3, 4)]
    assert [found.case for found in simplest(failures)] == ["one", "other"]


async def test_a_reduction_begins_once_and_is_given_up_when_it_is_not_wanted(monkeypatch):
    begun, ended = [], []

    async def reduce(runner, base, failure):
        begun.append(failure.case)
        try:
            return "finding" if failure.case == "one" else await asyncio.Future()
        finally:
            ended.append(failure.case)

    monkeypatch.setattr(reduction, "_reduce", reduce)
    mix, one, other = failure("mix"), failure("one"), failure("other")
    async with aclosing(Reductions(None, None)) as reductions:
        reductions.work_on([mix, other])
        await asyncio.sleep(0)
        reductions.work_on([one, other])
        assert await reductions.finding_for(one) == "finding"
        assert (begun, ended) == (["mix", "other", "one"], ["mix", "one"])
    assert ended == ["mix", "one", "other"]
