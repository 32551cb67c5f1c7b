"""A hunt with no profile: learns the test's streams, then tries one fault at a time.

The first failure of each group is shrunk and run again at once, so a hunt that stops early still
has findings that can be trusted.
"""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial

from sse_chaos.printable import counted
from sse_chaos.search.cases.plan import (
    MOST_SECOND_BREAKS,
    SECOND_BREAKS_RANK,
    Case,
    Selection,
    may_bring_back,
    plan,
    second_breaks,
)
from sse_chaos.search.cases.streams import SeenStream, comeback, learn
from sse_chaos.search.hunt.causes import Symptom, group, symptom_of
from sse_chaos.search.hunt.hunt import Conclusion, Progress
from sse_chaos.search.hunt.rates import (
    FailsWithoutFaultsError,
    Rate,
    Rates,
    measure,
    until_failure,
    until_pass,
)
from sse_chaos.search.reports.timeline import RequestTimeline, timelines_of
from sse_chaos.search.reports.words import describe_outcome
from sse_chaos.search.shrink import shrink
from sse_chaos.search.subjects.jobs import JobPool
from sse_chaos.search.subjects.trial import Rules, Trial, is_added, rules_of

_FEWEST_TO_DOUBT = 3  # breaking cases, before "it fails under all of them" means anything


class Status(StrEnum):
    """How a case came out."""

    PASSED = "passed"
    FAILED = "failed"
    UNREPEATABLE = "unrepeatable"
    NEVER_HAPPENED = "never-happened"
    DISPLACED = "displaced"  # the fault kept one of the test's own from happening
    UNTRIED = "untried"


@dataclass(frozen=True)
class Evidence:
    """A run in which the test failed, and the rules that fired in it."""

    rules: Rules
    trial: Trial
    timelines: list[RequestTimeline]
    rates: Rates | None = None  # None until the failure has been run again


@dataclass
class Result:
    """What came of one case."""

    status: Status = Status.UNTRIED
    reason: str = ""  # for a status that is neither a pass nor a failure
    seconds: float = 0
    evidence: Evidence | None = None
    symptom: Symptom | None = None
    comeback: SeenStream | None = None


@dataclass(frozen=True)
class FailureGroup:
    """Failures with one likely cause, and the one that stands for them: a numbered finding."""

    number: int
    cases: list[Case]
    case: Case
    evidence: Evidence


@dataclass(frozen=True)
class Options:
    selection: Selection
    repeat: int = 1
    budget: float | None = None  # seconds
    fail_fast: bool = False


