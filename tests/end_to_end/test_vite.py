"""A Vite dev server behind the proxy, in a real browser."""

import json
import subprocess
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
import yaml

from tests.support import raw
from tests.support.addressing import sent_to
from tests.support.programs import ROOT, need_chromium, need_npm_package

HERE = Path(__file__).parent


@pytest.fixture
def app(tmp_path):
    need_npm_package("vite")
    folder = tmp_path / "app"
    folder.mkdir()
    (folder / "index.html").write_text('<body><script type="module" src="/main.ts"></script>')
    (folder / "main.ts").write_text(
        'const text: string = "before";\n'
        "document.body.textContent = text;\n"
        "import.meta.hot.accept();\n"
    )
    return folder


@pytest.fixture
def vite(app, start_program):
    return start_program("node", HERE / "vite-server.mjs", app)


@pytest.mark.timeout(240)
async def test_a_hot_update_arrives_through_the_proxy(app, vite, serve):
    need_chromium()
    proxy = serve("--upstream", vite, "--profile", "dropped-events")
    command = ["node", HERE / "vite-page.mjs", proxy.url, app / "main.ts"]
    seen = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    # Vite's client would open a second socket, straight to Vite, if the first one failed.
    [socket] = seen["sockets"]
    assert socket.startswith(proxy.url.replace("http", "ws") + "/")
    assert seen["messages"][:2] == ["connected", "update"]
    assert seen["loads"] == 1
    requests = await proxy.requests()
    assert [request["status"] for request in requests].count(101) == 1
    assert any(request["url"].startswith("/main.ts?t=") for request in requests)


async def test_modules_and_their_revalidation_are_unchanged(vite, serve):
    proxy = serve("--upstream", vite)
    for path in ("/", "/@vite/client", "/main.ts"):
        direct, proxied = await raw.fetch(vite, path), await proxy.fetch(path)
        assert (proxied.status, proxied.body) == (200, direct.body)
        assert proxied.headers["Content-Type"] == direct.headers["Content-Type"]
        again = await proxy.fetch(path, headers={"If-None-Match": direct.headers["ETag"]})
        assert again.status == 304


@pytest.mark.parametrize(
    ("file", "service"),
    [
        ("docker-compose.yml", ["services", "sidecar", "environment"]),
        ("examples/compose/compose.yaml", ["services", "sidecar", "environment"]),
        ("examples/github-actions/test.yml", ["jobs", "browser", "services", "sse-chaos", "env"]),
    ],
)
async def test_the_deployment_examples_send_a_host_that_vite_accepts(vite, file, service):
    variables = reduce(getitem, service, yaml.safe_load((ROOT / file).read_text()))
    host = sent_to(variables["SSE_CHAOS_UPSTREAM"], "http://127.0.0.1:8080")["Host"]
    assert (await raw.fetch(vite, "/", headers={"Host": host})).status == 200
    assert (await raw.fetch(vite, "/", headers={"Host": "app:3000"})).status == 403
