import json

import pytest

from sse_chaos.core.framing.sse import SseFramer
from sse_chaos.core.stream.inbox import SLICE
from sse_chaos.profiles import load_profile
from tests.support import raw
from tests.support.offline import tokens
from tests.support.upstream import chunk, head

THREE = [{"id": n, "data": n} for n in (1, 2, 3)]


def numbered(*numbers):
    return b"".join(b"id: %d\ndata: %d\n\n" % (n, n) for n in numbers)


async def test_the_first_match_wins_and_a_scopes_own_come_first(start_proxy):
    proxy = await start_proxy(profile={"fixtures": [{"urlPattern": "/a", "events": THREE}]})
    await proxy.put(scope="s", fixtures=[{"urlPattern": "/a", "attempt": 2, "events": THREE[:1]}])
    bodies = [(await proxy.fetch("/__chaos/s/s/a")).body for _ in range(3)]
    assert bodies == [numbered(1, 2, 3), numbered(1), numbered(1, 2, 3)]
    missed = await proxy.fetch("/b")
    assert (missed.status, json.loads(missed.body)["error"]["code"]) == (502, "no_upstream")


async def test_raw_bytes_are_framed_and_ruled_and_waits_part_the_chunks(start_proxy):
    events = [{"raw": "data: a"}, {"raw": "\n\ndata: b\n\n"}, {"data": "c", "waitMs": 1}]
    rules = [{"fault": "drop", "onNth": 1}]
    proxy = await start_proxy(profile={"fixtures": [{"events": events}], "rules": rules})
    assert (await proxy.fetch()).chunks == [b"data: b\n\n", b"data: c\n\n"]


@pytest.mark.parametrize("end", ["clean", "abort", "reset"])
async def test_a_fixtures_ending(start_proxy, end):
    proxy = await start_proxy(profile={"fixtures": [{"events": THREE, "end": end}]})
    response = await proxy.fetch()
    assert (response.body, response.ending) == (numbered(1, 2, 3), end)


@pytest.mark.parametrize(
    ("rule", "rest"),
    [
        ({"fault": "close"}, [3]),
        ({"fault": "close", "when": "before"}, [2, 3]),
        ({"fault": "truncate"}, [2, 3]),
    ],
)
async def test_continue_goes_on_after_the_last_event_taken_whole(start_proxy, rule, rest):
    fixture = {"events": THREE, "onReconnect": "continue"}
    rules = [rule | {"onNth": 2, "attempt": 1}]
    proxy = await start_proxy(profile={"fixtures": [fixture], "rules": rules})
    await proxy.fetch("/a")
    assert (await proxy.fetch("/a")).body == numbered(*rest)
    assert [(await proxy.fetch("/a")).status for _ in range(2)] == [204, 204]
    assert (await proxy.fetch("/b")).body == numbered(1, 2, 3)


async def test_continue_keeps_a_json_array_well_formed(start_proxy):
    fixture = {"events": THREE, "onReconnect": "continue", "contentType": "application/json"}
    rules = [{"fault": "close", "limit": 1}]
    proxy = await start_proxy(profile={"fixtures": [fixture], "rules": rules})
    assert (await proxy.fetch()).body == b"[1"
    assert json.loads((await proxy.fetch()).body) == [2, 3]


async def test_last_event_id(start_proxy):
    proxy = await start_proxy(
        profile={"fixtures": [{"events": THREE, "onReconnect": "last-event-id"}]}
    )
    got = [await proxy.fetch(headers={"Last-Event-ID": last}) for last in ("1", "3", "unknown")]
    assert [(r.status, r.body) for r in got] == [
        (200, numbered(2, 3)),
        (204, b""),
        (200, numbered(1, 2, 3)),
    ]


async def test_a_page_on_another_origin_may_call_a_fixture(proxy, upstream):
    await proxy.put(fixtures=[{"method": "POST", "bodyContains": "x", "events": THREE}])
    origin = {"Origin": "http://app.test"}
    preflight = await proxy.fetch(
        method="OPTIONS", headers=origin | {"Access-Control-Request-Method": "POST"}
    )
    response = await proxy.fetch(method="POST", headers=origin, body=b"x")
    assert {r.headers["Access-Control-Allow-Origin"] for r in (preflight, response)} == {
        "http://app.test"
    }
    assert upstream.seen == []


async def test_a_frozen_profile_carries_a_file_that_lay_beside_its_profile(
    serve, start_proxy, tmp_path
):
    data = b"\xef\xbb\xbfdata: \xff\r\n\r\n: c\n" + tokens(1) + b"data: tail"
    (tmp_path / "a.sse").write_bytes(data)
    (tmp_path / "p.yaml").write_text("fixtures: [{file: a.sse}]")
    first, second = serve("--profile", tmp_path / "p.yaml"), await start_proxy()
    await second.ok("PUT", "/profile", await first.ok("GET", "/frozen"))
    assert (await first.fetch()).body == (await second.fetch()).body == data


