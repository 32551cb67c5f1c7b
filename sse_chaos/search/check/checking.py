"""One whole check: the clean run, the cases, then one finding for each cause."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from sse_chaos.search.cases.base_stream import BaseStream, BaseStreamError
from sse_chaos.search.cases.catalogue import Case
from sse_chaos.search.cases.variant import Variant
from sse_chaos.search.check.reduction import Failure, Finding, Reductions, as_it_stands, simplest
from sse_chaos.search.subjects.client import Client, Runner
from sse_chaos.server import Proxy, Settings

T = TypeVar("T")
Progress = Callable[[str, int, int], object]  # the stage, how much of it is done, and of how much


@dataclass
class Result:
    """What a check has found, whether it finished or was interrupted."""

    base: BaseStream
    cases: list[Case] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    unrepeated: list[Failure] = field(default_factory=list)  # wrong once, then right twice
    left_out: dict[Case, str] = field(default_factory=dict)  # each with the reason
    reconnected: bool = False  # in any case of the family `resume`
    interrupted: bool = False
    untried: list[Case] = field(default_factory=list)  # because of that
    runs: int = 0
    seconds: float = 0

    @property
    def never_resumed(self) -> bool:
        """True if the client passed or failed `resume` with no fault met but the first break."""
        return not self.reconnected and any(case.family == "resume" for case in self.cases)

    def finding_of(self, case: Case) -> Finding | None:
        return next((finding for finding in self.findings if case in finding.cases), None)


def applicable(base: BaseStream, cases: Iterable[Case]) -> dict[Case, Variant]:
    """Those that do something to this stream, and something that no earlier case does."""
    variants: dict[Variant, Case] = {}
    for case in cases:
        if (variant := case.variant(base)) is not None and variant != Variant(base):
            variants.setdefault(variant, case)
    return {case: variant for variant, case in variants.items()}


def left_out(base: BaseStream, cases: Iterable[Case]) -> dict[Case, str]:
    return {case: why for case in cases if (why := case.why_left_out(base))}


async def check_client(
    client: Client, base: BaseStream, cases: Sequence[Case], progress: Progress = lambda *_: None
) -> Result:
    """Raises CleanRunError, CommandError or BaseStreamError where no check is possible.

    If it is cancelled after the clean run, it returns what it has found so far.
    """
    started = time.monotonic()
    async with Proxy(Settings(port=0)) as proxy:
        runner = Runner(proxy, client)
        progress("Clean run", 0, 1)
        result = Result(await runner.calibrate(base))
        result.left_out = left_out(result.base, cases)
        if any(case.family == "tools" for case in cases):
            await runner.calibrate_tools(result.base)
        async with aclosing(Reductions(runner, result.base)) as reductions:
            await _Check(runner, reductions, result, progress).run(applicable(result.base, cases))
    result.runs, result.seconds = runner.runs, time.monotonic() - started
    return result


class _Check:
    def __init__(
        self, runner: Runner, reductions: Reductions, result: Result, progress: Progress
    ) -> None:
        self._runner = runner
        self._reductions = reductions
        self._failures: list[Failure] = []  # in the cases' order
        self._tried: set[Case] = set()
        self._result = result
        self._progress = progress

    async def run(self, variants: dict[Case, Variant]) -> None:
        if not variants:
            raise BaseStreamError("none of the chosen cases applies to this stream; see --list")
        result = self._result
        result.cases = list(variants)
        try:
            await self._together("Cases", [self._try(*item) for item in variants.items()])
            await self._explain(self._failures)
            cut = [(case, variant) for case, variant in variants.items() if variant.cuts]
            again = [self._look_again(*item) for item in cut if not result.finding_of(item[0])]
            await self._together("Second look", again)
        except asyncio.CancelledError:
            self._keep_what_is_known()
        for finding in result.findings:
            finding.cases.sort(key=result.cases.index)
        result.findings.sort(key=lambda finding: result.cases.index(finding.cases[0]))
        result.unrepeated = [f for f in result.unrepeated if not result.finding_of(f.case)]

    def _keep_what_is_known(self) -> None:
        """Failures that have not been shrunk yet become findings as they stand."""
        result = self._result
        result.interrupted = True
        result.untried = [case for case in result.cases if case not in self._tried]
        result.cases = [case for case in result.cases if case in self._tried]
        for failure in sorted(self._failures, key=lambda failure: len(failure.causes)):
            case = failure.case
            if not result.finding_of(case) and not self._put_down(case, failure.causes):
                result.findings.append(replace(as_it_stands(self._runner, failure), cases=[case]))

    async def _try(self, case: Case, variant: Variant) -> None:
        await self._runner.wait_for_room()
        if (failure := await self._failure(case, variant)) is not None:
            self._failures.append(failure)
            self._failures.sort(key=lambda failure: self._result.cases.index(failure.case))
            self._reductions.work_on(simplest(self._failures))
        self._tried.add(case)

    async def _failure(self, case: Case, variant: Variant) -> Failure | None:
        """A failure counts once it has happened twice, in three runs at most."""
        first = await self._runner.verdict(variant)
        self._result.reconnected |= case.family == "resume" and first.requests > 1
        if first.symptom is None:
            return None
        for _ in range(2):
            if (verdict := await self._runner.verdict(variant)).symptom is not None:
                return Failure(case, variant, verdict)
        self._result.unrepeated.append(Failure(case, variant, first))
        return None

    async def _explain(self, failures: list[Failure]) -> None:
        """Reduces the simplest failures first, since their causes may account for the rest."""
        findings = self._result.findings
        while failures:
            chosen = simplest(failures)
            self._reductions.work_on(chosen)
            work = [self._reductions.finding_for(failure) for failure in chosen]
            reduced = await self._together("Shrinking", work)
            pairs = zip(chosen, reduced, strict=True)
            for failure, finding in sorted(pairs, key=lambda pair: len(pair[1].smallest.causes)):
                if not self._put_down(failure.case, finding.smallest.causes):
                    finding.cases.append(failure.case)
                    findings.append(finding)
            rest = [failure for failure in failures if failure not in chosen]
            failures = [f for f in rest if not self._put_down(f.case, f.causes)]

    def _put_down(self, case: Case, causes: frozenset[object]) -> bool:
        for finding in self._result.findings:
            if finding.smallest.causes <= causes:
                finding.cases.append(case)
                return True
        return False

    async def _look_again(self, case: Case, variant: Variant) -> None:
        """A client may pass by reading past the cuts that hurt it. So leave it only those."""
        for finding in self._result.findings:
            known = finding.smallest
            places = {cut.place for cut in known.variant.cuts}
            if (
                places
                and known.case.family == case.family
                and known.variant.causes <= variant.causes
            ):
                cuts = tuple(cut for cut in variant.cuts if cut.place in places)
                if await self._failure(case, replace(variant, cuts=cuts or variant.cuts)):
                    finding.cases.append(case)
                    return

    async def _together(self, stage: str, work: list[Coroutine[Any, Any, T]]) -> list[T]:
        tasks: list[asyncio.Task[T]] = []

        def tell(_: object = None) -> None:
            self._progress(stage, sum(task.done() for task in tasks), len(tasks))

        try:
            async with asyncio.TaskGroup() as group:
                tasks += map(group.create_task, work)
                for task in tasks:
                    task.add_done_callback(tell)
                tell()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return [task.result() for task in tasks]
