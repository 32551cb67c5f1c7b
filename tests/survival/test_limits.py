"""Each limit, at it and just past it: lowered in CI, at its default in the soak."""

import asyncio
import dataclasses
import json
import re
from pathlib import Path

import pytest

from sse_chaos.cli.serve import serve
from sse_chaos.core.profile import ProfileLimits
from sse_chaos.server import Limits
from tests.support import raw
from tests.support.driver import until
from tests.support.upstream import chunk, head
from tests.survival.rig import KIB, MIB, TINY_EVENT, Flood, bystander_ms, lowering, sized

LIMITS = sized(
    Limits(
        memory=192 * MIB,
        log=50,
        kept=16 * KIB,
        requests=50,
        record=MIB,
        read_ahead=MIB,
        held=64 * KIB,
        history=64 * KIB,
        profile=ProfileLimits(size=256 * KIB, rules=100, depth=12),
    ),
    Limits(),
)
FLAGS = ("memory", "log", "kept", "scope_idle")


def flag_of(name):
    return "--max-" + name.replace("_", "-")


@pytest.fixture
def proxy(capped, upstream, figure):
    fixed = dataclasses.asdict(LIMITS)
    flags = [f"{flag_of(name)}={fixed.pop(name)}" for name in FLAGS]
    memory_mib = LIMITS.memory // MIB
    proxy = capped(
        "--upstream", upstream.url, *flags, memory_mib=memory_mib, code=lowering(**fixed)
    )
    yield proxy
    figure(growth_mib=proxy.growth_mib)


def event(size, mark=0):
    return (b"data: %d" % mark).ljust(size - 2) + b"\n\n"


