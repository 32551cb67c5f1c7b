"""Forward mode, on loopback mocks. No name is ever looked up: see `resolver`."""

import asyncio
import base64
import json
import socket
import ssl

import httpx
import pytest
import trustme

from tests.support import raw
from tests.support.driver import until
from tests.support.raw_http2 import Http2Client
from tests.support.upstream import ScriptedUpstream, whole

EVENT = b"data: 1\n\n"


@pytest.fixture(autouse=True)
def resolver(monkeypatch):
    """Every name is 127.0.0.1. Holds the names that were asked for."""
    asked = []

    def resolve(host, port, *_, **__):
        asked.append(host)
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", int(port)))]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return asked


@pytest.fixture
def unnamed():
    """The port of a listener that fails the test if anything has connected to it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener.getsockname()[1]
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.fixture
async def secure(tmp_path):
    """An https upstream for *.app.localhost, with a CA of its own."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("*.app.localhost").configure_cert(context)
    upstream = await ScriptedUpstream().start(context)
    upstream.ca_file = tmp_path / "upstream-ca.pem"
    authority.cert_pem.write_to_path(upstream.ca_file)
    yield upstream
    await upstream.stop()


def login(user="default", password="x"):
    encoded = base64.b64encode(f"{user}:{password}".encode()).decode()
    return {"Proxy-Authorization": f"Basic {encoded}"}


async def connect(proxy, target, headers=None, url=None):
    headers = {"Host": target, **(login() if headers is None else headers)}
    return await raw.open_stream(url or proxy.url, target, method="CONNECT", headers=headers)


async def get_inside(tunnel, target="/", host="www.app.localhost", more=""):
    request = f"GET {target} HTTP/1.1\r\nHost: {host}\r\n{more}\r\n"
    await tunnel.send(request.encode())
    return await (await tunnel.read_head()).read_all()


async def trusting(proxy):
    return ssl.create_default_context(cadata=(await proxy.ok("GET", "/ca.pem")).decode())


@pytest.mark.parametrize("http2", [False, True])
async def test_an_intercepted_host_meets_the_faults_of_the_proxy_users_scope(
    start_proxy, secure, http2
):
    secure.streams(EVENT)
    proxy = await start_proxy(intercept=("*.app.localhost",), ca_file=secure.ca_file)
    await proxy.put({"fault": "duplicate", "hostname": "www.app.localhost"}, scope="mine")
    host, bodies = f"www.app.localhost:{secure.port}", []
    for user in ("mine", "default"):
        through = proxy.url.replace("//", f"//{user}:x@")
        async with httpx.AsyncClient(
            proxy=through, verify=await trusting(proxy), http2=http2, trust_env=False
        ) as client:
            response = await client.get(f"https://{host}/chat", headers={"X-Chaos-Scope": "mine"})
        assert response.http_version == ("HTTP/2" if http2 else "HTTP/1.1")
        bodies.append(response.content)
    assert bodies == [EVENT * 2, EVENT]
    assert (secure.seen[0].target, secure.seen[0].headers["Host"]) == ("/chat", host)
    assert "mine" not in str(secure.seen[0].headers)


async def test_an_absolute_url_goes_to_its_own_host_without_the_credentials(start_proxy, upstream):
    upstream.streams(EVENT)
    host = f"localhost:{upstream.port}"
    proxy = await start_proxy(intercept=(host,))
    await proxy.put({"fault": "duplicate"}, scope="mine")
    headers = login("mine") | {"Host": "other.localhost"}
    assert (await proxy.fetch(f"http://{host}?a=1", headers=headers)).body == EVENT * 2
    assert (upstream.seen[0].target, upstream.seen[0].headers["Host"]) == ("/?a=1", host)
    assert "Proxy-Authorization" not in upstream.seen[0].headers
    assert "proxy-authorization" not in str(await proxy.ok("GET", "/requests/1", scope="mine"))


