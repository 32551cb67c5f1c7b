"""Each fault reads as its paragraph in the manual: this comes in, that goes out."""

import gc
import json

import pytest

from sse_chaos.core.budget import Budget
from sse_chaos.core.choosing.ruleset import Ruleset
from sse_chaos.core.framing import BOM
from sse_chaos.core.framing.record import LEAST_WEIGHT
from sse_chaos.core.profile import ProfileError
from sse_chaos.core.stream.actions import End
from tests.support.events import events_in
from tests.support.offline import ruleset_of, run, run_with, tokens

DONE = b"event: done\ndata: x\n\n"


def test_delays_count_from_arrival_so_they_do_not_pile_up():
    outcome = run(tokens(1, 2, 3), {"fault": "delay", "delayMs": 750})
    assert (outcome.times, outcome.chunks) == ([750], [tokens(1, 2, 3)])


def test_a_delay_keeps_the_order_and_delays_on_one_event_add_up():
    delay = {"fault": "delay", "delayMs": 100, "onNth": 2}
    outcome = run(tokens(1, 2, 3), delay, delay)
    assert (outcome.times, outcome.chunks) == ([0, 200], [tokens(1), tokens(2, 3)])


def test_jitter_goes_both_ways_and_never_below_zero():
    outcome = run(tokens(*range(200)), {"fault": "delay", "delayMs": 2, "jitterMs": 5})
    assert {log.detail["delayMs"] for log in outcome.logs} == set(range(8))


def test_stalls_pile_up_and_send_heartbeats():
    outcome = run(tokens(1, 2), {"fault": "stall", "ms": 100, "heartbeatMs": 50})
    assert outcome.times == [50, 100, 150, 200]
    assert outcome.chunks == [b": heartbeat\n\n", tokens(1), b": heartbeat\n\n", tokens(2)]


@pytest.mark.parametrize(
    ("at", "pieces"),
    [
        ("middle", b"id: 1\r\ndata|: \xc3\xa9\xe2\x98\x83\r\n\r\n"),
        ("utf8", b"id: 1\r\ndata: \xc3|\xa9\xe2|\x98\x83\r\n\r\n"),
        ("crlf", b"id: 1\r|\ndata: \xc3\xa9\xe2\x98\x83\r|\n\r|\n"),
        ("field", b"i|d: 1\r\nda|ta: \xc3\xa9\xe2\x98\x83\r\n\r\n"),
        ("blank-line", b"id: 1\r\ndata: \xc3\xa9\xe2\x98\x83\r\n|\r\n"),
        ([3, 1, 99], b"i|d:| 1\r\ndata: \xc3\xa9\xe2\x98\x83\r\n\r\n"),
    ],
)
def test_split_positions(at, pieces):
    outcome = run(pieces.replace(b"|", b""), {"fault": "split", "at": at})
    assert outcome.chunks == pieces.split(b"|")
    assert outcome.times == [20 * gaps for gaps in range(len(outcome.chunks))]
    assert outcome.timed[-1][0] == outcome.timed[-2][0], "no gap after the last piece"


@pytest.mark.parametrize("size", [1, 7, 22, 64])
@pytest.mark.parametrize(
    ("framing", "data"), [("sse", tokens(*range(9))), ("ndjson", b'{"a": 1}\n' * 20)]
)
def test_split_by_size_counts_on_across_records(size, framing, data):
    outcome = run(data, {"fault": "split", "size": size}, framing=framing)
    assert outcome.chunks == [data[start : start + size] for start in range(0, len(data), size)]


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, b"data: "),
        ({"keep": 0}, b""),
        ({"keep": "25%"}, b"dat"),
        ({"keep": "100%"}, b"data: \xc3\xa9\r\n"),
        ({"keep": 999}, b"data: \xc3\xa9\r\n"),
        ({"at": "utf8"}, b"data: \xc3"),
        ({"at": "blank-line"}, b"data: \xc3\xa9\r\n"),
    ],
)
def test_truncate_never_sends_the_final_line_ending(options, kept):
    outcome = run("data: é\r\n\r\n".encode() + DONE, {"fault": "truncate", **options})
    assert (outcome.data, outcome.end.how, outcome.end.by_fault) == (kept, "clean", True)


