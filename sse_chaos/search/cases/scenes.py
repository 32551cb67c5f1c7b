"""Cases for a server: what its provider does, what its clients do, and who judges that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sse_chaos.core.dialects import Answer, Ask, LlmDialect
from sse_chaos.core.dialects.dialect import StreamError
from sse_chaos.core.judges import server as judge
from sse_chaos.core.judges.carried import marked_words
from sse_chaos.search.cases.rules import Rules
from sse_chaos.search.engine import CaseSource
from sse_chaos.search.observations import Relayed
from sse_chaos.search.result import Case, Result
from sse_chaos.server import SetupError

WORDS, BEFORE_PAUSE = 6, 3
PAUSE, LATER_PAUSE = "pause", "later-pause"  # the names of stalls that last until released
FLOOD_BYTES = 48 << 20  # several times what the kernel holds for two connections

_TEXT = {"kind": "text_delta"}
_PACE = {"fault": "stall", "name": "pace", "ms": 15, "optional": True}
_PAUSE = {"fault": "stall", "name": PAUSE, **_TEXT, "onNth": BEFORE_PAUSE, "when": "after"}
_PAUSED = (_PAUSE | {"limit": 1},)
_LATER = _PAUSE | {"name": LATER_PAUSE, "onNth": BEFORE_PAUSE + 1, "optional": True}
_NEXT = {**_TEXT, "onNth": BEFORE_PAUSE + 1, "limit": 1}  # so a server that asks again can recover
_FLOOD_WORDS, _FLOOD_WORD = 48, 8 << 10

Play = Literal[
    "read", "watch", "leave", "resume", "beside", "fail-beside", "listen", "wait", "flood"
]


@dataclass(frozen=True, eq=False, kw_only=True)
class Scene(Case):
    """Its `about` goes on from "when"."""

    cure: str = ""
    play: Play = "read"  # what the clients do
    judges: tuple[judge.Judge, ...] = ()
    rules: tuple[dict[str, Any], ...] = field(default=(), repr=False)
    errs: bool = False  # the stream reports an error after the pause
    suffix: str = ""  # of each marked word
    between: str = " "
    filler: str = ""  # after the marked words
    pace: dict[str, Any] | None = field(default_factory=lambda: _PACE)
    chunked: bool | None = None  # None: unless the server asks in HTTP/1.0
    gzip: bool = False
    needs: Literal["sse", "ids", "deltas"] | None = None

    def words(self, run: int, client: str) -> list[str]:
        return [word + self.suffix for word in marked_words(run, client, WORDS)]

    def profile(self, dialect: LlmDialect, run: int, client: str = "a") -> dict[str, Any]:
        """The provider's part, for that client's call. A second client's stream has no failure."""
        rules = [*self.rules, *(_error(dialect) if self.errs else [])]
        if client != "a":
            rules = [*_PAUSED] if self.play == "fail-beside" else []
        for n, rule in enumerate(rules):
            if rule["fault"] == "respond":
                rules[n] = rule | {"bodyJson": dialect.http_error(rule["status"], "Refused.")}
        text = self.between.join(self.words(run, client)) + self.filler
        fixture = {"llm": {"dialect": dialect.name, "text": text}, "onReconnect": "last-event-id"}
        return {"seed": 1, "fixtures": [fixture], "rules": rules + [self.pace] * bool(self.pace)}

    def why_left_out(self, clean: Relayed) -> str | None:
        assert clean.crossing is not None
        if self.needs == "sse" and clean.framing != "sse":
            return "the provider's stream is not Server-Sent Events"
        if self.needs == "ids" and not clean.crossing.shape.has_ids:
            return "the server's events have no ids"
        if self.needs == "deltas" and clean.crossing.shape.snapshots:
            return "each of the server's events repeats all the text"
        return None


def _error(dialect: LlmDialect) -> Rules:
    """With no terminal event after it, a server that ignores the error would still seem right."""
    if not dialect.ends_after_error:
        return [{"fault": "error", **_NEXT, "when": "before", "dialect": dialect.name}]
    *_, terminal = dialect.answer(Answer(), Ask())
    send = [message.document() for message in (*dialect.error(StreamError("overloaded")), terminal)]
    return [{"fault": "inject", **_NEXT, "when": "before", "send": send}, _close("clean")]


