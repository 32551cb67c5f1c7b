import asyncio
import json

import pytest

from sse_chaos.core.judges.audit import EXPLAINED
from sse_chaos.profiles import parse_profile
from sse_chaos.server import Limits
from sse_chaos.server.scopes.overlay import Overlay
from tests.support.driver import until
from tests.support.offline import tokens
from tests.support.upstream import chunk, head, whole

TEN = tokens(*range(10))
DROP = {"fault": "drop"}
OPEN = [{"events": [{"raw": tokens(1, 2, 3).decode()}], "end": "open"}]


async def problems(proxy, **query):
    """Each problem's message, by its code and rule."""
    audit = await proxy.ok("GET", "/audit", **query)
    assert audit["ok"] == (not audit["problems"])
    found = {(p["code"], p["rule"]): p["message"] for p in audit["problems"]}
    assert all(message.isprintable() for message in found.values())
    return found


async def test_a_fault_that_happened_is_no_problem(proxy, upstream):
    assert await problems(proxy) == {}
    upstream.streams(TEN)
    await proxy.put({"fault": "close", "onNth": 3}, {"fault": "hang", "ms": 1})
    await proxy.fetch()
    assert await problems(proxy) == {}


@pytest.mark.parametrize(
    ("rule", "code", "cause"),
    [
        ({"fault": "close", "onNth": 20}, "never_applied", "matched 10 events, and `onNth` is 20"),
        (DROP | {"afterN": 10}, "never_applied", "`afterN` is 10; the upstream ended the stream"),
        (DROP | {"everyNth": 11}, "never_applied", "`everyNth` is 11"),
        (DROP | {"limit": 0}, "never_applied", "`limit` is 0"),
        (DROP | {"firstN": 0}, "never_applied", "`firstN` is 0"),
        ({"fault": "split", "at": "utf8"}, "never_applied", "has no multibyte character"),
        ({"fault": "close", "afterMs": 60_000}, "never_applied", "`afterMs` is 60000"),
        ({"fault": "close", "idleMs": 60_000}, "never_applied", "silent for `idleMs` 60000"),
        ({"fault": "cut", "afterBytes": 9000}, "never_applied", "ended"),
        ({"fault": "replay"}, "never_applied", "acts only on a reconnect"),
        ({"fault": "refuse", "onNth": 2}, "never_applied", "1 matching request came, and `onNth`"),
        (DROP | {"attempt": 2}, "never_matched", "1 matching stream came, and `attempt` is 2"),
        (DROP | {"eventType": "tokn"}, "never_matched", "did you mean 'token'?"),
        (DROP | {"eventType": "tokn", "probability": 0.5}, "never_matched", "did you mean"),
        (
            DROP | {"kind": "usage"},
            "never_matched",
            "dialect is unknown; the events look like",
        ),
        (DROP | {"kind": "comment"}, "never_matched", "no such comment came"),
        (DROP | {"dataContains": "x"}, "never_matched", "`dataContains` found nothing"),
        (DROP | {"json": {"a": 1}}, "never_matched", "`json` found nothing"),
        (
            DROP | {"urlPattern": "/caht"},
            "never_matched",
            "was GET /chat, which does not meet `url",
        ),
        (DROP | {"method": "POST"}, "never_matched", "does not meet `method` 'POST'"),
        (DROP | {"hasHeaders": {"X-A": "*"}}, "never_matched", "does not meet `hasHeaders`"),
        ({"fault": "hang", "urlPattern": "/x"}, "never_matched", "no request matched"),
    ],
)
async def test_an_idle_rule_is_named_with_its_cause(proxy, upstream, rule, code, cause):
    upstream.streams(TEN)
    await proxy.put({"fault": "duplicate", "onNth": 1}, rule | {"name": "idle"})
    await proxy.fetch("/chat")
    found = await problems(proxy)
    assert found.keys() == {(code, "idle")}
    assert cause in found[code, "idle"]

    await proxy.ok("POST", "/reset")
    await proxy.put(rule | {"optional": True})
    await proxy.fetch("/chat")
    assert await problems(proxy) == {}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (whole(TEN), "was not a stream: it had no Content-Type; if it is one, add `framings`"),
        (whole(TEN, "Content-Type: text/plain"), "the Content-Type 'text/plain'"),
        (whole(b"x", "Content-Type: text/event-stream", "Content-Encoding: odd"), "Encoding 'odd'"),
        (whole(status="404 Not Found"), "its status was 404"),
        (b"no HTTP\r\n\r\n", "GET /chat failed: "),
        (head() + b"0\r\n\r\n", "no event came, and the upstream ended the stream"),
        (head() + chunk(tokens(1)) + b"bad\xff\r\n", "the upstream failed in mid-stream"),
    ],
    ids=range(7),
)
async def test_the_upstreams_answer_is_the_cause(proxy, upstream, reply, cause):
    upstream.reply = reply
    await proxy.put(DROP | {"onNth": 2})
    await proxy.fetch("/chat")
    assert cause in next(iter((await problems(proxy)).values()))


