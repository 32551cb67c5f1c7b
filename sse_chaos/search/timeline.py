"""What happened on the wire in a failing run, cut down to what a reader of the report needs."""

from dataclasses import dataclass
from typing import NamedTuple

from sse_chaos.core.framing import MAX_RECORD
from sse_chaos.printable import counted, printable
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.capture.timeline import Timeline
from sse_chaos.server.scopes.log import Entry
from sse_chaos.server.scopes.overlay import is_added
from sse_chaos.server.shapes import TimelineItem

_MOST_REQUESTS = 6
_MOST_TICKS = 300
_MOST_FAULTS = 4  # whose records are listed
_SHOWN_DATA = 100
_ENDED_BY = {
    "upstream": "the server ended it",
    "client": "the client hung up",
    "error": "it ended in an error",
    None: "still open when the test ended",
}


class Line(NamedTuple):
    """A record, or a count of those left out."""

    ms: float | None  # when it was sent
    text: str
    note: str = ""
    struck: bool = False


@dataclass(frozen=True)
class RequestTimeline:
    """One request. Times are in ms from the start of the first request that is shown."""

    title: str
    ending: str
    start: float
    end: float
    arrived: list[float]  # when the upstream's records came
    sent: list[float]  # when bytes went to the client
    faults: list[float]
    lines: list[Line]


async def timelines_of(
    seen: list[Exchange], log: list[tuple[Exchange | None, Entry]]
) -> list[RequestTimeline]:
    """The streams and the requests with faults, from just before the first added fault."""
    entries: dict[Exchange | None, list[Entry]] = {}
    for exchange, entry in log:
        if entry["applied"]:
            entries.setdefault(exchange, []).append(entry)
    exchanges = [exchange for exchange in seen if exchange.framing or exchange in entries]
    struck = (n for n, e in enumerate(exchanges) if any(map(is_added, entries.get(e, []))))
    shown = exchanges[max(next(struck, 0) - 1, 0) :][:_MOST_REQUESTS]
    return [await _timeline(e, entries.get(e, []), shown[0].started_at) for e in shown]


async def _timeline(exchange: Exchange, entries: list[Entry], zero: float) -> RequestTimeline:
    framing, request = exchange.framing, exchange.request
    items = (
        await Timeline(exchange.capture, framing, MAX_RECORD, exchange.redaction).read()
        if framing
        else []
    )
    items = [item for item in items if item["role"] in ("event", "comment", "injected")]
    start = (exchange.started_at - zero) * 1000
    arrived = [start + item["arrivedMs"] for item in items if "arrivedMs" in item]
    sent = [start + piece["ms"] for item in items for piece in item["pieces"]]
    faults = [max(entry["timestamp"] - zero * 1000, start) for entry in entries]
    if exchange.ended_by == "fault":
        ending = f"a fault ended it ({exchange.ending or entries[-1]['type']})"
    else:
        ending = _ENDED_BY[exchange.ended_by]
    return RequestTimeline(
        printable(f"{request.method} {request.target}"[:200]),
        f"{exchange.status or 'no response'}, {ending}",
        start,
        max(start + (exchange.duration_ms or 0), *arrived[-1:], *sent[-1:], start),
        _thinned(arrived),
        _thinned(sent),
        _thinned(faults),
        _lines(items, entries, start),
    )


def _thinned(times: list[float]) -> list[float]:
    return times[:: len(times) // _MOST_TICKS + 1]


def _lines(items: list[TimelineItem], entries: list[Entry], start: float) -> list[Line]:
    """The first and last records, and those beside a fault."""
    faults: dict[int | None, list[str]] = {}
    for entry in entries:
        if entry["detail"].get("eventType") is not None:
            faults.setdefault(entry["detail"]["chunkIndex"], []).append(entry["type"])
    struck = [
        n for n, i in enumerate(items) if i.get("chunkIndex") in faults or i["role"] == "injected"
    ]
    near = {n + step for n in struck[:_MOST_FAULTS] for step in (-1, 0, 1)}
    lines, previous = [], -1
    for n in sorted((near | {0, len(items) - 1}) & set(range(len(items)))):
        if n > previous + 1:
            lines.append(Line(None, f"… {counted(n - previous - 1, 'record')}"))
        item, previous = items[n], n
        pieces = item["pieces"]
        notes = [*faults.get(item.get("chunkIndex"), [])]
        notes += ["added"] * (item["role"] == "injected")
        if len(pieces) != 1:
            notes.append(f"in {len(pieces)} pieces" if pieces else "not sent")
        text = printable(f"{item['eventType'] or ':'} {item['data'][:_SHOWN_DATA]}")
        ms = start + pieces[0]["ms"] if pieces else None
        lines.append(Line(ms, text, ", ".join(notes), n in struck))
    return lines
