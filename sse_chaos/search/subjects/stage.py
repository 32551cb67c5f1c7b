"""Plays one scene: the provider on one side of a server, and its clients on the other.

The provider pauses until the client has what it was sent, so a slow server only makes a run longer.
A limit on a wait is reached only by a server that does not do the thing at all.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from math import inf

from sse_chaos.core.dialects import LlmDialect
from sse_chaos.core.framing import FRAMERS
from sse_chaos.core.judges.carried import Passage, Shape
from sse_chaos.core.judges.server import has_caught_up
from sse_chaos.profiles import parse_profile
from sse_chaos.search.cases.scenes import (
    BEFORE_PAUSE,
    CLEAN,
    FLOOD_BYTES,
    LATER_PAUSE,
    PAUSE,
    Scene,
)
from sse_chaos.search.subjects.caller import Caller, Wanted
from sse_chaos.server import Proxy, Settings
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.transport.http1_responder import Http1Responder
from sse_chaos.server.transport.messages import Incoming, Responder

_TICK = 0.02  # seconds, as are all of these
_MOMENT = 0.25
_PASS_ON = 2.0  # to pass on text
_NOTICE = 4.0  # to notice that a client has gone, or to answer a second one
_END = 8.0  # to end its answer once the provider has, or to ask again
_ASK = 15.0  # to call the provider, and to give up on one that refuses
_HEARTBEAT, _SILENCE = 20.0, 35.0
_MOST_LAG = 5.0
_MOST_REQUESTS = 50  # of a server that asks again without end


async def until(condition: Callable[[], object], seconds: float) -> bool:
    """Counts ticks and not the clock, so that time in which the machine stood still is not lost."""
    for _ in range(round(seconds / _TICK)):
        if condition():
            return True
        await asyncio.sleep(_TICK)
    return bool(condition())


class Stage(Proxy):
    """The provider, and what lasts from one run to the next."""

    def __init__(self, dialect: LlmDialect, port: int, timeout: float | None) -> None:
        super().__init__(Settings(port=port))
        self.dialect = dialect
        self.timeout = timeout
        self.turn: str | None = None  # the scope that gets a server's requests, which bear no tag
        self.chunked: bool | None = None
        self.shape: Shape | None = None  # known after the first clean run
        self.holding: set[bool | None] = set()  # the `chunked` under which the server buffers
        self.lags = deque([0.0], maxlen=8)

    async def handle(self, incoming: Incoming, responder: Responder) -> None:
        incoming.scope_id = self.turn
        if isinstance(responder, Http1Responder):
            responder.delimit(self.chunked)
        await super().handle(incoming, responder)

    def allowed(self, seconds: float) -> float:
        """More for a server that has lately been slow to reach the provider."""
        return seconds + 4 * min(max(self.lags), _MOST_LAG)


class NotReachedError(Exception):
    """The server did not get as far as the scene needs. The message goes on from "the server"."""


class Take:
    """One run of a scene."""

    def __init__(self, stage: Stage, scene: Scene, number: int, wanted: Callable[[], Wanted]):
        self.callers: list[Caller] = []
        self.scopes: list[Scope] = []
        self.paused = self.went_on = inf
        self.flooded = 0
        self._stage = stage
        self._scene = scene
        self._number = number
        self._wanted = wanted

    @property
    def exchanges(self) -> list[Exchange]:
        every = (exchange for scope in self.scopes for exchange in scope.exchanges.values())
        return sorted(every, key=lambda exchange: exchange.started)

    @property
    def _shape(self) -> Shape:
        assert self._stage.shape is not None
        return self._stage.shape

    async def play(self) -> None:
        plays = {
            "read": self._finish,
            "watch": self._watch,
            "leave": self._leave,
            "resume": self._resume,
            "beside": self._beside,
            "fail-beside": self._fail_beside,
            "listen": self._listen,
            "wait": self._wait,
            "flood": self._flood,
        }
        stage, scene = self._stage, self._scene
        stage.chunked = scene.chunked
        scope, caller = self._begin("a")
        await until(lambda: scope.exchanges or caller.ended, max(stage.timeout or 0, _ASK))
        if not scope.exchanges:
            raise NotReachedError("never called the provider")
        if stage.shape is not None:  # a first call also loads code
            stage.lags.append(self.exchanges[0].started - caller.passage.began)
        await plays[scene.play](caller)
        fired = {logged.entry["type"] for logged in scope.log.after(0) if logged.entry["applied"]}
        faults = {rule["fault"] for rule in scene.profile(stage.dialect, 0)["rules"]} - {"stall"}
        if missed := faults - {name.partition(":")[2] for name in fired}:
            raise NotReachedError(f"never met the fault {min(missed)}")

    async def clear(self) -> None:
        """Lets the provider's open answers end well, so that no retry strays into the next run."""
        stage = self._stage
        for caller in self.callers:
            await caller.leave("open")
        for scope in self.scopes:
            stage.scopes.put(
                scope.id, parse_profile(CLEAN.profile(stage.dialect, 0) | {"rules": []})
            )
        await until(lambda: not any(scope.open_requests for scope in self.scopes), _NOTICE)
        stage.turn = None
        for scope in self.scopes:
            stage.scopes.reset(scope)

    def _begin(self, client: str) -> tuple[Scope, Caller]:
        stage = self._stage
        profile = parse_profile(self._scene.profile(stage.dialect, self._number, client))
        stage.turn = f"run-{self._number}{client}"
        self.scopes.append(stage.scopes.put(stage.turn, profile))
        return self.scopes[-1], self._call({"Accept-Encoding": "gzip"} if self._scene.gzip else {})

    def _call(self, added: dict[str, str]) -> Caller:
        budget, reads = self._stage.scopes.budget, self._scene.play != "flood"
        self.callers.append(Caller(budget, self._wanted(), added, reads))
        return self.callers[-1]

    async def _until(self, condition: Callable[[], object], seconds: float) -> bool:
        return await until(condition, self._stage.allowed(seconds))

    async def _changes(self, state: Callable[[], object], seconds: float) -> bool:
        first = state()
        return await self._until(lambda: state() != first, seconds)

    async def _reach_pause(self, caller: Caller, client: str = "a") -> None:
        """Until the provider has paused, and the client has all that came before."""
        stage, scene, scope = self._stage, self._scene, self.scopes[-1]
        await self._until(lambda: _has_paused(scope) or caller.ended, _END)
        if not _has_paused(scope):
            raise NotReachedError("did not read as far as the provider's pause")
        self.paused = time.monotonic()
        if not any(exchange.framing for exchange in scope.exchanges.values()):
            return
        sent = scene.words(self._number, client)[:BEFORE_PAUSE]
        is_known = scene.chunked in stage.holding and scene.family != "flow"
        if await self._until(
            lambda: caller.ended or has_caught_up(self._shape, caller.passage, sent),
            _MOMENT if is_known else _PASS_ON,
        ):
            stage.holding.discard(scene.chunked)
        else:
            stage.holding.add(scene.chunked)

    def _is_over(self, caller: Caller) -> bool:
        """Some servers leave it to the client to hang up after the terminal event."""
        shape = self._stage.shape
        stays_open = shape and shape.whole.ending == "open" and shape.last_words
        return caller.ended or bool(stays_open and self._shape.says_finished(caller.passage))

    async def _finish(self, caller: Caller, scope: Scope | None = None) -> None:
        """Lets the provider go on, and waits for as long as the server is at work."""
        scope = scope or self.scopes[0]

        shape, deadline = self._stage.shape, time.monotonic() + self._stage.allowed(_ASK)

        def progress() -> object:
            scope.steering.release(PAUSE, None)
            scope.steering.release(LATER_PAUSE, None)
            return len(scope.exchanges), scope.open_requests, self._is_over(caller)

        quiet = _PASS_ON if shape and shape.whole.ending == "open" else _END
        while not self._is_over(caller) and await self._changes(progress, quiet):
            if len(scope.exchanges) >= _MOST_REQUESTS or time.monotonic() > deadline:
                break

    async def _watch(self, caller: Caller) -> None:
        await self._reach_pause(caller)
        self.went_on = time.monotonic()
        await self._finish(caller)

    async def _leave(self, caller: Caller) -> None:
        [scope] = self.scopes
        await self._reach_pause(caller)
        if self._scene.filler:
            scope.steering.release(PAUSE, None)
        await asyncio.sleep(_MOMENT / 2)
        if caller.ended or not scope.open_requests:
            raise NotReachedError("had ended its answer before the client could leave")
        await caller.leave()
        self.paused = time.monotonic()
        closed = await self._until(lambda: not scope.open_requests, _NOTICE)
        self.went_on = time.monotonic()
        if not closed and (last_id := self._shape.last_id(caller.passage)):
            again = self._call({"Last-Event-ID": last_id})
            scope.steering.release(PAUSE, None)
            await self._until(lambda: again.ended or self._shape.marks(again.passage), _PASS_ON)

    async def _resume(self, caller: Caller) -> None:
        """One word comes while the client is away, and the rest once it is back."""
        await self._reach_pause(caller)
        await caller.leave()
        if (last_id := self._shape.last_id(caller.passage)) is None:
            raise NotReachedError("had sent no event to come back from")
        await asyncio.sleep(_MOMENT)
        self.scopes[0].steering.release(PAUSE, None)
        await asyncio.sleep(_MOMENT)
        again = self._call({"Last-Event-ID": last_id})
        await self._until(lambda: again.ended or self._shape.marks(again.passage), _MOMENT)
        await self._finish(again)

    async def _beside(self, first: Caller) -> None:
        await self._reach_pause(first)
        self.paused = time.monotonic()
        scope, second = self._begin("b")
        words = self._scene.words(self._number, "b")
        await self._until(
            lambda: second.ended or self._shape.marks(second.passage) == words, _NOTICE
        )
        self.went_on = time.monotonic()
        await self._finish(first)
        await self._finish(second, scope)
        # Equal requests may name one chat, whose readers rightly share its answer.
        may_share = first.wanted == second.wanted
        if not scope.exchanges and (may_share or not self._shape.marks(second.passage)):
            raise NotReachedError("did not call the provider for the second client")

    async def _fail_beside(self, first: Caller) -> None:
        await self._reach_pause(first)
        scope, second = self._begin("b")
        await self._until(lambda: scope.exchanges or second.ended, _NOTICE)
        if not scope.exchanges:
            self.scopes[0].steering.release(PAUSE, None)
            await self._finish(second, scope)
            raise NotReachedError("did not serve two clients at once")
        await self._reach_pause(second, "b")
        self._stage.turn = self.scopes[0].id  # for the first one's retries
        await self._finish(first)
        await self._finish(second, scope)

    async def _silence(self, caller: Caller, seconds: float, enough: Callable[[], bool]) -> None:
        await self._reach_pause(caller)
        self.paused = time.monotonic()
        timeout = self._stage.timeout
        await self._until(lambda: caller.ended or enough(), 2 * timeout if timeout else seconds)
        self.went_on = time.monotonic()

    async def _listen(self, caller: Caller) -> None:
        pieces = caller.passage.pieces
        await self._silence(caller, _HEARTBEAT, lambda: any(t > self.paused for t, _ in pieces))

    async def _wait(self, caller: Caller) -> None:
        await self._silence(caller, _SILENCE, lambda: self._shape.says_more(caller.passage))

    async def _flood(self, caller: Caller) -> None:
        """Until the provider has sent it all, or can send no more."""
        [scope] = self.scopes

        def progress() -> object:
            return [(each.counts.events_out, each.ended_by) for each in scope.exchanges.values()]

        while scope.open_requests and await self._changes(progress, _PASS_ON / 2):
            pass
        if any(exchange.framing and exchange.ended_by == "upstream" for exchange in self.exchanges):
            self.flooded = FLOOD_BYTES


def _has_paused(scope: Scope) -> bool:
    return any(logged.entry["rule"] == PAUSE for logged in scope.log.after(0))


def passage_of(exchange: Exchange) -> Passage:
    """The provider's side of one request, as it stands now."""
    passage = Passage(exchange.started, exchange.status, answered=exchange.answered)
    passage.headers = {"content-type": FRAMERS[exchange.framing or "sse"].content_type}
    passage.pieces = [*exchange.writes()]
    passage.ending, passage.ended = exchange.fate, exchange.ended
    return passage
