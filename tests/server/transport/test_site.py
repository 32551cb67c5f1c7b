"""One port speaks every protocol, and what works in one works in each."""

import asyncio
import json
import subprocess
import sys

import aiohttp
import pytest
from aiohttp import web

from sse_chaos.server.transport import client_socket
from tests.support import raw
from tests.support.driver import Driver, until
from tests.support.upstream import LAST_CHUNK, chunk, head, whole

EVENT = b"data: 1\n\n"


async def test_the_control_api_and_the_inspector(url):
    control = Driver(url)
    await control.put({"fault": "drop"}, scope="mine")
    assert len((await control.ok("GET", "/profile", scope="mine"))["rules"]) == 1
    page = await raw.fetch(url, "/__chaos/")
    assert (page.status, b"<html" in page.body) == (200, True)


@pytest.mark.parametrize("scheme", raw.SCHEMES)
async def test_the_control_port_and_a_scopes_own_port(start_proxy, upstream, scheme):
    upstream.streams(EVENT)
    proxy = await start_proxy(upstream.url, control_port=0)
    control = Driver(raw.over(scheme, proxy.control_url))
    await control.put({"fault": "duplicate"}, scope="mine")
    origin = (await control.ok("POST", "/origin", scope="mine"))["origin"]
    assert (await raw.fetch(raw.over(scheme, origin))).body == EVENT * 2


async def test_the_upstream_and_the_requests_learn_the_scheme_and_the_protocol(
    proxy, upstream, url
):
    upstream.reply = whole(b"", f"Location: {upstream.url}/next", status="302 Found")
    response = await raw.fetch(url)
    scheme = "https" if url.startswith(("https:", "h2:")) else "http"
    assert upstream.seen[0].headers.get("X-Forwarded-Proto", "http") == scheme
    assert response.headers["Location"] == raw.over(scheme, proxy.url) + "/next"
    [row] = await proxy.requests()
    assert row["protocol"] == ("HTTP/2" if url.startswith("h2") else "HTTP/1.1")


async def test_header_bytes_are_kept_both_ways(upstream, url):
    upstream.reply = whole(b"", "X-Name: caf\xe9", "Set-Cookie: a=1", "Set-Cookie: b=2")
    response = await raw.fetch(url, "/a%2F?b", headers={"X-Name": "caf\xe9"})
    assert (upstream.seen[0].target, upstream.seen[0].headers["X-Name"]) == ("/a%2F?b", "caf\xe9")
    assert response.headers["X-Name"] == "caf\xe9"
    assert response.headers.getall("Set-Cookie") == ["a=1", "b=2"]


async def test_large_bodies_pass_both_ways(upstream, url):
    body = bytes(range(256)) * 8_000
    upstream.reply = whole(body)
    response = await raw.fetch(url, method="POST", body=body)
    assert (upstream.seen[0].received == body, response.body == body) == (True, True)


async def test_a_head_request_gets_the_length_and_no_body(upstream, url):
    upstream.reply = whole(b"12345")[:-5]
    closing = {} if url.startswith("h2") else {"Connection": "close"}
    response = await raw.open_stream(url, method="HEAD", headers=closing)
    assert response.headers.pop("Content-Length") == "5"
    assert (await response.read_all()).body == b""


async def test_a_split_arrives_in_its_pieces(proxy, upstream, url):
    upstream.streams(EVENT)
    await proxy.put({"fault": "split", "at": 3, "gapMs": 0})
    assert (await raw.fetch(url)).chunks == [EVENT[:3], EVENT[3:]]


async def test_a_client_that_leaves_takes_the_upstreams_connection_with_it(proxy, upstream, url):
    response = await raw.send(url)
    visit = await upstream.visits.get()
    response.close()
    await visit.closed_by_proxy()
    assert (await until(lambda: proxy.requests(open="false")))[0]["endedBy"] == "client"


async def test_a_client_that_does_not_read_makes_the_upstream_wait(upstream, url):
    response = await raw.send(url, receive_buffer=4096)
    visit = await upstream.visits.get()
    visit.write(head("application/octet-stream"))
    piece, sent = bytes(1 << 16), 0
    while visit.writer.transport.get_write_buffer_size() < 1 << 20:
        assert sent < 64 << 20
        visit.send(piece)
        sent += len(piece)
        await asyncio.sleep(0)
    visit.write(LAST_CHUNK)
    await (await response.read_head()).read_all()
    assert (len(response.body), response.ending) == (sent, "clean")


