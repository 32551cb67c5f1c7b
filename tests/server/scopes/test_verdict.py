"""The audit as a whole test's verdict, and the frozen profile as its repetition."""

import base64
from pathlib import Path

import pytest
import yaml

from sse_chaos.core.choosing.firing import Log
from tests.support import raw
from tests.support.driver import until
from tests.support.offline import tokens
from tests.support.upstream import chunk, head

STORED = Path(__file__).with_name("stored")  # written by a365236: `GET /frozen`, and `hunt`
DROP = {"fault": "drop"}
THREE = [{"events": [{"raw": tokens(n).decode()} for n in (1, 2, 3)]}]
OPEN = [THREE[0] | {"end": "open"}]
HOLD = {"scope": "a", "holdAudit": "true"}
MINE = "/__chaos/s/a/"


async def audit(proxy, scope="default"):
    """The problems' codes, and the text to show."""
    report = await proxy.ok("GET", "/audit", scope=scope)
    assert report["ok"] == (not report["problems"]) == (not report["message"])
    assert all(problem["message"] in report["message"] for problem in report["problems"])
    return [problem["code"] for problem in report["problems"]], report["message"]


async def refusal(proxy, **query):
    response = await proxy.call("GET", "/frozen", **query)
    assert (response.status, response.json["error"]["code"]) == (409, "not_repeatable")
    return response.json["error"]["message"]


@pytest.mark.parametrize("keep_open", ["true", "false"])
async def test_a_held_audit_outlives_resets_with_its_causes(proxy, keep_open):
    typo = {"fixtures": THREE, "rules": [DROP | {"eventType": "tokn"}]}
    await proxy.ok("PUT", "/profile", typo, **HOLD)
    await proxy.fetch(MINE)
    for _ in range(2):
        await proxy.ok("POST", "/reset", scope="a", keepOpen=keep_open)
        assert "did you mean 'token'?" in (await audit(proxy, "a"))[1]
    await proxy.put(DROP, fixtures=THREE, scope="a")
    await proxy.fetch(MINE)
    codes, message = await audit(proxy, "a")
    assert (codes, "did you mean 'token'?" in message) == (["never_matched"], True)

    await proxy.ok("POST", "/reset", scope="a")
    await proxy.ok("POST", "/reset", scope="a", dropAudit="true")
    assert (await proxy.call("GET", "/audit", scope="a")).status == 404
    await proxy.put(scope="a")
    assert await audit(proxy, "a") == ([], "")


async def test_a_fault_before_a_reset_counts_for_the_whole_test(proxy):
    await proxy.ok("PUT", "/profile", {"fixtures": THREE, "rules": [DROP]}, **HOLD)
    await proxy.fetch(MINE)
    await proxy.ok("POST", "/reset", scope="a")
    assert (await proxy.fetch(MINE)).status == 502
    await proxy.put(DROP | {"probability": 1e-9}, fixtures=THREE, scope="a")
    await proxy.fetch(MINE)
    assert await audit(proxy, "a") == ([], "")


async def test_a_reset_of_default_does_not_blame_the_test_for_the_start_up_rules(start_proxy):
    proxy = await start_proxy(profile={"rules": [DROP]})
    await proxy.ok("PUT", "/profile", {}, holdAudit="true")
    await proxy.ok("POST", "/reset")
    assert await audit(proxy) == ([], "")


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (DROP | {"onNth": [2, 50]}, "never applied at `onNth` [50]: matched 6 events in 2 streams"),
        (DROP | {"attempt": [1, 3]}, "at `attempt` [3]: 2 matching streams came"),
        ({"fault": "refuse", "onNth": [1, 3]}, "at `onNth` [3]: 2 matching requests came"),
        ({"fault": "respond", "attempt": [2, 9]}, "at `attempt` [9]: 2 matching requests came"),
        (DROP | {"onNth": [2, 3], "attempt": [1, 2]}, None),
        (DROP | {"onNth": [2, 50], "limit": 1}, None),
        (DROP | {"onNth": [2, 50], "optional": True}, None),
    ],
)
async def test_each_listed_place_must_be_reached(proxy, rule, words):
    await proxy.put(rule, fixtures=THREE)
    await proxy.fetch()
    await proxy.fetch()
    for _ in range(2):
        codes, message = await audit(proxy)
        assert (codes, (words or "") in message) == (["never_applied"] * bool(words), True), message
        await proxy.ok("DELETE", "/profile")


