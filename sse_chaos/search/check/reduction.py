"""Cuts a failing case down: to fewer parts, a shorter stream, fewer events and fewer cuts."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Any

from sse_chaos.search.cases.base_stream import BaseStream
from sse_chaos.search.cases.catalogue import Case
from sse_chaos.search.cases.variant import Variant
from sse_chaos.search.cases.variations import BREAKS
from sse_chaos.search.check.verdict import Symptom, Verdict
from sse_chaos.search.shrink import shrink
from sse_chaos.search.subjects.client import Runner


@dataclass
class Failure:
    case: Case
    variant: Variant
    verdict: Verdict

    @property
    def causes(self) -> frozenset[object]:
        """A failure that has all of another's is put down to that one."""
        symptom = self.verdict.symptom
        # Whether garbled data ends in an error or in wrong output says nothing of why it is so.
        kind = Symptom.OUTPUT if symptom is Symptom.ERROR else symptom
        return frozenset({*self.variant.causes, self.case.family, kind})


@dataclass
class Finding:
    """One cause: its smallest failure, the profile that repeats it, and the cases it fails."""

    smallest: Failure
    profile: dict[str, Any]
    cases: list[Case] = field(default_factory=list)


class _Reduction:
    def __init__(self, runner: Runner, failure: Failure) -> None:
        self.steps = [failure]  # each smaller than the one before
        self._runner = runner

    @property
    def best(self) -> Failure:
        return self.steps[-1]

    async def fewer_parts(self, base: BaseStream) -> None:
        kept = [part for part in self.best.case.parts if part in BREAKS]

        async def fails(parts: list[str]) -> bool:
            case = Case((*parts, *kept))
            return await self._fails(case, case.variant(base))

        optional = [part for part in self.best.case.parts if part not in BREAKS]
        if optional and not (kept and await fails([])):
            await shrink(optional, fails)

    async def shorter_stream(self, base: BaseStream) -> None:
        case, before = self.best.case, len(self.steps)
        adds_a_piece = self.best.variant.base.pieces != base.pieces
        stop = self.best.variant.stop
        # A break keeps a whole event on each side, so that what is lost shows.
        least = (2 if stop.keep is None else 3) if stop else 0 if adds_a_piece else 1

        async def fails(pieces: list[str]) -> bool:
            shorter = replace(base, pieces=tuple(pieces))
            return len(pieces) >= least and await self._fails(case, case.variant(shorter))

        if not await fails([]):
            await shrink(base.pieces, fails)
        # A client may need the whole stream, faults or none.
        if len(self.steps) > before and not adds_a_piece:
            control = await self._runner.verdict(Variant(self.best.variant.base))
            if control.symptom is not None:
                del self.steps[before:]

    async def fewer_events(self) -> None:
        case, variant = self.best.case, self.best.variant
        touched = sorted(
            {nth for _, nth in variant.edits if nth} | {cut.nth for cut in variant.cuts}
        )
        await shrink(touched, lambda kept: self._fails(case, variant.only_events(kept)))

    async def fewer_cuts(self) -> None:
        case, variant = self.best.case, self.best.variant
        await shrink(
            variant.cuts, lambda kept: self._fails(case, replace(variant, cuts=tuple(kept)))
        )

    async def _fails(self, case: Case, variant: Variant | None) -> bool:
        if variant is None:
            return False
        failure = Failure(case, variant, await self._runner.verdict(variant))
        alike = failure.verdict.symptom is not None and failure.causes - variant.causes == (
            self.best.causes - self.best.variant.causes
        )
        if alike:
            self.steps.append(failure)
        return alike


async def _reduce(runner: Runner, base: BaseStream, failure: Failure) -> Finding:
    if failure.variant.demand is not None:  # it is as small as it can be
        return as_it_stands(runner, failure)
    reduction = _Reduction(runner, failure)
    await reduction.fewer_parts(base)
    if base.recorded is None and failure.verdict.symptom is not Symptom.HANG:
        await reduction.shorter_stream(base)
    await reduction.fewer_events()
    await reduction.fewer_cuts()
    # What is saved has been seen to fail as it stands, with time to spare for a slower machine.
    for step in reversed(reduction.steps):
        profile = step.variant.profile(2 * runner.window_ms, once=step.verdict.requests > 1)
        if step is failure and not step.variant.cuts:
            break
        verdict = await runner.verdict(step.variant, profile)
        if verdict.symptom is not None:
            return Finding(replace(step, verdict=verdict), profile)
    return as_it_stands(runner, failure)


def as_it_stands(runner: Runner, failure: Failure) -> Finding:
    once = failure.verdict.requests > 1
    return Finding(failure, failure.variant.profile(runner.window_ms, once=once))


def simplest(failures: list[Failure]) -> list[Failure]:
    """Those whose causes may account for the rest. Of equals, the first."""
    chosen: list[Failure] = []
    for failure in sorted(failures, key=lambda failure: len(failure.causes)):
        if not any(other.causes <= failure.causes for other in chosen):
            chosen.append(failure)
    return chosen


class Reductions:
    """A reduction is one run after another, so it begins while cases are still being tried."""

    def __init__(self, runner: Runner, base: BaseStream) -> None:
        self._runner = runner
        self._base = base
        self._wanted: dict[Case, asyncio.Task[Finding]] = {}
        self._all: list[asyncio.Task[Finding]] = []

    def work_on(self, failures: list[Failure]) -> None:
        """Gives up any others."""
        for case in self._wanted.keys() - {failure.case for failure in failures}:
            self._wanted.pop(case).cancel()
        for failure in failures:
            if failure.case not in self._wanted:
                self._all.append(asyncio.create_task(_reduce(self._runner, self._base, failure)))
                self._wanted[failure.case] = self._all[-1]

    async def finding_for(self, failure: Failure) -> Finding:
        return await self._wanted[failure.case]

    async def aclose(self) -> None:
        self.work_on([])
        await asyncio.gather(*self._all, return_exceptions=True)