@pytest.mark.parametrize(
    ("end", "seen"),
    [("abort", "abort"), ("reset", "reset"), ("disconnect", "reset"), ("goaway", "abort")],
)
async def test_a_failure_on_http1_has_no_goodbye_in_tls(proxy, upstream, http1_url, end, seen):
    upstream.streams(EVENT, EVENT)
    await proxy.put({"fault": "close", "onNth": 2, "end": end})
    response = await raw.fetch(http1_url)
    assert (response.body[:9], response.ending, response.close_notify) == (EVENT, seen, False)


async def test_a_body_that_ends_with_its_connection_ends_with_tlss_goodbye(proxy, upstream):
    upstream.reply = head() + chunk(EVENT) + LAST_CHUNK
    response = await raw.fetch(raw.over("https", proxy.url), version="1.0")
    assert (response.body, response.close_notify) == (EVENT, True)


async def test_a_websocket_over_tls(start_proxy, aiohttp_server):
    async def echo(request):
        ws = web.WebSocketResponse(max_msg_size=0)
        await ws.prepare(request)
        await ws.send_bytes(await ws.receive_bytes())
        await ws.close(code=4001)
        return ws

    app = web.Application()
    app.router.add_get("/", echo)
    proxy = await start_proxy(str((await aiohttp_server(app)).make_url("")))
    big = bytes(range(256)) * 8_000
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect(raw.over("wss", proxy.url), ssl=False) as ws,
    ):
        await ws.send_bytes(big)
        assert ([received.data async for received in ws], ws.close_code) == ([big], 4001)


@pytest.mark.parametrize("scheme", raw.SCHEMES)
async def test_first_bytes_that_come_one_at_a_time(proxy, upstream, monkeypatch, scheme):
    receive = client_socket.ClientSocket.data_received

    def one_at_a_time(client, data):
        for place in range(len(data)):
            receive(client, data[place : place + 1])

    monkeypatch.setattr(client_socket.ClientSocket, "data_received", one_at_a_time)
    upstream.reply = whole()
    response = await raw.fetch(raw.over(scheme, proxy.url), method="PROPFIND", body=b"hello")
    assert (response.body, upstream.seen[0].received) == (b"ok", b"hello")


async def test_no_http2(start_proxy):
    proxy = await start_proxy(http2=False)
    secure = await (await raw.connect(proxy.url)).start_tls(alpn=["h2", "http/1.1"])
    assert secure.tls.selected_alpn_protocol() == "http/1.1"
    secure.close()
    plain = await raw.connect(proxy.url)
    await plain.send(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
    assert (await (await plain.read_head()).read_all()).status == 400


@pytest.mark.parametrize("said", [b"", b"PRI *", b"\x16\x03\x01", b"GET / HTTP/1.1\r\nHost"])
async def test_a_client_that_says_too_little_is_dropped(proxy, monkeypatch, said):
    monkeypatch.setattr(client_socket, "SILENT_SECONDS", 0.05)
    client = await raw.connect(proxy.url)
    await client.send(said)
    assert (await client.read_all()).ending in ("abort", "reset")


async def test_a_client_that_has_asked_may_be_silent(upstream, url, monkeypatch):
    await raw.fetch(url, "/__chaos/health")  # so that the imports are done
    monkeypatch.setattr(client_socket, "SILENT_SECONDS", 0.2)
    response = await raw.send(url)
    visit = await upstream.visits.get()
    await (await raw.connect(raw.over("http", url))).read_all()  # its time ran out later
    visit.write(whole())
    assert (await (await response.read_head()).read_all()).body == b"ok"


async def test_the_command_serves_each_protocol_with_no_warning(serve, upstream):
    """It runs on uvloop, and the other tests on asyncio's own loop."""
    upstream.streams(EVENT, EVENT)
    proxy = serve("--upstream", upstream.url)
    await proxy.put({"fault": "close", "onNth": 2, "end": "reset"})
    for scheme in raw.SCHEMES:
        response = await raw.fetch(raw.over(scheme, proxy.url))
        assert (response.body[:9], response.ending) == (EVENT, "reset")
    proxy.inside.terminate()
    assert proxy.inside.wait() == 0
    lines = [json.loads(line) for line in proxy.stderr_path.read_text().splitlines()]
    assert [line.get("type") for line in lines] == ["sse:close"] * 4


def test_h2_and_cryptography_are_not_imported_until_needed():
    code = (
        "import sys; from sse_chaos.server import Proxy, Settings; Proxy(Settings());"
        "print([name for name in ('h2', 'cryptography') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
