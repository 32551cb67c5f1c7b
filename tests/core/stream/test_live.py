"""Triggers, releases and a change of profile, on a stream that is under way."""

import pytest

from sse_chaos.core.stream.scheduled import PATIENCE
from tests.support.events import events_in
from tests.support.offline import Live, Outcome, ruleset_of, run, run_with, tokens

NINE = {"fault": "inject", "send": [{"event": "token", "data": 9}]}


@pytest.mark.parametrize("wait", [{"fault": "stall"}, {"fault": "delay", "delayMs": 9000}])
def test_a_trigger_acts_through_a_wait_which_then_goes_on(wait):
    live = Live(wait)
    assert live.receive(tokens(1)) == b""
    assert live.trigger(NINE) == tokens(9)
    assert live.trigger({"fault": "close", "end": "abort"}) == b""
    assert live.all.end.how == "abort"


def test_a_trigger_first_finishes_a_split_record():
    live = Live({"fault": "split", "size": 1, "gapMs": 9000})
    assert live.receive(tokens(1, 2)) == b"e"
    assert live.trigger(NINE) == tokens(1, 9)[1:]


def test_a_trigger_waits_for_the_end_of_a_half_sent_record():
    live = Live()
    assert live.receive(tokens(1)[:5]) == tokens(1)[:5]
    assert live.trigger(NINE) == b""
    assert live.receive(tokens(1, 2)[5:]) == tokens(1, 9, 2)[5:]


def test_a_close_does_not_wait_for_ever_on_an_endless_line():
    live = Live()
    live.receive(b"data: xxx")
    live.trigger({"fault": "close"})
    assert (live.all.end, live.stream.wake_at) == (None, PATIENCE)
    live.at(PATIENCE)
    assert live.all.end.by_fault


def test_a_trigger_keeps_a_json_array_well_formed():
    live = Live(framing="json-array")
    live.trigger(NINE)
    live.receive(b"[")
    live.receive(b'{"a"')
    live.receive(b":1}]")
    assert live.all.data == b'[9,\r\n{"a":1}]'


@pytest.mark.parametrize("rule", [{"onNth": 1}, {}])
def test_a_release_steps_through_events(rule):
    live = Live({"fault": "stall", **rule})
    assert live.receive(tokens(1, 2, 3)) == b""
    assert live.release(events=1) == tokens(1)
    assert live.release(events=3) == tokens(2, 3)
    assert live.receive(tokens(4, 5)) == tokens(4)
    assert live.stream.stalled
    assert live.release() == tokens(5)


def test_a_release_steps_through_stalls_that_come_after():
    live = Live({"fault": "stall", "when": "after"})
    assert live.receive(tokens(1, 2, 3, 4)) == tokens(1)
    assert live.release(events=2) == tokens(2, 3)
    assert live.release(events=1) == tokens(4)


def test_a_release_can_name_its_rule():
    live = Live({"fault": "stall", "name": "a"})
    live.receive(tokens(1))
    assert not live.stream.release(rules={"b"})
    assert live.release(rules={"a"}) == tokens(1)
    assert not live.stream.release()


def test_new_rules_let_go_of_holds_and_stalls_and_count_afresh():
    live = Live(
        {"fault": "reorder", "onNth": 1},
        {"fault": "stall", "onNth": 2},
        {"fault": "drop", "onNth": 2},
    )
    assert live.receive(tokens(1, 2, 3, 4)) == b""
    assert live.switch({"fault": "drop", "onNth": 2}) == tokens(1, 2, 3)


def test_new_rules_drop_the_old_ones_timers():
    live = Live({"fault": "close", "afterMs": 100})
    live.switch()
    live.at(1)
    assert live.all.end is None


def test_new_rules_leave_a_half_sent_record_alone():
    live = Live()
    live.receive(tokens(1)[:5])
    live.switch({"fault": "drop"})
    assert live.receive(tokens(1, 2)[5:]) == tokens(1)[5:]


def test_a_congested_client_is_given_no_new_record_but_can_be_closed():
    live = Live({"fault": "close", "afterMs": 100})
    live.stream.receive(tokens(1), 0)
    assert live.stream.advance(0, congested=True) == []
    assert Outcome().add(1, live.stream.advance(1, congested=True)).end.by_fault


def said(name):
    return {"fault": "inject", "send": {"event": "token", "data": name}}


def applied(live):
    return [(log.type, log.applied) for log in live.all.logs]


@pytest.mark.parametrize("rules", [[], [{"fault": "drop", "probability": 0}]])
def test_triggers_sent_in_the_middle_of_a_record_act_in_order(rules):
    live = Live(*rules)
    live.receive(tokens(1)[:5])
    for rule in (said(7), said(8), {"fault": "close"}, said(9)):
        live.trigger(rule)
    live.receive(tokens(1, 2)[5:])
    assert live.all.data == tokens(1, 7, 8)
    assert [done for _, done in applied(live)] == [True, True, True, False]
    assert live.all.logs[-1].detail["reason"] == "the stream ended first"


