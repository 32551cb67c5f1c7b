"""The answer to a request that the proxy will not act on, and its place among the requests."""

from contextlib import suppress

from sse_chaos.core.rules.selectors import Request
from sse_chaos.server.errors import HttpError
from sse_chaos.server.scopes.registry import DEFAULT, Scopes
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.scopes.tags import read_tags
from sse_chaos.server.transport.messages import Incoming, Responder
from sse_chaos.server.transport.reply import Reply

_CHALLENGE = 'Basic realm="sse-chaos"'


async def refuse(
    scopes: Scopes, error: HttpError, incoming: Incoming, responder: Responder
) -> None:
    """Answers a request that is not valid HTTP."""
    request = Request(incoming.method, read_tags(incoming).target, incoming.authority)
    list_refused(scopes, error, incoming, request)
    await send_error(error, responder)


def list_refused(scopes: Scopes, error: HttpError, incoming: Incoming, shown: Request) -> Scope:
    """Lists the request in the scope that it names, or in `default` if there is none such."""
    scope = scopes.by_id.get(read_tags(incoming).scope_id or DEFAULT) or scopes.by_id[DEFAULT]
    with suppress(HttpError):  # there is no memory for it
        exchange = scope.begin(shown, incoming)
        scope.fail(exchange, error)
        scope.end(exchange)
    return scope


async def send_error(error: HttpError, responder: Responder) -> None:
    reply = Reply.json(error.body, error.status)
    if error.status == 407:
        reply.headers["Proxy-Authenticate"] = _CHALLENGE
    await reply.send(responder)