@pytest.mark.parametrize("path", ["/__chaos/health", "/__chaos/s/default/x", "/__chaos/"])
async def test_a_url_stands_in_for_the_host_and_gets_its_chaos_paths(
    start_proxy, upstream, resolver, path
):
    upstream.reply = whole()
    proxy = await start_proxy(intercept=(f"www.app.localhost={upstream.url}/base",))
    tunnel = await (await connect(proxy, "www.app.localhost:443")).start_tls()
    assert (await get_inside(tunnel, path)).body == b"ok"
    assert (await proxy.fetch(f"http://www.app.localhost{path}", headers=login())).body == b"ok"
    assert [visit.target for visit in upstream.seen] == ["/base" + path] * 2
    assert "www.app.localhost" not in resolver


async def test_a_fixture_answers_for_a_host_that_is_never_dialled(start_proxy, resolver, unnamed):
    profile = {"fixtures": [{"events": [{"data": "1"}]}]}
    proxy = await start_proxy(intercept=("www.app.localhost",), profile=profile)
    tunnel = await (await connect(proxy, f"www.app.localhost:{unnamed}")).start_tls()
    assert ((await get_inside(tunnel)).body, resolver) == (EVENT, [])


@pytest.mark.parametrize("way", ["plain", "ClientHello ahead", "TLS in TLS", "h2c"])
async def test_what_a_connect_can_carry(start_proxy, upstream, way):
    upstream.reply = whole()
    proxy = await start_proxy(intercept=(f"www.app.localhost={upstream.url}",), anonymous=True)
    if way == "TLS in TLS":
        context = await trusting(proxy)
        through = httpx.Proxy(raw.over("https", proxy.url), ssl_context=await trusting(proxy))
        async with httpx.AsyncClient(proxy=through, verify=context, trust_env=False) as client:
            body = (await client.get("https://www.app.localhost/")).content
    elif way == "ClientHello ahead":
        ahead = b"CONNECT www.app.localhost:443 HTTP/1.1\r\nHost: a\r\n\r\n"
        body = (await get_inside(await (await raw.connect(proxy.url)).start_tls(ahead=ahead))).body
    elif way == "h2c":
        tunnel = await connect(proxy, "www.app.localhost:80")
        body = (await Http2Client(tunnel, "www.app.localhost").fetch()).body
        tunnel.close()
    else:
        body = (await get_inside(await connect(proxy, "www.app.localhost:80"))).body
    assert body == b"ok"


async def test_a_websocket_to_an_intercepted_host(start_proxy, upstream):
    proxy = await start_proxy(intercept=(f"www.app.localhost={upstream.url}",))
    tunnel = await (await connect(proxy, "www.app.localhost:443")).start_tls()
    upgrade = b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
    await tunnel.send(b"GET / HTTP/1.1\r\nHost: www.app.localhost\r\n" + upgrade)
    visit = await upstream.visits.get()
    visit.write(b"HTTP/1.1 101 Go\r\n" + upgrade)
    assert (await tunnel.read_head()).status == 101
    await tunnel.send(b"ping")
    assert await visit.reader.readexactly(4) == b"ping"
    visit.write(b"pong")
    visit.die()
    assert (await tunnel.read_all()).body == b"pong"


async def test_a_tunnelled_host_is_untouched(start_proxy, upstream, secure):
    upstream.streams(EVENT)
    secure.streams(EVENT)
    proxy = await start_proxy(tunnel=("*",), profile={"rules": [{"fault": "drop"}]})
    tunnel = await connect(proxy, f"www.app.localhost:{secure.port}")
    await tunnel.start_tls(
        "www.app.localhost", context=ssl.create_default_context(cafile=secure.ca_file)
    )
    assert (await get_inside(tunnel)).body == EVENT
    headers = login() | {"Accept-Encoding": "br"}
    assert (await proxy.fetch(f"{upstream.url}/a", headers=headers)).body == EVENT
    sent = {"Accept-Encoding": "br", "Host": f"127.0.0.1:{upstream.port}"}
    assert dict(upstream.seen[0].headers) == sent
    assert await proxy.requests() == []


