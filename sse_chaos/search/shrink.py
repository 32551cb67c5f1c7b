"""Delta debugging: from a list that fails to a part of it that fails only while it is whole."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Generic, TypeVar

from sse_chaos.search.result import CaseRecord, CaseT, Run, SeenT

T = TypeVar("T")


@dataclass(frozen=True)
class Shrinking(Generic[CaseT, SeenT]):
    """Lets a source try smaller cases, and keeps those that fail as the first one did."""

    record: CaseRecord[CaseT, SeenT]
    run: Callable[[CaseT], Awaitable[Run[CaseT, SeenT]]]
    deadline: float = inf  # from then on, the smallest so far stands

    @property
    def best(self) -> Run[CaseT, SeenT]:
        return self.record.smallest

    async def fails(self, case: CaseT) -> bool:
        if time.monotonic() > self.deadline:
            return False
        run = await self.run(case)
        if alike := run.failed and run.verdict.symptom == self.best.verdict.symptom:
            self.record.runs.append(run)
        return alike


async def shrink(items: Sequence[T], fails: Callable[[list[T]], Awaitable[bool]]) -> list[T]:
    """A sublist, in order, that still fails and passes with any one item taken out.

    `items` is taken to fail and the empty list to pass: neither is tried, and nothing is tried
    twice.
    """
    kept = tuple(range(len(items)))
    passed: set[tuple[int, ...]] = {()}

    async def remove(start: int, size: int) -> None:
        nonlocal kept
        rest = kept[:start] + kept[start + size :]
        if rest in passed:
            return
        if await fails([items[index] for index in rest]):
            kept = rest
        else:
            passed.add(rest)

    size = len(kept)
    while True:
        size = max(1, (min(size, len(kept)) + 1) // 2)
        before = len(kept)
        # From the end, so that of several causes the earliest is the one that stays.
        for start in reversed(range(0, before, size)):
            await remove(start, size)
        if size == 1 and len(kept) == before:
            return [items[index] for index in kept]
