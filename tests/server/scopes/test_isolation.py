"""No scope holds up another, or takes all the memory."""

import asyncio
import json
import os
import signal

import pytest

from sse_chaos.core.rules.selectors import Request, RequestSelector
from sse_chaos.server.scopes import log_file
from sse_chaos.server.scopes.claims import Claims
from tests.support.driver import until
from tests.support.offline import tokens
from tests.support.upstream import chunk, head, whole

DROP = {"fault": "drop"}
needs_pipes = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")


async def test_a_search_for_many_claims_gives_the_loop_turns(monkeypatch):
    claims = Claims()
    for number in range(2000):
        claims.set(str(number), f"claim {number:04}")
    body = b"%41" * 50_000 + b"claim%201999"
    assert await claims.claimant(Request("POST", "/", body=body)) == "1999"

    monkeypatch.setattr("sse_chaos.server.pacing._SLICE_SECONDS", -1)
    search, turns = asyncio.create_task(claims.claimant(Request("POST", "/", body=body))), 0
    while not search.done():
        turns += 1
        await asyncio.sleep(0)
    assert turns > 2000


@pytest.mark.parametrize("section", ["rules", "fixtures", "framings"])
async def test_many_searches_of_a_body_give_the_loop_turns(proxy, upstream, monkeypatch, section):
    keys = {"rules": DROP, "fixtures": {"events": []}, "framings": {"framing": "sse"}}[section]
    many = [keys | {"bodyContains": f"absent {number}"} for number in range(300)]
    await proxy.ok("PUT", "/profile", {section: many})
    upstream.streams(tokens(1))
    loop, selects, in_this_turn, most = (
        asyncio.get_running_loop(),
        RequestSelector.selects_url,
        [],
        0,
    )

    def counting(selector, request):
        nonlocal most
        in_this_turn.append(selector)
        most = max(most, len(in_this_turn))
        loop.call_soon(in_this_turn.clear)
        return selects(selector, request)

    monkeypatch.setattr(RequestSelector, "selects_url", counting)
    monkeypatch.setattr("sse_chaos.server.pacing._SLICE_SECONDS", -1)
    assert (await proxy.fetch(method="POST", body=b"x" * 1000)).body == tokens(1)
    assert 0 < most < 5


async def test_past_the_total_the_largest_log_loses_its_oldest(start_proxy, upstream):
    upstream.streams(tokens(*range(3000)))
    proxy = await start_proxy(upstream.url)
    proxy.inside.scopes.budget.total = 2 << 20
    await proxy.put(DROP | {"firstN": 3}, scope="quiet")
    await proxy.put(DROP, scope="flood")
    for scope in ("quiet", "flood"):
        await proxy.fetch(f"/__chaos/s/{scope}/")
    proxy.inside.scopes.budget.total = 8 << 20  # room to make the answers
    quiet, flood = [await proxy.ok("GET", "/log", scope=scope) for scope in ("quiet", "flood")]
    assert (len(quiet["entries"]), quiet["lost"]) == (3, 0)
    assert 1000 < len(flood["entries"]) == 3000 - flood["lost"] < 2048
    assert flood["entries"][-1]["seq"] == 3000

    await proxy.ok("POST", "/reset", scope="flood")
    proxy.inside.scopes.budget.total = 2 << 20
    await proxy.put(DROP | {"firstN": 1000}, scope="quiet")
    await proxy.fetch("/__chaos/s/quiet/")
    proxy.inside.scopes.budget.total = 8 << 20
    assert len(await proxy.log(scope="quiet")) == 1003


async def test_past_the_total_the_scope_with_most_headers_loses_its_oldest(start_proxy, upstream):
    upstream.reply = whole()
    proxy = await start_proxy(upstream.url)
    proxy.inside.scopes.budget.total = 2 << 20
    await proxy.put(scope="flood")
    await proxy.fetch("/quiet")
    for _ in range(100):
        await proxy.fetch("/__chaos/s/flood/", headers={f"X-{n}": "x" * 8000 for n in range(4)})
    flood = await proxy.ok("GET", "/requests", scope="flood")
    assert 30 < flood["lost"] < 70
    assert [int(r["id"]) for r in flood["requests"]] == [*range(flood["lost"] + 1, 101)]
    assert len(await proxy.requests()) == 1


