"""An app's checks of `Host` and `Origin` give through the proxy what they give directly."""

import pytest

from tests.support import raw
from tests.support.addressing import sent_to
from tests.support.upstream import whole


@pytest.fixture
def guarded(upstream):
    """As strict as the MCP SDKs' guards and the frameworks' CSRF checks together."""

    async def reply(visit):
        asked = visit.headers
        hosts = {asked["Host"], asked.get("X-Forwarded-Host", asked["Host"])}
        own = asked["Host"] == f"127.0.0.1:{upstream.port}"
        if origin := asked.get("Origin"):
            own &= {origin} == {f"http://{host}" for host in hosts}
        own &= asked.get("Referer", upstream.url + "/").startswith(upstream.url + "/")
        visit.write(whole(status="200 OK" if own else "403 Forbidden"))

    upstream.reply = reply
    return upstream


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Origin": "{url}", "Referer": "{url}/page?a"}, 200),
        ({"Referer": "{url}/page"}, 200),
        ({"Origin": "http://evil.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Referer": "{url}0/page"}, 403),
        ({"Host": "evil.example"}, 403),
        ({"Host": "evil.example", "Origin": "http://evil.example"}, 403),
        ({"Host": "localhost.evil.example:8080"}, 403),
    ],
)
async def test_a_guard_decides_as_it_does_directly(proxy, guarded, headers, status):
    await proxy.put(scope="a")
    own_origin = (await proxy.ok("POST", "/origin", scope="a"))["origin"]
    for url in (guarded.url, proxy.url, own_origin):
        sent = {name: value.format(url=url) for name, value in headers.items()}
        assert (await raw.fetch(url, method="POST", headers=sent)).status == status, url


@pytest.mark.parametrize(
    ("upstream", "called", "host"),
    [
        ("http://localhost:3000", "127.0.0.1:8080", "localhost:3000"),
        ("http://localhost:3000", "[::1]:8080", "localhost:3000"),
        ("http://localhost:3000", "tenant.localhost:8080", "tenant.localhost:8080"),
        ("http://localhost:3000", "192.168.1.5:8080", "192.168.1.5:8080"),
        ("http://localhost:11434", "host.docker.internal:8080", "localhost:11434"),
        ("http://app.localhost:1355", "localhost:8080", "app.localhost:1355"),
        ("http://10.0.0.7:3000", "evil.example", "evil.example"),
        ("http://app:3000", "127.0.0.1:8080", "127.0.0.1:8080"),
        ("http://app:3000", "sidecar:8080", "app:3000"),
        ("http://app:3000", "evil.example", "evil.example"),
        ("http://host.docker.internal:3000", "127.0.0.1:8080", "localhost:3000"),
        ("http://host.docker.internal:3000", "sidecar:8080", "host.docker.internal:3000"),
        ("https://api.provider.example", "127.0.0.1:8080", "api.provider.example"),
        ("https://api.provider.example", "chaos.tests.svc:8080", "api.provider.example"),
    ],
)
def test_the_host_is_the_one_that_the_client_would_have_called(upstream, called, host):
    assert sent_to(upstream, f"http://{called}")["Host"] == host


def test_a_hosted_service_is_not_told_of_the_proxy():
    own = "http://localhost:8080"
    assert sent_to("https://Site.example:443", own, Origin=own, Referer=f"{own}/a") == {
        "Host": "Site.example:443",
        "Origin": "https://site.example",
        "Referer": "https://site.example/a",
    }
    assert sent_to("https://site.example", own) == {"Host": "site.example"}


def test_a_foreign_page_never_passes_for_a_hosted_services_own():
    evil = "http://evil.example"
    assert sent_to("https://site.example", evil, Origin=evil)["Origin"] == evil


def test_a_local_app_can_build_links_to_the_proxy():
    assert sent_to("http://localhost:3000", "https://localhost:8080") == {
        "Host": "localhost:3000",
        "X-Forwarded-Host": "localhost:8080",
        "X-Forwarded-Proto": "https",
    }


@pytest.mark.parametrize("keys", [{"preserve_host": True}, {"X_Forwarded_Host": "localhost:80"}])
def test_a_host_that_stays_keeps_its_origin(keys):
    sent = sent_to(
        "http://localhost:3000", "http://localhost:80", Origin="http://localhost:80", **keys
    )
    assert (sent["Host"], sent["Origin"]) == ("localhost:80", "http://localhost:80")


@pytest.mark.parametrize(
    ("cookie", "kept"),
    [
        ("a=1; Domain=.LOCALHOST; Path=/", "a=1; Path=/"),
        ("a=1; Domain=other.example", "a=1; Domain=other.example"),
        ("domain=localhost", "domain=localhost"),
    ],
)
async def test_a_cookie_for_the_upstreams_name_reaches_the_page(
    start_proxy, upstream, cookie, kept
):
    upstream.reply = whole(b"", f"Set-Cookie: {cookie}")
    proxy = await start_proxy(f"http://localhost:{upstream.port}")
    assert (await proxy.fetch()).headers["Set-Cookie"] == kept
    assert (await proxy.fetch(headers={"Host": "localhost"})).headers["Set-Cookie"] == cookie
