"""However costly a scope's rules are, one turn of its stream does a bounded amount of work."""

import pytest

from sse_chaos.core.framing import FRAMERS
from sse_chaos.core.rules import selectors
from sse_chaos.core.rules.draws import Draws
from sse_chaos.core.stream.actions import End, Write
from sse_chaos.core.stream.stream import Stream
from tests.support.offline import ruleset_of

SMALL = b'data: {"a":[1]}\n\n' * 100
LARGE = b'data: {"a":"%b"}\n\n' % (b"x" * 200_000)
NAMED = b"".join(b"event: e%d\ndata: 1\n\n" % number for number in range(100))
SELECTS = (selectors.EventSelector, "selects_data")


@pytest.mark.parametrize(
    ("rule", "data", "counted", "most"),
    [
        pytest.param(lambda n: {"dataContains": f"no {n}"}, SMALL, SELECTS, 2500, id="texts"),
        pytest.param(lambda n: {"dataContains": f"no {n}"}, LARGE, SELECTS, 10, id="large event"),
        pytest.param(lambda n: {"json": {"a.*": n + 2}}, SMALL, SELECTS, 1000, id="paths"),
        pytest.param(
            lambda n: {"eventType": f"*no {n}"},
            NAMED,
            (selectors, "glob_matches"),
            4000,
            id="names",
        ),
        pytest.param(
            lambda _: {"probability": 1e-9}, SMALL * 10, (Draws, "block"), 2500, id="chances"
        ),
    ],
)
def test_a_thousand_rules_take_many_short_turns(monkeypatch, rule, data, counted, most):
    calls, original = [0], getattr(*counted)

    def counting(*arguments):
        calls[-1] += 1
        return original(*arguments)

    monkeypatch.setattr(*counted, counting)
    ruleset = ruleset_of(*({"fault": "drop", **rule(number)} for number in range(1000)))
    stream, actions = Stream(FRAMERS["sse"](), ruleset, None, 0), []
    stream.receive(data, 0)
    stream.finish("clean")
    while not (actions and isinstance(actions[-1], End)):
        calls.append(0)
        actions += stream.advance(0)
    assert b"".join(action.data for action in actions if isinstance(action, Write)) == data
    assert max(calls) <= most < sum(calls) / 4