async def test_a_trigger_on_two_streams_does_not_cover_for_one_that_was_lost(proxy, upstream):
    await proxy.put()
    upstream.reply = head() + chunk(tokens(1))
    clients = [await (await proxy.open()).read_until(tokens(1)) for _ in range(2)]
    say = {"fault": "inject", "send": {"data": "x"}}
    assert await proxy.ok("POST", "/trigger", say) == {"streams": 2}
    visit = upstream.seen[0]
    visit.send(b"data: half")
    await clients[0].read_until(b"half")
    await proxy.ok("POST", "/trigger", say, request="1")
    clients[0].close()
    await until(lambda: proxy.requests(open="false"))
    assert (await audit(proxy))[0] == ["never_applied"]


@pytest.mark.parametrize(("killer", "codes"), [("b", ["disconnected"]), ("a", [])])
async def test_a_stream_that_another_scopes_disconnect_killed(proxy, killer, codes):
    await proxy.put(fixtures=OPEN, scope="a")
    kill = {"fault": "close", "end": "disconnect", "onNth": 1, "urlPattern": "/hurt"}
    await proxy.put(kill, fixtures=OPEN, scope=killer, settleMs=0)
    http2 = await raw.connect_http2(raw.over("h2", proxy.url))
    await (await (await http2.send(MINE)).read_head()).read_until(tokens(3))
    await http2.fetch(f"/__chaos/s/{killer}/hurt")
    await proxy.wait_for("http:disconnect", scope="a")
    http2.wire.close()
    assert (await audit(proxy, "a"))[0] == codes
    assert (await audit(proxy, killer))[0] == []
    assert "taken down" in await refusal(proxy, scope="a", request="1")
    assert (await proxy.call("GET", "/frozen", scope="a")).status == (409 if codes else 200)


@pytest.mark.parametrize(
    ("rule", "codes"),
    [
        (DROP, []),
        (DROP | {"onNth": 9}, ["never_applied", "no_fault"]),
        (DROP | {"eventType": "typo"}, ["never_matched"]),
        (DROP | {"hostname": "api.localhost"}, ["never_matched"]),
        (DROP | {"urlPattern": "https://api.localhost/chat"}, ["never_matched"]),
        (DROP | {"hostname": "*.other.localhost"}, ["never_matched", "host_refused"]),
        (
            DROP | {"urlPattern": "https://api.other.localhost/chat"},
            ["never_matched", "host_refused"],
        ),
        (DROP | {"urlPattern": "/chat"}, ["never_matched", "host_refused"]),
    ],
)
async def test_a_refused_host_counts_only_if_it_may_explain_an_idle_rule(start_proxy, rule, codes):
    proxy = await start_proxy(intercept=("api.localhost",))
    await proxy.put(rule, fixtures=THREE)
    await proxy.fetch()
    user = {"Proxy-Authorization": "Basic " + base64.b64encode(b"default:x").decode()}
    refused = await raw.fetch(proxy.url, "api.other.localhost:443", method="CONNECT", headers=user)
    assert refused.status == 403
    assert (await audit(proxy))[0] == codes


async def test_a_number_at_the_end_of_a_name_means_nothing(proxy):
    swap = {"fault": "reorder", "name": "swap-v1.2", "onNth": 3}
    stall = {"fault": "stall", "name": "step.2", "onNth": 1}
    await proxy.put(swap, stall, {"fault": "hang", "name": "step", "attempt": 2}, fixtures=THREE)
    client = await proxy.open()
    await proxy.wait_for("sse:stall", rule="step.2")
    assert await proxy.log(rule="step") == []
    assert (await proxy.call("POST", "/release", rule="step")).status == 409
    await proxy.ok("POST", "/release")
    await client.read_all()
    assert "rule 'swap-v1.2' had no effect" in (await audit(proxy))[1]


async def test_a_rule_that_was_frozen_twice_answers_to_each_of_its_names(proxy):
    await proxy.put(DROP | {"name": "v1.2", "onNth": 1}, fixtures=THREE)
    for _ in range(2):
        await proxy.fetch()
        await proxy.ok("PUT", "/profile", await proxy.ok("GET", "/frozen"))
    await proxy.fetch()
    found = {name: len(await proxy.log(rule=name)) for name in ("v1", "v1.2", "v1.2.1", "v1.2.1.1")}
    assert found == {"v1": 0, "v1.2": 3, "v1.2.1": 2, "v1.2.1.1": 1}


