"""A request's timeline, from captures that the real stream logic fills with no socket."""

import asyncio
import json
from dataclasses import dataclass
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sse_chaos.core.budget import Budget, Reservation
from sse_chaos.core.choosing.firing import Log
from sse_chaos.core.faults import FAULTS
from sse_chaos.core.framing import MAX_RECORD
from sse_chaos.core.rules.rule import StreamRule
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.stream.actions import Write
from sse_chaos.server import pacing
from sse_chaos.server.capture import timeline
from sse_chaos.server.capture.capture import Capture, CaptureStore
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.control.request_detail import request_detail
from sse_chaos.server.scopes.log import entry_of
from tests.support.offline import bytewise, cut, run, tokens

VALUES = [b'{"n":%d,"t":"\xc3\xa9"}' % n for n in range(6)]
STREAMS = {
    "sse": b"\xef\xbb\xbf: hi\n\nretry: 5\n\n"
    + b"".join(b"data: %b\r\n\r\n" % value for value in VALUES)
    + b"\n\ndata: tail",
    "ndjson": b"\n\n".join(VALUES) + b"\n{",
    "json-array": b"[" + b" ,\r\n".join(VALUES) + b"]\n",
}
OPTIONS = {
    "delay": {"delayMs": 30},
    "stall": {"ms": 25, "heartbeatMs": 10},
    "inject": {"send": [{"comment": "psst"}, {"data": "{}"}]},
    "error": {"onNth": 5},
    "close": {"onNth": 5},
    "drop": {},
    "corrupt": {},
    "reframe": {"padTo": 40},
    "duplicate": {},
    "truncate": {"end": "none"},
    "split": {"size": 7},
    "reorder": {},
    "coalesce": {"count": 2},
}


@dataclass
class Told:
    detail: dict
    capture: Capture

    @property
    def items(self):
        return self.detail["timeline"]

    def sent(self, item):
        kept = self.capture.delivered
        return [bytes(kept[p["offset"] : p["offset"] + p["length"]]) for p in item["pieces"]]

    def story(self):
        return [(item["role"], self.sent(item)) for item in self.items]


def taped(chunks, *rules, framing="sse", kept=1 << 20, limit=MAX_RECORD):
    """The Nth chunk arrives at N ms, as far as the capture knows."""
    chunks = [chunks] if isinstance(chunks, bytes) else chunks
    exchange = Exchange(1, Request("GET", "/", ""), (), Capture(CaptureStore(kept, Budget())))
    exchange.framing, entries = framing, []
    for ms, data in enumerate(chunks):
        exchange.capture.keep_upstream(data, ms)
    for now, action in run(chunks, *rules, framing=framing, limit=limit).timed:
        if isinstance(action, Write):
            exchange.capture.keep_delivered(action, now * 1000)
        elif isinstance(action, Log):
            entries.append(entry_of(action, len(entries) + 1, "/", "1", exchange.redaction))
    return exchange, entries, limit


def tell(*arguments, **keys):
    exchange, *rest = taped(*arguments, **keys)
    return Told(asyncio.run(request_detail(exchange, *rest)), exchange.capture)


def assert_tiles(parts, size):
    parts = sorted(parts, key=lambda part: part["offset"])
    assert all(part["length"] > 0 for part in parts)
    assert [*(p["offset"] for p in parts), size] == [0, *accumulate(p["length"] for p in parts)]


def test_the_options_here_cover_every_fault_of_a_single_stream():
    on_streams = {fault for fault, rule in FAULTS.items() if issubclass(rule, StreamRule)}
    assert OPTIONS.keys() == on_streams - {"replay"}


