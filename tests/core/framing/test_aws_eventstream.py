"""Faults on binary frames, with botocore as the judge of what they send."""

import json
from itertools import count

import pytest
from botocore.eventstream import ChecksumMismatch
from hypothesis import given
from hypothesis import strategies as st

from fuzz.framers import check_aws_eventstream
from sse_chaos.core.framing import FRAMERS, framing_of_type
from tests.support import offline
from tests.support.frames import FRAMES, chunk_frame, decoded, delta, frame, inside

STREAM = delta("Zür") + delta("ich") + frame("messageStop", {"stopReason": "end_turn"})
# A header of each type that the format has.
HEADERS = b"".join(
    b"\1%d%c%b" % (sort, sort, b"\0\1x" if size is None else bytes(size))
    for sort, size in enumerate((0, 0, 1, 2, 4, 8, None, None, 8, 16))
)


def run(data, *rules, **keys):
    return offline.run(data, *rules, framing=framing_of_type(FRAMES), **keys)


@given(st.binary(min_size=2, max_size=80))
def test_any_bytes_are_kept_and_read_as_botocore_reads_them(data):
    check_aws_eventstream(data)
    check_aws_eventstream(data[:2] + STREAM + data)


def test_a_frame_is_named_whatever_headers_come_first():
    data = frame("first", b"1", more=HEADERS) + frame("aException", b"2", "exception")
    assert decoded(data) == [("first", b"1"), ("aException", b"2")]
    records = FRAMERS["aws-eventstream"]().feed(data)
    assert [(record.name, record.data_bytes) for record in records] == decoded(data)


def test_what_is_no_frame_passes_at_once_and_no_rule_sees_it():
    live = offline.Live({"fault": "drop"}, framing="aws-eventstream")
    assert live.receive(delta("a") + b"<html>Bad Gateway") == b"<html>Bad Gateway"
    assert live.receive(delta("b")) == delta("b")


def test_a_frame_past_the_limit_passes_and_the_next_is_found():
    large = delta("x" * 500)
    for chunks in (large + delta("a"), offline.bytewise(large + delta("a"))):
        assert run(chunks, {"fault": "drop"}, limit=200).data == large


def test_an_edited_frame_has_right_checksums_and_its_own_headers():
    edited = run(
        frame("e", {"a": 1}, more=HEADERS), {"fault": "corrupt", "set": {"a": "long"}}
    ).data
    assert edited == frame("e", b'{"a":"long"}', more=HEADERS)


def test_rules_read_and_edit_what_a_chunk_wraps():
    data = chunk_frame({"text": "one"}) + chunk_frame({"text": "two"})
    rule = {"fault": "corrupt", "dataContains": "two", "set": {"text": None}}
    first, (_, second) = decoded(run(data, rule).data)
    assert first == decoded(data)[0]
    assert (inside(second), json.loads(second)["p"]) == (b'{"text":null}', "abcd")


def test_only_the_checksum_strategy_spoils_a_checksum_and_no_edit_mends_it():
    spoil = {"fault": "corrupt", "strategy": "checksum", "onNth": 1}
    spoiled = run(STREAM, spoil).data
    end = len(delta("Zür"))
    assert (spoiled[: end - 4], spoiled[end:]) == (STREAM[: end - 4], STREAM[end:])
    for data in (spoiled, run(spoiled, {"fault": "corrupt"}).data, run(spoiled, spoil).data):
        with pytest.raises(ChecksumMismatch):
            decoded(data)
    [log] = offline.run(offline.tokens(1), spoil).logs
    assert (log.applied, log.detail["reason"]) == (False, "the record has no checksum")


def test_added_records_are_frames():
    send = [{"event": "metadata", "data": {}}, {"event": "chunk", "data": "in"}, {"comment": "hi"}]
    rules = [{"fault": "inject", "send": send}, {"fault": "stall", "ms": 15, "heartbeatMs": 10}]
    assert decoded(run(delta("a"), *rules).data) == [
        ("comment", b"{}"),
        *decoded(delta("a")),
        ("metadata", b"{}"),
        ("chunk", b'{"bytes":"aW4="}'),
        ("comment", b'{"comment":"hi"}'),
    ]


@pytest.mark.parametrize("place", [{"onNth": 1, "when": "before"}, {"onNth": 2}])
def test_an_error_is_an_exception_frame_even_before_any_event(place):
    sent = run(STREAM, {"fault": "error", "error": "rate-limit", **place}).data
    assert decoded(sent)[-1][0] == "throttlingException"
    assert b"\x0d:message-type\x07\x00\x09exception" in sent


def test_binary_bytes_are_not_taken_for_a_character():
    def has_character(data):
        return not data.decode(errors="ignore").isascii()

    by_chance = next(filter(has_character, (delta(str(n)) for n in count())))
    rule = {"fault": "split", "at": "utf8"}
    assert [log.applied for log in run(by_chance, rule).logs] == [False]
    assert run(delta("Zür"), rule).chunks[0].endswith(b"Z\xc3")


def test_frames_get_no_byte_order_mark():
    outcome = run(STREAM, {"fault": "reframe", "bom": True})
    assert (outcome.data, any(log.applied for log in outcome.logs)) == (STREAM, False)
