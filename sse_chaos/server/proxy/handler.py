"""One request's way through the proxy: its scope, its faults, then a fixture or an upstream."""

import asyncio
import json
import time
from contextlib import ExitStack
from dataclasses import replace

from sse_chaos.core.judges.conduct import EARLY
from sse_chaos.core.judges.visit import asked_wait
from sse_chaos.core.rules.request_plan import Response
from sse_chaos.core.rules.selectors import SELECTED_BODY
from sse_chaos.core.stream.actions import End
from sse_chaos.core.values import CONNECTION_ENDINGS
from sse_chaos.server.capture.capture import KEPT_BODY
from sse_chaos.server.errors import HttpError
from sse_chaos.server.pacing import run_paced
from sse_chaos.server.proxy import headers, relay
from sse_chaos.server.proxy.answer_writer import AnswerWriter
from sse_chaos.server.proxy.delivery import Delivery, PlainDelivery
from sse_chaos.server.proxy.playback import fixture_answer
from sse_chaos.server.proxy.sockets import OpenSocket
from sse_chaos.server.proxy.transit import Transit
from sse_chaos.server.scopes.registry import DEFAULT
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.scopes.tags import HEADER
from sse_chaos.server.settings import Upstream
from sse_chaos.server.shapes import EndedBy
from sse_chaos.server.transport.link import Link
from sse_chaos.server.transport.messages import Headers, expects_continue
from sse_chaos.server.transport.played_socket import PlayedServer
from sse_chaos.server.transport.source import HttpAnswer
from sse_chaos.server.transport.upstream import StaleConnectionError

_PREFLIGHT_ANSWER = Response(204, {}, b"")
# In seconds. After an instant answer, a request sent at the same time would look like its retry.
_BEFORE_RETRY_AFTER = 0.05