@settings(max_examples=300)
@given(
    framing=st.sampled_from([*STREAMS]),
    faults=st.lists(st.sampled_from([*OPTIONS]), max_size=4),
    offsets=st.lists(st.integers(0, 500), max_size=8),
    kept=st.just(1 << 20) | st.integers(1, 250),
)
def test_every_kept_byte_is_in_one_place_and_every_fault_on_its_event(
    framing, faults, offsets, kept
):
    rules = [{"fault": fault, "probability": 0.6, **OPTIONS[fault]} for fault in faults]
    chunks = cut(STREAMS[framing], offsets)
    exchange, entries, limit = taped(chunks, *rules, framing=framing, kept=kept)
    detail = asyncio.run(request_detail(exchange, entries, limit))
    items, capture = detail["timeline"], exchange.capture
    assert_tiles([item for item in items if "offset" in item], len(capture.upstream))
    assert_tiles([piece for item in items for piece in item["pieces"]], len(capture.delivered))
    for entry, fault in zip(entries, detail["faults"], strict=True):
        if fault["item"] is None:
            assert capture.upstream_cut
            assert fault["detail"]["data"] == entry["detail"]["data"]
        else:
            item = items[fault["item"]]
            assert all(item[key] == entry["detail"][key] for key in ("chunkIndex", "data"))
            assert fault["fault"] != "drop" or not item["pieces"]
    struck = {fault["item"] for fault in detail["faults"]}
    for place, item in enumerate(items):
        if item["role"] == "event" and place not in struck and not capture.delivered_cut:
            sent = b"".join(Told(detail, capture).sent(item))
            assert not sent or VALUES[item["chunkIndex"]] in sent


@pytest.mark.parametrize("framing", STREAMS)
@pytest.mark.parametrize("fed", [1, 2048])
def test_with_no_fault_each_record_is_sent_as_it_came(framing, fed, monkeypatch):
    monkeypatch.setattr(timeline, "_FED_BYTES", fed)
    data = STREAMS[framing]
    told = tell(bytewise(data), framing=framing)
    for item in told.items:
        end = item["offset"] + item["length"]
        assert b"".join(told.sent(item)) == data[item["offset"] : end]
        assert item["arrivedMs"] == end - 1
    assert [i["data"].encode() for i in told.items if i["role"] == "event"] == VALUES
    assert [item["role"] for item in told.items] == {
        "sse": ["filler", "comment", "filler", *["event"] * 6, "filler", "unparsed"],
        "ndjson": [*["event", "filler"] * 5, "event", "unparsed"],
        "json-array": ["filler", *["event"] * 6, "unparsed"],
    }[framing]


@pytest.mark.parametrize(
    ("rule", "sent"),
    [
        ({"fault": "drop"}, []),
        ({"fault": "split", "at": 5}, [tokens(1)[:5], tokens(1)[5:]]),
        ({"fault": "truncate", "keep": 4, "end": "none"}, [b"even"]),
        ({"fault": "duplicate"}, [tokens(1, 1)]),
        ({"fault": "corrupt", "strategy": "empty"}, [b"event: token\ndata: \n\n"]),
        ({"fault": "reframe", "newline": "cr"}, [b"event: token\rdata: 1\r\r"]),
    ],
)
def test_a_records_pieces_are_what_became_of_it(rule, sent):
    told = tell(tokens(0, 1, 2), rule | {"onNth": 2})
    assert [told.sent(item) for item in told.items] == [[tokens(0)], sent, [tokens(2)]]
    assert [(f["fault"], f["item"]) for f in told.detail["faults"]] == [(rule["fault"], 1)]


def test_pieces_have_the_time_and_the_place_of_their_write():
    delay = {"fault": "delay", "delayMs": 40, "onNth": 3}
    told = tell(tokens(0, 1, 2), {"fault": "reorder", "onNth": 2}, delay)
    pieces = [piece for item in told.items for piece in item["pieces"]]
    assert [(p["ms"], p["chunk"], p["offset"]) for p in pieces] == [
        (0, 0, 0),
        (40, 1, 44),
        (40, 1, 22),
    ]


def test_injected_records_stand_where_they_were_sent():
    inject = {"fault": "inject", "onNth": 1, "send": [{"comment": "hm"}, {"event": "e", "data": 7}]}
    told = tell(tokens(0, 1), inject, {"fault": "error", "onNth": 2})
    assert [(i["role"], i.get("rule"), i["eventType"]) for i in told.items] == [
        ("event", None, "token"),
        ("injected", "inject-1", None),
        ("injected", "inject-1", "e"),
        ("event", None, "token"),
        ("injected", "error-1", "error"),
    ]
    assert [item["data"] for item in told.items[1:3]] == ["hm", "7"]
    assert told.sent(told.items[1]) == [b": hm\n\n"]


