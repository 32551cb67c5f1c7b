"""Triggers, releases and a change of profile, on a stream that is under way."""

import pytest

from sse_chaos.core.choosing.ruleset import ActiveRule, Choice
from sse_chaos.core.framing import FRAMERS
from sse_chaos.core.profile.trigger import build_trigger
from sse_chaos.core.rules.draws import Draws
from sse_chaos.core.stream.scheduled import PATIENCE
from sse_chaos.core.stream.stream import Stream
from tests.support.offline import Outcome, ruleset_of, tokens

NINE = {"fault": "inject", "send": [{"event": "token", "data": 9}]}


class Live:
    """Each method returns the bytes that it set free."""

    def __init__(self, *rules, framing="sse"):
        self.stream = Stream(FRAMERS[framing](), ruleset_of(*rules), None, 0)
        self.all = Outcome()

    def at(self, now=0):
        actions = self.stream.advance(now)
        self.all.add(now, actions)
        return Outcome().add(now, actions).data

    def receive(self, data):
        self.stream.receive(data, 0)
        return self.at()

    def trigger(self, rule):
        self.stream.trigger(Choice(ActiveRule(build_trigger(rule), "t"), Draws(0, "t", 0), None), 0)
        return self.at()

    def release(self, **keys):
        assert self.stream.release(**keys)
        return self.at()

    def switch(self, *rules):
        self.stream.switch(ruleset_of(*rules), 0)
        return self.at()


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
    assert not live.stream.release(rule="b")
    assert live.release(rule="a") == tokens(1)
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
