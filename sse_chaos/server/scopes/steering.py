"""Live control of one scope's open streams and hangs: triggers, releases and steps."""

import asyncio
import time
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

from sse_chaos.core.choosing.firing import Firing
from sse_chaos.core.choosing.ruleset import ActiveRule, Choice, Ruleset
from sse_chaos.core.profile import Profile
from sse_chaos.core.profile.frozen import FreezeError, Freezer, StreamOrder, check_answered_as_first
from sse_chaos.core.rules.plan import Silence
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.stream.pause import Pause
from sse_chaos.core.stream.stream import Stream
from sse_chaos.core.values import CONNECTION_ENDINGS
from sse_chaos.server.capture.exchange import UP, Exchange
from sse_chaos.server.errors import HttpError
from sse_chaos.server.pacing import paced
from sse_chaos.server.scopes.audit import Audit
from sse_chaos.server.scopes.log import ChaosLog
from sse_chaos.server.settings import Limits
from sse_chaos.server.shapes import LogEntry

_MISHAPS = ("http:disconnect", "proxy:memory")
_BEGAN_EARLIER = (
    "began under an earlier profile, and only the latest one can be frozen; freeze before you set"
    " the next profile, or put the rules in one"
)


def _not_repeatable(request_id: str, cause: str) -> FreezeError:
    return FreezeError("not_repeatable", f"no profile repeats this: request {request_id} {cause}")


def _disconnects(applied: tuple[LogEntry, Firing]) -> bool:
    return applied[0]["detail"].get("end") in CONNECTION_ENDINGS


class OpenStream(Protocol):
    request: Request

    def trigger(self, choice: Choice) -> bool: ...
    def release(self, rules: Container[str] | None, events: int | None) -> bool: ...
    def switch(self, ruleset: Ruleset) -> None: ...
    def cancel(self) -> None: ...


class SteeredScope(Protocol):
    """What steering needs of its scope."""

    limits: Limits
    profile: Profile
    ruleset: Ruleset
    log: ChaosLog
    audit: Audit

    @property
    def exchanges(self) -> Mapping[str, Exchange]: ...
    def notify(self) -> None: ...
    async def wait_until(self, condition: Callable[[], bool], ms: float) -> bool: ...


@dataclass
class _Period:
    """The time for which one profile was in force. It is what a frozen profile repeats."""

    profile: Profile
    seed: int
    settle_ms: float
    log_start: int
    carried: dict[str, int]  # the requests that were open at its start, with their events by then
    started: float = field(default_factory=time.monotonic)
    log_end: int | None = None  # set once the profile has been removed
    streams: dict[str, Request] = field(default_factory=dict)  # by id, in order of their start
    forgot_a_stream: bool = False
    let_go: set[str] = field(default_factory=set)  # streams whose `reorder` its removal cut short


