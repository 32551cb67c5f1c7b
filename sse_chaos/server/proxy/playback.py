"""Makes a fixture's answer to one request, and plays its bytes at their pace."""

import asyncio
import time
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

from sse_chaos.core.codings import DecodingError
from sse_chaos.core.dialects import LLM_DIALECTS, Ask
from sse_chaos.core.dialects.dialect import as_map
from sse_chaos.core.framing import FRAMERS, FramingName, framing_of_socket
from sse_chaos.core.framing.message import compact_json
from sse_chaos.core.framing.record import parse_json
from sse_chaos.core.profile.fixture import LlmAnswer
from sse_chaos.core.profile.har import FixtureEnd
from sse_chaos.core.profile.script import Script, TimedBytes
from sse_chaos.core.rules.selectors import SELECTED_BODY, Request
from sse_chaos.core.stream.inbox import SLICE, slices
from sse_chaos.server.errors import HttpError
from sse_chaos.server.pacing import paced, run_paced
from sse_chaos.server.proxy.headers import by_name
from sse_chaos.server.proxy.transit import HeaderPairs, Transit
from sse_chaos.server.scopes.fixtures import ActiveFixture
from sse_chaos.server.transport.played_socket import acceptance
from sse_chaos.server.transport.source import BrokenSourceError, Chunks, HttpAnswer
from sse_chaos.server.transport.upload import Upload

_JSON = [("Content-Type", "application/json")]
_LARGEST_BODY = 32 << 20
_MOST_VALUES = 500_000  # parsed, each takes many times its bytes


async def fixture_answer(transit: Transit) -> HttpAnswer | None:
    """None if no fixture matches. The body is awaited only if the answer depends on it."""
    fixtures = transit.scope.fixtures
    if fixtures.may_replay(transit.request):
        await transit.read_body(SELECTED_BODY)
    seen = transit.faults.edit_request(transit.incoming.headers.copy())
    request = replace(transit.request, headers=by_name(seen))
    await run_paced(request.match(fixtures.active), request.match(fixtures.framings))
    if (active := fixtures.choose(request)) is None:
        return None
    named = fixtures.framing_named_for(request)
    return await _Playback(transit, request, active, None if named == "none" else named).answer()


