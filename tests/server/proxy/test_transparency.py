"""With no fault, the proxy changes nothing that it does not say it does."""

import asyncio
import gzip
import json
import socket
import ssl

import aiohttp
import pytest
import trustme
from aiohttp import web

from tests.support import raw
from tests.support.driver import until
from tests.support.offline import tokens
from tests.support.upstream import LAST_CHUNK, ScriptedUpstream, chunk, head, whole


def message(response):
    return json.loads(response.body)["error"]["message"]


@pytest.mark.parametrize("target", ["/a%3A?b=x%2Fy", "/a/../b//c?", "//x.test/%zz?+&&=", "/%C3%A9"])
async def test_the_url_keeps_its_exact_escaping(proxy, upstream, target):
    upstream.reply = whole()
    await proxy.fetch(target)
    assert upstream.seen[0].target == target


async def test_only_the_hops_own_headers_are_removed(proxy, upstream):
    upstream.reply = whole(b"ok", "Set-Cookie: a=1", "Set-Cookie: b=2", "X-Latin: caf\xe9")
    sent = [("Host", "app.test:1"), ("X-A", "1"), ("x-a", "2"), ("Cookie", 'q="a b";r')]
    hops = [("Connection", "X-Hop"), ("X-Hop", "1"), ("X-Chaos-Scope", "default")]
    response = await proxy.fetch(headers=sent + hops)
    assert list(upstream.seen[0].headers.items()) == [
        ("Host", "app.test:1"),
        ("X-A", "1"),
        ("x-a", "2"),
        ("Cookie", 'q="a b";r'),
    ]
    assert list(response.headers.items()) == [
        ("Set-Cookie", "a=1"),
        ("Set-Cookie", "b=2"),
        ("X-Latin", "caf\xe9"),
        ("Content-Length", "2"),
    ]


async def test_a_request_header_that_is_not_utf_8_reaches_the_upstream(proxy, upstream):
    upstream.reply = whole()
    await proxy.fetch(headers={"X-Name": "caf\xe9"})
    assert upstream.seen[0].headers["X-Name"] == "caf\xe9"


async def test_preserve_host(start_proxy, upstream):
    upstream.reply = whole()
    await (await start_proxy(upstream.url, preserve_host=True)).fetch(headers={"Host": "localhost"})
    assert upstream.seen[0].headers["Host"] == "localhost"


async def test_one_callers_cookies_never_reach_the_next(start_proxy, upstream):
    upstream.reply = whole(b"", "Set-Cookie: session=mine")
    proxy = await start_proxy(f"http://localhost:{upstream.port}")
    await proxy.fetch()
    await proxy.fetch()
    assert [visit.headers.get("Cookie") for visit in upstream.seen] == [None, None]


async def test_large_headers_pass_both_ways(proxy, upstream):
    upstream.reply = whole(b"", "X-Big: " + "b" * 60_000)
    response = await proxy.fetch("/" + "u" * 20_000, headers={"X-Big": "a" * 60_000})
    assert (len(upstream.seen[0].headers["X-Big"]), len(response.headers["X-Big"])) == (60_000,) * 2
    kept = await proxy.ok("GET", "/requests/1")
    assert (len(kept["url"]), len(kept["headers"]["x-big"])) == (8192, 8192)


async def test_encoded_bodies_pass_as_they_are(proxy, upstream):
    packed = gzip.compress(b"hello")
    upstream.reply = whole(packed, "Content-Encoding: gzip")
    headers = {"Content-Encoding": "gzip", "Accept-Encoding": "br, gzip;q=0.8, zstd"}
    response = await proxy.fetch(method="POST", headers=headers, body=packed)
    [visit] = upstream.seen
    assert (visit.received, response.body) == (packed, packed)
    assert (visit.headers["Accept-Encoding"], "Content-Type" in visit.headers) == (
        "br, gzip;q=0.8, zstd",
        False,
    )


@pytest.mark.parametrize("method", ["PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND", "GET"])
async def test_any_method_with_a_large_body(proxy, upstream, method):
    upstream.reply = whole()
    body = bytes(range(256)) * 20_000
    await proxy.fetch(method=method, body=body)
    assert (upstream.seen[0].method, upstream.seen[0].received == body) == (method, True)


async def test_head_keeps_its_length_and_has_no_body(proxy, upstream):
    upstream.reply = (
        b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: 9\r\n\r\n"
    )
    client = await proxy.open(method="HEAD")
    assert client.headers["Content-Length"] == "9"
    assert (await until(lambda: proxy.requests(open="false")))[0]["stream"] is False


async def test_bodies_stream_both_ways(proxy, upstream):
    headers = {"Transfer-Encoding": "chunked", "Expect": "100-continue"}
    client = await proxy.open(method="POST", headers=headers)
    assert client.status == 100
    await client.send(chunk(b"one"))
    visit = await upstream.visits.get()
    await visit.reader.readuntil(b"one")
    visit.write(head("text/plain") + chunk(b"first"))
    assert await (await client.read_head()).read_chunk() == b"first"
    await client.send(chunk(b"two") + LAST_CHUNK)
    await visit.reader.readuntil(b"two")


async def test_a_client_that_leaves_during_an_unread_upload_is_noticed(proxy, upstream):
    await proxy.put({"fault": "hang"})
    headers = {"Content-Length": str(100 << 20)}
    client = await raw.send(proxy.url, method="POST", headers=headers, body=bytes(20 << 20))
    client.close()
    assert (await until(lambda: proxy.requests(open="false")))[0]["endedBy"] == "client"


