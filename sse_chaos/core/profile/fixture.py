"""Fixtures, which answer in place of an upstream: what a profile says of them, and their files."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sse_chaos.core.budget import Reservation, Share
from sse_chaos.core.dialects import LLM_DIALECTS, Answer, Ask, LlmDialectName, framing_of
from sse_chaos.core.faults.options import HeaderMap, HeaderValue
from sse_chaos.core.framing import FRAMERS, BodyFraming, FramingName
from sse_chaos.core.framing.message import Message, exact_keys
from sse_chaos.core.profile.document import parsed_weight
from sse_chaos.core.profile.har import FixtureEnd, Har
from sse_chaos.core.profile.har_file import read_har
from sse_chaos.core.profile.script import Script, events_in, pieces_of
from sse_chaos.core.rules.selectors import Request, RequestSelector
from sse_chaos.core.values import (
    AnyCase,
    Count,
    Many,
    Millis,
    OneOrMore,
    Word,
    as_json,
    at_most_one,
    whole,
)

NamedFraming = Literal[BodyFraming, "none"]
_FIRST_TURN = Ask()
_SOURCES = ("events", "file", "llm", "har")
_FILE_FRAMINGS: dict[str, FramingName] = {
    "ndjson": "ndjson",
    "jsonl": "ndjson",
    "json": "json-array",
    "eventstream": "aws-eventstream",
}
# How a HAR and a VCR cassette begin, after any BOM. The cassette is YAML or JSON.
_HAR_START = re.compile(
    rb'[\s\xef\xbb\xbf]*\{\s*"log"\s*:\s*\{\s*"(version|creator|browser|pages|entries|_\w+)"'
)
_CASSETTE_START = re.compile(
    rb'(#.*\n|[-{"\s\xef\xbb\xbf])*+(version"?: *\d+\W+)?(http_)?interactions"?\s*:\s*[-\[]'
)


def framing_of_file(name: str) -> FramingName:
    return _FILE_FRAMINGS.get(name.rpartition(".")[2].lower(), "sse")


@dataclass
class FixtureFile:
    """A file that a fixture names. All the scopes that name it share one of these."""

    data: bytes
    shared: bool  # it is in the fixtures folder, where any profile can name it
    memory: list[Share] = field(default_factory=list, compare=False)  # counted while it lives
    har: Har | None = field(default=None, compare=False)  # set once it has been read as a HAR


ReadFile = Callable[[str], FixtureFile]


class TimedMessage(Message):
    """One of a fixture's records, and the wait before it."""

    wait_ms: Millis | None = Field(
        None, description="The wait before it, in place of `intervalMs`."
    )


class LlmAnswer(Answer):
    """A model's answer, or one for each turn of a conversation, and the dialect to give it in."""

    dialect: AnyCase[LlmDialectName]
    turns: Annotated[Many[Answer], Field(min_length=1)] | None = Field(
        None, description="An answer for each turn. The conversation in the request picks one."
    )

    @model_validator(mode="after")
    def _one_answer_or_turns(self) -> Self:
        if self.turns and (given := self.given(*Answer.model_fields)):
            raise ValueError(f"with 'turns', {given[0]!r} goes inside a turn")
        return self

    def answer_to(self, ask: Ask) -> Answer:
        return self.turns[ask.turn] if self.turns else self


class Framing(RequestSelector):
    """Names the framing of responses whose type does not. `none` says that they are no streams."""

    framing: AnyCase[NamedFraming]


def _name_or_har(value: Any) -> Any:
    if isinstance(value, dict):
        return as_json(value)
    if value is None or (isinstance(value, str) and value):
        return value and str(value)
    raise ValueError("should be the name of a HAR file")


