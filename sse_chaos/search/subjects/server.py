"""Starts a user's server once, finds out how to call it, and plays scenes on it one at a time."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from sse_chaos.core.framing.message import compact_json
from sse_chaos.core.judges.carried import marks_in, shape_of
from sse_chaos.core.judges.server import Crossing
from sse_chaos.printable import counted
from sse_chaos.search.cases.scenes import CLEAN, Scene
from sse_chaos.search.engine import Subject
from sse_chaos.search.judges.server import carried_wrongly
from sse_chaos.search.observations import Outcome, Relayed
from sse_chaos.search.subjects.caller import Wanted, listens
from sse_chaos.search.subjects.command import past_any_http_proxy, run_command
from sse_chaos.search.subjects.stage import NotReachedError, Stage, Take, passage_of
from sse_chaos.server import SetupError
from sse_chaos.server.capture.conduct import conduct_of

_START_SECONDS = 60.0
_TRIES, _PAUSE_SECONDS = 6, 1.0  # a gateway may refuse while it starts, or rests its provider
_WRONG_METHOD = (404, 405, 501)
_ALONE = ("read", "watch", "wait")  # the plays in which only the server repeats a request


def address_variables(stage: Stage) -> dict[str, str]:
    """They name the provider to a server, and to an unchanged SDK in it."""
    sdk, url = stage.dialect.sdk_variables, stage.url
    return {"SSE_CHAOS_URL": url} | ({sdk[0]: url + sdk[1]} if sdk else {})


class CheckedServer(Subject[Scene, Relayed]):
    """With no command, the server is running already."""

    judges = (carried_wrongly,)
    clean = CLEAN

    def __init__(self, stage: Stage, wanted: Wanted, argv: Sequence[str]) -> None:
        self.stage = stage
        self.outcome: Outcome | None = None  # the command's, once it has been ended
        self.wanted = wanted
        self._argv = argv
        self._command: asyncio.Task[Outcome] | None = None
        self._latest = ""  # the last case in which it called the provider
        self._takes = 0
        self._calls = 0
        # With no body given, it gets the dialect's usual request or a GET, whichever it takes.
        self._usual = wanted.body is None and stage.dialect.name != "sse"

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        if self._argv and await listens(self.wanted):
            raise SetupError(
                f"something already listens at {self.wanted.origin.url}; stop it,"
                " or check it with --port and no command"
            )
        stop = asyncio.Event()
        async with self.stage as provider:
            if self._argv:
                argv = [word.replace("{url}", provider.url) for word in self._argv]
                env = address_variables(provider) | past_any_http_proxy()
                if (sdk := provider.dialect.sdk_variables) and not os.environ.get(sdk[2]):
                    env[sdk[2]] = "unused"  # an SDK does not start without a key
                self._command = asyncio.create_task(run_command(argv, env=env, give_up=stop.wait))
            try:
                yield
            finally:
                stop.set()
                if self._command is not None:
                    self.outcome = (await self._command).masked(provider.scopes.redaction)

    async def run(self, case: Scene) -> Relayed:
        self.runs += 1
        if self.runs == 1 and (problem := await self._start()):
            return Relayed(0, 0, problem=problem)
        refusals = []
        for _ in range(_TRIES):
            seen = await self._take(case)
            if seen.requests and case is not CLEAN:
                self._latest = case.name
            if self._exit():
                after = f" after the case {self._latest}" * bool(self._latest)
                return replace(seen, problem=self._exit() + after)
            # One that answers by itself may be calling a real provider, which costs money.
            call = seen.calls[0]
            if seen.requests or call.accepted or call.ending == "open":
                return seen
            refusals.append(seen)
            may_choose = self.stage.shape is None and self.wanted.body is None
            if may_choose and call.status in _WRONG_METHOD:
                self._usual = not self._usual
            await asyncio.sleep(_PAUSE_SECONDS)
        return min(refusals, key=lambda seen: seen.calls[0].status in _WRONG_METHOD)

    def _exit(self) -> str:
        if self._command is None or not self._command.done():
            return ""
        outcome = self._command.result()
        if outcome.ok:
            return (
                "exited with status 0; its command must stay in the foreground, and any daemon that"
                " it started is still running"
            )
        return outcome.summary

    async def _start(self) -> str:
        seconds = self.stage.timeout or _START_SECONDS
        deadline = time.monotonic() + (seconds if self._argv else _TRIES * _PAUSE_SECONDS)
        while not await listens(self.wanted):
            if self._exit():
                return f"did not start: it {self._exit()}"
            if time.monotonic() > deadline:
                after = f" after {seconds:g} s (--timeout allows more)" * bool(self._argv)
                return f"is not listening at {self.wanted.origin.url}{after}"
            await asyncio.sleep(0.1)
        return ""

    def _request(self, number: int) -> Wanted:
        """No two usual requests are equal, so that no cache answers one."""
        if not self._usual:
            return self.wanted
        self._calls += 1
        body = self.stage.dialect.usual_request(f"Question {number}.{self._calls}: what is new?")
        headers = self.wanted.headers.copy()
        headers.setdefault("Content-Type", "application/json")
        return Wanted(self.wanted.url, headers, compact_json(body).encode())

    async def _take(self, scene: Scene) -> Relayed:
        self._takes += 1
        number, began, problem = self._takes, time.monotonic(), ""
        take = Take(self.stage, scene, number, partial(self._request, number))
        try:
            try:
                await take.play()
            except NotReachedError as error:
                problem = str(error)
            exchanges = take.exchanges
            streams = [exchange.framing for exchange in exchanges if exchange.framing]
            # A side call, such as one for a title, is no part of the stream.
            own = [e for e in exchanges if e.framing or e.status != 200] or exchanges
            requests = [*map(passage_of, own)]
            found = await conduct_of(exchanges, ()) if scene.play in _ALONE else []
        finally:
            await take.clear()
        calls = [caller.passage for caller in take.callers]
        seen = Relayed(number, time.monotonic() - began, calls, requests, next(iter(streams), None))
        words = [scene.words(number, client) for client in "ab"]
        if take.callers[0].error and not exchanges:
            problem = f"gave no answer: {take.callers[0].error}"
        elif scene is CLEAN:
            problem = problem or self._learn(seen, words[0], len(streams))
        if problem or self.stage.shape is None:
            return replace(seen, problem=problem)
        times = take.paused, take.went_on
        crossing = Crossing(self.stage.shape, calls, requests, words, *times, take.flooded)
        return replace(seen, crossing=crossing, conduct=found)

    def _learn(self, seen: Relayed, words: list[str], streams: int) -> str:
        """Returns what is wrong with a clean run, if anything."""
        [call] = seen.calls
        if not streams:
            return "did not ask the provider for a stream"
        if streams > 1:
            return f"asked the provider for {streams} streams in one call; check follows only one"
        if (shape := shape_of(call, words)) is None:
            got = counted(len(marks_in(call.body.decode(errors="replace"))), "word")
            return f"passed on {got} for the provider's {len(words)}, in the clean stream"
        if call.ending == "broken":
            return "broke its connection at the end of the clean stream"
        self.stage.shape = self.stage.shape or shape
        return ""
