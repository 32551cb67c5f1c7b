"""What every dialect offers: reading its protocol's events, and writing its errors."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from sse_chaos.core.dialects.kinds import Kinds
from sse_chaos.core.framing import FramingName
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import Record

ErrorName = Literal["overloaded", "rate-limit", "server"]
Fields = Mapping[str, Any]

_ERROR_TEXT: dict[ErrorName, str] = {
    "overloaded": "The model is overloaded. Try again later.",
    "rate-limit": "The rate limit was reached. Try again later.",
    "server": "The server had an error.",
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
    # For `fixed_answer`: its response headers, and the JSON-RPC method that it answers, if any.
    fixed_headers: ClassVar[Mapping[str, str]] = {}
    fixed_method: ClassVar[str] = ""

    def __init__(self, first: Fields = _NO_FIELDS) -> None:
        self.first = first  # the JSON of the event that showed the dialect

    @abstractmethod
    def recognises(self, event: Record, data: Fields) -> bool:
        """Whether the event shows that its stream is in this dialect. `data` is its JSON object."""

    def recognises_request(self, body: Fields) -> bool:
        """Whether a request's JSON shows the dialect of its answer, before any event does."""
        return False

    @abstractmethod
    def kinds(self, event: Record) -> Kinds:
        """What the event means; empty if nothing known.

        Ask of every event, in order: the end of a tool call may be known only by its start.
        """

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
