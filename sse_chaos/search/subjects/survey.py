"""Which of a suite's tests meet which streams, learnt while the whole suite runs once."""

import asyncio
import time
from dataclasses import replace

from sse_chaos.search.cases.streams import learn
from sse_chaos.search.observations import RanTest, is_browsers
from sse_chaos.search.subjects.job import Job
from sse_chaos.search.subjects.runner import Message

_LISTED_REQUESTS = 100  # that are kept of a whole suite's, once they have been put down to tests


class Survey:
    """Puts a suite's requests down to its tests, which run one at a time. It does so as they end,
    since the proxy forgets the bytes of old streams."""

    def __init__(self, job: Job, *, trims: bool) -> None:
        self.tests: list[RanTest] = []
        self.progressed = time.monotonic()
        self._job = job
        self._trims = trims
        self._latest: Message | None = None

    def ended(self, test: Message | None) -> None:
        """Only the start of the next test shows where the requests of the one before it end."""
        before, self._latest, self.progressed = self._latest, test, time.monotonic()
        if before is None or before["passed"] is None or before.get("prepares"):
            return
        trial, until = self._job.so_far(), test["started"] if test else float("inf")
        own = [r for r in trial.requests if before["started"] <= r.exchange.started_at < until]
        self.tests.append(
            RanTest(
                tuple(before["test"]),
                before["passed"],
                before["seconds"],
                frozenset(stream.sort for stream in learn(replace(trial, requests=own))),
                has_page=any(is_browsers(request.exchange) for request in own),
                has_faults=any(request.exchange.faults_applied for request in own),
            )
        )
        if self._trims:
            done = sum(request.exchange.started_at < until for request in trial.requests)
            del self._job.overlay.requests[: max(0, done - _LISTED_REQUESTS)]

    async def stalls(self, seconds: float) -> None:
        """A time limit is for one test, however many the command runs."""
        while (left := self.progressed + seconds - time.monotonic()) > 0:
            await asyncio.sleep(left)
