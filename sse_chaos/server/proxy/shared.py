"""What outlives a request: the proxy's upstreams and recorders, from start to stop."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import dataclass, field
from typing import Self

from sse_chaos.server.capture.recording import Recorder, open_recorders
from sse_chaos.server.scopes.registry import Scopes
from sse_chaos.server.scopes.scope import Scope
from sse_chaos.server.settings import Settings
from sse_chaos.server.transport.source import Source
from sse_chaos.server.transport.upstream import Upstreams


@dataclass
class Shared:
    """What all requests of one proxy use."""

    settings: Settings
    scopes: Scopes
    upstreams: Upstreams
    recorders: list[Recorder]
    _kept_open: set[asyncio.Task[bool]] = field(default_factory=set)

    @classmethod
    @asynccontextmanager
    async def opened(cls, settings: Settings, scopes: Scopes) -> AsyncIterator[Self]:
        with ExitStack() as stack:
            upstreams = stack.enter_context(closing(Upstreams(settings, scopes.budget)))
            recorders = [
                stack.enter_context(closing(each))
                for each in open_recorders(settings, scopes.budget)
            ]
            shared = cls(settings, scopes, upstreams, recorders)
            try:
                yield shared
            finally:
                for waiting in shared._kept_open:
                    waiting.cancel()
                await asyncio.gather(*shared._kept_open, return_exceptions=True)

    def keep_open(self, source: Source, ms: float, scope: Scope) -> None:
        """Goes on reading a source whose answer has ended, for so long or until its scope ends."""
        waiting = asyncio.create_task(scope.wait_until(lambda: False, ms))
        self._kept_open.add(waiting)
        waiting.add_done_callback(self._kept_open.discard)
        waiting.add_done_callback(lambda _: source.close())
        source.resume()
