"""A model's answer in no provider's spelling, and what a dialect needs in order to spell it."""

import re
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from sse_chaos.core.dialects import kinds as k
from sse_chaos.core.dialects.dialect import Dialect, Fields, StreamError, as_map, as_text, at
from sse_chaos.core.framing import FramingName
from sse_chaos.core.framing.message import Message, compact_json
from sse_chaos.core.framing.record import NOT_JSON, parse_json
from sse_chaos.core.values import AnyCase, Many, Model, Offset, Text, Word, as_json, at_most_one

FinishReason = Literal["stop", "length", "content-filter", "tool-calls"]
# A block as it starts, the deltas that fill it, and what it has gained by its end.
Block = tuple[dict[str, Any], Iterable[dict[str, Any]], dict[str, Any]]

MODEL = "sse-chaos"
SIGNATURE = "c3NlLWNoYW9z"  # of any reasoning
CREATED = 1_767_225_600  # answers carry a fixed time, so that their bytes never change


def _arguments(value: Any) -> Any:
    if not isinstance(value, str | dict):
        raise ValueError("should be a map, or text to be sent as it stands")
    return str(value) if isinstance(value, str) else as_json(value)


def _count_words(text: str) -> int:
    return len(text.split()) or int(bool(text))


class ToolCall(Model):
    """A model's request to run a tool."""

    name: Word
    id: Word | None = Field(None, description="Default: one that no other call of any turn has.")
    arguments: Annotated[dict[str, Any] | str, BeforeValidator(_arguments)] = Field(
        default_factory=dict, description="A map, or text that is sent even if it is not JSON."
    )

    @property
    def text(self) -> str:
        """The arguments as the model wrote them."""
        return self.arguments if isinstance(self.arguments, str) else compact_json(self.arguments)

    @property
    def value(self) -> Any:
        """The arguments for a field that holds them parsed. Text that is no object stays text."""
        parsed = parse_json(self.arguments) if isinstance(self.arguments, str) else NOT_JSON
        return parsed if isinstance(parsed, dict) else self.arguments

    @property
    def is_malformed(self) -> bool:
        return isinstance(self.value, str)

    @property
    def pieces(self) -> list[str]:
        """The arguments' text in two pieces or more, if it has as many characters."""
        text = self.text
        size = min(8, len(text) // 2) or 1
        return [text[start : start + size] for start in range(0, len(text), size)]


class Usage(Model):
    """The token counts that an answer reports."""

    input_tokens: Offset = 1
    output_tokens: Offset | None = Field(None, description="Default: the number of pieces sent.")


class Tokens(NamedTuple):
    input: int
    output: int  # with the reasoning
    reasoning: int

    @property
    def total(self) -> int:
        return self.input + self.output


class Ask(NamedTuple):
    """All that an answer depends on in its request."""

    turn: int = 0  # how many answers the conversation already holds
    stream: bool = True
    usage: bool = True  # where a client must ask for it
    ids: tuple[str, ...] = ()  # the request's own ids, which the answer repeats
    endpoint: str = ""  # where one dialect has several shapes of answer

    def id(self, prefix: str, nth: int = 1) -> str:
        """An id for the nth thing of its sort in this turn, which no other turn uses."""
        return f"{prefix}{self.turn + 1}_{nth}" if self.turn else f"{prefix}{nth}"


class Answer(Model):
    """What a model says in one turn."""

    reasoning: Text = ""
    text: Text = ""
    tool_call: ToolCall | None = None
    tool_calls: Many[ToolCall] | None = Field(None, description="Calls to be run in parallel.")
    finish_reason: AnyCase[FinishReason] | None = Field(
        None, description="Default: `tool-calls` if there is a call, or else `stop`."
    )
    usage: Usage | None = None

    _one_list_of_calls = at_most_one("tool_call", "tool_calls")

    @property
    def calls(self) -> list[ToolCall]:
        return [self.tool_call] if self.tool_call else self.tool_calls or []

    def calls_by_id(self, ask: Ask, prefix: str = "call_") -> list[tuple[str, ToolCall]]:
        return [(call.id or ask.id(prefix, nth), call) for nth, call in enumerate(self.calls, 1)]

    @property
    def finish(self) -> FinishReason:
        return self.finish_reason or ("tool-calls" if self.calls else "stop")

    @property
    def tokens(self) -> Tokens:
        """Unless `usage` says otherwise, one for each word and each piece of the arguments."""
        reasoning = _count_words(self.reasoning)
        output = self.usage.output_tokens if self.usage else None
        if output is None:
            output = reasoning + _count_words(self.text) + sum(len(c.pieces) for c in self.calls)
        return Tokens(self.usage.input_tokens if self.usage else 1, output, min(reasoning, output))


class LlmDialect(Dialect):
    """A dialect that can also answer a request as its provider does."""

    usual_framing: ClassVar[FramingName] = "sse"
    # A pattern for the paths of its calls that ask for no answer, such as a count of tokens.
    other_calls: ClassVar[str] = ""
    # What its SDKs read: the base URL's variable, that URL's path, and the key's variable.
    sdk_variables: ClassVar[tuple[str, str, str] | None] = None

    def answers(self, path: str, query: Mapping[str, list[str]]) -> bool:
        """False for the provider's other calls. Any path may be an app's own route to a model."""
        resumes = query.get("stream") == ["true"]  # a stored answer, asked for by its id
        return resumes or not (self.other_calls and re.search(self.other_calls, path))

    def usual_request(self, prompt: str) -> dict[str, Any]:
        """The JSON of the plainest request for a stream."""
        return {"model": MODEL, "messages": [{"role": "user", "content": prompt}], "stream": True}

    @abstractmethod
    def read(self, path: str, body: Fields) -> Ask | None:
        """What a request asks for, given its JSON; None if it is not in the provider's shape."""

    def framing(self, path: str, query: Mapping[str, list[str]]) -> FramingName:
        """How the provider frames a stream at this URL."""
        return self.own_framing or self.usual_framing

    @abstractmethod
    def answer(self, answer: Answer, ask: Ask) -> Iterator[Message]:
        """A whole stream, a word an event. Each is made when it is asked for: text may be long."""

    def json_answer(self, answer: Answer, ask: Ask) -> Any:
        """The body for a request that asks for no stream. Only needed if `read` can say so."""
        raise NotImplementedError(f"{self.name} always streams")

    def http_error(self, status: int, message: str) -> Any:
        """The JSON body of a response with that status."""
        return {"error": {"message": message}}

    def error(self, error: StreamError) -> list[Message]:
        """Most providers send what would have been the body of a failed response."""
        body = self.http_error(error.status, error.text)
        return [Message(event="error", data=body) if self.names_events else Message(data=body)]


class BlockDialect(LlmDialect):
    """Named events that build an answer from numbered blocks: a start, deltas and a stop each."""

    names_events = True
    block_events: ClassVar[tuple[str, str, str]]  # the types of those three
    block_key: ClassVar[str]  # under which a start holds its block
    call_suffix: ClassVar[str]  # how the type of a block that calls a tool ends
    deltas: ClassVar[Mapping[str, k.Kinds]]  # by the delta's type

    def __init__(self, *first: Fields) -> None:
        super().__init__(*first)
        self._open_calls: deque[Any] = deque(maxlen=256)  # a stop gives only its block's index

    def other_kinds(self, name: str, data: Fields) -> k.Kinds:
        start, delta, stop = self.block_events
        if name == delta:
            return self.deltas.get(as_text(at(data, "delta", "type")), k.NOTHING)
        index = data.get("index")
        if was_call := name in (start, stop) and index in self._open_calls:
            self._open_calls.remove(index)
        if name == start and as_text(at(data, self.block_key, "type")).endswith(self.call_suffix):
            if isinstance(index, int):
                self._open_calls.append(index)
            return k.CALL_START
        return k.CALL_DONE if was_call and name == stop else k.NOTHING

    def events_of(self, blocks: Iterable[Block]) -> Iterator[Message]:
        start, delta, stop = self.block_events
        for index, (block, deltas, _) in enumerate(blocks):
            yield self.event(start, index=index, **{self.block_key: block})
            yield from (self.event(delta, index=index, delta=each) for each in deltas)
            yield self.event(stop, index=index)


def by_assistant(message: Fields) -> bool:
    return message.get("role") == "assistant"


def answers_in(items: Iterable[Any], by_model: Callable[[Fields], bool] = by_assistant) -> int:
    """How many answers a conversation holds: each is a run of the model's items.

    A run at the very end is not counted, since the model is asked to go on with it.
    """
    marks = (by_model(as_map(item)) for item in items)
    return sum(this and not following for this, following in pairwise(marks))


def answers_up_to(previous_id: Any, prefix: str) -> int:
    """How many answers a server would hold, for a request that names the last one by its id."""
    own = re.fullmatch(rf"{prefix}([0-9]{{1,9}})", as_text(previous_id))
    return int(own[1]) if own else int(bool(previous_id))
