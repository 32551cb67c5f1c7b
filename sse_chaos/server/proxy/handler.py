"""One request's way through the proxy: its scope, its faults, then a fixture or an upstream."""

import json
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Self

import aiohttp
from multidict import CIMultiDict

from sse_chaos.core.framing import FRAMERS, FramingName, framing_of
from sse_chaos.core.rules.plan import SETTLE_MS
from sse_chaos.core.rules.request_plan import RequestPlan, Response
from sse_chaos.core.rules.selectors import SELECTED_BODY, Request
from sse_chaos.server.capture.capture import KEPT_BODY
from sse_chaos.server.capture.exchange import EndedBy, Exchange
from sse_chaos.server.capture.recorder import Recorder
from sse_chaos.server.capture.redaction import redact_url
from sse_chaos.server.errors import HttpError
from sse_chaos.server.proxy import headers
from sse_chaos.server.proxy.delivery import Delivery, ReadAhead
from sse_chaos.server.proxy.playback import played
from sse_chaos.server.scopes.fixtures import Playback
from sse_chaos.server.scopes.registry import DEFAULT, Scopes
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.scopes.tags import HEADER, Tagged
from sse_chaos.server.settings import Settings, Upstream
from sse_chaos.server.transport.messages import (
    Headers,
    Incoming,
    Responder,
    expects_continue,
    has_body,
)
from sse_chaos.server.transport.source import DECODABLE, BrokenSourceError, Chunks, inflated
from sse_chaos.server.transport.tunnel import tunnel
from sse_chaos.server.transport.upload import Upload
from sse_chaos.server.transport.upstream import Upstreams, body_of

_PREFLIGHT_ANSWER = Response(204, {}, b"")


@dataclass
class Shared:
    """What all requests of one proxy use."""

    settings: Settings
    scopes: Scopes
    upstreams: Upstreams
    recorder: Recorder | None
    read_ahead: ReadAhead = field(default_factory=ReadAhead)

    @classmethod
    @asynccontextmanager
    async def opened(cls, settings: Settings, scopes: Scopes) -> AsyncIterator[Self]:
        recorder = Recorder(settings.record) if settings.record else None
        upstreams = Upstreams(settings)
        try:
            yield cls(settings, scopes, upstreams, recorder)
        finally:
            await upstreams.close()


