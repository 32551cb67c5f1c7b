"""One call to the control API, and the declaration of a route."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from sse_chaos.core.budget import Reservation
from sse_chaos.core.profile import ProfileError, document
from sse_chaos.core.profile.problems import problems_of
from sse_chaos.core.values import camel
from sse_chaos.server.capture.exchange import UP, Exchange
from sse_chaos.server.control.queries import Query
from sse_chaos.server.errors import HttpError
from sse_chaos.server.proxy.shared import Shared
from sse_chaos.server.scopes.registry import Scopes
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.scopes.tags import ROOT
from sse_chaos.server.transport.messages import Incoming, Responder, expects_continue
from sse_chaos.server.transport.reply import Reply

T = TypeVar("T")
Q_co = TypeVar("Q_co", bound=Query, covariant=True)

_SMALL_BODY = 16 << 10
_COPIES = 3  # of a body: as it came, as text, and while it is checked


@dataclass(frozen=True)
class Route:
    """A handler returns one of the API's shapes, or a `Reply` of the route's `media_type`."""

    method: str
    path: str
    handler: Callable[["Call[Any]"], Awaitable[Reply | Mapping[str, Any]]]
    query: type[Query] = Query
    media_type: str | None = None
    body: str | None = None  # a schema's name in the OpenAPI document
    scoped: bool = True
    public: bool = False  # it holds nothing of any test's, and needs no token

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^/]+)", re.escape(ROOT + self.path)))

    @property
    def parameters(self) -> list[str]:
        return [camel(name) for name in self.query.model_fields]

    def read(self, given: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Splits keys into the route's query and the rest."""
        names = self.parameters
        own = {key: value for key, value in given.items() if key in names}
        rest = {key: value for key, value in given.items() if key not in names}
        try:
            query = self.query.model_validate({k: v for k, v in own.items() if v is not None})
        except ValidationError as error:
            problem = problems_of(error)[0]
            value = str(own.get(problem.key))[:100]
            message = f"{problem.key} {problem.message}, not {value!r}"
            raise HttpError(400, "bad_request", message) from None
        return query, rest


@dataclass
class Call(Generic[Q_co]):
    """What a route's handler is given."""

    request: Incoming
    responder: Responder
    proxy: Shared
    route: Route
    scope_id: str
    path: dict[str, str]  # the values of the path's {parts}
    query: Q_co
    memory: Reservation  # for its body, its work and its answer

    @property
    def scopes(self) -> Scopes:
        return self.proxy.scopes

    @property
    def scope(self) -> Scope:
        return self.scopes.get(self.scope_id)

    def exchange(self, request_id: str) -> Exchange:
        exchange = self.scope.exchanges.get(request_id.removesuffix(UP))
        if exchange is not None and request_id.endswith(UP):
            exchange = exchange.up
        if exchange is None:
            message = f"scope {self.scope_id!r} has no request {request_id[:100]!r}"
            raise HttpError(404, "unknown_request", message)
        return exchange

    async def body(self) -> bytes:
        request, limit = self.request, self.proxy.settings.limits.profile.size
        body = bytearray()
        too_large = int(request.headers.get("Content-Length", 0)) > limit
        if not too_large and expects_continue(request):
            self.responder.inform(100)
        while not too_large and request.body and (data := await request.body.read()):
            self.memory.add(_COPIES * len(data))
            body += data
            too_large = len(body) > limit
        if too_large:
            raise ProfileError(f"larger than the limit of {limit:,} bytes")
        return bytes(body)

    async def parsed(self, parse: Callable[[bytes], T]) -> T:
        """A body that is large, or may be with its aliases, is parsed off the event loop."""
        body = await self.body()
        if len(body) < _SMALL_BODY and b"&" not in body:
            return parse(body)
        return await asyncio.to_thread(parse, body)

    async def options(self) -> dict[str, Any]:
        """Reads a body of JSON or YAML keys. Parameters go into `query`; the rest are returned."""
        limits = self.proxy.settings.limits.profile
        given = await self.parsed(
            lambda body: document.read(document.decode(body), limits, self.memory)
        )
        if not isinstance(given, dict | None):
            raise HttpError(400, "bad_request", "the body should be a JSON object")
        in_body, rest = self.route.read(given or {})
        self.query = self.query.model_copy(update=in_body.model_dump(exclude_unset=True))
        return rest
