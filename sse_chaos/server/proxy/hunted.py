"""What a hunt adds to a request's way: the observer in its pages, and models' earlier answers."""

from sse_chaos.core.rules.selectors import SELECTED_BODY
from sse_chaos.server.proxy import headers, relay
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
        scopes, incoming = self.shared.scopes, self.incoming
        if scopes.overlay and self.request.path == OBSERVER and not incoming.untouched:
            with self.cleanup:
                await channel.serve(scopes.overlay.pages, scopes, incoming, self.responder)
        else:
            await super().run()

    async def fetch(self, upstream: Upstream, sent: Headers) -> HttpAnswer:
        if html.asks_for_page(self.incoming):  # the browser's own copy has no observer
            headers.edit(sent, {"If-None-Match": None, "If-Modified-Since": None})
            self.faults.edit_request(sent)  # a fault may set either
        call = await self._model_call(upstream)
        if call and (kept := call.kept):
            body = Generated(play(kept.steps, "clean"))
            return relay.open_stream(self, HttpAnswer(kept.status, kept.headers.copy(), body))
        answer = await super().fetch(upstream, sent)
        if call:
            answer.body = WatchedSource(answer.body, call.watch(answer, answer.framing))
        return answer

    async def deliver(self, answer: HttpAnswer) -> None:
        if html.asks_for_page(self.incoming) and has_body(self.request.method, answer.status):
            html.add_observer(answer, answer.headers, self.decoded)
        await super().deliver(answer)

    async def _model_call(self, upstream: Upstream) -> ModelCall | None:
        """None unless the hunt keeps models' answers, and all of the request's body is known."""
        scopes = self.shared.scopes
        calls = scopes.overlay and scopes.overlay.model_calls
        if not calls or not is_model_call(self.request):
            return None
        if len(await self.read_body(SELECTED_BODY)) >= SELECTED_BODY:
            return None
        return calls.call(upstream.url, self.request, scopes.budget)
