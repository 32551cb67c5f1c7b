"""HTTP/1.1 from clients: bad requests, limits, and requests that ask to leave HTTP."""

import pytest

from sse_chaos.server.transport.messages import MAX_HEADER, MAX_HEADERS
from tests.support import raw
from tests.support.upstream import LAST_CHUNK, chunk, whole

CHUNKED = {"Transfer-Encoding": "chunked"}
H2C = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
WEBSOCKET = {"Connection": "Upgrade", "Upgrade": "websocket"}
NEXT = b"GET /next HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"


@pytest.fixture(autouse=True)
def nothing_is_logged(caplog):
    yield
    assert caplog.get_records("call") == []


@pytest.mark.parametrize("more", [{}, H2C], ids=["plain", "offers h2c"])
async def test_bad_chunking_in_a_later_read_is_a_400(upstream, http1_url, more):
    client = await raw.send(http1_url, method="POST", headers=CHUNKED | more, body=chunk(b"one"))
    visit = await upstream.visits.get()
    await client.send(b"zz\r\n")
    assert (await (await client.read_head()).read_all()).status == 400
    assert not (await visit.reader.read()).endswith(LAST_CHUNK)


@pytest.mark.parametrize(
    ("framing", "body"), [({}, b"hello"), (CHUNKED, chunk(b"hello") + LAST_CHUNK)]
)
async def test_an_upload_that_offers_h2c_is_served_over_http1(proxy, upstream, framing, body):
    upstream.reply = whole()
    client = await proxy.open(method="POST", headers=H2C | framing, body=body)
    await client.send(NEXT)
    client.headers.clear()
    assert (await client.read_all()).body.count(b"200 OK") == 1
    assert [(v.target, v.received) for v in upstream.seen] == [("/", b"hello"), ("/next", b"")]


@pytest.mark.parametrize("offer", [H2C, WEBSOCKET], ids=["h2c", "websocket"])
async def test_the_connection_goes_on_after_an_upgrade_that_is_not_taken(proxy, upstream, offer):
    upstream.reply = whole()
    client = await proxy.open(headers=offer)
    await client.send(NEXT)
    client.headers.clear()
    assert (await client.read_all()).body.count(b"200 OK") == 1


async def test_bytes_sent_ahead_of_a_101_are_kept(upstream, http1_url):
    early = bytes(range(256)) * 1200
    client = await raw.send(http1_url, headers=WEBSOCKET | {"Content-Length": "0"}, body=b"first")
    visit = await upstream.visits.get()
    await client.send(early)
    visit.write(b"HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
    assert (await client.read_head()).status == 101
    await client.send(b"last")
    assert await visit.reader.readexactly(len(early) + 9) == b"first" + early + b"last"
    client.close()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"X-Big": "a" * (MAX_HEADER - 100)}, 200),
        ({"X-Big": "a" * (MAX_HEADER + 1)}, 400),
        ({f"X-{n}": "" for n in range(MAX_HEADERS - 1)}, 200),
        ({f"X-{n}": "" for n in range(MAX_HEADERS)}, 400),
    ],
    ids=["a long line", "too long", "many", "too many"],
)
async def test_the_limits_on_a_head(proxy, headers, status):
    assert (await proxy.fetch("/__chaos/health", headers=headers)).status == status


@pytest.mark.parametrize(
    "line",
    [
        "GET http://[::1/",
        "GET http://localhost:99999/",
        "GET http://xn--a/",
        "CONNECT localhost:port",
        "CONNECT localhost:99999",
        "CONNECT [::1",
        "GET /a b",
        "NONSENSE /",
    ],
)
async def test_a_bad_request_line_gets_an_answer(start_proxy, line):
    method, target = line.split(" ", 1)
    proxy = await start_proxy()
    assert (await proxy.fetch(target, method=method)).status in (400, 502)
