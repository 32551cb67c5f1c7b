import asyncio
import json

import pytest

from sse_chaos.client import ChaosClient
from sse_chaos.server import Limits
from sse_chaos.server.scopes import claims
from tests.support.driver import until
from tests.support.upstream import whole


def naming(scope):
    return {"fault": "respond", "body": scope}


async def test_the_four_tags_in_their_order(proxy):
    for scope in ("prefix", "header", "agent", "cookie", "default"):
        await proxy.put(naming(scope), scope=scope)
    tags = [
        ("X-Chaos-Scope", "header"),
        ("User-Agent", "Mozilla/5.0 (X11) sse-chaos/agent Other/1"),
        ("Cookie", "a=b; sse_chaos_scope=cookie"),
    ]
    found = [await proxy.fetch("/__chaos/s/prefix/x", headers=tags)]
    found += [await proxy.fetch(headers=tags[start:]) for start in range(4)]
    assert [r.body for r in found] == [b"prefix", b"header", b"agent", b"cookie", b"default"]


async def test_a_tag_that_names_no_scope_is_a_502(proxy, upstream):
    response = await proxy.fetch(headers={"X-Chaos-Scope": "tpyo"})
    assert (response.status, upstream.seen) == (502, [])
    assert "'tpyo'" in json.loads(response.body)["error"]["message"]


async def test_a_control_call_with_no_scope_goes_by_its_own_tag(proxy):
    await proxy.call("PUT", "/profile", {"seed": 7}, headers={"X-Chaos-Scope": "mine"})
    report = await proxy.fetch("/__chaos/s/mine/__chaos/profile")
    assert json.loads(report.body) == {"scope": "mine", "seed": 7, "rules": []}


@pytest.mark.parametrize(
    ("target", "body"),
    [
        ("/?q=n%C3%B6nce%201", b""),
        ("/", b"q=n%C3%B6nce+1"),
        ("/", json.dumps({"prompt": "say nönce 1"}).encode()),
        ("/", "nönce 1".encode()),
    ],
)
async def test_a_claim_finds_an_untagged_request(proxy, upstream, target, body):
    upstream.reply = whole()
    await proxy.put(naming("mine"), scope="mine", claim="nönce 1")
    assert (await proxy.fetch(target, method="POST", body=body)).body == b"mine"
    assert (
        await proxy.fetch("/__chaos/s/default" + target, method="POST", body=body)
    ).body == b"ok"
    assert (await proxy.fetch(method="POST", body=b"other")).body == b"ok"


async def test_a_scope_can_claim_what_no_tag_or_text_does(proxy):
    for scope, claim in (("all", True), ("text", "nonce"), ("tag", False)):
        await proxy.put(naming(scope), scope=scope, claim=claim)
    found = [await proxy.fetch(path) for path in ("/", "/nonce", "/__chaos/s/tag/")]
    assert [response.body for response in found] == [b"all", b"text", b"tag"]
    assert "claim: true" in (await proxy.call("GET", "/frozen", scope="all")).body.decode()


async def test_scopes_that_claim_all_take_turns(proxy, monkeypatch):
    monkeypatch.setattr(claims, "TURN_SECONDS", 0.2)
    await proxy.put(naming("a"), scope="a", claim=True)
    client, profile = ChaosClient(proxy.url, scope="b"), {"claim": True, "rules": [naming("b")]}
    waiting = asyncio.create_task(asyncio.to_thread(client.inject, profile))
    for _ in range(2):
        busy = await proxy.call("PUT", "/profile", profile, scope="c")
        assert (busy.status, busy.json["error"]["code"]) == (409, "claim_busy")
    assert ((await proxy.fetch()).body, waiting.done()) == (b"a", False)
    await proxy.ok("POST", "/reset", scope="a")
    await waiting
    assert (await proxy.fetch()).body == b"b"


async def test_claims_that_overlap_are_refused_until_one_is_gone(proxy):
    await proxy.put(scope="a", claim="nonce-1")
    for claim in ("nonce-12", "nonce"):
        assert (await proxy.call("PUT", "/profile", {"claim": claim}, scope="b")).status == 409
    assert (await proxy.call("GET", "/profile", scope="b")).status == 404
    await proxy.put(scope="a", claim="nonce-1")
    await proxy.ok("POST", "/reset", scope="a")
    await proxy.put(scope="b", claim="nonce")


async def test_a_reset_ends_the_scopes_streams_and_no_others(start_proxy):
    proxy = await start_proxy(profile={"fixtures": [{"events": [{"data": 1}], "end": "open"}]})
    await proxy.put(scope="a")
    mine, other = await proxy.open("/__chaos/s/a/"), await proxy.open()
    await proxy.ok("POST", "/reset", scope="a")
    assert (await mine.read_all()).ending == "abort"
    assert (await proxy.call("GET", "/log", scope="a")).status == 404
    assert (len(await proxy.requests(open="true")), other.ending) == (1, None)


async def test_default_goes_back_to_how_it_started(start_proxy):
    proxy = await start_proxy(profile={"rules": [naming("start") | {"limit": 1}]})
    started = await proxy.ok("GET", "/profile")
    await proxy.fetch()
    await proxy.put()
    await proxy.ok("POST", "/reset")
    assert (await proxy.ok("GET", "/profile"), await proxy.log()) == (started, [])
    assert (await proxy.fetch()).body == b"start"


async def test_an_idle_scope_goes_but_not_one_with_an_open_request(start_proxy):
    profile = {"fixtures": [{"events": [], "end": "open"}]}
    proxy = await start_proxy(profile=profile, limits=Limits(scope_idle=1000))
    await proxy.put(scope="idle")
    await proxy.put(scope="busy")
    client = await proxy.open("/__chaos/s/busy/")
    for scope in proxy.inside.scopes.by_id.values():
        scope.used -= 1001
    proxy.inside.scopes.forget_idle()
    assert [s["scope"] for s in (await proxy.ok("GET", "/scopes"))["scopes"]] == ["default", "busy"]
    client.close()
    await until(lambda: proxy.requests(scope="busy", open="false"))


async def test_new_rules_may_keep_the_fixtures_and_the_claim(proxy):
    def fixture(word):
        return [{"events": [{"data": "first"}, {"data": word}], "intervalMs": 0}]

    async def after(**profile):
        await proxy.ok("PUT", "/profile", profile, scope="a", keepFixtures="true")
        return (await proxy.fetch()).body

    assert b"old" in await after(fixtures=fixture("old"), claim=True)
    assert await after(rules=[{"fault": "drop", "onNth": 1}]) == b"data: old\n\n"
    assert await after(fixtures=fixture("new")) == b"data: first\n\ndata: new\n\n"
    await proxy.ok("PUT", "/profile", {"fixtures": []}, scope="a", keepFixtures="true")
    profile = proxy.inside.scopes.by_id["a"].profile
    assert (profile.fixtures, profile.claim) == ([], True)
