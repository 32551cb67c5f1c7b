"""The example that the manual gives for each fault takes effect on an ordinary chat stream."""

import asyncio

import pytest

from sse_chaos.core.faults import FAULTS

TOKEN = 'event: token\ndata: {"text":"é"}\n\n'.encode()
DONE = b"event: done\ndata: {}\n\n"


@pytest.mark.parametrize("fault", FAULTS)
async def test_the_example_takes_effect(proxy, upstream, fault):
    rule = FAULTS[fault]
    assert {"example", "finds"} <= vars(rule).keys()
    upstream.streams(TOKEN * 8, DONE)
    await proxy.ok("PUT", "/profile", f"rules: [{rule.example}]")

    async def ask_twice():  # `replay` needs an earlier stream
        for _ in range(2):
            await proxy.fetch("/chat", method="POST")

    client = asyncio.create_task(ask_twice())  # it never finishes under a stall or a hang
    try:
        await proxy.wait_for(f"{rule.log_prefix}:{fault}", applied="true")
    finally:
        client.cancel()
        await asyncio.wait([client])
