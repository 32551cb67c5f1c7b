"""One request on its way through the proxy, as each step of that way needs to know it."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial

from sse_chaos.core.budget import Share, Use
from sse_chaos.core.framing import FramingName
from sse_chaos.core.rules.selectors import Request
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.proxy import headers
from sse_chaos.server.proxy.answer_writer import AnswerWriter
from sse_chaos.server.proxy.delivery import abort_for_memory
from sse_chaos.server.proxy.request_faults import RequestFaults
from sse_chaos.server.proxy.shared import Shared
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.scopes.tags import Tagged
from sse_chaos.server.transport.messages import Headers, Incoming, Responder, has_body
from sse_chaos.server.transport.played_socket import PlayedServer
from sse_chaos.server.transport.source import Chunks, Generated, HttpAnswer, Source
from sse_chaos.server.transport.transcoding import Decoded
from sse_chaos.server.transport.upload import Upload

HeaderPairs = Iterable[tuple[str, str | None]]  # None removes one of the proxy's own headers


class Transit:
    """A request that is not for the control API. `cleanup` frees all that it holds."""

    # These three are set once its scope has been found.
    scope: Scope
    exchange: Exchange
    writer: AnswerWriter

    def __init__(
        self, shared: Shared, incoming: Incoming, responder: Responder, tagged: Tagged
    ) -> None:
        self.shared = shared
        self.incoming = incoming
        self.responder = responder
        self.tagged = tagged
        self.request = Request(
            incoming.method,
            tagged.target,
            incoming.authority,
            preflight=headers.is_preflight(incoming),
            headers=headers.by_name(incoming.headers),
            transport="websocket" if headers.wants_websocket(incoming) else "http",
        )
        self.faults = RequestFaults()
        self.cleanup = ExitStack()
        self.upload: Upload | None = None
        if incoming.body:
            encoding = headers.encoding_of(incoming.headers)
            self.upload = Upload(incoming.body, encoding, shared.scopes.budget)
            self.cleanup.callback(self.upload.close)

    async def read_body(self, size: int) -> bytes:
        """Waits until the request has so much of its body, or all of it."""
        if self.upload is not None:
            self.request.body = await self.upload.wait_for(size)
        return self.request.body

    def decoded(self, body: Source, encoding: str) -> Decoded:
        give_up = partial(abort_for_memory, self.scope, self.exchange, self.writer)
        return Decoded(body, encoding, Share(self.scope.budget, Use.NEEDED, give_up))

    def own_answer(
        self,
        status: int,
        given: HeaderPairs,
        body: bytes | Chunks,
        framing: FramingName | None = None,
    ) -> HttpAnswer:
        """An answer that no upstream made."""
        given = list(given)
        cors = headers.cors(self.incoming, dict(given) | self.faults.plan.response_headers)
        head = Headers({"Cache-Control": "no-store", **cors})
        headers.edit(head, {name: None for name, _ in given})
        head.extend([(name, value) for name, value in given if value is not None])
        head.popall("Content-Length", None)
        if isinstance(body, bytes) and status not in (204, 304):
            head["Content-Length"] = str(len(body))
        if status == 101 and not isinstance(body, bytes):
            return HttpAnswer(status, head, PlayedServer(body))
        if not has_body(self.request.method, status):
            return HttpAnswer(status, head, Generated(b""))
        return HttpAnswer(status, head, Generated(body), framing=framing)
