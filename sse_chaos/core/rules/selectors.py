"""Which requests and which events a rule or a fixture is about."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import Annotated, Any, Literal, Protocol, TypeVar
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import AfterValidator, Field

from sse_chaos.core.dialects.kinds import NOTHING, Kind
from sse_chaos.core.framing.record import NOT_JSON, Record, parse_json
from sse_chaos.core.redaction import REDACTED
from sse_chaos.core.values import AnyCase, Json, MapOf, Model, OneOrMore, Text, Word

SELECTED_BODY = 1 << 20  # how much of a request's body the selectors see
SELECTED_ITEMS = 1000  # how many items of lists one `*` in a path stands for

Transport = Literal["http", "websocket"]
Direction = Literal["down", "up"]
KindsOf = Callable[[Record], Set[Kind]]

# The work of trying one selector, in the unit of `choosing/chooser.py`.
_TRY_WORK = 64
_TEXT_WORK = 1 / 8  # for each byte that is searched for a text
_ITEMS_WORK = 2  # for each byte of JSON that a `*` may reach


class _Selects(Protocol):
    def selects_request(self, request: "Request") -> bool: ...


S = TypeVar("S", bound=_Selects)


@lru_cache(maxsize=1)
def _body_as_json(body: bytes) -> Any:
    """Parsed JSON takes many times the memory of its text, so only the latest body is kept."""
    return parse_json(body)


@dataclass
class Request:
    """A request as its client wrote it, less a scope prefix."""

    method: str
    target: str  # the path and the query
    host: str = ""
    body: bytes = b""
    preflight: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)  # by name in lower case
    transport: Transport = "http"  # "websocket" if it asks for one
    direction: Direction | None = None  # set if it stands for one of an open socket's streams

    def __post_init__(self) -> None:
        # By the id of a list of selectors: that list, the size of the body then, and its matches.
        self._matches: dict[int, tuple[object, int, list[Any]]] = {}

    def match(self, selectors: Sequence[_Selects]) -> Iterator[None]:
        """Does the work of `matching` ahead, and yields after each selector."""
        size, found = len(self.body), []
        for selector in selectors:
            if selector.selects_request(self):
                found.append(selector)
            yield
        self._matches[id(selectors)] = (selectors, size, found)

    def matching(self, selectors: Sequence[S]) -> list[S]:
        """Those that select this request. They are tried again only if the body has grown."""
        known = self._matches.get(id(selectors))
        if known is None or known[1] != len(self.body):
            return [selector for selector in selectors if selector.selects_request(self)]
        return known[2]

    @property
    def json(self) -> Any:
        """The body as JSON, or NOT_JSON. It is parsed once, however many selectors ask."""
        return _body_as_json(self.body) if self.body else NOT_JSON

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def hostname(self) -> str:
        try:
            return urlsplit(f"//{self.host}").hostname or ""
        except ValueError:
            return ""

    @cached_property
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


def fits(want: Any, value: Any) -> bool:
    """Whether two values of JSON are equal, where a masked secret in `want` stands for any."""
    if isinstance(want, str) and REDACTED in want:
        return value is not None and glob_matches(want.replace(REDACTED, "*"), str(value))
    if isinstance(want, dict) and isinstance(value, dict):
        return want.keys() == value.keys() and all(fits(want[key], value[key]) for key in want)
    if isinstance(want, list) and isinstance(value, list):
        return len(want) == len(value) and all(map(fits, want, value))
    return bool(want == value) and isinstance(want, bool) == isinstance(value, bool)


def url_matches(pattern: str, request: Request) -> bool:
    pattern = pattern.replace(REDACTED, "*")
    anchored = pattern.endswith("$")
    url = request.path if anchored else request.target
    # A pattern for a path must not find its `/chat` in `http://chat:8080`.
    if not pattern.startswith("/"):
        schemes = ("https", "ws", "wss") if request.transport == "websocket" else ("https",)
        # The request is taken to have whichever the pattern names.
        scheme = next((name for name in schemes if pattern.startswith(f"{name}://")), "http")
        url = f"{scheme}://{request.host}{url}"
    glob = f"*{pattern[:-1]}" if anchored else f"*{pattern}*"
    return glob_matches(glob, url) or (not pattern.isascii() and glob_matches(glob, unquote(url)))


def json_matches(wanted: dict[str, Any], value: Any) -> bool:
    """Whether each dotted path leads to its value. With a `*`, any one item may hold it."""
    return all(
        any(_equal(want, found) for found in at_path(value, path)) for path, want in wanted.items()
    )


@lru_cache(maxsize=1024)
def _steps(path: str) -> tuple[tuple[str, int | None], ...]:
    """Each step as a map's key, and as a list's index if it can be one."""
    return tuple(
        (step, int(step) if re.fullmatch(r"-?\d{1,9}", step) else None) for step in path.split(".")
    )


def at_path(value: Any, path: str) -> list[Any]:
    """The values at a dotted path: none if it leads nowhere, and several if it has a `*`."""
    found = [value]
    for key, index in _steps(path):
        below = [item[key] for item in found if isinstance(item, dict) and key in item]
        if key == "*":
            items = chain.from_iterable(item for item in found if isinstance(item, list))
            below += islice(items, SELECTED_ITEMS - len(below))
        elif index is not None:
            lists = (item for item in found if isinstance(item, list))
            below += [item[index] for item in lists if -len(item) <= index < len(item)]
        if not (found := below):
            break
    return found


def _equal(want: Any, value: Any) -> bool:
    return value is not None if want == "*" else fits(want, value)


def _contains(text: str, body: bytes) -> bool:
    if REDACTED in text:
        return fits(REDACTED + text + REDACTED, body.decode(errors="replace"))
    return text.encode() in body


class RequestSelector(Model):
    """The keys that say which requests a rule, a fixture or a framing is about."""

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
    has_headers: MapOf[Text | None] | None = Field(
        None, description="Request headers and their values; `*` is any value, and null is absent."
    )
    body_contains: Text | None = Field(None, description="Text in the body's first 1 MiB.")
    request_json: dict[Text, Json] | None = Field(
        None, description="Dotted paths in the request's JSON body and their values, as in `json`."
    )
    transport: AnyCase[Transport] | None = Field(
        None, description="Stream faults and fixtures reach WebSockets only with `websocket`."
    )

    @property
    def reads_body(self) -> bool:
        return self.body_contains is not None or self.request_json is not None

    def selects_url(self, request: Request) -> bool:
        """The selectors that a preflight can answer for the request that it announces."""
        return (
            self.transport in (None, request.transport)
            and (self.url_pattern is None or url_matches(self.url_pattern, request))
            and (self.method is None or request.method in self.method)
            and (self.hostname is None or glob_matches(self.hostname.lower(), request.hostname))
            and all(
                any(_equal(want, value) for value in request.query.get(key, ()))
                for key, want in (self.query_params or {}).items()
            )
        )

    def selects_request(self, request: Request) -> bool:
        if request.preflight and self.method is None:
            return False
        return (
            self.selects_url(request)
            and all(
                _equal(want, request.headers.get(name.lower()))
                for name, want in (self.has_headers or {}).items()
            )
            and (self.body_contains is None or _contains(self.body_contains, request.body))
            and (not self.request_json or json_matches(self.request_json, request.json))
        )


class EventSelector(Model):
    """The keys that say which events of a stream a rule is about."""

    event_type: OneOrMore[Word] | None = Field(
        None, description="An event's name, a glob or a list. `message` is an unnamed event."
    )
    kind: OneOrMore[AnyCase[Kind]] | None = Field(
        None, description="What the event means in its stream's dialect."
    )
    data_contains: Text | None = Field(None, description="Text in the event's data.")
    json_values: dict[Text, Json] | None = Field(
        None,
        alias="json",
        description="Dotted paths in the data, and their values; `*` is any value but null. As an"
        " index, `-1` is the last item and `*` is any.",
    )

    @cached_property
    def reads_data(self) -> bool:
        return not (self.kind is None and self.data_contains is None and self.json_values is None)

    @cached_property
    def work(self) -> tuple[float, float]:
        """The work of `selects_data`: so much for an event, and so much for each of its bytes."""
        paths = self.json_values or {}
        tries = self.reads_data + sum(path.count(".") + 1 for path in paths)
        searches = _TEXT_WORK * (self.data_contains is not None)
        return _TRY_WORK * tries, searches + _ITEMS_WORK * sum("*" in path for path in paths)

    @property
    def name_work(self) -> int:
        """The work of `selects_name`."""
        return _TRY_WORK * len(self.event_type or [None])

    def selects_name(self, name: str | None) -> bool:
        """`name` is None for a comment."""
        if name is None:
            return self.event_type is None and "comment" in (self.kind or ())
        return self.event_type is None or any(glob_matches(g, name) for g in self.event_type)

    def selects_data(self, record: Record, kinds: Set[Kind]) -> bool:
        return (
            (self.data_contains is None or self.data_contains in record.data)
            and (self.json_values is None or json_matches(self.json_values, record.json))
            and (self.kind is None or not kinds.isdisjoint(self.kind))
        )

    def selects_event(self, record: Record, kinds_of: KindsOf) -> bool:
        return self.selects_name(record.name) and self.selects_data(
            record, NOTHING if self.kind is None else kinds_of(record)
        )


REQUEST_KEYS = frozenset(RequestSelector.model_fields)
EVENT_KEYS = frozenset(EventSelector.model_fields)
