"""Runs several trials at once. Each job has a proxy of its own, which keeps the runs apart as long
as the test takes its address from SSE_CHAOS_URL."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from sse_chaos.core.profile import Profile
from sse_chaos.search.subjects.trial import Trial, Trials
from sse_chaos.server import Settings


class JobPool:
    """Hands each trial to a free job. Only the first job works until `widen` has succeeded."""

    def __init__(
        self, settings: Settings, command: Sequence[str], timeout: float | None, count: int
    ) -> None:
        self.width = 1
        self.runs = 0
        # A test whose own profile has chance and no seed would otherwise differ in every run.
        env = {"SSE_CHAOS_SEED": str(1 if settings.seed is None else settings.seed)}
        spare = replace(
            settings,
            port=0,
            control_port=settings.control_port and 0,
            record=None,
            record_har=None,
        )
        self.all = [
            Trials(spare if n else settings, command, timeout, env | {"SSE_CHAOS_JOB": str(n + 1)})
            for n in range(count)
        ]
        self._free: asyncio.Queue[Trials] = asyncio.Queue()
        self._free.put_nowait(self.all[0])

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for job in self.all:
                await stack.enter_async_context(job.proxy)
            yield

    async def run(self, added: Profile) -> Trial:
        job = await self._free.get()
        try:
            return await self._run_on(job, added)
        finally:
            self._free.put_nowait(job)

    async def widen(self, alone: Trial) -> str | None:
        """Puts every job to work if a clean run on all at once goes as the one `alone` did.
        Otherwise returns why not."""
        first, *others = self.all
        for job in others:
            job.timeout = first.timeout
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._run_on(job, Profile())) for job in self.all]
        trials = [task.result() for task in tasks]
        fewest = min(len(trial.streams) for trial in trials[1:])
        if fewest < min(len(alone.streams), len(trials[0].streams)):
            return (
                "a second copy of the test did not send its streams to its own proxy, so faults"
                f" would reach the wrong run. Either its address is fixed at {first.proxy.url}, and"
                " should come from SSE_CHAOS_URL, or it could not start beside the first"
            )
        if not all(trial.outcome.ok for trial in trials):
            return (
                f"with no faults, the test failed when {len(trials)} copies ran at once. They may"
                " share a port, a folder or an account; SSE_CHAOS_JOB tells them apart"
            )
        self.width = len(self.all)
        for job in others:
            self._free.put_nowait(job)
        return None

    async def _run_on(self, job: Trials, added: Profile) -> Trial:
        self.runs += 1
        return await job.run(added, 0)