def test_a_trigger_that_a_close_cannot_wait_for_is_logged():
    live = Live()
    live.receive(b"data: xxx")
    live.trigger(NINE)
    live.trigger({"fault": "close"})
    live.wait(PATIENCE)
    assert applied(live) == [("sse:inject", False), ("sse:close", True)]


def test_a_trigger_is_logged_if_the_client_leaves_first():
    live = Live()
    live.receive(b"data: xxx")
    live.trigger(NINE)
    assert [(log.type, log.applied) for log in live.stream.close()] == [("sse:inject", False)]


def test_an_error_is_not_glued_to_a_record_that_the_upstream_never_finished():
    live = Live()
    live.receive(b"data: xxx")
    live.trigger({"fault": "error"})
    live.stream.finish("abort")
    live.at()
    assert (live.all.data, live.all.end.how) == (b"data: xxx", "abort")
    assert applied(live) == [("sse:error", False)]


def test_an_error_is_not_glued_to_a_truncated_record_but_raw_bytes_may_finish_it():
    live = Live({"fault": "truncate", "keep": 19, "end": "none"})
    assert live.receive(tokens(1)) == tokens(1)[:19]
    assert live.trigger({"fault": "error"}) == b""
    assert live.trigger({"fault": "inject", "send": {"raw": "5\n\n"}}) == b"5\n\n"
    assert live.trigger(NINE) == tokens(9)
    assert applied(live)[1] == ("sse:error", False)


def test_a_trigger_waits_for_the_end_of_an_oversize_record():
    live = Live(limit=16)
    live.receive(b"data: " + b"x" * 20)
    live.trigger(NINE)
    assert live.receive(b"y\n\n") == b"y\n\n" + tokens(9)


def test_replays_that_fall_due_together_run_in_the_profiles_order():
    events = [b"event: %b\ndata: 1\n\n" % name for name in (b"a", b"b", b"c")]
    ruleset = ruleset_of(*({"fault": "replay", "eventType": name} for name in "ac"))
    run_with(ruleset, events)
    assert [name for name, _ in events_in(run_with(ruleset, events).data)] == [*"acabc"]


CHUNK = b'data: {"object":"chat.completion.chunk","choices":[]}\n\n'


@pytest.mark.parametrize("other", [[], [{"fault": "drop", "kind": "usage"}]])
@pytest.mark.parametrize("unknown", [3, 5000, 12_000])
def test_an_error_finds_a_dialect_that_shows_late(other, unknown):
    data = tokens(*range(unknown)) + CHUNK + b"event: last\ndata: 1\n\n"
    outcome = run(data, {"fault": "error", "eventType": "last"}, *other)
    assert outcome.logs[-1].detail["dialect"] == "openai-chat"
    live = Live(*other)
    live.receive(data if unknown < 10_000 else tokens(*range(unknown)) + CHUNK)
    live.trigger({"fault": "error"})
    assert live.all.logs[-1].detail["dialect"] == "openai-chat"


def test_a_name_that_comes_late_is_among_the_event_types():
    live = Live()
    live.receive(tokens(*range(1500)))
    live.receive(tokens(1) + b"event: done\ndata: 1\n\n")
    assert live.stream.seen.names == {"token", "done"}


IDLE = {"fault": "close", "idleMs": 100, "end": "reset"}


@pytest.mark.parametrize("sign_of_life", [tokens(1), b": ping\n"])
def test_idle_counts_from_the_last_byte_that_the_client_got(sign_of_life):
    live = Live(IDLE)
    for _ in range(5):
        live.wait(0.09)
        live.receive(sign_of_life)
    live.wait(0.099)
    assert live.all.end is None
    live.wait(0.002)
    assert (live.all.end.how, live.all.logs[0].detail["idleMs"]) == ("reset", 100)


def test_idle_cuts_a_stream_whose_events_are_all_dropped():
    live = Live(IDLE, {"fault": "drop"})
    for _ in range(2):
        live.receive(tokens(1))
        live.wait(0.06)
    assert live.all.end.by_fault


@pytest.mark.parametrize(("beats", "how"), [({}, "reset"), ({"heartbeatMs": 90}, "clean")])
@pytest.mark.parametrize("late", [False, True])
def test_idle_spares_a_stall_with_heartbeats_however_late_the_timers_run(beats, how, late):
    live = Live(IDLE, {"fault": "stall", "ms": 500, **beats})
    live.stream.finish("clean")
    live.receive(tokens(1))
    live.at(9) if late else live.wait(9)
    assert live.all.end.how == how


def test_idle_spares_a_client_that_is_behind():
    live = Live(IDLE)
    live.receive(tokens(1))
    assert live.stream.advance(5, congested=True) == []


def test_nothing_is_decided_beyond_stop_at():
    live = Live({"fault": "drop", "onNth": 4})
    live.stream.stop_at = len(tokens(1)) + 1
    assert (live.receive(tokens(1, 2, 3, 4, 5)), live.all.logs) == (tokens(1, 2), [])
    live.stream.stop_at = 999
    assert live.at() == tokens(3, 5)