@pytest.mark.parametrize(("file", "events"), [("frozen.yaml", "2134"), ("finding.yaml", "124")])
async def test_what_the_first_release_froze_still_works(proxy, file, events):
    await proxy.ok("PUT", "/profile", (STORED / file).read_bytes())
    assert (await proxy.fetch()).body.decode() == "".join(f"data: {n}\n\n" for n in events)
    assert len(await proxy.log(rule="gate")) == 1
    assert await audit(proxy) == ([], "")


async def test_a_stream_of_an_earlier_profile_is_not_frozen_as_a_clean_one(proxy):
    await proxy.put(DROP | {"onNth": 1}, fixtures=THREE)
    await proxy.fetch()
    await proxy.put(DROP | {"onNth": 2}, fixtures=THREE)
    assert "request 1 began under an earlier profile" in await refusal(proxy)
    await proxy.fetch()
    assert "request 1 began under an earlier profile" in await refusal(proxy, request="1")
    assert len(yaml.safe_load(await proxy.ok("GET", "/frozen"))["rules"]) == 1


@pytest.mark.parametrize("before", [b"", tokens(1)])
async def test_a_stream_that_spans_two_profiles_is_frozen_only_if_it_had_no_event_yet(
    proxy, upstream, before
):
    upstream.reply = head() + (chunk(before) if before else b"")
    client = await (await proxy.open()).read_until(before)
    await proxy.put(DROP | {"onNth": 1})
    upstream.seen[0].send(tokens(2, 3))
    await client.read_until(tokens(3))
    assert (await proxy.call("GET", "/frozen")).status == (409 if before else 200)


async def test_a_trigger_after_the_profile_was_removed_is_not_left_out_in_silence(proxy):
    await proxy.put(DROP | {"onNth": 1}, fixtures=OPEN)
    client = await (await proxy.open()).read_until(tokens(3))
    await proxy.ok("DELETE", "/profile")
    await proxy.ok("POST", "/trigger", {"fault": "error"})
    await client.read_all()
    assert "after the profile was removed" in await refusal(proxy)


async def test_a_reorder_that_the_profiles_removal_cut_short_is_not_frozen(proxy):
    await proxy.put({"fault": "reorder", "onNth": 1, "by": 9}, fixtures=OPEN)
    client = await (await proxy.open()).read_until(tokens(3))
    await proxy.ok("DELETE", "/profile")
    assert "had an event held" in await refusal(proxy)
    client.close()


async def test_a_trigger_that_changed_nothing_is_a_problem(proxy):
    await proxy.put(fixtures=OPEN)
    client = await (await proxy.open()).read_until(tokens(3))
    await proxy.ok("POST", "/trigger", {"fault": "stall", "ms": 0})
    await proxy.wait_for("sse:stall")
    client.close()
    codes, message = await audit(proxy)
    assert (codes, "trigger 'trigger-stall' had no effect: " in message) == (["no_effect"], True)


async def test_what_the_proxy_gave_up_for_memory_fails_a_test_with_no_rules(proxy):
    scope = proxy.inside.scopes.get("default")
    scope.audit.note(Log("proxy:memory", False, None, {"reason": "a stream was cut"}))
    text = "This test met a failure that it did not ask for:\n  a stream was cut"
    assert await audit(proxy) == (["out_of_memory"], text)


@pytest.mark.parametrize(
    ("keys", "status"),
    [({"attempt": 1}, 409), ({"onReconnect": "continue"}, 409), ({"attempt": [1, 2]}, 200)],
)
async def test_a_retry_is_frozen_alone_only_if_its_fixture_answers_it_alike(proxy, keys, status):
    await proxy.put({"fault": "close", "onNth": 1}, fixtures=[THREE[0] | keys, *OPEN])
    await proxy.fetch()
    await proxy.fetch()
    found = [(await proxy.call("GET", "/frozen", request=n)).status for n in (1, 2)]
    assert (found, (await proxy.call("GET", "/frozen")).status) == ([200, status], 200)