async def test_a_known_dialect_is_named_with_the_kinds_that_it_had(proxy):
    fixtures = [{"llm": {"dialect": "anthropic", "text": "Hi there"}}]
    await proxy.put(DROP | {"kind": "tool_call_done"}, fixtures=fixtures)
    await proxy.fetch()
    message = (await problems(proxy))["never_matched", "drop-1"]
    assert "this anthropic stream" in message
    assert "text_delta" in message


@pytest.mark.parametrize(
    ("stream", "selector", "cause"),
    [
        (False, {}, "'application/json'; check that the request asks for a stream"),
        (True, {"eventType": "text_delta"}, "all `message`, so select them by `kind`"),
        (True, {"queryParams": {"key": "b"}}, "may differ from the rule in a secret's value"),
    ],
)
async def test_the_usual_slips_with_an_llm_are_named(proxy, stream, selector, cause):
    await proxy.put(DROP | selector, fixtures=[{"llm": {"dialect": "openai-chat", "text": "Hi"}}])
    body = json.dumps({"model": "m", "messages": [{"role": "user"}], "stream": stream})
    await proxy.fetch("/?key=a", method="POST", body=body.encode())
    assert cause in (await problems(proxy))["never_matched", "drop-1"]


async def test_a_fault_that_came_first_is_the_cause(proxy, upstream):
    upstream.streams(TEN)
    await proxy.put({"fault": "close", "onNth": 2}, DROP | {"onNth": 5})
    await proxy.fetch()
    assert "another fault ended the stream" in (await problems(proxy))["never_applied", "drop-1"]
    await proxy.put({"fault": "respond"}, {"fault": "split"})
    await proxy.fetch()
    assert "another fault answered" in (await problems(proxy))["never_matched", "split-1"]


@pytest.mark.parametrize(
    ("keys", "codes"),
    [
        ({"onNth": 10}, {"no_effect", "no_fault"}),
        ({}, {"no_effect", "no_fault"}),
        ({"onNth": 10, "probability": 0.999}, {"no_effect", "no_fault"}),
        ({"everyNth": 2}, set()),
    ],
)
async def test_a_reorder_counts_only_if_the_order_changed(proxy, upstream, keys, codes):
    upstream.streams(TEN)
    await proxy.put({"fault": "reorder"} | keys)
    assert ((await proxy.fetch()).body == TEN) == bool(codes)
    await proxy.ok("DELETE", "/profile")
    found = await problems(proxy)
    assert {code for code, _ in found} == codes
    assert ("no event overtook" in str(found)) == bool(codes)

    await proxy.ok("PUT", "/profile", await proxy.ok("GET", "/frozen"), scope="again")
    await proxy.fetch("/__chaos/s/again/")
    assert bool(await problems(proxy, scope="again")) == bool(codes)


async def test_a_replay_that_selects_nothing(proxy, upstream):
    upstream.streams(TEN)
    await proxy.put({"fault": "replay", "eventType": "other"})
    await proxy.fetch()
    await proxy.fetch()
    found = await problems(proxy)
    assert "delivered no such event" in found["never_applied", "replay-1"]
    assert ("no_fault", None) in found


async def test_a_rule_with_a_probability_only_has_to_match_but_some_fault_must_happen(
    proxy, upstream
):
    upstream.streams(TEN)
    await proxy.put(DROP | {"probability": 1e-9})
    await proxy.fetch()
    found = await problems(proxy)
    assert found.keys() == {("no_fault", None)}
    assert "chose none with the seed 1" in found["no_fault", None]
    await proxy.put(DROP)
    await proxy.fetch()
    assert await problems(proxy) == {}


async def test_no_fault_is_said_once_a_rule_of_any_profile_has_matched(proxy, upstream):
    upstream.streams(TEN)
    await proxy.put(DROP | {"urlPattern": "/typo"})
    found = await problems(proxy)
    assert found.keys() == {("never_matched", "drop-1")}
    assert "no request came" in found["never_matched", "drop-1"]
    await proxy.put(DROP | {"onNth": 99, "optional": True})
    await proxy.fetch()
    assert (await problems(proxy)).keys() == {("never_matched", "drop-1"), ("no_fault", None)}