def events(size):
    """Events of 1 KiB, but for the last, that come to so many bytes."""
    *whole, last = range(size // KIB)
    return [event(KIB, n) for n in whole] + [event(KIB + size % KIB, last)]


async def refusal(proxy, profile, statuses=(400,)):
    """The error's message, once it is shown that the profile changed nothing."""
    before = await proxy.ok("GET", "/profile")
    response = await proxy.call("PUT", "/profile", profile)
    assert response.status in statuses
    assert await proxy.ok("GET", "/profile") == before
    return response.json["error"]["message"]


RECORDS = {
    "one line": ("text/event-stream", b"data: ", b"x", b"\n\n"),
    "short lines": ("text/event-stream", b"data:", b"\ndata:xy", b"\n\n"),
    "unknown fields": ("text/event-stream", b"data:", b"\rab", b"\r\r"),
    "ndjson": ("application/x-ndjson", b'"', b"x", b'"\n'),
}


@pytest.mark.parametrize("shape", RECORDS)
async def test_record(proxy, upstream, shape):
    content_type, start, unit, end = RECORDS[shape]

    def record(size):
        units, spare = divmod(size - len(start) - len(end), len(unit))
        return start + b"x" * spare + unit * units + end

    await proxy.put({"fault": "drop"})
    upstream.streams(record(LIMITS.record), content_type=content_type)
    assert (await proxy.fetch()).body == b""
    upstream.streams(past := record(LIMITS.record + 1), record(100), content_type=content_type)
    assert (await proxy.fetch()).body == past
    assert [(entry["type"], entry["applied"]) for entry in await proxy.log()] == [
        ("sse:drop", True),
        ("sse:oversize", False),
        ("sse:drop", True),
    ]


async def test_read_ahead(proxy, upstream):
    await proxy.put({"fault": "stall", "onNth": 1})
    opening = asyncio.create_task(proxy.open())
    visit = await upstream.visits.get()
    visit.write(head() + chunk(TINY_EVENT))
    response = await opening
    await proxy.wait_for("sse:stall")

    async def has_queued(size):
        return (await proxy.census())["readAhead"] >= size

    visit.send(below := event(LIMITS.read_ahead * 9 // 10))
    await until(lambda: has_queued(len(below)))
    flood = Flood(opening=chunk(TINY_EVENT))
    flooding = asyncio.create_task(flood(visit))
    await flood.is_held_back(proxy)
    assert await has_queued(LIMITS.read_ahead)
    assert not await has_queued(LIMITS.read_ahead + MIB // 2)
    flooding.cancel()
    visit.write(b"0\r\n\r\n")
    await proxy.ok("POST", "/release")
    await response.read_all()
    assert response.ending == "clean"
    assert len(response.body) >= len(below) + flood.sent * 0.99


@pytest.mark.parametrize("rule", [{"fault": "coalesce"}, {"fault": "reorder", "by": 1 << 30}])
@pytest.mark.parametrize("past", [0, 1], ids=["at", "past"])
async def test_held_records(proxy, upstream, rule, past):
    sent = events(LIMITS.held + past)
    upstream.reply = head() + chunk(b"".join(sent))
    await proxy.put(rule)
    response = await proxy.open()

    async def holds_the_last():
        return (await proxy.ok("GET", "/profile"))["rules"][0]["fired"] == len(sent)

    await until(holds_the_last)
    if past:
        await response.read_until(sent[-1])
        assert response.body == b"".join(sent)
    else:
        assert (await proxy.requests())[0]["eventsOut"] == 0
    response.close()


@pytest.mark.parametrize("past", [0, 1], ids=["at", "past"])
async def test_history(proxy, upstream, past):
    sent = events(LIMITS.history + past)
    await proxy.put({"fault": "replay"})
    upstream.streams(*sent)
    await proxy.fetch()
    upstream.streams()
    assert (await proxy.fetch()).body == b"".join(sent[past:])


async def test_tiny_events_cannot_make_holding_and_history_dear(proxy, upstream):
    body = TINY_EVENT * (LIMITS.held // len(TINY_EVENT))
    upstream.streams(body)
    await proxy.put({"fault": "coalesce"}, {"fault": "replay"})
    assert (await proxy.fetch()).body == body
    assert proxy.growth_mib < 96


@pytest.mark.parametrize(
    "template", ['{"fixtures": [{"events": [{"data": "%s"}]}]}', "seed: 1 #%s"]
)
async def test_profile_size(proxy, template):
    filling = "x" * (LIMITS.profile.size - len(template % ""))
    await proxy.ok("PUT", "/profile", template % filling)
    assert f"{LIMITS.profile.size:,} bytes" in await refusal(proxy, template % (filling + "x"))


async def test_profile_size_with_aliases_expanded(proxy):
    def profile(copies):
        text = "x" * (LIMITS.profile.size // 8 - 100)
        return f"fixtures: [{{events: [&a {{data: {text}}}{', *a' * (copies - 1)}]}}]"

    await proxy.ok("PUT", "/profile", profile(8))
    assert "aliases expanded" in await refusal(proxy, profile(9))
    laughs = "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n}, ' * 30}]\n" for n in range(9))
    assert "aliases expanded" in await refusal(proxy, "k0: &k0 ha\n" + laughs)


@pytest.mark.parametrize(
    ("start", "unit", "end"),
    [
        ('{"rules": [{"fault": "drop", "onNth": [', "0,", "0]}]}"),
        ('{"fixtures": [{"events": [', '{"dota":1},', "1]}]}"),
        ('{"fixtures": [', "{},", "{}]}"),
        ('{"rules": [{"fault": "drop",', '"k%d":0,', '"k":0}]}'),
        ("{", "a,", "a}"),
        ("<<: [", "{k%d: 0},", "{}]"),
    ],
    ids=["bad counts", "bad events", "empty fixtures", "unknown keys", "repeated keys", "merges"],
)
async def test_a_profile_of_the_largest_size_that_is_all_mistakes(proxy, start, unit, end):
    count = (LIMITS.profile.size - 100) // len(unit.replace("%d", "1234567"))
    units = (unit % n for n in range(count)) if "%" in unit else [unit * count]
    # So many maps may be refused for their memory, before they are checked.
    statuses = [400, 503] if sized(unit == "{},", True) else [400]
    assert len(await refusal(proxy, start + "".join(units) + end, statuses)) < 64 * KIB


@pytest.mark.parametrize("spell", [json.dumps, lambda profile: "---\n" + json.dumps(profile)])
async def test_profile_rules(proxy, upstream, spell):
    count = LIMITS.profile.rules
    rules = [{"fault": "drop", "attempt": 1, "onNth": 2 * n + 1} for n in range(count + 1)]
    assert f"{count:,}" in await refusal(proxy, spell({"rules": rules}))
    assert len((await proxy.ok("PUT", "/profile", spell({"rules": rules[:-1]})))["rules"]) == count
    upstream.streams((event(10, 1) + event(10, 2)) * count)
    assert (await proxy.fetch()).body == event(10, 2) * count


@pytest.mark.parametrize("start", ["", "---\n"], ids=["JSON", "YAML"])
async def test_profile_depth(proxy, start):
    def profile(depth):
        nest = "[" * (depth - 3) + "]" * (depth - 3)
        return start + '{"rules": [{"fault": "respond", "bodyJson": ' + nest + "}]}"

    await proxy.ok("PUT", "/profile", profile(LIMITS.profile.depth))
    assert len((await proxy.fetch()).body) == 2 * (LIMITS.profile.depth - 3)
    assert b"bodyJson" in await proxy.ok("GET", "/frozen")
    for depth in (LIMITS.profile.depth + 1, 100_000):
        assert f"limit of {LIMITS.profile.depth}" in await refusal(proxy, profile(depth))


async def test_log(proxy, upstream):
    await proxy.put({"fault": "drop"})
    for more, lost in ((LIMITS.log, 0), (1, 1)):
        upstream.streams(event(KIB) * more)
        await proxy.fetch()
        log = await proxy.ok("GET", "/log")
        assert (len(log["entries"]), log["entries"][0]["seq"]) == (LIMITS.log, 1 + lost)
        assert log["lost"] == lost
        assert (await proxy.call("GET", "/frozen")).status == (409 if lost else 200)


async def test_requests(proxy, upstream):
    upstream.streams(TINY_EVENT)
    for more, lost in ((LIMITS.requests, 0), (1, 1)):
        for _ in range(more):
            await proxy.fetch()
        listed = await proxy.ok("GET", "/requests")
        assert (len(listed["requests"]), listed["lost"]) == (LIMITS.requests, lost)
        assert (await proxy.call("GET", "/requests/1")).status == (404 if lost else 200)


@pytest.mark.parametrize("past", [0, 1], ids=["at", "past"])
async def test_kept_bytes(proxy, upstream, past):
    body = b"".join(events(LIMITS.kept + past))
    upstream.streams(body)
    assert (await proxy.fetch()).body == body
    for side in ("upstream", "delivered"):
        kept = await proxy.call("GET", f"/requests/1/{side}")
        assert kept.body == body[: LIMITS.kept]
        assert kept.headers["X-Chaos-Cut"] == ("true" if past else "false")
        assert (await proxy.ok("GET", "/requests/1"))["cut"][side] == bool(past)


async def test_when_memory_is_short_the_oldest_captures_go(capped, upstream):
    proxy = capped("--upstream", upstream.url, memory_mib=192)
    upstream.streams(body := event(MIB * 99 // 100))  # the rest is for the times of its chunks
    fitting = Limits(memory=192 * MIB).budget // (2 * MIB)
    for more, first in ((fitting - 5, body), (7, b"")):  # an open stream needs room too
        for _ in range(more):
            await proxy.fetch()
        assert await proxy.ok("GET", "/requests/1/upstream") == first
    assert await proxy.ok("GET", f"/requests/{fitting}/upstream") == body
    assert (await proxy.ok("GET", "/requests/1"))["cut"]["upstream"]


async def test_scopes_are_refused_when_memory_is_short_until_some_are_reset(capped):
    proxy = capped(memory_mib=192)
    profile = {"fixtures": [{"events": [{"data": "x" * sized(100_000, 10)}]}]}
    for number in range(5000):
        if (answer := await proxy.call("PUT", "/profile", profile, scope=number)).status != 200:
            break
    assert (answer.status, answer.json["error"]["code"]) == (503, "out_of_memory")
    assert number > 100
    assert (await proxy.call("GET", "/profile", scope=number)).status == 404
    for number in range(10):
        await proxy.ok("POST", "/reset", scope=number)
    await proxy.ok("PUT", "/profile", profile, scope="one-more")
    await bystander_ms(proxy, 1)


async def test_a_fixtures_file_is_counted_once_and_until_its_last_scope_goes(capped, tmp_path):
    for name in "ab":
        (tmp_path / name).write_bytes(event(14 * MIB))
    proxy = capped("--fixtures", tmp_path, memory_mib=192)
    for scope in range(3):
        await proxy.put(fixtures=[{"file": "a"}], scope=scope)
    for scope in range(3):
        assert "--max-memory" in await refusal(proxy, {"fixtures": [{"file": "b"}]}, [503])
        await proxy.ok("POST", "/reset", scope=scope)
    await proxy.put(fixtures=[{"file": "b"}])


async def test_an_idle_scope_goes_and_one_with_an_open_stream_stays(capped):
    proxy = capped("--max-scope-idle=2")
    await proxy.put(fixtures=[{"events": [], "end": "open"}], scope="busy")
    response = await raw.open_stream(proxy.url, "/__chaos/s/busy/")
    await proxy.put(scope="idle")

    async def scopes_are(*names):
        return {scope["scope"] for scope in (await proxy.ok("GET", "/scopes"))["scopes"]} == {
            *names
        }

    await until(lambda: scopes_are("default", "busy"))
    response.close()
    await until(lambda: scopes_are("default"))


def test_the_manual_gives_every_flag_with_its_default():
    manual = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
    assert dict(re.findall(r"^\| `(--max-[a-z-]+)` \| `([^|]+)` \|", manual, re.M)) == {
        flag.opts[0]: str(flag.default) for flag in serve.params if "--max-" in flag.opts[0]
    }