def _close(end: str) -> dict[str, Any]:
    return {"fault": "close", **_NEXT, "when": "before", "end": end, "settleMs": 50}


def _respond(status: int, **options: Any) -> tuple[dict[str, Any]]:
    return ({"fault": "respond", "status": status, **options},)


def _scene(family: str, name: str, about: str, cause: str = "", **keys: Any) -> Scene:
    """Failures with one code are one finding, unless their cases name different causes."""
    causes = frozenset(cause.split())
    return Scene(name=name, family=family, about=about, causes=causes, **keys)


def _flowing(name: str, about: str, cure: str, cause: str = "", **keys: Any) -> Scene:
    keys |= {"play": "watch", "rules": _PAUSED, "judges": (judge.changes_text, judge.buffers)}
    return _scene("flow", name, about, cause, cure=cure, **keys)


def _lossless(name: str, about: str, cure: str, cause: str, *rules: Any, **keys: Any) -> Scene:
    keys |= {"cure": cure, "rules": rules, "judges": (judge.changes_text,)}
    return _scene("lossless", name, about, cause, **keys)


def _broken(name: str, about: str, cause: str, *rules: Any, **keys: Any) -> Scene:
    hides = (judge.hides_break,) * (cause != "end")  # a clean end may be passed on as it is
    judges = (judge.repeats_text, judge.invents_success, *hides, judge.never_ends)
    keys |= {"play": "watch", "rules": (*_PAUSED, *rules), "judges": judges}
    return _scene("broken", name, about, cause, **keys)


def _leaving(name: str, about: str, cure: str, cause: str, *rules: Any, **keys: Any) -> Scene:
    keys |= {"play": "leave", "rules": rules, "judges": (judge.keeps_upstream,)}
    return _scene("leaving", name, f"the client leaves {about}", cause, cure=cure, **keys)


def _refused(name: str, about: str, rules: Any, *judges: judge.Judge) -> Scene:
    every = (judge.invents_success, *judges, judge.hides_break, judge.never_ends)
    return _scene("status", name, about, rules=rules, judges=every)


_PARSE = "Read the provider's stream with an SSE parser, which waits for the end of each event."
_WATCH = "Watch for the client's disconnect all the time, and cancel the provider's request then."
_WIDE = "é東🌍"
_LIMITED = {"responseHeaders": {"Retry-After": "1"}}