async def test_a_tunnelled_host_that_is_down_is_a_502(start_proxy):
    proxy = await start_proxy(tunnel=("127.0.0.1",))
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        response = await connect(proxy, f"127.0.0.1:{unlistened.getsockname()[1]}")
        assert (response.status, b"refused" in (await response.read_all()).body) == (502, True)


@pytest.mark.parametrize("flag", ["intercept", "tunnel"])
@pytest.mark.parametrize(
    "spelling",
    [
        "other.localhost:{port}",
        "OTHER.localhost.:{port}",
        "127.0.0.1:{port}",
        "127.1:{port}",
        "0x7f000001:{port}",
        "[::ffff:127.0.0.1]:{port}",
        "one-port.localhost:{port}",
        "one-port.localhost:{named}@other.localhost:{port}",
        "named.localhost@other.localhost:{port}",
        "named.localhost..:{port}",
        "named.localhost%2eother.localhost:{port}",
        "other.localhost\\.wild.localhost:{port}",
        "named.localhost.other.localhost:{port}",
        "xnamed.localhost:{port}",
        "sub.named.localhost:{port}",
        "wild.localhost:{port}",
        ".wild.localhost:{port}",
        "notwild.localhost:{port}",
        "*.wild.localhost:{port}",
        "other.localhost:{port}#.wild.localhost",
        "other.localhost:{port}?@named.localhost",
    ],
)
async def test_a_host_that_was_not_named_is_never_dialled(
    start_proxy, upstream, unnamed, resolver, flag, spelling
):
    named = ("named.localhost", "*.wild.localhost", f"one-port.localhost:{upstream.port}")
    proxy = await start_proxy(upstream.url, **{flag: named})
    target = spelling.format(port=unnamed, named=upstream.port)
    upstream.reply = whole()
    connected = await (await connect(proxy, target)).read_all()
    fetched = await proxy.fetch(f"http://{target}/", headers=login() | {"Host": "named.localhost"})
    assert {connected.status, fetched.status} <= {400, 403}
    assert (resolver, upstream.seen) == ([], [])


@pytest.mark.parametrize("spelling", ["NAMED.localhost", "named.localhost.", "u:p@named.localhost"])
async def test_other_spellings_of_a_named_host_reach_it(start_proxy, upstream, resolver, spelling):
    upstream.reply = whole()
    proxy = await start_proxy(intercept=("Named.Localhost.",))
    assert (await proxy.fetch(f"HTTP://{spelling}:{upstream.port}", headers=login())).body == b"ok"
    assert resolver == ["named.localhost"]


@pytest.mark.parametrize("way", ["Host", "absolute URL", ":authority", "CONNECT"])
async def test_nothing_inside_a_connect_changes_its_host(
    start_proxy, secure, unnamed, resolver, way
):
    secure.reply = whole()
    proxy = await start_proxy(intercept=("*.app.localhost",), ca_file=secure.ca_file)
    other = f"other.app.localhost:{unnamed}"
    tunnel = await connect(proxy, f"www.app.localhost:{secure.port}")
    await tunnel.start_tls("other.app.localhost", ["h2" if way == ":authority" else "http/1.1"])
    if way == "CONNECT":
        await tunnel.send(f"CONNECT {other} HTTP/1.1\r\nHost: {other}\r\n\r\n".encode())
        assert ((await (await tunnel.read_head()).read_all()).status, resolver) == (400, [])
        return
    if way == ":authority":
        response = await Http2Client(tunnel, other).fetch()
        tunnel.close()
    else:
        response = await get_inside(tunnel, "/" if way == "Host" else f"http://{other}/", other)
    assert (response.body, resolver) == (b"ok", ["www.app.localhost"])


async def test_each_request_on_a_kept_connection_is_checked(start_proxy, upstream, unnamed):
    upstream.reply = whole()
    proxy = await start_proxy(intercept=(f"127.0.0.1:{upstream.port}",), anonymous=True)
    client = await proxy.open(upstream.url)
    await client.send(f"CONNECT 127.0.0.1:{unnamed} HTTP/1.1\r\nHost: a\r\n\r\n".encode())
    client.headers.clear()
    assert (await client.read_all()).body.startswith(b"okHTTP/1.1 403")


