"""However fast either end of a WebSocket sends, memory stays within the limits."""

import asyncio
import zlib

import pytest

from tests.support.sockets import BINARY, CONT, PING, SOCKET, open_pair
from tests.survival.rig import KIB, MIB, bystander_ms

STALL = {"fault": "stall"}


def bomb(sender):
    deflater = zlib.compressobj(9, wbits=-15)
    data = deflater.compress(bytes(16 * MIB)) + deflater.flush(zlib.Z_FULL_FLUSH)
    return sender.frame(b"", BINARY, fin=False, compressed=True), sender.frame(
        data, CONT, fin=False
    )


FLOODS = {
    "messages": lambda sender: (b"", sender.frame("x" * 170) * 400),
    "pings": lambda sender: (sender.frame("x"), sender.frame("x" * 100, PING) * 600),
    "a message without end": lambda sender: (
        sender.frame("", fin=False),
        sender.frame("x" * 64 * KIB, CONT, fin=False),
    ),
    "a compressed one": bomb,
}


@pytest.mark.parametrize(
    ("flood", "direction", "rule"),
    [
        ("messages", "down", None),
        ("messages", "up", STALL),
        ("pings", "up", STALL),
        ("pings", "down", STALL | {"holdPings": True}),
        ("a message without end", "down", STALL),
        ("a compressed one", "up", {"fault": "stall", "moment": {}}),
    ],
)
async def test_a_flood_at_a_peer_that_does_not_read(
    capped, upstream, figure, flood, direction, rule
):
    proxy = capped("--upstream", upstream.url)
    idle = await proxy.census()
    await proxy.put(*[SOCKET | {"direction": direction} | rule] if rule else [])
    pair = await open_pair(proxy.url, upstream, deflate=True)
    sender, _ = pair.going(direction)
    opening, block = FLOODS[flood](sender)
    sent = 0

    async def send():
        nonlocal sent
        await sender.send(opening)
        while True:
            await sender.send(block)
            sent += 1
            await asyncio.sleep(0)

    sending, quiet = asyncio.create_task(send()), 0
    while quiet < 30:
        before = sent
        await proxy.ok("GET", "/health")
        quiet = quiet + 1 if sent == before > 0 else 0
    await bystander_ms(proxy, 1)
    figure(growth_mib=proxy.growth_mib)
    assert proxy.growth_mib < (200 if flood == "a message without end" else 40)
    assert not sending.done()
    sending.cancel()
    await asyncio.wait([sending])
    pair.client.close()
    pair.server.close("reset")
    await proxy.ok("POST", "/reset")
    await proxy.returns_to(idle)
