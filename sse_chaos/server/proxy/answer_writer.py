"""An answer on its way to the client, and the request faults that act on it there.

    source -> delivery -> cut -> compress -> responder

Such a fault is chosen with the request, but only the answer shows whether it can be carried out.
"""

import asyncio
import zlib
from collections.abc import Callable
from math import inf

from sse_chaos.core.choosing.ruleset import Choice
from sse_chaos.core.rules.answer_rule import Compression, CutPoint
from sse_chaos.core.rules.request_plan import RequestPlan
from sse_chaos.core.stream.actions import End
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.proxy import headers
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.transport.messages import Headers, Incoming, Responder, has_body

_MOST_HELD = 4 << 20  # compressed bytes that wait for the answer's end


class AnswerFault:
    """A chosen fault that waits for the answer. It is logged once, as applied or as not."""

    def __init__(
        self, change: CutPoint | Compression, choice: Choice, scope: Scope, exchange: Exchange
    ) -> None:
        self.change = change
        self._choice = choice
        self._scope = scope
        self._ruleset = scope.ruleset
        self._exchange = exchange
        self._detail = {"method": exchange.request.method}
        self._settled = False

    def fire(self) -> bool:
        """Logs it as applied, unless a new profile or its `limit` has overtaken it."""
        if self._scope.ruleset is not self._ruleset:
            self.decline("the scope's profile was replaced first")
        if not self._settle():
            return False
        self._scope.note(self._choice.fire(RequestPlan(), self._detail), self._exchange)
        return True

    def decline(self, reason: str) -> None:
        if self._settle():
            self._scope.note(self._choice.declined(self._detail, reason), self._exchange)

    def _settle(self) -> bool:
        was_open, self._settled = not self._settled, True
        return was_open and not self._choice.active.spent


class _Gzip:
    def __init__(self, flush: bool) -> None:
        self._flush = flush
        self._deflater = zlib.compressobj(1, wbits=zlib.MAX_WBITS | 16)
        self._held = bytearray()

    def pack(self, data: bytes) -> bytes:
        self._held += self._deflater.compress(data)
        return self.release() if self._flush or len(self._held) >= _MOST_HELD else b""

    def release(self, mode: int = zlib.Z_SYNC_FLUSH) -> bytes:
        held, self._held = self._held, bytearray()
        return bytes(held) + self._deflater.flush(mode)

    def end(self, *, clean: bool) -> bytes:
        """What is still held goes out before a failure too, but without gzip's trailer."""
        if clean:
            return self.release(zlib.Z_FINISH)
        return b"" if self._flush else self.release()


