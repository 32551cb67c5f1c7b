"""Where an answer's bytes come from: an upstream or a fixture, inflated and recorded if need be.

A source pushes its bytes to a sink as they come, and the sink pauses it when it is behind. Only
`start` may push before it returns, so a sink can pause, resume and close from anywhere.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Protocol

from sse_chaos.core.framing import FramingName
from sse_chaos.core.stream.inbox import SLICE
from sse_chaos.core.values import Ending
from sse_chaos.server.transport.messages import Headers

logger = logging.getLogger("sse_chaos")

Chunks = AsyncGenerator[bytes]


class Sink(Protocol):
    def receive(self, data: bytes) -> None: ...

    def finish(self, how: Ending) -> None:
        """Called once, after the last byte."""


class Source(Protocol):
    def start(self, sink: Sink) -> None: ...

    def pause(self) -> None:
        """Stops reading. What has been read already may still be pushed."""

    def resume(self) -> None: ...

    def close(self) -> None:
        """Frees all that it holds, and pushes nothing more."""


class Watcher(Protocol):
    """Sees a source's bytes on their way to its sink."""

    def receive(self, data: bytes) -> None: ...

    def finish(self, how: Ending | None) -> None:
        """Called once. None means that the source was closed before its end."""


@dataclass(slots=True)
class HttpAnswer:
    """A response whose head is known. `trailers` is filled just before the body ends."""

    status: int
    headers: Headers
    body: Source
    reason: str | None = None
    trailers: Headers = field(default_factory=Headers)
    framing: FramingName | None = None  # set once it is known to be a stream, which is decoded


class Backlog:
    """Stands in for a source's sink until there is one, and keeps the source paused meanwhile."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._pieces: list[bytes] = []
        self._ending: Ending | None = None

    @property
    def empty(self) -> bool:
        return not self._pieces and self._ending is None

    def receive(self, data: bytes) -> None:
        self._pieces.append(data)
        self._source.pause()

    def finish(self, how: Ending) -> None:
        self._ending = how

    def hand_to(self, sink: Sink) -> None:
        self._source.resume()
        if self._pieces:
            sink.receive(b"".join(self._pieces))
        if self._ending is not None:
            sink.finish(self._ending)


class Discard:
    """A sink that keeps nothing."""

    def receive(self, data: bytes) -> None:
        pass

    def finish(self, how: Ending) -> None:
        pass


class BrokenSourceError(Exception):
    """Raised by a generator after its last chunk, if it does not end cleanly."""

    def __init__(self, cause: str, how: Ending = "abort") -> None:
        super().__init__(cause)
        self.how = how


class Generated:
    """A source of bytes that the proxy makes itself: all at once, or from a generator."""

    def __init__(self, body: bytes | Chunks) -> None:
        self._chunks = _in_slices(body) if isinstance(body, bytes) else body
        self._flowing = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def start(self, sink: Sink) -> None:
        self.resume()
        self._task = asyncio.create_task(self._push(sink))

    def pause(self) -> None:
        self._flowing.clear()

    def resume(self) -> None:
        self._flowing.set()

    def close(self) -> None:
        if self._task is not None:
            self._task.cancel()
            self._task = None

    async def _push(self, sink: Sink) -> None:
        how: Ending = "clean"
        try:
            async with aclosing(self._chunks):
                async for data in self._chunks:
                    sink.receive(data)
                    if len(data) >= SLICE:
                        await asyncio.sleep(0)  # a generator with more at hand never waits
                    await self._flowing.wait()
        except BrokenSourceError as broken:
            how = broken.how
        except Exception:
            logger.exception("an answer could not be made")
            how = "abort"
        sink.finish(how)


async def _in_slices(body: bytes) -> Chunks:
    for start in range(0, len(body), SLICE):
        yield body[start : start + SLICE]


class PassedOn:
    """Another source's bytes. A subclass does something with them on their way to `sink`."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.sink: Sink = Discard()

    def start(self, sink: Sink) -> None:
        self.sink = sink
        self._source.start(self)

    def pause(self) -> None:
        self._source.pause()

    def resume(self) -> None:
        self._source.resume()

    def close(self) -> None:
        self._source.close()
        self.sink = Discard()

    def receive(self, data: bytes) -> None:
        self.sink.receive(data)

    def finish(self, how: Ending) -> None:
        self.sink.finish(how)


class WatchedSource(PassedOn):
    """A source that shows all that it pushes to a watcher first."""

    def __init__(self, source: Source, watcher: Watcher) -> None:
        super().__init__(source)
        self._watcher = watcher
        self._finished = False

    def close(self) -> None:
        super().close()
        if not self._finished:
            self._finished = True
            self._watcher.finish(None)

    def receive(self, data: bytes) -> None:
        self._watcher.receive(data)
        self.sink.receive(data)

    def finish(self, how: Ending) -> None:
        self._finished = True
        self._watcher.finish(how)
        self.sink.finish(how)