CLEAN = _scene("", "no faults", "the provider sends a clean stream")
SCENES = (
    _flowing(
        "chunked",
        "the provider's body is chunked",
        "Write and flush each piece of text as it comes.",
        chunked=True,
    ),
    _flowing(
        "close-delimited",
        "the provider's body has no chunks, and ends with its connection",
        "Pass on whatever has come, and wait for no buffer to fill (nginx: proxy_buffering off).",
        "close",
        chunked=False,
    ),
    _flowing(
        "gzip",
        "the client accepts gzip",
        "Leave streams uncompressed (Cache-Control: no-transform), or flush after each event.",
        "gzip",
        chunked=True,
        gzip=True,
    ),
    _lossless(
        "unicode",
        "the text is not ASCII",
        "Read and write the text as UTF-8.",
        "utf8",
        suffix=_WIDE,
    ),
    _lossless(
        "newlines",
        "the text has blank lines",
        "Send the text as JSON, or give each of its lines a data field.",
        "newlines",
        between="\n\n",
    ),
    _lossless(
        "split", "events come in pieces", _PARSE, "split", {"fault": "split", **_TEXT, "gapMs": 60}
    ),
    _lossless(
        "split-utf8",
        "a cut falls inside a character",
        "Decode with one streaming decoder, and not each read by itself.",
        "split utf8",
        {"fault": "split", **_TEXT, "at": "utf8", "gapMs": 60},
        suffix=_WIDE,
    ),
    _lossless(
        "coalesce",
        "all events come in one read",
        "Handle every event of a read.",
        "coalesce",
        {"fault": "coalesce"},
        pace=None,
    ),
    _lossless(
        "crlf",
        "lines end in CRLF",
        _PARSE,
        "crlf",
        {"fault": "reframe", "newline": "crlf"},
        needs="sse",
    ),
    _lossless(
        "comments",
        "the stream has comments",
        _PARSE,
        "comments",
        {"fault": "inject", **_TEXT, "send": [{"comment": "ping"}]},
        needs="sse",
    ),
    _broken("early-end", "the provider's body ends cleanly, but early", "end", _close("clean")),
    _broken("abort", "the provider's connection closes in mid-stream", "break", _close("abort")),
    _broken("reset", "the provider's connection is reset", "break", _close("reset")),
    _broken(
        "abort-inside-event",
        "the provider's connection closes inside an event",
        "break",
        {"fault": "truncate", **_NEXT, "keep": "20%", "end": "abort", "settleMs": 50},
    ),
    _broken("error", "the provider's stream reports an error", "error", errs=True),
    _leaving(
        "leave-mid-stream",
        "in mid-stream",
        "Cancel the provider's request when the client disconnects.",
        "",
        *_PAUSED,
        filler=" and" * 2000,
        pace=_PACE | {"ms": 50},
    ),
    _leaving("leave-in-silence", "in a silence", _WATCH, "silence", *_PAUSED),
    _leaving(
        "leave-before-head",
        "before the provider has answered",
        _WATCH,
        "head",
        {"fault": "hang", "name": PAUSE},
    ),
    _scene(
        "resume",
        "resume",
        "the client comes back with Last-Event-ID",
        play="resume",
        rules=(*_PAUSED, _LATER),
        judges=(judge.bad_resume,),
        needs="ids",
    ),
    _scene(
        "clients",
        "beside-silence",
        "a second client calls while the first one's stream is silent",
        play="beside",
        rules=_PAUSED,
        judges=(judge.mixes_streams, judge.holds_up),
    ),
    _scene(
        "clients",
        "beside-failure",
        "the first of two clients' streams is reset",
        play="fail-beside",
        rules=(*_PAUSED, _close("reset")),
        judges=(judge.mixes_streams,),
    ),
    _scene(
        "patience",
        "heartbeat",
        "the provider is silent for a long time",
        play="listen",
        rules=_PAUSED,
        judges=(judge.no_heartbeat,),
    ),
    _scene(
        "patience",
        "timeout",
        "the provider is silent for good",
        play="wait",
        rules=_PAUSED,
        judges=(judge.invents_success, judge.never_ends),
    ),
    _scene(
        "flood",
        "flood",
        "the provider floods a client that does not read",
        play="flood",
        rules=(
            {
                "fault": "duplicate",
                **_TEXT,
                "copies": FLOOD_BYTES // (_FLOOD_WORDS * _FLOOD_WORD) - 1,
            },
        ),
        filler=f" {'flood-' * _FLOOD_WORD:.{_FLOOD_WORD}}" * _FLOOD_WORDS,
        pace=_PACE | {"ms": 1},
        judges=(judge.unbounded_reading,),
        needs="deltas",
    ),
    # These come last, since a gateway may rest a provider that has refused it.
    _refused("429-once", "the provider answers 429 once", _respond(429, limit=1, **_LIMITED)),
    _refused("400", "the provider answers 400", _respond(400)),
    _refused("503", "the provider always answers 503", _respond(503)),
    _refused(
        "429", "the provider always answers 429", _respond(429, **_LIMITED), judge.hides_status
    ),
)


@dataclass
class Scenes(CaseSource[Scene, Relayed]):
    chosen: Sequence[Scene]

    def batches(self, clean: Relayed, result: Result[Scene, Relayed]) -> Iterator[list[Scene]]:
        result.left_out = {s.name: why for s in self.chosen if (why := s.why_left_out(clean))}
        if len(result.left_out) == len(self.chosen):
            why = next(iter(result.left_out.values()), "all are skipped")
            raise SetupError(f"none of the chosen cases applies, as {why}")
        yield [scene for scene in self.chosen if scene.name not in result.left_out]
