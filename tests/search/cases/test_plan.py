"""What a hunt with no profile learns from one run, and the plan that it makes of that."""

import pytest

from sse_chaos.profiles import parse_profile
from sse_chaos.search.cases.places import places_of
from sse_chaos.search.cases.plan import Selection, plan
from sse_chaos.search.cases.streams import learn
from sse_chaos.search.judges.tests import missed_its_fault, symptom_of
from sse_chaos.search.observations import Outcome, Trial
from sse_chaos.search.result import Result, Run, Status, Verdict
from sse_chaos.server.scopes.overlay import Overlay


@pytest.fixture
async def run(start_proxy):
    """Fetches some paths as a test would, and gives the trial."""
    proxy = await start_proxy()

    async def trial(fixtures, paths=("/chat",), rules=(), own=()):
        overlay = Overlay(parse_profile({"rules": list(rules)}), 0)
        proxy.inside.scopes.start_over(overlay)
        await proxy.put(*own, fixtures=fixtures)
        for path in paths:
            await proxy.fetch(path)
        return Trial(Outcome(0, b"", b"", 0), True, overlay.firings, overlay.requests, [])

    return trial


def named(*names, path="/chat"):
    return [{"urlPattern": path, "events": [{"event": name, "data": "é"} for name in names]}]


def answer(dialect, words):
    tool_call = {"name": "rm", "arguments": {"path": "/srv/app/build/cache"}}
    said = {"text": "wörd " * words, "toolCall": tool_call}
    return [{"urlPattern": "/chat", "llm": {"dialect": dialect, **said}}]


async def test_the_places_of_an_answer_with_a_tool_call(run):
    names = ["token"] * 6 + ["ping"] + ["tool_call_delta"] * 4 + ["usage", "done"]
    [stream] = learn(await run(named(*names)))
    assert [(place.position, place.name) for place in places_of(stream)] == [
        (-1, "before the head"),
        (0, "before the first event"),
        (1, "after the first token"),
        (3, "amid token"),
        (3.5, "inside token"),
        (6, "between token and tool_call_delta"),
        (7, "after the first tool_call_delta"),
        (8, "amid tool_call_delta"),
        (8.5, "inside tool_call_delta"),
        (10, "between tool_call_delta and usage"),
        (11, "before done"),
        (11.5, "inside done"),
        (12, "after the last event"),
    ]


async def test_a_backend_is_kept_waiting_only_on_request(run):
    streams = learn(await run(named(*["token"] * 4, "done")))

    def waits(*only, has_page):
        cases = plan(streams, Selection(frozenset(only)), has_page=has_page)
        return {case.fault for case in cases} & {"silence", "late"}

    assert waits(has_page=True) == set()
    assert waits(has_page=False) == waits("silence", "late", has_page=True) == {"silence", "late"}


@pytest.mark.parametrize(
    "turn", [["token"] * 4, ["token", "token", "progress"], ["step-{}"] * 4], ids=str
)
async def test_a_long_answer_costs_no_more_than_a_short_one(run, turn):
    async def size(turns):
        names = [name.format(n) for n in range(turns) for name in turn]
        return len(plan(learn(await run(named(*names, "done"))), Selection()))

    assert await size(3) == await size(300)


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic", "ai-sdk"])
async def test_each_break_strikes_its_place_when_the_answer_is_longer(run, dialect):
    cases = plan(
        learn(await run(answer(dialect, 12))),
        Selection(only=frozenset({"truncate"}), skip=frozenset({"second"})),
    )
    assert any("tool_call" in case.name for case in cases)
    [longer] = learn(await run(answer(dialect, 40)))
    for case in cases:
        trial = await run(answer(dialect, 40), rules=case.rules)
        [broken] = learn(trial)
        assert not missed_its_fault(case, trial, trial)
        assert longer.events[len(broken.events)].label == case.place.event.label


async def test_the_last_event_is_found_behind_a_longer_answer(run):
    [stream] = learn(await run(answer("ai-sdk", 12)))
    [case] = [c for c in plan([stream], Selection()) if c.name == "reset after the last event"]
    [longer] = learn(await run(answer("ai-sdk", 40), rules=case.rules))
    assert (longer.exchange.ending, longer.events[-1].label) == ("reset", "[DONE]")


async def test_ids_in_a_path_are_left_open_and_like_streams_count_once(run):
    paths = ["/v1/runs/17/chat", "/v1/runs/9f3b2c1e-aa/chat?x=1", "/v1/runs/VqKxWmZbTrLpNdHs/chat"]
    [stream] = learn(await run(named("token", "done"), paths))
    assert stream.selector == {"urlPattern": "/v1/runs/*/chat$", "method": "GET"}


