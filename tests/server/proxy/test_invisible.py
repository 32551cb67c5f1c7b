"""With no rules, a client gets through the proxy what it gets directly, whatever the upstream does.

The upstream and the client are blocking sockets in threads, and the client parses with h11, so
neither shares any code or habit with the proxy.
"""

import asyncio
import gzip
import hashlib
import select
import socket
import socketserver
import ssl
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import h11
import pytest
import trustme
import uvloop

from sse_chaos.server import Proxy, Settings, Upstream
from tests.support.upstream import LAST_CHUNK, chunk, head, whole

MIB = 1 << 20
EVENT = b"event: token\ndata: %b\n\n" % (b"x" * 980)
OK = b"HTTP/1.1 200 OK\r\n"
SSE = b"Content-Type: text/event-stream\r\n"
# What docs/deployment.md says that the proxy changes.
ITS_OWN = {b"connection", b"keep-alive", b"transfer-encoding", b"host"}
ON_STREAMS = {b"content-length"}


@dataclass
class Case:
    """`upstream` is the bytes to answer with before closing, or a function of the socket and the
    request's head. `expected` is part of what both clients must see, so that two failures for
    the same wrong reason do not pass."""

    upstream: bytes | Callable
    expected: dict
    method: str = "GET"
    target: str = "/"
    headers: list = field(default_factory=list)
    body: bytes = b""
    tls: bool = False
    times: int = 1


def resets_after(data):
    def behave(sock, request):
        sock.sendall(data)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    return behave


def closes_as_it_is_reused(sock, request):
    sock.sendall(whole())
    select.select([sock], [], [], 5)


def a_byte_at_a_time(data):
    def behave(sock, request):
        for byte in data:
            sock.sendall(bytes([byte]))

    return behave


def says_goodbye(data):
    def behave(sock, request):
        sock.sendall(data)
        sock.unwrap()

    return behave


def echoes(sock, request):
    added = (b"host:", b"x-forwarded-")
    lines = [line for line in request.split(b"\r\n") if not line.lower().startswith(added)]
    sock.sendall(whole(b"|".join(lines)))


def refuses(status, after=0, tls=False):
    def behave(sock, request):
        sock.makefile("rb").read(after)
        sock.sendall(whole(b"no", status=f"{status} No"))

    return Case(behave, {"status": status}, "POST", body=bytes(8 * MIB), tls=tls, times=5)


def clean(body=b"ok", **more):
    return {"body": digest(body), "ending": "clean", **more}


def broken(body):
    return {"body": digest(body), "ending": "broken"}


def digest(body):
    return body if len(body) < 500 else (len(body), hashlib.sha1(body).hexdigest())


BIG = EVENT * 12_000
PACKED = gzip.compress(b"hello")
PACKED_STREAM = gzip.compress(EVENT * 1000)
HINT = b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n"
TRAILED = chunk(EVENT) + b"0\r\nX-Sum: caf\xe9\r\nX-Sum: 2\r\n\r\n"
TRAILERS = [(b"X-Sum", b"caf\xe9"), (b"X-Sum", b"2")]