class Steering:
    """Acts on a scope's open streams and hangs, and freezes what happened to them."""

    def __init__(self, scope: SteeredScope) -> None:
        self._scope = scope
        self._streams: dict[OpenStream, Exchange] = {}
        self._hangs: dict[asyncio.Future[None], tuple[str, Exchange]] = {}  # with its rule
        self.steps = 0  # calls that are waiting for events to be written

    @property
    def streamed(self) -> bool:
        """Whether a stream has been open since the profile was set."""
        return bool(self._period.streams) or self._period.forgot_a_stream

    def switch(self, *, keep_firings: bool = False) -> None:
        """The scope has a new profile, so frees what the old one held. With `keep_firings`, it is
        still the old one's run that `freeze` gives."""
        scope, ruleset = self._scope, self._scope.ruleset
        if not keep_firings:
            still_open = (one for one in scope.exchanges.values() if one.ended_by is None)
            carried = {way.id: way.counts.events_in for one in still_open for way in one.both_ways}
            seed, settle_ms = ruleset.seed, ruleset.settle_ms
            self._period = _Period(scope.profile, seed, settle_ms, scope.log.last, carried)
        elif self._period.log_end is None:
            self._period.log_end = scope.log.last
            open_now = self._streams.values()
            self._period.let_go = {e.id for e in open_now if e.stream and e.stream.reordering}
        self._release_hangs(None)
        for stream, exchange in list(self._streams.items()):
            self._number(exchange)
            stream.switch(ruleset)

    def forget(self, exchange: Exchange) -> None:
        if self._period.streams.pop(exchange.id, None) is not None:
            self._period.forgot_a_stream = True

    def close(self) -> None:
        for stream in list(self._streams):
            stream.cancel()
        for hang in self._hangs:
            hang.cancel()

    def add_stream(self, stream: OpenStream, exchange: Exchange) -> None:
        self._streams[stream] = exchange
        self._number(exchange)
        self._scope.notify()

    def remove_stream(self, stream: OpenStream) -> None:
        self._streams.pop(stream, None)
        self._scope.notify()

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
        choice = Choice(active, self._scope.ruleset.draws(active, 0), None)
        return sum(
            stream.trigger(choice)
            for stream in self._open_streams(only)
            if not active.spent and active.rule.selects_request(stream.request)
        )

    def release(self, rule: str | None, events: int | None, only: Exchange | None = None) -> int:
        rules = self._rules_named(rule)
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
            await self._scope.wait_until(done, wait_ms)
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

    async def freeze(self, only: Exchange | None = None) -> dict[str, Any]:
        """The profile that repeats what has happened, or what happened to one request."""
        scope, period = self._scope, self._period
        if scope.log.lost > period.log_start and period.log_end != period.log_start:
            raise HttpError(
                409,
                "entries_lost",
                f"the log keeps {scope.limits.log:,} entries, and some of this profile's are"
                " gone; raise --max-log, or use fewer faults",
            )
        requests = dict(period.streams)
        freezer, streams = Freezer(scope.limits.profile), StreamOrder(requests.values())
        try:
            async for entry, firing in paced(await self._repeatable_firings(period, only)):
                name, request_id = entry["rule"] or "", entry["detail"]["connectionId"]
                if only is not None:
                    freezer.add_as_first(name, firing, only.request)
                elif firing.attempt is not None:
                    freezer.add(name, firing)
                elif period.forgot_a_stream:
                    message = "the scope had too many streams to tell a triggered one apart"
                    raise FreezeError("entries_lost", message)
                else:
                    freezer.add_trigger(name, firing, requests[request_id], streams)
            return await asyncio.to_thread(
                freezer.document, period.profile, period.seed, period.settle_ms
            )
        except FreezeError as error:
            raise HttpError(409, error.code, str(error)) from None

    async def _repeatable_firings(
        self, period: _Period, only: Exchange | None
    ) -> list[tuple[LogEntry, Firing]]:
        """The period's applied faults. Refuses a run that they would not repeat from its start."""
        if only is not None and only.started < period.started and period.carried.get(only.id, 1):
            raise _not_repeatable(only.id, _BEGAN_EARLIER)
        if only is not None:
            before = (
                exchange.request
                for exchange in self._scope.exchanges.values()
                if period.started <= exchange.started < only.started
                and "access-control-request-method" not in exchange.headers
            )
            check_answered_as_first(period.profile, only.request, [*before])
        firings: list[tuple[LogEntry, Firing]] = []
        earlier = None
        async for entry, firing in paced(self._scope.log.after(0)):
            request_id, in_period = entry["detail"]["connectionId"], entry["seq"] > period.log_start
            if only is not None and only.id not in (request_id, request_id.removesuffix(UP)):
                continue
            if in_period and entry["type"] in _MISHAPS:
                if only is not None or not any(map(_disconnects, firings)):
                    raise _not_repeatable(request_id, f"broke: {entry['detail']['reason']}")
            elif firing is None:
                continue
            elif request_id in period.carried and (period.carried[request_id] or not in_period):
                raise _not_repeatable(request_id, _BEGAN_EARLIER)
            elif request_id in period.let_go:
                raise _not_repeatable(request_id, "had an event held when the profile was removed")
            elif not in_period:
                earlier = request_id
            elif period.log_end is None or entry["seq"] <= period.log_end:
                firings.append((entry, firing))
            elif firing.attempt is None:
                raise _not_repeatable(request_id, "met a trigger after the profile was removed")
        if earlier is not None and not firings:
            raise _not_repeatable(earlier, _BEGAN_EARLIER)
        return firings

    def _start_step(
        self, events: int, rule: str | None, only: Exchange | None
    ) -> Mapping[Exchange, tuple[Stream, int]]:
        """Returns each stream that it released, with the `events_done` to wait for."""
        goals = {}
        for open_stream in self._open_streams(only):
            exchange = self._streams[open_stream]
            if (stream := exchange.stream) is not None:
                goal = stream.events_released + events
                if open_stream.release(self._rules_named(rule), events):
                    goals[exchange] = (stream, goal)
        return goals

    def _number(self, exchange: Exchange) -> None:
        if self._period.log_end is not None:
            return
        if exchange.request_id in self._scope.exchanges:
            self._period.streams[exchange.id] = exchange.request
        else:
            self._period.forgot_a_stream = True

    def _open_streams(self, only: Exchange | None) -> list[OpenStream]:
        streams = self._streams.items()
        return [stream for stream, exchange in streams if not only or exchange in only.both_ways]

    def _rules_named(self, name: str | None) -> Container[str] | None:
        return self._scope.audit.names.found_by(name)

    def _release_hangs(self, rules: Container[str] | None, only: Exchange | None = None) -> int:
        hangs = [
            hang
            for hang, (name, exchange) in self._hangs.items()
            if (rules is None or name in rules) and only in (None, exchange) and not hang.done()
        ]
        for hang in hangs:
            hang.set_result(None)
        return len(hangs)
