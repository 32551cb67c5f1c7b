"""Which events a rule picks. The pinned numbers are a promise to everyone who keeps a seed."""

import hashlib

import pytest

from sse_chaos.core.rules.draws import Draws
from sse_chaos.core.rules.selectors import Request, RequestSelector
from tests.support.offline import ruleset_of, run, run_with, tokens

HUNDRED = tokens(*range(100))


def picked(outcome, rule="drop-1"):
    return [log.detail["chunkIndex"] for log in outcome.logs if log.rule == rule]


def test_a_draw_is_the_documented_hash():
    digest = hashlib.shake_128(b"42\x00drop-1\x003\x00chance\x002").digest(256)
    assert Draws(42, "drop-1", 3).at(133, "chance") == int.from_bytes(digest[20:24]) / 2**32


def test_golden_trace_of_chance():
    ruleset = ruleset_of({"fault": "drop", "probability": 0.15}, seed=42)
    assert picked(run_with(ruleset, HUNDRED)) == [
        4,
        9,
        11,
        21,
        26,
        31,
        41,
        42,
        46,
        51,
        62,
        70,
        71,
        73,
        74,
        95,
        97,
    ]
    assert picked(run_with(ruleset, HUNDRED)) == [
        3,
        5,
        16,
        20,
        25,
        38,
        44,
        48,
        53,
        60,
        64,
        67,
        71,
        72,
        88,
        97,
    ]


def test_golden_trace_of_options():
    rules = [
        {"fault": "delay", "delayMs": 100, "jitterMs": 50},
        {"fault": "split", "at": ["random", "random"]},
        {"fault": "truncate", "at": "random", "onNth": 3},
    ]
    keys = {"sse:delay": "delayMs", "sse:split": "at", "sse:truncate": "keep"}
    drawn = [log.detail[keys[log.type]] for log in run(HUNDRED, *rules, seed=42).logs]
    assert drawn == [66, [8, 19], 62, [11, 1], 92, 4, [2, 2]]


def test_golden_trace_of_requests():
    ruleset = ruleset_of({"fault": "refuse", "probability": 0.3}, seed=42)
    refused = [n for n in range(1, 21) if ruleset.choose_for_request(Request("GET", "/"))]
    assert refused == [2, 3, 5, 12, 13, 16, 18]


def test_other_rules_never_change_a_rules_decisions():
    mine = {"fault": "drop", "name": "mine", "probability": 0.3}
    others = [{"fault": "drop", "probability": 0.5}, {"fault": "duplicate"}]
    assert picked(run(HUNDRED, *others, mine), "mine") == picked(run(HUNDRED, mine), "mine") != []


def test_same_every_attempt_leaves_the_attempt_out():
    ruleset = ruleset_of({"fault": "drop", "probability": 0.3}, sameEveryAttempt=True)
    assert picked(run_with(ruleset, HUNDRED)) == picked(run_with(ruleset, HUNDRED)) != []


def test_chance_comes_after_counting_however_the_count_is_written():
    by_list = {"fault": "drop", "probability": 0.5, "onNth": list(range(2, 101, 2))}
    by_step = {"fault": "drop", "probability": 0.5, "everyNth": 2}
    assert picked(run(HUNDRED, by_list)) == picked(run(HUNDRED, by_step)) != []


@pytest.mark.parametrize(
    ("keys", "indexes"),
    [
        ({"onNth": 64}, [63]),
        ({"onNth": [1, 65]}, [0, 64]),
        ({"everyNth": 32}, [31, 63, 95]),
        ({"firstN": 2}, [0, 1]),
        ({"afterN": 98}, [98, 99]),
        ({"limit": 2}, [0, 1]),
        ({"probability": 0}, []),
        ({"dataContains": "7", "onNth": 2}, [17]),
    ],
)
def test_counting(keys, indexes):
    assert picked(run(HUNDRED, {"fault": "drop", **keys})) == indexes


def test_counts_are_per_stream_and_limits_per_scope():
    ruleset = ruleset_of({"fault": "drop", "onNth": 2, "limit": 2})
    assert [picked(run_with(ruleset, HUNDRED)) for _ in range(3)] == [[1], [1], []]
    assert [(rule["matched"], rule["fired"]) for rule in ruleset.report()] == [(300, 2)]


def test_attempts_count_only_the_streams_that_the_rule_selects():
    ruleset = ruleset_of({"fault": "drop", "urlPattern": "/a", "attempt": [2, 3]})
    kept = [run_with(ruleset, tokens(1), request=Request("GET", f"/{p}")).data for p in "abaaa"]
    assert list(map(bool, kept)) == [True, True, False, False, True]


def test_on_a_timed_rule_counting_keys_count_attempts():
    ruleset = ruleset_of({"fault": "close", "afterMs": 0, "everyNth": 2})
    assert [run_with(ruleset, tokens(1)).end.by_fault for _ in range(4)] == [False, True] * 2


MIXED = (
    b'data: {"a":[{"b":null}],"c":true}\n\n: ping\nid: 4\n\n'
    b'event: tool.start\ndata: {"a":[{"b":"x"}],"c":1}\n\nevent: done\ndata: bye\n\n'
)


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        ({}, ["message", "tool.start", "done"]),
        ({"eventType": "*"}, ["message", "tool.start", "done"]),
        ({"eventType": "message"}, ["message"]),
        ({"eventType": ["tool.*", "done"]}, ["tool.start", "done"]),
        ({"eventType": "tool"}, []),
        ({"kind": "comment"}, [None]),
        ({"kind": "done"}, ["done"]),
        ({"json": {"a.0.b": "*"}}, ["tool.start"]),
        ({"json": {"a.0.b": None}}, ["message"]),
        ({"json": {"c": True}}, ["message"]),
        ({"json": {"c": 1, "a.1": "*"}}, []),
    ],
)
def test_event_selectors(keys, names):
    assert [log.detail["eventType"] for log in run(MIXED, {"fault": "drop", **keys}).logs] == names


@pytest.mark.parametrize(
    ("keys", "selected"),
    [
        ({"urlPattern": "/jobs/*/events"}, True),
        ({"urlPattern": "/events$"}, True),
        ({"urlPattern": "/jobs$"}, False),
        ({"urlPattern": "?q=a%20b"}, True),
        ({"urlPattern": "http://chat.test:81/jobs"}, True),
        ({"urlPattern": "/chat"}, False),
        ({"urlPattern": "/j.bs"}, False),
        ({"method": "post"}, True),
        ({"method": "GET"}, False),
        ({"hostname": "*.TEST"}, True),
        ({"hostname": "chat"}, False),
        ({"queryParams": {"q": "a b", "n": 1}}, True),
        ({"queryParams": {"z": "*"}}, False),
        ({"bodyContains": "gpt"}, True),
        ({"requestJson": {"model": "gpt"}}, True),
        ({"requestJson": {"model": "gp"}}, False),
    ],
)
def test_request_selectors(keys, selected):
    request = Request("POST", "/jobs/7/events?q=a%20b&n=1", "chat.test:81", b'{"model":"gpt"}')
    assert RequestSelector.model_validate(keys).selects_request(request) is selected
