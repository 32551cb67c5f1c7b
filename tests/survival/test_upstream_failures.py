"""An upstream that is down, slow, restarting or talking nonsense costs one request, and no more."""

import asyncio
import gzip
import json
import socket
import ssl
import zlib

import pytest
import trustme

from tests.support import raw
from tests.support.driver import until
from tests.support.upstream import LAST_CHUNK, chunk, head, whole
from tests.survival.rig import EVENT, KIB, MIB, Flood

GZIP_HEAD = head("text/event-stream", "Content-Encoding: gzip")


def cause_of(response):
    assert response.status == 502
    return json.loads(response.body)["error"]["message"]


def flushed_gzip(data):
    deflater = zlib.compressobj(wbits=31)
    return deflater.compress(data) + deflater.flush(zlib.Z_FULL_FLUSH)


async def opened_by_hand(proxy, upstream, opening):
    """A stream whose client has had `EVENT`, and the upstream's end of it."""
    response = await raw.send(proxy.url)
    visit = await upstream.visits.get()
    visit.write(opening)
    await (await response.read_head()).read_until(EVENT)
    return response, visit


async def test_an_upstream_that_is_down_then_up_then_restarted(start_proxy):
    async def answer(reader, writer):
        connections.append(writer)
        await reader.readuntil(b"\r\n\r\n")
        writer.write(head() + chunk(EVENT))

    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    proxy = await start_proxy(f"http://127.0.0.1:{port}")
    for _ in range(3):
        assert f"{port} cannot be reached: connection refused" in cause_of(await proxy.fetch())
        connections = []
        server = await asyncio.start_server(answer, "127.0.0.1", port)
        response = await (await proxy.open()).read_until(EVENT)
        server.close()
        connections[0].close()
        assert (await response.read_all()).ending == "abort"
    assert {request["endedBy"] for request in await proxy.requests()} == {"error"}


async def test_a_slow_answer_is_waited_for_and_holds_up_no_other(proxy, upstream):
    slow = await raw.send(proxy.url)
    visit = await upstream.visits.get()
    upstream.streams(EVENT)
    for byte in head():
        visit.write(bytes([byte]))
        assert (await proxy.fetch()).body == EVENT
    visit.write(chunk(EVENT) + LAST_CHUNK)
    await (await slow.read_head()).read_all()
    assert (slow.body, slow.ending) == (EVENT, "clean")


async def test_a_client_that_gives_up_on_a_slow_answer_frees_the_upstream(proxy, upstream):
    response = await raw.send(proxy.url)
    visit = await upstream.visits.get()
    response.close()
    await visit.closed_by_proxy()
    assert (await proxy.requests())[0]["endedBy"] == "client"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (b"", "closed the connection without an answer"),
        (b"HTTP/1.1 200 OK\r\nContent-Ty", "closed the connection without an answer"),
        (b"SSH-2.0-OpenSSH_9.2\r\n", "not valid HTTP"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n", "not valid HTTP"),
        (whole(b"", "Content-Length: 1"), "not valid HTTP"),
        (whole(b"", "X: " + "x" * 300 * KIB), "not valid HTTP"),
        (whole(b"", *["X: x"] * 2000), "not valid HTTP"),
    ],
    ids=["none", "half", "not HTTP", "bad length", "two lengths", "long header", "many headers"],
)
async def test_a_bad_head_is_a_502_that_says_so(proxy, upstream, answer, cause):
    async def reply(visit):
        visit.write(answer)
        visit.die()

    upstream.reply = reply
    assert cause in cause_of(await proxy.fetch())
    upstream.streams(EVENT)
    assert (await proxy.fetch()).body == EVENT


@pytest.mark.parametrize("content_type", ["text/event-stream", "text/plain"])
@pytest.mark.parametrize(
    "damage", [b"zz\r\n", b"-1\r\n", b"f" * 17 + b"\r\n", b"\r\n", b"0\r\nno colon\r\n\r\n"]
)
async def test_bad_chunking_is_an_abort_after_all_that_was_good(
    proxy, upstream, content_type, damage
):
    response, visit = await opened_by_hand(proxy, upstream, head(content_type) + chunk(EVENT))
    visit.write(chunk(EVENT) + damage)
    await response.read_all()
    assert (response.body, response.ending) == (EVENT * 2, "abort")
    await visit.closed_by_proxy()


