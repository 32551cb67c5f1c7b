import json

import pytest

from sse_chaos.core.choosing.ruleset import Ruleset
from sse_chaos.core.rules import selectors
from sse_chaos.core.rules.selectors import SELECTED_ITEMS, Request, RequestSelector, json_matches
from sse_chaos.profiles import parse_profile
from tests.support.offline import run

CHAT = {
    "messages": [
        {"role": "user", "content": [{"type": "text"}, {"type": "image"}]},
        {"role": "tool", "content": None},
    ],
    "odd": {"*": 1, "-1": 2, "other": 3},
    "none": [],
}


@pytest.mark.parametrize(
    ("path", "want", "matches"),
    [
        ("messages.-1.role", "tool", True),
        ("messages.-1.role", "user", False),
        ("messages.-2.role", "user", True),
        ("messages.-3.role", "*", False),
        ("messages.2.role", "*", False),
        ("messages.*.role", "user", True),
        ("messages.*.role", "tool", True),
        ("messages.*.role", "system", False),
        ("messages.*.content.*.type", "image", True),
        ("messages.*.content.-1.type", "text", False),
        ("messages.*.content", None, True),
        ("messages.*.missing", None, False),
        ("messages.-1.role.-1", "*", False),
        ("none.*", "*", False),
        ("none.-1", "*", False),
        ("odd.*", 1, True),
        ("odd.*", 3, False),
        ("odd.-1", 2, True),
    ],
)
def test_a_path_counts_from_the_end_or_takes_any_item(path, want, matches):
    selector = RequestSelector.model_validate({"requestJson": {path: want}})
    assert selector.selects_request(Request("POST", "/", "", json.dumps(CHAT).encode())) is matches


@pytest.mark.parametrize("index", ["-1", "*"])
def test_paths_in_an_events_data(index):
    first, second = b'data: {"a": [1, 2]}\n\n', b'data: {"a": [1, 3]}\n\n'
    assert run(first + second, {"fault": "drop", "json": {f"a.{index}": 2}}).data == second


def test_a_star_stands_for_a_limited_number_of_items():
    numbers = list(range(SELECTED_ITEMS + 1))
    for path, value in [("*", numbers), ("*.*", [numbers[:500], numbers[500:]])]:
        assert json_matches({path: numbers[-2]}, value)
        assert not json_matches({path: numbers[-1]}, value)


def test_many_selectors_parse_a_body_once(monkeypatch):
    parsed = []
    monkeypatch.setattr(selectors, "parse_json", lambda b: parsed.append(b) or json.loads(b))
    rules = [{"fault": "refuse", "requestJson": {"n": n}} for n in range(200)]
    ruleset = Ruleset(parse_profile({"rules": rules}).rules, 1)
    request = Request("POST", "/")
    assert not ruleset.choose_for_request(request)
    request.body = json.dumps({"text": "x" * (800 << 10), "n": 7}).encode()
    assert [choice.active.name for choice in ruleset.choose_for_request(request)] == ["refuse-8"]
    assert len(parsed) == 1


@pytest.mark.parametrize(
    ("wanted", "selected"),
    [
        ({"Authorization": "Bearer old"}, True),
        ({"AUTHORIZATION": "Bearer new"}, False),
        ({"authorization": "bearer old"}, False),
        ({"Authorization": "*", "Last-Event-ID": 7}, True),
        ({"Authorization": "*", "Last-Event-ID": None}, False),
        ({"X-Empty": "*"}, True),
        ({"X-Empty": None}, False),
        ({"X-Other": "*"}, False),
        ({"X-Other": None}, True),
    ],
)
def test_has_headers(wanted, selected):
    headers = {"authorization": "Bearer old", "last-event-id": "7", "x-empty": ""}
    selector = RequestSelector.model_validate({"hasHeaders": wanted})
    assert selector.selects_request(Request("GET", "/", headers=headers)) is selected


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("https://api.example.com/v1/*", True),
        ("http://api.example.com/v1/chat$", True),
        ("https://other.example.com/v1", False),
        ("https://next.example.com", True),
    ],
)
def test_a_pattern_may_be_a_whole_url_in_either_scheme(pattern, matches):
    request = Request("GET", "/v1/chat?then=https://next.example.com", "api.example.com")
    assert RequestSelector(urlPattern=pattern).selects_request(request) is matches
