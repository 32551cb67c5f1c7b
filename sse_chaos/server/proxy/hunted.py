"""What a hunt adds to a request's way: the observer in its pages, and models' earlier answers."""

from sse_chaos.core.framing import FramingName
from sse_chaos.core.rules.selectors import SELECTED_BODY
from sse_chaos.server.proxy import headers
from sse_chaos.server.proxy.handler import RequestHandler
from sse_chaos.server.proxy.observer import channel, html
from sse_chaos.server.proxy.playback import play
from sse_chaos.server.scopes.model_answers import ModelCall, is_model_call
from sse_chaos.server.scopes.pages import OBSERVER
from sse_chaos.server.settings import Upstream
from sse_chaos.server.transport.messages import Headers, has_body
from sse_chaos.server.transport.source import Generated, HttpAnswer, WatchedSource


class HuntedHandler(RequestHandler):
    """Answers a request that came while an overlay was in force."""

    async def run(self) -> None:
        scopes, incoming = self._shared.scopes, self._incoming
        if scopes.pages and self._request.path == OBSERVER and not incoming.untouched:
            await channel.serve(scopes.pages, scopes, incoming, self._responder)
        else:
            await super().run()

    async def _fetch(
        self, upstream: Upstream, sent: Headers
    ) -> tuple[HttpAnswer, FramingName | None]:
        if html.asks_for_page(self._incoming):  # the browser's own copy has no observer
            headers.edit(sent, {"If-None-Match": None, "If-Modified-Since": None})
        call = await self._model_call(upstream)
        if call and (kept := call.kept):
            body = Generated(play(kept.steps, "clean"))
            answer = HttpAnswer(kept.status, kept.headers.copy(), body)
            return answer, self._open(answer)
        answer, framing = await super()._fetch(upstream, sent)
        if call:
            answer.body = WatchedSource(answer.body, call.watch(answer, framing))
        return answer, framing

    async def _model_call(self, upstream: Upstream) -> ModelCall | None:
        """None unless the hunt keeps models' answers, and all of the request's body is known."""
        scopes = self._shared.scopes
        if (calls := scopes.model_calls) is None or not is_model_call(self._request):
            return None
        if len(await self._read_body(SELECTED_BODY)) >= SELECTED_BODY:
            return None
        return calls.call(upstream.url, self._request, scopes.budget)

    async def _deliver(
        self, answer: HttpAnswer, head: Headers, framing: FramingName | None
    ) -> None:
        if html.asks_for_page(self._incoming) and has_body(self._request.method, answer.status):
            html.add_observer(answer, head, self._decoded)
        await super()._deliver(answer, head, framing)
