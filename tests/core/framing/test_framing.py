import json
import sys

import pytest

from sse_chaos.core.framing import BOM, FRAMERS
from sse_chaos.core.framing.record import Role
from tests.support.offline import bytewise, run


def framed(framing, data, **keys):
    """The same whole and a byte at a time, as (role, bytes) with neighbouring filler joined."""
    results = []
    for chunks in ([data], bytewise(data)):
        framer = FRAMERS[framing](**keys)
        joined = []
        for record in [r for chunk in chunks for r in framer.feed(chunk)] + framer.finish():
            role = record.role.name.lower()
            last = joined[-1][0] if joined else None
            if (last, role) in [("filler",) * 2, ("unparsed",) * 2, ("oversize", "unparsed")]:
                joined[-1] = (last, joined[-1][1] + record.raw)
            else:
                joined.append((role, record.raw))
        results.append(joined)
    assert results[0] == results[1]
    return results[0]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"data: a\r\n\r\n", [("event", b"data: a\r\n\r\n")]),
        (b"data: a\r\r", [("event", b"data: a\r\r")]),
        (b"data: a\n\r\n", [("event", b"data: a\n\r"), ("filler", b"\n")]),
        (b"data: a\r\n\r", [("event", b"data: a\r\n\r")]),
        (BOM + b"data\n\n", [("filler", BOM), ("event", b"data\n\n")]),
        (BOM + BOM + b"data\n\n", [("filler", BOM + BOM + b"data\n\n")]),
        (b": a\n\ndata:\n\n", [("comment", b": a\n"), ("filler", b"\n"), ("event", b"data:\n\n")]),
        (b"data: a\n: b\n\n", [("event", b"data: a\n: b\n\n")]),
        (b"id: 1\nretry: 2\n\n", [("filler", b"id: 1\nretry: 2\n\n")]),
        (b"data: a\n", [("unparsed", b"data: a\n")]),
    ],
)
def test_sse_records(data, expected):
    assert framed("sse", data) == expected


def test_a_final_cr_waits_only_after_a_crlf():
    assert FRAMERS["sse"]().feed(b"data: a\r\n\r") == []
    assert [record.name for record in FRAMERS["sse"]().feed(b"data: a\r\r")] == ["message"]


def test_fields_are_read_as_the_standard_says():
    [record] = FRAMERS["sse"]().feed(b"event: a\nid: 1\nevent:b\ndata:  x\ndata\nid: \0\nz: 1\n\n")
    assert (record.name, record.data, record.id) == ("b", " x\n", "1")


def test_ndjson_records():
    assert framed("ndjson", BOM + b'{"a":"\\n"}\r\n\n1\n{') == [
        ("filler", BOM),
        ("event", b'{"a":"\\n"}\r\n'),
        ("filler", b"\n"),
        ("event", b"1\n"),
        ("unparsed", b"{"),
    ]


def test_json_array_elements_may_hold_brackets_and_quotes_in_strings():
    assert framed("json-array", b' [{"a":"}\\"]\\\\"},\r\n[[]] , "],",12]\n') == [
        ("filler", b" ["),
        ("event", b'{"a":"}\\"]\\\\"}'),
        ("event", b"[[]]"),
        ("event", b'"],"'),
        ("event", b"12"),
        ("unparsed", b"]\n"),
    ]


def test_json_that_is_no_array_passes_unparsed():
    assert framed("json-array", b'{"error": [1]}') == [("unparsed", b'{"error": [1]}')]


@pytest.mark.parametrize(
    ("framing", "start", "record"),
    [
        ("sse", b"", b"data: 123456\n\n"),
        ("ndjson", b"", b"123456789\n"),
        ("json-array", b"[", b'"1234567"'),
    ],
)
def test_a_record_past_the_limit_passes_unparsed_and_is_logged(framing, start, record):
    assert run(start + record, {"fault": "drop"}, framing=framing, limit=len(record)).data == start
    outcome = run(start + record, {"fault": "drop"}, framing=framing, limit=len(record) - 1)
    assert outcome.data == start + record
    assert [(log.type, log.applied) for log in outcome.logs] == [("sse:oversize", False)]


@pytest.mark.parametrize(
    ("framing", "start", "end"),
    [("sse", b"data: ", b"\n\n"), ("ndjson", b'"', b'"\n'), ("json-array", b'["', b'"')],
)
def test_a_10_mb_event_in_1_kb_pieces_is_not_scanned_or_copied_again(framing, start, end):
    """Counts what the framer hands to C functions, in place of timing it."""
    framer = FRAMERS[framing]()
    framer.feed(start)
    largest = 0

    def watch(frame, event, function):
        nonlocal largest
        sizes = [len(v) for v in frame.f_locals.values() if isinstance(v, bytes | bytearray)]
        largest = max([largest, *sizes])

    piece = b"x" * 1000
    assert not any(framer.feed(piece) for _ in range(9_999))
    sys.setprofile(watch)
    framer.feed(piece)
    sys.setprofile(None)
    [record] = framer.feed(end)
    assert (record.role, record.raw.count(b"x")) == (Role.EVENT, 10_000_000)
    assert 1000 <= largest < 2000


@pytest.mark.parametrize(
    "data",
    [
        b"NaN",
        b"[-Infinity,1e999,-0,1.0]",
        b"9" * 40,
        b'"\\ud800"',
        b'"\xff"',
        b"[" * 300 + b"]" * 300,
    ],
)
def test_data_is_read_as_the_standard_library_reads_it(data):
    [event] = FRAMERS["sse"]().feed(b"data: %b\n\n" % data)
    assert repr(event.json) == repr(json.loads(data.decode(errors="replace")))
