"""What a case can do to a stream: a legal change of spelling, cuts between chunks, or a break."""

from dataclasses import dataclass, field
from typing import Any, Literal

from sse_chaos.core.dialects import ErrorName
from sse_chaos.search.cases import cuts

Events = Literal["all", "first", "middle", "last", "request"]

_LINES = "A line ends at CRLF, LF or CR, and at nothing else."
_NO_DATA = "A blank line dispatches nothing unless a data field came before it."
_COMMENTS = "A line that starts with a colon is ignored."
_FIELDS = "Only the exact names data, event, id and retry mean anything."
_VALUES = "A value is all that follows the first colon, less one leading space."
_JOINED = "An event's data lines are joined with LF."
_LENGTH = "The grammar puts no limit on a line's length."
_UTF8 = "A stream is always UTF-8, and only one leading byte order mark is dropped."
CHUNKS = "A stream is one run of bytes; where a read ends means nothing."
ADDED_LINE = "added line"  # a cause


@dataclass(frozen=True)
class Variation:
    """Leaves the stream legal. It is made of `rules`, a `word` of text, or an event's `lines`."""

    family = "lossless"

    about: str
    standard: str  # what the standard says of it
    cause: str = ""  # variations that share one trip the same mistake
    rules: tuple[dict[str, Any], ...] = field(default=(), compare=False)  # events take turns
    events: Events = "all"
    word: str = ""
    lines: str = ""
    sse_only: bool = True
    adds_whitespace: bool = False  # to JSON data
    adds_line: bool = False  # to an event: a client that trips on any such line trips on this


def _reframe(about: str, standard: str, cause: str = "", **options: Any) -> Variation:
    rule = {"fault": "reframe", **options}
    return Variation(about, standard, cause, (rule,), adds_line="ids" in options)


def _extra(about: str, standard: str, raw: str, cause: str, events: Events = "all") -> Variation:
    when = "after" if events == "last" else "before"
    rule = {"fault": "inject", "when": when, "send": [{"raw": raw}]}
    return Variation(about, standard, cause, (rule,), events, adds_line=cause != "no data")


def _coalesce(about: str, **options: Any) -> Variation:
    rule = {"fault": "coalesce", **options}
    return Variation(about, CHUNKS, "coalesce", (rule,), sse_only=False)


def _padded(about: str, size: int) -> Variation:
    rule = {"fault": "reframe", "padTo": size}
    return Variation(
        about, _LENGTH, "length", (rule,), "middle", sse_only=False, adds_whitespace=True
    )


def _word(about: str, standard: str, word: str, cause: str = "") -> Variation:
    return Variation(about, standard, cause, word=word, sse_only=False)


VARIATIONS = {
    "crlf": _reframe("CRLF line endings", _LINES, newline="crlf"),
    "cr": _reframe("CR line endings", _LINES, "cr", newline="cr"),
    "mixed-newlines": Variation(
        "line endings that differ from event to event",
        _LINES,
        "cr",
        tuple({"fault": "reframe", "newline": newline} for newline in ("crlf", "cr", "lf")),
    ),
    "bom": Variation(
        "a byte order mark at the start",
        _UTF8,
        rules=({"fault": "reframe", "bom": True},),
        events="first",
    ),
    "no-space": _reframe("no space after the colon", _VALUES, noSpace=True),
    "multiline": Variation(
        "data on several lines",
        _JOINED,
        rules=({"fault": "reframe", "multiline": True},),
        adds_whitespace=True,
    ),
    "ids": _reframe("an id on each event", "Any event may have an id.", ids=True),
    "unknown-field": _reframe(
        "a field with an unknown name", _FIELDS, ADDED_LINE, unknownField=True
    ),
    "coalesce": _coalesce("several events in one chunk"),
    "coalesce-2": _coalesce("two events in one chunk", count=2),
    "comment": _extra("a comment and a blank line", _NO_DATA, ": keep-alive\n\n", "no data"),
    "retry-only": _extra("a record with only retry", _NO_DATA, "retry: 100\n\n", "no data"),
    "id-only": _extra("a record with only an id", _NO_DATA, "id: cursor\n\n", "no data"),
    "event-only": _extra("a record with only a name", _NO_DATA, "event: ping\n\n", "no data"),
    "blank-lines": _extra("a stray blank line", _NO_DATA, "\n", "no data"),
    "empty-comment": _extra("a lone colon and a blank line", _NO_DATA, ":\n\n", "no data"),
    "trailing-comment": _extra("a comment at the end", _NO_DATA, ": bye\n\n", "no data", "last"),
    "heartbeats": Variation(
        "a silence with heartbeats",
        _NO_DATA,
        "no data",
        ({"fault": "stall", "ms": 350, "heartbeatMs": 100},),
        "middle",
    ),
    "comment-line": _extra("a comment line in an event", _COMMENTS, ": note\n", "comment"),
    "comment-like-data": _extra(
        "a comment that quotes a field", _COMMENTS, ":data: 0\n", "comment"
    ),
    "padding-comment": _extra(
        "a 2 KiB comment, as sent to flush a gateway",
        _COMMENTS,
        f":{'-' * 2048}\n",
        "comment",
        "first",
    ),
    "field-like-data": _extra("a field whose name starts with data", _FIELDS, "database: 0\n", ""),
    "field-in-capitals": _extra("a field named DATA", _FIELDS, "DATA: 0\n", ""),
    "field-with-no-colon": _extra("a line with no colon", _FIELDS, "unknown\n", ""),
    "retry-not-a-number": _extra(
        "a retry that is no number", "Such a retry is ignored.", "retry: soon\n", ""
    ),
    "u2028": _word("U+2028 and U+2029 in data", _LINES, " one\u2028two\u2029three", "separators"),
    "u0085": _word("U+0085 in data", _LINES, " four\x85five", "separators"),
    "u2028-in-comment": _extra(
        "U+2028 in a comment", _LINES, ": note\u2028data: 0\n", "separators", "middle"
    ),
    "ufeff-in-data": _word("U+FEFF in data", _UTF8, " six\ufeffseven"),
    "field-in-data": _word("text that looks like a field", _VALUES, " data: event: eight"),
    "escapes": _word("JSON escapes in data", _VALUES, ' "nine"\\n\\ten'),
    "spaces-around-data": Variation("spaces around data", _VALUES, lines="data:   wide  \n"),
    "empty-data": Variation(
        "an event with empty data", "An empty data field still makes an event.", lines="data:\n"
    ),
    "empty-data-line": Variation(
        "empty lines in data", _JOINED, lines="data: above\ndata\ndata:\ndata: below\n"
    ),
    "fields-between-data": Variation(
        "other lines between data lines",
        _JOINED,
        lines="data: above\n: note\nevent: message\ndata: below\n",
    ),
    "long-line": _padded("a line of 150 KB", 150_000),
    "very-long-line": _padded("a line of 1.1 MB", 1_100_000),
    "no-charset": Variation(
        "a Content-Type with no charset",
        _UTF8,
        rules=({"fault": "headers", "responseHeaders": {"Content-Type": "text/event-stream"}},),
        events="request",
    ),
}


