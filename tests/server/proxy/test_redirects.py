"""A redirect within the upstreams stays on the proxy; `--mount` takes its prefix off and on."""

import pytest

from sse_chaos.server import Proxy, Settings, Upstream
from tests.support import raw
from tests.support.upstream import whole

SCOPE = "/__chaos/s/default"
TERMINATED = {"Host": "app.test", "X-Forwarded-Proto": "https"}


def redirects(upstream, location):
    upstream.reply = whole(b"", f"Location: {location}", status="302 Found")


@pytest.mark.parametrize(
    ("location", "headers", "pointed"),
    [
        ("{upstream}/base/next?a=%2F#f", {}, "{proxy}{scope}/next?a=%2F#f"),
        ("{upstream}/base?a", {}, "{proxy}{scope}/?a"),
        ("/base/next", {}, "{scope}/next"),
        ("{proxy}/next", {}, "{proxy}{scope}/next"),
        ("{proxy}{scope}/next", {}, "{proxy}{scope}/next"),
        ("next", {}, "next"),
        ("http://elsewhere.test/base/x", {}, "http://elsewhere.test/base/x"),
        ("{upstream}0/base/x", {}, "{upstream}0/base/x"),
        ("{upstream}/basement", {}, "{upstream}/basement"),
        ("http://[bad/base/x", {}, "http://[bad/base/x"),
        ("http://localhost:{port}/base/x", {}, "{proxy}{scope}/x"),
        ("http://LOCALHOST.:{port}/base/x", {}, "{proxy}{scope}/x"),
        ("http://[::1]:{port}/base/x", {}, "{proxy}{scope}/x"),
        ("//0.0.0.0:{port}/base/x", {}, "{proxy}{scope}/x"),
        ("https://127.0.0.1:{port}/base/x", {}, "https://127.0.0.1:{port}/base/x"),
        ("{upstream}/base/x", TERMINATED, "https://app.test{scope}/x"),
        ("https://127.0.0.1:{port}/base/x", TERMINATED, "https://app.test{scope}/x"),
        ("https://app.test/x", TERMINATED, "https://app.test{scope}/x"),
        ("{upstream}/base/x", {"X-Forwarded-Host": "a.test, b"}, "http://a.test{scope}/x"),
    ],
)
async def test_redirects_are_pointed_back_and_never_followed(
    start_proxy, upstream, location, headers, pointed
):
    proxy = await start_proxy(upstream.url + "/base")
    names = {"upstream": upstream.url, "port": upstream.port, "proxy": proxy.url, "scope": SCOPE}
    redirects(upstream, location.format(**names))
    response = await proxy.fetch(f"{SCOPE}/first", headers=headers)
    assert response.headers["Location"] == pointed.format(**names)
    assert [visit.target for visit in upstream.seen] == ["/base/first"]


@pytest.mark.parametrize("protocol", ["https", "h2"])
async def test_the_proxys_own_tls_shows_in_both_directions(proxy, upstream, protocol):
    redirects(upstream, f"{upstream.url}/next")
    response = await raw.fetch(raw.over(protocol, proxy.url))
    assert upstream.seen[0].headers["X-Forwarded-Proto"] == "https"
    assert response.headers["Location"] == proxy.url.replace("http:", "https:") + "/next"


@pytest.fixture
async def mounted(upstream):
    mounts = (f"/one={upstream.url}/v1", f"/two/={upstream.url}")
    async with Proxy(Settings(port=0, upstreams=tuple(map(Upstream.parse_mount, mounts)))) as proxy:
        yield proxy.url


async def test_a_mount_takes_its_prefix_off(mounted, upstream):
    upstream.reply = whole()
    for target in ("/one/chat?a", "/two/chat", "/one", "/two?a", f"{SCOPE}/two/two"):
        await raw.fetch(mounted, target)
    assert [visit.target for visit in upstream.seen] == [
        "/v1/chat?a",
        "/chat",
        "/v1",
        "/?a",
        "/two",
    ]
    assert (await raw.fetch(mounted, "/oneself")).status == 502


@pytest.mark.parametrize(
    ("target", "location", "pointed"),
    [
        ("/one/a", "/v1/b?c", "/one/b?c"),
        ("/two/a", "/b", "/two/b"),
        ("/one/a", "{upstream}/v1/b", "{proxy}/one/b"),
        ("/one/a", "{upstream}/other", "{proxy}/two/other"),
        ("/one/a", "{proxy}/v1/b", "{proxy}/one/b"),
        (f"{SCOPE}/one/a", "/v1/b", f"{SCOPE}/one/b"),
    ],
)
async def test_a_mounts_redirects_get_the_prefix_back(mounted, upstream, target, location, pointed):
    names = {"upstream": upstream.url, "proxy": mounted}
    redirects(upstream, location.format(**names))
    assert (await raw.fetch(mounted, target)).headers["Location"] == pointed.format(**names)
