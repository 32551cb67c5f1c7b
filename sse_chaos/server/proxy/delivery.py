"""Runs one stream: feeds it from its source, and carries out its actions on the wire.

There is no writing task. Whatever may give the stream something to do (bytes, a timer, a control
call, the client catching up) calls `_pump`, so every wait can be interrupted.
"""

import asyncio
import time
from contextlib import aclosing
from dataclasses import dataclass
from math import inf

from sse_chaos.core.choosing.firing import Log
from sse_chaos.core.choosing.ruleset import Choice, Ruleset
from sse_chaos.core.framing import FRAMERS, FramingName
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.stream.actions import End, Write
from sse_chaos.core.stream.inbox import SLICE
from sse_chaos.core.stream.stream import Stream
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.settings import Limits
from sse_chaos.server.transport.messages import Responder
from sse_chaos.server.transport.source import BrokenSourceError, Chunks

_TIMER_GRAIN = 0.001
_OWN_SHARE = 64 << 10


@dataclass
class ReadAhead:
    """Bytes that all streams together have read but not yet taken up."""

    total: int = 0


class Delivery:
    def __init__(
        self,
        scope: Scope,
        exchange: Exchange,
        request: Request,
        responder: Responder,
        framing: FramingName,
        limits: Limits,
        read_ahead: ReadAhead,
    ) -> None:
        self.request = request
        self._scope = scope
        self._exchange = exchange
        self._responder = responder
        self._limits = limits
        self._read_ahead = read_ahead
        self._queued = 0  # this stream's share of that
        framer = FRAMERS[framing](limits.record)
        self._stream = Stream(
            framer, scope.ruleset, request, time.monotonic(), limits.held, limits.history
        )
        exchange.framing, exchange.stream = framing, self._stream
        self._loop = asyncio.get_running_loop()
        self._ended: asyncio.Future[End] = self._loop.create_future()
        self._timer: asyncio.Handle | None = None
        self._timer_at = inf
        self._room: asyncio.Future[None] | None = None
        self._awaits_client = False

    async def run(self, chunks: Chunks) -> None:
        self._scope.steering.add_stream(self, self._exchange)
        reader = asyncio.create_task(self._read(chunks))
        try:
            if self._scope.closed:
                self.cancel()
            self._pump()
            end = await self._ended
        finally:
            self._ended.cancel()
            self._scope.steering.remove_stream(self)
            self._set_timer(inf, 0)
            self._read_ahead.total -= self._queued
            self._stream.close()
            reader.cancel()
        await self._responder.end(end.how, end.settle_ms)

    def trigger(self, choice: Choice) -> bool:
        taken = self._stream.trigger(choice, time.monotonic())
        self._pump()
        return taken

    def release(self, rule: str | None, events: int | None) -> bool:
        released = self._stream.release(rule, events)
        self._pump()
        return released

    def switch(self, ruleset: Ruleset) -> None:
        self._stream.switch(ruleset, time.monotonic())
        self._pump()

    def cancel(self) -> None:
        self._ended.cancel()

    def _receive(self, data: bytes) -> None:
        now = time.monotonic()
        self._exchange.capture.keep_upstream(data, self._exchange.elapsed_ms(now))
        self._stream.receive(data, now)
        if self._queued and not self._ended.done():
            self._count_queued()  # earlier bytes still wait, so these can start nothing
        else:
            self._pump()

    async def _read(self, chunks: Chunks) -> None:
        stream = self._stream
        try:
            async with aclosing(chunks):
                async for data in chunks:
                    self._receive(data)
                    if self._ended.done():
                        return
                    if self._is_full():
                        self._room = self._loop.create_future()
                        await self._room
                    elif len(data) >= SLICE:
                        await asyncio.sleep(0)  # a source with more at hand never waits
            stream.finish("clean")
        except BrokenSourceError as broken:
            stream.finish(broken.how)
        except Exception as error:
            self._fail(error)
        self._pump()

    def _is_full(self) -> bool:
        """A stream may always read a little ahead, so that others' floods do not make it late."""
        return self._queued >= self._limits.read_ahead or (
            self._queued >= _OWN_SHARE and self._read_ahead.total >= self._limits.read_ahead_total
        )

    def _pump(self) -> None:
        if self._ended.done():
            return
        try:
            self._carry_out()
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        """Raised in a callback, it would leave the client waiting for ever."""
        if not self._ended.done():
            self._ended.set_exception(error)

    def _carry_out(self) -> None:
        stream, exchange, responder = self._stream, self._exchange, self._responder
        now = time.monotonic()
        congested = responder.congested
        for action in stream.advance(now, congested=congested):
            if isinstance(action, Write):
                responder.write(action.data)
                exchange.capture.keep_delivered(action, exchange.elapsed_ms(now))
            elif isinstance(action, Log):
                self._scope.note(action, exchange)
            else:
                exchange.ending = action.how
                clean = action.how == "clean"
                exchange.close("fault" if action.by_fault else "upstream" if clean else "error")
                self._ended.set_result(action)
                return
        if stream.wake_at != self._timer_at:
            self._set_timer(stream.wake_at, now)
        if congested and not self._awaits_client:
            self._awaits_client = True
            responder.drained().add_done_callback(self._on_drained)
        self._count_queued()
        if self._room is not None and not self._room.done() and not self._is_full():
            self._room.set_result(None)

    def _count_queued(self) -> None:
        queued = self._stream.inbox.queued
        self._read_ahead.total += queued - self._queued
        self._queued = queued

    def _set_timer(self, at: float, now: float) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer_at = at
        if at == inf:
            self._timer = None
        elif at <= now:
            self._timer = self._loop.call_soon(self._on_timer)
        else:
            self._timer = self._loop.call_later(max(at - now, _TIMER_GRAIN), self._on_timer)

    def _on_timer(self) -> None:
        self._timer, self._timer_at = None, inf
        self._pump()

    def _on_drained(self, _: object) -> None:
        self._awaits_client = False
        self._pump()
