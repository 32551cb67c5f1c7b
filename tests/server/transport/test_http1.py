"""HTTP/1.1 from clients: bad requests, limits, and requests that ask to leave HTTP."""

import json

import pytest

from sse_chaos.server.transport.messages import MAX_HEADER, MAX_HEADERS
from tests.support import raw
from tests.support.upstream import LAST_CHUNK, chunk, head, whole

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


async def exchange(url, data):
    client = await raw.connect(url)
    await client.send(data)
    return await client.read_head()


@pytest.mark.parametrize(
    ("method", "target"),
    [
        ("GET", "/?q=café".encode().decode("latin-1")),
        ("GET", "/caf\xe9"),
        ("GET", '/{a}|[b]^"c"<d>\\%zz'),
        ("LIST", "/"),
        ("patch", "/"),
        ("connect", "/"),
    ],
)
async def test_an_unusual_first_line_passes_as_it_is(proxy, upstream, method, target):
    upstream.reply = whole()
    assert (await proxy.fetch(target, method=method)).body == b"ok"
    assert [(visit.method, visit.target) for visit in upstream.seen] == [(method, target)]
    assert [row["status"] for row in await proxy.requests()] == [200]


@pytest.mark.parametrize("name", ["User-Agent", "Content-Type", "ETag", "Max-Forwards"])
async def test_a_repeated_header_passes(proxy, upstream, name):
    upstream.reply = whole()
    assert (await proxy.fetch(headers=[(name, "1"), (name, "2\x01\x7f")])).body == b"ok"
    assert upstream.seen[0].headers.getall(name) == ["1", "2\x01\x7f"]


@pytest.mark.parametrize(
    "request_",
    [
        b"POST / HTTP/1.1\nHost: a\nContent-Length: 2\n\nhi",
        b"\r\n\r\nPOST  /  HTTP/1.1\r\nHost:a\r\nContent-Length:\t02 \r\n\r\nhi\r\n",
        b"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: Chunked\r\n\r\n"
        b"2;a=b\r\nhi\r\n0\r\nSum: 1\r\n\r\n",
    ],
    ids=["bare line feeds", "extra white space", "extension and trailer"],
)
async def test_a_loose_spelling_passes_and_the_next_request_is_found(proxy, upstream, request_):
    upstream.reply = whole()
    client = await exchange(proxy.url, request_ + NEXT)
    client.headers.clear()
    await client.read_all()
    assert [(v.target, v.received) for v in upstream.seen] == [("/", b"hi"), ("/next", b"")]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (b"Content-Length: 5\r\nTransfer-Encoding: chunked", "Transfer-Encoding"),
        (b"Content-Length: 5\r\nContent-Length: 0", "Content-Length"),
        (b"Content-Length: 0\r\nContent-Length: 5", "Content-Length"),
        (b"Content-Length: 18446744073709551621", "Content-Length"),
        (b"Content-Length: " + b"9" * 5000, "malformed"),
        (b"Content-Length: +5", "malformed"),
        (b"Content-Length : 5", "malformed"),
        (b"X: 1\nContent-Length: 5", "malformed"),
        (b"X: 1\rContent-Length: 5", "malformed"),
        (b"X: 1\r\n Content-Length: 5", "folded"),
        (b"Transfer-Encoding: chunked\r\nTransfer-Encoding: identity", "Transfer-Encoding"),
        (b"Transfer-Encoding: gzip, chunked", "Transfer-Encoding"),
        (b"Transfer-Encoding: \x0bchunked", "Transfer-Encoding"),
        (b"Host: b", "Host"),
        (b"Authorization: Bearer s3cret\0", "malformed"),
        (b"X: " + b"a" * MAX_HEADER + b"a", "longer than"),
        (b"\r\n".join([b"X: " + b"a" * 200_000] * 20), "larger than"),
    ],
    ids=lambda value: repr(value[:50]),
)
async def test_a_refused_request_is_listed_in_its_scope_and_ends_its_connection(
    proxy, upstream, lines, cause
):
    await proxy.put({"fault": "refuse"}, scope="mine")
    opening = b"POST /odd HTTP/1.1\r\nHost: a\r\nX-Chaos-Scope: mine\r\n%b\r\n\r\n" % lines
    client = await exchange(proxy.url, opening + LAST_CHUNK + NEXT)
    client.headers.clear()
    message = json.loads((await client.read_all()).body)["error"]["message"]
    assert (client.status, upstream.seen, await proxy.requests()) == (400, [], [])
    assert cause in message
    assert "s3cret" not in message
    [row] = await proxy.requests(scope="mine")
    assert (row["method"], row["url"], row["status"]) == ("POST", "/odd", 400)
    assert row["error"] == message


