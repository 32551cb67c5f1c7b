"""The plan of a hunt with no profile: which fault to try at which place, the likeliest first."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

from sse_chaos.core.values import nearest
from sse_chaos.search.cases.places import THROUGHOUT, Sort, StreamPlace, places_of
from sse_chaos.search.cases.rules import Rules, RulesCase
from sse_chaos.search.cases.streams import SeenStream, runs_of
from sse_chaos.search.observations import StreamSort, is_browsers

FAMILIES = {
    "lossless": "lossless faults",
    "breaking": "breaking faults",
    "second": "second breaks",
}


@dataclass(frozen=True)
class Fault:
    """A column of the report's table."""

    rank: int  # with its place's rank, the order of the plan
    words: str
    cause: str  # failures with the same one may be grouped
    includes: str | None = None  # the cause of a simpler fault that happens as part of this one


EARLY_END = "early end"
FAULTS = {
    "split": Fault(1, "records arrive in pieces", "split"),
    "split-utf8": Fault(2, "a character arrives in two pieces", "split-utf8", "split"),
    "split-crlf": Fault(1, "lines end in CRLF, cut between the two", "split-crlf", "split"),
    "coalesce": Fault(2, "several events arrive in one read", "coalesce"),
    "respell": Fault(4, "records come in another legal spelling", "respell"),
    "comments": Fault(4, "comments come between the events", "comments"),
    "late": Fault(1, "the last event comes two seconds late", "late"),
    "pause": Fault(5, "the stream pauses for a second", "pause"),
    "end": Fault(0, "the stream ends cleanly", EARLY_END),
    "abort": Fault(5, "the connection closes with no last chunk", EARLY_END),
    "reset": Fault(2, "the connection is reset", EARLY_END),
    "disconnect": Fault(5, "the whole HTTP/2 connection is lost", EARLY_END),
    "truncate": Fault(2, "the stream is cut off", EARLY_END),
    "error": Fault(2, "the stream reports an error", "error", EARLY_END),
    "drop": Fault(3, "an event is lost", "drop", EARLY_END),
    "silence": Fault(9, "the server goes silent for good", "silence", EARLY_END),
    "429": Fault(3, "the server answers 429", "status", EARLY_END),
    "503": Fault(3, "the server answers 503", "status", EARLY_END),
    "replay": Fault(0, "the server sends again what the client already has", "replay"),
}
_PLACE_RANKS = {Sort.AFTER_END: 1, Sort.EDGE: 3, Sort.BETWEEN: 4}
# The faults that a hunt tries unless it is asked for others: those that find bugs of their own.
_TELLING = {
    Sort.THROUGHOUT: {
        "split",
        "split-utf8",
        "split-crlf",
        "coalesce",
        "respell",
        "comments",
        "late",
    },
    Sort.HEAD: {"reset", "429"},
    Sort.MAIN: {"end", "reset", "error", "drop", "silence"},
    Sort.NEAR_END: {"end", "reset"},
    Sort.TOOL_CALL: {"end"},
    Sort.EDGE: {"end"},
    Sort.BETWEEN: set(),
    Sort.INSIDE: {"truncate"},
    Sort.AFTER_END: {"reset"},
}
_MOST_TOOL_CALL_PLACES = 3

_GOING_AWAY = 1001  # the close code of a server that shuts down
_PAUSE_MS = 1000
_LATE_MS = 2000  # a busy page can itself be a second behind its stream
_LONG_GAP_MS = 50
_CUTS = ["field", "middle", "blank-line"]
_SPLIT_CHARACTERS = 20
_SPELLINGS: list[dict[str, Any]] = [
    {"noSpace": True},
    {"multiline": True},
    {"unknownField": True},
    {"bom": True},
    {"newline": "cr"},
]


@dataclass(frozen=True, eq=False, kw_only=True)
class PlaceCase(RulesCase):
    """One fault at one place: a cell of the report's table."""

    stream: SeenStream
    place: StreamPlace
    fault: str
    first_break: "PlaceCase | None"  # what makes the client come back for a second

    @property
    def story(self) -> str:
        """A clause such as "the stream ends cleanly amid token"."""
        story = FAULTS[self.fault].words
        if self.place is not THROUGHOUT and self.fault not in ("429", "503", "replay"):
            story += f" {self.place.name}"
        return f"{self.first_break.story}, and then {story}" if self.first_break else story

    @property
    def rank(self) -> int:
        """The lower, the likelier it is to find a bug, and the sooner it runs."""
        return FAULTS[self.fault].rank + _PLACE_RANKS.get(self.place.sort, 0)


