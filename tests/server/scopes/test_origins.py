import asyncio
import socket
from urllib.parse import urlsplit

import pytest

from tests.support import raw
from tests.support.offline import tokens
from tests.support.programs import free_port
from tests.support.upstream import LAST_CHUNK, chunk, head, whole


async def origin(proxy, scope, **keys):
    return (await proxy.ok("POST", "/origin", scope=scope, **keys))["origin"]


@pytest.mark.parametrize(
    ("target", "forwarded"),
    [
        ("/__chaos/s/a/__chaos/s/a/x?y", "/x?y"),
        ("/__chaos/s/a//__chaos/s/a/__chaos/s/a/x", "/x"),
        ("/__chaos/s/a/__chaos/s/a", "/"),
        ("/__chaos/s/a/api/__chaos/s/a/x", "/api/x"),
        ("/__chaos/s/a/x/__chaos/s/ab?y=/__chaos/s/a", "/x/__chaos/s/ab?y=/__chaos/s/a"),
    ],
)
async def test_a_repeated_prefix_counts_once(proxy, upstream, target, forwarded):
    upstream.reply = whole(b"", "Location: /next")
    await proxy.put(scope="a")
    response = await proxy.fetch(target)
    assert (upstream.seen[0].target, response.headers["Location"]) == (
        forwarded,
        "/__chaos/s/a/next",
    )


@pytest.mark.slow
@pytest.mark.parametrize("base_path", ["", "/api"])
async def test_langgraph_resumes_under_a_prefix(proxy, upstream, base_path, monkeypatch):
    async def reply(visit):
        await visit.body()
        name = b"values" if visit.method == "POST" else b"end"
        visit.write(head("text/event-stream", "Location: /threads/t/join"))
        visit.write(chunk(b"id: 1\nevent: %b\ndata: {}\n\n" % name) + LAST_CHUNK)

    import langgraph_sdk  # it cannot be installed beside our oldest dependencies

    monkeypatch.setenv("no_proxy", "*")
    upstream.reply = reply
    await proxy.put({"fault": "close", "eventType": "values", "end": "abort"}, scope="a")
    url = f"{proxy.url}/__chaos/s/a{base_path}"
    async with langgraph_sdk.get_client(url=url, api_key=None) as client:
        parts = [part.event async for part in client.runs.stream("t", "agent", input={})]
    assert (parts, upstream.seen[-1].target) == (["values", "end"], f"{base_path}/threads/t/join")


async def test_every_request_to_a_scopes_origin_is_its_own(proxy, upstream):
    upstream.streams(tokens(1, 2))
    await proxy.put({"fault": "drop", "onNth": 1}, scope="a")
    await proxy.put(scope="b", claim="theirs")
    first, second = await asyncio.gather(origin(proxy, "a"), origin(proxy, "a"))
    assert first == second != await origin(proxy, "b")
    for target, headers in [("/theirs", {}), ("/", {"X-Chaos-Scope": "b"}), ("/__chaos/s/b/", {})]:
        assert (await raw.fetch(first, target, headers=headers)).body == tokens(2)
    assert (len(await proxy.requests(scope="a")), await proxy.requests(scope="b")) == (3, [])
    assert (await proxy.call("POST", "/origin", scope="none")).status == 404


async def test_the_port_outlives_a_profile_and_goes_with_the_scope(proxy, upstream):
    upstream.reply = whole()
    await proxy.put(scope="a")
    url = await origin(proxy, "a")
    await proxy.ok("DELETE", "/profile", scope="a")
    assert (await raw.fetch(url, "/")).body == b"ok"
    assert (await raw.fetch(url, "/__chaos/reset", method="POST")).status == 200
    await proxy.ok("GET", "/health")
    with pytest.raises(ConnectionRefusedError):
        await raw.fetch(url, "/")


async def test_a_full_range_is_a_429_until_a_scope_goes(start_proxy):
    port = free_port()
    proxy = await start_proxy(scope_ports=range(port, port + 1))
    await proxy.put(scope="a")
    await proxy.put(scope="b")
    with socket.create_server(("127.0.0.1", port)):
        assert (await proxy.call("POST", "/origin", scope="a")).status == 429
    assert urlsplit(await origin(proxy, "a")).port == port
    response = await proxy.call("POST", "/origin", scope="b")
    assert response.status == 429
    assert f"--scope-ports {port}-{port}" in response.json["error"]["message"]
    await proxy.ok("POST", "/reset", scope="a")
    assert urlsplit(await origin(proxy, "b")).port == port


@pytest.mark.parametrize("host", ["chaos", "localhost", "[::1]"])
async def test_the_origin_has_the_name_by_which_the_caller_knows_the_proxy(proxy, host):
    url = await origin(proxy, "default", headers={"Host": f"{host}:8080"})
    assert url.rpartition(":")[0] == f"http://{host}"
