"""Asks an upstream, and makes its answer ready for the client: recorded and pointed back."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from sse_chaos.core.codings import CODINGS
from sse_chaos.core.dialects import framing_of
from sse_chaos.core.framing import FramingName
from sse_chaos.core.rules.plan import SETTLE_MS
from sse_chaos.core.rules.selectors import Request
from sse_chaos.server.capture.recording import Recorder
from sse_chaos.server.proxy import headers
from sse_chaos.server.proxy.addressing import keep_cookies
from sse_chaos.server.proxy.answer_writer import AnswerWriter
from sse_chaos.server.proxy.delivery import PlainDelivery
from sse_chaos.server.proxy.redirects import point_back
from sse_chaos.server.settings import Upstream
from sse_chaos.server.transport.messages import Headers, Incoming, Responder, has_body
from sse_chaos.server.transport.round_trip import Outgoing
from sse_chaos.server.transport.source import HttpAnswer, WatchedSource
from sse_chaos.server.transport.upload import Upload
from sse_chaos.server.transport.upstream import Upstreams


class Relay:
    """Takes one request to an upstream, and brings the answer back."""

    def __init__(self, upstreams: Upstreams, incoming: Incoming, upload: Upload | None) -> None:
        self._upstreams = upstreams
        self._incoming = incoming
        self._upload = upload

    async def ask(
        self, upstream: Upstream, target: str, sent: Headers, writer: AnswerWriter
    ) -> HttpAnswer:
        if upstream.mounted:
            target = target.removeprefix(upstream.prefix)
        if target != "*":
            target = upstream.base_path + target
            target = target if target.startswith("/") else "/" + target
        body = self._upload.pieces() if self._upload else None
        request = Outgoing(self._incoming.method, target, sent, body, writer.inform)
        return await self._upstreams.send(upstream, request, self._incoming.connection)

    async def pass_untouched(self, upstream: Upstream, responder: Responder) -> None:
        """For a host that is only let through: the request has no scope, and meets no fault."""
        writer = AnswerWriter(self._incoming, responder, SETTLE_MS)
        sent = headers.passed_on(self._incoming)
        sent.setdefault("Host", upstream.authority)
        answer = await self.ask(upstream, self._incoming.target, sent, writer)
        with closing(answer.body):
            writer.start(answer.status, headers.for_client(answer), answer.reason)
            await PlainDelivery(answer.body, writer).run()
        await writer.finish(answer.trailers)

    def head_for_client(self, answer: HttpAnswer, sender: Upstream | None, prefix: str) -> Headers:
        """`sender` is None for a fixture. `prefix` is the scope's, if the path had one."""
        head = headers.for_client(answer)
        if self._incoming.upstream is not None:
            return head
        if "Location" in head:
            others = self._upstreams.all
            head["Location"] = point_back(head["Location"], sender, others, self._incoming, prefix)
        if "Set-Cookie" in head and sender is not None:
            return keep_cookies(head, self._incoming, sender)
        return head

    def record(
        self,
        recorders: Sequence[Recorder],
        request: Request,
        answer: HttpAnswer,
        sender: Upstream,
        framing: FramingName | None,
    ) -> None:
        """A recording names no scope, so that any scope can play it."""
        url = f"{self._incoming.scheme}://{request.host}{request.target}"
        unscoped = replace(answer, headers=self.head_for_client(answer, sender, ""))
        for recorder in recorders:
            if watcher := recorder.watch(request, url, unscoped, framing):
                answer.body = WatchedSource(answer.body, watcher)


def framing_of_answer(
    answer: HttpAnswer, request: Request, named: FramingName | None
) -> FramingName | None:
    """None unless the answer is a stream that can be read."""
    encoding = headers.encoding_of(answer.headers)
    if not has_body(request.method, answer.status) or encoding not in ("identity", *CODINGS):
        return None
    content_type = answer.headers.get("Content-Type", "")
    if answer.status >= 300:
        return framing_of(content_type, "")  # an error's JSON is no array of events
    return named or framing_of(content_type, request.path)