async def test_a_recording_plays_back_with_its_ending(start_proxy, upstream, tmp_path):
    async def reply(visit):
        visit.write(head() + chunk(tokens(1, 2) + b"data: \xff"))
        visit.die()

    upstream.reply = reply
    recorder = await start_proxy(
        upstream.url, record=tmp_path, profile={"rules": [{"fault": "drop"}]}
    )
    await recorder.fetch("/v1/chat?x=1", method="POST")
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "0001-v1-chat.sse",
        "0001-v1-chat.yaml",
    ]
    player = await start_proxy(fixtures=tmp_path)
    await player.ok("PUT", "/profile", (tmp_path / "0001-v1-chat.yaml").read_text())
    response = await player.fetch("/v1/chat", method="POST")
    assert (response.body, response.ending) == (tokens(1, 2) + b"data: \xff", "abort")


async def test_a_recording_cut_short_by_a_crash_still_plays(serve, upstream, tmp_path):
    recorder = serve("--upstream", upstream.url, "--record", tmp_path / "kept")
    client = await raw.send(recorder.url)
    (await upstream.visits.get()).write(head() + chunk(tokens(1, 2)))
    await (await client.read_head()).read_until(tokens(2))
    recorder.inside.kill()
    [path] = (tmp_path / "kept").glob("*.yaml")
    assert len(load_profile(path).fixtures[0][0].waits_ms) == 2
    assert (await serve("--profile", path).fetch()).body == tokens(1, 2)
    text = path.read_text()
    for length in range(text.index("waitsMs:") + len("waitsMs:"), len(text)):
        path.write_text(text[:length])
        assert load_profile(path).fixtures[0][1].data == tokens(1, 2)


async def test_has_headers_picks_rules_and_fixtures(start_proxy):
    fixtures = [{"hasHeaders": {"Last-Event-ID": "*"}, "events": THREE[2:]}, {"events": THREE}]
    rules = [
        {"fault": "respond", "status": 401, "hasHeaders": {"Authorization": "Bearer old"}},
        {"fault": "drop", "onNth": 1, "hasHeaders": {"Last-Event-ID": None}},
    ]
    proxy = await start_proxy(profile={"fixtures": fixtures, "rules": rules})
    assert (await proxy.fetch(headers={"authorization": "Bearer old"})).status == 401
    assert (await proxy.fetch(headers={"Authorization": "Bearer new"})).body == numbered(2, 3)
    assert (await proxy.fetch(headers={"Last-Event-ID": "2"})).body == numbered(3)


async def test_a_fixture_can_take_its_connection_down(start_proxy):
    proxy = await start_proxy(profile={"fixtures": [{"events": THREE, "end": "disconnect"}]})
    response = await proxy.fetch()
    assert (response.body, response.ending) == (numbered(1, 2, 3), "reset")


async def test_a_fixtures_own_headers_beat_the_defaults(start_proxy):
    own = {"Mcp-Session-Id": "s-1", "cache-control": "max-age=1", "Content-Type": None}
    profile = {"fixtures": [{"events": THREE, "responseHeaders": own}]}
    proxy = await start_proxy(profile=profile | {"framings": [{"framing": "none"}]})
    response = await proxy.fetch()
    assert (response.body, response.headers["Mcp-Session-Id"]) == (numbered(1, 2, 3), "s-1")
    assert response.headers["Cache-Control"] == "max-age=1"
    assert "Content-Type" not in response.headers


async def test_scopes_share_a_file_until_it_changes(start_proxy, tmp_path):
    (tmp_path / "a.sse").write_bytes(numbered(1))
    proxy = await start_proxy(fixtures=tmp_path)

    async def file_of(scope):
        await proxy.put(scope=scope, fixtures=[{"file": "a.sse"}])
        return proxy.inside.scopes.get(scope).profile.fixtures[0][1].data

    assert await file_of("a") is await file_of("b")
    (tmp_path / "a.sse").write_bytes(numbered(1, 2))
    assert await file_of("c") == numbered(1, 2)
    assert (await proxy.fetch("/__chaos/s/a/")).body == numbered(1)


async def test_a_file_is_framed_only_as_far_as_it_is_sent(start_proxy, tmp_path, monkeypatch):
    (tmp_path / "a.sse").write_bytes(numbered(1) * (256 << 10))
    fixture = {"file": "a.sse", "intervalMs": 60_000}
    proxy = await start_proxy(profile={"fixtures": [fixture]}, fixtures=tmp_path)
    fed, feed = [], SseFramer.feed
    monkeypatch.setattr(SseFramer, "feed", lambda f, data: fed.append(len(data)) or feed(f, data))
    (await (await proxy.open()).read_until(numbered(1))).close()
    assert 0 < sum(fed) <= 2 * SLICE


@pytest.mark.parametrize("last", [1, 2500, 4999])
async def test_a_long_file_resumes_anywhere(start_proxy, tmp_path, last):
    (tmp_path / "a.sse").write_bytes(numbered(*range(5001)) + b": tail\n")
    fixture = {"file": "a.sse", "onReconnect": "last-event-id"}
    proxy = await start_proxy(profile={"fixtures": [fixture]}, fixtures=tmp_path)
    response = await proxy.fetch(headers={"Last-Event-ID": last})
    assert response.body == numbered(*range(last + 1, 5001)) + b": tail\n"