@pytest.mark.parametrize("typo_first", [True, False])
async def test_every_profile_counts_though_its_rules_share_names(proxy, upstream, typo_first):
    upstream.streams(TEN)
    for name in ["token", "tokn"][:: -1 if typo_first else 1]:
        await proxy.put(DROP | {"eventType": name})
        await proxy.fetch()
    await proxy.ok("DELETE", "/profile")
    found = await problems(proxy)
    assert found.keys() == {("never_matched", "drop-1")}
    assert "earlier profile" in found["never_matched", "drop-1"]
    assert "did you mean 'token'?" in found["never_matched", "drop-1"]


async def test_a_rule_that_is_set_again_must_act_after_the_last_time(proxy, upstream):
    upstream.streams(TEN)
    await proxy.put(DROP)
    await proxy.put(DROP)
    await proxy.fetch()
    assert await problems(proxy) == {}
    await proxy.put(DROP)
    assert "before the profile was set" in (await problems(proxy))["never_matched", "drop-1"]


@pytest.mark.parametrize(("requests", "idle"), [(0, set()), (1, {("never_applied", "start")})])
async def test_the_start_up_profile_counts_once_it_has_met_a_request(
    start_proxy, upstream, requests, idle
):
    upstream.streams(TEN)
    rules = [DROP | {"onNth": 99, "name": "start"}]
    proxy = await start_proxy(upstream.url, profile={"rules": rules})
    for _ in range(requests):
        await proxy.fetch()
    await proxy.put(DROP)
    await proxy.fetch()
    assert (await problems(proxy)).keys() == idle


async def test_a_matching_request_with_no_tag_is_named_if_it_came_meanwhile(proxy, upstream):
    upstream.streams(TEN)
    await proxy.fetch("/chat?too=early")
    await proxy.put(DROP | {"urlPattern": "/chat", "queryParams": {"key": "hush"}}, scope="mine")
    await proxy.fetch("/other?key=hush")
    assert "no tag" not in (await problems(proxy, scope="mine"))["never_matched", "drop-1"]
    await proxy.fetch("/chat?key=hush")
    message = (await problems(proxy, scope="mine"))["never_matched", "drop-1"]
    assert "a matching request came with no tag (GET /chat?key=[redacted])" in message


async def test_a_trigger_is_a_fault_and_one_that_waits_is_a_problem(proxy, upstream):
    await proxy.put(DROP | {"probability": 1e-9})
    opening = asyncio.create_task(proxy.open())
    visit = await upstream.visits.get()
    visit.write(head() + chunk(tokens(1)))
    client = await (await opening).read_until(tokens(1))
    await proxy.ok("POST", "/trigger", {"fault": "inject", "send": {"data": "x"}})
    assert await problems(proxy) == {}

    await proxy.ok("DELETE", "/profile")
    visit.send(b"data: half")
    await client.read_until(b"half")
    await proxy.ok("POST", "/trigger", {"fault": "error", "name": "late"})
    await proxy.ok("POST", "/trigger", {"fault": "error", "optional": True})
    assert (await problems(proxy)).keys() == {("never_applied", "late")}
    client.close()
    await until(lambda: proxy.requests(open="false"))
    assert (await problems(proxy)).keys() == {("never_applied", "late")}


async def test_a_frozen_profile_passes_as_its_run_did(proxy, upstream):
    upstream.streams(TEN)
    await proxy.put(DROP | {"probability": 0.5})
    await proxy.fetch()
    await proxy.ok("PUT", "/profile", await proxy.ok("GET", "/frozen"), scope="again")
    await proxy.fetch("/__chaos/s/again/")
    assert await problems(proxy, scope="again") == {}


async def test_hunts_rules_are_not_audited_and_excuse_a_tests_own_once_they_fire(proxy, upstream):
    upstream.streams(TEN)
    hunted = parse_profile({"rules": [{"fault": "close", "onNth": 1, "urlPattern": "/hunted"}]})
    proxy.inside.scopes.start_over(Overlay(hunted, 1))
    assert await problems(proxy) == {}
    await proxy.put(DROP | {"onNth": 20})
    await proxy.fetch()
    assert (await problems(proxy)).keys() == {("never_applied", "drop-1"), ("no_fault", None)}
    await proxy.fetch("/hunted")
    assert await problems(proxy) == {}


