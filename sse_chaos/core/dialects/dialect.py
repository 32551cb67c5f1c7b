"""What every provider's dialect offers: reading its events, and writing answers and errors."""

import re
from abc import ABC, abstractmethod
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import BeforeValidator, Field

from sse_chaos.core.framing import FramingName
from sse_chaos.core.framing.message import Message, compact_json
from sse_chaos.core.framing.record import Record
from sse_chaos.core.values import Model, Text, Word, as_json

Kind = Literal[
    "text_delta",
    "reasoning_delta",
    "tool_call_start",
    "tool_call_delta",
    "tool_call_done",
    "usage",
    "done",
    "error",
    "ping",
    "comment",
    "raw",
]
ErrorName = Literal["overloaded", "rate-limit", "server"]

MODEL = "sse-chaos"
CREATED = 1_767_225_600  # answers carry a fixed time, so that their bytes never change
INPUT_TOKENS = 1
ERROR_TEXT: dict[ErrorName, str] = {
    "overloaded": "The model is overloaded. Try again later.",
    "rate-limit": "The rate limit was reached. Try again later.",
    "server": "The server had an error.",
}


def words(text: str) -> list[str]:
    """Pieces that join to the text exactly: each word with the whitespace before it."""
    return re.findall(r"\s*\S+(?:\s+\Z)?|\s+", text)


class ToolCall(Model):
    name: Word
    arguments: Annotated[dict[str, Any], BeforeValidator(as_json)] = Field(default_factory=dict)

    @property
    def pieces(self) -> list[str]:
        """The arguments' JSON in two pieces or more; no piece but the last completes it."""
        text = compact_json(self.arguments)
        size = min(8, len(text) // 2)
        return [text[start : start + size] for start in range(0, len(text), size)]


class Answer(Model):
    """What a model says, in no provider's spelling."""

    reasoning: Text = ""
    text: Text = ""
    tool_call: ToolCall | None = None

    @property
    def tokens(self) -> int:
        """The output count to report as usage: one a word, and one a piece of the arguments."""
        pieces = self.tool_call.pieces if self.tool_call else []
        return len(words(self.reasoning)) + len(words(self.text)) + len(pieces)


class Dialect(ABC):
    """An instance reads one stream, since some events mean nothing without the ones before."""

    name: ClassVar[str]
    headers: ClassVar[dict[str, str]] = {}  # response headers that the provider's clients need

    @abstractmethod
    def recognises(self, event: Record) -> bool:
        """Whether this event shows that its stream is in this dialect."""

    @abstractmethod
    def kinds(self, event: Record) -> set[Kind]:
        """What the event means; empty if nothing known. Takes any data without raising.

        Ask of every event, in order: the end of a tool call may be known only by its start.
        """

    @abstractmethod
    def error(self, error: ErrorName, framing: FramingName) -> list[Message]:
        """How the provider reports a failure in the middle of a stream."""

    @abstractmethod
    def answer(self, answer: Answer) -> list[Message]:
        """A whole stream, a word an event."""


def at(value: Any, *path: str) -> Any:
    """What nested maps hold at a path; None where the data has another shape."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *path: str) -> str:
    found = at(value, *path)
    return found if isinstance(found, str) else ""


def list_at(value: Any, *path: str) -> list[Any]:
    found = at(value, *path)
    return found if isinstance(found, list) else []


def those(**holds: object) -> set[Kind]:
    """The kinds whose condition holds."""
    return {kind for kind in get_args(Kind) if holds.get(kind)}
