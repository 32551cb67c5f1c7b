"""Long work on the event loop, done in slices so that open streams keep time meanwhile."""

import asyncio
import json
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from itertools import chain
from typing import Any, TypeVar

from sse_chaos.core.budget import Reservation

T = TypeVar("T")

_SLICE_SECONDS = 0.002


async def paced(things: Iterable[T]) -> AsyncIterator[T]:
    """Gives the loop a turn whenever making and using `things` has taken a slice of time."""
    due = time.monotonic() + _SLICE_SECONDS
    for thing in things:
        yield thing
        if time.monotonic() > due:
            await asyncio.sleep(0)
            due = time.monotonic() + _SLICE_SECONDS


async def run_paced(*jobs: Iterable[None]) -> None:
    """Runs generators that yield after each short step of their work."""
    async for _ in paced(chain(*jobs)):
        pass


def on_this_loop() -> Callable[[Callable[[], T]], T]:
    """Returns a function that makes a call in this event loop, from whichever thread."""
    loop, own_thread = asyncio.get_running_loop(), threading.get_ident()

    async def called(function: Callable[[], T]) -> T:
        return function()

    def run(function: Callable[[], T]) -> T:
        if threading.get_ident() == own_thread:
            return function()
        return asyncio.run_coroutine_threadsafe(called(function), loop).result()

    return run


_encode = json.JSONEncoder(separators=(",", ":")).encode
_BATCH = 100
_COPIES = 3  # of the text, as it is joined and encoded


async def paced_json(document: Mapping[str, Any], memory: Reservation) -> str:
    """JSON text, in ASCII, of an object whose values may be long lists."""
    members = []
    for key, value in document.items():
        if isinstance(value, list):
            batches = []
            async for start in paced(range(0, len(value), _BATCH)):
                batches.append(_encode(value[start : start + _BATCH])[1:-1])
                memory.add(_COPIES * len(batches[-1]))
            members.append(f"{_encode(key)}:[{','.join(batches)}]")
        else:
            members.append(f"{_encode(key)}:{_encode(value)}")
            memory.add(_COPIES * len(members[-1]))
    return f"{{{','.join(members)}}}"
