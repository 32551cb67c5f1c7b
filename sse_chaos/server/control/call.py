"""One call to the control API, and the declaration of a route."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sse_chaos.core.profile import ProfileError, document
from sse_chaos.core.values import MAX_MS, camel
from sse_chaos.server.errors import HttpError
from sse_chaos.server.scopes.registry import Scopes
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.settings import Settings
from sse_chaos.server.transport.messages import Incoming, Responder, expects_continue

T = TypeVar("T")

_MOST = 1 << 53
_SMALL_BODY = 16 << 10


@dataclass(frozen=True)
class Parameter:
    type: str  # as JSON Schema names it
    description: str
    least: int = 0
    most: int = _MOST

    def read(self, name: str, value: Any) -> Any:
        text = str(value)
        if self.type == "string" and isinstance(value, str):
            return text
        if self.type == "boolean" and text.lower() in ("true", "false", "1", "0"):
            return text.lower() in ("true", "1")
        is_number = text.isascii() and text.isdecimal() and len(text) < 20
        if self.type == "integer" and is_number and self.least <= int(text) <= self.most:
            return int(text)
        wanted = {
            "string": "text",
            "boolean": "true or false",
            "integer": f"a whole number from {self.least:,} to {self.most:,}",
        }[self.type]
        raise HttpError(400, "bad_request", f"{name} should be {wanted}, not {text[:100]!r}")


def wait_ms(what: str) -> Parameter:
    return Parameter("integer", f"How long to wait for {what}. Default 0.", most=MAX_MS)


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Callable[["Call"], Awaitable[Any]]  # returns a response, or data to send as JSON
    answer: str  # a schema's name in the OpenAPI document, or a media type
    parameters: dict[str, Parameter] = field(default_factory=dict)
    body: str | None = None  # a schema's name
    scoped: bool = True
    public: bool = False  # it holds nothing of any test's, and needs no token


@dataclass
class Call:
    request: Incoming
    responder: Responder
    settings: Settings
    scopes: Scopes
    route: Route
    scope_id: str
    path: dict[str, str]  # the values of the path's {parts}
    values: dict[str, Any] = field(default_factory=dict)  # of the route's parameters

    @property
    def scope(self) -> Scope:
        return self.scopes.get(self.scope_id)

    def take_parameters(self, given: dict[str, Any]) -> dict[str, Any]:
        """Reads the route's parameters into `values`, and returns the other keys."""
        others = {}
        for key, value in given.items():
            name = camel(key)
            if name not in self.route.parameters:
                others[key] = value
            elif value is not None:
                self.values[name] = self.route.parameters[name].read(name, value)
        return others

    async def body(self) -> bytes:
        request, limit = self.request, self.settings.limits.profile_size
        body = bytearray()
        too_large = int(request.headers.get("Content-Length", 0)) > limit
        if not too_large and expects_continue(request):
            self.responder.inform(100)
        while not too_large and request.body and (data := await request.body.read()):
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
        """A body of JSON or YAML keys, less those that are the route's parameters."""
        limits = self.settings.limits.profile
        given = await self.parsed(lambda body: document.read(document.decode(body), limits))
        if not isinstance(given, dict | None):
            raise HttpError(400, "bad_request", "the body should be a JSON object")
        return self.take_parameters(given or {})