CASES = {
    "12 MB over TLS, no close_notify": Case(OK + b"\r\n" + BIG, clean(BIG), tls=True),
    "the same as a stream": Case(OK + SSE + b"\r\n" + BIG, clean(BIG), tls=True),
    "the same with a length": Case(whole(BIG), clean(BIG), tls=True),
    "TLS with close_notify": Case(says_goodbye(OK + b"\r\nok"), clean(), tls=True),
    "TLS, cut short": Case(whole(b"okay")[:-2], broken(b"ok"), tls=True),
    "closes as it is reused": Case(closes_as_it_is_reused, clean(), times=10),
    "closes as it is reused, POST": Case(
        closes_as_it_is_reused, clean(), "POST", headers=[("Content-Length", "0")], times=10
    ),
    "closes after each answer, unannounced": Case(whole(), clean(), times=20),
    "401 during an upload": refuses(401),
    "413 during an upload": refuses(413, after=MIB),
    "413 during an upload over TLS": refuses(413, tls=True),
    "request headers of any bytes, case and order": Case(
        echoes,
        clean(b"GET / HTTP/1.1|X-A: caf\xe9|B: \xc3\xa9|x-a: 2|Empty: ||"),
        headers=[("X-A", b"caf\xe9"), ("B", "é".encode()), ("x-a", "2"), ("Empty", "")],
    ),
    "well-known request headers as they were spelt": Case(
        echoes,
        clean(b"GET / HTTP/1.1|accept: a|COOKIE: b|accept-encoding: gzip,deflate||"),
        headers=[("accept", "a"), ("COOKIE", "b"), ("accept-encoding", "gzip,deflate")],
    ),
    "no reason phrase": Case(whole(status="200 "), clean(reason=b"")),
    "OPTIONS *": Case(echoes, clean(b"OPTIONS * HTTP/1.1||"), "OPTIONS", "*"),
    "DELETE with no length": Case(echoes, clean(b"DELETE / HTTP/1.1||"), "DELETE"),
    "answer headers of any bytes, case and order": Case(
        whole(b"ok", "X-A: caf\xe9", "Empty:", "x-a:  2 ", status="299 Tr\xe8s bien"),
        clean(reason=b"Tr\xe8s bien"),
    ),
    "trailers": Case(head("text/plain", "Trailer: X-Sum") + TRAILED, {"trailers": TRAILERS}),
    "trailers on a stream": Case(head() + TRAILED, clean(EVENT, trailers=TRAILERS)),
    "a 103": Case(HINT + whole(), clean(early=[(103, [(b"Link", b"</a.css>")])])),
    "a 102 and a 103": Case(b"HTTP/1.1 102 Processing\r\n\r\n" + HINT + whole(), clean()),
    "the same length twice": Case(whole(b"ok", "content-length: 2"), clean()),
    "the same length twice on a line": Case(OK + b"Content-Length: 2, 2\r\n\r\nok", clean()),
    "a folded header": Case(whole(b"ok", "X-A: one\r\n\ttwo"), clean()),
    "bare line feeds": Case(b"HTTP/1.1 200 OK\nContent-Length: 2\n\nok", clean()),
    "HTTP/1.0": Case(b"HTTP/1.0 200 OK\r\n\r\nok", clean()),
    "a status past 599": Case(whole(status="999 Odd"), clean(status=999)),
    "chunk extensions and padding": Case(
        head("text/plain") + b"1;a=b\r\no\r\n01 \r\nk\r\n" + LAST_CHUNK, clean()
    ),
    "more than its length": Case(whole() + b"surplus", clean()),
    "a second answer unasked": Case(whole() + whole(b"other"), clean(), times=2),
    "a byte at a time": Case(a_byte_at_a_time(HINT + head() + TRAILED), clean(EVENT)),
    "an empty body": Case(whole(b""), clean(b"")),
    "HEAD with a length": Case(whole()[:-2], clean(b""), "HEAD"),
    "HEAD of a stream": Case(head(), clean(b""), "HEAD"),
    "304 with a length": Case(whole(status="304 Not Modified")[:-2], clean(b"")),
    "204": Case(b"HTTP/1.1 204 No Content\r\n\r\n", clean(b"")),
    "a gzipped stream of many slices": Case(
        OK + SSE + b"Content-Encoding: gzip\r\n\r\n" + PACKED_STREAM, clean(PACKED_STREAM)
    ),
    "gzip that is no stream": Case(whole(PACKED, "Content-Encoding: gzip"), clean(PACKED)),
    "a reset behind a whole answer": Case(resets_after(whole()), clean()),
    "a reset in a body with no length": Case(resets_after(OK + b"\r\nok"), broken(b"ok")),
    "a reset in a stream": Case(resets_after(head() + chunk(EVENT)), broken(EVENT)),
    "an end inside a chunk": Case(head() + chunk(EVENT)[:-12], broken(EVENT[:-10])),
    "1,500 tokens, then done": Case(
        head() + chunk(EVENT * 1500) + chunk(b"event: done\ndata: 1\n\n") + LAST_CHUNK,
        {"ending": "clean"},
    ),
}


