"""A firing that leaves the bytes, the timing and the ending as they were is counted as in vain."""

import pytest

from tests.support.offline import Live, bytewise, ruleset_of, run_with, tokens

SAME = {"event": "token", "data": 2}


@pytest.mark.parametrize(
    ("rule", "data", "fired", "in_vain"),
    [
        ({"fault": "delay", "delayMs": 0}, (1, 2), 2, 2),
        ({"fault": "delay", "delayMs": 1}, (1, 2), 2, 0),
        ({"fault": "stall", "ms": 0}, (1, 2), 2, 2),
        ({"fault": "stall", "ms": 1}, (1, 2), 2, 0),
        ({"fault": "stall", "ms": 1, "when": "after"}, (1, 2), 2, 0),
        ({"fault": "inject", "send": {"raw": ""}}, (1,), 1, 1),
        ({"fault": "inject", "send": SAME, "when": "instead"}, (1, 2), 2, 1),
        ({"fault": "inject", "send": SAME}, (2,), 1, 0),
        ({"fault": "coalesce", "count": 1}, (1, 2), 2, 2),
        ({"fault": "coalesce", "maxWaitMs": 0}, (1, 2), 2, 2),
        ({"fault": "coalesce", "count": 2}, (1, 2, 3), 3, 1),
        ({"fault": "coalesce", "onNth": 1}, (1, 2), 1, 0),
        ({"fault": "coalesce", "onNth": 2}, (1, 2), 1, 1),
        ({"fault": "reorder", "onNth": 1}, (1, 1, 2), 1, 1),
        ({"fault": "reorder", "onNth": 1, "by": 2}, (1, 1, 1, 2), 1, 1),
        ({"fault": "reorder", "onNth": 1, "by": 2}, (1, 2, 1), 1, 0),
        ({"fault": "reorder", "onNth": 1, "by": 2}, (1, 1, 2), 1, 0),
    ],
)
def test_the_count_is_the_same_however_the_bytes_are_cut(rule, data, fired, in_vain):
    for chunks in (tokens(*data), bytewise(tokens(*data))):
        ruleset = ruleset_of(rule)
        assert all(log.applied for log in run_with(ruleset, chunks).logs)
        [(active, _)] = ruleset.rules
        assert (active.fired, active.in_vain) == (fired, in_vain)
        assert bool(active.why_in_vain) == bool(in_vain)


def in_vain(live):
    return [log.firing.in_vain for log in live.all.logs]


@pytest.mark.parametrize(("stall_ms", "hidden"), [(50, False), (500, True)])
def test_a_delay_that_an_earlier_wait_outlasts_is_in_vain(stall_ms, hidden):
    stall = {"fault": "stall", "onNth": 1, "ms": stall_ms}
    live = Live(stall, {"fault": "delay", "onNth": 2, "delayMs": 100})
    live.receive(tokens(1, 2))
    live.wait(1)
    assert in_vain(live) == [False, hidden]


@pytest.mark.parametrize(
    ("keys", "meanwhile", "hidden"),
    [({}, b"", True), ({}, tokens(2), False), ({}, b"d", False), ({"heartbeatMs": 30}, b"", False)],
)
def test_a_timed_stall_that_held_nothing_up_is_in_vain(keys, meanwhile, hidden):
    live = Live({"fault": "stall", "onNth": 1, "when": "after", "ms": 100, **keys})
    live.receive(tokens(1))
    live.receive(meanwhile)
    live.wait(1)
    assert in_vain(live) == [hidden]


def test_a_released_stall_counts_however_quick_the_test_was():
    live = Live({"fault": "stall", "when": "after"})
    live.receive(tokens(1))
    live.release()
    assert in_vain(live) == [False]


@pytest.mark.parametrize("keys", [{}, {"maxWaitMs": 20}])
def test_a_lone_event_that_coalesce_kept_waiting_counts(keys):
    live = Live({"fault": "coalesce", **keys})
    live.receive(tokens(1))
    live.wait(1)
    live.stream.finish("clean")
    live.at(1)
    assert (live.all.data, in_vain(live)) == (tokens(1), [False])


@pytest.mark.parametrize(("meanwhile", "hidden"), [(b"", True), (tokens(2), False)])
def test_a_delay_of_a_dropped_event_counts_only_if_it_held_up_another(meanwhile, hidden):
    live = Live({"fault": "delay", "onNth": 1, "delayMs": 100}, {"fault": "drop", "onNth": 1})
    live.receive(tokens(1))
    live.receive(meanwhile)
    live.wait(1)
    assert in_vain(live) == [hidden, False]
