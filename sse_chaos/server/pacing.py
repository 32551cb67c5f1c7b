"""Long work on the event loop, done in slices so that open streams keep time meanwhile."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from itertools import chain
from typing import Any, TypeVar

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


_encode = json.JSONEncoder(separators=(",", ":")).encode
_BATCH = 100


async def paced_json(document: Mapping[str, Any]) -> str:
    """JSON text, in ASCII, of an object whose values may be long lists."""
    members = []
    for key, value in document.items():
        if isinstance(value, list):
            starts = paced(range(0, len(value), _BATCH))
            batches = [_encode(value[start : start + _BATCH])[1:-1] async for start in starts]
            members.append(f"{_encode(key)}:[{','.join(batches)}]")
        else:
            members.append(f"{_encode(key)}:{_encode(value)}")
    return f"{{{','.join(members)}}}"
