"""Plays a fixture's bytes at their pace."""

import asyncio
import time
from collections.abc import AsyncGenerator

from sse_chaos.core.stream.inbox import SLICE
from sse_chaos.server.scopes.fixtures import Playback
from sse_chaos.server.transport.source import BrokenSourceError


async def played(playback: Playback) -> AsyncGenerator[bytes]:
    """Steps with no wait between them come as one chunk."""
    due = time.monotonic()
    ready = bytearray()
    for wait_ms, data in playback.steps or ():
        if ready and (wait_ms or len(ready) >= SLICE):
            yield bytes(ready)
            ready.clear()
        if wait_ms:
            due += wait_ms / 1000
            await asyncio.sleep(due - time.monotonic())
        ready += data
    if ready:
        yield bytes(ready)
    match playback.fixture.end:
        case "open":
            await asyncio.Future()
        case "abort" | "reset" as how:
            raise BrokenSourceError("the fixture ends so", how)