async def test_the_verdict_outlives_the_log_and_the_requests(start_proxy, upstream):
    upstream.streams(TEN)
    proxy = await start_proxy(upstream.url, limits=Limits(log=1, requests=1))
    await proxy.put(DROP | {"urlPattern": "/a"}, {"fault": "split", "at": "utf8"})
    await proxy.fetch("/a")
    await proxy.fetch("/b")
    assert (await problems(proxy)).keys() == {("never_applied", "split-1")}


async def test_only_the_first_problems_get_a_cause(proxy):
    await proxy.put(*[DROP] * (EXPLAINED + 5))
    messages = (await problems(proxy)).values()
    assert len(messages) == EXPLAINED + 5
    assert sum("no request came" in message for message in messages) == EXPLAINED


async def test_messages_hold_no_secret_and_no_terminal_escape(proxy, upstream):
    upstream.streams(b"event: a\x1b[2J\ndata: /post?sessionId=hush\x1b[2J\n\n")
    await proxy.put(
        DROP | {"name": "a\x1b[2J", "eventType": "a"},
        DROP | {"kind": "usage"},
        DROP | {"urlPattern": "/x?token=hush"},
        DROP | {"queryParams": {"ticket": "hush", "n": 1}},
        DROP | {"hasHeaders": {"Authorization": "hush"}},
    )
    await proxy.fetch("/s?key=hush")
    found = await problems(proxy)
    assert len(found) == 5
    assert "hush" not in json.dumps([*found.values()])


async def test_deleting_the_profile_keeps_the_seed_the_log_and_open_streams(proxy):
    await proxy.put({"fault": "stall", "onNth": 2}, fixtures=OPEN, claim="mine", seed=7, scope="a")
    client = await proxy.open("/?mine")
    await proxy.wait_for("sse:stall", scope="a")
    assert await proxy.ok("DELETE", "/profile", scope="a") == {"scope": "a", "seed": 7, "rules": []}
    await client.read_until(tokens(3))
    assert len(await proxy.log(scope="a")) == 1
    assert b"name: stall-1.1" in await proxy.ok("GET", "/frozen", scope="a")
    await proxy.put(scope="b", claim="mine")
    assert (await proxy.call("DELETE", "/profile", scope="none")).status == 404


async def test_a_reset_can_keep_streams_open(proxy):
    await proxy.put(DROP | {"onNth": 1}, DROP | {"onNth": 9}, fixtures=OPEN, scope="a")
    ended = await proxy.open("/__chaos/s/a/ended")
    client = await (await proxy.open("/__chaos/s/a/kept")).read_until(tokens(3))
    ended.close()
    await until(lambda: proxy.requests(scope="a", open="false"))
    await proxy.ok("POST", "/reset", scope="a", keepOpen="true")
    assert await proxy.ok("GET", "/log", scope="a") == {"entries": [], "next": 0, "lost": 0}
    assert await problems(proxy, scope="a") == {}
    listed = await proxy.ok("GET", "/requests", scope="a")
    assert ([request["url"] for request in listed["requests"]], listed["lost"]) == (["/kept"], 0)
    await proxy.ok("POST", "/trigger", {"fault": "close"}, scope="a")
    assert (await client.read_all()).ending == "clean"


@pytest.mark.parametrize(("profile", "seed"), [("rules: []", 5), ("seed: 0", 0)])
async def test_a_default_seed_yields_to_the_profiles_own(proxy, profile, seed):
    assert (await proxy.ok("PUT", "/profile", profile, defaultSeed=5))["seed"] == seed


@pytest.mark.parametrize(
    ("asked", "media"), [({"Sec-Fetch-Dest": "script"}, "text/plain"), ({}, "text/javascript")]
)
async def test_a_pages_files_are_not_blamed_for_being_no_stream(proxy, upstream, asked, media):
    await proxy.put(DROP | {"urlPattern": "/chat"})
    upstream.reply = whole(b"x", f"Content-Type: {media}")
    await proxy.fetch("/chat/parser.js", headers=asked)
    [message] = (await problems(proxy)).values()
    assert message.endswith("only a page or its files matched, and no stream was asked for")

    upstream.reply = whole(b"{}", "Content-Type: application/json")
    await proxy.fetch("/chat/answer")
    upstream.reply = whole(b"x", f"Content-Type: {media}")
    await proxy.fetch("/chat/parser.js", headers=asked)
    [message] = (await problems(proxy)).values()
    assert "GET /chat/answer was not a stream" in message
