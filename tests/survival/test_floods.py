"""However fast an upstream sends, memory stays within the limits and others are still served."""

import asyncio
import gc
import weakref
import zlib
from statistics import median

import pytest

from sse_chaos.server import Limits
from tests.support import raw
from tests.support.driver import until
from tests.support.upstream import chunk, head
from tests.survival.rig import (
    EVENT,
    KIB,
    MIB,
    SOAK,
    TINY_EVENT,
    Flood,
    bystander_ms,
    discard,
    lowering,
    sized,
)

LONG_DELAY = {"fault": "delay", "delayMs": 60_000}
JSON_EVENT = b'data: {"a":1}\n\n'
PER_STREAM_MIB = 1.25  # what a flooded stream's buffers hold, besides its read-ahead


async def others_are_served(proxy, figure):
    times = await bystander_ms(proxy, sized(3, 100))
    figure(growth_mib=proxy.growth_mib, bystander_ms=median(times), worst_ms=times[-1])
    if SOAK:
        assert median(times) < 250


def gzipped_blocks(unit):
    """A gzip stream's start, and a block that may follow it any number of times."""
    deflater = zlib.compressobj(9, wbits=31)
    start = deflater.compress(unit) + deflater.flush(zlib.Z_FULL_FLUSH)
    block = deflater.compress(unit * (4 * MIB // len(unit))) + deflater.flush(zlib.Z_FULL_FLUSH)
    return block, head("text/event-stream", "Content-Encoding: gzip") + chunk(start)


@pytest.mark.parametrize(
    ("flood", "rules"),
    [
        pytest.param((EVENT,), [], id="no rules"),
        pytest.param((EVENT, head("video/mp4")), [], id="not a stream"),
        pytest.param((EVENT,), [LONG_DELAY], id="60 s delay"),
        pytest.param((TINY_EVENT,), [LONG_DELAY], id="60 s delay, tiny events"),
        pytest.param((EVENT,), [{"fault": "stall", "heartbeatMs": 1}], id="stall"),
        pytest.param(gzipped_blocks(EVENT), [LONG_DELAY], id="gzip without end"),
        pytest.param((EVENT,), [{"fault": "duplicate", "copies": 10_000}], id="10,000 copies"),
        pytest.param((JSON_EVENT,), [{"fault": "reframe", "padTo": MIB}], id="padded to 1 MiB"),
    ],
)
async def test_a_flood_at_a_client_that_does_not_read(capped, upstream, figure, flood, rules):
    upstream.reply = flood = Flood(*flood)
    proxy = capped("--upstream", upstream.url)
    idle = await proxy.census()
    await proxy.put(*rules)
    response = await proxy.open(receive_buffer=4 * KIB)
    await flood.is_held_back(proxy)
    await others_are_served(proxy, figure)
    assert proxy.growth_mib < 40
    response.close()
    await proxy.returns_to(idle)


@pytest.mark.parametrize(
    ("flood", "rules"),
    [
        pytest.param((EVENT,), [], id="no rules"),
        pytest.param((TINY_EVENT,), [{"fault": "drop"}], id="every tiny event dropped"),
        pytest.param(gzipped_blocks(b"x"), [], id="one gzipped line without end"),
    ],
)
async def test_a_flood_that_nothing_holds_back(capped, upstream, figure, flood, rules):
    upstream.reply = Flood(*flood)
    proxy = capped("--upstream", upstream.url, code=sized(lowering(record=MIB), ""))
    await proxy.put(*rules)
    response = await proxy.open()
    reading = asyncio.create_task(discard(response, float("inf")))
    await until(lambda: upstream.reply.sent > 256 * KIB)
    await others_are_served(proxy, figure)
    assert not reading.done()
    reading.cancel()
    await asyncio.wait([reading])
    response.close()


async def test_a_large_fixture_does_not_stop_the_proxy(capped, tmp_path):
    (tmp_path / "large.sse").write_bytes(b"data: %b\n\n" % (b"x" * 1000) * 16_000)
    proxy = capped("--fixtures", tmp_path)
    await proxy.put({"fault": "drop"}, fixtures=[{"file": "large.sse"}])
    response = await proxy.open()
    (request,) = await proxy.requests()
    assert request["eventsIn"] < 8000
    response.close()


async def test_many_floods_share_one_budget(capped, upstream, figure):
    streams, memory_mib = sized((20, 192), (100, 256))
    budget_mib = Limits(memory=memory_mib * MIB).budget / 4 / MIB  # the part for read-ahead
    upstream.reply = flood = Flood()
    proxy = capped("--upstream", upstream.url, memory_mib=memory_mib)
    idle = await proxy.census()
    await proxy.put(LONG_DELAY | {"delayMs": 3_600_000})  # opening them all may take a minute
    responses = [await proxy.open() for _ in range(streams)]
    await flood.is_held_back(proxy)
    await others_are_served(proxy, figure)
    assert (await proxy.census())["readAhead"] >= budget_mib * MIB / 2
    assert proxy.growth_mib < budget_mib + streams * PER_STREAM_MIB + 16
    for response in responses:
        response.close()
    await proxy.returns_to(idle)


async def test_floods_leave_a_quiet_stream_its_read_ahead(start_proxy, upstream):
    """Without any, its events would be stamped late, and their delays would pile up."""
    proxy = await start_proxy(upstream.url)
    proxy.inside.scopes.budget.total = 8 * MIB
    await proxy.put(LONG_DELAY)
    upstream.reply = flood = Flood()
    flooded = await proxy.open()
    await flood.is_held_back(proxy)
    upstream.reply = None
    opening = asyncio.create_task(proxy.open())
    visit = await upstream.visits.get()
    visit.write(head())
    quiet = await opening

    async def has_read(size):
        return len(await proxy.ok("GET", "/requests/2/upstream")) == size

    for count in range(1, 11):
        visit.send(EVENT)
        await until(lambda count=count: has_read(count * len(EVENT)))
    flooded.close()
    quiet.close()


@pytest.mark.parametrize("rule", [LONG_DELAY, {"fault": "split", "gapMs": 60_000}])
async def test_an_ended_stream_does_not_wait_for_the_cycle_collector(proxy, upstream, rule):
    """The collector counts objects, not bytes, so it would let megabytes a stream pile up."""
    upstream.reply = head() + chunk(EVENT)
    await proxy.put(rule)
    response = await proxy.open()
    await proxy.wait_for(f"sse:{rule['fault']}")
    framer = weakref.ref(proxy.inside.scopes.get("default").exchanges["1"].stream.framer)
    gc.disable()
    try:
        response.close()
        async with asyncio.timeout(10):
            await until(lambda: framer() is None)
    finally:
        gc.enable()


async def test_an_upload_at_an_upstream_that_does_not_read(capped, upstream, figure):
    size = sized(32, 200) * MIB
    proxy = capped("--upstream", upstream.url)
    idle = await proxy.census()
    response = await raw.send(proxy.url, method="POST", headers={"Content-Length": size})
    for _ in range(size // MIB):
        await response.send(bytes(MIB))
    await others_are_served(proxy, figure)
    assert proxy.growth_mib < 24
    response.close()
    await proxy.returns_to(idle)