def test_truncate_can_go_on():
    rule = {"fault": "truncate", "keep": 3, "end": "none", "onNth": 1}
    assert run(tokens(1, 2), rule).data == b"eve" + tokens(2)


@pytest.mark.parametrize(("when", "sent"), [("before", [1]), ("after", [1, 2])])
def test_close_at_an_event(when, sent):
    outcome = run(tokens(1, 2, 3), {"fault": "close", "onNth": 2, "when": when, "end": "reset"})
    assert (outcome.data, outcome.end) == (tokens(*sent), End("reset", 250, True))


def test_a_timed_close_acts_through_a_stall():
    outcome = run(
        tokens(1, 2, 3), {"fault": "stall", "ms": 100}, {"fault": "close", "afterMs": 250}
    )
    assert (outcome.data, outcome.timed[-1][0]) == (tokens(1, 2), 0.25)


@pytest.mark.parametrize(
    ("strategy", "data"),
    [
        ("truncate", b'{"\xc3\xa9"'),
        ("malformed-json", b'{"\xc3\xa9":"b",}'),
        ("empty", b""),
        ("wrong-type", b"<html><body><h1>502 Bad Gateway</h1></body></html>"),
        ("invalid-utf8", b'{"\xc3\xa9":"b\xff"}'),
    ],
)
def test_corrupt_keeps_the_record_well_formed(strategy, data):
    record = b"id: 1\r\ndata: %b\r\nevent: a\r\n\r\n"
    outcome = run(record % '{"é":"b"}'.encode(), {"fault": "corrupt", "strategy": strategy})
    assert outcome.data == record % data


@pytest.mark.parametrize(
    ("edits", "data"),
    [
        ({"set": {"a.b": None}}, '{"a":{"b":null},"c":[{"i":0},{"i":1}]}'),
        (
            {"set": {"a.new": [1], "c.-1.i": False}},
            '{"a":{"b":"é","new":[1]},"c":[{"i":0},{"i":false}]}',
        ),
        ({"set": {"c.*.i": 0}}, '{"a":{"b":"é"},"c":[{"i":0},{"i":0}]}'),
        ({"set": {"c.1.i": True}, "unset": ["a", "c.0"]}, '{"c":[{"i":true}]}'),
        ({"unset": "c.*"}, '{"a":{"b":"é"},"c":[]}'),
        ({"set": {"a": {"x": 1}, "a.y": 2}, "unset": "a.x"}, '{"a":{"y":2},"c":[{"i":0},{"i":1}]}'),
    ],
)
def test_corrupt_edits_fields(edits, data):
    record = "id: 1\r\ndata: %s\r\nevent: a\r\n\r\n"
    given = record % '{"a": {"b": "é"}, "c": [{"i": 0}, {"i": 1}]}'
    assert run(given.encode() * 2, {"fault": "corrupt", **edits}).data.decode() == record % data * 2


@pytest.mark.parametrize(
    ("data", "edits", "reason"),
    [
        (b"[DONE]", {"set": {"a": 1}}, "not JSON"),
        (b'{"a": 1}', {"set": {"a": 1}}, "would not change"),
        (b'{"a": 1}', {"set": {"b.c": 1}}, "no such path"),
        (b'{"a": [1]}', {"set": {"a.1": 1}}, "no such path"),
        (b'{"a": 1}', {"unset": "b"}, "no such path"),
    ],
)
def test_an_edit_that_changes_nothing_is_not_applied(data, edits, reason):
    outcome = run(b"data: %b\n\n" % data, {"fault": "corrupt", **edits})
    [log] = outcome.logs
    assert (outcome.data, log.applied) == (b"data: %b\n\n" % data, False)
    assert reason in log.detail["reason"]


def test_an_edit_keeps_half_a_surrogate_pair_in_another_field():
    outcome = run(b'data: {"a":"\\ud83d","b":1}\n\n', {"fault": "corrupt", "unset": "b"})
    assert outcome.data == b'data: {"a":"\\ud83d"}\n\n'


@pytest.mark.parametrize("keys", [{"set": {}}, {"unset": []}, {"unset": "a", "strategy": "empty"}])
def test_mistakes_in_edits(keys):
    with pytest.raises(ProfileError):
        ruleset_of({"fault": "corrupt", **keys})