class RequestHandler:
    _scope: Scope
    _exchange: Exchange

    def __init__(
        self, shared: Shared, incoming: Incoming, responder: Responder, tagged: Tagged
    ) -> None:
        self._shared = shared
        self._incoming = incoming
        self._tagged = tagged
        self._responder = responder
        self._plan = RequestPlan()
        preflight = headers.is_preflight(incoming)
        self._request = Request(incoming.method, tagged.target, incoming.authority, b"", preflight)
        self._upload = Upload(incoming.body) if incoming.body else None

    async def run(self) -> None:
        if expects_continue(self._incoming):
            self._responder.inform(100)
        try:
            await self._run_in(await self._find_scope())
        except HttpError as error:
            await self._send(self._explain(error))
        finally:
            if self._upload is not None:
                self._upload.close()

    async def _find_scope(self) -> Scope:
        scopes, scope_id = self._shared.scopes, self._tagged.scope_id
        if scope_id is None and scopes.claims:
            scope_id = scopes.claimant(self._request)  # by its URL, before any wait for the body
        if scope_id is None and scopes.claims and self._upload is not None:
            await self._read_body(SELECTED_BODY)
            scope_id = scopes.claimant(self._request)
        if scopes.get(scope_id or DEFAULT, status=502).reads_body:
            await self._read_body(SELECTED_BODY)
        return scopes.get(scope_id or DEFAULT, status=502)

    async def _read_body(self, size: int) -> None:
        if self._upload is not None:
            self._request.body = await self._upload.wait_for(size)

    async def _run_in(self, scope: Scope) -> None:
        self._scope = scope
        self._exchange = exchange = scope.begin(self._request, self._incoming.headers.items())
        exchange.protocol = self._incoming.protocol
        if self._upload is not None:
            self._upload.on_head = exchange.capture.keep_body
            exchange.capture.keep_body(self._upload.head)
        try:
            await self._apply_request_faults()
            await self._answer()
        except HttpError as error:
            exchange.error = str(error)
            await self._answer_with(self._explain(error), "error")
        except Exception:
            exchange.close("error")
            raise
        finally:
            scope.end(exchange)

    async def _apply_request_faults(self) -> None:
        scope, plan, ruleset = self._scope, self._plan, self._scope.ruleset
        for choice in ruleset.choose_for_request(self._request):
            # A new profile, set during a hang, lets the request go as it is.
            if scope.ruleset is not ruleset or plan.refused or plan.response:
                return
            if not choice.active.spent:
                scope.note(choice.fire(plan, {"method": self._request.method}), self._exchange)
            if plan.hang is not None:
                silence, plan.hang = plan.hang, None
                await scope.steering.hang(silence, choice.active.name, self._exchange)

    async def _answer(self) -> None:
        if self._plan.refused:
            await self._read_body(KEPT_BODY + 1)
            self._exchange.close("fault")
            await self._responder.refuse(SETTLE_MS)
        elif self._plan.response is not None:
            await self._answer_with(self._plan.response, "fault")
        elif self._request.preflight and self._owns_preflight():
            await self._answer_with(_PREFLIGHT_ANSWER, "upstream")
        elif playback := self._find_playback():
            await self._play(playback)
        elif upstream := self._shared.upstreams.serving(self._request.path):
            await self._forward(upstream)
        else:
            asked = f"{self._request.method} {redact_url(self._request.target)[:500]}"
            message = f"no upstream serves {asked}, and no fixture matches it"
            raise HttpError(502, "no_upstream", f"{message}; add --upstream or a fixture")

    def _owns_preflight(self) -> bool:
        """Whether the upstream may never see the announced request, or would not know its tag."""
        asked = self._incoming.headers
        announced = replace(self._request, method=asked["Access-Control-Request-Method"])
        return (
            HEADER.lower() in asked.get("Access-Control-Request-Headers", "").lower()
            or self._scope.fixtures.may_answer(announced)
            or self._scope.ruleset.may_respond(announced)
        )

    def _explain(self, error: HttpError) -> Response:
        """A preflight is let through, so that the page gets to read the error itself."""
        if self._request.preflight:
            return _PREFLIGHT_ANSWER
        body = json.dumps(error.body).encode()
        return Response(error.status, {"Content-Type": "application/json"}, body)

    async def _answer_with(self, response: Response, by: EndedBy) -> None:
        if by != "error":
            await self._read_body(KEPT_BODY + 1)
        self._exchange.status = response.status
        self._exchange.close(by)
        await self._send(response)

    async def _send(self, response: Response) -> None:
        head = self._own_headers(response.headers)
        if response.status not in (204, 304):
            head["Content-Length"] = str(len(response.body))
        self._responder.start(response.status, headers.edit(head, self._plan.response_headers))
        self._responder.write(response.body)
        await self._responder.end()

    def _own_headers(self, given: dict[str, str | None]) -> Headers:
        cors = headers.cors(self._incoming, given | self._plan.response_headers)
        return headers.edit(CIMultiDict({"Cache-Control": "no-store", **cors}), given)

    def _find_playback(self) -> Playback | None:
        seen = headers.edit(self._incoming.headers.copy(), self._plan.request_headers)
        last_event_id = seen.get("Last-Event-ID")
        return self._scope.fixtures.playback(self._request, last_event_id, self._exchange)

    async def _play(self, playback: Playback) -> None:
        fixture = playback.fixture
        content_type = fixture.content_type or FRAMERS[playback.framing].content_type
        given: dict[str, str | None] = {"Content-Type": content_type, **fixture.headers}
        if playback.steps is None:
            await self._answer_with(Response(204, {}, b""), "upstream")
        elif not has_body(self._request.method, fixture.status):
            await self._answer_with(Response(fixture.status, given, b""), "upstream")
        else:
            await self._read_body(KEPT_BODY + 1)
            head = self._own_headers(given | {"Cache-Control": "no-cache"})
            self._start(fixture.status, headers.for_stream(head))
            await self._delivery(playback.framing).run(played(playback))

    async def _forward(self, upstream: Upstream) -> None:
        shared, request = self._shared, self._request
        sent = headers.for_upstream(
            self._incoming, upstream, preserve_host=shared.settings.preserve_host
        )
        headers.edit(sent, self._plan.request_headers)
        body = self._upload.pieces() if self._upload else None
        response = await shared.upstreams.send(upstream, request.method, request.target, sent, body)
        try:
            head = headers.end_to_end(response.headers)
            self._exchange.content_type = head.get("Content-Type")
            self._exchange.content_encoding = head.get("Content-Encoding")
            if "Location" in head:
                upstreams = (upstream, *shared.upstreams.all)
                prefix = self._tagged.prefix
                head["Location"] = headers.point_back(
                    head["Location"], upstreams, request.host, prefix
                )
            if response.status == 101:
                head.update(
                    {"Connection": "Upgrade", "Upgrade": response.headers.get("Upgrade", "")}
                )
                self._start(101, head, response.reason)
                self._exchange.close(await tunnel(self._responder.upgrade(), response))
                await self._responder.end()
            elif framing := self._framing(response):
                self._start(response.status, headers.for_stream(head), response.reason)
                await self._relay(response, framing)
            else:
                self._start(response.status, head, response.reason)
                await self._copy(body_of(response))
        finally:
            response.close()

    def _framing(self, response: aiohttp.ClientResponse) -> FramingName | None:
        if (
            not has_body(self._request.method, response.status)
            or _encoding(response) not in DECODABLE
        ):
            return None
        content_type = response.headers.get("Content-Type", "")
        if response.status >= 300:
            return framing_of(content_type, "")  # an error's JSON is no array of events
        named = self._scope.fixtures.framing_named_for(self._request)
        return named or framing_of(content_type, self._request.path)

    async def _relay(self, response: aiohttp.ClientResponse, framing: FramingName) -> None:
        chunks = body_of(response)
        if (encoding := _encoding(response)) != "identity":
            chunks = inflated(chunks, encoding)
        if (recorder := self._shared.recorder) is not None:
            content_type = response.headers.get("Content-Type", "")
            chunks = recorder.recorded(
                chunks, self._request, framing, response.status, content_type
            )
        await self._delivery(framing).run(chunks)

    def _start(self, status: int, head: Headers, reason: str | None = None) -> None:
        self._exchange.status = status
        self._responder.start(status, headers.edit(head, self._plan.response_headers), reason)

    def _delivery(self, framing: FramingName) -> Delivery:
        if self._upload is not None:
            self._request.body = self._upload.head  # for the selectors of later rules and triggers
        limits, read_ahead = self._shared.settings.limits, self._shared.read_ahead
        return Delivery(
            self._scope, self._exchange, self._request, self._responder, framing, limits, read_ahead
        )

    async def _copy(self, chunks: Chunks) -> None:
        try:
            async with aclosing(chunks):
                async for data in chunks:
                    self._responder.write(data)
                    if self._responder.congested:
                        await self._responder.drained()
        except BrokenSourceError:
            self._exchange.close("error")
            await self._responder.end("abort", SETTLE_MS)
        else:
            self._exchange.close("upstream")
            await self._responder.end()


def _encoding(response: aiohttp.ClientResponse) -> str:
    return response.headers.get("Content-Encoding", "").strip().lower() or "identity"
