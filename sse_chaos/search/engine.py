"""The one loop of every search. It knows nothing of streams, commands or reports.

A source gives batches of cases. Each case runs on the subject, and the subject's judges give a
verdict on what was observed. A failure that a simpler one explains joins that one's group. The
simplest of each group is investigated at once, so a search that stops early still has findings
that can be trusted.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Collection, Coroutine, Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial
from typing import Generic, NamedTuple

from sse_chaos.printable import counted
from sse_chaos.search.rates import Rate, Rates
from sse_chaos.search.result import CaseRecord, CaseT, Result, Run, SeenT, Status, Verdict
from sse_chaos.search.shrink import Shrinking

_REPEATS = 2  # a failure counts once it has happened twice in three runs


class CaseSource(ABC, Generic[CaseT, SeenT]):
    """Where cases come from, and how one of them is made smaller."""

    reads_findings = True  # if not, a batch may begin while earlier failures are being investigated

    def parts(self, clean: SeenT, result: Result[CaseT, SeenT]) -> Iterator[CaseT] | None:
        """If the subject is searched part by part, each part's case with no faults. A part is
        finished before the next is asked for, and left out if it does not pass."""
        return None

    @abstractmethod
    def batches(self, clean: SeenT, result: Result[CaseT, SeenT]) -> Iterator[Sequence[CaseT]]:
        """A batch is finished before the next is asked for. A case that has passed may come again
        under the same name, for another chance to fail."""

    async def shrink(self, shrinking: Shrinking[CaseT, SeenT]) -> CaseT:
        """Tries smaller cases, and returns the one to save."""
        return shrinking.best.case


class Subject(ABC, Generic[CaseT, SeenT]):
    """What the cases run on."""

    clean: CaseT  # the case with no faults
    judges: Sequence[Callable[[CaseT, SeenT, SeenT], Verdict | None]]  # the first verdict counts
    width = 1  # how many runs it takes at once
    runs = 0

    @abstractmethod
    def serving(self) -> AbstractAsyncContextManager[object]:
        """Starts and ends all that its runs need."""

    @abstractmethod
    async def run(self, case: CaseT) -> SeenT: ...

    async def widen(self, clean: SeenT) -> str | None:
        """Raises `width` to what the user asked for, or returns why it cannot."""
        return None

    def review(self, result: Result[CaseT, SeenT]) -> None:
        """May change earlier verdicts, by what the latest case has taught its judges."""
        return


class Narrator(NamedTuple):
    start: Callable[[str], object]  # gets the purpose of each run as it begins
    say: Callable[[str], object]  # gets each line of the log


@dataclass(frozen=True)
class Effort:
    repeat: int = 1  # the runs that each step gets to fail in, and that measure a rate
    budget: float | None = None  # seconds
    fail_fast: bool = False
    known: Collection[str] = ()  # the signatures of findings that do not fail the search


class _FailsWithoutFaultsError(Exception):
    pass


class Search(Generic[CaseT, SeenT]):
    def __init__(
        self,
        source: CaseSource[CaseT, SeenT],
        subject: Subject[CaseT, SeenT],
        effort: Effort,
        narrator: Narrator,
    ) -> None:
        self._source = source
        self._subject = subject
        self._effort = effort
        self._narrator = narrator
        self._result: Result[CaseT, SeenT] = Result(known=effort.known)
        self._part: CaseT | None = None  # the one under way
        self._clean: SeenT | None = None  # its run with no faults, or else the whole subject's
        self._started = time.monotonic()
        self._busy: dict[asyncio.Task[None], CaseRecord[CaseT, SeenT]] = {}
        self._tried = 0
        self._passed_at = 0.0  # when the latest run that passed began

    async def run(self) -> Result[CaseT, SeenT]:
        """If it is cancelled, it returns what it has found so far."""
        result = self._result
        async with self._subject.serving():
            try:
                await self._search()
            except _FailsWithoutFaultsError:
                result.stopped = "it failed without faults"
            except asyncio.CancelledError:
                result.stopped, result.interrupted = "the search was interrupted", True
            finally:
                for task in self._busy:
                    task.cancel()
                await asyncio.gather(*self._busy, return_exceptions=True)
        result.runs, result.jobs = self._subject.runs, max(result.jobs, self._subject.width)
        result.seconds = time.monotonic() - self._started
        return result

    async def _search(self) -> None:
        result = self._result
        result.clean = whole = await self._pass_clean()
        if (parts := self._source.parts(whole, result)) is None:
            await self._search_part(whole)
        for part in parts or ():
            self._part, self._clean = part, None
            try:
                clean = await self._pass_clean()
            except _FailsWithoutFaultsError:
                result.failed_parts += filter(None, [result.failed_clean])
                result.failed_clean = None
                continue
            await self._search_part(clean)
            if result.stopped:
                return

    async def _search_part(self, clean: SeenT) -> None:
        result, self._clean = self._result, clean
        for number, batch in enumerate(self._source.batches(clean, result)):
            waiting = deque((case, result.plan(case)) for case in batch)
            if number == 0:
                if because := await self._subject.widen(clean):
                    result.one_job_because = because
                    self._narrator.say(f"Going on with one job: {because}.")
                result.jobs = max(result.jobs, self._subject.width)
                self._announce(clean)
            await self._work(waiting, to_the_end=self._source.reads_findings)
            if result.stopped:
                break
        if self._busy:
            await self._work(deque(), to_the_end=True)

    async def _work(
        self, waiting: deque[tuple[CaseT, CaseRecord[CaseT, SeenT]]], *, to_the_end: bool
    ) -> None:
        """Unless `to_the_end`, it returns once each case has been tried and a job is free."""
        busy, width = self._busy, self._subject.width
        while True:
            while len(busy) < width and (work := self._next(waiting)):
                busy[asyncio.create_task(work[0])] = work[1]
            is_trying = any(record.status is Status.UNTRIED for record in busy.values())
            if not busy or not (to_the_end or is_trying or len(busy) == width):
                return
            done, _ = await asyncio.wait(busy, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                del busy[task]
            await asyncio.gather(*done)
            self._subject.review(self._result)

    def _announce(self, clean: SeenT) -> None:
        untried = [record.case for record in self._result.having(Status.UNTRIED)]
        if (count := len(untried)) > 1:
            suites = ", ".join(dict.fromkeys(case.suite for case in untried if case.suite))
            seconds = count * self._effort.repeat * clean.seconds / self._subject.width
            plan = counted(count, "case") + f" on {suites}" * bool(suites)
            self._narrator.say(f"Plan: {plan}, about {seconds:.0f} s.")

    def _next(
        self, waiting: deque[tuple[CaseT, CaseRecord[CaseT, SeenT]]]
    ) -> tuple[Coroutine[None, None, None], CaseRecord[CaseT, SeenT]] | None:
        """A failure comes before a new case, unless a case under way may yet explain it."""
        result, budget = self._result, self._effort.budget
        groups = result.groups()
        trying = [record for record in self._busy.values() if record.status is Status.UNTRIED]
        for record in groups:
            is_due = record.rates is None and record not in self._busy.values()
            if is_due and not any(other.may_explain(record) for other in trying):
                return self._investigate(record), record
        if self._effort.fail_fast and any(
            f.simplest.rates and not f.is_known for f in result.findings
        ):
            result.stopped = "--fail-fast stopped the search"
        elif budget is not None and time.monotonic() - self._started >= budget:
            result.stopped = f"the budget of {budget:g} s ran out"
        if result.stopped or not waiting:
            return None
        case, record = waiting.popleft()
        return self._try(case, record), record

    async def _try(self, case: CaseT, record: CaseRecord[CaseT, SeenT]) -> None:
        is_new = record.status is Status.UNTRIED
        self._tried += is_new
        place = f"[{self._tried}/{len(self._result.records)}]" if is_new else "second look at"
        run = await self._until_failure(f"{place} {case.name}", case)
        if is_new or run.failed:
            record.verdict, record.runs, record.seconds = run.verdict, [run], run.seen.seconds
        if run.verdict.status is Status.NEVER_HAPPENED and run.verdict.symptom is not None:
            await self._pass_clean()

    async def _investigate(self, record: CaseRecord[CaseT, SeenT]) -> None:
        """Confirms a failure, shrinks it, confirms the smallest, and rules out other causes."""
        first, repeat, began = record.smallest.case, self._effort.repeat, time.monotonic()
        rate = await self._confirm(record, first, Rate(0, 0), 1)
        if not rate.failed:
            record.verdict = Verdict(Status.UNREPEATABLE, reason=f"it failed, then in {rate} runs")
            return
        confirmed = len(record.runs)
        attempt = partial(self._until_failure, f"shrinking {first.name}")
        smallest = await self._source.shrink(Shrinking(record, attempt))
        shrunk = Rate(0, 0)
        if smallest is not first:
            shrunk = await self._confirm(record, smallest, shrunk, repeat)
        if not shrunk.failed:  # in a race, all the faults together have the best chance
            del record.runs[confirmed:]
        rate = shrunk if shrunk.failed else await self._confirm(record, first, rate, repeat)
        # A run that has passed since shows as well as a clean one that no state was left behind.
        is_plain = rate == (1, 1) and self._passed_at > began
        rates = Rates(rate, Rate(0, 1) if is_plain else await self._measure_clean(rate.runs))
        if rates.clean.failed:
            self._result.flaky = rates
        if rates.blame_faults:
            record.rates = rates
        else:
            record.verdict = Verdict(Status.UNREPEATABLE, reason=f"it {rates}")

    async def _confirm(
        self, record: CaseRecord[CaseT, SeenT], case: CaseT, rate: Rate, least: int
    ) -> Rate:
        """Adds runs to `rate` until it has `least`, and a failure if one comes soon enough."""
        most = max(_REPEATS, self._effort.repeat, case.chances)
        while rate.runs < (least if rate.failed else most):
            run = await self._run(f"confirming {record.case.name}", case)
            rate = Rate(rate.failed + run.failed, rate.runs + 1)
            if run.failed:
                record.runs.append(run)
        return rate

    async def _until_failure(self, purpose: str, case: CaseT) -> Run[CaseT, SeenT]:
        for _ in range(max(self._effort.repeat, case.chances)):
            if (run := await self._run(purpose, case)).failed:
                break
        return run

    async def _pass_clean(self) -> SeenT:
        for _ in range(self._effort.repeat):
            if not (run := await self._run_clean()).failed:
                return run.seen
        self._result.failed_clean = run.seen
        raise _FailsWithoutFaultsError

    async def _measure_clean(self, times: int) -> Rate:
        failed = 0
        for _ in range(times):
            failed += (run := await self._run_clean()).failed
        if failed == times:
            self._result.failed_clean = run.seen
            raise _FailsWithoutFaultsError
        return Rate(failed, times)

    async def _run_clean(self) -> Run[CaseT, SeenT]:
        if self._part is None:
            return await self._run("no faults", self._subject.clean)
        return await self._run(self._part.name, self._part)

    async def _run(self, purpose: str, case: CaseT) -> Run[CaseT, SeenT]:
        self._narrator.start(purpose)
        began = time.monotonic()
        seen = await self._subject.run(case)
        verdicts = (judge(case, seen, self._clean or seen) for judge in self._subject.judges)
        verdict = next(filter(None, verdicts), Verdict(Status.PASSED))
        if verdict.status is Status.PASSED:
            self._passed_at = max(self._passed_at, began)
        missed = "the fault never happened, " * (verdict.status is Status.NEVER_HAPPENED)
        line = f"{purpose}: {missed}{seen.summary} in {seen.seconds:.1f} s"
        is_told = missed or seen.summary.startswith(verdict.status.value)
        self._narrator.say(line if is_told else f"{line}; verdict: {verdict.status.value}")
        return Run(case, seen, verdict)
