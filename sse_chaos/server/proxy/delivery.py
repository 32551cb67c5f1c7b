"""Takes a body from its source to an outlet: as it is, or through a stream's rules.

There is no reading or writing task. Whatever may give a stream something to do (bytes, a timer, a
control call, the client catching up) calls `_pump`, so every wait can be interrupted. Once the
body has ended, whatever the source still pushes is dropped.
"""

import asyncio
from collections.abc import Container
from functools import partial
from math import ceil, floor, inf
from time import monotonic
from typing import Protocol

from sse_chaos.core.budget import Share, Use
from sse_chaos.core.choosing.firing import Log
from sse_chaos.core.choosing.ruleset import Choice, Ruleset
from sse_chaos.core.framing import FRAMERS, FramingName
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.stream.actions import AT_ONCE, End, Write
from sse_chaos.core.stream.stream import Stream
from sse_chaos.core.values import Ending
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.proxy.answer_writer import AnswerWriter
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.transport.link import Link
from sse_chaos.server.transport.source import Source
from sse_chaos.server.transport.tunnel import tunnel

_SHORT_WAIT = 0.01  # in seconds


class Receiver(Protocol):
    """The peer that an outlet writes to, which may fall behind."""

    @property
    def congested(self) -> bool: ...
    def drained(self) -> asyncio.Future[None]: ...


class Outlet(Protocol):
    """Where a delivery writes: an HTTP answer, or anything else that takes bytes and can end."""

    ended: asyncio.Future[End]  # done as soon as the ending is known, whoever decided it
    stop_at: float  # it may end by itself once it has taken so many bytes

    @property
    def responder(self) -> Receiver: ...
    @property
    def written(self) -> int: ...

    def write(self, data: bytes) -> int:
        """Sends one chunk, and says how many of its bytes went out before any ending."""

    def end(self, end: End) -> None: ...