async def test_bad_chunking_that_comes_with_the_head(proxy, upstream):
    upstream.reply = head() + chunk(EVENT) + b"zz\r\n"
    response = await proxy.fetch()
    assert (response.status, response.body, response.ending) == (200, EVENT, "abort")


@pytest.mark.parametrize("ending", [b"", b"zz\r\n"], ids=["dies", "bad chunking"])
async def test_all_that_came_before_a_failure_reaches_a_client_that_is_far_behind(
    proxy, upstream, ending
):
    await proxy.put({"fault": "stall", "onNth": 2})
    response, visit = await opened_by_hand(proxy, upstream, head() + chunk(EVENT))
    events = 5 * MIB // len(EVENT)
    visit.write(chunk(EVENT) * events + ending)
    visit.die()
    await proxy.ok("POST", "/release", waitMs=30_000)
    await response.read_all()
    assert (response.body.count(EVENT), response.ending) == (events + 1, "abort")


@pytest.mark.parametrize(
    "rest",
    [b"\xff" * 20, b"\x03\x00" + bytes(8), gzip.compress(b"")[-10:-8] + b"checksum"],
    ids=["bad block", "bad length", "bad checksum"],
)
async def test_bad_gzip_is_an_abort_after_all_that_was_good(proxy, upstream, rest):
    upstream.reply = GZIP_HEAD + chunk(flushed_gzip(EVENT * 500) + rest) + LAST_CHUNK
    await proxy.put({"fault": "drop", "onNth": 1})
    response = await proxy.fetch()
    plain = zlib.decompressobj(31).decompress(response.body)
    assert (plain, response.ending) == (EVENT * 499, "abort")


async def test_plain_bytes_that_claim_to_be_gzip_are_an_abort(proxy, upstream):
    upstream.reply = GZIP_HEAD + chunk(EVENT) + LAST_CHUNK
    response = await proxy.fetch()
    assert (response.body, response.ending) == (EVENT, "abort")


async def test_bad_chunking_in_a_control_call_is_a_400(proxy):
    headers = {"Transfer-Encoding": "chunked", "Expect": "100-continue"}
    response = await raw.open_stream(proxy.url, "/__chaos/profile", method="PUT", headers=headers)
    assert response.status == 100
    await response.send(chunk(b"seed: 1") + b"zz\r\n")
    async with asyncio.timeout(10):
        assert (await response.read_head()).status == 400
    response.close()


async def test_a_bad_upload_is_never_passed_off_as_whole(proxy, upstream):
    chunked = {"Transfer-Encoding": "chunked"}
    response = await raw.send(proxy.url, method="POST", headers=chunked, body=chunk(b"good"))
    visit = await upstream.visits.get()
    await visit.reader.readuntil(b"good\r\n")
    await response.send(b"zz\r\n")
    async with asyncio.timeout(10):
        assert await visit.reader.read() == b""
    assert (await response.read_head()).status == 400
    response.close()


@pytest.mark.parametrize("answers", [False, True], ids=["before the answer", "in the stream"])
async def test_a_tls_upstream_that_never_says_goodbye_is_let_go(capped, answers):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)

    def accept():
        peer = context.wrap_socket(server.accept()[0], server_side=True)
        peer.recv(KIB)
        return peer

    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        proxy = capped("--upstream", f"https://127.0.0.1:{server.getsockname()[1]}", "--insecure")
        idle = proxy.descriptors
        response = await raw.send(proxy.url)
        with await asyncio.to_thread(accept) as peer:
            if answers:
                peer.sendall(head() + chunk(EVENT))
                await (await response.read_head()).read_until(EVENT)
            response.close()
            async with asyncio.timeout(15):  # TLS would wait for 30 s
                await until(lambda: proxy.descriptors == idle)


async def test_a_websocket_that_floods_a_client_that_does_not_read(capped, upstream):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
    opening = b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
    upstream.reply = flood = Flood(opening=opening)
    proxy = capped("--upstream", upstream.url)
    idle = await proxy.census()
    response = await proxy.open(headers=upgrade)
    await response.send(bytes(MIB))
    await flood.is_held_back(proxy)
    assert proxy.growth_mib < 16
    response.close()
    await proxy.returns_to(idle)
