"""Faults as they show on real sockets."""

import asyncio
import gzip
import zlib

import pytest

from tests.support import raw
from tests.support.driver import until
from tests.support.offline import tokens
from tests.support.upstream import LAST_CHUNK, chunk, head

TEN = [tokens(number) for number in range(10)]


async def live(proxy, upstream, target="/", *lines, **keys):
    """An open stream: the client's side and the upstream's."""
    client = await raw.send(proxy.url, target, **keys)
    visit = await upstream.visits.get()
    visit.write(head("text/event-stream", *lines))
    return await client.read_head(), visit


async def test_a_split_arrives_as_separate_chunks(proxy, upstream):
    upstream.streams("data: é\n\n".encode())
    await proxy.put({"fault": "split", "at": "utf8"})
    assert (await proxy.fetch()).chunks == [b"data: \xc3", b"\xa9\n\n"]


@pytest.mark.parametrize("end", ["clean", "abort", "reset"])
async def test_the_three_endings_differ_on_the_wire(proxy, upstream, end):
    upstream.streams(*TEN)
    await proxy.put({"fault": "close", "onNth": 3, "end": end})
    response = await proxy.fetch()
    assert (response.body, response.ending) == (tokens(0, 1, 2), end)
    assert (await proxy.requests())[0]["endedBy"] == "fault"


@pytest.mark.parametrize("how", ["abort", "reset"])
@pytest.mark.parametrize("rules", [[], [{"fault": "delay", "delayMs": 10}]])
async def test_an_upstream_that_dies_right_after_ten_events_loses_none(proxy, upstream, how, rules):
    async def reply(visit):
        visit.write(head() + b"".join(map(chunk, TEN)))
        visit.die(how)

    upstream.reply = reply
    await proxy.put(*rules)
    response = await proxy.fetch()
    assert (response.body, response.ending) == (b"".join(TEN), "abort")
    assert (await proxy.requests())[0]["endedBy"] == "error"


async def test_a_reset_is_no_clean_end_for_a_body_with_no_length(proxy, upstream):
    client = await raw.send(proxy.url)
    visit = await upstream.visits.get()
    visit.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n" + tokens(1))
    await (await client.read_head()).read_until(tokens(1))
    visit.die("reset")
    assert (await client.read_all()).ending == "abort"


async def test_bad_chunking_gives_what_came_before_then_an_abort(proxy, upstream):
    client, visit = await live(proxy, upstream)
    visit.write(chunk(tokens(1)) + b"zz\r\n")
    await client.read_all()
    assert (client.body, client.ending) == (tokens(1), "abort")


async def test_a_reset_waits_for_a_slow_reader(proxy, upstream):
    events = tokens(*range(10_000))
    upstream.streams(events, tokens(0))
    await proxy.put({"fault": "close", "onNth": 10_000, "end": "reset"})
    client = await proxy.open(receive_buffer=4096)
    await proxy.wait_for("sse:close")
    await client.read_all()
    assert (len(client.body), client.ending) == (len(events), "reset")


async def test_headers_go_out_before_any_event_and_none_is_added(proxy, upstream):
    client, _ = await live(proxy, upstream, "/", "Cache-Control: no-cache", "Connection: close")
    assert dict(client.headers) == {
        "Content-Type": "text/event-stream",
        "Cache-Control": "no-cache",
        "Transfer-Encoding": "chunked",
    }


async def test_a_fixtures_stream_gets_no_buffering_header(proxy):
    await proxy.put(fixtures=[{"events": [{"data": "a"}]}])
    headers = (await proxy.fetch()).headers
    assert (headers["Cache-Control"], headers.get("X-Accel-Buffering")) == ("no-cache", None)


async def test_a_scope_that_asks_for_no_transform_keeps_it_on_its_streams(proxy, upstream):
    async def cache_control(content_type="text/event-stream", **keys):
        upstream.reply = head(content_type, "Cache-Control: no-cache") + LAST_CHUNK
        return (await proxy.fetch(**keys)).headers["Cache-Control"]

    await proxy.ok("PUT", "/profile", {}, scope="a", noTransform="true")
    await proxy.put(scope="a")
    tag = {"X-Chaos-Scope": "a"}
    assert await cache_control(headers=tag) == "no-cache, no-transform"
    assert [await cache_control("text/html", headers=tag), await cache_control()] == [
        "no-cache"
    ] * 2


async def test_connection_close_is_sent_when_the_client_asks(proxy, upstream):
    upstream.streams(tokens(1))
    response = await proxy.fetch(headers={"Connection": "close"})
    assert response.headers["Connection"] == "close"


async def test_an_http_1_0_client_gets_the_stream_unchunked(proxy, upstream):
    upstream.streams(*TEN)
    response = await proxy.fetch(version="1.0")
    assert (response.status, response.body) == (200, b"".join(TEN))


async def test_the_connection_serves_another_request_after_a_clean_end(proxy, upstream):
    upstream.streams(tokens(1))
    client = await proxy.open()
    while await client.read_chunk():
        pass
    await client.send(b"GET /again HTTP/1.1\r\nHost: a\r\n\r\n")
    client.ending = None
    assert (await (await client.read_head()).read_all()).body == tokens(1, 1)


async def test_with_no_rule_half_a_record_goes_out_at_once(proxy, upstream):
    client, visit = await live(proxy, upstream)
    visit.send(b"data: ha")
    assert await client.read_chunk() == b"data: ha"


