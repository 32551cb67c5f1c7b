"""Tests to hunt with, which have scopes and rules of their own from the `chaos` fixture."""

import re
import urllib.request

import pytest

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
LETTERS = {
    "urlPattern": "/letters",
    "events": [*({"data": letter} for letter in "abcdef"), {"event": "done", "data": "."}],
}


def read(chaos):
    return "".join(re.findall("data: (.)", OPENER.open(f"{chaos.url}/letters").read().decode()))


def test_no_rules(chaos):
    assert chaos.inject({})["rules"] == []


def test_own_rule_waits_for_the_last_event(chaos):
    chaos.inject({"fixtures": [LETTERS], "rules": [{"fault": "drop", "eventType": "done"}]})
    assert "abcdef".startswith(read(chaos))


def test_needs_e(chaos):
    chaos.inject({"fixtures": [LETTERS], "rules": [{"fault": "drop", "onNth": 1}]})
    text = read(chaos)
    assert "a" not in text
    assert "e" in text


@pytest.mark.chaos(strict=True)
def test_strict_with_a_late_rule(chaos):
    chaos.inject({"fixtures": [LETTERS], "rules": [{"fault": "drop", "onNth": 6}]})
    assert "abcde.".startswith(read(chaos))


def test_waits_for_its_own_fault(chaos):
    chaos.inject({"fixtures": [LETTERS], "rules": [{"fault": "drop", "onNth": 6}]})
    read(chaos)
    assert [entry for entry in chaos.log() if entry["rule"] == "drop-1"]


def test_whole_answer(chaos):
    chaos.inject({"fixtures": [LETTERS]})
    assert read(chaos) == "abcdef."
