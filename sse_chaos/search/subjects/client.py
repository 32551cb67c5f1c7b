"""Runs the client on variants, each in a scope of its own, at a pace that suits the client."""

import asyncio
import itertools
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from sse_chaos.core.dialects import LLM_DIALECTS
from sse_chaos.core.dialects.dialect import as_map
from sse_chaos.core.framing.record import parse_json
from sse_chaos.profiles import parse_profile
from sse_chaos.search.cases.base_stream import CALL_IDS, BaseStream
from sse_chaos.search.cases.catalogue import VariantCase, case_of
from sse_chaos.search.cases.demands import REFUSAL, calling
from sse_chaos.search.cases.variant import INTERVAL_MS, Reading, Stop, Variant
from sse_chaos.search.cases.variations import BREAKS
from sse_chaos.search.engine import Subject
from sse_chaos.search.judges.client import misbehaved, read_wrongly, symptom_of
from sse_chaos.search.observations import Outcome
from sse_chaos.search.result import UnfitError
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
_PRINTS_NO_CALL = (
    "On a clean stream with a tool call, the client {};"
    " it must print each call as a line with its name, a space and its JSON arguments."
)


@dataclass(frozen=True)
class Client:
    """The user's command, and the limits on running it."""

    argv: Sequence[str]
    jobs: int | None = None
    timeout: float | None = None  # in place of the limits that are worked out from a clean run

    async def run(self, url: str, give_up: Callable[[], Awaitable[object]]) -> Outcome:
        return await run_command(
            [word.replace("{url}", url) for word in self.argv],
            env={URL_VARIABLE: url, **past_any_http_proxy()},
            give_up=give_up,
            most_output=_MOST_OUTPUT,
        )


class CheckedClient(Subject[VariantCase, Reading]):
    """Its first run fits `base` and the pace to the client."""

    judges = (read_wrongly, misbehaved)

    def __init__(self, client: Client, base: BaseStream, *, tools: bool = False) -> None:
        self.base = base
        self.clean = case_of("", Variant(base))
        self._is_fitted = False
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
        if case is not self.clean:
            return await self._read(case.variant, case.slack, once=case.once)
        return await (self._read(Variant(self.base)) if self._is_fitted else self._fit())

    async def _fit(self) -> Reading:
        """Learns from the clean stream how this client asks for it, and how it prints it."""
        base = self.base
        first = await self._serve(Variant(base), self._window_ms, self._first_profile(base))
        call_id = next((n for n in CALL_IDS if f"call-{n}" in first.fired), base.call_id)
        framing = first.framing or base.framing
        base = replace(base, call_id=call_id, framing=framing, endpoint=first.endpoint)
        self._file_outputs[None] = first.outcome.output
        reading = await self._expect(replace(first, variant=Variant(base)))
        if symptom_of(reading) and base.is_plain:
            quoted = await self._expect(replace(first, variant=Variant(replace(base, quoted=True))))
            reading = reading if symptom_of(quoted) else quoted
        if not first.requests:
            how = f"pass it {{url}}, or have it read {URL_VARIABLE}"
            return replace(reading, problem=f"The command never asked for the stream; {how}.")
        if symptom := symptom_of(reading):
            return replace(reading, problem=f"On the clean stream, the client {symptom.value}.")
        if not first.outcome.output:
            return replace(reading, problem="On the clean stream, the client prints nothing.")
        self.base = reading.variant.base
        self._window_ms = min(_WINDOW_MS + 100 * round(20 * first.lag), _MOST_WINDOW_MS)
        if self._client.timeout is None:
            self._start_seconds = max(_START_SECONDS, 10 * first.seconds)
            self._exit_seconds = _EXIT_SECONDS + 4 * first.lag
            # A client may take as long over each piece as it did over each event, and the time
            # between two events hid some of that.
            self._seconds_a_cut = 2 * (INTERVAL_MS / 1000 + first.lag / len(base.events))
        if base.recorded and symptom_of(again := await self._read(reading.variant)):
            return replace(again, problem="Two runs on the clean stream differ.")
        with suppress(UnfitError):
            # A client that prints no tool call at all would pass every case that cuts one.
            if self._tools and (symptom := symptom_of(call := await self._read(calling(base)))):
                return replace(call, problem=_PRINTS_NO_CALL.format(symptom.value))
        self._is_fitted = True
        return reading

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

    async def _read(self, variant: Variant, slack: int = 1, *, once: bool = True) -> Reading:
        window_ms = slack * self._window_ms
        profile = variant.profile(window_ms, once=once)
        return await self._expect(await self._serve(variant, window_ms, profile))

    async def _expect(self, reading: Reading) -> Reading:
        """Adds the right output. For a file, that is what the client prints for whole events."""
        variant, stop, outputs = reading.variant, reading.variant.stop, self._file_outputs
        before = ""
        if variant.base.recorded is None:
            before = variant.text(stop.nth) if stop else ""
        elif stop and stop.keep and stop.how.end == "clean":
            if stop.nth not in outputs:
                shorter = Variant(variant.base, stop=Stop(BREAKS["early-end"], stop.nth))
                outputs[stop.nth] = (await self._read(shorter)).outcome.output
            before = outputs[stop.nth]
        whole = outputs[None] if variant.base.recorded else variant.text()
        return replace(reading, whole=whole, before_break=before)

    async def _serve(self, variant: Variant, window_ms: int, profile: dict[str, Any]) -> Reading:
        seconds = _seconds_of(profile)
        size = sum(map(len, variant.spelled.values()))
        patience = self._exit_seconds + _SECONDS_A_MEGABYTE * size / 1e6
        patience += min(self._seconds_a_cut * len(variant.cuts), _MOST_CUT_SECONDS)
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
        reading = Reading(outcome, variant, window_ms, len(streams), fired, conduct)
        if not streams:
            return reading
        lag = max(0, time.monotonic() - streams[0].started - seconds)
        return replace(reading, framing=streams[0].framing, endpoint=endpoint, lag=lag)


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