async def test_a_later_unlike_stream_is_named_by_its_attempt(run):
    fixtures = [{**named("tool_call")[0], "queryParams": {"turn": "1"}}, *named("token", "done")]
    paths = ["/chat?turn=0", "/chat?turn=1", "/chat?turn=2"]
    own = [{"fault": "respond", "status": 503, "queryParams": {"turn": "0"}}]
    streams = learn(await run(fixtures, paths, own=own))
    assert [(s.attempt, s.request_attempt) for s in streams] == [(1, 2), (2, 3)]
    for case in plan(streams, Selection(only=frozenset({"error", "429"}))):
        trial = await run(fixtures, paths, case.rules, own)
        assert not missed_its_fault(case, trial, trial), case.name


async def test_unless_asked_for_more_the_plan_is_short(run):
    streams = learn(await run(named(*["token"] * 6, *["tool_call_delta"] * 4, "usage", "done")))
    assert [case.name for case in plan(streams, Selection()) if case.family == "breaking"] == [
        "end amid token",
        "end after the first tool_call_delta",
        "end amid tool_call_delta",
        "reset before the head",
        "reset amid token",
        "error amid token",
        "truncate inside token",
        "truncate inside tool_call_delta",
        "429 before the head",
        "end before the first event",
        "end before done",
        "reset after the last event",
        "silence amid token",
    ]
    assert len(plan(streams, Selection(only=frozenset({"breaking"})))) > 40
    assert len(plan(streams, Selection(), shown=False)) == 3


async def test_no_case_asks_what_the_stream_cannot_show(run):
    lines = [
        {
            "urlPattern": "/chat",
            "contentType": "application/x-ndjson",
            "events": [{"data": {"n": 1}}] * 5,
        }
    ]
    faults = {case.fault for case in plan(learn(await run(lines)), Selection())}
    assert faults >= {"split", "coalesce", "end", "truncate"}
    assert not faults & {"split-utf8", "split-crlf", "respell", "comments", "drop"}


async def test_nothing_is_planned_behind_the_tests_own_ending(run):
    own = [{"fault": "close", "onNth": 4}]
    [stream] = learn(await run(named(*["token"] * 9, "done"), own=own))
    assert max(place.position for place in places_of(stream)) < 4


async def test_failures_are_grouped_by_their_fault_and_their_line(run):
    cases = {
        case.name: case
        for case in plan(learn(await run(named(*["token"] * 6, "done"))), Selection())
    }
    lines = {
        "end amid token": 7,
        "split throughout": 7,
        "error amid token": 7,
        "split-utf8 throughout": 7,
        "reset after the last event": 7,
        "reset amid token": 9,
    }

    result = Result()
    for name, line in lines.items():
        text = f'Received "{name}"\n  at /app/chat.spec.ts:{line}:3\n'
        text += f"  at /app/node_modules/runner/main.js:{len(name)}:1"
        trial, record = (
            Trial(Outcome(1, text.encode(), b"", 0), True, [], [], []),
            result.plan(cases[name]),
        )
        record.verdict = Verdict(Status.FAILED, symptom_of(trial.outcome))
        record.runs.append(Run(record.case, trial, record.verdict))

    assert [[record.case.name for record in found.records] for found in result.findings] == [
        ["end amid token", "error amid token"],
        ["split throughout", "split-utf8 throughout"],
        ["reset after the last event"],
        ["reset amid token"],
    ]


@pytest.mark.parametrize(
    "path", ["/model/m/converse-stream", "/model/m/invoke-with-response-stream"]
)
async def test_every_case_planned_for_binary_frames_strikes(run, path):
    fixtures = [{"llm": {"dialect": "bedrock", "text": "wörd " * 4}}]
    [stream] = learn(await run(fixtures, [path]))
    cases = [case for case in plan([stream], Selection()) if case.fault not in ("silence", "pause")]
    assert ("split-utf8" in {case.fault for case in cases}) == ("converse" in path)
    assert any(case.fault == "truncate" and "text_delta" in case.name for case in cases)
    for case in cases:
        rules = [r | {"settleMs": 0} if "end" in r else r for r in case.rules]
        rules = [r | {"gapMs": 0} if r["fault"] == "split" else r for r in rules]
        trial = await run(fixtures, [path], rules)
        assert not missed_its_fault(case, trial, trial), case.name
