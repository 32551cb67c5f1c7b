"""Learns from one run which streams a test opens, and how a rule can name each of their events in
the next run, when the ids in the URL and the length of the answer may differ."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from sse_chaos.core.dialects import Kind
from sse_chaos.core.dialects.detection import Recogniser
from sse_chaos.core.framing.record import Record, Role
from sse_chaos.core.judges.page.normal import shown_of
from sse_chaos.core.rules.selectors import Request, RequestSelector
from sse_chaos.printable import printable
from sse_chaos.search.cases.sent import events_in, text_of
from sse_chaos.search.observations import StreamSort, TestId, Trial, name_of
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.scopes.overlay import SeenRequest

_ID_SEGMENT = re.compile(r"\d+|(?=.*\d)[\w-]{8,}|(?=.*[a-z])(?=.*[A-Z].*[A-Z].*[A-Z])[\w-]{16,}")
_TYPE_KEYS = ("type", "event", "msg")  # where unnamed events commonly say what they are
_TYPE_VALUE = re.compile(r"[A-Za-z][\w.:/-]{0,40}")
_SENTINEL = "[DONE]"  # ends many streams, some of them after their terminal event
_LABEL_WIDTH = 80


@dataclass(frozen=True)
class SeenEvent:
    label: str  # like events have the same one
    selector: dict[str, Any]  # the keys of a rule that acts on this event alone
    kinds: frozenset[Kind]
    id: str | None
    multibyte: bool


@dataclass(frozen=True, eq=False)
class SeenStream:
    """One stream of a run. Pings are left out of its events, since they come by the clock."""

    method: str
    path: str  # with `*` for each part that looks like an id
    attempt: int  # its number as stream faults count
    request_attempt: int  # its number as request faults count
    events: list[SeenEvent]
    finished: bool  # its last event is the last that there would ever be
    exchange: Exchange = field(repr=False)
    test: TestId | None = None  # the one that it is hunted through
    namesake: bool = False  # another test's stream has the same route

    @property
    def is_socket(self) -> bool:
        return self.exchange.request.direction is not None

    @property
    def route(self) -> str:
        return f"{'WebSocket' if self.is_socket else self.method} {self.path}"

    @property
    def title(self) -> str:
        number = f" (stream {self.attempt})" if self.attempt > 1 else ""
        where = f" in {name_of(self.test)}" if self.test and self.namesake else ""
        return printable(f"{self.route}{number}{where}")

    @property
    def sort(self) -> StreamSort:
        labels = frozenset(event.label for event in self.events)
        return StreamSort(self.route, labels, self.exchange.request.path)

    @property
    def selector(self) -> dict[str, Any]:
        return _selector(self.method, self.path, self.is_socket)

    @property
    def has_dialect(self) -> bool:
        """True if its events show a protocol that has errors of its own."""
        return Recogniser().dialect(*_records(self.exchange)).name != Recogniser().dialect().name

    @property
    def has_ids(self) -> bool:
        """True if a client could tell that an event is missing or has come twice."""
        ids = {event.id for event in self.events}
        return len(ids - {None}) > max(1, len(self.events) // 2)


def learn(trial: Trial) -> list[SeenStream]:
    """Of the streams with one route and the same sorts of event, only the first."""
    unlike: dict[StreamSort, SeenStream] = {}
    for request in trial.streams:
        stream = _read(request, trial)
        unlike.setdefault(stream.sort, stream)
    return list(unlike.values())


def reaches_page(stream: SeenStream, clean: Trial) -> bool:
    """False for a stream such as a heartbeat, of which a page shows nothing."""
    if not clean.pages:
        return bool(stream.events)
    sent = text_of([stream.exchange])
    return any(shown_of(page, sent) for page in clean.pages)


def comeback(broken: Trial, clean: Trial) -> SeenStream | None:
    """The stream that the client opened because of a fault, to retry or to resume."""
    struck = broken.faults[0][0]
    extra = _extra_routes(broken, clean)
    for request in broken.streams:
        exchange = request.exchange
        if struck and exchange.started > struck.started and _route(exchange.request) in extra:
            return _read(request, broken)
    return None


def usual_requests(trial: Trial, clean: Trial) -> set[Exchange]:
    """Those that the test repeats with no fault too, and no less often: none is a retry."""
    exchanges = (request.exchange for request in clean.requests)
    alike = Counter((_route(e.request), e.head_mark, e.body_mark) for e in exchanges)
    routes = {key[0] for key in alike if alike[key] > 1} - _extra_routes(trial, clean).keys()
    return {r.exchange for r in trial.requests if _route(r.exchange.request) in routes}


def _extra_routes(trial: Trial, clean: Trial) -> Counter[tuple[str, str]]:
    routes = [Counter(_route(r.exchange.request) for r in t.requests) for t in (trial, clean)]
    return routes[0] - routes[1]


def runs_of(events: list[SeenEvent]) -> list[range]:
    """The indexes of each run of like events."""
    runs = (list(run) for _, run in groupby(range(len(events)), lambda n: events[n].label))
    return [range(run[0], run[-1] + 1) for run in runs]


def _route(request: Request) -> tuple[str, str]:
    parts = ("*" if _ID_SEGMENT.fullmatch(part) else part for part in request.path.split("/"))
    return request.method, "/".join(parts)


def _selector(method: str, path: str, is_socket: bool) -> dict[str, Any]:
    how = {"transport": "websocket"} if is_socket else {"method": method}
    return {"urlPattern": path + "$", **how}


def _read(request: SeenRequest, trial: Trial) -> SeenStream:
    exchange = request.exchange
    method, path = _route(exchange.request)
    direction = exchange.request.direction
    selector = RequestSelector.model_validate(_selector(method, path, direction is not None))
    so_far = [
        other.exchange
        for other in trial.requests[: trial.requests.index(request) + 1]
        if other.ruleset is request.ruleset and selector.selects_url(other.exchange.request)
    ]
    events = _events(_records(exchange))
    finished = any("done" in event.kinds for event in events[-3:]) or (
        exchange.ended_by == "upstream" and not exchange.capture.upstream_cut
    )
    attempt = sum(bool(other.framing) and other.request.direction == direction for other in so_far)
    return SeenStream(method, path, attempt, len(so_far), events, finished, exchange, trial.test)


def _records(exchange: Exchange) -> list[Record]:
    assert exchange.framing is not None
    events = events_in(exchange.framing, bytes(exchange.capture.upstream))
    # Where the test's own rule ended the stream, no rule ever sees what was read ahead.
    return events[: exchange.counts.events_taken] if exchange.ended_by == "fault" else events


def _events(records: list[Record]) -> list[SeenEvent]:
    recogniser = Recogniser()
    counts: Counter[tuple[str, str, str]] = Counter()  # by name, then by kind or type
    events = []
    meanings = [(record.name or "message", recogniser.kinds(record)) for record in records]
    sorts = Counter(name for name, _ in set(meanings))  # one name, such as `chunk`, may mean much
    for record, (name, kinds) in zip(records, meanings, strict=True):
        data = record.json if isinstance(record.json, dict) else {}
        types = {key: data[key] for key in _TYPE_KEYS if isinstance(data.get(key), str)}
        traits = [("", ""), *(("kind", kind) for kind in kinds), *types.items()]
        traits += [("dataContains", _SENTINEL)] * (_SENTINEL in record.data)
        counts.update((name, *trait) for trait in traits)
        if "ping" in kinds:
            continue
        typed = [(key, value) for key, value in types.items() if _TYPE_VALUE.fullmatch(value)]
        selector: dict[str, Any] = {"eventType": name}
        trait, label = ("", ""), name
        if kinds != {"raw"} and (sorts[name] > 1 or not _says_all(name, kinds)):
            trait, label = ("kind", min(kinds)), "+".join(sorted(kinds))
            label = label if name == "message" else f"{name} ({label})"
            selector["kind"] = trait[1]
        elif name == "message" and typed:
            trait, label = typed[0], typed[0][1]
            selector["json"] = dict(typed[:1])
        elif name == "message" and record.data == _SENTINEL:
            trait, label = ("dataContains", _SENTINEL), _SENTINEL
            selector["dataContains"] = _SENTINEL
        selector["onNth"] = counts[(name, *trait)]
        label = printable(re.sub(r"\d+", "N", label))[:_LABEL_WIDTH]
        multibyte = not (record.data.isascii() or record.readable.isascii())
        events.append(SeenEvent(label, selector, kinds, record.id, multibyte))
    return events


def _says_all(name: str, kinds: frozenset[Kind]) -> bool:
    """True if the name alone gives the kinds, as `token` does and `content_block_delta` cannot."""
    return Recogniser().kinds(Record(b"", Role.EVENT, name)) == kinds