async def test_the_entry_can_be_read_before_the_wait_that_it_causes(proxy, upstream):
    upstream.streams(tokens(1, 2))
    await proxy.put({"fault": "delay", "delayMs": 600_000}, {"fault": "drop"})
    client = await proxy.open()
    await proxy.wait_for("sse:delay")
    client.close()
    await until(lambda: proxy.requests(open="false"))
    assert [entry["type"] for entry in await proxy.log()] == ["sse:delay"]


@pytest.mark.parametrize(
    "rule", [{"fault": "stall"}, {"fault": "delay", "delayMs": 600_000}, {"fault": "coalesce"}]
)
async def test_a_client_that_leaves_frees_its_upstream(proxy, upstream, rule):
    await proxy.put(rule)
    client, visit = await live(proxy, upstream)
    visit.send(tokens(1))
    await proxy.wait_for(f"sse:{rule['fault']}")
    client.close()
    await visit.closed_by_proxy()
    assert (await proxy.requests())[0]["endedBy"] == "client"


async def test_a_fault_that_ends_the_stream_cancels_the_upstream(proxy, upstream):
    await proxy.put({"fault": "close", "afterMs": 0})
    client, visit = await live(proxy, upstream)
    await visit.closed_by_proxy()
    assert (await client.read_all()).ending == "clean"


async def test_gzip_members_follow_one_another_and_damage_aborts(proxy, upstream):
    many = tokens(*range(20_000))
    packer = zlib.compressobj(wbits=31)
    damaged = packer.compress(tokens(7)) + packer.flush(zlib.Z_SYNC_FLUSH) + b"\xff" * 9
    body = chunk(gzip.compress(many) + damaged)
    upstream.reply = head("text/event-stream", "Content-Encoding: gzip") + body + LAST_CHUNK
    await proxy.put({"fault": "drop", "onNth": 1})
    response = await proxy.fetch()
    plain = zlib.decompressobj(31).decompress(response.body)
    assert (plain == many.removeprefix(tokens(0)) + tokens(7), response.ending) == (True, "abort")


async def test_a_line_of_a_megabyte_passes_through_rules(proxy, upstream):
    long = b"data: " + b"x" * (1 << 20) + b"\n\n"
    upstream.streams(tokens(1), long)
    await proxy.put({"fault": "drop", "eventType": "token"})
    assert (await proxy.fetch()).body == long


async def test_more_than_a_hundred_streams_are_open_at_once(proxy, upstream):
    async def reply(visit):
        visit.write(head() + chunk(tokens(1)))
        await visit.closed_by_proxy()

    upstream.reply = reply
    clients = await asyncio.gather(*(proxy.open() for _ in range(150)))
    assert {await client.read_chunk() for client in clients} == {tokens(1)}


async def test_no_timeout_limits_a_streams_life(proxy, upstream, monkeypatch):
    client, visit = await live(proxy, upstream)
    loop = asyncio.get_running_loop()
    clock = loop.time
    monkeypatch.setattr(loop, "time", lambda: clock() + 86_400)
    assert (await proxy.requests())[0]["open"]
    visit.send(tokens(1))
    await client.read_until(tokens(1))


@pytest.mark.parametrize(
    ("content_type", "target", "sent", "got"),
    [
        ("application/x-ndjson", "/", b'{"a":1}\n{"a":2}\n', b'{"a":2}\n'),
        ("application/json", "/m:streamGenerateContent", b'[{"a":1},{"a":2}]', b'[{"a":2}]'),
        ("application/json", "/named", b"[1,2]", b"[2]"),
        ("application/json", "/other", b"[1,2]", b"[1,2]"),
    ],
)
async def test_what_counts_as_a_stream(proxy, upstream, content_type, target, sent, got):
    upstream.streams(sent, content_type=content_type)
    framings = [{"urlPattern": "/named", "framing": "json-array"}]
    await proxy.put({"fault": "drop", "onNth": 1}, framings=framings)
    assert (await proxy.fetch(target)).body == got


async def test_fifty_scopes_at_once_get_what_each_gets_alone(proxy, upstream):
    async def reply(visit):
        visit.write(head())
        for number in range(40):
            visit.send(f"id: {number}\nevent: token\ndata: é{number}\n\n".encode())
            await asyncio.sleep(0)
        visit.write(LAST_CHUNK)

    async def one_test(number):
        scope = f"test-{number}"
        await proxy.put(
            {"fault": "drop", "probability": 0.2},
            {"fault": "delay", "delayMs": 2, "jitterMs": 2, "probability": 0.3},
            {"fault": "split", "at": "random", "gapMs": 0, "probability": 0.3},
            {"fault": "truncate", "at": "random", "probability": 0.02, "limit": 1},
            scope=scope,
            seed=number,
        )
        bodies = [(await proxy.fetch(f"/__chaos/s/{scope}/")).body for _ in range(2)]
        log = [entry | {"timestamp": 0} for entry in await proxy.log(scope=scope)]
        await proxy.ok("POST", "/reset", scope=scope)
        return bodies, log

    upstream.reply = reply
    together = await asyncio.gather(*map(one_test, range(50)))
    assert together == [await one_test(number) for number in range(50)]
    assert len({bodies[0] for bodies, _ in together}) > 45
    assert await proxy.log() == []
