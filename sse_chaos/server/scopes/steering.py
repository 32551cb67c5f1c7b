"""Live control of one scope's open streams and hangs: triggers and releases."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol

from sse_chaos.core.choosing.firing import Firing
from sse_chaos.core.choosing.ruleset import ActiveRule, Choice, Ruleset
from sse_chaos.core.profile.frozen import freeze
from sse_chaos.core.rules.plan import Silence
from sse_chaos.core.rules.rule import StreamRule, is_named
from sse_chaos.core.rules.selectors import Request, url_matches
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.errors import HttpError
from sse_chaos.server.scopes.log import Entry

if TYPE_CHECKING:
    from sse_chaos.server.scopes.scope import Scope


class OpenStream(Protocol):
    request: Request

    def trigger(self, choice: Choice) -> bool: ...
    def release(self, rule: str | None, events: int | None) -> bool: ...
    def switch(self, ruleset: Ruleset) -> None: ...
    def cancel(self) -> None: ...


class Steering:
    def __init__(self, scope: "Scope") -> None:
        self._scope = scope
        self._streams: dict[OpenStream, Exchange] = {}
        self._hangs: dict[asyncio.Future[None], tuple[str, Exchange]] = {}  # with its rule

    def switch(self) -> None:
        """The scope has a new profile: frees what the old one held, and starts counting anew."""
        self._log_start = self._scope.log.last
        self._streams_started = 0
        self._stream_numbers: dict[str, int] = {}  # by request id, as attempts count them
        self._release_hangs(None)
        for stream, exchange in list(self._streams.items()):
            self._number(exchange)
            stream.switch(self._scope.ruleset)

    def forget(self, exchange: Exchange) -> None:
        self._stream_numbers.pop(exchange.id, None)

    def close(self) -> None:
        for stream in list(self._streams):
            stream.cancel()
        for hang in self._hangs:
            hang.cancel()

    def add_stream(self, stream: OpenStream, exchange: Exchange) -> None:
        self._streams[stream] = exchange
        self._number(exchange)
        self._scope.notify()

    def remove_stream(self, stream: OpenStream) -> None:
        self._streams.pop(stream, None)

    async def hang(self, silence: Silence, rule: str, exchange: Exchange) -> None:
        released = asyncio.get_running_loop().create_future()
        self._hangs[released] = (rule, exchange)
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(released, None if silence.ms is None else silence.ms / 1000)
        finally:
            del self._hangs[released]

    def trigger(self, rule: StreamRule, only: Exchange | None = None) -> int:
        active = ActiveRule(rule, rule.name or f"trigger-{rule.fault}")
        choice = Choice(active, self._scope.ruleset.draws(active, 0), None)
        return sum(
            stream.trigger(choice)
            for stream in self._open_streams(only)
            if not active.spent and rule.selects_request(stream.request)
        )

    def release(self, rule: str | None, events: int | None, only: Exchange | None = None) -> int:
        streams = sum(stream.release(rule, events) for stream in self._open_streams(only))
        return streams + self._release_hangs(rule, only)

    def frozen(self) -> dict[str, Any]:
        if self._scope.log.lost > self._log_start:
            raise HttpError(
                409,
                "entries_lost",
                f"the log keeps {self._scope.limits.log:,} entries, and some of this profile's are"
                " gone; raise --max-log, or use fewer faults",
            )
        firings = [
            (entry["rule"], self._aimed(firing, entry) if firing.attempt is None else firing)
            for entry, firing in self._scope.log.after(self._log_start)
            if firing is not None
        ]
        return freeze(firings, self._scope.profile, self._scope.ruleset.seed)

    def _aimed(self, firing: Firing, entry: Entry) -> Firing:
        """A trigger has no attempt, so name its stream by its path and its turn on that path."""
        number = self._stream_numbers.get(entry["detail"]["connectionId"])
        if number is None or len(self._stream_numbers) < self._streams_started:
            raise HttpError(
                409, "entries_lost", "a triggered stream cannot be told apart; raise --max-requests"
            )
        pattern = entry["detail"]["url"].partition("?")[0] + "$"
        attempt = sum(
            other <= number and url_matches(pattern, self._scope.exchanges[request_id].request)
            for request_id, other in self._stream_numbers.items()
        )
        return firing._replace(rule=firing.rule.aimed_at(pattern), attempt=attempt)

    def _number(self, exchange: Exchange) -> None:
        self._streams_started += 1
        if exchange.id in self._scope.exchanges:
            self._stream_numbers[exchange.id] = self._streams_started

    def _open_streams(self, only: Exchange | None) -> list[OpenStream]:
        return [stream for stream, exchange in self._streams.items() if only in (None, exchange)]

    def _release_hangs(self, rule: str | None, only: Exchange | None = None) -> int:
        hangs = [
            hang
            for hang, (name, exchange) in self._hangs.items()
            if is_named(name, rule) and only in (None, exchange) and not hang.done()
        ]
        for hang in hangs:
            hang.set_result(None)
        return len(hangs)
