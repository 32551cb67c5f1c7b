"""An open WebSocket: two streams, each with a delivery of its own, and the way that both end."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from math import inf
from time import monotonic
from typing import Literal, Protocol

from sse_chaos.core.budget import Share, Use
from sse_chaos.core.choosing.firing import Log
from sse_chaos.core.framing import framing_of_socket
from sse_chaos.core.rules.selectors import Direction, Request
from sse_chaos.core.stream.actions import End
from sse_chaos.core.values import Ending
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.proxy.answer_writer import AnswerWriter
from sse_chaos.server.proxy.delivery import Delivery, Receiver, abort_for_memory
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.transport.messages import Duplex, Headers
from sse_chaos.server.transport.played_socket import PlayedServer
from sse_chaos.server.transport.source import Chunks, Generated, Source
from sse_chaos.server.transport.websocket.frames import CLOSING_SECONDS
from sse_chaos.server.transport.websocket.reader import Unframed
from sse_chaos.server.transport.websocket.writer import Reframed

_PING_PATIENCE = 0.05  # in seconds, how long a ping waits behind an unfinished message
_LAST_WORDS = 1  # in seconds, for what a client sent before it left
_MOST_HELD_PINGS = 1000  # beyond these, their sender is made to wait
_WEIGHT_GRAIN = 4 << 10


class Peer(Receiver, Protocol):
    def write(self, data: bytes) -> None: ...


class Server(Peer, Source, Protocol):
    """An upstream's connection, or a fixture."""

    def reset(self) -> None: ...


class _Lane:
    """One direction. It is its delivery's `Outlet`, and then the sink of the bytes that follow."""

    stop_at = inf

    def __init__(
        self, reader: Unframed, peer: Peer, scope: Scope, exchange: Exchange, request: Request
    ) -> None:
        self.reader = reader
        self.responder = peer
        self.exchange = exchange
        self.written = 0
        self.ended: asyncio.Future[End] = asyncio.Future()
        self.passed: asyncio.Future[None] = asyncio.Future()  # its close frame has gone out
        on_handshake = exchange.faults_applied
        self.frames = Reframed(
            reader, peer.write, lambda: exchange.faults_applied > on_handshake, self._held
        )
        self._scope = scope
        self._rest_ended: asyncio.Future[Ending] = asyncio.Future()
        self._share = Share(
            scope.budget, Use.NEEDED, partial(abort_for_memory, scope, exchange, self)
        )
        self._ping_timer: asyncio.TimerHandle | None = None
        self._awaits_peer = False
        self._delivery = Delivery(
            reader, self, scope, exchange, request, framing_of_socket(request.query)
        )
        self._stream = exchange.stream
        reader.on_progress = self._on_progress

    async def run(self, on_close_frame: Callable[[], None]) -> End:
        """Until a fault ends it, or else until its sender's connection has ended."""
        reader = self.reader
        with closing(self._share):
            try:
                end = await self._delivery.run()
            except asyncio.CancelledError:
                task = asyncio.current_task()
                if task is None or task.cancelling() or not reader.keeps_wire:
                    raise
                # Its scope is gone. A socket that no fault has touched, such as a dev server's,
                # runs on like any request that is no stream.
                end = End("clean", 0, by_fault=False)
            finally:
                self._stream = None
        if end.may_be_last and end.firing and reader.close_code != end.close_frame.code:
            end.firing.count_as_noticed()  # even if the sender, too, closed at this place
        if end.by_fault or (end.how != "clean" and reader.stop != "end"):
            reader.close()
            return end
        self.frames.flush()
        if reader.stop == "unreadable":
            reason = f"a frame cannot be read ({reader.error}), so all from here on passes as it is"
            self._scope.note(Log("sse:unreadable", False, None, {"reason": reason}), self.exchange)
        if reader.stop != "end" or reader.keeps_wire:
            reader.pass_rest(self)
        if reader.stop == "close":
            self.passed.set_result(None)
            on_close_frame()
        how = end.how if reader.stop == "end" else await self._rest_ended
        how = "clean" if reader.stop == "close" else how
        return replace(end, how=how, settle_ms=end.settle_ms if how == "reset" else 0)

    def write(self, data: bytes) -> int:
        self.written += len(data)
        self.frames.write(data)
        if self._share.size:
            self._weigh()
        return len(data)

    def end(self, end: End) -> None:
        if not self.ended.done():
            self.ended.set_result(end)

    def receive(self, data: bytes) -> None:
        self.responder.write(data)
        self._keep_pace()

    def finish(self, how: Ending) -> None:
        if not self._rest_ended.done():
            self._rest_ended.set_result(how)

    def _on_progress(self) -> None:
        if self.ended.done():
            return
        if self.reader.pieces:
            self._let_pings_by(self.frames.catch_up)
            if self.reader.pings and self._ping_timer is None:
                loop = asyncio.get_running_loop()
                self._ping_timer = loop.call_later(_PING_PATIENCE, self._hurry_pings)
            self._keep_pace()
        self._weigh()

    def _hurry_pings(self) -> None:
        self._ping_timer = None
        if self._stream is not None and self._stream.ruled:
            self._let_pings_by(self.frames.catch_up)
            self._let_pings_by(self.frames.hurry_pings)

    def _let_pings_by(self, send: Callable[[], None]) -> None:
        """They go around the stream, but keep it from being idle, as heartbeats do."""
        waiting = self.reader.pings
        send()
        if self.reader.pings < waiting and self._stream is not None:
            self._stream.note_heartbeat(monotonic())

    def _held(self) -> bool:
        stall = self._stream and self._stream.stall_of_pings
        if stall:
            stall.on_end = self._release_pings
            if self.reader.pings > _MOST_HELD_PINGS:
                self.reader.pause("pings")
        return bool(stall)

    def _release_pings(self) -> None:
        self.reader.resume("pings")
        self.frames.catch_up()

    def _weigh(self) -> None:
        weight = self.reader.weight
        if (weight := weight - weight % _WEIGHT_GRAIN) != self._share.size:
            self._share.resize(weight)

    def _keep_pace(self) -> None:
        """Pings go around the stream, so it cannot hold their sender back."""
        if self.responder.congested and not self._awaits_peer:
            self._awaits_peer = True
            self.reader.pause("peer")
            self.responder.drained().add_done_callback(self._on_drained)

    def _on_drained(self, _: object) -> None:
        self._awaits_peer = False
        self.reader.resume("peer")


