"""What every dialect offers: reading its protocol's events, and writing its errors."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.framing import FramingName
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

ErrorName = Literal["overloaded", "rate-limit", "server"]
Fields = Mapping[str, Any]

ERROR_OF_STATUS: dict[int, ErrorName] = {429: "rate-limit", 503: "overloaded", 529: "overloaded"}
_STATUS_OF_ERROR: dict[ErrorName, int] = {"overloaded": 503, "rate-limit": 429, "server": 500}
_ERROR_TEXT: dict[ErrorName, str] = {
    "overloaded": "The model is overloaded. Try again later.",
    "rate-limit": "The rate limit was reached. Try again later.",
    "server": "The server had an error.",
}
# What apps commonly call their events.
_COMMON_NAMES: dict[str, k.Kinds] = {
    **dict.fromkeys(("token", "text", "delta", "chunk", "content", "text_delta"), k.TEXT),
    **dict.fromkeys(("reasoning", "thinking", "thought", "reasoning_delta"), k.REASONING),
    "tool_call": k.WHOLE_CALL,
    "tool_call_start": k.CALL_START,
    "tool_call_delta": k.CALL_DELTA,
    "tool_call_done": k.CALL_DONE,
    "usage": k.USAGE,
    **dict.fromkeys(("done", "end", "stream_end", "complete", "completed"), k.DONE),
    "finish": k.DONE | k.FINISH,
    **dict.fromkeys(("error", "apperror"), k.ERROR),
    **dict.fromkeys(("ping", "heartbeat", "keepalive", "keep_alive"), k.PING),
}
_NO_FIELDS: Fields = {}


class StreamError(NamedTuple):
    """An error to send inside a stream, with its place there, which some protocols' errors fit."""

    name: ErrorName
    framing: FramingName = "sse"
    request: Fields = _NO_FIELDS  # the request's JSON body
    event: Fields = _NO_FIELDS  # the JSON of the event at that place, or of the last one before it
    replaces_event: bool = False  # that event is never sent

    @property
    def text(self) -> str:
        return _ERROR_TEXT[self.name]

    @property
    def status(self) -> int:
        """The one that it would have had before the stream began."""
        return _STATUS_OF_ERROR[self.name]


class FixedReply(NamedTuple):
    """A server's answer to a request that is not the one for the stream."""

    to: Fields  # a rule's request selectors
    status: int
    body: Any = None  # sent as JSON


