"""Waiting for something to happen in a scope."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


class Changes:
    """Tries each waiter's condition again after every `notify`."""

    def __init__(self) -> None:
        self.waiters = 0
        self.closed = False  # nothing will change any more
        self._notified = asyncio.Event()

    def notify(self) -> None:
        self._notified.set()
        self._notified.clear()

    async def until(self, condition: Callable[[], T], ms: float) -> T:
        """The condition's first true value, or its last false one."""
        if (found := condition()) or not ms:
            return found
        self.waiters += 1
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(ms / 1000):
                    while not (found or self.closed):
                        await self._notified.wait()
                        found = condition()
        finally:
            self.waiters -= 1
        return found
