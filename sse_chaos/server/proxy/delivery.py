"""Takes an answer's body from its source to the client: as it is, or through a stream's rules.

There is no reading or writing task. Whatever may give a stream something to do (bytes, a timer, a
control call, the client catching up) calls `_pump`, so every wait can be interrupted. Once the
answer has ended, whatever the source still pushes is dropped.
"""

import asyncio
import time
from math import inf

from sse_chaos.core.budget import Share, Use
from sse_chaos.core.choosing.firing import Log
from sse_chaos.core.choosing.ruleset import Choice, Ruleset
from sse_chaos.core.framing import FRAMERS, FramingName
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.stream.actions import End, Write
from sse_chaos.core.stream.stream import Stream
from sse_chaos.core.values import Ending
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.proxy.answer_writer import AnswerWriter
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.transport.link import Link
from sse_chaos.server.transport.source import Source
from sse_chaos.server.transport.tunnel import tunnel

_TIMER_GRAIN = 0.001


class PlainDelivery:
    """Passes on a body that is no stream of events, as fast as the client takes it."""

    def __init__(self, source: Source, writer: AnswerWriter) -> None:
        self._source = source
        self._writer = writer

    async def run(self) -> End:
        source, writer = self._source, self._writer
        if isinstance(source, Link) and writer.started:  # the answer was a 101
            await tunnel(writer.responder.upgrade(), source)
            self.finish("clean")
        else:
            source.start(self)
        return await writer.ended

    def receive(self, data: bytes) -> None:
        writer = self._writer
        if not writer.ended.done():
            writer.write(data)
        if not writer.ended.done() and writer.responder.congested:
            self._source.pause()
            writer.responder.drained().add_done_callback(lambda _: self._source.resume())

    def finish(self, how: Ending) -> None:
        self._writer.end(End(how, self._writer.settle_ms, by_fault=False))


class Delivery:
    """Runs one stream: gives it the source's bytes and the time, and carries out its actions."""

    def __init__(
        self,
        source: Source,
        writer: AnswerWriter,
        scope: Scope,
        exchange: Exchange,
        request: Request,
        framing: FramingName,
    ) -> None:
        self.request = request
        self._source = source
        self._writer = writer
        self._ended = writer.ended
        self._scope = scope
        self._exchange = exchange
        self._limits = limits = scope.limits
        self._read_ahead = Share(scope.budget, Use.READ_AHEAD)
        self._paused = False
        framer = FRAMERS[framing](limits.record)
        now = time.monotonic()
        self._stream = Stream(
            framer, scope.ruleset, request, now, limits.held, limits.history, scope.budget
        )
        exchange.framing, exchange.stream = framing, self._stream
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.Handle | None = None
        self._timer_at = inf
        self._awaits_client = False

    async def run(self) -> End:
        self._scope.steering.add_stream(self, self._exchange)
        try:
            if self._scope.closed:
                self.cancel()
            self._pump()
            self._source.start(self)
            return await self._ended
        finally:
            self._ended.cancel()
            self._scope.steering.remove_stream(self)
            self._set_timer(inf, 0)
            self._read_ahead.close()
            for log in self._stream.close():
                self._scope.note(log, self._exchange)

    def trigger(self, choice: Choice) -> bool:
        taken = not self._ended.done() and self._stream.trigger(choice, time.monotonic())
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

    def receive(self, data: bytes) -> None:
        if self._ended.done():
            return
        now = time.monotonic()
        self._exchange.capture.keep_upstream(data, self._exchange.elapsed_ms(now))
        self._stream.receive(data, now)
        if self._read_ahead.size:
            self._weigh_queue()  # earlier bytes still wait, so these can start nothing
        else:
            self._pump()

    def finish(self, how: Ending) -> None:
        self._stream.finish(how)
        self._pump()

    def _pump(self) -> None:
        if self._ended.done():
            return
        try:
            self._carry_out()
        except Exception as error:
            # Raised in a callback, it would leave the client waiting for ever.
            if self._ended.done():
                raise
            self._ended.set_exception(error)

    def _carry_out(self) -> None:
        stream, exchange, writer = self._stream, self._exchange, self._writer
        now = time.monotonic()
        congested = writer.responder.congested
        stream.stop_at = writer.cut_at
        for action in stream.advance(now, congested=congested):
            if isinstance(action, Write):
                if (size := writer.write(action.data)) < len(action.data):
                    action = _first_bytes(action, size)
                exchange.capture.keep_delivered(action, exchange.elapsed_ms(now))
            elif isinstance(action, Log):
                self._scope.note(action, exchange)
            else:
                writer.end(action)
            if self._ended.done():
                return
        self._scope.steering.wrote()
        # The stream waits at a cut, and has to go on if that cut was not made after all.
        wake_at = stream.wake_at if stream.stop_at == writer.cut_at else now
        if wake_at != self._timer_at:
            self._set_timer(wake_at, now)
        if congested and not self._awaits_client:
            self._awaits_client = True
            writer.responder.drained().add_done_callback(self._on_drained)
        if stream.inbox.queued != self._read_ahead.size:
            self._weigh_queue()

    def _weigh_queue(self) -> None:
        queued = self._stream.inbox.queued
        full = not self._read_ahead.resize(queued) or queued >= self._limits.read_ahead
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
        else:
            self._timer = self._loop.call_later(max(at - now, _TIMER_GRAIN), self._on_timer)

    def _on_timer(self) -> None:
        self._timer, self._timer_at = None, inf
        self._pump()

    def _on_drained(self, _: object) -> None:
        self._awaits_client = False
        self._pump()


def _first_bytes(write: Write, size: int) -> Write:
    spans, room = [], size
    for span in write.spans:
        if room > 0:
            spans.append(span._replace(length=min(span.length, room)))
        room -= span.length
    return Write(write.data[:size], spans)