def test_duplicate():
    assert run(tokens(1, 2), {"fault": "duplicate", "copies": 2, "onNth": 1}).data == tokens(
        1, 1, 1, 2
    )


def test_a_reordered_event_shares_a_write_with_the_one_that_overtook_it():
    chunks = [tokens(number) for number in (1, 2, 3, 4)]
    outcome = run(chunks, {"fault": "reorder", "onNth": 1, "by": 2})
    assert outcome.chunks == [tokens(2), tokens(3, 1), tokens(4)]


def test_reorder_behind_an_event():
    rule = {"fault": "reorder", "eventType": "token", "afterN": 1, "behind": {"kind": "done"}}
    assert run([tokens(1), tokens(2), tokens(3), DONE], rule).chunks == [
        tokens(1),
        DONE + tokens(2, 3),
    ]


def test_held_records_go_before_an_end_or_a_fragment():
    hold = {"fault": "reorder", "onNth": 1, "by": 9}
    assert run(tokens(1, 2), hold).data == tokens(2, 1)
    assert run(tokens(1, 2), hold, {"fault": "close", "onNth": 2}).data == tokens(2, 1)
    assert (
        run(tokens(1, 2), hold, {"fault": "truncate", "onNth": 2, "keep": 1}).data
        == tokens(1) + b"e"
    )
    assert run(tokens(1) + b"data", hold).data == tokens(1) + b"data"


def test_a_held_record_carries_its_copies_and_cuts():
    rules = [{"fault": "reorder"}, {"fault": "duplicate"}, {"fault": "split", "at": 1}]
    outcome = run(tokens(1, 2), *(rule | {"onNth": 1} for rule in rules))
    assert outcome.chunks == [tokens(2) + b"e", tokens(1)[1:] + b"e", tokens(1)[1:]]


def test_coalesce_sends_by_count_or_with_an_event_that_it_does_not_select():
    chunks = [tokens(1), b": c\n", tokens(2), tokens(3), DONE, tokens(4)]
    outcome = run(chunks, {"fault": "coalesce", "eventType": "token", "count": 2})
    assert outcome.chunks == [tokens(1) + b": c\n" + tokens(2), tokens(3) + DONE, tokens(4)]


def test_coalesce_is_one_write_however_much_work_it_takes():
    many = tokens(*range(10_000))
    assert run(many, {"fault": "coalesce"}).chunks == [many]


def test_coalesce_waits_no_longer_than_it_is_told():
    rules = [{"fault": "coalesce", "maxWaitMs": 150}, {"fault": "stall", "ms": 100}]
    outcome = run(tokens(1, 2, 3), *rules)
    assert (outcome.times, outcome.chunks) == ([250, 300], [tokens(1, 2), tokens(3)])


@pytest.mark.parametrize("fault", [{"fault": "coalesce"}, {"fault": "reorder", "by": 9}])
def test_past_the_limit_held_records_are_sent(fault):
    chunks = [tokens(number) for number in range(4)]
    outcome = run(chunks, fault, max_held=2 * LEAST_WEIGHT)
    assert outcome.chunks == [tokens(0, 1, 2), tokens(3)]


@pytest.mark.parametrize(
    ("when", "sent"), [("before", [9, 1]), ("after", [1, 9]), ("instead", [9])]
)
def test_injected_records_share_the_write_and_no_rule_sees_them(when, sent):
    inject = {"fault": "inject", "send": [{"event": "token", "data": 9}], "when": when}
    assert run(tokens(1), inject, {"fault": "drop", "dataContains": "9"}).chunks == [tokens(*sent)]


def test_how_records_are_spelled():
    send = [
        {"event": "e", "id": "7", "retry": 5, "data": "a\nb"},
        {"data": {"é": None}},
        {"comment": "hi"},
        {"raw": "data"},
        {"base64": "/w=="},
    ]
    assert run(tokens(1), {"fault": "inject", "send": send, "when": "instead"}).data == (
        b"event: e\nid: 7\nretry: 5\ndata: a\ndata: b\n\n"
        b'data: {"\xc3\xa9":null}\n\n: hi\n\ndata\xff'
    )


