"""Which requests and which events a rule or a fixture is about."""

from collections.abc import Callable, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import AfterValidator, Field

from sse_chaos.core.dialects import Kind
from sse_chaos.core.framing.record import NOT_JSON, Record, parse_json
from sse_chaos.core.values import Json, MapOf, Model, OneOrMore, Text, Word, any_case

SELECTED_BODY = 1 << 20  # how much of a request's body the selectors see

KindsOf = Callable[[Record], Set[Kind]]


@dataclass
class Request:
    """A request as its client wrote it, less a scope prefix."""

    method: str
    target: str  # the path and the query
    host: str = ""
    body: bytes = b""
    preflight: bool = False

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def hostname(self) -> str:
        try:
            return urlsplit(f"//{self.host}").hostname or ""
        except ValueError:
            return ""

    @property
    def query(self) -> dict[str, list[str]]:
        return parse_qs(self.target.partition("?")[2], keep_blank_values=True)


def glob_matches(pattern: str, text: str) -> bool:
    """Whether the whole text fits, where `*` is any run of characters. Never backtracks."""
    first, *rest = pattern.split("*")
    if not rest:
        return text == pattern
    if not text.startswith(first):
        return False
    start = len(first)
    for part in rest[:-1]:
        found = text.find(part, start)
        if found < 0:
            return False
        start = found + len(part)
    return text.endswith(rest[-1], start)


def url_matches(pattern: str, request: Request) -> bool:
    anchored = pattern.endswith("$")
    url = request.path if anchored else request.target
    # A pattern for a path must not find its `/chat` in `http://chat:8080`.
    if not pattern.startswith("/"):
        url = f"http://{request.host}{url}"
    glob = f"*{pattern[:-1]}" if anchored else f"*{pattern}*"
    return glob_matches(glob, url) or (not pattern.isascii() and glob_matches(glob, unquote(url)))


def json_matches(wanted: dict[str, Any], value: Any) -> bool:
    return all(_equal(want, _at_path(value, path)) for path, want in wanted.items())


def _at_path(value: Any, path: str) -> Any:
    for step in path.split("."):
        if isinstance(value, dict):
            value = value.get(step, NOT_JSON)
        elif isinstance(value, list) and step.isdecimal() and len(step) < 10:
            value = value[int(step)] if int(step) < len(value) else NOT_JSON
        else:
            return NOT_JSON
    return value


def _equal(want: Any, value: Any) -> bool:
    if want == "*":
        return value is not None and value is not NOT_JSON
    return bool(want == value) and isinstance(want, bool) == isinstance(value, bool)


class RequestSelector(Model):
    url_pattern: Text | None = Field(
        None,
        description="Part of the URL. `*` is any run of characters; a final `$` ends the path.",
    )
    method: OneOrMore[Annotated[Word, AfterValidator(str.upper)]] | None = None
    hostname: Word | None = Field(
        None, description="The host that the client asked for, or a glob."
    )
    query_params: MapOf[Text] | None = Field(
        None, description="Query keys and their values; `*` is any value."
    )
    body_contains: Text | None = Field(None, description="Text in the body's first 1 MiB.")
    request_json: dict[Text, Json] | None = Field(
        None, description="Dotted paths in the request's JSON body, and their values."
    )

    @property
    def reads_body(self) -> bool:
        return self.body_contains is not None or self.request_json is not None

    def selects_url(self, request: Request) -> bool:
        """The selectors that a preflight can answer for the request that it announces."""
        return (
            (self.url_pattern is None or url_matches(self.url_pattern, request))
            and (self.method is None or request.method in self.method)
            and (self.hostname is None or glob_matches(self.hostname.lower(), request.hostname))
            and all(
                any(want in ("*", value) for value in request.query.get(key, ()))
                for key, want in (self.query_params or {}).items()
            )
        )

    def selects_request(self, request: Request) -> bool:
        if request.preflight and self.method is None:
            return False
        return (
            self.selects_url(request)
            and (self.body_contains is None or self.body_contains.encode() in request.body)
            and (not self.request_json or json_matches(self.request_json, parse_json(request.body)))
        )


class EventSelector(Model):
    event_type: OneOrMore[Word] | None = Field(
        None, description="An event's name, a glob or a list. `message` is an unnamed event."
    )
    kind: OneOrMore[Annotated[Kind, any_case(Kind)]] | None = Field(
        None, description="What the event means in its stream's dialect."
    )
    data_contains: Text | None = Field(None, description="Text in the event's data.")
    json_values: dict[Text, Json] | None = Field(
        None,
        alias="json",
        description="Dotted paths in the data, and their values; `*` is any value but null.",
    )

    @cached_property
    def reads_data(self) -> bool:
        return not (self.kind is None and self.data_contains is None and self.json_values is None)

    def selects_name(self, name: str | None) -> bool:
        """`name` is None for a comment."""
        if name is None:
            return self.event_type is None and "comment" in (self.kind or ())
        return self.event_type is None or any(glob_matches(g, name) for g in self.event_type)

    def selects_data(self, record: Record, kinds_of: KindsOf) -> bool:
        return (
            (self.data_contains is None or self.data_contains in record.data)
            and (self.json_values is None or json_matches(self.json_values, record.json))
            and (self.kind is None or not kinds_of(record).isdisjoint(self.kind))
        )

    def selects_event(self, record: Record, kinds_of: KindsOf) -> bool:
        return self.selects_name(record.name) and self.selects_data(record, kinds_of)


REQUEST_KEYS = frozenset(RequestSelector.model_fields)
EVENT_KEYS = frozenset(EventSelector.model_fields)
