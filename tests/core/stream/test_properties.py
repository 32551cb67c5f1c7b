"""The promises, for any bytes, any chunking and any mix of faults."""

import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from fuzz.framers import standard_events
from sse_chaos.core.choosing.ruleset import Ruleset
from sse_chaos.core.framing import FRAMERS
from sse_chaos.core.stream.stream import Stream
from tests.support import strategies as some
from tests.support.offline import bytewise, cut, ruleset_of, run, run_with

NEVER = {"fault": "drop", "probability": 0}
limits = st.sampled_from([16, 1 << 20])
often = settings(max_examples=300)


@often
@given(some.framed_streams, some.cuts, st.sampled_from([[], [NEVER]]), limits)
def test_with_no_fault_the_output_is_the_input(stream, cuts, rules, limit):
    framing, data = stream
    for chunks in (cut(data, cuts), bytewise(data)):
        assert run(chunks, *rules, framing=framing, limit=limit).data == data


@often
@given(some.sse_streams, some.cuts)
def test_the_framer_finds_the_events_that_the_standard_does(data, cuts):
    framer = FRAMERS["sse"]()
    records = [r for piece in cut(data, cuts) for r in framer.feed(piece)] + framer.finish()
    assert [(r.name, r.data_bytes) for r in records if r.name] == standard_events(data)


@given(some.sse_streams.map(lambda data: data.replace(b"\r", b"")), some.cuts)
def test_a_long_stream_with_no_rules_is_counted_exactly(data, cuts):
    stream = Stream(FRAMERS["sse"](), ruleset_of(), None, 0)
    for piece in [b"data\n\n" * 1001, *cut(b"\n" + data, cuts)]:
        stream.receive(piece, 0)
        stream.advance(0)
        while stream.wake_at == 0:
            stream.advance(0)
    assert stream.events_in == 1001 + len(standard_events(b"\n" + data))


@often
@given(some.framed_streams, some.cuts, some.rules, limits, limits)
def test_chunking_changes_neither_the_bytes_nor_the_log(stream, cuts, rules, limit, held):
    framing, data = stream
    whole, *others = (
        run(chunks, *rules, framing=framing, limit=limit, max_held=held)
        for chunks in (data, cut(data, cuts), bytewise(data))
    )
    for other in others:
        assert (other.data, other.log, other.end) == (whole.data, whole.log, whole.end)


@often
@given(some.framed_streams, some.rules, st.integers(0, 99), st.none() | st.integers(0, 200))
def test_the_frozen_profile_gives_the_same_bytes_under_another_seed(stream, rules, seed, close_ms):
    framing, data = stream
    if close_ms is not None:
        # A timer can fall inside an event's own faults or among comments, where no frozen rule can.
        rules = [{"fault": "delay", "delayMs": 1}, {"fault": "close", "afterMs": close_ms}]
        rules, data = [*rules, {"fault": "stall", "ms": 30, "when": "after"}], b"data: x\n\n" * 9
        framing = "sse"
    first = run(data, *rules, seed=seed, framing=framing)
    again = run_with(Ruleset(first.frozen().rules, seed + 1), data, framing)
    assert (again.data, again.end) == (first.data, first.end)
    assert [log.type for log in again.logs] == [log.type for log in first.logs if log.applied]


LOSSLESS = [f for f in some.STREAM_FAULTS if f["fault"] in ("delay", "split", "coalesce")]


@often
@given(some.framed_streams, some.rules_of(LOSSLESS))
def test_faults_of_timing_change_no_byte(stream, rules):
    framing, data = stream
    assert run(data, *rules, framing=framing).data == data


@often
@given(some.sse_streams, some.rules_of([f for f in some.STREAM_FAULTS if f["fault"] == "reframe"]))
def test_reframing_keeps_the_meaning(data, rules):
    def meaning(data):
        return [
            (name, re.sub(rb"\s", b"", text) if b"{" in text else text)
            for name, text in standard_events(data)
        ]

    assert meaning(run(data, *rules).data) == meaning(data)


WHOLE_ELEMENTS = ("drop", "duplicate", "reorder", "coalesce", "inject", "error", "split", "reframe")


@often
@given(
    some.json_arrays, some.rules_of([f for f in some.STREAM_FAULTS if f["fault"] in WHOLE_ELEMENTS])
)
def test_a_json_array_stays_well_formed(data, rules):
    assert isinstance(json.loads(run(data, *rules, framing="json-array").data), list)
