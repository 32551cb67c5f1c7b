"""One test's share of the proxy: its profile, counters, log and requests."""

import asyncio
import secrets
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Protocol

from sse_chaos.core.choosing.ruleset import ActiveRule, Choice, Ruleset
from sse_chaos.core.profile import Profile
from sse_chaos.core.profile.frozen import freeze
from sse_chaos.core.rules.plan import Silence
from sse_chaos.core.rules.rule import StreamRule, is_named
from sse_chaos.core.rules.selectors import Request, url_matches
from sse_chaos.core.stream.actions import Firing, Log
from sse_chaos.server.capture.capture import Capture, CaptureStore
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.errors import HttpError
from sse_chaos.server.scopes.fixtures import Fixtures
from sse_chaos.server.scopes.log import ChaosLog, Entry
from sse_chaos.server.scopes.overlay import OverlaidRuleset, Overlay
from sse_chaos.server.settings import Limits

Listener = Callable[[str, Entry], None]  # gets each log entry, with its scope's id


class OpenStream(Protocol):
    request: Request

    def trigger(self, choice: Choice) -> bool: ...
    def release(self, rule: str | None, events: int | None) -> bool: ...
    def switch(self, ruleset: Ruleset) -> None: ...
    def cancel(self) -> None: ...


class Scope:
    def __init__(
        self,
        scope_id: str,
        profile: Profile,
        limits: Limits,
        store: CaptureStore,
        listener: Listener,
        overlay: Overlay | None = None,
    ) -> None:
        self.id = scope_id
        self.log = ChaosLog(limits.log)
        self.exchanges: OrderedDict[str, Exchange] = OrderedDict()
        self.requests_seen = 0
        self.open_requests = 0
        self.used = time.monotonic()
        self.closed = False
        self._limits = limits
        self._store = store
        self._listener = listener
        self._overlay = overlay
        self._streams: dict[OpenStream, Exchange] = {}
        self._hangs: dict[asyncio.Future[None], tuple[str, Exchange]] = {}  # with its rule
        self._waiters: set[asyncio.Future[None]] = set()
        self.set_profile(profile)

    def set_profile(self, profile: Profile) -> None:
        seed = secrets.randbelow(1 << 31) if profile.seed is None else profile.seed
        self.profile = replace(profile, seed=seed)
        if self._overlay is None:
            self.ruleset = Ruleset(profile.rules, seed, profile.same_every_attempt)
        else:
            self.ruleset = self._overlay.lay_over(profile, seed)
        self.fixtures = Fixtures(profile, self._limits.requests)
        self._log_start = self.log.last
        self._streams_started = 0
        self._stream_numbers: dict[str, int] = {}  # by request id, as attempts count them
        self._release_hangs(None)
        for stream, exchange in list(self._streams.items()):
            self._number(exchange)
            stream.switch(self.ruleset)

    @property
    def reads_body(self) -> bool:
        return self.ruleset.reads_body or self.fixtures.reads_body

    def begin(self, request: Request, headers: Iterable[tuple[str, str]]) -> Exchange:
        self.requests_seen += 1
        self.open_requests += 1
        exchange = Exchange(self.requests_seen, request, headers, Capture(self._store))
        self.exchanges[exchange.id] = exchange
        if len(self.exchanges) > self._limits.requests:
            oldest = self.exchanges.popitem(last=False)[1]
            oldest.capture.wipe()
            self._stream_numbers.pop(oldest.id, None)
        return exchange

    def end(self, exchange: Exchange) -> None:
        exchange.close("client")  # any other cause has been given by now
        self.open_requests -= 1
        self.used = time.monotonic()

    def add_stream(self, stream: OpenStream, exchange: Exchange) -> None:
        self._streams[stream] = exchange
        self._number(exchange)
        self._notify()

    def remove_stream(self, stream: OpenStream) -> None:
        self._streams.pop(stream, None)

    def note(self, log: Log, exchange: Exchange) -> None:
        self._listener(self.id, self.log.add(log, exchange.request.target, exchange.id))
        if isinstance(self.ruleset, OverlaidRuleset):
            self.ruleset.note(log)
        self._notify()

    async def hang(self, silence: Silence, rule: str, exchange: Exchange) -> None:
        released = asyncio.get_running_loop().create_future()
        self._hangs[released] = (rule, exchange)
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(released, None if silence.ms is None else silence.ms / 1000)
        finally:
            del self._hangs[released]

    def trigger(self, rule: StreamRule, only: Exchange | None = None) -> int:
        active = ActiveRule(rule, rule.name or f"trigger-{rule.fault}")
        choice = Choice(active, self.ruleset.draws(active, 0), None)
        return sum(
            stream.trigger(choice)
            for stream in self._open_streams(only)
            if not active.spent and rule.selects_request(stream.request)
        )

    def release(self, rule: str | None, events: int | None, only: Exchange | None = None) -> int:
        streams = sum(stream.release(rule, events) for stream in self._open_streams(only))
        return streams + self._release_hangs(rule, only)

    async def wait_until(self, condition: Callable[[], bool], ms: float) -> bool:
        """Tries `condition` now, and again after each new log entry or stream."""
        with suppress(TimeoutError):
            async with asyncio.timeout(ms / 1000):
                while not condition():
                    if self.closed or not ms:
                        return False
                    changed = asyncio.get_running_loop().create_future()
                    self._waiters.add(changed)
                    try:
                        await changed
                    finally:
                        self._waiters.discard(changed)
                return True
        return False

    def frozen(self) -> dict[str, Any]:
        if self.log.lost > self._log_start:
            raise HttpError(
                409,
                "entries_lost",
                f"the log keeps {self._limits.log:,} entries, and some of this profile's are gone;"
                " raise --max-log, or use fewer faults",
            )
        firings = [
            (entry["rule"], self._aimed(firing, entry) if firing.attempt is None else firing)
            for entry, firing in self.log.after(self._log_start)
            if firing is not None
        ]
        return freeze(firings, self.profile, self.ruleset.seed)

    def close(self) -> None:
        """Ends its streams and hangs. Other requests, such as WebSockets, run on."""
        self.closed = True
        for stream in list(self._streams):
            stream.cancel()
        for hang in self._hangs:
            hang.cancel()
        for exchange in self.exchanges.values():
            exchange.capture.wipe()
        self._notify()

    def _aimed(self, firing: Firing, entry: Entry) -> Firing:
        """A trigger has no attempt, so name its stream by its path and its turn on that path."""
        number = self._stream_numbers.get(entry["detail"]["connectionId"])
        if number is None or len(self._stream_numbers) < self._streams_started:
            raise HttpError(
                409, "entries_lost", "a triggered stream cannot be told apart; raise --max-requests"
            )
        pattern = entry["detail"]["url"].partition("?")[0] + "$"
        attempt = sum(
            other <= number and url_matches(pattern, self.exchanges[request_id].request)
            for request_id, other in self._stream_numbers.items()
        )
        return firing._replace(rule=firing.rule.aimed_at(pattern), attempt=attempt)

    def _number(self, exchange: Exchange) -> None:
        self._streams_started += 1
        if exchange.id in self.exchanges:
            self._stream_numbers[exchange.id] = self._streams_started

    def _open_streams(self, only: Exchange | None) -> list[OpenStream]:
        return [stream for stream, exchange in self._streams.items() if only in (None, exchange)]

    def _release_hangs(self, rule: str | None, only: Exchange | None = None) -> int:
        hangs = [
            hang
            for hang, (name, exchange) in self._hangs.items()
            if is_named(name, rule) and only in (None, exchange) and not hang.done()
        ]
        for hang in hangs:
            hang.set_result(None)
        return len(hangs)

    def _notify(self) -> None:
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)
