"""All that is known of one request: its head, its timeline, and where each fault struck."""

import time
from collections import defaultdict
from typing import Any

from sse_chaos.core.faults import FAULTS
from sse_chaos.core.rules.rule import Effect, StreamRule, TriggerRule
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.capture.timeline import MAX_PIECES, MAX_RECORDS, Timeline
from sse_chaos.server.pacing import paced
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.shapes import (
    ActsOn,
    Fate,
    LogEntry,
    RequestDetail,
    TimelineFault,
    TimelineItem,
)

_OF_THE_REQUEST = {"url", "connectionId", "protocol"}
_OF_THE_ITEM = _OF_THE_REQUEST | {"chunkIndex", "eventType", "eventId", "data"}


def entries_by_request(scope: Scope) -> dict[str, list[LogEntry]]:
    entries: dict[str, list[LogEntry]] = defaultdict(list)
    for entry, _ in scope.log.after(0):
        entries[entry["detail"]["connectionId"]].append(entry)
    return entries


def detail_weight(exchange: Exchange, entries: list[LogEntry]) -> int:
    """About the most memory that `request_detail` takes. The exchange's events are counted, so
    comments and pieces are allowed for by the captured bytes."""
    capture, counts = exchange.capture, exchange.counts
    size = len(capture.upstream) + len(capture.delivered)
    items = max(counts.events_in, counts.events_out, size // 256) if size else 0
    return 6 * size + 700 * (min(items, MAX_RECORDS) + len(entries)) + 300 * min(items, MAX_PIECES)


async def request_detail(
    exchange: Exchange, entries: list[LogEntry], record_limit: int
) -> RequestDetail:
    """`entries` are the request's own."""
    capture = exchange.capture
    elapsed_ms = exchange.duration_ms or exchange.elapsed_ms(time.monotonic())
    detail: RequestDetail = {
        **exchange.summary(),
        "headers": exchange.headers,
        "body": exchange.redaction.text(
            capture.body.decode(errors="replace"), cut=capture.body_cut
        ),
        "framing": exchange.framing,
        "ending": exchange.ending,
        "durationMs": exchange.duration_ms,
        "elapsedMs": round(elapsed_ms, 1),
        "cut": {
            "body": capture.body_cut,
            "upstream": capture.upstream_cut,
            "delivered": capture.delivered_cut,
            "timeline": False,
        },
        "timeline": [],
        "faults": [],
    }
    if exchange.framing is not None:
        timeline = Timeline(capture, exchange.framing, record_limit, exchange.redaction)
        detail["timeline"] = await timeline.read()
        detail["cut"]["timeline"] = timeline.cut
    detail["faults"] = await _faults(entries, detail["timeline"], detail["startedAt"])
    await _show_answer_faults(detail)
    await _add_fates(detail)
    return detail


async def _show_answer_faults(detail: RequestDetail) -> None:
    """These act on the bytes after the capture has taken them, so it shows neither a cut inside a
    record nor a wait in the compressor."""
    for fault in [f for f in detail["faults"] if f["applied"] and f["actsOn"] == "request"]:
        settled: Any = fault["detail"]
        if settled.get("afterBytes") and not detail["cut"]["delivered"]:
            _mark_last_record_cut(detail)
        if settled.get("flush") is False:
            await _hold_to_the_end(detail)


def _mark_last_record_cut(detail: RequestDetail) -> None:
    items = detail["timeline"]
    ends = [(item["pieces"][-1]["offset"], n) for n, item in enumerate(items) if item["pieces"]]
    if not ends or detail["cut"]["timeline"]:
        return
    place = max(ends)[1]
    # How long a record would have been is known only if no other fault has worked on it.
    if not any(fault["applied"] and fault["item"] == place for fault in detail["faults"]):
        item = items[place]
        if (rest := item.get("length", 0) - sum(p["length"] for p in item["pieces"])) > 0:
            item["cutOff"] = rest


async def _hold_to_the_end(detail: RequestDetail) -> None:
    """All goes out in one write with the ending, and nothing if the client has left by then."""
    async for item in paced(detail["timeline"]):
        if detail["ending"] is None:
            item["pieces"] = []
        for piece in item["pieces"]:
            piece["ms"], piece["chunk"] = detail["elapsedMs"], 0


async def _add_fates(detail: RequestDetail) -> None:
    """Says of each item what became of it."""
    items, cut = detail["timeline"], detail["cut"]
    unsent: Fate = "waiting" if detail["open"] else "not sent"
    if cut["delivered"] or cut["timeline"]:
        unsent = "not kept"
    fault_of_rule = {fault["rule"]: fault["fault"] for fault in detail["faults"]}
    async for item in paced(items):
        item["fate"] = "sent" if item["pieces"] else unsent
        if "rule" in item and item["rule"] in fault_of_rule:
            item["madeBy"] = fault_of_rule[item["rule"]]
    async for fault in paced(detail["faults"]):
        if not fault["applied"] or fault["item"] is None:
            continue
        item = items[fault["item"]]
        settled: Any = fault["detail"]
        if fault["effect"] == "shortens":
            item["cutOff"] = settled["bytes"] - settled["keep"]
        elif fault["effect"] == "removes" and item["fate"] != "dropped":
            item["fate"] = "replaced" if settled.get("when") == "instead" else "dropped"


async def _faults(
    entries: list[LogEntry], items: list[TimelineItem], started_at: int
) -> list[TimelineFault]:
    places = _ItemFinder()
    async for place, item in paced(enumerate(items)):
        places.add(place, item)
    faults: list[TimelineFault] = []
    async for entry in paced(entries):
        found = places.of(entry)
        known = _OF_THE_REQUEST if found is None else _OF_THE_ITEM
        settled: Any = {key: value for key, value in entry["detail"].items() if key not in known}
        name = entry["type"].partition(":")[2]
        effect, acts_on = _traits(name, entry)
        faults.append(
            {
                "seq": entry["seq"],
                "fault": name,
                "rule": entry["rule"],
                "applied": entry["applied"],
                "effect": effect,
                "actsOn": acts_on,
                "ms": max(entry["timestamp"] - started_at, 0),
                "item": found,
                "detail": settled,
            }
        )
    return faults


def _traits(fault: str, entry: LogEntry) -> tuple[Effect | None, ActsOn]:
    rule = FAULTS.get(fault)
    if rule is None:
        return None, "stream"
    if not issubclass(rule, StreamRule):
        return rule.effect, "request"
    effect = "removes" if entry["detail"].get("when") == "instead" else rule.effect
    return effect, "stream" if issubclass(rule, TriggerRule) else "record"


class _ItemFinder:
    """Finds the item that a log entry is about."""

    def __init__(self) -> None:
        self._events: list[int] = []
        self._comments = 0
        # By how many events came before them and by their text, then by their number from 1.
        self._alike: dict[tuple[int, str], dict[int, int]] = defaultdict(dict)
        self._found: dict[tuple[str | None, int, str], int] = defaultdict(int)

    def add(self, place: int, item: TimelineItem) -> None:
        if item["role"] == "event":
            self._events.append(place)
        elif item["role"] == "comment":
            self._comments += 1
            self._alike[len(self._events), item["data"]][self._comments] = place

    def of(self, entry: LogEntry) -> int | None:
        detail = entry["detail"]
        if "eventType" not in detail:
            return None  # a request's fault, a timer's or a trigger's
        index = detail["chunkIndex"]
        if detail["eventType"] is not None:
            return self._events[index] if index < len(self._events) else None
        # The log gives a comment no index, only its number among those that the rule selects.
        # Its number among all comments is at least that, and equal for most rules.
        alike = self._alike.get((index, detail["data"]), {})
        key = (entry["rule"], index, detail["data"])
        least = max(detail["nth"], self._found[key] + 1)
        self._found[key] = least if least in alike else next((n for n in alike if n > least), least)
        return alike.get(self._found[key])
