"""Asks an upstream, and makes its answer ready for the client: recorded and pointed back."""

from contextlib import closing
from dataclasses import replace

from sse_chaos.core.codings import CODINGS
from sse_chaos.core.dialects import framing_of
from sse_chaos.core.rules.plan import SETTLE_MS
from sse_chaos.server.proxy import headers
from sse_chaos.server.proxy.addressing import keep_cookies
from sse_chaos.server.proxy.answer_writer import AnswerWriter
from sse_chaos.server.proxy.delivery import PlainDelivery
from sse_chaos.server.proxy.redirects import point_back
from sse_chaos.server.proxy.transit import Transit
from sse_chaos.server.settings import Upstream
from sse_chaos.server.transport.messages import Headers, has_body
from sse_chaos.server.transport.round_trip import Outgoing
from sse_chaos.server.transport.source import HttpAnswer, WatchedSource
from sse_chaos.server.transport.transcoding import Reencoded


async def ask(transit: Transit, upstream: Upstream, sent: Headers) -> HttpAnswer:
    incoming, target = transit.incoming, transit.request.target
    if upstream.mounted:
        target = target.removeprefix(upstream.prefix)
    if target != "*":
        target = upstream.base_path + target
        target = target if target.startswith("/") else "/" + target
    body = transit.upload.pieces() if transit.upload else None
    request = Outgoing(incoming.method, target, sent, body, transit.writer.inform)
    return await transit.shared.upstreams.send(upstream, request, incoming.connection)


async def pass_untouched(transit: Transit, upstream: Upstream) -> None:
    """For a host that is only let through: the request has no scope, and meets no fault."""
    writer = transit.writer = AnswerWriter(transit.incoming, transit.responder, SETTLE_MS)
    sent = headers.passed_on(transit.incoming)
    sent.setdefault("Host", upstream.authority)
    answer = await ask(transit, upstream, sent)
    with closing(answer.body):
        writer.start(answer.status, headers.for_client(answer), answer.reason)
        await PlainDelivery(answer.body, writer).run()
    await writer.finish(answer.trailers)


def open_stream(transit: Transit, answer: HttpAnswer) -> HttpAnswer:
    """If the answer is a stream that can be read, gives it its framing, and has it decoded.

    The client gets it in the same coding, unless a fault gives it another.
    """
    request, exchange, writer = transit.request, transit.exchange, transit.writer
    exchange.content_type = answer.headers.get("Content-Type")
    exchange.content_encoding = answer.headers.get("Content-Encoding")
    media, encoding = exchange.content_type or "", headers.encoding_of(answer.headers)
    named = transit.scope.fixtures.framing_named_for(request)  # the profile may be new by now
    is_readable = has_body(request.method, answer.status) and encoding in ("identity", *CODINGS)
    if named == "none" or not is_readable:
        return answer
    if answer.status >= 300:
        answer.framing = framing_of(media, "")  # an error's JSON is no array of events
    else:
        answer.framing = named or framing_of(media, request.path)
    if answer.framing is not None and encoding != "identity":
        answer.body = decoded = transit.decoded(answer.body, encoding)
        if not writer.recodes:
            writer.body = Reencoded(writer.responder, decoded, lambda: exchange.faults_applied)
            transit.cleanup.callback(writer.body.close)
    return answer


def record(transit: Transit, answer: HttpAnswer, sender: Upstream) -> None:
    """A recording names no scope, so that any scope can play it."""
    if answer.status == 101:
        return
    request = transit.request
    for recorder in transit.shared.recorders:
        url = f"{transit.incoming.scheme}://{request.host}{request.target}"
        unscoped = for_client(transit, answer, sender, "")
        if watcher := recorder.watch(request, url, unscoped, answer.framing):
            answer.body = WatchedSource(answer.body, watcher)


def for_client(
    transit: Transit, answer: HttpAnswer, sender: Upstream | None, prefix: str
) -> HttpAnswer:
    """`sender` is None for a fixture. `prefix` is the scope's, if the path had one."""
    incoming, head = transit.incoming, headers.for_client(answer)
    if incoming.upstream is None and "Location" in head:
        others = transit.shared.upstreams.all
        head["Location"] = point_back(head["Location"], sender, others, incoming, prefix)
    if incoming.upstream is None and "Set-Cookie" in head and sender is not None:
        head = keep_cookies(head, incoming, sender)
    return replace(answer, headers=head)
