"""The stream that `check` plays: a built-in one in some dialect, or a user's file."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from sse_chaos.core.dialects import DIALECTS, LLM_DIALECTS, Answer, Ask, Kind
from sse_chaos.core.dialects.detection import Recogniser
from sse_chaos.core.dialects.dialect import as_map
from sse_chaos.core.dialects.kinds import Kinds
from sse_chaos.core.framing import FRAMERS, FramingName
from sse_chaos.core.framing.aws_eventstream import frame_size
from sse_chaos.core.framing.message import compact_json
from sse_chaos.core.framing.record import NOT_JSON, Record, parse_json
from sse_chaos.core.profile import FixtureFile, Profile
from sse_chaos.core.profile.fixture import Fixture, framing_of_file
from sse_chaos.core.profile.frozen import freeze
from sse_chaos.search.result import require
from sse_chaos.server import SetupError
from sse_chaos.server.capture.redaction import USUAL_REDACTION

_MOST_FILE = 1 << 20  # a finding holds the whole file, and must stay a profile that loads
CALL_IDS = range(10)  # those that a JSON-RPC client's request for the stream may have

# Characters of two, three and four bytes, and some in every event.
_WORDS = ("Grüße", " señor", " 東京", " café", " 🌍")
_RECONNECT_MS = 100  # spares a client that reconnects the usual wait of seconds


def read_small_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_FILE + 1)
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > _MOST_FILE:
        raise SetupError(f"{path} is larger than 1 MiB; a shorter one checks as much")
    return data


class BaseEvent(NamedTuple):
    record: Record
    offset: int  # in the stream's bytes
    kinds: Kinds


class CalledTool(NamedTuple):
    name: str
    arguments: str  # JSON, unless the model was stopped before it had finished

    @property
    def finished(self) -> bool:
        return parse_json(self.arguments) is not NOT_JSON


@dataclass(frozen=True)
class BaseStream:
    """A stream before any case has changed it."""

    dialect: str
    framing: FramingName = "sse"
    pieces: tuple[str, ...] = ()
    """Of a built-in stream: each event's lines for `sse`, else the answer's words."""
    recorded: dict[str, Any] | None = field(default=None, compare=False)
    """The fixture that plays a user's file."""
    terminal: str | None = None
    """What the user calls a file's last event."""
    calls: tuple[CalledTool, ...] = ()
    """Tool calls, which a built-in answer then holds in place of text."""
    call_id: int = 1
    """The id of the client's JSON-RPC request, which the answer must repeat."""
    endpoint: str = ""
    """Which of the dialect's shapes of answer the client asks for."""
    data_first: bool = False
    """True if the built-in `sse` stream opens with its data, and not with `retry`."""
    quoted: bool = False
    """True if the client prints each event's data as a JSON string."""

    @classmethod
    def built_in(cls, dialect: str) -> Self:
        llm = LLM_DIALECTS.get(dialect)
        empty = cls(dialect, llm.framing("", {}) if llm else "sse")
        return replace(empty, pieces=tuple(map(empty.piece_for, _WORDS)))

    @classmethod
    def from_file(cls, path: Path, terminal: str | None = None) -> Self:
        data = read_small_file(path)
        # A finding holds the stream. Masked before the check, it repeats byte for byte.
        data, framing = USUAL_REDACTION.data(data), framing_of_file(path.name)
        played = Fixture.model_validate({"file": f"stream.{path.suffix[1:]}"})
        profile = Profile(fixtures=[(played, FixtureFile(data, shared=False))])
        base = cls("sse", framing, recorded=freeze([], profile, 0)["fixtures"][0])
        if not base.events:
            hint = (
                "its name must end in .eventstream"
                if frame_size(data)
                else "give the body of a response"
            )
            raise SetupError(f"{path} holds no complete event; {hint}")
        base = replace(base, dialect=Recogniser().dialect(*base.records).name, terminal=terminal)
        if terminal is not None:
            _refuse_unfit_terminal(path, base, terminal)
        return base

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
        if self.calls:
            calls = [call._asdict() for call in self.calls]
            reason = "tool-calls" if self.calls[-1].finished else "length"
            # An agent runs the tools and comes back with their results.
            turns = [{"toolCalls": calls, "finishReason": reason}, {"text": "Done."}]
            return {"llm": {"dialect": self.dialect, "turns": turns}}
        if self.dialect != "sse":
            return self._answer()
        events = [f"id: {n}\n{lines}\n" for n, lines in enumerate(self.pieces, start=1)]
        retry = f"retry: {_RECONNECT_MS}\n"
        events[0] = f"{self.pieces[0]}id: 1\n{retry}\n" if self.data_first else retry + events[0]
        return {"events": [{"raw": event} for event in events], "onReconnect": "last-event-id"}

    def _answer(self) -> dict[str, Any]:
        dialect, text = DIALECTS[self.dialect], "".join(self.pieces)
        messages = dialect.fixed_answer(text, self.call_id)
        if messages is None:
            return {"llm": {"dialect": self.dialect, "text": text}}
        fixture: dict[str, Any] = {"events": [message.document() for message in messages]}
        if self.framing != "sse":
            fixture["contentType"] = FRAMERS[self.framing].content_type
        if dialect.headers:
            fixture["responseHeaders"] = dict(dialect.headers)
        if messages[0].id is not None:
            fixture["events"][0]["retry"] = _RECONNECT_MS
            fixture["onReconnect"] = "last-event-id"
        return fixture

    @property
    def selector(self) -> dict[str, Any]:
        """A rule's keys that tell the request for the stream from a client's other requests."""
        method = DIALECTS[self.dialect].fixed_method if self.recorded is None else ""
        return {"requestJson": {"method": method}} if method else {}

    @property
    def rules(self) -> list[dict[str, Any]]:
        """Those that every profile of this stream needs."""
        return self._replies() + self._without_optional_usage()

    def _without_optional_usage(self) -> list[dict[str, Any]]:
        """A client that never asks for the usage event need not be able to read one."""
        if not self.calls:
            return []
        answer = LLM_DIALECTS[self.dialect].answer
        plain, asked = (len([*answer(Answer(), Ask(usage=usage))]) for usage in (False, True))
        return [{"fault": "drop", "kind": "usage", "optional": True}] if plain < asked else []

    def _replies(self) -> list[dict[str, Any]]:
        """The answers to a client's other requests."""
        ids = range(self.call_id + 2)  # those before its call, and one after
        replies = DIALECTS[self.dialect].fixed_replies(ids) if self.recorded is None else []
        return [
            {"fault": "respond", **reply.to, "status": reply.status, "optional": True}
            | ({} if reply.body is None else {"bodyJson": reply.body})
            for reply in replies
        ]

    @cached_property
    def data(self) -> bytes:
        script = Fixture.model_validate(self.fixture).script(
            self.framing, None, ask=Ask(endpoint=self.endpoint)
        )
        return b"".join(step.data for step in script.steps)

    @cached_property
    def events(self) -> list[BaseEvent]:
        framer, recogniser = FRAMERS[self.framing](), Recogniser()
        events, offset = [], 0
        for record in framer.feed(self.data) + framer.finish():
            if record.name is not None:
                events.append(BaseEvent(record, offset, recogniser.kinds(record)))
            offset += len(record.lead) + len(record.raw)
        return events

    @property
    def warning(self) -> str:
        """For a file whose last line ending was lost, as in an editor. Empty for any other."""
        ended = FRAMERS[self.framing]().feed(self.data + b"\n\n")
        if not self.textual or sum(record.name is not None for record in ended) <= len(self.events):
            return ""
        ending = "a blank line" if self.framing == "sse" else "a newline"
        return f"The file ends inside an event, which does not count. If it is whole, add {ending}."

    @property
    def is_plain(self) -> bool:
        """True for the built-in stream of the dialect `sse`."""
        return self.dialect == "sse" and self.recorded is None

    @property
    def textual(self) -> bool:
        return FRAMERS[self.framing].textual

    def readable(self, event: bytes) -> bytes:
        """The bytes of a whole event, with zeros for its binary parts."""
        records = () if self.textual else FRAMERS[self.framing]().feed(event)
        return b"".join(record.readable for record in records) or event

    @property
    def records(self) -> list[Record]:
        return [event.record for event in self.events]

    def numbers_of(self, kind: Kind) -> list[int]:
        """The numbers, from 1, of the events of that kind."""
        return [nth for nth, event in enumerate(self.events, start=1) if kind in event.kinds]

    @cached_property
    def text_events(self) -> list[int]:
        """The numbers of the events that the output comes from."""
        with_text = self.numbers_of("text_delta") if self.dialect != "sse" else []
        return with_text or list(range(1, self.terminal_event or len(self.events) + 1)) or [1]

    @property
    def middle_event(self) -> int:
        return self.text_events[len(self.text_events) // 2]

    @cached_property
    def terminal_event(self) -> int | None:
        """The number of the event that says that the stream is whole, if it has one."""
        if self.terminal is not None:
            return len(self.events)
        return next(iter(self.numbers_of("done")), None) if self.dialect != "sse" else None

    def require_terminal_event(self) -> None:
        """Without one, nothing tells a client that a proper end came too soon."""
        unknown = "the stream's last event is not known (name it with --terminal)"
        why = unknown if self.recorded else "the dialect has no terminal event"
        require(self.terminal_event, why)


def _refuse_unfit_terminal(path: Path, base: BaseStream, terminal: str) -> None:
    *others, last = map(_names_of, base.records)
    if terminal not in last:
        problem = f"the last event of {path} is {last[0][:80]!r}, not {terminal!r}"
        problem += f". {base.warning}" if base.warning else ""
    elif not others:
        problem = f"{path} has no event before {terminal!r}"
    elif any(terminal in names for names in others):
        problem = f"{path} has earlier events {terminal!r} too, so one does not mark the end"
    else:
        return
    raise SetupError(f"--terminal: {problem}")


def _names_of(event: Record) -> list[str]:
    """What a user may call it, the likeliest first."""
    data = as_map(event.json)
    own = event.name if event.name != "message" else None
    names = (own, data.get("type"), data.get("event"), event.data.strip())
    return [name for name in names if name and isinstance(name, str)] or [""]
