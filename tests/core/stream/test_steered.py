"""The promises, for a stream that a test steers with releases, steps and triggers."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sse_chaos.core.choosing.ruleset import Ruleset
from tests.support import strategies as some
from tests.support.offline import Live, bytewise, cut, run_with, tokens

WAITS = [
    {"fault": "stall"},
    {"fault": "stall", "when": "after"},
    {"fault": "stall", "heartbeatMs": 20},
    {"fault": "stall", "when": "after", "heartbeatMs": 7},
]
TRIGGERS = [
    {"fault": "inject", "send": {"event": "a", "data": 1}},
    {"fault": "inject", "send": {"event": "b", "data": 2}, "when": "before"},
    {"fault": "inject", "send": {"raw": "data: half"}},
    {"fault": "stall"},
    {"fault": "stall", "heartbeatMs": 15},
    {"fault": "stall", "ms": 40, "heartbeatMs": 9},
    {"fault": "error"},
    {"fault": "close", "end": "reset"},
    {"fault": "close", "afterMs": 25, "end": "abort"},
]
NEVER = [
    {"fault": "drop", "probability": 0},
    {"fault": "duplicate", "kind": "usage", "onNth": 99},
    {"fault": "stall", "eventType": "no such event"},
    {"fault": "replay"},
    {"fault": "close", "afterMs": 86_400_000},
]
CLOCKS = [[], [], [{"fault": "close", "afterMs": 90}], [{"fault": "close", "idleMs": 45}]]

moves = st.lists(
    st.just(("read", None))
    | st.tuples(st.just("wait"), st.sampled_from([1, 20, 33, 33, 2100]))
    | st.tuples(st.just("release"), st.sampled_from([None, 1, 1, 3]))
    | st.tuples(st.just("trigger"), st.sampled_from(TRIGGERS)),
    min_size=4,
    max_size=16,
)
rules = st.builds(
    lambda *lists: [rule for rules in lists for rule in rules],
    st.just([]) | some.rules_of(WAITS).map(lambda waits: waits[:2]),
    st.just([]) | some.rules,
    st.sampled_from(CLOCKS),
)
limits = st.sampled_from([16, 1 << 20, 1 << 20])


def steer(stream, cuts, rules, moves, limit):
    """Makes the moves, and then lets the stream run to its end."""
    framing, data = stream
    live, reads = Live(*rules, framing=framing, limit=limit), iter(cut(data, cuts))
    accepted = 0
    for move, value in moves:
        if move == "read":
            live.receive(next(reads, b""))
        elif move == "wait":
            live.wait(value / 1000)
        elif move == "release":
            live.stream.release(events=value)
            live.at(live.now)
        else:
            accepted += live.all.end is None
            live.trigger(value)
    live.receive(b"".join(reads))
    live.stream.finish("clean")
    live.at(live.now)
    while live.all.end is None:
        live.stream.release()
        live.wait(0.05)
    assert sum("triggered" in log.detail for log in live.all.logs) == accepted
    return live.all


@settings(max_examples=300)
@given(some.framed_streams, some.cuts, rules, moves, limits)
def test_the_frozen_profile_gives_the_same_with_nobody_steering(stream, cuts, rules, moves, limit):
    first = steer(stream, cuts, rules, moves, limit)
    frozen = first.frozen().rules
    assert all(rule.ms is not None for rule in frozen.values() if rule.fault == "stall")
    for chunks in (stream[1], bytewise(stream[1])):
        again = run_with(Ruleset(frozen, 99), chunks, stream[0], limit)
        assert (again.data, again.end) == (first.data, first.end)
        assert {log.rule for log in again.logs if log.applied} == {*frozen}  # so its audit passes


@settings(max_examples=300)
@given(some.framed_streams, some.cuts, rules, moves, limits, st.sampled_from(NEVER))
def test_a_rule_that_never_fires_changes_nothing(stream, cuts, rules, moves, limit, never):
    one = steer(stream, cuts, rules, moves, limit)
    other = steer(stream, cuts, [*rules, never], moves, limit)
    assert (other.data, other.log, other.end) == (one.data, one.log, one.end)


def stepped(stall, *, to_the_end):
    live = Live({"fault": "stall", **stall})
    live.receive(b": hi\n\n".join([tokens(1, 2), tokens(3, 4, 5)]))
    live.stream.finish("clean")
    for seconds in (0.1, 0.2, 0.3):
        live.wait(seconds)
        live.release(events=1)
    live.wait(0.4)
    if to_the_end:
        live.release()
    return live.all


STEPPED = [{"onNth": 2}, {"eventType": "token", "dataContains": "1", "when": "after"}]


@pytest.mark.parametrize("stall", STEPPED)
def test_a_frozen_profile_keeps_every_silence_of_a_stepped_stream(stall):
    first = stepped(stall, to_the_end=True)
    again = run_with(Ruleset(first.frozen().rules, 9), first.data)
    assert (again.times, again.data) == ([0, 100, 300, 600, 1000], first.data)
    assert len(first.logs) == 1


@pytest.mark.parametrize("stall", STEPPED)
def test_a_stream_that_was_frozen_while_stalled_stalls_there_again(stall):
    first = stepped(stall, to_the_end=False)
    again = Live(*(rule.document() for rule in first.frozen().rules.values()))
    again.receive(first.data + tokens(5))
    again.wait(60)
    assert (again.all.data, again.stream.awaits_release) == (first.data, True)


def test_a_reset_between_two_steps_is_frozen_after_its_silence():
    live = Live({"fault": "stall", "onNth": 2})
    live.receive(tokens(1, 2, 3))
    live.wait(0.1)
    live.release(events=1)
    live.wait(0.2)
    live.trigger({"fault": "close", "end": "reset"})
    again = run_with(Ruleset(live.all.frozen().rules, 9), tokens(1, 2, 3))
    assert [log.type for log in again.logs] == ["sse:stall", "sse:stall", "sse:close"]
    assert again.data == tokens(1, 2)


def test_a_delay_that_a_new_profile_cut_short_is_frozen_as_it_was():
    live = Live({"fault": "delay", "delayMs": 60_000})
    live.receive(tokens(1))
    live.wait(0.3)
    assert live.switch() == tokens(1)
    assert run_with(Ruleset(live.all.frozen().rules, 9), tokens(1)).times == [300]
    assert live.all.logs[0].detail["delayMs"] == 60_000
