"""Events that pass in bulk get the decisions that they would get one at a time."""

from hypothesis import given, settings
from hypothesis import strategies as st

from sse_chaos.core.framing import FRAMERS
from sse_chaos.core.framing.record import EventRun
from sse_chaos.core.stream.stream import Stream
from tests.support import strategies as some
from tests.support.offline import Outcome, ruleset_of, run_with, tokens

SPELLINGS = [
    b"event: token\ndata: %d\n\n",
    b"id: %d\nevent:token\ndata: a\n\n",
    b"event: tokens\ndata: a\nid: %d\n\n",
    b"event: done\nid: %d\ndata:\n\n",
    b"data: %d\n\n",
    b"data: a\ndata: %d\n\n",
    b": %d\n\n",
]
runs = st.lists(st.tuples(st.sampled_from(SPELLINGS), st.integers(1, 150)), min_size=1, max_size=4)
rare_rules = st.lists(
    st.builds(
        lambda selector, when: {"fault": "duplicate"} | selector | when,
        st.sampled_from([{}, {"eventType": "token"}, {"eventType": "message"}]),
        st.sampled_from(
            [{"probability": 0.01}, {"everyNth": 64}, {"onNth": [63, 64, 65, 129]}, {"limit": 70}]
        ),
    ),
    max_size=3,
)


@settings(max_examples=60)
@given(runs, st.sampled_from([b"\n", b"\r\n"]), rare_rules | some.rules)
def test_a_series_gets_what_its_events_get_one_by_one(runs, newline, rules):
    events = [(text % n).replace(b"\n", newline) for text, count in runs for n in range(count)]
    in_bulk, singly = ruleset_of(*rules), ruleset_of(*rules)
    one, other = run_with(in_bulk, b"".join(events)), run_with(singly, events)
    assert (one.data, one.log, one.end) == (other.data, other.log, other.end)
    assert in_bulk.report() == singly.report()


def test_neighbours_of_one_name_are_one_run():
    event_run, done = FRAMERS["sse"]().feed_in_runs(tokens(1, 2, 3, 4) + b"event: done\ndata:\n\n")
    assert isinstance(event_run, EventRun)
    assert (event_run.name, event_run.left, done.name) == ("token", 4, "done")
    passed, second = event_run.take(1), event_run.take_record()
    assert (passed, second.raw, event_run.left) == (tokens(1), tokens(2), 2)
    assert event_run.take(2) == tokens(3, 4)


def test_new_rules_take_over_in_the_middle_of_a_series():
    stream = Stream(FRAMERS["sse"](), ruleset_of({"fault": "stall", "onNth": 6}), None, 0)
    stream.receive(tokens(*range(10)), 0)
    outcome = Outcome().add(0, stream.advance(0))
    stream.switch(ruleset_of({"fault": "drop", "dataContains": "8"}), 0)
    assert outcome.add(0, stream.advance(0)).data == tokens(0, 1, 2, 3, 4, 5, 6, 7, 9)
