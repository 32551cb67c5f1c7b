"""Tests to hunt with, which have scopes and rules of their own from the `chaos` fixture."""

import re
import urllib.request

LETTERS = {
    "urlPattern": "/letters",
    "events": [*({"data": letter} for letter in "abcdef"), {"event": "done", "data": "."}],
}


def read(chaos):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return "".join(re.findall("data: (.)", opener.open(f"{chaos.url}/letters").read().decode()))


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