class Sweep:
    """Runs the plan. Its attributes hold the results, also of a hunt that was cut short."""

    def __init__(self, jobs: JobPool, options: Options, progress: Progress) -> None:
        self.jobs = jobs
        self.options = options
        self.streams: list[SeenStream] = []
        self.results: dict[Case, Result] = {}  # in the order in which they were planned
        self.clean: Trial | None = None  # the run that the plan was made from
        self.failed_clean: Trial | None = None
        self.flaky: Rates | None = None  # the latest that had failures with no faults
        self.stopped: str | None = None  # why some cases may be untried
        self.one_job_because: str | None = None
        self.seconds = 0.0
        self._progress = progress
        self._started = time.monotonic()
        self._tried = 0
        self._confirming = asyncio.Lock()

    async def run(self) -> Conclusion:
        interrupted = False
        try:
            await self._sweep()
        except* FailsWithoutFaultsError as errors:
            first = errors.exceptions[0]
            assert isinstance(first, FailsWithoutFaultsError)
            self.failed_clean = first.trial
            self.stopped = "the test failed without faults"
        except* asyncio.CancelledError:
            self.stopped = "the hunt was interrupted"
            interrupted = True
        finally:
            self.seconds = time.monotonic() - self._started
        if interrupted:
            return Conclusion.INTERRUPTED
        if self.findings:
            return Conclusion.FOUND
        if self.failed_clean or self.flaky:
            return Conclusion.FAILS_WITHOUT_FAULTS
        met = self.having(Status.PASSED) + self.having(Status.UNREPEATABLE)
        # A first break that `--only second` brought in is no test of what was asked for.
        tested = any(self.options.selection.takes(case.family, case.fault) for case in met)
        return Conclusion.NOTHING if tested else Conclusion.NEVER_FIRED

    def having(self, status: Status) -> list[Case]:
        return [case for case, result in self.results.items() if result.status is status]

    def evidence_of(self, case: Case) -> Evidence:
        evidence = self.results[case].evidence
        assert evidence is not None
        return evidence

    @property
    def findings(self) -> list[FailureGroup]:
        """After an interrupt, these include groups whose failure was not yet run again."""
        findings: list[FailureGroup] = []
        for cases in self._groups():
            case = next(filter(self._is_confirmed, cases), cases[0])
            if self._is_confirmed(case) or self.failed_clean is None:
                findings.append(
                    FailureGroup(len(findings) + 1, cases, case, self.evidence_of(case))
                )
        return findings

    @property
    def expects_second_breaks(self) -> bool:
        return self.options.selection.takes_second_breaks and any(map(may_bring_back, self.results))

    @property
    def fails_every_break(self) -> bool:
        """True if no break that costs part of the answer was survived, which suggests that the
        test asks for what no client could do."""
        statuses = [
            result.status
            for case, result in self.results.items()
            if case.family == "breaking" and case.place.loses_content
        ]
        return statuses.count(Status.FAILED) >= _FEWEST_TO_DOUBT and Status.PASSED not in statuses

    async def _sweep(self) -> None:
        selection = self.options.selection
        self.clean = await until_pass(self._run_clean, self.options.repeat)
        self.streams = learn(self.clean)
        cases = plan(self.streams, selection)
        if not cases:
            return
        self.results = {case: Result() for case in cases}
        self._progress.say(self._describe_plan(cases))
        if len(self.jobs.all) > 1:
            await self._widen(self.clean)
        likely = [case for case in cases if case.rank <= SECOND_BREAKS_RANK]
        for batch in (likely, cases[len(likely) :]):
            await self._try_all(batch)
            if more := list(self._second_breaks()):
                self.results |= {case: Result() for case in more}
                self._progress.say(f"The client came back: {counted(len(more), 'more case')}.")
                await self._try_all(more)

    def _describe_plan(self, cases: list[Case]) -> str:
        assert self.clean is not None
        streams = dict.fromkeys(case.stream for case in cases)
        seconds = len(cases) * self.clean.outcome.seconds / len(self.jobs.all)
        text = f"Plan: {counted(len(cases), 'run')} on {', '.join(s.title for s in streams)}"
        if self.options.repeat > 1:
            text += f", each up to {self.options.repeat} times"
        text += f", about {seconds * self.options.repeat:.0f} s."
        if self.expects_second_breaks:
            text += f" Up to {MOST_SECOND_BREAKS} more for each stream that the client reopens."
        return text

    async def _widen(self, clean: Trial) -> None:
        purpose = f"no faults, {len(self.jobs.all)} at once"
        self._progress.start(purpose)
        self.one_job_because = await self.jobs.widen(clean)
        if self.one_job_because is None:
            self._progress.say(f"{purpose}: passed, each on its own proxy")
        else:
            self._progress.say(f"Going on with one job: {self.one_job_because}.")

    def _second_breaks(self) -> Iterator[Case]:
        """For each stream, after the first break that brought the client back."""
        planned = {case.stream for case in self.results if case.first_break}
        for case, result in self.results.items():
            if case.stream not in planned and result.comeback is not None:
                planned.add(case.stream)
                yield from second_breaks(case, result.comeback, self.options.selection)

    async def _try_all(self, cases: list[Case]) -> None:
        waiting = iter(cases)

        async def work() -> None:
            for case in waiting:
                if self._should_stop():
                    return
                await self._try(case)
                await self._confirm_groups()

        async with asyncio.TaskGroup() as workers:
            for _ in range(self.jobs.width):
                workers.create_task(work())

    def _should_stop(self) -> bool:
        budget = self.options.budget
        if self.options.fail_fast and any(map(self._is_confirmed, self.having(Status.FAILED))):
            self.stopped = "--fail-fast stopped the hunt"
        elif budget is not None and time.monotonic() - self._started >= budget:
            self.stopped = f"the budget of {budget:g} s ran out"
        return self.stopped is not None

    async def _try(self, case: Case) -> None:
        self._tried += 1
        where = f"{case.stream.title}, " if len(self.streams) > 1 else ""
        purpose = f"[{self._tried}/{len(self.results)}] {where}{case.name}"
        trial = await until_failure(
            partial(self._run, purpose, case.rules, case), self.options.repeat
        )
        self.results[case] = replace(await self._judge(case, trial), seconds=trial.outcome.seconds)
        if not trial.outcome.ok and not trial.firings:
            await until_pass(self._run_clean, self.options.repeat)

    async def _judge(self, case: Case, trial: Trial) -> Result:
        assert self.clean is not None
        # A lossless case that fails before its last rule can act has still broken the client.
        if not (
            case.happened_in(trial) or (case.family == "lossless" and trial.failed_under_faults)
        ):
            return Result(Status.NEVER_HAPPENED, _why_not(trial))
        if trial.outcome.ok:
            return Result(
                Status.PASSED,
                comeback=comeback(trial, self.clean) if may_bring_back(case) else None,
            )
        idle = sorted(self.clean.own_rules_fired - trial.own_rules_fired)
        if idle and case.family != "lossless":
            return Result(Status.DISPLACED, f"it kept the test's own {idle[0]!r} from firing")
        evidence = await _gather_evidence(case.rules, trial)
        return Result(Status.FAILED, evidence=evidence, symptom=symptom_of(trial.outcome))

    async def _confirm_groups(self) -> None:
        while unconfirmed := [c for c in self._groups() if not any(map(self._is_confirmed, c))]:
            if self._confirming.locked():
                return  # the job that holds the lock will come to these
            async with self._confirming:
                await self._confirm(unconfirmed[0][0])

    async def _confirm(self, case: Case) -> None:
        result, repeat = self.results[case], self.options.repeat
        whole, failures = self.evidence_of(case), 1

        async def fails(rules: Rules) -> bool:
            nonlocal failures
            trial = await until_failure(partial(self._run, f"shrinking {case.name}", rules), repeat)
            if trial.failed_under_faults:
                failures += 1
                result.evidence = await _gather_evidence(rules, trial)
            return trial.failed_under_faults

        if case.family == "lossless":
            await shrink(whole.rules, fails)
        evidence = self.evidence_of(case)
        again = partial(self._run, f"confirming {case.name}", evidence.rules)
        rates = await measure(again, self._run_clean, repeat)
        self.flaky = rates if rates.clean.failed else self.flaky
        if rates.blame_faults:
            result.evidence = replace(evidence, rates=rates)
        elif failures > 1 and not rates.clean.failed:
            # It came again while shrinking, so it is a race. All the rules give it most chances.
            seen = Rate(failures, failures + rates.faulty.runs)
            result.evidence = replace(whole, rates=Rates(seen, rates.clean))
        else:
            result.status = Status.UNREPEATABLE
            result.reason = f"it failed, then {rates if repeat > 1 else 'passed'}"

    def _groups(self) -> list[list[Case]]:
        return group(
            (case, result.symptom)
            for case, result in self.results.items()
            if result.status is Status.FAILED and result.symptom is not None
        )

    def _is_confirmed(self, case: Case) -> bool:
        return self.evidence_of(case).rates is not None

    async def _run_clean(self) -> Trial:
        return await self._run("no faults", [])

    async def _run(self, purpose: str, rules: Rules, case: Case | None = None) -> Trial:
        self._progress.start(purpose)
        trial = await self.jobs.run(rules_of({"rules": rules}))
        missed = "the fault never happened, " if case and not case.happened_in(trial) else ""
        outcome = trial.outcome
        self._progress.say(
            f"{purpose}: {missed}{describe_outcome(outcome)} in {outcome.seconds:.1f} s"
        )
        return trial


async def _gather_evidence(rules: Rules, trial: Trial) -> Evidence:
    """Leaves out the rules that did not fire, which would fail a strict fixture."""
    fired = {name for name, _ in trial.firings}
    kept = [rule for rule in rules if rule["name"] in fired]
    return Evidence(kept, trial, await timelines_of(trial))


def _why_not(trial: Trial) -> str:
    declined = [entry for _, entry in trial.log if is_added(entry) and not entry["applied"]]
    if declined:
        return str(declined[-1]["detail"].get("reason", "it could not be applied"))
    if not trial.outcome.ok:
        return f"the test {describe_outcome(trial.outcome)} before it came to that place"
    return "this run had no such request or event"