class AnswerWriter:
    """Writes one answer. `ended` is done as soon as its ending is known; `finish` carries it out.

    `on_end` is called in the same instant, so that nothing after the ending is counted.
    """

    def __init__(
        self,
        incoming: Incoming,
        responder: Responder,
        settle_ms: float,
        on_end: Callable[[End], None] = lambda end: None,
    ) -> None:
        self.responder = responder
        self.settle_ms = settle_ms  # for a failure that names no wait of its own
        self.ended: asyncio.Future[End] = asyncio.Future()
        self.cut_at = inf  # how many of the body's bytes go out before the next cut
        self.started = False
        self.faults: list[AnswerFault] = []
        self._incoming = incoming
        self._on_end = on_end
        self._written = 0
        self._cuts: list[tuple[int, AnswerFault, CutPoint]] = []  # by bytes, the nearest last
        self._timers: list[asyncio.TimerHandle] = []
        self._gzip: _Gzip | None = None

    def inform(self, status: int, head: Headers) -> None:
        """Browsers take a lone 1xx for an empty 200, so a lost head has no 1xx."""
        changes = (fault.change for fault in self.faults)
        if not any(isinstance(cut, CutPoint) and cut.after_bytes == 0 for cut in changes):
            self.responder.inform(status, headers.end_to_end(head))

    def start(
        self, status: int, head: Headers, reason: str | None, edits: dict[str, str | None]
    ) -> None:
        """Sends the head, unless a cut loses it. `edits` have the last word."""
        length = head.get("Content-Length", "")
        size = int(length) if length.isdecimal() else inf
        bodiless = not has_body(self._incoming.method, status)
        for fault in self.faults:
            if isinstance(cut := fault.change, CutPoint) and not self.ended.done():
                self._arm(fault, cut, head, 0 if bodiless else size)
        if self.ended.done():
            return
        for fault in self.faults:
            if isinstance(compression := fault.change, Compression):
                self._compress(fault, compression, head, bodiless)
        self.started = True
        self.responder.start(status, headers.edit(head, edits), reason)

    def write(self, data: bytes) -> int:
        """Says how many of the bytes went out. If a cut took the rest, the answer has ended."""
        while self._written + len(data) >= self.cut_at:
            place, fault, cut = self._cuts.pop()
            self.cut_at = self._cuts[-1][0] if self._cuts else inf
            if self._cut(fault, cut):
                data, self.cut_at = data[: place - self._written], inf
        self._written += len(data)
        self.responder.write(data if self._gzip is None else self._gzip.pack(data))
        return len(data)

    def end(self, end: End) -> None:
        """The first ending counts."""
        if not self.ended.done():
            self.ended.set_result(end)
            self._on_end(end)
            self.close("the answer ended first")

    async def finish(self, trailers: Headers) -> None:
        end = self.ended.result()
        if self._gzip is not None:
            self.responder.write(self._gzip.end(clean=end.how == "clean"))
        passed = None if end.by_fault else headers.end_to_end(trailers)
        await self.responder.end(end.how, end.settle_ms, trailers=passed, h2_code=end.h2_code)

    def close(self, reason: str) -> None:
        """Logs each fault that has not acted as not applied."""
        for timer in self._timers:
            timer.cancel()
        for fault in self.faults:
            fault.decline(reason)

    def _arm(self, fault: AnswerFault, cut: CutPoint, head: Headers, size: float) -> None:
        if cut.after_bytes == 0:
            self._cut(fault, cut)
            return
        if size <= (cut.after_bytes or 0):
            fault.decline(f"the body has only {size:,} bytes" if size else "the answer has no body")
            return
        if cut.finish.how == "clean":
            head.popall("Content-Length", None)  # or the client would wait for the rest
        if cut.after_bytes is not None:
            self._cuts.insert(0, (cut.after_bytes, fault, cut))
            self._cuts.sort(key=lambda armed: -armed[0])
            self.cut_at = self._cuts[-1][0]
        elif cut.after_ms is not None:
            loop = asyncio.get_running_loop()
            self._timers.append(
                loop.call_later(cut.after_ms / 1000, self._on_time, fault, cut, size)
            )

    def _on_time(self, fault: AnswerFault, cut: CutPoint, size: float) -> None:
        """A body that is all written is whole for the client, however slowly it reads."""
        if self._written < size:
            self._cut(fault, cut)

    def _cut(self, fault: AnswerFault, cut: CutPoint) -> bool:
        if self.ended.done() or not fault.fire():
            return False
        how, settle_ms, h2_code, keep_upstream_ms = cut.finish
        settle_ms = self.settle_ms if settle_ms is None else settle_ms
        self.end(End(how, settle_ms, True, h2_code, keep_upstream_ms))
        return True

    def _compress(
        self, fault: AnswerFault, compression: Compression, head: Headers, bodiless: bool
    ) -> None:
        if bodiless:
            fault.decline("the answer has no body")
        elif headers.encoding_of(head) != "identity":
            fault.decline("the answer is compressed already")
        elif "Content-Range" in head:
            fault.decline("the answer is a range of bytes")
        elif not headers.accepts_gzip(self._incoming.headers):
            fault.decline("the request's Accept-Encoding does not allow gzip")
        elif fault.fire():
            self._gzip = _Gzip(compression.flush)
            headers.edit(head, {"Content-Encoding": "gzip", "Content-Length": None})
            head.add("Vary", "Accept-Encoding")