class _Sequel:
    """What the source does after a fault's clean ending, which shows if that took anything away."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._next: asyncio.Future[Ending | None] = asyncio.Future()

    def note(self, how: Ending | None) -> None:
        """The source has ended, or with None, has sent more."""
        if not self._next.done():
            self._next.set_result(how)

    async def judge(self, end: End) -> None:
        """An upstream's end comes a moment after its last bytes. The client's ending waits for
        that moment too, so that the client cannot come back before the upstream is hung up on."""
        self._source.resume()
        await asyncio.wait([self._next], timeout=AT_ONCE)
        if end.firing is not None and self._next.done() and self._next.result() == "clean":
            end.firing.count_as_in_vain("the upstream ended cleanly at the same place")


class PlainDelivery:
    """Passes on a body that is no stream of events, as fast as the client takes it."""

    def __init__(self, source: Source, writer: AnswerWriter) -> None:
        self._source = source
        self._writer = writer
        self._received = 0
        self._sequel = _Sequel(source)

    async def run(self) -> End:
        source, writer = self._source, self._writer
        if isinstance(source, Link) and writer.started:  # the answer was a 101
            await tunnel(writer.responder.upgrade(), source)
            self.finish("clean")
        else:
            source.start(self)
        end = await writer.ended
        if end.may_be_last and self._received == writer.written:
            await self._sequel.judge(end)
        return end

    def receive(self, data: bytes) -> None:
        writer = self._writer
        if writer.ended.done():
            self._sequel.note(None)
            return
        self._received += len(data)
        writer.write(data)
        if not writer.ended.done() and writer.responder.congested:
            self._source.pause()
            writer.responder.drained().add_done_callback(lambda _: self._source.resume())

    def finish(self, how: Ending) -> None:
        self._sequel.note(how)
        self._writer.end(End(how, self._writer.settle_ms, by_fault=False))


class Delivery:
    """Runs one stream: gives it the source's bytes and the time, and carries out its actions."""

    def __init__(
        self,
        source: Source,
        outlet: Outlet,
        scope: Scope,
        exchange: Exchange,
        request: Request,
        framing: FramingName,
    ) -> None:
        self.request = request
        self._source = source
        self._outlet = outlet
        self._ended = outlet.ended
        self._scope = scope
        self._exchange = exchange
        self._sequel = _Sequel(source)
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.Handle | None = None
        self._timer_at = inf
        self._awaits_client = self._paused = False
        limits, budget = scope.limits, scope.budget
        give_up = partial(abort_for_memory, scope, exchange, outlet)
        self._read_ahead = Share(budget, Use.READ_AHEAD, give_up)
        framer, room = FRAMERS[framing](limits.record), (limits.held, limits.history, budget)
        self._stream = Stream(framer, scope.ruleset, request, monotonic(), *room, give_up)
        exchange.framing, exchange.stream = framing, self._stream

    async def run(self) -> End:
        stream = self._stream
        self._scope.steering.add_stream(self, self._exchange)
        try:
            if self._scope.closed:
                self.cancel()
            self._pump(monotonic())
            self._source.start(self)
            end = await self._ended
            all_went_out = stream.written == self._outlet.written and not stream.has_more
        finally:
            self._ended.cancel()
            self._scope.steering.remove_stream(self)
            self._set_timer(inf, 0)
            self._read_ahead.close()
            for log in stream.close():
                self._scope.note(log, self._exchange)
        if end.may_be_last and all_went_out:
            await self._sequel.judge(end)
        return end

    def trigger(self, choice: Choice) -> bool:
        taken = not self._ended.done() and self._stream.trigger(choice, monotonic())
        self._pump(monotonic())
        return taken

    def release(self, rules: Container[str] | None, events: int | None) -> bool:
        released = self._stream.release(rules, events)
        self._pump(monotonic())
        return released

    def switch(self, ruleset: Ruleset) -> None:
        self._stream.switch(ruleset, monotonic())
        self._pump(monotonic())

    def cancel(self) -> None:
        self._ended.cancel()

    def receive(self, data: bytes) -> None:
        if self._ended.done():
            self._sequel.note(None)
            return
        now, exchange = monotonic(), self._exchange
        exchange.capture.keep_upstream(data, (now - exchange.started) * 1000)
        self._stream.receive(data, now)
        if self._read_ahead.size:
            self._weigh_queue()  # earlier bytes still wait, so these can start nothing
        else:
            self._pump(now)

    def finish(self, how: Ending) -> None:
        self._sequel.note(how)
        self._stream.finish(how)
        self._pump(monotonic())

    def _pump(self, now: float) -> None:
        """Has the stream do what is due, and carries out its actions."""
        stream, outlet, exchange, ended = self._stream, self._outlet, self._exchange, self._ended
        if ended.done():
            return
        try:
            congested = outlet.responder.congested
            stream.stop_at = outlet.stop_at
            for action in stream.advance(now, congested=congested):
                if isinstance(action, Write):
                    if (size := outlet.write(action.data)) < len(action.data):
                        action = action.first_bytes(size)
                    exchange.capture.keep_delivered(action, (now - exchange.started) * 1000)
                elif isinstance(action, Log):
                    self._scope.note(action, exchange)
                else:
                    outlet.end(action)
                if ended.done():
                    return
        except Exception as error:
            # Raised in a callback, it would leave the client waiting for ever.
            if ended.done():
                raise
            ended.set_exception(error)
            return
        if self._scope.steering.steps:
            self._scope.notify()
        # The stream waits at `stop_at`, and has to go on if the outlet did not end there after all.
        wake_at = stream.wake_at if stream.stop_at == outlet.stop_at else now
        if wake_at != self._timer_at:
            self._set_timer(wake_at, now)
        if congested and not self._awaits_client:
            self._awaits_client = True
            outlet.responder.drained().add_done_callback(self._on_drained)
        if stream.queued != self._read_ahead.size:
            self._weigh_queue()

    def _weigh_queue(self) -> None:
        queued = self._stream.queued
        full = not self._read_ahead.resize(queued) or queued >= self._scope.limits.read_ahead
        if full:
            self._source.pause()
        elif self._paused:
            self._source.resume()
        self._paused = full

    def _set_timer(self, at: float, now: float) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer_at = at
        if at == inf:
            self._timer = None
        elif at <= now:
            self._timer = self._loop.call_soon(self._on_timer)
        elif at - now < _SHORT_WAIT:
            self._timer = self._loop.call_later(max(at - now, 0.001), self._on_timer)
        else:
            # uvloop counts whole milliseconds, so it would mostly wake too early, and wake twice.
            ms = ceil(at * 1000) - floor(now * 1000)
            self._timer = self._loop.call_later(ms / 1000, self._on_timer)

    def _on_timer(self) -> None:
        self._timer, self._timer_at = None, inf
        self._pump(monotonic())

    def _on_drained(self, _: object) -> None:
        self._awaits_client = False
        self._pump(monotonic())


def abort_for_memory(scope: Scope, exchange: Exchange, outlet: Outlet) -> None:
    """The budget may call this in the middle of any stream's work, so the abort comes later."""

    def abort() -> None:
        if not outlet.ended.done():
            reason = "memory was short, so the stream was aborted; raise --max-memory"
            scope.note(Log("proxy:memory", False, None, {"reason": reason}), exchange)
            outlet.end(End("abort", 0, by_fault=False))

    asyncio.get_running_loop().call_soon(abort)
