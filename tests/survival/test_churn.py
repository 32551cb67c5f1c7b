"""Streams that end in every way leave no task, socket or timer, and memory levels off."""

import asyncio
import itertools
import time

from tests.support import raw
from tests.support.upstream import LAST_CHUNK, chunk, head
from tests.survival.rig import EVENT, lowering, sized

WORKERS = 20
ROUNDS = 10
# Each stream has a timer running when it ends.
RULES = [
    {"fault": "close", "afterMs": 600_000},
    {"fault": "stall", "urlPattern": "/stall", "onNth": 2, "heartbeatMs": 60_000},
    {"fault": "delay", "urlPattern": "/delay", "onNth": 2, "delayMs": 600_000},
    {"fault": "split", "urlPattern": "/split", "onNth": 2, "gapMs": 600_000},
    {"fault": "coalesce", "urlPattern": "/held", "afterN": 1, "maxWaitMs": 600_000},
    {"fault": "hang", "urlPattern": "/hang", "ms": 600_000},
    {"fault": "refuse", "urlPattern": "/refuse"},
    {"fault": "error", "urlPattern": "/error"},
    {"fault": "truncate", "urlPattern": "/truncate", "onNth": 2, "end": "abort", "settleMs": 0},
    {"fault": "close", "urlPattern": "/close", "end": "reset", "settleMs": 0},
]
FIXTURES = [{"urlPattern": "/fixture", "events": [{"raw": EVENT.decode()}], "end": "open"}]


async def reply(visit):
    way = visit.target[1:]
    visit.write(head() + chunk(EVENT * 3) + LAST_CHUNK * (way == "whole"))
    if way == "dies":
        visit.die()
    elif way != "whole":
        if way == "garbles":
            visit.write(b"zz\r\n")
        await visit.closed_by_proxy()


class Worker:
    """Ends one stream after another, in a scope of its own."""

    def __init__(self, proxy, number):
        self.proxy, self.scope = proxy, f"worker-{number}"
        ways = [
            *[(self.leaves, path) for path in ("open", "stall", "delay", "split", "held")],
            (self.leaves, "fixture"),
            (self.leaves_a_hang,),
            (self.is_ended, "whole", "clean"),
            (self.is_ended, "error", "clean"),
            (self.is_ended, "truncate", "abort"),
            (self.is_ended, "close", "reset"),
            (self.is_ended, "dies", "abort"),
            (self.is_ended, "garbles", "abort"),
            (self.is_refused,),
            (self.is_triggered,),
        ]
        # Half the scopes last, so that their logs and requests fill up.
        self._ways = itertools.cycle(ways + [(self.is_reset,)] * (number % 2))

    async def set_up(self):
        await self.proxy.put(*RULES, fixtures=FIXTURES, scope=self.scope)

    async def run(self, streams):
        for way, *arguments in itertools.islice(self._ways, streams):
            await way(*arguments)

    async def send(self, path):
        return await raw.send(self.proxy.url, f"/__chaos/s/{self.scope}/{path}")

    async def open(self, path):
        return await (await (await self.send(path)).read_head()).read_until(EVENT)

    async def leaves(self, path):
        (await self.open(path)).close()

    async def leaves_a_hang(self):
        after = (await self.proxy.ok("GET", "/log", type="sse:corrupt", scope=self.scope))["next"]
        response = await self.send("hang")
        await self.proxy.wait_for("http:hang", after=after, scope=self.scope)
        response.close()

    async def is_ended(self, path, ending):
        assert (await (await self.open(path)).read_all()).ending == ending

    async def is_refused(self):
        assert (await (await (await self.send("refuse")).read_head()).read_all()).ending == "reset"

    async def is_triggered(self):
        response = await self.open("stall")
        await self.proxy.ok("POST", "/trigger", {"fault": "close"}, scope=self.scope)
        assert (await response.read_all()).ending == "clean"

    async def is_reset(self):
        response = await self.open("stall")
        await self.proxy.ok("POST", "/reset", scope=self.scope)
        assert (await response.read_all()).ending == "abort"
        await self.set_up()


async def test_streams_that_end_in_every_way_leave_nothing(capped, upstream, figure):
    streams = sized(400, 100_000)
    upstream.reply = reply
    # Small enough to be full after a fifth of the streams; from then on, all growth is a leak.
    kept = streams // WORKERS // 10
    proxy = capped("--upstream", upstream.url, f"--max-log={kept}", code=lowering(requests=kept))
    idle = await proxy.census()
    workers = [Worker(proxy, number) for number in range(WORKERS)]
    for worker in workers:
        await worker.set_up()
    start, memory = time.monotonic(), []
    for _ in range(ROUNDS):
        await asyncio.gather(*(worker.run(streams // WORKERS // ROUNDS) for worker in workers))
        memory.append(round(proxy.memory_mib(), 1))
        upstream.seen.clear()
    figure(streams=streams, seconds=time.monotonic() - start, mib_after_each_tenth=memory)
    await proxy.returns_to(idle)
    assert sum(scope["open"] for scope in (await proxy.ok("GET", "/scopes"))["scopes"]) == 0
    assert memory[-1] - memory[ROUNDS // 2 - 1] < 4