class RequestHandler(Transit):
    """Takes its request through the steps, and tells the scope how it has ended."""

    async def run(self) -> None:
        incoming = self.incoming
        if expects_continue(incoming):
            self.responder.inform(100)
        try:
            if incoming.untouched and incoming.upstream is not None:
                await relay.pass_untouched(self, incoming.upstream)
            else:
                await self._run_in(await self._find_scope())
        except HttpError as error:
            await self._explain(error)
        except StaleConnectionError:
            # In each protocol, this is what lets a client choose to ask again.
            await self.responder.end(End("abort", 0, by_fault=False, h2_code="REFUSED_STREAM"))
        finally:
            self.cleanup.close()

    async def _find_scope(self) -> Scope:
        scopes, scope_id, request = self.shared.scopes, self.tagged.scope_id, self.request
        if scope_id is None and scopes.claims:
            scope_id = await scopes.claims.claimant(request)  # before any wait for the body
        if scope_id is None and scopes.claims and await self.read_body(SELECTED_BODY):
            scope_id = await scopes.claims.claimant(request)
        scope = scopes.get(scope_id or scopes.claims.of_the_rest or DEFAULT, status=502)
        if scope.reads_body:
            await self.read_body(SELECTED_BODY)
        match = request.match
        await run_paced(match(scope.ruleset.targets), match(scope.fixtures.framings))
        return scopes.get(scope.id, status=502)  # it may have been reset meanwhile

    async def _run_in(self, scope: Scope) -> None:
        self.scope = scope
        self.exchange = exchange = scope.begin(self.request, self.incoming)
        if self.upload is not None:
            self.upload.on_head = self._note_body
            self._note_body(self.upload.head)
        self.writer = writer = AnswerWriter(
            self.incoming, self.responder, scope.ruleset.settle_ms, self._note_ending
        )
        try:
            await self.faults.apply(self.request, scope, exchange, writer)
            if (refusal := self.faults.refusal) is None:
                await self.deliver(await self._answer())
            else:
                scope.endings[exchange] = refusal
                await self.read_body(KEPT_BODY + 1)
                exchange.close("fault")
                await self.responder.end(refusal)
        except asyncio.CancelledError:
            self._note_disconnect()
            if (end := scope.endings.get(exchange)) and end.firing:
                end.firing.count_as_in_vain("the client had left before the ending reached it")
            writer.close("the client left first")
            raise
        except Exception as error:
            scope.fail(exchange, error)
            if isinstance(error, HttpError) and self.request.preflight:
                exchange.status = _PREFLIGHT_ANSWER.status
            raise
        finally:
            writer.close("there was no answer to act on")
            scope.end(exchange)

    async def _answer(self) -> HttpAnswer:
        shared, request, prefix = self.shared, self.request, self.tagged.prefix
        if (response := self.faults.plan.response) is not None:
            return await self._answer_with(response, "fault")
        if request.preflight and self._owns_preflight():
            return await self._answer_with(_PREFLIGHT_ANSWER, "upstream")
        if played := await fixture_answer(self):
            await self.read_body(KEPT_BODY + 1)
            return relay.for_client(self, played, None, prefix)
        if upstream := self.incoming.upstream or shared.upstreams.serving(request.path):
            preserve_host = shared.settings.preserve_host
            sent = headers.for_upstream(self.incoming, upstream, preserve_host=preserve_host)
            answer = await self.fetch(upstream, self.faults.edit_request(sent))
            relay.record(self, answer, upstream)
            if answer.framing is not None and self.writer.recodes:  # it has been decoded
                answer.headers.popall("Content-Encoding", None)
            return relay.for_client(self, answer, upstream, prefix)
        asked = f"{request.method} {shared.scopes.redaction.url(request.target)[:500]}"
        message = f"no upstream serves {asked}, and no fixture matches it"
        advice = self.scope.fixtures.nearest_saved(request) or "add --upstream or a fixture"
        raise HttpError(502, "no_upstream", f"{message}; {advice}")

    def _owns_preflight(self) -> bool:
        """True if the announced request may not reach the upstream, or carries a scope tag."""
        asked = self.incoming.headers
        announced = replace(self.request, method=asked["Access-Control-Request-Method"])
        return (
            HEADER.lower() in asked.get("Access-Control-Request-Headers", "").lower()
            or self.scope.fixtures.may_answer(announced)
            or self.scope.ruleset.may_respond(announced)
        )

    async def _answer_with(self, response: Response, by: EndedBy) -> HttpAnswer:
        await self.read_body(KEPT_BODY + 1)
        answer = self.own_answer(response.status, response.headers.items(), response.body)
        if (asked_wait(answer.headers, time.time()) or 0) > EARLY:
            await asyncio.sleep(_BEFORE_RETRY_AFTER)
        self.exchange.close(by)
        return answer

    async def fetch(self, upstream: Upstream, sent: Headers) -> HttpAnswer:
        return relay.open_stream(self, await relay.ask(self, upstream, sent))

    async def deliver(self, answer: HttpAnswer) -> None:
        """Sends any answer, from an upstream or the proxy's own, and closes its source."""
        scope, exchange, writer, request = self.scope, self.exchange, self.writer, self.request
        head, source, framing = answer.headers, answer.body, answer.framing
        with ExitStack() as stack:
            stack.callback(source.close)
            exchange.status = answer.status
            if framing is not None:
                headers.for_stream(head, no_transform=scope.no_transform)
            writer.start(answer.status, head, answer.reason, self.faults.edit_response)
            if writer.started:
                exchange.answered = time.monotonic()
                if answer.status >= 400:
                    exchange.asked_wait = asked_wait(head, time.time())
            if writer.started and answer.status == 101 and request.transport == "websocket":
                assert isinstance(source, Link | PlayedServer)
                end = await OpenSocket(source, head, writer, scope, exchange, request).run()
            elif framing is None or writer.ended.done():
                end = await PlainDelivery(source, writer).run()
            else:
                request.transport = "http"  # whatever it asked for
                end = await Delivery(source, writer, scope, exchange, request, framing).run()
            if end.keep_upstream_ms:
                stack.pop_all()
                self.shared.keep_open(source, end.settle_ms + end.keep_upstream_ms, scope)
        if end.how in CONNECTION_ENDINGS and self.incoming.protocol == "HTTP/2":
            self.incoming.connection.disconnected_by = (scope.id, exchange.id)
        await writer.finish(answer.trailers)

    async def _explain(self, error: HttpError) -> None:
        """Sends the proxy's own error, which no fault may cut or hide.

        A preflight is let through, so that the page gets to read the error itself.
        """
        if self.request.preflight:
            body, answer = b"", self.own_answer(_PREFLIGHT_ANSWER.status, (), b"")
        else:
            body = json.dumps(error.body).encode()
            answer = self.own_answer(error.status, [("Content-Type", "application/json")], body)
        self.responder.start(answer.status, self.faults.edit_response(answer.headers))
        self.responder.write(body)
        await self.responder.end()

    def _note_body(self, head: bytes) -> None:
        self.request.body = head  # for recorders, and the selectors of later rules and triggers
        self.exchange.capture.keep_body(head)
        self.exchange.body_mark = hash(head)

    def _note_disconnect(self) -> None:
        """Says why the request died, if the proxy or another's `disconnect` took it down."""
        scope, exchange, connection = self.scope, self.exchange, self.incoming.connection
        if exchange.ended_by is None and connection.starved:
            reason = "memory was short, so the connection was reset; raise --max-memory"
            scope.remark("proxy:memory", reason, exchange)
            self._note_ending(End("reset", 0, by_fault=False))
        elif exchange.ended_by is None and connection.disconnected_by is not None:
            scope_id, request_id = connection.disconnected_by
            culprit = f"request {request_id} of scope {scope_id}"
            reason = f"its connection was taken down by the disconnect of {culprit}"
            if scope_id != scope.id:
                scope.audit.note_mishap("disconnected", f"request {exchange.id} broke: {reason}")
            scope.remark("http:disconnect", reason, exchange)
            self._note_ending(End("disconnect", 0, by_fault=True))

    def _note_ending(self, end: End) -> None:
        exchange = self.exchange
        if exchange.framing is not None or end.by_fault:
            exchange.ending = end.how
        exchange.close("fault" if end.by_fault else "upstream" if end.how == "clean" else "error")
        if end.firing is not None:
            self.scope.endings[exchange] = end
