"""Runs the client on variants, each in a scope of its own, at a pace that suits the client."""

import asyncio
import itertools
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sse_chaos.core.dialects import LLM_DIALECTS
from sse_chaos.core.dialects.dialect import as_map
from sse_chaos.core.framing import FramingName
from sse_chaos.core.framing.record import parse_json
from sse_chaos.core.judges.conduct import ConductFinding
from sse_chaos.profiles import parse_profile
from sse_chaos.search.cases.base_stream import CALL_IDS, BaseStream
from sse_chaos.search.cases.catalogue import Recipe, VariantCase, case_of
from sse_chaos.search.cases.demands import CALLS, REFUSAL, with_calls
from sse_chaos.search.cases.variant import INTERVAL_MS, Stop, Variant
from sse_chaos.search.cases.variations import BREAKS
from sse_chaos.search.engine import Subject
from sse_chaos.search.judges.client import misbehaved, read_wrongly, symptom_of
from sse_chaos.search.observations import Outcome, Reading
from sse_chaos.search.subjects.command import past_any_http_proxy, run_command
from sse_chaos.server import Proxy, Settings
from sse_chaos.server.capture.conduct import conduct_of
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
_MOST_CUT_SECONDS = 180.0  # to read all of a case's pieces
_POLL_SECONDS = 0.25
_WINDOW_MS, _MOST_WINDOW_MS = 600, 6000
_SCOPE_NUMBERS = itertools.count(1)


@dataclass(frozen=True)
class Client:
    """The user's command, and the limits on running it."""

    argv: Sequence[str]
    jobs: int | None = None
    timeout: float | None = None  # in place of the limits that are worked out from a clean run

    def argv_for(self, url: str) -> list[str]:
        return [word.replace("{url}", url) for word in self.argv]

    async def run(self, url: str, give_up: Callable[[], Awaitable[object]]) -> Outcome:
        env = {URL_VARIABLE: url, **past_any_http_proxy()}
        return await run_command(
            self.argv_for(url), env=env, give_up=give_up, most_output=_MOST_OUTPUT
        )


class CleanRunError(Exception):
    """The client is not right even on the clean stream."""

    def __init__(self, message: str, reading: Reading) -> None:
        super().__init__(message)
        self.reading = reading


class _Served(NamedTuple):
    outcome: Outcome
    requests: int
    framing: FramingName | None
    endpoint: str
    lag: float  # seconds that the client took beyond the stream's own
    fired: frozenset[str | None]  # the names of the rules that acted
    conduct: list[ConductFinding]