@pytest.mark.parametrize("framing", ["ndjson", "json-array"])
def test_an_injected_element_is_read_in_its_streams_framing(framing):
    inject = {"fault": "inject", "onNth": 2, "send": {"data": 17}}
    told = tell(STREAMS[framing], inject, framing=framing)
    [item] = [item for item in told.items if item["role"] == "injected"]
    assert (item["eventType"], item["data"]) == ("message", "17")


@pytest.mark.parametrize(
    ("selectors", "places"),
    [({"onNth": 3}, [3]), ({"dataContains": "ping"}, [2, 3]), ({}, [0, 2, 3])],
)
def test_a_fault_on_a_comment_finds_it_among_its_like(selectors, places):
    told = tell(
        b": hi\n" + tokens(0) + b": ping\n: ping\n",
        {"fault": "drop", "kind": "comment", **selectors},
    )
    assert [fault["item"] for fault in told.detail["faults"]] == places
    assert [place for place, item in enumerate(told.items) if not item["pieces"]] == places


def test_an_oversize_record_is_one_item_and_no_event():
    large = b"data: %b\n\n" % (b"x" * 5000)
    told = tell(tokens(0) + large + tokens(1), {"fault": "drop", "onNth": 2}, limit=100)
    assert told.story() == [("event", [tokens(0)]), ("oversize", [large]), ("event", [])]
    assert [(f["fault"], f["item"]) for f in told.detail["faults"]] == [
        ("oversize", None),
        ("drop", 2),
    ]


def test_what_was_sent_past_the_upstreams_kept_bytes_is_still_accounted_for():
    told = tell(tokens(0, 1, 2, 3), {"fault": "drop", "firstN": 2}, kept=44)
    assert told.story() == [("event", []), ("event", []), ("unkept", [tokens(2, 3)])]
    assert told.detail["cut"]["upstream"] and not told.detail["cut"]["delivered"]


def test_a_wiped_tape_leaves_the_faults_with_what_the_log_says():
    exchange, *rest = taped(tokens(0, 1), {"fault": "drop", "onNth": 2})
    exchange.capture.wipe()
    detail = asyncio.run(request_detail(exchange, *rest))
    [fault] = detail["faults"]
    assert (detail["timeline"], fault["item"], fault["detail"]["data"]) == ([], None, "1")


@pytest.mark.parametrize(("most", "cut"), [(3, True), (4, False)])
@pytest.mark.parametrize("limit", ["MAX_RECORDS", "MAX_PIECES"])
def test_too_long_a_timeline_is_cut_and_says_so(limit, most, cut, monkeypatch):
    monkeypatch.setattr(timeline, limit, most)
    told = tell(tokens(0, 1, 2, 3), {"fault": "duplicate"})
    assert sum(item["role"] == "event" and bool(item["pieces"]) for item in told.items) == most
    assert told.detail["cut"]["timeline"] is cut


async def test_the_loop_runs_meanwhile_and_what_it_does_to_the_tape_is_not_seen(monkeypatch):
    exchange, *rest = taped(tokens(*range(50)), {"fault": "split"})
    undisturbed = await request_detail(exchange, *rest)
    monkeypatch.setattr(pacing, "_SLICE_SECONDS", -1)
    reading = asyncio.create_task(request_detail(exchange, *rest))
    turns = 0
    while not reading.done():
        await asyncio.sleep(0)
        exchange.capture.wipe()
        turns += 1
    assert turns > 100
    assert reading.result()["timeline"] == undisturbed["timeline"]


@pytest.mark.parametrize("length", [0, 1, 100, 101])
async def test_json_made_in_slices_is_the_same_json(length):
    document = {"a": [{"n": n} for n in range(length)], "é": "\ud800", "c": None}
    assert (
        json.loads((await pacing.paced_json(document, Reservation())).encode("ascii")) == document
    )
