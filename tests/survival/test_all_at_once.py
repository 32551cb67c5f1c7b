"""Every kind of flood at once, in a proxy that the system stops just above its `--max-memory`."""

import asyncio
import json
from contextlib import suppress

import pytest

from tests.support import raw
from tests.support.upstream import chunk, head
from tests.survival.rig import EVENT, KIB, MIB, TINY_EVENT, Flood, bystander_ms, discard, sized
from tests.survival.test_floods import JSON_EVENT, gzipped_blocks

MEMORY_MIB = 256
CROWD = sized(2, 20)  # streams or callers of each kind
ROUNDS = sized(2, 6)
LONG_DELAY = {"fault": "delay", "delayMs": 3_600_000}
NESTED_EVENT = b"data: [%b[]]\n\n" % (b"[]," * 100_000)

# By scope: what the upstream repeats, and the rules. Their clients do not read.
UNREAD = {
    "plain": ((EVENT,), []),
    "video": ((EVENT, head("video/mp4")), []),
    "delayed": ((TINY_EVENT,), [LONG_DELAY]),
    "stalled": ((EVENT,), [{"fault": "stall", "heartbeatMs": 1000}]),
    "gzip": (gzipped_blocks(EVENT), [LONG_DELAY]),
    "copies": ((EVENT,), [{"fault": "duplicate", "copies": 10_000}]),
    "padded": ((JSON_EVENT,), [{"fault": "reframe", "padTo": MIB}]),
    "endless-line": ((b"x",), [{"fault": "drop"}]),
    "held": ((EVENT,), [{"fault": "reorder", "by": 1 << 30}]),
    "replayed": ((EVENT,), [{"fault": "replay"}]),
    "nested": ((NESTED_EVENT,), [{"fault": "drop", "json": {"0": 1}}]),
}
# One client of each of these reads as fast as it can.
READ = {
    "logged": ((TINY_EVENT,), [{"fault": "drop"}]),
    "gzipped-line": (gzipped_blocks(b"x"), [{"fault": "drop"}]),
}


class Floods:
    """Starts each flood. The proxy may refuse or cut any of them, and must outlive them all."""

    def __init__(self, proxy):
        self.proxy = proxy
        self.open = []

    async def reply(self, visit):
        kind = visit.target[1:]
        if kind in UNREAD | READ:
            await Flood(*(UNREAD | READ)[kind][0])(visit)
        elif kind == "captured":
            visit.write(head() + chunk(EVENT * 6000) + chunk(b""))
        elif kind == "long-head":
            visit.write(b"HTTP/1.1 200 OK\r\n" + b"X: %b\r\n" % (b"x" * 100 * KIB) * 9)
            await visit.closed_by_proxy()
        else:
            await asyncio.Future()

    async def send(self, scope, path, **keys):
        response = await raw.send(self.proxy.url, f"/__chaos/s/{scope}/{path}", **keys)
        self.open.append(response)
        return response

    async def unread(self, scope):
        await self.send(scope, scope, receive_buffer=4 * KIB)

    async def read(self, scope):
        with suppress(AssertionError, OSError):  # it was cut
            await discard(await self.send(scope, scope), float("inf"))

    async def upload(self):
        await self.send("plain", "ignored", method="POST", body=bytes(3 * MIB))

    async def long_heads(self):
        await self.send("plain", "long-head", headers={"X-Large": "x" * 200 * KIB})

    async def capture(self, number):
        await self.proxy.call("PUT", "/profile", {}, scope=f"kept-{number}")
        await self.proxy.fetch(f"/__chaos/s/kept-{number}/captured")
        for route in ("/requests/1", "/report"):
            await self.proxy.call("GET", route, scope=f"kept-{number}")

    async def read_log(self):
        await self.proxy.call("GET", "/log", scope="logged")

    async def put_large(self, number):
        events = [{"data": "x" * 100}] * sized(1000, 30_000)
        text = json.dumps({"fixtures": [{"events": events}]})
        await self.proxy.call("PUT", "/profile", text, scope=f"large-{number}")

    async def put_file(self, number):
        profile = {"fixtures": [{"file": f"{number}.sse"}]}
        await self.proxy.call("PUT", "/profile", profile, scope=f"file-{number}")

    async def crowd(self):
        for _ in range(5):
            self.open.append(await raw.connect(self.proxy.url))

    def round(self, first):
        for number in range(first, first + CROWD):
            yield from (self.unread(scope) for scope in UNREAD if number % ROUNDS == 0)
            yield from (self.upload(), self.long_heads(), self.crowd())
            if number % 4 == 0:
                yield from (self.capture(number), self.read_log())
                yield from (self.put_large(number), self.put_file(number))


async def surviving(flood):
    with suppress(OSError):
        await flood


@pytest.mark.slow
async def test_all_floods_at_once_kill_nothing(capped, upstream, figure, tmp_path):
    for number in range(0, CROWD * ROUNDS, 4):
        with (tmp_path / f"{number}.sse").open("wb") as file:
            file.truncate(8 * MIB)
    flags = ["--upstream", upstream.url, "--fixtures", tmp_path, "--quiet"]
    proxy = capped(*flags, memory_mib=MEMORY_MIB, may_warn="raise --max-memory")
    idle, floods = await proxy.census(), Floods(proxy)
    upstream.reply = floods.reply
    for scope, (_, rules) in (UNREAD | READ).items():
        await proxy.put(*rules, scope=scope)
    fixture = {"events": [{"data": 1}, {"data": 2}], "end": "open"}
    await proxy.put({"fault": "stall", "onNth": 2}, fixtures=[fixture], scope="quiet")
    quiet = await (await proxy.open("/__chaos/s/quiet/")).read_until(b"data: 1")

    readers = [asyncio.create_task(floods.read(scope)) for scope in READ]
    times = []
    for number in range(ROUNDS):
        await asyncio.gather(*map(surviving, floods.round(number * CROWD)))
        times += await bystander_ms(proxy, 2)

    await proxy.ok("POST", "/release", scope="quiet")
    await quiet.read_until(b"data: 2")
    assert (await proxy.ok("GET", "/audit", scope="quiet"))["ok"]
    assert await proxy.ok("GET", "/requests/1/delivered", scope="quiet") == quiet.body
    figure(peak_mib=proxy.memory_mib("VmHWM"), connections=len(floods.open), worst_ms=max(times))
    assert proxy.memory_mib("VmHWM") < MEMORY_MIB
    for reader in readers:
        reader.cancel()
    await asyncio.wait(readers)
    for response in (quiet, *floods.open):
        response.close()
    for scope in (await proxy.ok("GET", "/scopes"))["scopes"]:
        await proxy.ok("POST", "/reset", scope=scope["scope"])
    await proxy.returns_to(idle)
