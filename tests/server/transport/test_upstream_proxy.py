"""Upstreams behind a company's proxy, which tinyproxy plays."""

import asyncio
import base64
import json
import os
import shutil
import socket
import ssl
import subprocess
from contextlib import suppress

import pytest
import trustme

from sse_chaos.server import SetupError
from sse_chaos.server.transport.hosts import Endpoint
from sse_chaos.server.transport.upstream_proxy import UpstreamProxy
from tests.support import raw
from tests.support.driver import until
from tests.support.programs import free_port
from tests.support.upstream import ScriptedUpstream, whole

EVENT = b"data: 1\n\n"
PASSWORD = "open-sesame"


@pytest.fixture(autouse=True)
def no_exceptions(monkeypatch):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
async def company(tmp_path):
    """Its address. It needs a login, and logs each request in `company.log`."""
    if not shutil.which("tinyproxy") and not os.environ.get("CI"):
        pytest.skip("needs tinyproxy")
    port, config = free_port(), tmp_path / "tinyproxy.conf"
    config.write_text(
        f"Port {port}\nListen 127.0.0.1\nBasicAuth ann {PASSWORD}\nLogLevel Connect\n"
    )

    def listens():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with (
        (tmp_path / "company.log").open("w") as log,
        subprocess.Popen(["tinyproxy", "-d", "-c", config], stdout=log) as process,
    ):
        try:
            await until(listens)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture(params=["http", "https"])
async def far(request, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    scripted = await ScriptedUpstream().start(context if request.param == "https" else None)
    scripted.streams(EVENT)
    yield scripted
    await scripted.stop()


def error_of(response):
    assert response.status == 502
    return json.loads(response.body)["error"]["message"]


@pytest.mark.parametrize("mode", ["upstream", "intercept"])
async def test_a_stream_comes_through_it_and_meets_its_faults(
    start_proxy, company, far, tmp_path, mode
):
    proxy = await start_proxy(
        far.url,
        intercept=("127.0.0.1",),
        anonymous=True,
        ca_file=tmp_path / "ca.pem",
        upstream_proxy=f"http://ann:{PASSWORD.replace('-', '%2D')}@{company}/",
    )
    await proxy.put({"fault": "duplicate"})
    origin = far.url if mode == "intercept" else ""
    response = await proxy.fetch(f"{origin}/chat?a=1", method="POST", body=b"hi")
    assert (response.body, response.ending) == (EVENT * 2, "clean")
    [visit] = far.seen
    assert (visit.target, visit.received) == ("/chat?a=1", b"hi")
    assert "Proxy-Authorization" not in visit.headers
    asked = f"POST {far.url}/chat" if far.url.startswith("http:") else "CONNECT 127.0.0.1"
    assert asked in (tmp_path / "company.log").read_text()


@pytest.mark.parametrize("kind", ["tunnel", "websocket"])
async def test_plain_bytes_come_through_it(start_proxy, company, upstream, tmp_path, kind):
    keys = {"tunnel": ("127.0.0.1",), "anonymous": True}
    proxy = await start_proxy(upstream.url, upstream_proxy=f"ann:{PASSWORD}@{company}", **keys)
    if kind == "tunnel":
        client = await proxy.open(f"127.0.0.1:{upstream.port}", method="CONNECT")
        await client.send(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
    else:
        client = await raw.send(
            proxy.url, headers={"Connection": "Upgrade", "Upgrade": "websocket"}
        )
    visit = await upstream.visits.get()
    visit.write(b"HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
    assert (await client.read_head()).status == 101
    await client.send(b"ping")
    assert await visit.reader.readexactly(4) == b"ping"
    assert "CONNECT 127.0.0.1" in (tmp_path / "company.log").read_text()
    client.close()


async def test_a_missing_login_is_named(start_proxy, company, far):
    proxy = await start_proxy(far.url, upstream_proxy=company)
    advice = "put USER:PASSWORD@ before the host"  # which masking must leave readable
    assert f"--upstream-proxy {company} needs a login; {advice}" in error_of(await proxy.fetch())


async def test_a_wrong_password_is_named_and_reaches_no_output(serve, upstream, tmp_path):
    """The company's proxy is scripted here, and quotes the login in its answer."""
    login = base64.b64encode(f"ann:{PASSWORD}".encode()).decode()
    upstream.reply = whole(login.encode(), status=f"407 Not {login}")
    url = upstream.url.replace("//", f"//ann:{PASSWORD}@")
    flags = ["--upstream", "http://app.localhost", "--upstream", "/s=https://app.localhost"]
    flags += ["--record-har", tmp_path / "a.har", "--log-file", tmp_path / "log"]
    proxy = serve(*flags, env={"SSE_CHAOS_UPSTREAM_PROXY": url})
    await proxy.put({"fault": "hang", "ms": 1})
    said = [error_of(await proxy.fetch(path)) for path in ("/", "/s")]
    assert all("did not accept its user and password" in message for message in said)
    assert [visit.headers["Proxy-Authorization"] for visit in upstream.seen] == [
        f"Basic {login}"
    ] * 2
    for path in ("/health", "/requests", "/requests/1", "/requests/2", "/log", "/audit"):
        said.append((await proxy.call("GET", path)).body.decode())
    proxy.inside.terminate()
    await asyncio.to_thread(proxy.inside.wait)
    said += [proxy.ready_line, *(p.read_text() for p in tmp_path.iterdir() if p.is_file())]
    assert not [text for text in said if PASSWORD in text or login in text]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (whole(status="403 No"), "answered 403 when asked for app.localhost:443"),
        (b"SSH-2.0\r\n\r\n", "does not answer as an HTTP proxy"),
        (b"HTTP/1.1 200 OK\r\nX: " + b"x" * 20_000, "does not answer as an HTTP proxy"),
    ],
    ids=["forbidden", "not HTTP", "endless"],
)
async def test_a_connect_that_fails_is_explained(start_proxy, upstream, reply, cause):
    upstream.reply = reply
    proxy = await start_proxy("https://app.localhost", upstream_proxy=upstream.url)
    assert cause in error_of(await proxy.fetch())


async def test_one_that_is_down_is_blamed_and_not_the_upstream(start_proxy, far):
    address = f"127.0.0.1:{free_port()}"
    proxy = await start_proxy(far.url, upstream_proxy=address)
    assert f"the --upstream-proxy {address} cannot be reached" in error_of(await proxy.fetch())


async def test_a_host_in_no_proxy_is_called_directly(start_proxy, upstream, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "example.com, 127.0.0.1")
    upstream.reply = whole()
    proxy = await start_proxy(upstream.url, upstream_proxy=f"127.0.0.1:{free_port()}")
    assert (await proxy.fetch()).body == b"ok"


@pytest.mark.parametrize(
    ("host", "served"), [("localhost", False), ("::1", False), ("a.test", True)]
)
def test_a_proxy_on_another_machine_is_not_asked_for_this_one(host, served):
    assert UpstreamProxy.parse("http://proxy.test:3128").serves(Endpoint(host, 80)) == served


@pytest.mark.parametrize(
    "url", ["socks5://ann:{}@localhost:1", "https://ann:{}@localhost", "http://ann:{}", "{}@a:0"]
)
async def test_a_bad_url_stops_the_start_and_is_not_quoted(start_proxy, url):
    with pytest.raises(SetupError, match="bad --upstream-proxy") as raised:
        await start_proxy(upstream_proxy=url.format(PASSWORD))
    assert PASSWORD not in str(raised.value)