@pytest.mark.parametrize(
    "said",
    [
        b"\x05\x01\x00",
        b"nonsense\r\n\r\n",
        b"GET /a\x1b b HTTP/1.1\r\nHost: a\r\n\r\n",
        b"GET / HTTP/3.0\r\nHost: a\r\n\r\n",
        b"GET /__chaos/health HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n",
        b"POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        b"CONNECT localhost:1 HTTP/1.1\r\nHost: a\r\nno colon\r\n\r\n",
    ],
)
async def test_any_other_refusal_is_listed_too(start_proxy, said):
    proxy = await start_proxy(tunnel=("localhost",), anonymous=True)
    assert (await (await exchange(proxy.url, said)).read_all()).status == 400
    assert [row["status"] for row in await proxy.requests()] == [400]


@pytest.mark.parametrize(
    "body",
    [b"2\nhi\r\n0\r\n\r\n", b"2\r\nhi\n0\r\n\r\n", b"2;\nx\r\nhi\r\n0\r\n\r\n", b"0x2\r\nhi"],
)
async def test_loose_chunks_are_refused_and_nothing_after_them_is_read(proxy, upstream, body):
    client = await proxy.open(method="POST", headers=CHUNKED, body=body + NEXT)
    client.headers.clear()
    assert (client.status, b"HTTP/1.1" in (await client.read_all()).body) == (400, False)
    assert "/next" not in [visit.target for visit in upstream.seen]


async def test_a_body_that_nobody_reads_is_not_taken_for_a_request(proxy, upstream):
    upstream.reply = whole()
    hidden = NEXT.replace(b"/next", b"/hidden") * 10_000
    client = await proxy.open("/__chaos/health", body=hidden)
    await client.send(NEXT)
    client.headers.clear()
    await client.read_all()
    assert [visit.target for visit in upstream.seen] == ["/next"]


@pytest.mark.parametrize("cause", ["a fault", "the upstream"])
async def test_an_abort_to_an_http10_caller_is_a_reset(proxy, upstream, http1_url, cause):
    if cause == "a fault":
        await proxy.put({"fault": "close", "onNth": 1, "end": "abort"})
    client = await raw.send(http1_url, version="1.0")
    visit = await upstream.visits.get()
    visit.write(head() + chunk(b"data: 1\n\n"))
    visit.die()
    await (await client.read_head()).read_all()
    assert (client.body, client.ending) == (b"data: 1\n\n", "reset")


async def test_a_clean_end_to_an_http10_caller_is_no_reset(proxy, upstream):
    upstream.streams(b"data: 1\n\n")
    response = await proxy.fetch(version="1.0")
    assert (response.body, response.ending) == (b"data: 1\n\n", "abort")  # a plain FIN


BROWSER = {"User-Agent": "Mozilla/5.0", "Connection": "keep-alive"}


@pytest.mark.parametrize(
    ("headers", "reused", "status"),
    [
        (BROWSER, False, 100),
        ({"User-Agent": "Mozilla/5.0", "Proxy-Connection": "keep-alive"}, False, 100),
        (BROWSER | {"User-Agent": "custom", "Sec-Fetch-Dest": "empty"}, False, 100),
        ({"User-Agent": "curl/8"}, True, 100),
        ({"User-Agent": "curl/8"}, False, 0),
        ({"User-Agent": "node", "Connection": "keep-alive"}, False, 0),
        (WEBSOCKET, True, 0),
        ({"User-Agent": "Mozilla/5.0"}, True, 0),
        (BROWSER | {"X-Forwarded-For": "127.0.0.1"}, True, 0),
    ],
)
@pytest.mark.parametrize(
    "rule", [{"fault": "refuse"}, {"fault": "cut", "afterBytes": 0, "end": "reset"}]
)
async def test_only_a_client_that_would_resend_gets_a_100_before_an_early_reset(
    proxy, upstream, rule, headers, reused, status
):
    upstream.reply = whole(b"")
    await proxy.put(rule | {"urlPattern": "/hurt"})
    client = await (proxy.open() if reused else raw.connect(proxy.url))
    client.status, client.ending = 0, None
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    await client.send(f"GET /hurt HTTP/1.1\r\nHost: a\r\n{lines}\r\n".encode())
    while client.ending is None:
        await client.read_head()
    assert (client.status, client.ending) == (status, "reset")
    client.close()
