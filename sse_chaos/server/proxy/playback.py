"""Makes a fixture's answer to one request, and plays its bytes at their pace."""

import asyncio
import time
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from sse_chaos.core.codings import DecodingError
from sse_chaos.core.dialects import LLM_DIALECTS, Ask
from sse_chaos.core.dialects.dialect import as_map
from sse_chaos.core.framing import FRAMERS, FramingName, framing_of_socket
from sse_chaos.core.framing.message import compact_json
from sse_chaos.core.framing.record import parse_json
from sse_chaos.core.profile.fixture import FixtureEnd, LlmAnswer
from sse_chaos.core.profile.script import Script, TimedBytes
from sse_chaos.core.rules.selectors import SELECTED_BODY, Request
from sse_chaos.core.stream.inbox import SLICE, slices
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.errors import HttpError
from sse_chaos.server.pacing import paced, run_paced
from sse_chaos.server.scopes.fixtures import ActiveFixture, Fixtures
from sse_chaos.server.transport.played_socket import acceptance
from sse_chaos.server.transport.source import BrokenSourceError, Chunks
from sse_chaos.server.transport.upload import Upload

HeaderPairs = Sequence[tuple[str, str | None]]  # None removes one of the proxy's own headers

_JSON: HeaderPairs = [("Content-Type", "application/json")]
_LARGEST_BODY = 32 << 20
_MOST_VALUES = 500_000  # parsed, each takes many times its bytes


class Played(NamedTuple):
    """A fixture's answer. With a framing it is a stream, and rules on events apply to it."""

    status: int
    headers: HeaderPairs
    framing: FramingName | None
    body: bytes | Chunks


async def fixture_answer(
    fixtures: Fixtures,
    request: Request,
    exchange: Exchange,
    upload: Upload | None,
) -> Played | None:
    """None if no fixture matches. The body is awaited only if the answer depends on it."""
    if upload is not None and fixtures.may_replay(request):
        request.body = await upload.wait_for(SELECTED_BODY)
    await run_paced(request.match(fixtures.active), request.match(fixtures.framings))
    active = fixtures.choose(request)
    if active is None:
        return None
    named = fixtures.framing_named_for(request)
    playback = _Playback(active, request, exchange, None if named == "none" else named)
    return await playback.answer(upload)


class _Playback:
    """One request, and the fixture that was chosen for it."""

    def __init__(
        self,
        active: ActiveFixture,
        request: Request,
        exchange: Exchange,
        named_framing: FramingName | None,
    ) -> None:
        self._active = active
        self._fixture = active.fixture
        self._request = request
        self._exchange = exchange
        self._named_framing = named_framing

    async def answer(self, upload: Upload | None) -> Played:
        if self._fixture.transport == "websocket":
            return await self._socket()
        if self._fixture.har is not None:
            return await self._from_har()
        if self._fixture.llm is not None:
            return await self._from_llm(self._fixture.llm, upload)
        return await self._own_stream(Ask(), {})

    async def _socket(self) -> Played:
        fixture, request, file = self._fixture, self._request, self._active.file
        script = fixture.script(framing_of_socket(request.query), file.data if file else None)
        offset: int | None = 0
        if fixture.on_reconnect == "continue":
            taken = self._active.join_queue(request.target, self._exchange)
            offset = await _resume_at(script, taken, None)
        head = self._with_own(acceptance(request.headers))
        return Played(
            101, head, None, play(() if offset is None else script.after(offset), fixture.end)
        )

    async def _from_llm(self, llm: LlmAnswer, upload: Upload | None) -> Played:
        dialect = LLM_DIALECTS[llm.dialect]
        try:
            ask = dialect.read(self._request.path, as_map(await _json_of(upload))) or Ask()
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

    def _refusal(self, llm: LlmAnswer, status: int, message: str) -> Played:
        """An error in the provider's shape, so that its SDK shows the message."""
        self._exchange.error = message
        error = LLM_DIALECTS[llm.dialect].http_error(status, f"sse-chaos: {message}")
        return Played(status, _JSON, None, _json(error))

    async def _from_har(self) -> Played:
        fixture, request = self._fixture, self._request
        found = self._active.next_saved(request)
        asked = f"{request.method} {self._exchange.request.path[:500]}"
        if found is None:
            message = f"every answer to {asked} in the HAR has been played, and none had this body"
            raise HttpError(502, "har_exhausted", message)
        saved, self._exchange.inexact = found
        if saved.missing is not None:
            message = f"the HAR has {asked}, but not its answer's body; {saved.missing}"
            raise HttpError(502, "har_without_body", message)
        end = fixture.end if fixture.given("end") else saved.end
        framing = (self._named_framing if saved.status < 300 else None) or saved.framing
        if framing is None:
            return self._plain(saved.status, saved.headers, saved.body, end)
        script = fixture.script(framing, saved.body, saved.waits_ms)
        return await self._stream(saved.status, saved.headers, script, end, saved)

    async def _own_stream(self, ask: Ask, headers: dict[str, str]) -> Played:
        fixture, file = self._fixture, self._active.file
        framing = self._named_framing or fixture.framing_for(self._request)
        content_type = fixture.content_type or FRAMERS[framing].content_type
        script = fixture.script(framing, file.data if file else None, ask=ask)
        head = [("Content-Type", content_type), *headers.items()]
        queue = (self._request.target, ask.turn)
        return await self._stream(fixture.status, head, script, fixture.end, queue)

    def _plain(self, status: int, headers: HeaderPairs, body: bytes, end: FixtureEnd) -> Played:
        types = (value for name, value in headers if name.lower() == "content-type")
        self._exchange.content_type = next(types, None)
        whole = end in ("clean", "open")  # only a stream stays open
        sent = body if whole else play([TimedBytes(0, body)], end)
        return Played(status, self._with_own(headers), None, sent)

    async def _stream(
        self, status: int, headers: HeaderPairs, script: Script, end: FixtureEnd, queue: Hashable
    ) -> Played:
        offset: int | None = 0
        if self._fixture.on_reconnect == "last-event-id":
            offset = await _resume_at(script, 0, self._request.headers.get("last-event-id"))
        elif self._fixture.on_reconnect == "continue":
            offset = await _resume_at(script, self._active.join_queue(queue, self._exchange), None)
        if offset is None:
            return Played(204, [], None, b"")
        head = self._with_own([*headers, ("Cache-Control", "no-cache")])
        return Played(status, head, script.framing, play(script.after(offset), end))

    def _with_own(self, headers: HeaderPairs) -> HeaderPairs:
        own = self._fixture.response_headers
        replaced = {name.lower() for name in own}
        return [*(pair for pair in headers if pair[0].lower() not in replaced), *own.items()]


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
