"""A user's test as a subject. Each job has a proxy of its own, which keeps runs apart as long as
the test takes its address from SSE_CHAOS_URL."""

import asyncio
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from sse_chaos.core.profile import Profile, ProfileLimits
from sse_chaos.profiles import parse_profile
from sse_chaos.search.cases.rules import RulesCase
from sse_chaos.search.engine import Subject
from sse_chaos.search.judges.tests import JUDGES
from sse_chaos.search.observations import Trial
from sse_chaos.search.subjects.command import run_command
from sse_chaos.search.timeline import timelines_of
from sse_chaos.server import Proxy, Settings
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.scopes.log import Entry
from sse_chaos.server.scopes.model_answers import ModelAnswers
from sse_chaos.server.scopes.overlay import Overlay

_LEAST_TIMEOUT = 60
_TIMES_CLEAN = 10
_ANY_SIZE = ProfileLimits(rules=sys.maxsize)


class _Job:
    """One proxy serves all of a job's runs, so an app that outlives the test keeps its address."""

    def __init__(self, settings: Settings, env: dict[str, str], answers: ModelAnswers) -> None:
        self.proxy = Proxy(settings, self._keep)
        self._answers = answers
        self._env = env | ({"SSE_CHAOS_TOKEN": settings.token} if settings.token else {})
        self._overlay = Overlay(Profile(), 0)
        self._log: list[tuple[Exchange | None, Entry]] = []

    async def run(self, command: Sequence[str], case: RulesCase, seconds: float | None) -> Trial:
        added = {"rules": case.rules, "sameEveryAttempt": case.same_every_attempt}
        proxy, overlay = self.proxy, Overlay(parse_profile(added, limits=_ANY_SIZE), case.seed)
        overlay.model_calls = self._answers.run()
        proxy.scopes.start_over(overlay)
        self._overlay, self._log = overlay, []
        env = self._env | {"SSE_CHAOS_URL": proxy.url, "SSE_CHAOS_CONTROL_URL": proxy.control_url}
        outcome = await run_command(command, env=env, timeout=seconds)
        requests, log = [*overlay.requests], [*self._log]
        timelines = [] if outcome.ok else await timelines_of([r.exchange for r in requests], log)
        outcome = outcome.masked(proxy.scopes.redaction)
        return Trial(outcome, overlay.matched, [*overlay.firings], requests, log, timelines)

    def _keep(self, scope_id: str, entry: Entry) -> None:
        wanted = (scope_id, entry["detail"]["connectionId"])
        newest_first = reversed(self._overlay.requests)
        found = (r.exchange for r in newest_first if (r.scope_id, r.exchange.id) == wanted)
        self._log.append((next(found, None), entry))


class HuntedTest(Subject[RulesCase, Trial]):
    """Hands each run to a free job. Only the first job works until `widen` has succeeded."""

    clean = RulesCase(name="no faults", family="clean")
    judges = JUDGES

    def __init__(
        self, settings: Settings, argv: Sequence[str], seed: int, timeout: float | None, jobs: int
    ) -> None:
        """`seed` is for the test's own profile, which would otherwise differ in every run."""
        self.seed = seed
        self.url = ""
        # The profile's fixtures and framings serve every run, the clean ones too.
        self.served = replace(settings.profile, rules={})
        first = replace(settings, profile=self.served)
        control_port = first.control_port and 0
        spare = replace(first, port=0, control_port=control_port, record=None, record_har=None)
        self.answers, env = ModelAnswers(), {"SSE_CHAOS_SEED": str(seed)}
        self._jobs = [
            _Job(spare if n else first, env | {"SSE_CHAOS_JOB": str(n + 1)}, self.answers)
            for n in range(jobs)
        ]
        self._free = self._jobs[:1]
        self._argv = argv
        self._timeout = timeout

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for job in self._jobs:
                await stack.enter_async_context(job.proxy)
            self.url = self._jobs[0].proxy.url
            yield

    async def run(self, case: RulesCase) -> Trial:
        job = self._free.pop()
        trial = await self._run_on(job, case)
        self._free.append(job)
        self._timeout = self._timeout or max(_LEAST_TIMEOUT, _TIMES_CLEAN * trial.seconds)
        return trial

    async def widen(self, clean: Trial) -> str | None:
        """Puts every job to work if a clean run on all at once goes as the first one did."""
        if len(self._jobs) == 1:
            return None
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._run_on(job, self.clean)) for job in self._jobs]
        trials = [task.result() for task in tasks]
        fewest = min(len(trial.streams) for trial in trials[1:])
        if fewest < min(len(clean.streams), len(trials[0].streams)):
            return (
                "a second copy of the test did not send its streams to its own proxy, so faults"
                f" would reach the wrong run. Either its address is fixed at {self.url}, and"
                " should come from SSE_CHAOS_URL, or it could not start beside the first"
            )
        if not all(trial.outcome.ok for trial in trials):
            return (
                f"with no faults, the test failed when {len(trials)} copies ran at once. They may"
                " share a port, a folder or an account; SSE_CHAOS_JOB tells them apart"
            )
        self.width, self._free = len(self._jobs), [*self._jobs]
        return None

    async def _run_on(self, job: _Job, case: RulesCase) -> Trial:
        self.runs += 1
        return await job.run(self._argv, case, self._timeout)
