"""What freezing costs, and how a frozen trigger is spelled."""

from unittest.mock import Mock

import pytest

from sse_chaos.core.profile import frozen
from sse_chaos.core.rules.selectors import Request
from tests.support.offline import Live, tokens

SAY = {"fault": "inject", "send": {"data": "x"}}
CLOSE = {"fault": "close"}


@pytest.mark.parametrize("paths", [1, 1000])
def test_a_thousand_triggered_streams_are_told_apart_with_a_match_for_each_path(monkeypatch, paths):
    matches = Mock(wraps=frozen.url_matches)
    monkeypatch.setattr(frozen, "url_matches", matches)
    requests = [Request("GET", f"/job/{number % paths}?n={number}") for number in range(1000)]
    streams = frozen.StreamOrder(requests)
    turns = [streams.turn(request, request.path + "$") for request in requests]
    assert turns == [number // paths + 1 for number in range(1000)]
    assert matches.call_count == paths


@pytest.mark.parametrize(
    ("rules", "data", "trigger", "keys"),
    [
        ([], tokens(1, 2), SAY, {"onNth": [2], "when": "after"}),
        ([], b"", CLOSE, {"afterMs": 0}),
        ([{"fault": "stall", "onNth": 2}], tokens(1, 2), CLOSE, {"onNth": [2], "when": "before"}),
        ([], tokens(1) + b": ping\n", SAY, {"moment": {"events": 1, "gap": 7}}),
        ([], b"retry: 5\n\n", CLOSE, {"moment": {"gap": 10}}),
    ],
)
def test_a_trigger_is_tied_to_an_event_wherever_that_is_exact(rules, data, trigger, keys):
    live = Live(*rules)
    live.receive(data)
    live.trigger(trigger)
    assert live.all.frozen().rules["t.1"].document().items() >= keys.items()