async def _reads(client: Duplex) -> Chunks:
    while data := await client.read():
        yield data


class OpenSocket:
    """Runs a socket whose 101 has been sent, and gives `writer` the client's ending."""

    def __init__(
        self,
        server: Server,
        head: Headers,
        writer: AnswerWriter,
        scope: Scope,
        exchange: Exchange,
        request: Request,
    ) -> None:
        self._server = server
        self._writer = writer
        self._exchange = exchange
        self._client = Generated(_reads(writer.responder.upgrade()))
        deflate = "permessage-deflate" in ",".join(head.getall("Sec-WebSocket-Extensions", ()))
        engine_io = framing_of_socket(request.query) == "socket.io"

        def lane(direction: Direction, source: Source, peer: Peer, kept: Exchange) -> _Lane:
            reader = Unframed(
                source, masked=direction == "up", deflate=deflate, engine_io=engine_io
            )
            return _Lane(reader, peer, scope, kept, replace(request, direction=direction))

        up = scope.open_socket(exchange)
        self._down = lane("down", server, writer.responder, exchange)
        self._up = lane("up", self._client, server, up)
        if up.stream is not None and isinstance(server, PlayedServer):
            up.stream.unread = "a fixture does not read what its client sends"

    async def run(self) -> End:
        exchange = self._exchange
        down = asyncio.create_task(self._down.run(partial(self._note_close, "upstream")))
        up = asyncio.create_task(self._up.run(partial(self._note_close, "client")))
        try:
            await asyncio.wait([down, up], return_when=asyncio.FIRST_COMPLETED)
            if down.done():
                return await self._end_down(down.result())
            return await self._end_up(up.result(), down)
        except asyncio.CancelledError:
            down.cancel()
            exchange.close("client")
            if not self._writer.ended.done():
                await asyncio.wait([up], timeout=_LAST_WORDS)
                await asyncio.wait([self._server.drained()], timeout=_LAST_WORDS)
            raise
        finally:
            down.cancel()
            up.cancel()
            self._client.close()
            self._down.reader.close()
            self._up.reader.close()
            self._up.exchange.close(exchange.ended_by or "error")
            self._up.exchange.ending = self._up.exchange.ending or exchange.ending

    def _note_close(self, by: Literal["upstream", "client"]) -> None:
        """Whoever sends the first close frame has ended the socket."""
        if self._exchange.ended_by is None:
            self._exchange.ending = "clean"
            self._exchange.close(by)

    async def _end_down(self, end: End) -> End:
        if not (end.by_fault and end.how == "clean"):
            self._writer.end(end)
            return end
        self._writer.end(replace(end, firing=None))  # a client may hang up on a close frame
        self._down.frames.close(*end.close_frame)
        if end.keep_upstream_ms:
            self._up.reader.close()
            return end
        # The client's answer is what tells the server, which gets a moment to read it.
        await asyncio.wait([self._up.passed], timeout=CLOSING_SECONDS)
        return replace(end, settle_ms=0, keep_upstream_ms=CLOSING_SECONDS * 1000)

    async def _end_up(self, end: End, down: asyncio.Task[End]) -> End:
        """The server gets the ending, and what it has sent by then still goes to the client."""
        for exchange in (self._up.exchange, self._exchange):
            exchange.ending = end.how
            exchange.close("fault" if end.by_fault else "error")
        if end.how == "clean":
            self._up.frames.close(*end.close_frame)
            await asyncio.wait([down], timeout=CLOSING_SECONDS)
            if down.done():
                return await self._end_down(down.result())
        else:
            await asyncio.wait([self._server.drained()], timeout=CLOSING_SECONDS)
            await asyncio.sleep(end.settle_ms / 1000)
            self._down.reader.close()
            (self._server.reset if end.how in ("reset", "disconnect") else self._server.close)()
        self._writer.end(end := replace(end, settle_ms=0, firing=None))
        return end
