"""The control API: finds a call's route, guards it, and gives every failure one shape."""

import errno
import os
from contextlib import closing
from urllib.parse import parse_qsl

from sse_chaos.core.budget import NoRoomError, Reservation
from sse_chaos.core.profile import ProfileError
from sse_chaos.server.control.call import Call, Route
from sse_chaos.server.control.filters import check_keys
from sse_chaos.server.control.guard import check_caller, check_origin
from sse_chaos.server.control.routes import ROUTES
from sse_chaos.server.errors import HttpError, out_of_memory
from sse_chaos.server.pacing import on_this_loop, paced_json
from sse_chaos.server.proxy.headers import cors, is_preflight
from sse_chaos.server.proxy.shared import Shared
from sse_chaos.server.scopes.registry import DEFAULT
from sse_chaos.server.scopes.tags import ROOT, Tagged
from sse_chaos.server.shapes import Mistake
from sse_chaos.server.transport.messages import BadBodyError, Incoming, Responder
from sse_chaos.server.transport.reply import Reply

_ALWAYS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


async def answer(proxy: Shared, request: Incoming, responder: Responder, tagged: Tagged) -> None:
    """Answers a request under `/__chaos`. Raises HttpError to a page that may not read it."""
    if tagged.path != ROOT + "/health":
        check_origin(request, proxy.settings)
    try:
        reply = await _call(proxy, request, responder, tagged)
    except Exception as error:
        reply = Reply.failure(_explained(error))
    reply.headers.update(_ALWAYS | cors(request, {"X-Chaos-Cut": None}))
    await reply.send(responder)


async def _call(proxy: Shared, request: Incoming, responder: Responder, tagged: Tagged) -> Reply:
    if is_preflight(request):
        return Reply(status=204)
    route, parts = _find_route(request.method, tagged.path)
    if not route.public:
        check_caller(request, proxy.settings)
    given = dict(parse_qsl(request.target.partition("?")[2], keep_blank_values=True)[::-1])
    scope_id = given.pop("scope", tagged.scope_id or DEFAULT)
    query, unknown = route.read(given)
    check_keys(route, unknown)
    with closing(Reservation(proxy.scopes.budget, on_this_loop())) as memory:
        call = Call(request, responder, proxy, route, scope_id, parts, query, memory)
        if isinstance(result := await route.handler(call), Reply):
            return result
        body = await paced_json(result, memory)  # a whole log at once would make streams late
        return Reply(body.encode(), "application/json")


def _find_route(method: str, path: str) -> tuple[Route, dict[str, str]]:
    """With the values of its path's {parts}."""
    at_path = {
        route.method: (route, found.groupdict())
        for route in ROUTES
        if (found := route.pattern.fullmatch(path))
    }
    if not at_path:
        raise HttpError(404, "not_found", f"no route is at {path[:200]!r}; see {ROOT}/openapi.json")
    if (chosen := at_path.get("GET" if method == "HEAD" else method)) is None:
        takes = ", ".join(at_path)
        raise HttpError(405, "wrong_method", f"this route takes {takes}", headers={"Allow": takes})
    return chosen


def _explained(error: Exception) -> HttpError:
    """Raises it again if it is neither the caller's mistake nor a shortage."""
    match error:
        case HttpError():
            return error
        case NoRoomError():
            return out_of_memory("this call", "reset the scopes that are done with, or ")
        case ProfileError():
            details: list[Mistake] = [
                {"line": p.line, "key": p.key, "message": p.message} for p in error.problems
            ]
            return HttpError(400, f"bad_{error.source}", str(error), details)
        case BadBodyError():
            return HttpError(400, "bad_request", "the body is not valid HTTP")
        # A first use may open a file, or a library.
        case OSError() | ImportError() if os.strerror(errno.EMFILE) in str(error):
            message = "the proxy has too many open files; raise the limit (ulimit -n)"
            return HttpError(503, "too_many_open_files", message)
    raise error
