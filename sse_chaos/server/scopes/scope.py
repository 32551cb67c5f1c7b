"""One test's share of the proxy: its profile, counters, log and requests."""

import asyncio
import secrets
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from sse_chaos.core.choosing.firing import Log
from sse_chaos.core.choosing.ruleset import Ruleset
from sse_chaos.core.profile import Profile
from sse_chaos.core.rules.selectors import Request
from sse_chaos.server.capture.capture import Capture, CaptureStore
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.scopes.fixtures import Fixtures
from sse_chaos.server.scopes.log import ChaosLog, Entry
from sse_chaos.server.scopes.overlay import OverlaidRuleset, Overlay
from sse_chaos.server.scopes.steering import Steering
from sse_chaos.server.settings import Limits

Listener = Callable[[str, Entry], None]  # gets each log entry, with its scope's id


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
        self.limits = limits
        self._store = store
        self._listener = listener
        self._overlay = overlay
        self.steering = Steering(self)
        self._waiters: set[asyncio.Future[None]] = set()
        self.set_profile(profile)

    def set_profile(self, profile: Profile) -> None:
        seed = secrets.randbelow(1 << 31) if profile.seed is None else profile.seed
        self.profile = replace(profile, seed=seed)
        if self._overlay is None:
            self.ruleset = Ruleset(profile.rules, seed, profile.same_every_attempt)
        else:
            self.ruleset = self._overlay.lay_over(profile, seed)
        self.fixtures = Fixtures(profile, self.limits.requests)
        self.steering.switch()

    @property
    def reads_body(self) -> bool:
        return self.ruleset.reads_body or self.fixtures.reads_body

    def begin(self, request: Request, headers: Iterable[tuple[str, str]]) -> Exchange:
        self.requests_seen += 1
        self.open_requests += 1
        exchange = Exchange(self.requests_seen, request, headers, Capture(self._store))
        self.exchanges[exchange.id] = exchange
        if len(self.exchanges) > self.limits.requests:
            oldest = self.exchanges.popitem(last=False)[1]
            oldest.capture.wipe()
            self.steering.forget(oldest)
        return exchange

    def end(self, exchange: Exchange) -> None:
        exchange.close("client")  # any other cause has been given by now
        self.open_requests -= 1
        self.used = time.monotonic()

    def note(self, log: Log, exchange: Exchange) -> None:
        self._listener(self.id, self.log.add(log, exchange.request.target, exchange.id))
        if isinstance(self.ruleset, OverlaidRuleset):
            self.ruleset.note(log)
        self.notify()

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

    def close(self) -> None:
        """Ends its streams and hangs. Other requests, such as WebSockets, run on."""
        self.closed = True
        self.steering.close()
        for exchange in self.exchanges.values():
            exchange.capture.wipe()
        self.notify()

    def notify(self) -> None:
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)
