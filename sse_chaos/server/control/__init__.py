"""The control API: finds a call's route, guards it, and gives every failure one shape."""

import errno
import os
import re
from contextlib import closing
from urllib.parse import parse_qsl

from sse_chaos.core.budget import NoRoomError, Reservation
from sse_chaos.core.profile import ProfileError
from sse_chaos.server.control.call import Call, Route, Services
from sse_chaos.server.control.filters import check_keys
from sse_chaos.server.control.guard import check_caller, check_origin
from sse_chaos.server.control.routes import ROUTES
from sse_chaos.server.errors import HttpError, out_of_memory
from sse_chaos.server.pacing import on_this_loop, paced_json
from sse_chaos.server.proxy.headers import cors, is_preflight
from sse_chaos.server.scopes.registry import DEFAULT
from sse_chaos.server.scopes.tags import ROOT, Tagged
from sse_chaos.server.shapes import Mistake
from sse_chaos.server.transport.messages import BadBodyError, Incoming, Responder
from sse_chaos.server.transport.reply import Reply

_ALWAYS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def _pattern(route: Route) -> re.Pattern[str]:
    return re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^/]+)", re.escape(ROOT + route.path)))


def _failure(error: HttpError) -> Reply:
    return Reply.json(error.body, error.status)


class Control:
    """Answers the requests under `/__chaos`."""

    def __init__(self, services: Services) -> None:
        self._settings = services.settings
        self._services = services
        self._routes = [(_pattern(route), route) for route in ROUTES]

    async def elsewhere(self, responder: Responder) -> None:
        error = HttpError(404, "not_found", "the control API is on the --control-port")
        await _failure(error).send(responder)

    async def handle(self, request: Incoming, responder: Responder, tagged: Tagged) -> None:
        await (await self._reply(request, responder, tagged)).send(responder)

    async def _reply(self, request: Incoming, responder: Responder, tagged: Tagged) -> Reply:
        path = tagged.target.partition("?")[0]
        try:
            if path != ROOT + "/health":
                check_origin(request, self._settings)
        except HttpError as error:
            return _failure(error)
        try:
            response = await self._answer(request, responder, path, tagged.scope_id or DEFAULT)
        except HttpError as error:
            response = _failure(error)
        except NoRoomError:
            response = _failure(
                out_of_memory("this call", "reset the scopes that are done with, or ")
            )
        except ProfileError as error:
            details: list[Mistake] = [
                {"line": p.line, "key": p.key, "message": p.message} for p in error.problems
            ]
            response = _failure(HttpError(400, f"bad_{error.source}", str(error), details))
        except BadBodyError:
            response = _failure(HttpError(400, "bad_request", "the body is not valid HTTP"))
        except (OSError, ImportError) as error:  # a first use may open a file, or a library
            if os.strerror(errno.EMFILE) not in str(error):
                raise
            message = "the proxy has too many open files; raise the limit (ulimit -n)"
            response = _failure(HttpError(503, "too_many_open_files", message))
        response.headers.update(_ALWAYS | cors(request, {"X-Chaos-Cut": None}))
        return response

    async def _answer(self, request: Incoming, responder: Responder, path: str, tag: str) -> Reply:
        if is_preflight(request):
            return Reply(status=204)
        at_path = {
            route.method: (route, found)
            for pattern, route in self._routes
            if (found := pattern.fullmatch(path))
        }
        if not at_path:
            message = f"no route is at {path[:200]!r}; see {ROOT}/openapi.json"
            raise HttpError(404, "not_found", message)
        method = "GET" if request.method == "HEAD" else request.method
        if method not in at_path:
            allowed = ", ".join(at_path)
            response = _failure(HttpError(405, "wrong_method", f"this route takes {allowed}"))
            response.headers["Allow"] = allowed
            return response
        route, found = at_path[method]
        if not route.public:
            check_caller(request, self._settings)
        given = dict(parse_qsl(request.target.partition("?")[2], keep_blank_values=True)[::-1])
        scope_id = given.pop("scope", tag)
        query, unknown = route.read(given)
        check_keys(route, unknown)
        with closing(Reservation(self._services.scopes.budget, on_this_loop())) as memory:
            parts = found.groupdict()
            call = Call(request, responder, self._services, route, scope_id, parts, query, memory)
            answer = await route.handler(call)
            if isinstance(answer, Reply):
                return answer
            body = await paced_json(answer, memory)  # a whole log at once would make streams late
            return Reply(body.encode(), "application/json")