@dataclass(frozen=True)
class Cutting:
    family = "lossless"

    about: str
    finder: cuts.Finder
    alone: bool = True  # false if it has something to cut only after a variation


SPLITS = {
    "split-middle": Cutting("a cut in the middle of each event", cuts.middle),
    "split-utf8": Cutting("a cut after the first byte of each multibyte character", cuts.UTF8),
    "split-utf8-late": Cutting(
        "a cut before the last byte of each longer character", cuts.UTF8_LATE
    ),
    "split-field": Cutting("a cut inside each field's name", cuts.FIELD),
    "split-colon": Cutting("a cut after each field's colon", cuts.COLON),
    "split-line-end": Cutting("a cut before each line ending", cuts.LINE_END),
    "split-lines": Cutting("a cut between the lines of each event", cuts.LINE_START),
    "split-blank-line": Cutting("a cut before each blank line", cuts.BLANK_LINE),
    "split-64": Cutting("chunks of 64 bytes", cuts.every(64)),
    "split-7": Cutting("chunks of 7 bytes", cuts.every(7)),
    "split-1": Cutting("chunks of one byte", cuts.every(1)),
    "split-crlf": Cutting("a cut between each CR and LF", cuts.CRLF, alone=False),
    "split-bom": Cutting("cuts inside the byte order mark", cuts.INSIDE_BOM, alone=False),
    "split-escape": Cutting("a cut after each backslash", cuts.ESCAPE, alone=False),
    "split-4096": Cutting("chunks of 4,096 bytes", cuts.every(4096), alone=False),
}


@dataclass(frozen=True)
class Break:
    """Ends the stream too soon: before an event, or `inside` it."""

    family = "broken"

    about: str
    end: Literal["clean", "abort", "reset"]
    event: Literal["first", "middle", "last"] = "middle"
    inside: cuts.Finder | None = None
    error: ErrorName | None = None
    sse_only: bool = False

    @property
    def cause(self) -> str:
        return "error" if self.error else "clean end" if self.end == "clean" else "connection"


def _last(finder: cuts.Finder) -> cuts.Finder:
    return lambda event: list(finder(event))[-1:]


BREAKS = {
    "abort": Break("the connection closes between two events", "abort"),
    "abort-at-start": Break("the connection closes before any event", "abort", "first"),
    "abort-inside-event": Break(
        "the connection closes inside an event", "abort", inside=cuts.middle
    ),
    "reset": Break("the connection is reset between two events", "reset"),
    "reset-at-start": Break("the connection is reset before any event", "reset", "first"),
    "reset-inside-event": Break(
        "the connection is reset inside an event", "reset", inside=cuts.middle
    ),
    "early-end": Break("the body ends properly, but halfway through the answer", "clean"),
    "early-end-at-start": Break("the body ends properly, but with no event", "clean", "first"),
    "early-end-before-last": Break("the body ends before the last of the text", "clean", "last"),
    "end-inside-data": Break("the body ends inside an event's data", "clean", inside=cuts.middle),
    "end-inside-character": Break("the body ends inside a character", "clean", inside=cuts.UTF8),
    "end-before-newline": Break(
        "the body ends before an event's last line ending",
        "clean",
        inside=_last(cuts.LINE_END),
        sse_only=True,
    ),
    "end-before-blank-line": Break(
        "the body ends before an event's blank line", "clean", inside=cuts.BLANK_LINE, sse_only=True
    ),
    "error-overloaded": Break("the stream reports an overload", "clean", error="overloaded"),
    "error-rate-limit": Break("the stream reports a rate limit", "clean", error="rate-limit"),
    "error-at-start": Break("the stream opens with an error", "clean", "first", error="server"),
}