def _case(
    stream: SeenStream, place: StreamPlace, fault: str, own: Rules, first: PlaceCase | None = None
) -> PlaceCase:
    earlier = first.rules if first else []
    named = [{"name": f"{r['fault']}.{n}", **r} for n, r in enumerate(own, len(earlier) + 1)]
    # An error also ends the stream, so where an early end fails alike, that is the cause.
    causes = {FAULTS[fault].cause, FAULTS[fault].includes or FAULTS[fault].cause}
    if place.sort is Sort.AFTER_END:
        causes = {"a break after the end"}
    elif first and fault != "replay":
        causes.add("a second break")
    return PlaceCase(
        name=f"{first.name}, then {fault} {place.name}" if first else f"{fault} {place.name}",
        family="second" if first else "lossless" if place is THROUGHOUT else "breaking",
        suite=stream.title,
        causes=frozenset({stream.path, *causes}),
        rules=earlier + named,
        # Rules that only prepare for the last one's kind of fault do not count.
        needs=frozenset(rule["name"] for rule in named if rule["fault"] == own[-1]["fault"]),
        stream=stream,
        place=place,
        fault=fault,
        first_break=first,
        test=stream.test,
    )


@dataclass(frozen=True)
class Selection:
    """What `--only` and `--skip` leave. Each holds faults, families and parts of paths."""

    only: frozenset[str] = frozenset()
    skip: frozenset[str] = frozenset()

    @staticmethod
    def names(given: Iterable[str]) -> frozenset[str]:
        """Raises ValueError, with a message, for an unknown name."""
        words = [word.strip() for text in given for word in text.split(",")]
        names = [word if word.startswith("/") else word.lower() for word in words]
        known = [*FAMILIES, *FAULTS]
        for name in names:
            if name not in known and not name.startswith("/"):
                hint = nearest(name, known)
                raise ValueError(f"{name!r} is not a fault, a family or a /path; {hint}")
        return frozenset(names)

    def takes_stream(self, stream: StreamSort) -> bool:
        def named_in(names: frozenset[str]) -> list[bool]:
            paths = (stream.route, stream.path)
            return [any(name in path for path in paths) for name in names if name[0] == "/"]

        return any(named_in(self.only) or [True]) and not any(named_in(self.skip))

    def takes(self, family: str, fault: str) -> bool:
        tags = {family, fault} | ({"breaking"} if family == "second" else set())
        only = {name for name in self.only if name[0] != "/"}
        return bool(not only or tags & only) and not tags & self.skip

    @property
    def is_thorough(self) -> bool:
        """Faults that are asked for by name are tried at every place."""
        return any(name[0] != "/" for name in self.only)

    @property
    def takes_second_breaks(self) -> bool:
        return any(self.takes("second", f) for f in ("end", "reset", "truncate", "503", "replay"))


def plan(
    streams: list[SeenStream], selection: Selection, *, shown: bool = True, has_page: bool = False
) -> list[PlaceCase]:
    """`shown` is false for streams whose content never reaches the page."""
    cases: list[PlaceCase] = []
    for stream in (each for each in streams if selection.takes_stream(each.sort)):
        breaking = (_case(stream, *each) for each in _breaking(stream))
        every = [*_lossless(stream), *breaking]
        if not selection.is_thorough:
            every = _telling(every, shown=shown)
            if has_page and not is_browsers(stream.exchange):
                # A backend's clock cannot be put forward, so keeping it waiting proves nothing.
                every = [case for case in every if case.fault not in ("silence", "late")]
        taken = [case for case in every if selection.takes(case.family, case.fault)]
        if selection.only & {"second", "replay"} and not any(map(may_bring_back, taken)):
            # A second break needs a first, whatever `--only` says.
            firsts = (c for c in every if may_bring_back(c) and c.fault not in selection.skip)
            likeliest = sorted(firsts, key=attrgetter("rank"))[:2]
            taken += [replace(case, asked_for=False) for case in likeliest]
        # Two streams on one route have some lossless cases in common.
        cases += [case for case in taken if all(case.rules != c.rules for c in cases)]
    return sorted(cases, key=attrgetter("rank"))