async def test_a_refusal_names_the_flag_in_the_scopes_requests_and_audit(start_proxy, unnamed):
    proxy = await start_proxy(intercept=("named.localhost",))
    await proxy.put({"fault": "drop"}, scope="mine")
    host = f"other.localhost:{unnamed}"
    response = await (await connect(proxy, host, login("mine"))).read_all()
    message = json.loads(response.body)["error"]["message"]
    assert (response.status, f"--intercept {host}" in message) == (403, True)
    [row] = await proxy.requests(scope="mine")
    [_, problem] = (await proxy.ok("GET", "/audit", scope="mine"))["problems"]
    assert (row["status"], row["error"], problem["code"]) == (403, message, "host_refused")
    assert await proxy.requests() == []


@pytest.mark.parametrize(
    ("settings", "headers", "status"),
    [
        ({}, {}, 407),
        ({}, login(""), 407),
        ({}, {"Proxy-Authorization": "Basic \xe9"}, 407),
        ({}, {"Proxy-Authorization": "Bearer ZGVmYXVsdDp4"}, 407),
        ({}, login(password=""), 200),
        ({"anonymous": True}, {}, 200),
        ({"token": "s3:cret"}, login(), 407),
        ({"token": "s3:cret"}, login(password="s3:cret"), 200),
        ({"token": "s3:cret", "anonymous": True}, {}, 407),
        ({"token": "s3:cret", "anonymous": True}, login("", "s3:cret"), 200),
    ],
)
async def test_who_is_let_in(start_proxy, upstream, settings, headers, status):
    upstream.reply = whole()
    proxy = await start_proxy(intercept=(f"named.localhost={upstream.url}",), **settings)
    connected = await connect(proxy, "named.localhost:443", headers)
    connected.close()
    for response in (connected, await proxy.fetch("http://named.localhost/", headers=headers)):
        assert response.status == status
        assert ("Proxy-Authenticate" in response.headers) == (status == 407)


async def test_an_anonymous_connect_is_tagged_in_the_other_ways(start_proxy, upstream):
    upstream.streams(EVENT)
    proxy = await start_proxy(intercept=(f"www.app.localhost={upstream.url}",), anonymous=True)
    await proxy.put({"fault": "duplicate"}, scope="mine")
    tunnel = await (await connect(proxy, "www.app.localhost:443", {})).start_tls()
    assert (await get_inside(tunnel, more="User-Agent: a sse-chaos/mine\r\n")).body == EVENT * 2


async def test_the_port_still_serves_its_upstream_and_its_api(start_proxy, upstream):
    upstream.reply = whole()
    proxy = await start_proxy(upstream.url, intercept=("named.localhost",))
    assert (await proxy.fetch()).body == b"ok"
    assert (await proxy.ok("GET", "/health"))["forward"] is True


async def test_the_control_port_is_no_proxy(start_proxy, unnamed):
    proxy = await start_proxy(tunnel=("*",), control_port=0)
    response = await connect(proxy, f"127.0.0.1:{unnamed}", url=proxy.control_url)
    assert (await response.read_all()).status == 404


async def test_with_neither_flag_nothing_is_dialled_or_challenged(start_proxy, unnamed):
    proxy = await start_proxy()
    connected = await (await connect(proxy, f"127.0.0.1:{unnamed}", {})).read_all()
    fetched = await proxy.fetch(f"http://127.0.0.1:{unnamed}/__chaos/health")
    assert (connected.status, fetched.status) == (502, 200)


async def test_a_client_that_leaves_a_tunnel_leaves_no_task(start_proxy, upstream):
    proxy = await start_proxy(intercept=("named.localhost",), tunnel=("127.0.0.1",))
    before = asyncio.all_tasks()
    for target in ("named.localhost:443", f"127.0.0.1:{upstream.port}"):
        (await connect(proxy, target)).close()
    await until(lambda: asyncio.all_tasks() <= before)
