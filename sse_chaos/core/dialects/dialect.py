"""What every provider's dialect offers: reading its events, and writing answers and errors."""

from abc import ABC, abstractmethod
from typing import ClassVar, Literal

from pydantic import Field

from sse_chaos.core.message import Message
from sse_chaos.core.record import Record
from sse_chaos.core.values import Json, Model, Text, Word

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
FramingName = Literal["sse", "ndjson", "json-array"]


class ToolCall(Model):
    name: Word
    arguments: Json = Field(default_factory=dict)


class Answer(Model):
    """What a model says, in no provider's spelling."""

    reasoning: Text = ""
    text: Text = ""
    tool_call: ToolCall | None = None


class Dialect(ABC):
    name: ClassVar[str]
    headers: ClassVar[dict[str, str]] = {}  # response headers that the provider's clients need

    @abstractmethod
    def recognises(self, event: Record) -> bool:
        """Whether this event shows that its stream is in this dialect."""

    @abstractmethod
    def kinds(self, event: Record) -> set[Kind]:
        """What the event means; empty if nothing known. Takes any data without raising."""

    @abstractmethod
    def error(self, error: ErrorName, framing: FramingName) -> list[Message]:
        """How the provider reports a failure in the middle of a stream."""

    @abstractmethod
    def answer(self, answer: Answer) -> list[Message]:
        """A whole stream, a word an event."""
