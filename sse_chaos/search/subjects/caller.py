"""Calls a server as its clients would, and notes what comes back and when."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote, urlsplit

from sse_chaos.core.budget import Budget, Share, Use
from sse_chaos.core.codings import CODINGS
from sse_chaos.core.judges.carried import Passage
from sse_chaos.core.values import Ending
from sse_chaos.server.errors import HttpError
from sse_chaos.server.proxy import headers as heads
from sse_chaos.server.settings import Settings, Upstream
from sse_chaos.server.transport.messages import Headers
from sse_chaos.server.transport.round_trip import Outgoing
from sse_chaos.server.transport.source import Source
from sse_chaos.server.transport.transcoding import Decoded
from sse_chaos.server.transport.upstream import Upstreams

_MOST_BODY = 4 << 20  # of an answer that should have a few words


@dataclass(frozen=True)
class Wanted:
    """A client's request. With a body it is a POST."""

    url: str
    headers: Headers
    body: bytes | None = None

    @property
    def method(self) -> str:
        return "GET" if self.body is None else "POST"

    @property
    def origin(self) -> Upstream:
        parts = urlsplit(self.url)
        return Upstream.parse(f"{parts.scheme}://{parts.netloc}")

    def outgoing(self, added: Mapping[str, str]) -> Outgoing:
        async def body(data: bytes) -> AsyncIterator[bytes]:
            yield data

        parts = urlsplit(self.url)
        target = (parts.path or "/") + f"?{parts.query}" * bool(parts.query)
        head = Headers({"Host": self.origin.authority, "Accept": "text/event-stream, */*"})
        head.update(self.headers)
        head.update(added)
        if self.body is not None:
            head["Content-Length"] = str(len(self.body))
        sent = None if self.body is None else body(self.body)
        target = quote(target, safe="%/?:@!$&'()*+,;=[]", errors="surrogateescape")
        return Outgoing(self.method, target, head, sent, lambda *_: None)


class Caller:
    """One call, on a connection of its own. It runs until it ends or `leave` is awaited."""

    def __init__(self, budget: Budget, wanted: Wanted, added: Mapping[str, str], reads: bool):
        self.wanted = wanted
        self._budget = budget
        self._upstreams = Upstreams(Settings(), budget)
        self.passage = Passage(time.monotonic())
        self.error = ""  # why there was no answer
        self._room = _MOST_BODY if reads else 0
        self._body: Source | None = None
        self._task = asyncio.create_task(self._call(wanted, added))

    @property
    def ended(self) -> bool:
        return self.passage.ending != "open"

    async def leave(self, how: Literal["left", "open"] = "left") -> None:
        """`open` records that the answer had not ended when the run was over."""
        self._end(how)
        self._task.cancel()
        if self._body is not None:
            self._body.close()
        self._upstreams.close()
        await asyncio.wait([self._task])

    def receive(self, data: bytes) -> None:
        assert self._body is not None
        if self._room > 0:
            self.passage.pieces.append((time.monotonic(), data))
        self._room -= len(data)
        if self._room <= 0:
            self._body.pause()

    def finish(self, how: Ending) -> None:
        self._end("clean" if how == "clean" else "broken")

    def _end(self, how: Literal["open", "clean", "broken", "left"]) -> None:
        if self.passage.ended > (now := time.monotonic()):
            self.passage.ending, self.passage.ended = how, now

    async def _call(self, wanted: Wanted, added: Mapping[str, str]) -> None:
        try:
            answer = await self._upstreams.send(wanted.origin, wanted.outgoing(added), self)
        except HttpError as error:
            self.error = str(error).replace("the upstream", "the server")
            self._end("broken")
            return
        passage, coding = self.passage, heads.encoding_of(answer.headers)
        passage.status, passage.answered = answer.status, time.monotonic()
        passage.headers = heads.by_name(answer.headers)
        self._body = answer.body
        if coding in CODINGS:
            self._body = Decoded(answer.body, coding, Share(self._budget, Use.NEEDED))
        self._body.start(self)


async def listens(wanted: Wanted) -> bool:
    parts = urlsplit(wanted.url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    with suppress(OSError):
        async with asyncio.timeout(5):
            _, writer = await asyncio.open_connection(parts.hostname, port)
        writer.close()
        return True
    return False