class Fixture(RequestSelector):
    """Answers in place of the upstream. Rules apply to its answer as to any other."""

    attempt: OneOrMore[Count] | None = Field(
        None, description="Only the Nth request that the selectors match."
    )
    events: Many[TimedMessage] | None = Field(None, description="The records to send.")
    file: Word | None = Field(None, description="A file with the stream's bytes.")
    llm: LlmAnswer | None = Field(None, description="A model's answer, sent a word an event.")
    har: Annotated[str | dict[str, Any] | None, BeforeValidator(_name_or_har)] = Field(
        None, description="A HAR file whose answers to play, or the HAR itself."
    )
    status: Annotated[int, whole(200, 599)] = 200
    content_type: HeaderValue | None = None
    response_headers: HeaderMap = Field({}, description="More headers to send; null removes one.")
    interval_ms: Millis = Field(0, description="The wait between events.")
    waits_ms: Many[Millis | None] | None = Field(
        None, description="The wait before each event in turn, in place of `intervalMs`."
    )
    end: AnyCase[FixtureEnd] = "clean"
    on_reconnect: AnyCase[Literal["restart", "continue", "last-event-id"]] = "restart"

    _one_source = at_most_one(*_SOURCES, needed_by="a fixture")
    _own_or_saved_status = at_most_one("har", "status")
    _own_or_saved_type = at_most_one("har", "content_type")

    @model_validator(mode="after")
    def _fits_its_transport(self) -> Self:
        if self.transport == "websocket":
            for key in self.given("har", "status", "content_type"):
                raise ValueError(f"a fixture for a WebSocket takes no {key!r}")
            if self.on_reconnect == "last-event-id":
                raise ValueError("a WebSocket has no Last-Event-ID; use 'onReconnect: continue'")
        return self

    @property
    def source_key(self) -> str:
        return self.given(*_SOURCES)[0]

    def read(self, read_file: ReadFile, memory: Reservation) -> FixtureFile | None:
        """The file that it plays, if any. Raises LookupError, with a message, as the reader may."""
        if self.file is not None:
            file = read_file(self.file)
            _refuse_recordings(self.file, file.data)
            return file
        if self.har is None:
            return None
        name = self.har if isinstance(self.har, str) else ""
        file = read_file(name) if name else FixtureFile(b"", shared=True)
        if file.har is None:
            source = self.har if isinstance(self.har, dict) else file.data
            memory.add(len(file.data))  # its answers take about its own size again
            try:
                with memory.meanwhile(parsed_weight(file.data)):
                    file.har = read_har(source, partial(_read_attached, read_file, name))
            except ValueError as error:
                raise LookupError(f"{name!r} {error}" if name else str(error)) from None
            file.memory.append(memory.keep(len(file.data)))
        return file

    def portable(self, file: FixtureFile | None) -> dict[str, Any]:
        """Its keys for a frozen profile, which holds any file that --fixtures does not."""
        keys = self.document()
        if file is None or file.shared:
            return keys
        if self.har is not None and file.har is not None:
            return keys | {"har": file.har.document()}
        del keys["file"]
        if self.transport == "websocket":
            return keys | {"events": [each.document() for each in self._saved_messages(file.data)]}
        framing = self.framing_for(Request("GET", "/"))
        keys["contentType"] = self.content_type or FRAMERS[framing].content_type
        pieces = pieces_of(framing, file.data)
        keys["events"] = [exact_keys(piece) for piece in pieces if piece is not None]
        return keys

    def framing_for(self, request: Request) -> FramingName:
        if self.content_type is None and self.llm is not None:
            return LLM_DIALECTS[self.llm.dialect].framing(request.path, request.query)
        content_type = self.content_type or ""
        is_json = self.file is None and content_type.lower().startswith("application/json")
        of_source = "json-array" if is_json else framing_of_file(self.file or "")
        return framing_of(content_type, request.path) or of_source

    def script(
        self,
        framing: FramingName,
        saved: bytes | None,
        saved_waits_ms: Sequence[float] = (),
        ask: Ask = _FIRST_TURN,
    ) -> Script:
        """The stream to play: the `saved` bytes of a file or a HAR, or else its own messages."""
        waits: Sequence[float | None] = () if self.given("interval_ms") else saved_waits_ms
        if self.events:
            waits = [event.wait_ms for event in self.events]

        def pieces() -> Iterable[bytes | None]:
            if saved is not None and self.transport == "websocket":
                return FRAMERS[framing].spell_lazily(self._saved_messages(saved))
            if saved is not None:
                return pieces_of(framing, saved)
            return FRAMERS[framing].spell_lazily(self._messages(ask))

        return Script(framing, pieces, self.waits_ms or waits, self.interval_ms)

    def _saved_messages(self, saved: bytes) -> Iterator[Message]:
        """Each of a file's events, as a message for a socket."""
        for event in events_in(framing_of_file(self.file or ""), saved + b"\n\n"):
            named = event.name != "message" and not isinstance(event.json, dict)
            yield Message(event=event.name, data=event.data) if named else Message(data=event.data)

    def _messages(self, ask: Ask) -> Iterable[Message]:
        if self.llm is None:
            return self.events or ()
        return LLM_DIALECTS[self.llm.dialect].answer(self.llm.answer_to(ask), ask)


def _refuse_recordings(name: str, data: bytes) -> None:
    """A recording of whole requests holds no event, so it would play as an empty stream."""
    if framing_of_file(name) == "ndjson":
        return
    start = data[:4096]
    if name.lower().endswith(".har") or _HAR_START.match(start):
        raise LookupError(f"{name!r} is a HAR, not one stream's bytes; write 'har' for 'file'")
    if _CASSETTE_START.match(start):
        raise LookupError(
            f"{name!r} is a cassette, not one stream's bytes; save one response's body as a file,"
            " or record with --record-har and name that file with 'har'"
        )


def _read_attached(read_file: ReadFile, har_name: str, name: str) -> bytes:
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", name):
        raise LookupError(f"{name[:200]!r} is not in the HAR's own folder")
    return read_file(posixpath.join(posixpath.dirname(har_name), name)).data