def _telling(every: list[PlaceCase], *, shown: bool) -> list[PlaceCase]:
    places = [*dict.fromkeys(case.place for case in every)]
    # A stream of unlike events has no middle of a run, so its own middle serves.
    inner = [p for p in places if p.sort is Sort.MAIN] or [p for p in places if p.position >= 0]
    inner = [place for place in inner if place.sort not in (Sort.INSIDE, Sort.AFTER_END)]
    main = inner[len(inner) // 2] if inner else None
    in_calls = [place for place in places if place.sort is Sort.TOOL_CALL]

    def tells(case: PlaceCase) -> bool:
        sort = Sort.MAIN if case.place is main else case.place.sort
        if not shown:
            return sort in (Sort.HEAD, Sort.MAIN) and case.fault in ("end", "reset")
        if sort is Sort.INSIDE and case.place.event and "done" in case.place.event.kinds:
            return False
        return case.fault in _TELLING[sort] and case.place not in in_calls[_MOST_TOOL_CALL_PLACES:]

    return [*filter(tells, every)]


def lateness(case: RulesCase) -> PlaceCase | None:
    """For a case that splits records: a stall of the last of them, which splits nothing."""
    spots = [rule for rule in case.rules if rule["fault"] == "split" and "onNth" in rule]
    if not spots or not isinstance(case, PlaceCase):
        return None
    for event in case.stream.events:
        if event.selector.items() <= spots[-1].items():
            is_last = event is case.stream.events[-1]
            fault, ms = ("late", _LATE_MS) if is_last else ("pause", _PAUSE_MS)
            stall = {"fault": "stall", **case.stream.selector, **event.selector, "ms": ms}
            return _case(case.stream, THROUGHOUT, fault, [stall])
    return None


def may_bring_back(case: PlaceCase) -> bool:
    """True for a break after which a client has something to resume."""
    ends = FAULTS[case.fault].cause == EARLY_END and case.family == "breaking"
    return ends and case.place.position > 0 and case.place.loses_content


def second_breaks(first: PlaceCase, again: SeenStream, selection: Selection) -> list[PlaceCase]:
    """`again` is the stream that the client opened after the break `first`."""
    cases: list[PlaceCase] = []
    for place, fault, rules in _breaking(again):
        if (
            (place.sort is Sort.HEAD and fault in ("reset", "503"))
            or (fault in ("end", "reset") and (place.position == 0 or place.sort is Sort.MAIN))
            or (fault == "truncate" and not any(case.fault == "truncate" for case in cases))
        ):
            cases.append(_case(first.stream, place, fault, rules, first))
        if place.position == 0 and fault == "end" and _resumes(again, first.stream):
            replay = {"fault": "replay", **again.selector, "attempt": again.attempt}
            cases.insert(0, _case(first.stream, place, "replay", [replay], first))
    if not selection.is_thorough:
        cases = [c for c in cases if c.fault == "replay" or c.place.sort is Sort.MAIN] or cases[:2]
    return [case for case in cases if selection.takes("second", case.fault)]


def _resumes(again: SeenStream, first: SeenStream) -> bool:
    same_route = again.selector == first.selector
    return same_route and first.has_ids and again.events[0].id != first.events[0].id


def _breaking(stream: SeenStream) -> Iterator[tuple[StreamPlace, str, Rules]]:
    for place in places_of(stream):
        if place.sort is Sort.HEAD:
            aim, faults = {"attempt": stream.request_attempt}, _at_the_head()
        else:
            aim, faults = {"attempt": stream.attempt, **place.selector}, _at(place, stream)
        if stream.is_socket:
            faults = _on_a_socket(faults, stream)
        for fault, keys in faults.items():
            yield place, fault, [{"fault": keys["fault"], **stream.selector, **aim, **keys}]


def _on_a_socket(
    faults: dict[str, dict[str, Any]], stream: SeenStream
) -> dict[str, dict[str, Any]]:
    """Those of the faults that are fair on a socket, and that its client can tell apart.

    A page sees no handshake's status and no half message, and knows only its protocol's errors.
    """
    unfit = {"429", "503", "truncate"} | (
        {"error"} if "error" in faults and not stream.has_dialect else set()
    )
    going_away = {"end": faults["end"] | {"code": _GOING_AWAY}} if "end" in faults else {}
    return {name: keys for name, keys in faults.items() if name not in unfit} | going_away


def _at_the_head() -> dict[str, dict[str, Any]]:
    def respond(status: int, kind: str, message: str) -> dict[str, Any]:
        body = {"error": {"type": kind, "message": message}}
        keys = {"status": status, "responseHeaders": {"Retry-After": "1"}, "bodyJson": body}
        return {"fault": "respond", **keys}

    return {
        "reset": {"fault": "refuse"},
        "429": respond(429, "rate_limit_error", "Too many requests."),
        "503": respond(503, "overloaded_error", "The service is unavailable."),
        "silence": {"fault": "hang"},
    }


def _at(place: StreamPlace, stream: SeenStream) -> dict[str, dict[str, Any]]:
    if place.sort is Sort.INSIDE:
        return {"truncate": {"fault": "truncate"}}
    endings = {"end": "clean", "abort": "abort", "reset": "reset"}
    if stream.exchange.protocol == "HTTP/2":
        endings["disconnect"] = "disconnect"
    faults = {
        name: {"fault": "close", "when": place.when, "end": end} for name, end in endings.items()
    }
    if place.sort is Sort.AFTER_END:
        del faults["end"]  # that is no fault
        return faults
    faults["error"] = {"fault": "error", "when": place.when}
    if place.sort is Sort.MAIN:
        faults["silence"] = {"fault": "stall", "when": place.when}
        if stream.has_ids:
            faults["drop"] = {"fault": "drop"}
    return faults


def _lossless(stream: SeenStream) -> Iterator[PlaceCase]:
    """These act on every attempt, so that a retry cannot hide what they did."""
    events = stream.events
    if not events:
        return
    runs = sorted(runs_of(events), key=len)
    middle = events[runs[-1][len(runs[-1]) // 2]]
    firsts = {event.label: event for event in reversed(events)}
    spots = [e.selector for e in events if e is middle or e is firsts[e.label]]
    # The last event must share its read with the one before it.
    together = next(count for count in range(16, 1, -1) if len(events) % count != 1 or count == 2)
    # A busy browser joins pieces that come close together, but many long gaps time a test out.
    gap = {"gapMs": _LONG_GAP_MS} if len(spots) * len(_CUTS) * _LONG_GAP_MS <= _PAUSE_MS else {}
    faults: dict[str, Rules] = {
        "split": [{"fault": "split", **spot, "at": _CUTS, **gap} for spot in spots],
        "coalesce": [{"fault": "coalesce", "count": together, "maxWaitMs": _PAUSE_MS}],
        "pause": [{"fault": "stall", **middle.selector, "ms": _PAUSE_MS}],
    }
    if stream.finished and len(events) > 1:
        faults["late"] = [{"fault": "stall", **events[-1].selector, "ms": _LATE_MS}]
    if any(event.multibyte for event in events):
        faults["split-utf8"] = [{"fault": "split", "at": "utf8", "limit": _SPLIT_CHARACTERS}]
    if stream.exchange.framing == "sse":
        comment = {"when": "before", "send": [{"comment": "keep-alive"}]}
        faults["split-crlf"] = [
            {"fault": "reframe", "newline": "crlf"},
            *({"fault": "split", **spot, "at": "crlf", **gap} for spot in spots),
        ]
        faults["respell"] = [{"fault": "reframe", **spelling} for spelling in _SPELLINGS]
        faults["comments"] = [{"fault": "inject", **spot, **comment} for spot in spots]
    if stream.is_socket:  # its client's library puts fragments together
        faults = {name: rules for name, rules in faults.items() if not name.startswith("split")}
    for fault, rules in faults.items():
        aimed = [{"fault": rule["fault"], **stream.selector, **rule} for rule in rules]
        yield _case(stream, THROUGHOUT, fault, aimed)
