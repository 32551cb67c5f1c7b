import pytest

from sse_chaos.core.judges.audit import Account, judge_faults
from sse_chaos.profiles import parse_profile

WORKED = {"matched": 1, "fired": 1}
IN_VAIN = {"matched": 1, "fired": 2, "in_vain": 2}
CHANCE, FROZEN = {"probability": 0.5}, {"frozenFrom": "gate"}


def codes(*cases):
    accounts = []
    for keys, counts in cases:
        [rule] = parse_profile({"rules": [{"fault": "drop", **keys}]}).rules.values()
        accounts.append(Account("a", rule, **counts))
    return [problem["code"] for problem in judge_faults(accounts, {}, lambda account: "why")]


@pytest.mark.parametrize(
    ("keys", "counts", "alone", "beside_a_fault"),
    [
        ({}, WORKED, [], []),
        ({}, IN_VAIN | {"in_vain": 1}, [], []),
        ({}, {"excused": True}, [], []),
        ({}, {}, ["never_matched"], ["never_matched"]),
        ({}, {"matched": 1}, ["never_applied", "no_fault"], ["never_applied"]),
        ({}, IN_VAIN, ["no_effect", "no_fault"], ["no_effect"]),
        ({}, IN_VAIN | {"triggered": True}, ["no_effect"], ["no_effect"]),
        ({}, WORKED | {"missed": {"onNth": {9}}}, ["never_applied"], ["never_applied"]),
        (CHANCE, {}, ["never_matched"], ["never_matched"]),
        (CHANCE, {"matched": 1}, ["no_fault"], []),
        (CHANCE, IN_VAIN, ["no_effect", "no_fault"], []),
        (FROZEN, IN_VAIN, ["no_effect", "no_fault"], []),
        (FROZEN, {"matched": 1}, ["never_applied", "no_fault"], ["never_applied"]),
    ],
)
def test_the_verdict_on_one_rule(keys, counts, alone, beside_a_fault):
    assert codes((keys, counts)) == alone
    assert codes((keys, counts), ({}, WORKED)) == beside_a_fault


def test_no_rules_are_no_problem_whatever_was_refused():
    assert not [*judge_faults([], {"autofill.test:443": "add it"}, lambda account: "why")]
