import json

from tests.support import raw
from tests.support.offline import tokens
from tests.support.upstream import whole

ORIGIN = {"Origin": "http://app.test"}
PREFLIGHT = {
    "method": "OPTIONS",
    "headers": ORIGIN
    | {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "a"},
}


async def test_respond_answers_once_with_headers_that_a_page_can_read(proxy, upstream):
    upstream.reply = whole()
    rule = {"status": 429, "responseHeaders": {"Retry-After": 1}, "bodyJson": {"e": 1}, "onNth": 1}
    await proxy.put({"fault": "respond", "method": "POST", **rule})
    preflight = await proxy.fetch(**PREFLIGHT)
    first, second = [await proxy.fetch(method="POST", headers=ORIGIN, body=b"x") for _ in range(2)]
    assert (preflight.status, preflight.headers["Access-Control-Allow-Headers"]) == (204, "a")
    assert (first.status, first.headers["Retry-After"], json.loads(first.body)) == (
        429,
        "1",
        {"e": 1},
    )
    assert "Retry-After" in first.headers["Access-Control-Expose-Headers"]
    assert (second.body, len(upstream.seen)) == (b"ok", 1)


async def test_preflights_are_skipped_unless_the_method_asks_for_them(proxy, upstream):
    upstream.reply = whole()
    await proxy.put({"fault": "refuse"})
    assert (await proxy.fetch(**PREFLIGHT)).body == b"ok"
    await proxy.put({"fault": "respond", "status": 403, "method": "OPTIONS"})
    assert (await proxy.fetch(**PREFLIGHT)).status == 403


async def test_refuse_is_a_reset(proxy, upstream):
    await proxy.put({"fault": "refuse"})
    response = await proxy.fetch()
    assert (response.status, response.ending, upstream.seen) == (0, "reset", [])


async def test_a_hang_lasts_until_a_release_or_a_new_profile(proxy, upstream):
    upstream.reply = whole()
    await proxy.put({"fault": "hang"}, {"fault": "respond", "status": 500})
    first = await raw.send(proxy.url)
    assert await proxy.ok("POST", "/release", waitMs=30_000) == {"streams": 1}
    assert (await first.read_head()).status == 500
    second = await raw.send(proxy.url)
    await proxy.wait_for("http:hang", 2)
    assert upstream.seen == []
    await proxy.put()
    assert (await second.read_head()).status == 200


async def test_headers_are_changed_both_ways_and_the_stream_is_still_ruled(proxy, upstream):
    upstream.streams(tokens(1, 2))
    edits = {
        "requestHeaders": {"last-event-id": None, "Authorization": "hush"},
        "responseHeaders": {"Content-Type": "text/html"},
    }
    await proxy.put({"fault": "headers", **edits}, {"fault": "drop", "onNth": 1})
    response = await proxy.fetch(headers={"Last-Event-ID": "4"})
    seen = upstream.seen[0].headers
    assert (seen.get("Last-Event-ID"), seen["Authorization"]) == (None, "hush")
    assert (response.headers["Content-Type"], response.body) == ("text/html", tokens(2))
    assert "hush" not in json.dumps(await proxy.log())


async def test_the_order_is_hang_headers_then_the_first_that_answers(proxy):
    await proxy.put(
        {"fault": "respond", "status": 500},
        {"fault": "refuse"},
        {"fault": "headers", "responseHeaders": {"A": "1"}},
        {"fault": "hang", "ms": 1},
    )
    assert (await proxy.fetch()).headers["A"] == "1"
    assert [e["type"] for e in await proxy.log()] == ["http:hang", "http:headers", "http:respond"]


async def test_body_selectors_see_the_first_mebibyte_and_the_upstream_gets_it_all(proxy, upstream):
    upstream.reply = whole()
    await proxy.put({"fault": "respond", "status": 500, "bodyContains": "needle"})
    inside, outside = (bytes((1 << 20) - gap) + b"needle" for gap in (6, 5))
    assert (await proxy.fetch(method="POST", body=inside)).status == 500
    assert (await proxy.fetch(method="POST", body=outside)).status == 200
    assert upstream.seen[0].received == outside
