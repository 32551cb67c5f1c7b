"""Runs the client on trials, each in a scope of its own, at a pace that suits the client."""

import asyncio
import itertools
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sse_chaos.core.framing import FramingName
from sse_chaos.profiles import parse_profile
from sse_chaos.search.check.base_stream import BaseStream
from sse_chaos.search.check.variant import Stop, Variant
from sse_chaos.search.check.variations import BREAKS
from sse_chaos.search.check.verdict import Expected, Verdict, output_of, symptom_of
from sse_chaos.search.command import Outcome, run_command
from sse_chaos.server import Proxy
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.scopes.tags import ROOT

URL_VARIABLE = "SSE_CHAOS_STREAM_URL"

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_MOST_OUTPUT = 16 << 20
_START_SECONDS = 30.0  # to make a first request
_CLEAN_SECONDS = 20.0  # to exit after the clean stream, before the client's pace is known
_EXIT_SECONDS = 8.0  # to exit after any other
_SECONDS_A_MEGABYTE = 15.0
_POLL_SECONDS = 0.25
_WINDOW_MS, _MOST_WINDOW_MS = 600, 6000


@dataclass(frozen=True)
class Client:
    argv: Sequence[str]
    jobs: int | None = None
    timeout: float | None = None  # in place of the limits that are worked out from a clean run

    def argv_for(self, url: str) -> list[str]:
        return [word.replace("{url}", url) for word in self.argv]


class CleanRunError(Exception):
    """The client is not right even on the clean stream."""

    def __init__(self, message: str, verdict: Verdict) -> None:
        super().__init__(message)
        self.verdict = verdict


class _Run(NamedTuple):
    outcome: Outcome
    requests: int
    framing: FramingName | None
    lag: float  # seconds that the client took beyond the stream's own