async def test_a_body_cut_short_is_cut_short_for_the_client(proxy, upstream):
    async def reply(visit):
        visit.write(whole(b"0123456789")[:-5])
        visit.die()

    upstream.reply = reply
    response = await proxy.fetch()
    assert (bytes(response.buffer), response.ending) == (b"01234", "abort")


@pytest.mark.parametrize("method", ["GET", "DELETE"])
async def test_a_request_is_never_sent_twice(proxy, upstream, method):
    async def hang_up(visit):
        visit.die()

    upstream.reply = whole()
    await proxy.fetch()
    upstream.reply = hang_up
    response = await proxy.fetch(method=method)
    assert (response.status, len(upstream.seen)) == (502, 2)


async def test_the_longest_prefix_wins_and_stays_in_the_path(start_proxy, upstream):
    upstream.reply = whole()
    proxy = await start_proxy(f"/api={upstream.url}/1", upstream.url, f"/api/v2/={upstream.url}/2")
    for target in ("/api/x", "/api/v2/x", "/apiary", "/api"):
        await proxy.fetch(target)
    assert [v.target for v in upstream.seen] == ["/1/api/x", "/2/api/v2/x", "/apiary", "/1/api"]


async def test_no_request_makes_the_proxy_call_another_host(proxy, upstream):
    upstream.reply = whole()
    other = await ScriptedUpstream().start()
    await proxy.fetch(f"{other.url}/x", headers={"Host": f"127.0.0.1:{other.port}"})
    await other.stop()
    assert ([visit.target for visit in upstream.seen], other.seen) == (["/x"], [])


async def test_an_upstream_that_is_down_is_a_502_that_a_page_can_read(start_proxy):
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unlistened.getsockname()[1]}"
        proxy = await start_proxy(url)
        origin = {"Origin": "http://app.test"}
        response = await proxy.fetch("/?key=hush", headers=origin)
        asking = origin | {"Access-Control-Request-Method": "POST"}
        preflight = await proxy.fetch(method="OPTIONS", headers=asking)
    assert (response.status, preflight.status) == (502, 204)
    assert f"{url} cannot be reached: connection refused" in message(response)
    assert b"hush" not in response.body
    assert response.headers["Access-Control-Allow-Origin"] == "http://app.test"


async def test_https_upstreams(start_proxy, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    secure = await ScriptedUpstream().start(context)
    events = [tokens(number) for number in range(30_000)]

    async def reply(visit):
        visit.write(head() + b"".join(map(chunk, events)) + LAST_CHUNK)
        visit.die()

    secure.reply = reply
    assert "--ca-file" in message(await (await start_proxy(secure.url)).fetch())
    for keys in ({"ca_file": ca_file}, {"insecure": True}):
        response = await (await start_proxy(secure.url, **keys)).fetch()
        assert (response.body == b"".join(events), response.ending) == (True, "clean")
    await secure.stop()


async def test_websockets_pass_with_their_protocol_size_and_close_code(start_proxy, aiohttp_server):
    closed = asyncio.Queue()

    async def echo(request):
        ws = web.WebSocketResponse(protocols=["chat"], max_msg_size=0)
        await ws.prepare(request)
        await ws.send_str("hello")
        async for received in ws:
            await (ws.close(code=4001) if received.data == "bye" else ws.send_bytes(received.data))
        closed.put_nowait(ws.close_code)
        return ws

    app = web.Application()
    app.router.add_get("/ws", echo)
    proxy = await start_proxy(str((await aiohttp_server(app)).make_url("")))
    big = bytes(range(256)) * 24_000
    async with aiohttp.ClientSession() as session:
        async with session.ws_connect(f"{proxy.url}/ws", protocols=["chat"], max_msg_size=0) as ws:
            assert (ws.protocol, await ws.receive_str()) == ("chat", "hello")
            await ws.send_bytes(big)
            assert await ws.receive_bytes() == big
            await ws.close(code=4002)
        assert await closed.get() == 4002
        async with session.ws_connect(f"{proxy.url}/ws", compress=15) as ws:
            await ws.send_str("bye")
            assert [received.data async for received in ws] == ["hello"]
            assert ws.close_code == 4001
        with pytest.raises(aiohttp.WSServerHandshakeError, match="404"):
            await session.ws_connect(f"{proxy.url}/nothing")
    assert len(await until(lambda: proxy.requests(open="false"))) >= 2


async def test_an_answer_declared_no_stream_meets_no_rule_on_events(proxy, upstream):
    upstream.reply = whole(tokens(1, 2), "Content-Type: text/event-stream")
    drop = {"fault": "drop", "onNth": 1}
    await proxy.put(drop, framings=[{"urlPattern": "/as-is", "framing": "none"}])
    as_is, stream = [await proxy.fetch(target) for target in ("/as-is", "/other")]
    assert (as_is.body, list(as_is.headers)) == (tokens(1, 2), ["Content-Type", "Content-Length"])
    assert stream.body == tokens(2)


async def test_a_client_that_takes_trailers_says_so_to_the_upstream(proxy, upstream):
    upstream.reply = whole()
    await proxy.fetch(headers={"Connection": "TE", "TE": "gzip, trailers"})
    assert upstream.seen[0].headers["TE"] == "trailers"


@pytest.mark.parametrize("scheme", ["http", "h2c"])
@pytest.mark.parametrize("line", ["X-A: a\rInjected: 1", "X-A: a\0b", "X-A : 1", "X A: 1", ": 1"])
async def test_a_malformed_header_adds_no_line_and_leaves_no_client_waiting(
    proxy, upstream, scheme, line
):
    upstream.reply = whole(b"ok", line)
    response = await raw.fetch(raw.over(scheme, proxy.url))
    assert (response.status in (200, 502), response.ending) == (True, "clean")
    assert not set("".join([*response.headers, *response.headers.values()])) & set("\r\n\0")