def test_an_error_speaks_the_streams_dialect_and_ends_it():
    start = (
        b'event: message_start\ndata: {"type":"message_start","message":{"role":"assistant"}}\n\n'
    )
    outcome = run(start + tokens(*range(9)), {"fault": "error", "onNth": 8})
    error = json.loads(outcome.data.rpartition(b"data: ")[2])
    assert (error["error"]["type"], outcome.end.by_fault) == ("overloaded_error", True)


@pytest.mark.parametrize(
    ("options", "spelled"),
    [
        ({"newline": "crlf"}, b'data: {"a":[1,","]}\r\n\r\n'),
        ({"newline": "cr"}, b'data: {"a":[1,","]}\r\r'),
        ({"bom": True}, BOM + b'data: {"a":[1,","]}\n\n'),
        ({"noSpace": True}, b'data:{"a":[1,","]}\n\n'),
        ({"multiline": True}, b'data: {\ndata: "a":[\ndata: 1,\ndata: ","]}\n\n'),
        ({"ids": True}, b'id: 1\ndata: {"a":[1,","]}\n\n'),
        ({"unknownField": True}, b'x-unknown: ignore this\ndata: {"a":[1,","]}\n\n'),
        ({"padTo": 24}, b'data: {"a":[1,","]   }\n\n'),
    ],
)
def test_reframe(options, spelled):
    assert run(b'data: {"a":[1,","]}\n\n', {"fault": "reframe", **options}).data == spelled


def test_a_bom_goes_only_at_the_first_byte():
    rules = [{"fault": "reframe", "bom": True}, {"fault": "duplicate"}]
    assert run(tokens(1, 2), *rules).data == BOM + tokens(1, 1, 2, 2)
    assert run(b"\n" + tokens(1), rules[0]).data == b"\n" + tokens(1)


def test_a_reconnect_gets_a_replay_of_what_was_delivered():
    ruleset = ruleset_of({"fault": "replay", "last": 2}, {"fault": "drop", "dataContains": "3"})
    assert run_with(ruleset, tokens(0, 1, 2, 3)).data == tokens(0, 1, 2)
    assert run_with(ruleset, tokens(4)).data == tokens(1, 2, 4)


def test_the_upstreams_bom_is_left_out_behind_a_replay():
    ruleset = ruleset_of({"fault": "replay"})
    assert run_with(ruleset, BOM + tokens(1)).data == BOM + tokens(1)
    assert run_with(ruleset, BOM + tokens(2)).data == tokens(1, 2)


def test_past_the_limit_the_oldest_history_goes():
    ruleset = ruleset_of({"fault": "replay", "attempt": 2})
    run_with(ruleset, tokens(1, 2, 3), max_history=2 * LEAST_WEIGHT)
    assert run_with(ruleset, b"").data == tokens(2, 3)


def test_faults_on_one_event_act_in_the_fixed_order():
    send = [{"comment": "c"}]
    rules = [
        {"fault": "close"},
        {"fault": "inject", "send": send},
        {"fault": "stall", "ms": 1, "when": "after"},
        {"fault": "coalesce"},
        {"fault": "split"},
        {"fault": "duplicate"},
        {"fault": "reframe", "ids": True},
        {"fault": "corrupt"},
        {"fault": "inject", "send": send, "when": "before"},
        {"fault": "stall", "ms": 1},
        {"fault": "delay", "delayMs": 1},
    ]
    logged = [log.type for log in run(tokens(1), *rules).logs]
    assert logged == [f"sse:{rule['fault']}" for rule in reversed(rules)]


def test_the_first_end_wins_and_what_lies_behind_it_is_not_logged():
    outcome = run(tokens(1, 2), {"fault": "close", "end": "reset"}, {"fault": "truncate"})
    assert ([log.type for log in outcome.logs], outcome.end.how) == (["sse:truncate"], "clean")


def test_a_fault_that_cannot_take_effect_says_why_and_spends_no_limit():
    rules = [{"fault": "drop", "onNth": 1}, {"fault": "split", "at": "utf8", "limit": 1}]
    outcome = run("data: é\n\ndata: e\n\ndata: é\n\ndata: é\n\n".encode(), *rules)
    assert [(log.applied, log.detail.get("reason")) for log in outcome.logs[1:]] == [
        (False, "the event was dropped"),
        (False, "the record has no multibyte character"),
        (True, None),
    ]


