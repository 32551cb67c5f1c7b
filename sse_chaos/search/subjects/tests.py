"""A user's test, or a whole suite, as a subject. Each job has a proxy of its own, which keeps runs
apart as long as all of a test's streams go to that one."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from sse_chaos.core.judges.page.seen import Frame, SeenPage
from sse_chaos.search.cases.rules import RulesCase
from sse_chaos.search.cases.streams import usual_requests
from sse_chaos.search.engine import Subject
from sse_chaos.search.judges.tests import TestJudge
from sse_chaos.search.observations import Outcome, TestId, Trial
from sse_chaos.search.result import Result, Verdict
from sse_chaos.search.subjects.job import Job
from sse_chaos.search.subjects.routing import Routing
from sse_chaos.search.subjects.runner import Runner, first_of
from sse_chaos.search.subjects.survey import Survey
from sse_chaos.search.timeline import timelines_of
from sse_chaos.server import Settings
from sse_chaos.server.capture.conduct import conduct_of
from sse_chaos.server.scopes.model_answers import ModelAnswers

_LEAST_TIMEOUT = 60
_TIMES_CLEAN = 10


class _PageWait:
    """Ends a run once the verdict on its page is in."""

    def __init__(self, judge: TestJudge, job: Job, case: RulesCase) -> None:
        self._judge, self._job, self._case = judge, job, case
        self._judged: Trial | None = None

    async def until_judged(self) -> None:
        await self._judge.watch(self._case, self._job.overlay.pages, self._job.so_far)
        self._judged = self._job.so_far()

    def trial(self, outcome: Outcome) -> Trial:
        """What the page did as the test was being ended is no part of the run."""
        if self._judged is None:
            return self._job.so_far(outcome)
        return replace(self._judged, outcome=outcome, cut_short=True)


class HuntedTest(Subject[RulesCase, Trial]):
    """Hands each run to a free job. Only the first job works until `widen` has succeeded.

    A case with a `test` runs that test alone, in a runner that is kept from run to run.
    """

    def __init__(
        self,
        settings: Settings,
        argv: Sequence[str],
        first: RulesCase,
        seed: int,
        timeout: float | None,
        jobs: int,
    ) -> None:
        """`seed` is for the test's own profile, which would otherwise differ in every run."""
        self.clean = first
        self.judges = (self._judge,)
        self._judges: dict[TestId | None, TestJudge] = defaultdict(TestJudge)
        self.seed = seed
        self.url = ""
        self.answers = ModelAnswers()
        # The profile's fixtures and framings serve every run, the clean ones too.
        self.served = replace(settings.profile, rules={})
        main = replace(settings, profile=self.served)
        control_port = main.control_port and 0
        spare = replace(main, port=0, control_port=control_port, record=None, record_har=None)
        self._jobs = [Job(n, spare if n else main, self.answers) for n in range(jobs)]
        self._free = self._jobs[:1]
        self._argv = argv
        self._given_timeout = timeout
        self._timeouts: dict[TestId | None, float] = {}  # of the tests that have passed
        self._test = first.test
        self._clashes: dict[TestId | None, str | None] = {}  # why a test cannot have every job

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            proxies = [await stack.enter_async_context(job.proxy) for job in self._jobs]
            self.url = proxies[0].url
            self.runner = Runner(self._argv, Routing(proxies, self.seed))
            stack.push_async_callback(self.runner.close)
            yield

    async def run(self, case: RulesCase) -> Trial:
        if case.test != self._test:
            await self.runner.close()
            self._test, self.width, self._free = case.test, 1, self._jobs[:1]
        job = self._free.pop()
        trial = await self._run_on(job, case)
        is_first = case.test not in self._timeouts
        if is_first and case.test and not trial.outcome.ok and await self._take_no_shortcuts():
            trial = await self._run_on(job, case)
        if is_first and trial.outcome.ok and trial.pages and not trial.tests:
            # Two runs show what varies on the page.
            self._judges[case.test].learn(trial)
            again = await self._run_on_all(trial) or await self._run_on(job, case)
            trial = again if again.outcome.ok else trial
        self._free.append(job)
        if is_first and trial.outcome.ok:
            self._timeouts[case.test] = max(_LEAST_TIMEOUT, _TIMES_CLEAN * trial.seconds)
        return trial

    def _judge(self, case: RulesCase, trial: Trial, clean: Trial) -> Verdict | None:
        verdicts = (judge(case, trial, clean) for judge in self._judges[case.test].all)
        verdict = next(filter(None, verdicts), None)
        if case.rules:  # the verdict has the frames that a report shows, and the rest are large
            trial.pages[:] = (SeenPage(page.address, [Frame(0)]) for page in trial.pages)
        return verdict

    def review(self, result: Result[RulesCase, Trial]) -> None:
        self._judges[self._test].review(result.records.values())

    async def _take_no_shortcuts(self) -> bool:
        """A test may need a browser of its own, or an answer that repeats an id of its prompt."""
        took_some = self.runner.shares_browser
        self.runner.shares_browser = self.answers.loosely = False
        if took_some:
            await self.runner.close()
        return took_some

    async def widen(self, clean: Trial) -> str | None:
        await self._run_on_all(clean)
        if not (clash := self._clashes.get(clean.test)):
            self.width, self._free = len(self._jobs), [*self._jobs]
        return clash

    async def _run_on_all(self, clean: Trial) -> Trial | None:
        """Once for each test, makes a clean run on every job at once. Gives the first job's trial,
        if all went as `clean` did."""
        if len(self._jobs) == 1 or clean.test in self._clashes:
            return None
        case = RulesCase.without_faults(clean.test)
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._run_on(job, case)) for job in self._jobs]
        trials = [task.result() for task in tasks]
        clash = self._clashes[clean.test] = self._clash(clean, trials)
        return None if clash else trials[0]

    def _clash(self, clean: Trial, trials: list[Trial]) -> str | None:
        fewest = min(len(trial.streams) for trial in trials[1:])
        if fewest < min(len(clean.streams), len(trials[0].streams)):
            return (
                "a second copy of the test did not send its streams to its own proxy, so faults"
                f" would reach the wrong run. Either its address is fixed at {self.url}, as a"
                " shared backend's is, or it could not start beside the first"
            )
        if not all(trial.outcome.ok for trial in trials):
            return (
                f"with no faults, the test failed when {len(trials)} copies ran at once. They may"
                " share a port, a folder or an account; SSE_CHAOS_JOB tells them apart"
            )
        return None

    async def _run_on(self, job: Job, case: RulesCase) -> Trial:
        self.runs += 1
        seconds = self._given_timeout or self._timeouts.get(case.test)
        trial = await self._alone(job, case, seconds) or await self._whole(job, case, seconds)
        exchanges = [request.exchange for request in trial.requests]
        may_fail = not trial.outcome.ok or (case.rules and trial.pages)
        timelines = await timelines_of(exchanges, trial.log) if may_fail else []
        outcome = trial.outcome.masked(job.proxy.scopes.redaction)
        own = [each for each in exchanges if each.started < (trial.meddled_at or float("inf"))]
        clean = self._judges[case.test].clean
        usual = usual_requests(trial, clean) if clean and case.rules else ()
        conduct = [] if len(trial.tests) > 1 else await conduct_of(own, usual=usual)
        return replace(trial, outcome=outcome, timelines=timelines, test=case.test, conduct=conduct)

    async def _alone(self, job: Job, case: RulesCase, seconds: float | None) -> Trial | None:
        """None unless the case has a test, and the command a runner that can run it alone."""
        if case.test is None:
            return None
        await job.rest(self.clean)
        turn = await self.runner.ready(job.number, case.test)
        if turn is None or isinstance(turn, Outcome):
            return job.so_far(turn) if turn else None
        job.start_over(case)
        watch = _PageWait(self._judges[case.test], job, case)
        return watch.trial(await turn.launch.take(turn, seconds, watch.until_judged))

    async def _whole(self, job: Job, case: RulesCase, seconds: float | None) -> Trial:
        job.start_over(case)
        survey = Survey(job, trims=case.surveys)
        watch = _PageWait(self._judges[case.test], job, case)

        async def give_up() -> None:
            await first_of(watch.until_judged(), *([survey.stalls(seconds)] if seconds else []))

        outcome = await self.runner.run_whole(job.number, give_up, survey.ended)
        survey.ended(None)
        # A suite can be hunted through the tests that pass.
        is_of_use = any(test.passed and test.streams for test in survey.tests)
        if case.surveys and is_of_use and not outcome.hung:
            outcome = replace(outcome, exit_code=0)
        return replace(watch.trial(outcome), tests=survey.tests)
