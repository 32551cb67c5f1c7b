"""Live control of one scope's open streams and hangs: triggers, releases and steps."""

import asyncio
import time
from collections.abc import Container, Mapping
from contextlib import suppress
from typing import Protocol

from sse_chaos.core.choosing.firing import Firing
from sse_chaos.core.choosing.ruleset import ActiveRule, Choice, Ruleset
from sse_chaos.core.rules.plan import Silence
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.stream.pause import Pause
from sse_chaos.core.stream.stream import Stream
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.errors import HttpError
from sse_chaos.server.scopes.changes import Changes
from sse_chaos.server.scopes.period import Period
from sse_chaos.server.scopes.rule_names import RuleNames


class OpenStream(Protocol):
    request: Request

    def trigger(self, choice: Choice) -> bool: ...
    def release(self, rules: Container[str] | None, events: int | None) -> bool: ...
    def switch(self, ruleset: Ruleset) -> None: ...
    def cancel(self) -> None: ...


class Steering:
    """Acts on a scope's open streams and hangs."""

    def __init__(self, changes: Changes) -> None:
        self.streams: dict[OpenStream, Exchange] = {}
        self.steps = 0  # calls that are waiting for events to be written
        self._changes = changes
        self._hangs: dict[asyncio.Future[None], tuple[str, Exchange]] = {}  # with its rule

    def switch(self, ruleset: Ruleset, names: RuleNames, period: Period) -> None:
        """The scope has a new profile, so frees what the old one held."""
        self._ruleset, self._names, self._period = ruleset, names, period
        self._release_hangs(None)
        for stream, exchange in list(self.streams.items()):
            period.add_stream(exchange)
            stream.switch(ruleset)

    def close(self) -> None:
        for stream in list(self.streams):
            stream.cancel()
        for hang in self._hangs:
            hang.cancel()

    def add_stream(self, stream: OpenStream, exchange: Exchange) -> None:
        self.streams[stream] = exchange
        self._period.add_stream(exchange)
        self._changes.notify()

    def remove_stream(self, stream: OpenStream) -> None:
        self.streams.pop(stream, None)
        self._changes.notify()

    async def hang(self, silence: Silence, rule: str, firing: Firing, exchange: Exchange) -> None:
        """Holds a request for the silence's time, or until it is released."""
        pause = Pause(silence, rule, firing, time.monotonic())
        released = asyncio.get_running_loop().create_future()
        self._hangs[released] = (rule, exchange)
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(released, None if silence.ms is None else silence.ms / 1000)
                pause.release()
                pause.end(time.monotonic())
        finally:
            del self._hangs[released]

    def trigger(self, active: ActiveRule, only: Exchange | None = None) -> int:
        choice = Choice(active, self._ruleset.draws(active, 0), None)
        return sum(
            stream.trigger(choice)
            for stream in self._open_streams(only)
            if not active.spent and active.rule.selects_request(stream.request)
        )

    def release(self, rule: str | None, events: int | None, only: Exchange | None = None) -> int:
        rules = self._names.found_by(rule)
        streams = sum(stream.release(rules, events) for stream in self._open_streams(only))
        return streams + self._release_hangs(rules, only)

    async def step(
        self, events: int, wait_ms: float, rule: str | None = None, only: Exchange | None = None
    ) -> int:
        """Lets so many events through each stalled stream, and returns the number of those streams
        once the events have been written."""
        goals: dict[Exchange, tuple[Stream, int]] = {}

        def done() -> bool:
            if not goals:
                goals.update(self._start_step(events, rule, only))
            return bool(goals) and all(
                exchange.stream is None or stream.events_done >= goal
                for exchange, (stream, goal) in goals.items()
            )

        self.steps += 1
        try:
            await self._changes.until(done, wait_ms)
        finally:
            self.steps -= 1
        if not goals:
            named = "" if rule is None else f" by the rule {rule!r}"
            raise HttpError(409, "no_stream", f"no stream is stalled{named}; waitMs waits for one")
        for exchange, (stream, goal) in goals.items():
            if (missing := goal - stream.events_done) > 0:
                cause = "the stream ended" if exchange.stream is None else f"{wait_ms:,g} ms passed"
                came = f"{max(events - missing, 0):,} of {events:,} events had been written"
                raise HttpError(409, "step_failed", f"request {exchange.id}: {came} when {cause}")
        return len(goals)

    def _start_step(
        self, events: int, rule: str | None, only: Exchange | None
    ) -> Mapping[Exchange, tuple[Stream, int]]:
        """Returns each stream that it released, with the `events_done` to wait for."""
        goals = {}
        for open_stream in self._open_streams(only):
            exchange = self.streams[open_stream]
            if (stream := exchange.stream) is not None:
                goal = stream.events_released + events
                if open_stream.release(self._names.found_by(rule), events):
                    goals[exchange] = (stream, goal)
        return goals

    def _open_streams(self, only: Exchange | None) -> list[OpenStream]:
        streams = self.streams.items()
        return [stream for stream, exchange in streams if not only or exchange in only.both_ways]

    def _release_hangs(self, rules: Container[str] | None, only: Exchange | None = None) -> int:
        hangs = [
            hang
            for hang, (name, exchange) in self._hangs.items()
            if (rules is None or name in rules) and only in (None, exchange) and not hang.done()
        ]
        for hang in hangs:
            hang.set_result(None)
        return len(hangs)