class Runner:
    def __init__(self, proxy: Proxy, client: Client) -> None:
        self.runs = 0
        self.window_ms = _WINDOW_MS
        self._proxy = proxy
        self._client = client
        self._ids = itertools.count(1)
        self._running = asyncio.Semaphore(client.jobs or min(6 * _CORES, 24))
        # Starting takes the CPU, and reading a paced stream hardly does.
        self._starting = asyncio.Semaphore(client.jobs or _CORES + 1)
        self._line = asyncio.Lock()  # so that only one untried case at a time queues for those two
        self._start_seconds = client.timeout or _START_SECONDS
        self._exit_seconds = client.timeout or _CLEAN_SECONDS
        self._file_outputs: dict[int | None, str] = {}  # up to an event; None for the whole

    async def calibrate(self, base: BaseStream) -> BaseStream:
        """Runs the clean stream, and returns it in the framing that the client asked for."""
        variant = Variant(base)
        run = await self._run(variant.profile(self.window_ms))
        self._file_outputs[None] = output_of(run.outcome)
        verdict = await self._judge(variant, run)
        if not run.requests:
            how = f"pass it {{url}}, or have it read {URL_VARIABLE}"
            raise CleanRunError(f"the command never asked for the stream; {how}", verdict)
        if verdict.symptom is not None:
            raise CleanRunError(f"on the clean stream, the client {verdict.symptom.value}", verdict)
        self.window_ms = min(_WINDOW_MS + 100 * round(20 * run.lag), _MOST_WINDOW_MS)
        if self._client.timeout is None:
            self._start_seconds = max(_START_SECONDS, 10 * run.outcome.seconds)
            self._exit_seconds = _EXIT_SECONDS + 4 * run.lag
        if base.recorded is not None:
            if not verdict.output:
                raise CleanRunError("on the clean stream, the client prints nothing", verdict)
            if (again := await self.verdict(variant)).symptom is not None:
                raise CleanRunError("two runs on the clean stream differ", again)
        return replace(base, framing=run.framing or base.framing)

    async def wait_for_room(self) -> None:
        """Until no run is waiting to start. A run that skips this goes ahead of the line."""
        async with self._line, self._running, self._starting:
            pass

    async def verdict(self, variant: Variant, profile: dict[str, Any] | None = None) -> Verdict:
        size = sum(map(len, variant.spelled.values()))
        run = await self._run(profile or variant.profile(self.window_ms), size)
        return await self._judge(variant, run)

    async def _judge(self, variant: Variant, run: _Run) -> Verdict:
        stop = variant.stop
        if variant.base.recorded is None:
            expected = Expected(variant.text(), variant.text(stop.nth) if stop else "")
        elif stop is None or stop.keep is None or stop.how.end != "clean":
            expected = Expected(self._file_outputs[None])
        else:
            expected = Expected(self._file_outputs[None], await self._before(variant.base, stop))
        symptom = symptom_of(variant, expected, run.outcome, run.requests)
        return Verdict(symptom, expected, run.outcome, run.requests)

    async def _before(self, base: BaseStream, stop: Stop) -> str:
        """What the client prints for a file's events up to the broken one."""
        if stop.nth not in self._file_outputs:
            shorter = Variant(base, stop=Stop(BREAKS["early-end"], stop.nth))
            run = await self._run(shorter.profile(self.window_ms))
            self._file_outputs[stop.nth] = output_of(run.outcome)
        return self._file_outputs[stop.nth]

    async def _run(self, profile: dict[str, Any], size: int = 0) -> _Run:
        seconds = _seconds_of(profile)
        patience = self._exit_seconds + _SECONDS_A_MEGABYTE * size / 1e6
        parsed = parse_profile(profile)
        async with self._running:
            await self._starting.acquire()
            scope = self._proxy.scopes.put(f"case-{next(self._ids)}", parsed)
            url = f"{self._proxy.url}{ROOT}/s/{scope.id}"
            asked = asyncio.Event()

            async def watch() -> None:
                if await scope.wait_until(lambda: bool(_streams(scope)), 1e3 * self._start_seconds):
                    asked.set()
                    self._starting.release()
                    await _until_sent(_streams(scope)[0], patience + seconds)
                    await asyncio.sleep(patience + seconds)  # it may ask for the stream again

            try:
                outcome = await run_command(
                    self._client.argv_for(url),
                    env={URL_VARIABLE: url, **_past_any_http_proxy()},
                    give_up=watch,
                    most_output=_MOST_OUTPUT,
                )
            finally:
                if not asked.is_set():
                    self._starting.release()
                streams = _streams(scope)  # the reset wipes them
                self._proxy.scopes.reset(scope)
        self.runs += 1
        if not streams:
            return _Run(outcome, 0, None, 0)
        lag = max(0, time.monotonic() - streams[0].started - seconds)
        return _Run(outcome, len(streams), streams[0].framing, lag)


def _streams(scope: Scope) -> list[Exchange]:
    return [exchange for exchange in scope.exchanges.values() if exchange.framing]


async def _until_sent(exchange: Exchange, stuck_seconds: float) -> None:
    """On a busy machine a stream runs late, which is no fault of the client.

    Also returns if no event has left for so long, as when the client has stopped reading.
    """
    sent, since = -1, 0.0
    while exchange.ended_by is None:
        if exchange.counts.events_out != sent:
            sent, since = exchange.counts.events_out, time.monotonic()
        elif time.monotonic() - since > stuck_seconds:
            return
        await asyncio.sleep(_POLL_SECONDS)


def _seconds_of(profile: dict[str, Any]) -> float:
    """How long its stream lasts, or a little more."""
    gaps = sum(rule["gapMs"] * len(rule["at"]) for rule in profile["rules"] if "gapMs" in rule)
    waits = sum(rule.get("settleMs", 0) + rule.get("ms", 0) for rule in profile["rules"])
    return float(sum(profile["fixtures"][0]["waitsMs"]) + gaps + waits) / 1000


def _past_any_http_proxy() -> dict[str, str]:
    given = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    hosts = given if given == "*" else ",".join(filter(None, (given, "127.0.0.1")))
    return {"no_proxy": hosts, "NO_PROXY": hosts}
