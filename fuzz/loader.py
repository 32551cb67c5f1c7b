"""What must hold of the profile loader for any bytes: a clear refusal, or a profile that works."""

import json
from itertools import islice

from sse_chaos.core.choosing.firing import Firing, Log
from sse_chaos.core.choosing.ruleset import Ruleset
from sse_chaos.core.framing import FRAMERS, FramingName
from sse_chaos.core.profile import Profile, ProfileError, ProfileLimits
from sse_chaos.core.profile.frozen import freeze, to_yaml
from sse_chaos.core.rules.request_plan import RequestPlan
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.stream.offline import play
from sse_chaos.core.stream.stream import Stream
from sse_chaos.profiles import parse_profile

_LIMITS = ProfileLimits(size=16 << 10, rules=20, depth=16)
_REQUEST = Request("POST", "/chat/stream?a=1", "localhost:8080", b'{"a": [1]}')
_STREAMS: dict[FramingName, bytes] = {
    "sse": ': hi\n\nevent: token\nid: 1\ndata: {"a": "é"}\r\n\r\ndata: [DONE]\n\ndata'.encode(),
    "ndjson": b'{"a": 1}\n\n2\n',
    "json-array": b'[{"a": 1},\r\n2]',
}
_MOST_ACTIONS = 200


def check_profile(fuzzed: bytes) -> None:
    try:
        profile = parse_profile(fuzzed, limits=_LIMITS)
    except ProfileError as error:
        assert error.problems
        for problem in error.problems:
            assert problem.message
            assert problem.line is None or 1 <= problem.line <= len(fuzzed) + 1
        assert len(str(error).encode()) < 64 << 10
        return
    ruleset = Ruleset(profile.rules, profile.seed or 0, profile.same_every_attempt)
    report = json.dumps(ruleset.report(), allow_nan=False)
    for fixture, file in profile.fixtures:
        fixture.selects_request(_REQUEST)
        if fixture.har is None:
            list(fixture.script(fixture.framing_for(_REQUEST), file and file.data).after(1))
    if '"padTo"' in report or '"copies"' in report:
        return  # slow by right, with a large number
    _check_frozen(profile, _fire(ruleset))


def _fire(ruleset: Ruleset) -> list[tuple[str, Firing]]:
    logs = [choice.fire(RequestPlan(), {}) for choice in ruleset.choose_for_request(_REQUEST)]
    for framing, data in _STREAMS.items():
        actions = islice(play(Stream(FRAMERS[framing](), ruleset, None, 0), [data]), _MOST_ACTIONS)
        logs += [action for _, action in actions if isinstance(action, Log)]
    json.dumps([log.detail for log in logs], allow_nan=False)
    return [
        (log.rule, log.firing) for log in logs if log.rule is not None and log.firing is not None
    ]


def _check_frozen(profile: Profile, firings: list[tuple[str, Firing]]) -> None:
    frozen = parse_profile(to_yaml(freeze(firings, profile, 0)).encode())
    assert len(frozen.rules) == len(firings)
    assert [fixture for fixture, _ in frozen.fixtures] == [f for f, _ in profile.fixtures]
