import asyncio

from hypothesis import given
from hypothesis import strategies as st

from sse_chaos.search.shrink import shrink


def shrunk(items, fails):
    tried = []

    async def run(kept):
        tried.append(tuple(kept))
        return fails(kept)

    return asyncio.run(shrink(items, run)), tried


@given(st.sets(st.integers(0, 59), min_size=1, max_size=4))
def test_keeps_exactly_the_items_that_are_needed_together(needed):
    kept, tried = shrunk(range(60), needed.issubset)
    assert kept == sorted(needed)
    assert len(tried) == len(set(tried)) <= 14 * len(needed) + 4
    assert {(), tuple(range(60))}.isdisjoint(tried)


@given(st.integers(1, 12), st.integers())
def test_no_single_item_can_go_however_failures_are_spread(size, salt):
    def fails(kept):
        return len(kept) == size or (bool(kept) and hash((salt, *kept)) % 3 == 0)

    kept, _ = shrunk(range(size), fails)
    assert fails(kept)
    assert not any(fails(kept[:n] + kept[n + 1 :]) for n in range(len(kept)))


def test_of_several_causes_the_earliest_stays():
    assert shrunk([[1], [2], [3], [4]], lambda kept: [2] in kept or [4] in kept)[0] == [[2]]


def test_nothing_is_tried_for_one_item_or_none():
    assert shrunk(["a"], bool) == (["a"], [])
    assert shrunk([], bool) == ([], [])