@pytest.fixture(scope="module")
def certificate():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    return context


@pytest.fixture
def serving(certificate):
    """`serving(behaviour, tls)` gives the URL of an upstream that answers once a connection."""
    servers = []

    def start(behaviour, tls=False):
        def handle(sock, *_):
            # A reset discards what Nagle's algorithm holds back, for any client.
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with (
                suppress(OSError),
                certificate.wrap_socket(sock, server_side=True) if tls else sock as peer,
            ):
                request = b""
                while not request.endswith(b"\r\n\r\n") and (byte := peer.recv(1)):
                    request += byte
                behaviour(peer, request) if callable(behaviour) else peer.sendall(behaviour)

        servers.append(server := socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle))
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        return f"{'https' if tls else 'http'}://127.0.0.1:{server.server_address[1]}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def fetch(url, case):
    parts = urlsplit(url)
    sock = socket.create_connection((parts.hostname, parts.port), timeout=30)
    if parts.scheme == "https":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        sock = context.wrap_socket(sock)
    http = h11.Connection(h11.CLIENT)
    length = [("Content-Length", str(len(case.body)))] if case.body else []
    headers = [("Host", parts.netloc), *case.headers, *length]
    with sock:
        with suppress(OSError):
            request = h11.Request(method=case.method, target=case.target, headers=headers)
            sock.sendall(http.send(request) + case.body)
        return read(sock, http)


def read(sock, http):
    seen, body = {"early": [], "ending": "broken"}, bytearray()
    with suppress(ConnectionError, h11.RemoteProtocolError):
        while seen["ending"] != "clean":
            match event := http.next_event():
                case h11.NEED_DATA:
                    http.receive_data(sock.recv(1 << 16))
                case h11.InformationalResponse():
                    seen["early"].append((event.status_code, event.headers.raw_items()))
                case h11.Response():
                    is_stream = (b"content-type", b"text/event-stream") in event.headers
                    changed = ITS_OWN | ON_STREAMS if is_stream else ITS_OWN
                    kept = [h for h in event.headers.raw_items() if h[0].lower() not in changed]
                    seen |= {"status": event.status_code, "reason": event.reason, "headers": kept}
                case h11.Data():
                    body += event.data
                case h11.EndOfMessage():
                    seen |= {"ending": "clean", "trailers": event.headers.raw_items()}
    return seen | {"body": digest(bytes(body))}


@pytest.mark.parametrize("loop", [asyncio, uvloop], ids=["asyncio", "uvloop"])
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_client_sees_no_difference(serving, case, loop):
    """On both event loops, since they differ in how they report a connection's end."""

    async def through_the_proxy():
        settings = Settings(port=0, upstreams=(Upstream.parse(url),), insecure=True)
        async with Proxy(settings) as proxy:
            return [await asyncio.to_thread(fetch, proxy.url, case) for _ in range(case.times)]

    url = serving(case.upstream, case.tls)
    direct = fetch(url, case)
    assert direct == direct | case.expected
    with asyncio.Runner(loop_factory=loop.new_event_loop) as runner:
        assert runner.run(through_the_proxy()) == [direct] * case.times


async def test_the_last_event_of_a_long_stream_is_still_named(start_proxy, serving):
    proxy = await start_proxy(serving(CASES["1,500 tokens, then done"].upstream))
    await proxy.fetch()
    assert (await proxy.requests())[0]["eventTypes"] == ["done", "token"]
