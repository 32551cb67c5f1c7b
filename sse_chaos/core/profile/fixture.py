"""Streams that need no upstream: what a profile says of them, and the bytes that they send."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from sse_chaos.core.dialects import LLM_DIALECTS, Answer, LlmDialectName
from sse_chaos.core.faults.options import HeaderValue
from sse_chaos.core.framing import FRAMERS, FramingName, framing_of
from sse_chaos.core.framing.message import Message
from sse_chaos.core.rules.selectors import Request, RequestSelector
from sse_chaos.core.values import Count, Many, Millis, OneOrMore, Word, any_case, whole

_End = Literal["clean", "abort", "reset", "open"]
_OnReconnect = Literal["restart", "continue", "last-event-id"]
_FILE_FRAMINGS: dict[str, FramingName] = {
    "ndjson": "ndjson",
    "jsonl": "ndjson",
    "json": "json-array",
}


def framing_of_file(name: str) -> FramingName:
    return _FILE_FRAMINGS.get(name.rpartition(".")[2].lower(), "sse")


class TimedMessage(Message):
    wait_ms: Millis | None = Field(
        None, description="The wait before it, in place of `intervalMs`."
    )


class LlmAnswer(Answer):
    dialect: Annotated[LlmDialectName, any_case(LlmDialectName)]


class Framing(RequestSelector):
    """Names the framing of responses whose type does not."""

    framing: Annotated[FramingName, any_case(FramingName)]


class Fixture(RequestSelector):
    """Stands in for the upstream. Its bytes are framed and ruled like any stream's."""

    attempt: OneOrMore[Count] | None = Field(
        None, description="Only the Nth request that the selectors match."
    )
    events: Many[TimedMessage] | None = Field(None, description="The records to send.")
    file: Word | None = Field(None, description="A file with the stream's bytes.")
    llm: LlmAnswer | None = Field(None, description="A model's answer, sent a word an event.")
    status: Annotated[int, whole(200, 599)] = 200
    content_type: HeaderValue | None = None
    interval_ms: Millis = Field(0, description="The wait between events.")
    waits_ms: Many[Millis | None] | None = Field(
        None, description="The wait before each event in turn, in place of `intervalMs`."
    )
    end: Annotated[_End, any_case(_End)] = "clean"
    on_reconnect: Annotated[_OnReconnect, any_case(_OnReconnect)] = "restart"

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        self.at_most_one("events", "file", "llm")
        if not self.given("events", "file", "llm"):
            raise ValueError("a fixture needs one of: events, file, llm")
        return self

    def framing_for(self, request: Request) -> FramingName:
        if self.content_type is not None:
            return framing_of(self.content_type, request.path) or self._framing_of_source()
        # Gemini answers with a JSON array unless it is asked for SSE.
        if self.llm and self.llm.dialect == "gemini" and request.query.get("alt") != ["sse"]:
            return framing_of("application/json", request.path) or "sse"
        return framing_of_file(self.file or "")

    def _framing_of_source(self) -> FramingName:
        if self.file is None and (self.content_type or "").lower().startswith("application/json"):
            return "json-array"
        return framing_of_file(self.file or "")

    @property
    def headers(self) -> dict[str, str]:
        return LLM_DIALECTS[self.llm.dialect].headers if self.llm else {}

    def script(self, framing: FramingName, file: bytes | None) -> "Script":
        waits: list[float | None] = []
        if file is not None:
            ends = [0, *(end for end, _ in _events(framing, file))][:-1]
            pieces = [file[a:b] for a, b in zip(ends, [*ends[1:], None], strict=False)] or [file]
        elif self.llm is not None:
            messages = LLM_DIALECTS[self.llm.dialect].answer(self.llm)
            pieces = FRAMERS[framing].spell_stream([*messages])
        else:
            pieces = FRAMERS[framing].spell_stream([*(self.events or ())])
            waits = [event.wait_ms for event in self.events or ()]
        waits = self.waits_ms or waits
        steps = []
        for place, piece in enumerate(pieces):
            wait = waits[place] if place < len(waits) else None
            steps.append(Step(self.interval_ms * bool(place) if wait is None else wait, piece))
        return Script(framing, steps)


class Step(NamedTuple):
    wait_ms: float
    data: bytes


def _events(framing: FramingName, data: bytes) -> list[tuple[int, str | None]]:
    """Where each event ends, and its id."""
    framer = FRAMERS[framing]()
    records = framer.feed(data) + framer.finish()
    ends = accumulate(len(record.lead) + len(record.raw) for record in records)
    return [(end, r.id) for end, r in zip(ends, records, strict=True) if r.name is not None]


@dataclass
class Script:
    """A fixture's bytes and their pace."""

    framing: FramingName
    steps: list[Step]

    @cached_property
    def _events(self) -> list[tuple[int, str | None]]:
        return _events(self.framing, b"".join(step.data for step in self.steps))

    def events_up_to(self, event_id: str | None) -> int:
        """How many events a client has had whose last id is this; 0 if no event has it."""
        ids = [found for _, found in self._events]
        return len(ids) - ids[::-1].index(event_id) if event_id and event_id in ids else 0

    def after(self, events: int) -> list[Step] | None:
        """What is left to send after so many events; None if no event is."""
        if not events:
            return self.steps
        if events >= len(self._events):
            return None
        offset = self._events[events - 1][0]
        ends = list(accumulate(len(step.data) for step in self.steps))
        place = bisect_right(ends, offset)
        wait_ms, data = self.steps[place]
        rest = FRAMERS[self.framing].resumed(data[offset - ends[place] :])
        return [Step(wait_ms, rest), *self.steps[place + 1 :]]
