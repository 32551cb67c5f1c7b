"""One request's way through the proxy: its scope, its faults, then a fixture or an upstream."""

import asyncio
import json
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import replace
from functools import partial

from multidict import CIMultiDict

from sse_chaos.core.budget import Share, Use
from sse_chaos.core.choosing.firing import Log
from sse_chaos.core.framing import FramingName
from sse_chaos.core.judges.conduct import EARLY
from sse_chaos.core.judges.visit import asked_wait
from sse_chaos.core.rules.request_plan import Response
from sse_chaos.core.rules.selectors import SELECTED_BODY, Request
from sse_chaos.core.stream.actions import End
from sse_chaos.core.values import CONNECTION_ENDINGS
from sse_chaos.server.capture.capture import KEPT_BODY
from sse_chaos.server.capture.exchange import EndedBy, Exchange
from sse_chaos.server.errors import HttpError
from sse_chaos.server.pacing import run_paced
from sse_chaos.server.proxy import headers
from sse_chaos.server.proxy.answer_writer import AnswerWriter
from sse_chaos.server.proxy.delivery import Delivery, PlainDelivery, abort_for_memory
from sse_chaos.server.proxy.playback import Played, fixture_answer
from sse_chaos.server.proxy.relay import Relay, framing_of_answer
from sse_chaos.server.proxy.request_faults import RequestFaults
from sse_chaos.server.proxy.shared import Shared
from sse_chaos.server.proxy.sockets import OpenSocket
from sse_chaos.server.scopes.registry import DEFAULT
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.scopes.tags import HEADER, Tagged
from sse_chaos.server.settings import Upstream
from sse_chaos.server.transport.link import Link
from sse_chaos.server.transport.messages import (
    Headers,
    Incoming,
    Responder,
    expects_continue,
    has_body,
)
from sse_chaos.server.transport.played_socket import PlayedServer
from sse_chaos.server.transport.source import Chunks, Generated, HttpAnswer, Source
from sse_chaos.server.transport.transcoding import Decoded, Reencoded
from sse_chaos.server.transport.upload import Upload
from sse_chaos.server.transport.upstream import StaleConnectionError

_PREFLIGHT_ANSWER = Response(204, {}, b"")
# In seconds. After an instant answer, a request sent at the same time would look like its retry.
_BEFORE_RETRY_AFTER = 0.05


