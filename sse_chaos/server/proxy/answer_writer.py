"""An answer on its way to the client, and the request faults that act on it there.

Such a fault is chosen with the request, but only the answer shows whether it can be carried out.
This module applies each when it is due. What the fault then does is in its own file.
"""

import asyncio
from collections.abc import Callable
from math import inf

from sse_chaos.core.choosing.firing import Firing
from sse_chaos.core.choosing.ruleset import Choice
from sse_chaos.core.rules.answer_rule import AnswerRule, Due
from sse_chaos.core.rules.plan import InapplicableError
from sse_chaos.core.rules.request_plan import AnswerPlan, RequestPlan
from sse_chaos.core.stream.actions import End
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.proxy import headers
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.transport.messages import BodyWriter, Headers, Incoming, Responder, has_body


class AnswerFault:
    """A chosen fault that waits for the answer. It is logged once, as applied or as not."""

    def __init__(self, rule: AnswerRule, choice: Choice, scope: Scope, exchange: Exchange) -> None:
        self.rule = rule
        self._choice = choice
        self._scope = scope
        self._ruleset = scope.ruleset
        self._exchange = exchange
        self._detail = {"method": exchange.request.method}
        self._settled = False

    def fire(self, answer: AnswerPlan) -> Firing | None:
        """Applies it, unless a new profile or its `limit` has overtaken it."""
        if self._scope.ruleset is not self._ruleset:
            self.decline("the scope's profile was replaced first")
        if not self._settle():
            return None
        log = self._choice.fire(RequestPlan(answer=answer), self._detail)
        self._scope.note(log, self._exchange)
        return log.firing

    def decline(self, reason: str) -> None:
        if self._settle():
            self._scope.note(self._choice.declined(self._detail, reason), self._exchange)

    def _settle(self) -> bool:
        was_open, self._settled = not self._settled, True
        return was_open and not self._choice.active.spent


class AnswerWriter:
    """Writes one answer. `ended` is done as soon as its ending is known; `finish` carries it out.

    `on_end` is called in the same instant, so that nothing after the ending is counted.
    """

    _answer: AnswerPlan  # from `start` on

    def __init__(
        self,
        incoming: Incoming,
        responder: Responder,
        settle_ms: float,
        on_end: Callable[[End], None] = lambda end: None,
    ) -> None:
        self.responder = responder
        self.body: BodyWriter = responder  # or what recodes the body on its way there
        self.settle_ms = settle_ms  # for a failure that names no wait of its own
        self.ended: asyncio.Future[End] = asyncio.Future()
        self.stop_at = inf  # how many of the body's bytes go out before the next fault is due
        self.started = False
        self.faults: list[AnswerFault] = []
        self._incoming = incoming
        self._on_end = on_end
        self._by_bytes: list[tuple[int, AnswerFault]] = []  # the nearest first
        self._timers: list[asyncio.TimerHandle] = []

    @property
    def written(self) -> int:
        return self._answer.written

    @property
    def recodes(self) -> bool:
        """Whether a fault means to give the answer a content coding of its own."""
        return any(fault.rule.recodes(self._incoming.headers) for fault in self.faults)

    def inform(self, status: int, head: Headers) -> None:
        """Browsers take a lone 1xx for an empty 200, so none is sent if the head may be lost."""
        if all(fault.rule.due.after_bytes != 0 for fault in self.faults):
            self.responder.inform(status, headers.end_to_end(head))

    def start(
        self,
        status: int,
        head: Headers,
        reason: str | None,
        edit: Callable[[Headers], Headers] = lambda head: head,
    ) -> None:
        """Sends the head, unless a fault ends the answer first. `edit` has the last word."""
        length, body = head.get("Content-Length", ""), has_body(self._incoming.method, status)
        size = 0 if not body else int(length) if length.isdecimal() else inf
        self._answer = AnswerPlan(self._incoming.headers, head, size, body)
        for fault in sorted(self.faults, key=lambda fault: fault.rule.due == Due()):
            if not self.ended.done():
                self._arm(fault)
        if not self.ended.done():
            self.started = True
            self.responder.start(status, edit(head), reason)

    def write(self, data: bytes) -> int:
        """Says how many of the bytes went out. If it is not all, a fault has ended the answer."""
        answer = self._answer
        while answer.written + len(data) >= self.stop_at:
            place, fault = self._by_bytes.pop(0)
            self.stop_at = self._by_bytes[0][0] if self._by_bytes else inf
            self._fire(fault)
            if self.ended.done():
                data, self.stop_at = data[: place - answer.written], inf
        answer.written += len(data)
        self.body.write(data if answer.encoder is None else answer.encoder.pack(data))
        return len(data)

    def end(self, end: End) -> None:
        """The first ending counts."""
        if not self.ended.done():
            self.ended.set_result(end)
            self._on_end(end)
            self.close("the answer ended first")

    async def finish(self, trailers: Headers) -> None:
        end = self.ended.result()
        if (encoder := self._answer.encoder) is not None:
            self.body.write(encoder.end(clean=end.how == "clean"))
        await self.body.end(end, None if end.by_fault else headers.end_to_end(trailers))

    def close(self, reason: str) -> None:
        """Logs each fault that has not acted as not applied."""
        for timer in self._timers:
            timer.cancel()
        for fault in self.faults:
            fault.decline(reason)

    def _arm(self, fault: AnswerFault) -> None:
        try:
            fault.rule.prepare(self._answer)
        except InapplicableError as reason:
            fault.decline(str(reason))
            return
        after_bytes, after_ms = fault.rule.due
        if after_bytes:
            self._by_bytes.append((after_bytes, fault))
            self._by_bytes.sort(key=lambda armed: armed[0])
            self.stop_at = self._by_bytes[0][0]
        elif after_ms is not None:
            loop = asyncio.get_running_loop()
            self._timers.append(loop.call_later(after_ms / 1000, self._fire, fault))
        else:
            self._fire(fault)

    def _fire(self, fault: AnswerFault) -> None:
        firing = None if self.ended.done() else fault.fire(self._answer)
        if firing is not None and (finish := self._answer.finish) is not None:
            self.end(End.of_fault(finish, self.settle_ms, firing))