@needs_pipes
async def test_a_log_pipe_that_is_read_late_gets_whole_lines_up_to_the_limit(
    start_proxy, upstream, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(log_file, "MAX_BACKLOG", 100_000)
    os.mkfifo(path := tmp_path / "pipe")
    upstream.streams(tokens(*range(2000)))
    proxy = await start_proxy(upstream.url, profile={"rules": [DROP]}, log_file=path)
    assert (await proxy.fetch()).ending == "clean"
    assert caplog.text.count("lines are skipped") == 1

    read = bytearray()
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe:

        def drained():
            data = pipe.read()
            read.extend(data or b"")
            return not data and len(read) > 100_000 and read.endswith(b"\n")

        await until(drained)
    numbers = [json.loads(line)["seq"] for line in read.splitlines()]
    assert numbers == [*range(1, len(numbers) + 1)]
    assert len(numbers) < 2000


@needs_pipes
async def test_a_log_pipe_that_nobody_reads_does_not_defeat_sigterm(serve, upstream, tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    upstream.streams(tokens(*range(2000)))
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb"):
        proxy = serve("--upstream", upstream.url, "--log-file", path)
        await proxy.put(DROP)
        assert (await proxy.fetch()).ending == "clean"
        proxy.inside.send_signal(signal.SIGTERM)
        assert proxy.inside.wait(30) == 0


async def test_a_request_that_finds_no_memory_gets_a_503_and_fails_the_audit(proxy, upstream):
    upstream.reply = whole()
    await proxy.put(scope="a")
    proxy.inside.scopes.budget.total = 1 << 20
    refused = await proxy.fetch("/__chaos/s/a/", headers={"X-Large": "x" * 200_000})
    assert (refused.status, json.loads(refused.body)["error"]["code"]) == (503, "out_of_memory")
    assert (await proxy.fetch()).body == b"ok"
    audit = await proxy.ok("GET", "/audit", scope="a")
    assert [problem["code"] for problem in audit["problems"]] == ["out_of_memory"]


async def test_with_little_memory_an_upload_passes_whole_unless_a_rule_must_read_it(
    proxy, upstream
):
    upstream.reply, body = whole(), os.urandom(900_000)
    proxy.inside.scopes.budget.total = 3 << 20
    assert (await proxy.fetch(method="POST", body=body)).body == b"ok"
    assert upstream.seen[0].received == body
    await proxy.put({"fault": "refuse", "bodyContains": "the end", "optional": True})
    assert (await proxy.fetch(method="POST", body=body + b"the end")).status == 503


async def test_a_connection_that_is_reset_for_memory_fails_the_audit(proxy, upstream):
    upstream.reply = head() + chunk(b"data: 1\n\n")
    await proxy.put(scope="a")
    client = await (await proxy.open("/__chaos/s/a/")).read_until(b"data: 1")
    budget = proxy.inside.scopes.budget
    total, budget.total = budget.total, 1
    budget.make_room()
    budget.total = total
    assert (await client.read_all()).ending == "reset"
    await proxy.wait_for("proxy:memory", scope="a")
    assert not (await proxy.ok("GET", "/audit", scope="a"))["ok"]


async def test_an_upstreams_head_that_finds_no_memory_fails_the_audit(proxy, upstream):
    upstream.reply = whole(b"ok", "X-Large: " + "x" * 200_000)
    proxy.inside.scopes.budget.total = 1 << 20
    assert (await proxy.fetch()).status == 503
    audit = await proxy.ok("GET", "/audit")
    assert [problem["code"] for problem in audit["problems"]] == ["out_of_memory"]
