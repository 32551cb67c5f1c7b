"""Delta debugging: from a list that fails to a part of it that fails only while it is whole."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


async def shrink(
    items: Sequence[T],
    fails: Callable[[list[T]], Awaitable[bool]],
    on_smaller: Callable[[list[T]], object] | None = None,
) -> list[T]:
    """A sublist, in order, that still fails and passes with any one item taken out.

    `items` is taken to fail and the empty list to pass: neither is tried, and nothing is tried
    twice. `on_smaller` hears of each smaller failing list at once, so a caller that is cancelled
    has the best so far.
    """
    kept = tuple(range(len(items)))
    passed: set[tuple[int, ...]] = {()}

    async def remove(start: int, size: int) -> None:
        nonlocal kept
        rest = kept[:start] + kept[start + size :]
        if rest in passed:
            return
        if not await fails([items[index] for index in rest]):
            passed.add(rest)
            return
        kept = rest
        if on_smaller is not None:
            on_smaller([items[index] for index in kept])

    size = len(kept)
    while True:
        size = max(1, (min(size, len(kept)) + 1) // 2)
        before = len(kept)
        # From the end, so that of several causes the earliest is the one that stays.
        for start in reversed(range(0, before, size)):
            await remove(start, size)
        if size == 1 and len(kept) == before:
            return [items[index] for index in kept]
