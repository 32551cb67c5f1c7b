"""The stream that `check` plays: a built-in one in some dialect, or a user's file."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from sse_chaos.core.dialects import LLM_DIALECTS
from sse_chaos.core.dialects.detection import Recogniser
from sse_chaos.core.framing import FRAMERS, FramingName
from sse_chaos.core.framing.message import compact_json
from sse_chaos.core.framing.record import Record
from sse_chaos.core.profile import FixtureFile, Profile
from sse_chaos.core.profile.fixture import Fixture, framing_of_file
from sse_chaos.core.profile.frozen import freeze

MOST_FILE = 1 << 20  # a finding holds the whole file, and must stay a profile that loads

# Characters of two, three and four bytes, and some in every event.
_WORDS = ("Grüße", " señor", " 東京", " café", " 🌍")
_RECONNECT_MS = 100  # spares a client that reconnects the usual wait of seconds


class BaseStreamError(Exception):
    """The file cannot be used. The message is for the user."""


class Event(NamedTuple):
    record: Record
    offset: int  # in the stream's bytes
    has_text: bool


@dataclass(frozen=True)
class BaseStream:
    dialect: str
    framing: FramingName = "sse"
    pieces: tuple[str, ...] = ()
    """Of a built-in stream: each event's lines for `sse`, else the answer's words."""
    recorded: dict[str, Any] | None = field(default=None, compare=False)
    """The fixture that plays a user's file."""

    @classmethod
    def built_in(cls, dialect: str) -> Self:
        empty = cls(dialect, LLM_DIALECTS[dialect].framing("", {}))
        return replace(empty, pieces=tuple(map(empty.piece_for, _WORDS)))

    @classmethod
    def from_file(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                data = file.read(MOST_FILE + 1)
        except OSError as error:
            raise BaseStreamError(f"cannot read {path}: {error.strerror}") from None
        if len(data) > MOST_FILE:
            raise BaseStreamError(f"{path} is larger than 1 MiB; a shorter stream checks as much")
        framing = framing_of_file(path.name)
        played = Fixture.model_validate({"file": f"stream.{path.suffix[1:]}"})
        profile = Profile(fixtures=[(played, FixtureFile(data, shared=False))])
        base = cls("sse", framing, recorded=freeze([], profile, 0)["fixtures"][0])
        if not base.events:
            raise BaseStreamError(f"{path} holds no complete event; give the body of a response")
        return replace(base, dialect=Recogniser().dialect(*base.records).name)

    def piece_for(self, word: str) -> str:
        return f"data: {compact_json({'text': word})}\n" if self.dialect == "sse" else word

    def with_piece(self, piece: str) -> Self:
        middle = len(self.pieces) // 2
        return replace(self, pieces=(*self.pieces[:middle], piece, *self.pieces[middle:]))

    @cached_property
    def fixture(self) -> dict[str, Any]:
        """With ids to go by, a client that reconnects gets what it lacks, and at last a 204."""
        if self.recorded is not None:
            return self.recorded | {"onReconnect": "last-event-id"}
        if self.dialect != "sse":
            text = "".join(self.pieces)
            if messages := LLM_DIALECTS[self.dialect].fixed_answer(text):
                content_type = FRAMERS[self.framing].content_type
                typed = {} if self.framing == "sse" else {"contentType": content_type}
                return {"events": [message.document() for message in messages], **typed}
            return {"llm": {"dialect": self.dialect, "text": text}}
        events = [f"id: {n}\n{lines}\n" for n, lines in enumerate(self.pieces, start=1)]
        events[0] = f"retry: {_RECONNECT_MS}\n{events[0]}"
        return {"events": [{"raw": event} for event in events], "onReconnect": "last-event-id"}

    @cached_property
    def data(self) -> bytes:
        script = Fixture.model_validate(self.fixture).script(self.framing, None)
        return b"".join(step.data for step in script.steps)

    @cached_property
    def events(self) -> list[Event]:
        framer, recogniser = FRAMERS[self.framing](), Recogniser()
        events, offset = [], 0
        for record in framer.feed(self.data) + framer.finish():
            if record.name is not None:
                events.append(Event(record, offset, "text_delta" in recogniser.kinds(record)))
            offset += len(record.lead) + len(record.raw)
        return events

    @property
    def records(self) -> list[Record]:
        return [event.record for event in self.events]

    @cached_property
    def text_events(self) -> list[int]:
        """The numbers, from 1, of the events that the output comes from."""
        every = range(1, len(self.events) + 1)
        with_text = [nth for nth in every if self.events[nth - 1].has_text]
        return with_text if with_text and self.dialect != "sse" else list(every)

    @cached_property
    def has_terminal_event(self) -> bool:
        kinds = Recogniser().kinds
        return self.dialect != "sse" and any("done" in kinds(record) for record in self.records)