class RequestHandler:
    """Answers one request that is not for the control API."""

    _scope: Scope
    _exchange: Exchange
    _writer: AnswerWriter
    _decoding: Decoded | None = None

    def __init__(
        self, shared: Shared, incoming: Incoming, responder: Responder, tagged: Tagged
    ) -> None:
        self._shared = shared
        self._incoming = incoming
        self._tagged = tagged
        self._responder = responder
        self._faults = RequestFaults()
        self._plan = self._faults.plan
        self._request = Request(
            incoming.method,
            tagged.target,
            incoming.authority,
            preflight=headers.is_preflight(incoming),
            headers=headers.by_name(incoming.headers),
            transport="websocket" if headers.wants_websocket(incoming) else "http",
        )
        body = incoming.body
        encoding = headers.encoding_of(incoming.headers)
        self._upload = Upload(body, encoding, shared.scopes.budget) if body else None
        self._relay = Relay(shared.upstreams, incoming, self._upload)

    async def run(self) -> None:
        if expects_continue(self._incoming):
            self._responder.inform(100)
        try:
            if self._incoming.untouched and self._incoming.upstream is not None:
                await self._relay.pass_untouched(self._incoming.upstream, self._responder)
            else:
                await self._run_in(await self._find_scope())
        except HttpError as error:
            await self._explain(error)
        except StaleConnectionError:
            # In each protocol, this is what lets a client choose to ask again.
            await self._responder.end(End("abort", 0, by_fault=False, h2_code="REFUSED_STREAM"))
        finally:
            if self._upload is not None:
                self._upload.close()

    async def _find_scope(self) -> Scope:
        scopes, scope_id = self._shared.scopes, self._tagged.scope_id
        if scope_id is None and scopes.claims:
            scope_id = await scopes.claims.claimant(self._request)  # before any wait for the body
        if scope_id is None and scopes.claims and self._upload is not None:
            await self._read_body(SELECTED_BODY)
            scope_id = await scopes.claims.claimant(self._request)
        scope = scopes.get(scope_id or scopes.claims.of_the_rest or DEFAULT, status=502)
        if scope.reads_body:
            await self._read_body(SELECTED_BODY)
        match = self._request.match
        await run_paced(match(scope.ruleset.targets), match(scope.fixtures.framings))
        return scopes.get(scope.id, status=502)  # it may have been reset meanwhile

    async def _read_body(self, size: int) -> bytes:
        if self._upload is not None:
            self._request.body = await self._upload.wait_for(size)
        return self._request.body

    def _note_body(self, head: bytes) -> None:
        self._request.body = head  # for recorders, and the selectors of later rules and triggers
        self._exchange.capture.keep_body(head)
        self._exchange.body_mark = hash(head)

    async def _run_in(self, scope: Scope) -> None:
        incoming = self._incoming
        self._scope = scope
        self._exchange = exchange = scope.begin(self._request, incoming.headers.items())
        exchange.protocol, exchange.begun = incoming.protocol, incoming.begun
        if self._upload is not None:
            self._upload.on_head = self._note_body
            self._note_body(self._upload.head)
        self._writer = writer = AnswerWriter(
            incoming, self._responder, scope.ruleset.settle_ms, self._note_ending
        )
        try:
            await self._faults.apply(self._request, scope, exchange, writer)
            await self._answer()
        except (HttpError, StaleConnectionError) as error:
            exchange.error = str(error)
            if isinstance(error, HttpError):
                exchange.status = self._error_response(error).status
                if error.code == "out_of_memory":
                    scope.note(Log("proxy:memory", False, None, {"reason": str(error)}), exchange)
            exchange.close("error")
            raise
        except asyncio.CancelledError:
            self._note_disconnect()
            scope.steering.lose_ending(exchange)
            writer.close("the client left first")
            raise
        except Exception:
            exchange.close("error")
            raise
        finally:
            writer.close("there was no answer to act on")
            scope.steering.finish_ending(exchange)
            scope.end(exchange)

    async def _answer(self) -> None:
        upstreams = self._shared.upstreams
        if (refusal := self._faults.refusal) is not None:
            self._scope.steering.begin_ending(self._exchange, refusal)
            await self._read_body(KEPT_BODY + 1)
            self._exchange.close("fault")
            await self._responder.end(refusal)
        elif self._plan.response is not None:
            await self._answer_with(self._plan.response, "fault")
        elif self._request.preflight and self._owns_preflight():
            await self._answer_with(_PREFLIGHT_ANSWER, "upstream")
        elif played := await self._ask_fixtures():
            await self._play(played)
        elif upstream := self._incoming.upstream or upstreams.serving(self._request.path):
            await self._ask_upstream(upstream)
        else:
            url = self._shared.scopes.redaction.url(self._request.target)
            asked = f"{self._request.method} {url[:500]}"
            message = f"no upstream serves {asked}, and no fixture matches it"
            nearest = self._scope.fixtures.nearest_saved(self._request)
            advice = nearest or "add --upstream or a fixture"
            raise HttpError(502, "no_upstream", f"{message}; {advice}")

    def _owns_preflight(self) -> bool:
        """True if the announced request may not reach the upstream, or carries a scope tag."""
        asked = self._incoming.headers
        announced = replace(self._request, method=asked["Access-Control-Request-Method"])
        return (
            HEADER.lower() in asked.get("Access-Control-Request-Headers", "").lower()
            or self._scope.fixtures.may_answer(announced)
            or self._scope.ruleset.may_respond(announced)
        )

    def _error_response(self, error: HttpError) -> Response:
        """A preflight is let through, so that the page gets to read the error itself."""
        if self._request.preflight:
            return _PREFLIGHT_ANSWER
        body = json.dumps(error.body).encode()
        return Response(error.status, {"Content-Type": "application/json"}, body)

    async def _explain(self, error: HttpError) -> None:
        """Sends the proxy's own error, which no fault may cut or hide."""
        response = self._error_response(error)
        answer = self._own_answer(response.status, response.headers.items(), response.body)
        self._responder.start(answer.status, self._faults.edit_response(answer.headers))
        self._responder.write(response.body)
        await self._responder.end()

    def _own_answer(
        self, status: int, given: Iterable[tuple[str, str | None]], body: bytes | Chunks
    ) -> HttpAnswer:
        """An answer that no upstream made. A header given as None removes a default."""
        given = list(given)
        cors = headers.cors(self._incoming, dict(given) | self._plan.response_headers)
        head = CIMultiDict({"Cache-Control": "no-store", **cors})
        headers.edit(head, {name: None for name, _ in given})
        head.extend([(name, value) for name, value in given if value is not None])
        head.popall("Content-Length", None)
        if isinstance(body, bytes) and status not in (204, 304):
            head["Content-Length"] = str(len(body))
        if status == 101 and not isinstance(body, bytes):
            return HttpAnswer(status, head, PlayedServer(body))
        return HttpAnswer(
            status, head, Generated(body if has_body(self._request.method, status) else b"")
        )

    async def _answer_with(self, response: Response, by: EndedBy) -> None:
        await self._read_body(KEPT_BODY + 1)
        answer = self._own_answer(response.status, response.headers.items(), response.body)
        if (asked_wait(answer.headers, time.time()) or 0) > EARLY:
            await asyncio.sleep(_BEFORE_RETRY_AFTER)
        self._exchange.close(by)
        await self._deliver(answer, answer.headers, None)

    async def _ask_fixtures(self) -> Played | None:
        seen = self._faults.edit_request(self._incoming.headers.copy())
        request = replace(self._request, headers=headers.by_name(seen))
        return await fixture_answer(self._scope.fixtures, request, self._exchange, self._upload)

    async def _play(self, played: Played) -> None:
        await self._read_body(KEPT_BODY + 1)
        answer = self._own_answer(played.status, played.headers, played.body)
        head = self._relay.head_for_client(answer, None, self._tagged.prefix)
        streams = has_body(self._request.method, played.status)
        await self._deliver(answer, head, played.framing if streams else None)

    async def _ask_upstream(self, upstream: Upstream) -> None:
        shared, request, relay = self._shared, self._request, self._relay
        sent = headers.for_upstream(
            self._incoming, upstream, preserve_host=shared.settings.preserve_host
        )
        answer, framing = await self._fetch(upstream, self._faults.edit_request(sent))
        decoded = self._decoding
        if shared.recorders and answer.status != 101:
            relay.record(shared.recorders, request, answer, upstream, framing)
        head = relay.head_for_client(answer, upstream, self._tagged.prefix)
        with self._encoding_again(decoded, head):
            await self._deliver(answer, head, framing)

    async def _fetch(
        self, upstream: Upstream, sent: Headers
    ) -> tuple[HttpAnswer, FramingName | None]:
        answer = await self._relay.ask(upstream, self._request.target, sent, self._writer)
        return answer, self._open(answer)

    def _open(self, answer: HttpAnswer) -> FramingName | None:
        """Finds out whether the answer is a stream, and if so, has it decoded."""
        self._exchange.content_type = answer.headers.get("Content-Type")
        self._exchange.content_encoding = answer.headers.get("Content-Encoding")
        named = self._scope.fixtures.framing_named_for(self._request)  # the profile may be new
        framing = None if named == "none" else framing_of_answer(answer, self._request, named)
        if framing is not None and (encoding := headers.encoding_of(answer.headers)) != "identity":
            answer.body = self._decoding = self._decoded(answer.body, encoding)
        return framing

    def _decoded(self, body: Source, encoding: str) -> Decoded:
        give_up = partial(abort_for_memory, self._scope, self._exchange, self._writer)
        return Decoded(body, encoding, Share(self._scope.budget, Use.NEEDED, give_up))

    def _encoding_again(
        self, decoded: Decoded | None, head: Headers
    ) -> AbstractContextManager[object]:
        """Keeps a decoded stream's coding for the client, unless a fault gives it another."""
        writer, exchange = self._writer, self._exchange
        if decoded is None:
            return nullcontext()
        if writer.recodes:
            del head["Content-Encoding"]
            return nullcontext()
        writer.body = body = Reencoded(writer.responder, decoded, lambda: exchange.faults_applied)
        return closing(body)

    async def _deliver(
        self, answer: HttpAnswer, head: Headers, framing: FramingName | None
    ) -> None:
        """Sends any answer, from an upstream or the proxy's own, and closes its source."""
        scope, exchange, writer, source = self._scope, self._exchange, self._writer, answer.body
        with ExitStack() as stack:
            stack.callback(source.close)
            exchange.status = answer.status
            if framing is not None:
                head = headers.for_stream(head, no_transform=scope.no_transform)
            writer.start(answer.status, head, answer.reason, self._faults.edit_response)
            if writer.started:
                exchange.answered = time.monotonic()
                if answer.status >= 400:
                    exchange.asked_wait = asked_wait(head, time.time())
            request, opens = self._request, writer.started and answer.status == 101
            if opens and request.transport == "websocket":
                assert isinstance(source, Link | PlayedServer)
                end = await OpenSocket(source, head, writer, scope, exchange, request).run()
            elif framing is None or writer.ended.done():
                end = await PlainDelivery(source, writer).run()
            else:
                request.transport = "http"  # whatever it asked for
                end = await Delivery(source, writer, scope, exchange, request, framing).run()
            if end.keep_upstream_ms:
                stack.pop_all()
                self._shared.keep_open(source, end.settle_ms + end.keep_upstream_ms, scope)
        if end.how in CONNECTION_ENDINGS and self._incoming.protocol == "HTTP/2":
            self._incoming.connection.disconnected_by = (scope.id, exchange.id)
        await writer.finish(answer.trailers)

    def _note_disconnect(self) -> None:
        """Says why the request died, if the proxy or another's `disconnect` took it down."""
        if self._incoming.connection.starved and self._exchange.ended_by is None:
            reason = "memory was short, so the connection was reset; raise --max-memory"
            self._scope.note(Log("proxy:memory", False, None, {"reason": reason}), self._exchange)
            self._note_ending(End("reset", 0, by_fault=False))
        cause = self._incoming.connection.disconnected_by
        if cause is not None and self._exchange.ended_by is None:
            scope_id, request_id = cause
            culprit = f"request {request_id} of scope {scope_id}"
            reason = f"its connection was taken down by the disconnect of {culprit}"
            if scope_id != self._scope.id:
                message = f"request {self._exchange.id} broke: {reason}"
                self._scope.audit.note_mishap("disconnected", message)
            self._scope.note(
                Log("http:disconnect", False, None, {"reason": reason}), self._exchange
            )
            self._note_ending(End("disconnect", 0, by_fault=True))

    def _note_ending(self, end: End) -> None:
        exchange = self._exchange
        if exchange.framing is not None or end.by_fault:
            exchange.ending = end.how
        exchange.close("fault" if end.by_fault else "upstream" if end.how == "clean" else "error")
        self._scope.steering.begin_ending(exchange, end)