class Dialect(ABC):
    """One protocol. An instance reads one stream, since some events need the ones before them.

    Every method takes data of any shape without raising.
    """

    name: ClassVar[str]
    # The key under which an event's JSON says what it is, and whether its `event` field does too.
    type_key: ClassVar[str] = "type"
    names_events: ClassVar[bool] = False
    # An event's kinds come from its type, from each dotted path at which it holds anything, from
    # `other_kinds`, and with `common_names` from `kinds_by_name` too.
    types: ClassVar[Mapping[str, k.Kinds]] = {}
    paths: ClassVar[Mapping[str, k.Kinds]] = {}
    common_names: ClassVar[bool] = False
    # How JSON strings start, one of which is in any event that `recognises` accepts. Every stream
    # is searched for them, so that other events need not be parsed: choose rare ones.
    marks: ClassVar[tuple[str, ...]] = ()
    # A response of plain JSON is a stream, an array of events, at paths that end so.
    array_paths: ClassVar[tuple[str, ...]] = ()
    # How the paths end at which a provider's model answers. None for a protocol of apps.
    model_paths: ClassVar[tuple[str, ...]] = ()
    # A framing that is this protocol's alone. Its streams need no event to show the dialect.
    own_framing: ClassVar[FramingName | None] = None
    # Response headers, in lower case, that a client cannot go on without. A recording keeps them
    # whatever their names suggest, so none may be a credential.
    session_headers: ClassVar[tuple[str, ...]] = ()
    # True if it is spoken only on WebSockets, where `check` plays nothing.
    on_sockets: ClassVar[bool] = False
    # The code with which a server closes its socket after an error, whose text is the reason.
    error_close_code: ClassVar[int | None] = None
    # True if servers follow an in-stream error with the usual terminal event.
    ends_after_error: ClassVar[bool] = False
    # The response headers that its clients need on a stream.
    headers: ClassVar[dict[str, str]] = {}
    # The JSON-RPC method that `fixed_answer` answers, if any.
    fixed_method: ClassVar[str] = ""

    def __init__(self, first: Fields = _NO_FIELDS) -> None:
        self.first = first  # the JSON of the event that showed the dialect
        self._paths = [(path.split("."), kinds) for path, kinds in self.paths.items()]

    @abstractmethod
    def recognises(self, event: Record, data: Fields) -> bool:
        """Whether the event shows that its stream is in this dialect. `data` is its JSON object."""

    def recognises_request(self, body: Fields) -> bool:
        """Whether a request's JSON shows the dialect of its answer, before any event does."""
        return False

    def kinds(self, event: Record) -> k.Kinds:
        """What the event means; empty if nothing known.

        Ask of every event, in order: the end of a tool call may be known only by its start.
        """
        data = as_map(event.json)
        name = as_text(data.get(self.type_key)) or event.name or ""
        kinds = self.types.get(name, k.NOTHING) | self.other_kinds(name, data)
        for steps, more in self._paths:
            if steps[0] in data and at(data, *steps):
                kinds |= more
        return kinds | kinds_by_name(event) if self.common_names else kinds

    def other_kinds(self, name: str, data: Fields) -> k.Kinds:
        """What no table can say of an event of this type."""
        return k.NOTHING

    def event(self, name: str, /, **fields: Any) -> Message:
        """An event of this type, as the protocol spells one."""
        data = {self.type_key: name, **fields}
        return Message(event=name, data=data) if self.names_events else Message(data=data)

    @abstractmethod
    def error(self, error: StreamError) -> list[Message]:
        """How the protocol reports an error in the middle of a stream."""

    def failed_result(self, error: StreamError) -> list[Message]:
        """The same error as an ordinary result that says it failed; empty if there is no such."""
        return []

    def fixed_answer(self, text: str, call_id: int = 1) -> list[Message] | None:
        """A stream of this text for `check`, which needs the same events for every request.

        None if an `llm` fixture gives that already. `call_id` is the JSON-RPC request's id.
        """
        return None

    def fixed_replies(self, call_ids: Sequence[int]) -> list[FixedReply]:
        """What else a whole client asks of a server, before and after `fixed_answer`."""
        return []


def kinds_by_name(event: Record) -> k.Kinds:
    """What the event's name suggests, or with none its data's `type`."""
    name = event.name if event.name and event.name != "message" else _name_in_data(event)
    return _COMMON_NAMES.get(name.lower().replace("-", "_"), k.NOTHING)


def _name_in_data(event: Record) -> str:
    data = event.json
    if not isinstance(data, dict):
        return "done" if event.data.strip() == "[DONE]" else ""
    if name := as_text(data.get("type")) or as_text(data.get("event")):
        return name
    if data.get("error"):
        return "error"
    return "done" if data.get("done") is True else ""


def status_text(status: int) -> str:
    """What the body of a provider's error says of an HTTP status."""
    if status in ERROR_OF_STATUS or status >= 500:
        return _ERROR_TEXT[ERROR_OF_STATUS.get(status, "server")]
    return f"The request was refused with the status {status}."


def by_status(names: Mapping[int, str], status: int) -> str:
    """A provider's name for a status. Those for 400 and 500 stand for any that it lacks."""
    return names.get(status) or names[400 if status < 500 else 500]


def words(text: str) -> Iterator[str]:
    """Pieces that join to the text exactly: each word with the whitespace before it."""
    return (word[0] for word in re.finditer(r"\s*\S+(?:\s+\Z)?|\s+", text))


def as_map(value: Any) -> Fields:
    """The value if it is a JSON object, or else an empty one."""
    return value if type(value) is dict else _NO_FIELDS


def as_list(value: Any) -> Sequence[Any]:
    return value if type(value) is list else ()


def as_text(value: Any) -> str:
    return value if type(value) is str else ""


def as_id(value: Any) -> str:
    """Text from outside that may be sent back. Half a surrogate pair, for one, could not be."""
    return value if type(value) is str and value.isprintable() else ""


def at(value: Any, *path: str) -> Any:
    """What nested objects hold at a path; None where the data has another shape."""
    for key in path:
        value = value.get(key) if type(value) is dict else None
    return value
