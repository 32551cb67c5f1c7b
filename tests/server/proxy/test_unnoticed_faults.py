"""The audit gives `no_effect` for an ending or a request fault that the client could not notice."""

import pytest

from tests.support.driver import until
from tests.support.offline import tokens
from tests.support.upstream import LAST_CHUNK, chunk, head, whole

TWO = tokens(1, 2)
AT_THE_END = [
    {"fault": "close", "onNth": 2},
    {"fault": "cut", "afterBytes": len(TWO), "end": "clean"},
]


async def no_effect(proxy):
    """What the audit says of the rules that had no effect."""
    problems = (await proxy.ok("GET", "/audit"))["problems"]
    return " ".join(problem["message"] for problem in problems if problem["code"] == "no_effect")


@pytest.mark.parametrize("rule", AT_THE_END)
@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("sequel", [LAST_CHUNK, chunk(tokens(3)) + LAST_CHUNK, chunk(b"d")])
async def test_a_clean_ending_counts_only_if_more_was_to_come(
    proxy, upstream, monkeypatch, rule, apart, sequel
):
    monkeypatch.setattr("sse_chaos.server.proxy.delivery.AT_ONCE", 30)

    async def reply(visit):
        visit.write(head() + chunk(TWO) + (b"" if apart else sequel))
        if apart:
            await proxy.wait_for("sse:close" if rule["fault"] == "close" else "http:cut")
            visit.write(sequel)

    upstream.reply = reply
    await proxy.put(rule)
    answer = await proxy.fetch()
    assert (answer.body, answer.ending) == (TWO, "clean")
    assert [entry["applied"] for entry in await proxy.log()] == [True]
    assert ("ended cleanly at the same place" in await no_effect(proxy)) == (sequel == LAST_CHUNK)


@pytest.mark.parametrize("rule", AT_THE_END)
async def test_a_clean_ending_counts_if_the_upstream_stays_open(proxy, upstream, rule):
    upstream.reply = head() + chunk(TWO)
    await proxy.put(rule)
    assert (await proxy.fetch()).ending == "clean"
    assert (await proxy.ok("GET", "/audit"))["ok"]


@pytest.mark.parametrize(("size", "noticed"), [(4, True), (5, False)])
async def test_a_clean_cut_of_a_plain_body(proxy, upstream, size, noticed):
    upstream.streams(b"hello", content_type="text/plain")
    await proxy.put({"fault": "cut", "afterBytes": size, "end": "clean"})
    await proxy.fetch()
    assert bool(await no_effect(proxy)) != noticed


@pytest.mark.parametrize(
    ("rule", "noticed"),
    [
        ({"fault": "close", "onNth": 2, "end": "reset"}, False),
        ({"fault": "cut", "afterBytes": len(TWO), "end": "abort"}, False),
        ({"fault": "truncate", "onNth": 2, "end": "reset"}, True),
    ],
)
async def test_a_failure_that_the_client_did_not_wait_for(proxy, upstream, rule, noticed):
    upstream.streams(TWO)
    await proxy.put(rule, settleMs=60_000)
    (await (await proxy.open()).read_until(tokens(1))).close()
    assert ("had left before" in await no_effect(proxy)) != noticed


async def test_a_failure_that_is_on_its_way_is_waited_for(proxy, upstream):
    upstream.streams(TWO)
    await proxy.put({"fault": "close", "onNth": 2, "end": "reset"}, settleMs=50)
    client = await (await proxy.open()).read_until(TWO)
    assert (await proxy.ok("GET", "/audit"))["ok"]
    assert proxy.inside.scopes.get("default").open_requests == 0
    client.close()


async def test_a_triggered_reset_that_the_client_did_not_wait_for(proxy, upstream):
    upstream.reply = head() + chunk(TWO)
    await proxy.put(settleMs=60_000)
    client = await (await proxy.open()).read_until(TWO)
    await proxy.ok("POST", "/trigger", {"fault": "close", "end": "reset"})
    client.close()
    assert "had left before" in await until(lambda: no_effect(proxy))


@pytest.mark.parametrize(
    ("keys", "noticed"),
    [
        ({"requestHeaders": {"Last-Event-ID": None}}, False),
        ({"requestHeaders": {"x-asked": "a"}}, False),
        ({"requestHeaders": {"x-asked": "b"}}, True),
        ({"requestHeaders": {"x-asked": None}}, True),
        ({"responseHeaders": {"Retry-After": None, "x-said": "a"}}, False),
        ({"responseHeaders": {"x-said": None}}, True),
        ({"requestHeaders": {"x-asked": "a"}, "responseHeaders": {"x-new": "a"}}, True),
    ],
)
async def test_headers_counts_only_if_a_header_changed(proxy, upstream, keys, noticed):
    upstream.reply = whole(b"ok", "X-Said: a")
    await proxy.put({"fault": "headers", **keys})
    await proxy.fetch(headers=[("X-Asked", "a")])
    assert ("every header as it was" in await no_effect(proxy)) != noticed


@pytest.mark.parametrize(("ms", "noticed"), [(0, False), (1, True)])
async def test_a_hang_counts_only_if_it_takes_time(proxy, upstream, ms, noticed):
    upstream.reply = whole()
    await proxy.put({"fault": "hang", "ms": ms})
    await proxy.fetch()
    assert bool(await no_effect(proxy)) != noticed