class _Playback:
    """One request, as its faults have left it, and the fixture that was chosen for it."""

    def __init__(
        self, transit: Transit, request: Request, active: ActiveFixture, named: FramingName | None
    ) -> None:
        self._transit, self._exchange = transit, transit.exchange
        self._request = request
        self._active, self._fixture = active, active.fixture
        self._named_framing = named

    async def answer(self) -> HttpAnswer:
        if self._fixture.transport == "websocket":
            return await self._socket()
        if self._fixture.har is not None:
            return await self._from_har()
        if self._fixture.llm is not None:
            return await self._from_llm(self._fixture.llm)
        return await self._own_stream(Ask(), {})

    async def _socket(self) -> HttpAnswer:
        fixture, request, file = self._fixture, self._request, self._active.file
        script = fixture.script(framing_of_socket(request.query), file.data if file else None)
        offset: int | None = 0
        if fixture.on_reconnect == "continue":
            taken = self._active.join_queue(request.target, self._exchange)
            offset = await _resume_at(script, taken, None)
        steps = () if offset is None else script.after(offset)
        return self._answer(101, acceptance(request.headers), play(steps, fixture.end))

    async def _from_llm(self, llm: LlmAnswer) -> HttpAnswer:
        dialect = LLM_DIALECTS[llm.dialect]
        try:
            asked_for = as_map(await _json_of(self._transit.upload))
            ask = dialect.read(self._request.path, asked_for) or Ask()
        except HttpError as error:
            return self._refusal(llm, error.status, str(error))
        if llm.turns is None:
            ask = ask._replace(turn=0)
        elif ask.turn >= len(llm.turns):
            asked = f"the conversation asks for turn {ask.turn + 1}"
            last = f"the last of the fixture's turns is turn {len(llm.turns)}"
            return self._refusal(llm, 400, f"{asked}, but {last}")
        if ask.stream:
            return await self._own_stream(ask, dialect.headers)
        body = _json(dialect.json_answer(llm.answer_to(ask), ask))
        return self._plain(self._fixture.status, _JSON, body, self._fixture.end)

    def _refusal(self, llm: LlmAnswer, status: int, message: str) -> HttpAnswer:
        """An error in the provider's shape, so that its SDK shows the message."""
        self._exchange.error = message
        error = LLM_DIALECTS[llm.dialect].http_error(status, f"sse-chaos: {message}")
        return self._transit.own_answer(status, _JSON, _json(error))

    async def _from_har(self) -> HttpAnswer:
        fixture, request = self._fixture, self._request
        found = self._active.next_saved(request)
        asked = f"{request.method} {self._exchange.request.path[:500]}"
        if found is None:
            message = f"every answer to {asked} in the HAR has been played, and none had this body"
            raise HttpError(502, "har_exhausted", message)
        saved, self._exchange.inexact = found
        extension = saved.extension
        if extension.missing is not None:
            message = f"the HAR has {asked}, but not its answer's body; {extension.missing}"
            raise HttpError(502, "har_without_body", message)
        end = fixture.end if fixture.given("end") else extension.end
        framing = (self._named_framing if saved.status < 300 else None) or extension.framing
        if framing is None:
            return self._plain(saved.status, saved.headers, saved.body, end)
        script = fixture.script(framing, saved.body, extension.waits_ms)
        return await self._stream(saved.status, saved.headers, script, end, saved)

    async def _own_stream(self, ask: Ask, headers: dict[str, str]) -> HttpAnswer:
        fixture, file = self._fixture, self._active.file
        framing = self._named_framing or fixture.framing_for(self._request)
        content_type = fixture.content_type or FRAMERS[framing].content_type
        script = fixture.script(framing, file.data if file else None, ask=ask)
        head = [("Content-Type", content_type), *headers.items()]
        queue = (self._request.target, ask.turn)
        return await self._stream(fixture.status, head, script, fixture.end, queue)

    def _plain(self, status: int, headers: HeaderPairs, body: bytes, end: FixtureEnd) -> HttpAnswer:
        types = (value for name, value in headers if name.lower() == "content-type")
        self._exchange.content_type = next(types, None)
        whole = end in ("clean", "open")  # only a stream stays open
        return self._answer(status, headers, body if whole else play([TimedBytes(0, body)], end))

    async def _stream(
        self, status: int, headers: HeaderPairs, script: Script, end: FixtureEnd, queue: Hashable
    ) -> HttpAnswer:
        offset: int | None = 0
        if self._fixture.on_reconnect == "last-event-id":
            offset = await _resume_at(script, 0, self._request.headers.get("last-event-id"))
        elif self._fixture.on_reconnect == "continue":
            offset = await _resume_at(script, self._active.join_queue(queue, self._exchange), None)
        if offset is None:
            return self._transit.own_answer(204, [], b"")
        head = [*headers, ("Cache-Control", "no-cache")]
        return self._answer(status, head, play(script.after(offset), end), script.framing)

    def _answer(
        self,
        status: int,
        headers: HeaderPairs,
        body: bytes | Chunks,
        framing: FramingName | None = None,
    ) -> HttpAnswer:
        """The fixture's own headers beat the given ones."""
        own = self._fixture.response_headers
        replaced = {name.lower() for name in own}
        kept = (pair for pair in headers if pair[0].lower() not in replaced)
        return self._transit.own_answer(status, [*kept, *own.items()], body, framing)


async def _json_of(upload: Upload | None) -> Any:
    """All of a request's body as JSON, since `stream` may follow any length of history."""
    try:
        body = await upload.take_whole(_LARGEST_BODY) if upload else b""
    except DecodingError as error:
        raise HttpError(400, "bad_request", str(error)) from None
    if body is None or sum(map(body.count, (b",", b"[", b"{"))) > _MOST_VALUES:
        limits = f"{_LARGEST_BODY >> 20} MiB and {_MOST_VALUES:,} commas and opening brackets"
        raise HttpError(413, "too_large", f"an llm fixture reads a body of up to {limits}")
    return parse_json(body)


def _json(value: Any) -> bytes:
    return compact_json(value).encode()


async def _resume_at(script: Script, taken: int, last_id: str | None) -> int | None:
    """The offset after `taken` events, or after the last with that id. None if no event follows."""
    if not taken and not last_id:
        return 0
    count = found = last = 0
    async for ends in paced(script.event_ends()):
        for last, event in ends:
            count += 1
            if count <= taken or (last_id and event.id == last_id):
                found = last
    return None if found and found == last else found


async def play(steps: Iterable[TimedBytes], end: FixtureEnd) -> Chunks:
    """Steps with no wait between them come as one chunk."""
    due = time.monotonic()
    ready = bytearray()
    async for wait_ms, data in paced(steps):
        if ready and wait_ms:
            yield bytes(ready)
            ready.clear()
        if wait_ms:
            due += wait_ms / 1000
            await asyncio.sleep(due - time.monotonic())
        for part in slices(data):
            if len(ready) >= SLICE:
                yield bytes(ready)
                ready.clear()
            ready += part
    if ready:
        yield bytes(ready)
    if end == "open":
        await asyncio.Future()
    elif end != "clean":
        raise BrokenSourceError("the fixture ends so", end)
