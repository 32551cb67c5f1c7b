"""One test's share of the proxy: its profile, counters, log, requests and audit."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from sse_chaos.core.budget import Budget, Share, Use
from sse_chaos.core.choosing.firing import Log
from sse_chaos.core.choosing.ruleset import Ruleset
from sse_chaos.core.profile import Profile
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.stream.actions import End
from sse_chaos.server.capture.capture import Capture, CaptureStore
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.capture.redaction import Redaction
from sse_chaos.server.errors import HttpError, out_of_memory
from sse_chaos.server.scopes.audit import Audit
from sse_chaos.server.scopes.changes import Changes
from sse_chaos.server.scopes.fixtures import Fixtures
from sse_chaos.server.scopes.log import ChaosLog, Entry
from sse_chaos.server.scopes.overlay import OverlaidRuleset, Overlay
from sse_chaos.server.scopes.period import Period
from sse_chaos.server.scopes.requests import KeptRequests
from sse_chaos.server.scopes.steering import Steering
from sse_chaos.server.settings import Settings
from sse_chaos.server.transport.messages import Incoming
from sse_chaos.server.transport.upstream import StaleConnectionError

Listener = Callable[[str, Entry], None]  # gets each log entry, with its scope's id

# The memory of an open request, and of the count that its stream keeps for each group of rules.
_REQUEST_WEIGHT = 12 << 10
_GROUP_WEIGHT = 400
_ENDING_WAIT_MS = 3000


@dataclass(frozen=True)
class Resources:
    """What all scopes of one proxy share."""

    settings: Settings
    redaction: Redaction
    listener: Listener
    budget: Budget


class Scope:
    """The profile that one test has set, and the record of what happened under it."""

    def __init__(
        self,
        scope_id: str,
        profile: Profile,
        resources: Resources,
        audit: Audit,
        overlay: Overlay | None,
    ) -> None:
        self.id = scope_id
        self.limits = resources.settings.limits
        self.budget = resources.budget
        self._captures = CaptureStore(self.limits.kept, self.budget)
        self.log = ChaosLog(self.limits.log, self.budget)
        self._changes = Changes()  # a log entry, or the start or end of a stream
        self.notify, self.wait_until = self._changes.notify, self._changes.until
        self.steering = Steering(self._changes)
        self.requests = KeptRequests(self.limits.requests, self.budget)
        self.exchanges = self.requests.by_id
        self.audit = audit
        self.endings: dict[Exchange, End] = {}  # those of faults, until they reach the client
        self.used = time.monotonic()
        self.closed = False
        self.no_transform = False  # true if its client has asked for that directive on streams
        self.on_close: list[Callable[[Scope], None]] = []
        self._resources = resources
        self._overlay = overlay
        self._open: dict[Exchange, Share] = {}
        self.set_profile(profile)

    def set_profile(self, profile: Profile) -> None:
        self._take_profile(profile)
        self.period = Period(self.profile, self.ruleset, self.log, self.exchanges)
        self.steering.switch(self.ruleset, self.audit.names, self.period)

    def remove_profile(self, empty: Profile) -> None:
        """It is still the removed one's run that can be frozen."""
        self._take_profile(empty)
        self.period.close(self.steering.streams.values())
        self.steering.switch(self.ruleset, self.audit.names, self.period)

    def clear(self, profile: Profile, audit: Audit) -> None:
        """Forgets the log and the ended requests, and sets the profile."""
        self.log.close()
        self.log = ChaosLog(self.limits.log, self.budget)
        self.requests.forget_ended()
        self.audit = audit
        self.set_profile(profile)

    def _take_profile(self, profile: Profile) -> None:
        seed = secrets.randbelow(1 << 31) if profile.seed is None else profile.seed
        if profile.settle_ms is None:
            profile = replace(profile, settle_ms=self._resources.settings.settle_ms)
        self.profile, self._profile_set = replace(profile, seed=seed), time.monotonic()
        if self._overlay is None:
            self.ruleset = Ruleset(
                profile.rules, seed, profile.same_every_attempt, profile.settle_ms
            )
        else:
            self.ruleset = self._overlay.lay_over(profile, seed)
        self.fixtures = Fixtures(profile, self.limits.requests)
        self.audit.switch(self.ruleset, profile.rules)

    @property
    def open_requests(self) -> int:
        return len(self._open)

    @property
    def reads_body(self) -> bool:
        return self.ruleset.reads_body or self.fixtures.reads_body

    def begin(self, request: Request, incoming: Incoming) -> Exchange:
        """Raises HttpError, and logs why, if there is no memory for the request."""
        headers = [*incoming.headers.items()]
        capture, redaction = Capture(self._captures), self._resources.redaction
        exchange = Exchange(self.requests.seen + 1, request, headers, capture, redaction)
        exchange.head_mark ^= hash(self.id)  # no request repeats one of another scope
        exchange.protocol, exchange.begun = incoming.protocol, incoming.begun
        exchange.profile_set = self._profile_set
        self.requests.add(exchange)
        self.audit.unused = False
        if self._overlay is not None:
            self._overlay.watch(self.id, self.ruleset, exchange)
        head = len(request.target) + sum(len(name) + len(value) + 100 for name, value in headers)
        share = self._open[exchange] = Share(self.budget, Use.ADMITTED)
        if not share.ask(_REQUEST_WEIGHT + 3 * head + _GROUP_WEIGHT * self.ruleset.groups):
            self.fail(exchange, error := out_of_memory("another request"))
            self.end(exchange)
            raise error
        return exchange

    def open_socket(self, exchange: Exchange) -> Exchange:
        """Returns the record of what the socket's client sends."""
        share = self._open[exchange]
        share.resize(2 * share.size)
        up = exchange.open_socket(Capture(self._captures))
        if exchange.id not in self.exchanges:
            up.capture.wipe()
        return up

    def fail(self, exchange: Exchange, error: Exception) -> None:
        """The proxy cannot go on with the request."""
        if isinstance(error, HttpError | StaleConnectionError):
            exchange.error = str(error)
        if isinstance(error, HttpError):
            exchange.status = error.status
            if error.code == "out_of_memory":
                self.remark("proxy:memory", str(error), exchange)
        exchange.close("error")

    def end(self, exchange: Exchange) -> None:
        exchange.close("client")  # any other cause has been given by now
        self._open.pop(exchange).close()
        self.used = exchange.finished = time.monotonic()
        if self.endings.pop(exchange, None):
            self.notify()

    async def wait_for_endings(self) -> None:
        """Waits for the endings that are under way, since each may yet turn out to be in vain."""
        pending = set(self.endings)
        await self.wait_until(lambda: pending.isdisjoint(self.endings), _ENDING_WAIT_MS)

    def remark(self, type: str, reason: str, exchange: Exchange) -> None:
        """Logs what no rule has asked for."""
        self.note(Log(type, False, None, {"reason": reason}), exchange)

    def note(self, log: Log, exchange: Exchange) -> None:
        if log.applied:
            exchange.count_fault(log.type)
        self._resources.listener(self.id, self.log.add(log, exchange))
        self.audit.note(log)
        if isinstance(self.ruleset, OverlaidRuleset):
            self.ruleset.note(log)
        if self._changes.waiters:
            self.notify()

    def close(self) -> None:
        """Ends its streams and hangs. Other requests run on, unless they use its own port."""
        self.closed = self._changes.closed = True
        self.steering.close()
        self.log.close()
        self.requests.close(wipe=self._overlay is None)  # an overlay's owner reads them later
        for callback in self.on_close:
            callback(self)
        self.notify()
