"""Applies a request's faults in turn, and finds out which of them the client could notice."""

from functools import partial

from sse_chaos.core.choosing.firing import Firing
from sse_chaos.core.rules.answer_rule import AnswerRule
from sse_chaos.core.rules.request_plan import HeaderEdits, RequestPlan
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.stream.actions import End
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.proxy import headers
from sse_chaos.server.proxy.answer_writer import AnswerFault, AnswerWriter
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.transport.messages import Headers


class RequestFaults:
    """The faults of one request. `plan` says what they have asked for."""

    def __init__(self) -> None:
        self.plan = RequestPlan()
        self.refusal: End | None = None
        self._firings: list[Firing] = []

    async def apply(
        self, request: Request, scope: Scope, exchange: Exchange, writer: AnswerWriter
    ) -> None:
        """Those that act on the answer are left with `writer`."""
        plan, ruleset = self.plan, scope.ruleset
        plan.error_body = partial(scope.fixtures.error_body, request)
        for choice in ruleset.choose_for_request(request, exchange.started):
            # A new profile, set during a hang, lets the request go as it is.
            if scope.ruleset is not ruleset or plan.refusal or plan.response:
                return
            if choice.active.spent:
                continue
            if isinstance(rule := choice.active.rule, AnswerRule):
                writer.faults.append(AnswerFault(rule, choice, scope, exchange))
                continue
            scope.note(log := choice.fire(plan, {"method": request.method}), exchange)
            if (firing := log.firing) is None:
                continue
            self._firings.append(firing)
            if plan.refusal is not None:
                self.refusal = End.of_fault(plan.refusal, writer.settle_ms, firing)
            if plan.hang is not None:
                silence, plan.hang = plan.hang, None
                await scope.steering.hang(silence, choice.active.name, firing, exchange)

    def edit_request(self, head: Headers) -> Headers:
        return self._edit(head, self.plan.request_headers)

    def edit_response(self, head: Headers) -> Headers:
        return self._edit(head, self.plan.response_headers)

    def _edit(self, head: Headers, edits: HeaderEdits) -> Headers:
        for firing in self._firings:
            if edits.change(head, by=firing.rule):
                firing.count_as_noticed()
        return headers.edit(head, edits)
