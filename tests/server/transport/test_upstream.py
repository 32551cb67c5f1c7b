"""The upstream's connections: which are used again, and whose certificates are trusted."""

import asyncio
import ssl

import pytest
import trustme

from tests.support import raw
from tests.support.driver import until
from tests.support.upstream import LAST_CHUNK, ScriptedUpstream, chunk, head, whole


async def ask(client, method="GET"):
    """One more request on the client's open connection, for an answer with no body."""
    await client.send(f"{method} / HTTP/1.1\r\nHost: a\r\nContent-Length: 0\r\n\r\n".encode())
    client.status = 0
    return (await client.read_head()).status


def connections(upstream):
    return len({visit.writer for visit in upstream.seen})


async def test_a_clients_gets_share_a_connection_that_no_post_or_other_client_uses(proxy, upstream):
    upstream.reply = whole(b"")
    client, other = await raw.connect(proxy.url), await raw.connect(proxy.url)
    assert ([await ask(client) for _ in range(3)], connections(upstream)) == ([200] * 3, 1)
    assert (await ask(other), connections(upstream)) == (200, 2)
    assert (await ask(client, "POST"), connections(upstream)) == (200, 3)
    await until(lambda: all(visit.writer.is_closing() for visit in upstream.seen))
    client.close()
    other.close()


@pytest.mark.parametrize(
    "answer",
    [whole(b"", "Connection: close"), whole(b"").replace(b"1.1", b"1.0"), whole(b"") + whole(b"")],
    ids=["close", "HTTP/1.0", "surplus"],
)
async def test_a_connection_that_may_be_spoilt_is_not_used_again(proxy, upstream, answer):
    upstream.reply = answer
    client = await raw.connect(proxy.url)
    assert ([await ask(client), await ask(client)], connections(upstream)) == ([200, 200], 2)
    client.close()


@pytest.mark.parametrize("how", ["abort", "reset"])
async def test_a_kept_connection_that_dies_is_shown_to_the_client_and_not_retried(
    proxy, upstream, how
):
    async def hang_up(visit):
        visit.die(how)

    upstream.reply = whole(b"")
    client = await raw.connect(proxy.url)
    await ask(client)
    upstream.reply = hang_up
    assert (await ask(client), client.ending, len(upstream.seen)) == (0, "abort", 2)
    assert "without an answer" in (await proxy.requests())[1]["error"]
    client.close()


async def test_over_http2_that_client_is_told_that_it_may_ask_again(proxy, upstream):
    async def hang_up(visit):
        visit.die()

    upstream.reply = whole(b"")
    client = await raw.connect_http2(raw.over("h2c", proxy.url))
    await client.fetch()
    upstream.reply = hang_up
    assert ((await client.fetch()).code, len(upstream.seen)) == ("REFUSED_STREAM", 2)
    client.wire.close()


@pytest.mark.parametrize("scheme", ["http", "h2c"])
@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("Content-Length: 99", {}),
        ("X-A : 1", {"x-a": "1"}),
        ("Two Words: 1", {}),
        (": 1", {}),
        ("no colon", {}),
    ],
)
async def test_a_head_that_browsers_accept_is_mended(proxy, upstream, scheme, line, kept):
    upstream.reply = head("text/plain", line) + chunk(b"ok") + LAST_CHUNK
    response = await raw.fetch(raw.over(scheme, proxy.url))
    response.headers.popall("Transfer-Encoding", None)
    assert (response.status, response.body, response.ending) == (200, b"ok", "clean")
    seen = {name.lower(): value for name, value in response.headers.items()}
    assert seen == {"content-type": "text/plain", **kept}


@pytest.mark.parametrize(
    "answer",
    [
        whole().replace(b"HTTP/1.1 ", b"HTTP/1.1  "),
        whole().replace(b"HTTP/1.1 200 OK", b"HTTP/2 200"),
        whole().replace(b"HTTP/1.1", b"http/1.1"),
        whole(b"ok", "Transfer-Encoding: identity"),
        whole(b"ok", "Transfer-Encoding:"),
        head("text/plain").replace(b"chunked", b"chunked\t") + chunk(b"ok") + LAST_CHUNK,
        head("text/plain").replace(b"chunked", b"chunked, identity") + chunk(b"ok") + LAST_CHUNK,
    ],
)
async def test_a_loose_version_or_coding_that_curl_accepts_is_read(proxy, upstream, answer):
    upstream.reply = answer
    response = await proxy.fetch()
    assert (response.status, response.body, response.ending) == (200, b"ok", "clean")


async def test_a_204_has_no_length_over_http2(proxy, upstream):
    upstream.reply = whole(b"null", status="204 No Content")[:-4]
    response = await raw.fetch(raw.over("h2c", proxy.url))
    assert (response.status, dict(response.headers), response.ending) == (204, {}, "clean")


@pytest.mark.parametrize(
    ("opening", "status"),
    [
        (b"HTTP/1.1 200 OK\r\nX: ", 502),
        (head() + chunk(b"data: 1\n\n") + b"0\r\nX: ", 200),
        (head() + b"1;", 200),
    ],
    ids=["head", "trailer", "chunk extension"],
)
async def test_framing_without_end_is_cut_off(proxy, upstream, opening, status):
    upstream.reply = opening + b"x" * (2 << 20)
    response = await proxy.fetch()
    assert (response.status, response.ending) == (status, "abort" if status == 200 else "clean")


async def test_https_upstreams_are_checked_against_the_systems_certificates(
    start_proxy, tmp_path, monkeypatch
):
    authority, other = trustme.CA(), trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    secure = await ScriptedUpstream().start(context)
    secure.reply = head() + LAST_CHUNK
    monkeypatch.setenv("SSL_CERT_FILE", str(system := tmp_path / "system.pem"))
    statuses = []
    for trusted, host in ((authority, "127.0.0.1"), (other, "127.0.0.1"), (authority, "localhost")):
        trusted.cert_pem.write_to_path(system)
        proxy = await start_proxy(f"https://{host}:{secure.port}")
        statuses.append((await proxy.fetch()).status)
    await secure.stop()
    assert statuses == [200, 502, 502]


async def test_https_to_an_upstream_that_speaks_plain_http(start_proxy):
    def answer(reader, writer):
        writer.write(whole(status="400 Bad Request"))
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        proxy = await start_proxy(f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        assert b"does it speak plain http?" in (await proxy.fetch()).body
