"""curl, httpx and Node verify the proxy's certificate, and see one stream of three reset."""

import asyncio
import json
import os
import re
import shutil
import ssl
from pathlib import Path
from subprocess import PIPE

import httpx
import pytest

from tests.support import raw
from tests.support.driver import until
from tests.support.upstream import LAST_CHUNK, chunk, head, whole

FIRST, SECOND = "data: 1\n\n", "data: 2\n\n"
PATHS = ["/a", "/hurt", "/b"]
NODE_READER = Path(__file__).with_name("read-with-http2.mjs")
NGINX_FOLDERS = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@pytest.fixture
async def origin(proxy, upstream, tmp_path):
    """Resets /hurt once all three streams are open, and finishes the others after that."""
    (tmp_path / "ca.pem").write_bytes(await proxy.ok("GET", "/ca.pem"))
    rule = {"fault": "close", "urlPattern": "/hurt", "onNth": 1, "end": "reset", "settleMs": 0}
    await proxy.put(rule, {"fault": "delay", "dataContains": "2", "delayMs": 150})

    async def reply(visit):
        await until(lambda: len(upstream.seen) == 3)
        visit.write(head() + chunk(FIRST.encode()))
        await until(lambda: proxy.requests(open="false"))
        visit.write(chunk(SECOND.encode()) + LAST_CHUNK)

    upstream.reply = reply
    return raw.over("https", proxy.url).replace("127.0.0.1", "localhost")


async def output_of(*command, **env):
    process = await asyncio.create_subprocess_exec(
        *command, stdout=PIPE, stderr=PIPE, env=os.environ | env
    )
    return (await process.communicate())[0].decode()


@needs("curl")
async def test_curl(origin, tmp_path):
    flags = ["--parallel", "--http2", "--noproxy", "*", "--cacert", tmp_path / "ca.pem"]
    urls = [word for path in PATHS for word in (origin + path, "-o", f"{tmp_path}{path}")]
    report = "%{urlnum} %{exitcode} %{num_connects}\n"
    rows = sorted(
        map(str.split, (await output_of("curl", "-w", report, *flags, *urls)).splitlines())
    )
    assert [code for _, code, _ in rows] == ["0", "92", "0"]
    assert sum(int(connects) for *_, connects in rows) == 1
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text() == FIRST + SECOND


async def test_httpx(origin, tmp_path):
    context = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    async with httpx.AsyncClient(http2=True, verify=context, trust_env=False) as client:
        reads = [client.get(origin + path) for path in PATHS]
        a, hurt, b = await asyncio.gather(*reads, return_exceptions=True)
    assert isinstance(hurt, httpx.RemoteProtocolError)
    assert "StreamReset" in str(hurt)
    assert a.text == b.text == FIRST + SECOND
    assert a.extensions["network_stream"] is b.extensions["network_stream"]


@needs("node")
async def test_nodes_http2(origin, tmp_path):
    trust = {"NODE_EXTRA_CA_CERTS": str(tmp_path / "ca.pem")}
    a, hurt, b = json.loads(await output_of("node", NODE_READER, origin, *PATHS, **trust))
    assert (a, hurt["code"], b) == ({"body": FIRST + SECOND, "code": 0}, 2, a)


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(["curl", "--noproxy", "*"], marks=needs("curl"), id="curl"),
        pytest.param(["node", NODE_READER], marks=needs("node"), id="node"),
    ],
)
async def test_one_that_does_not_trust_the_ca_is_reported(origin, caplog, command):
    await output_of(*command, origin)
    await until(lambda: "does not trust the proxy's CA" in caplog.text)


@needs("curl")
async def test_the_manuals_example(proxy, tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs/https.md").read_text()
    script = re.search("```sh\n(.*?)```", page, re.DOTALL)[1]
    script = script.replace("127.0.0.1:8080", proxy.url.removeprefix("http://"))
    monkeypatch.chdir(tmp_path)
    assert (await output_of("sh", "-ec", script, no_proxy="*")).endswith("}\nHTTP/2\n")


async def test_httpx_reports_a_goaway(proxy, upstream):
    upstream.streams(FIRST.encode(), SECOND.encode())
    await proxy.put({"fault": "close", "onNth": 1, "end": "goaway"})
    async with httpx.AsyncClient(http2=True, verify=False, trust_env=False) as client:
        with pytest.raises(httpx.RemoteProtocolError, match="ConnectionTerminated"):
            await client.get(raw.over("https", proxy.url))


@pytest.fixture
async def nginx(proxy, tmp_path):
    """A client of nginx, which asks the proxy in HTTP/1.0, or under /new in HTTP/1.1."""
    path, config = tmp_path / "socket", tmp_path / "nginx.conf"
    folders = "".join(f"{kind}_temp_path {tmp_path};" for kind in NGINX_FOLDERS)
    config.write_text(
        f"daemon off; master_process off; pid {tmp_path}/pid; events {{}}"
        f" http {{ access_log off; {folders} server {{ listen unix:{path};"
        f" location / {{ proxy_pass {proxy.url}; proxy_http_version 1.0; }}"
        f" location /new {{ proxy_pass {proxy.url}; proxy_http_version 1.1; }} }} }}"
    )
    process = await asyncio.create_subprocess_exec("nginx", "-e", tmp_path / "log", "-c", config)
    try:
        await until((tmp_path / "pid").exists)
        transport = httpx.AsyncHTTPTransport(uds=str(path))
        browser = {"User-Agent": "Mozilla/5.0", "Sec-Fetch-Dest": "empty"}
        async with httpx.AsyncClient(transport=transport, headers=browser) as client:
            yield client
    finally:
        process.kill()
        await process.wait()


@needs("nginx")
@pytest.mark.parametrize("url", ["http://localhost/", "http://localhost/new"])
async def test_nginx_passes_on_an_abort_and_makes_a_502_of_a_refusal(proxy, upstream, nginx, url):
    upstream.streams(FIRST.encode(), SECOND.encode())
    assert (await nginx.get(url)).text == FIRST + SECOND
    await proxy.put({"fault": "close", "onNth": 1, "end": "abort"})
    with pytest.raises(httpx.RemoteProtocolError):
        await nginx.get(url)
    await proxy.put({"fault": "refuse"})
    assert (await nginx.get(url)).status_code == 502


@needs("curl")
async def test_curl_passes_with_raw_utf8_and_sees_one_refusal_on_a_used_connection(proxy, upstream):
    upstream.reply = whole()
    await proxy.put({"fault": "refuse", "urlPattern": "/hurt", "limit": 1})
    flags = ["--noproxy", "*", "-X", "LIST", "-w", " %{exitcode}\n"]
    said = await output_of("curl", *flags, f"{proxy.url}/?q=café", f"{proxy.url}/hurt")
    assert (said, len(upstream.seen)) == ("ok 0\n 56\n", 1)