class CheckedClient(Subject[VariantCase, Reading]):
    """Its first run fits `base` and the pace to the client, or raises CleanRunError."""

    judges = (read_wrongly, misbehaved)

    def __init__(self, client: Client, base: BaseStream, *, tools: bool = False) -> None:
        self.base = base
        self.clean = case_of(Recipe(()), Variant(base))
        self.width = client.jobs or min(6 * _CORES, 24)
        self._window_ms = _WINDOW_MS
        self._proxy = Proxy(Settings(port=0))
        self._client = client
        self._tools = tools
        # Starting takes the CPU, and reading a paced stream hardly does.
        self._starting = asyncio.Semaphore(client.jobs or _CORES + 1)
        self._start_seconds = client.timeout or _START_SECONDS
        self._exit_seconds = client.timeout or _CLEAN_SECONDS
        self._seconds_a_cut = 0.0
        self._file_outputs: dict[int | None, str] = {}  # up to an event; None for the whole

    def serving(self) -> Proxy:
        return self._proxy

    async def run(self, case: VariantCase) -> Reading:
        if case is self.clean and not self.runs:
            return await self._calibrate(self.base)
        return await self._read(case.variant, case.slack * self._window_ms, once=case.once)

    async def _calibrate(self, base: BaseStream) -> Reading:
        """Learns from the clean stream how this client asks for it, and how it prints it."""
        run = await self._run(self._first_profile(base))
        call_id = next((n for n in CALL_IDS if f"call-{n}" in run.fired), base.call_id)
        base = replace(base, call_id=call_id)
        self._file_outputs[None] = run.outcome.output
        reading = await self._reading(Variant(base), run, self._window_ms)
        if symptom_of(Variant(base), reading) and base.dialect == "sse" and base.recorded is None:
            quoted = Variant(replace(base, quoted=True))
            if not symptom_of(quoted, other := await self._reading(quoted, run, self._window_ms)):
                base, reading = quoted.base, other
        if not run.requests:
            how = f"pass it {{url}}, or have it read {URL_VARIABLE}"
            raise CleanRunError(f"the command never asked for the stream; {how}", reading)
        if symptom := symptom_of(Variant(base), reading):
            raise CleanRunError(f"on the clean stream, the client {symptom.value}", reading)
        self._window_ms = min(_WINDOW_MS + 100 * round(20 * run.lag), _MOST_WINDOW_MS)
        if self._client.timeout is None:
            self._start_seconds = max(_START_SECONDS, 10 * reading.seconds)
            self._exit_seconds = _EXIT_SECONDS + 4 * run.lag
            # A client may take as long over each piece as it did over each event, and the time
            # between two events hid some of that.
            self._seconds_a_cut = 2 * (INTERVAL_MS / 1000 + run.lag / len(base.events))
        if base.recorded is not None:
            if not run.outcome.output:
                raise CleanRunError("on the clean stream, the client prints nothing", reading)
            await self._require(base, "two runs on the clean stream differ")
        self.base = replace(base, framing=run.framing or base.framing, endpoint=run.endpoint)
        self.clean = case_of(Recipe(()), Variant(self.base))
        # A client that prints no tool call at all would pass every case that cuts one.
        if self._tools and (calling := with_calls(self.base, CALLS[:1])):
            await self._require(
                calling,
                "on a clean stream with a tool call, the client {};"
                " it must print each call as a line with its name, a space and its JSON arguments",
            )
        return reading

    async def _require(self, base: BaseStream, problem: str) -> None:
        reading = await self._read(Variant(base), self._window_ms)
        if symptom := symptom_of(Variant(base), reading):
            raise CleanRunError(problem.format(symptom.value), reading)

    def _first_profile(self, base: BaseStream) -> dict[str, Any]:
        """A JSON-RPC client gets the answer with its own id, and the log shows which that was."""
        profile = Variant(base).profile(self._window_ms)
        if not base.selector:
            return profile
        profile["rules"] = replace(base, call_id=CALL_IDS[-1]).rules
        for call_id in CALL_IDS:
            asks = {"requestJson": base.selector["requestJson"] | {"id": call_id}}
            [fixture] = Variant(replace(base, call_id=call_id)).profile(self._window_ms)["fixtures"]
            mark = {"name": f"call-{call_id}", "responseHeaders": {"Cache-Control": "no-cache"}}
            profile["fixtures"].insert(0, fixture | asks)
            profile["rules"].append({"fault": "headers", **asks, **mark})
        return profile

    async def _read(self, variant: Variant, window_ms: int, *, once: bool = True) -> Reading:
        size = sum(map(len, variant.spelled.values()))
        to_read = _SECONDS_A_MEGABYTE * size / 1e6
        to_read += min(self._seconds_a_cut * len(variant.cuts), _MOST_CUT_SECONDS)
        run = await self._run(variant.profile(window_ms, once=once), to_read)
        return await self._reading(variant, run, window_ms)

    async def _reading(self, variant: Variant, run: _Served, window_ms: int) -> Reading:
        stop = variant.stop
        if variant.base.recorded is None:
            expected = variant.text(), variant.text(stop.nth) if stop else ""
        elif stop is None or stop.keep is None or stop.how.end != "clean":
            expected = self._file_outputs[None], ""
        else:
            expected = self._file_outputs[None], await self._before(variant.base, stop)
        refused = REFUSAL in run.fired
        return Reading(run.outcome, run.requests, refused, window_ms, *expected, run.conduct)

    async def _before(self, base: BaseStream, stop: Stop) -> str:
        """What the client prints for a file's events up to the broken one."""
        if stop.nth not in self._file_outputs:
            shorter = Variant(base, stop=Stop(BREAKS["early-end"], stop.nth))
            run = await self._run(shorter.profile(self._window_ms))
            self._file_outputs[stop.nth] = run.outcome.output
        return self._file_outputs[stop.nth]

    async def _run(self, profile: dict[str, Any], to_read: float = 0) -> _Served:
        seconds = _seconds_of(profile)
        patience = self._exit_seconds + to_read
        parsed = parse_profile(profile)
        await self._starting.acquire()
        scope = self._proxy.scopes.put(f"case-{next(_SCOPE_NUMBERS)}", parsed)
        url = f"{self._proxy.url}{ROOT}/s/{scope.id}"
        asked = asyncio.Event()

        def reached() -> bool:
            """True once it has had the stream, or an answer in its place."""
            return bool(_streams(scope)) or REFUSAL in _fired(scope)

        async def watch() -> None:
            if await scope.wait_until(reached, 1e3 * self._start_seconds):
                asked.set()
                self._starting.release()
                if not _streams(scope):
                    await scope.wait_until(lambda: bool(_streams(scope)), 1e3 * patience)
                for stream in _streams(scope)[:1]:
                    await _until_sent(stream, patience + seconds)
                await asyncio.sleep(patience + seconds)  # it may ask for the stream again

        try:
            outcome = await self._client.run(url, watch)
            conduct = await conduct_of(scope.exchanges.values(), asked_at=())
        finally:
            if not asked.is_set():
                self._starting.release()
            streams, fired = _streams(scope), _fired(scope)  # the reset wipes them
            endpoint = _endpoint(self.base.dialect, streams[0]) if streams else ""
            self._proxy.scopes.reset(scope)
        outcome = outcome.masked(self._proxy.scopes.redaction)
        self.runs += 1
        if not streams:
            return _Served(outcome, 0, None, "", 0, fired, conduct)
        lag = max(0, time.monotonic() - streams[0].started - seconds)
        return _Served(outcome, len(streams), streams[0].framing, endpoint, lag, fired, conduct)


def _endpoint(dialect: str, exchange: Exchange) -> str:
    llm = LLM_DIALECTS.get(dialect)
    ask = llm and llm.read(exchange.request.path, as_map(parse_json(bytes(exchange.capture.body))))
    return ask.endpoint if ask else ""


def _fired(scope: Scope) -> frozenset[str | None]:
    return frozenset(logged.entry["rule"] for logged in scope.log.after(0))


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