@pytest.mark.parametrize("fault", ["close", "error", "truncate"])
def test_an_endings_options_are_carried_out_logged_and_frozen(fault):
    options = {"end": "reset", "h2Code": "cancel", "keepUpstreamMs": 70, "settleMs": 3}
    outcome = run(tokens(1), {"fault": fault, **options})
    assert outcome.end == End("reset", 3, True, "CANCEL", 70)
    assert outcome.logs[0].detail.items() >= {"h2Code": "CANCEL", "keepUpstreamMs": 70}.items()
    assert run_with(Ruleset(outcome.frozen().rules, 2), tokens(1)).end == outcome.end
    assert run(tokens(1), {"fault": fault, "end": "Disconnect"}).end.how == "disconnect"


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"fault": "close", "h2Code": "CANCEL"}, "needs 'end: abort'.* or 'end: "),
        ({"fault": "close", "end": "reset", "h2Code": "CANCELL"}, "did you mean 'CANCEL'"),
        ({"fault": "truncate", "end": "none", "keepUpstreamMs": 1}, "other than 'none'"),
        ({"fault": "close", "idleMs": 1, "afterMs": 1}, "cannot be used together"),
        ({"fault": "close", "idleMs": 1, "eventType": "a"}, "takes no 'eventType'"),
        ({"fault": "stall", "moment": {}, "kind": "done"}, "takes no 'kind'"),
    ],
)
def test_options_that_could_have_no_effect_are_refused(rule, message):
    with pytest.raises(ProfileError, match=message):
        ruleset_of(rule)


@pytest.mark.parametrize(("own", "wait"), [({}, 7), ({"settleMs": 0}, 0)])
def test_a_rules_settle_wait_beats_the_profiles(own, wait):
    ruleset = ruleset_of({"fault": "close", "end": "abort", **own}, settleMs=7)
    assert run_with(ruleset, tokens(1)).end.settle_ms == wait


def test_a_split_by_position_makes_a_bounded_number_of_cuts():
    data = b"data: " + "é".encode() * (3 << 20) + b"\n\n"
    outcome = run(data, {"fault": "split", "at": "utf8", "gapMs": 0})
    assert (outcome.data == data, outcome.logs[0].detail["pieces"]) == (True, 10_001)


def test_multiline_makes_a_bounded_number_of_lines():
    values = [1] * (1 << 20)
    data = b"data: %b\n\n" % json.dumps(values, separators=(",", ":")).encode()
    [(_, text)] = events_in(run(data, {"fault": "reframe", "multiline": True}).data)
    assert (text.count("\n"), json.loads(text) == values) == (10_000, True)


def test_reframe_declines_a_record_of_very_many_lines():
    [log] = run(b"data: 1\n" * 20_000 + b"\n", {"fault": "reframe", "noSpace": True}).logs
    assert log.detail["reason"] == "the record has more than 20,000 lines"


def test_histories_share_a_total_and_the_largest_is_lost_first():
    budget = Budget(30 * LEAST_WEIGHT)
    small, large = ruleset_of({"fault": "replay"}), ruleset_of({"fault": "replay"})
    run_with(small, tokens(1), budget=budget)
    run_with(large, tokens(*range(30)), budget=budget)
    assert run_with(small, b"", budget=budget).data == tokens(1)
    [log] = run_with(large, b"", budget=budget).logs
    assert (log.applied, "--max-memory" in log.detail["reason"]) == (False, True)
    del small, large, log
    gc.collect()
    assert budget.kept == 0


@pytest.mark.parametrize(("keys", "in_vain"), [({"onNth": 2}, 0), ({"onNth": 3}, 1), ({}, 3)])
def test_a_reorder_that_nothing_overtakes_is_counted_as_in_vain(keys, in_vain):
    ruleset = ruleset_of({"fault": "reorder", **keys})
    changed = run_with(ruleset, tokens(1, 2, 3)).data != tokens(1, 2, 3)
    assert (ruleset.rules[0][0].in_vain, changed) == (in_vain, not in_vain)
