"""The time for which one profile was in force, which is what a frozen profile repeats."""

import asyncio
import itertools
import time
from collections.abc import Iterable, Mapping
from typing import Any

from sse_chaos.core.choosing.firing import Firing
from sse_chaos.core.choosing.ruleset import Ruleset
from sse_chaos.core.profile import Profile
from sse_chaos.core.profile.frozen import FreezeError, Freezer, StreamOrder, check_answered_as_first
from sse_chaos.core.values import CONNECTION_ENDINGS
from sse_chaos.server.capture.exchange import UP, Exchange
from sse_chaos.server.errors import HttpError
from sse_chaos.server.pacing import paced
from sse_chaos.server.scopes.log import ChaosLog
from sse_chaos.server.settings import Limits
from sse_chaos.server.shapes import LogEntry

_turns = itertools.count(1)  # puts the starts of periods and of streams in one order
_MISHAPS = ("http:disconnect", "proxy:memory")
_BEGAN_EARLIER = (
    "began under an earlier profile, and only the latest one can be frozen; freeze before you set"
    " the next profile, or put the rules in one"
)


def _not_repeatable(request_id: str, cause: str) -> FreezeError:
    return FreezeError("not_repeatable", f"no profile repeats this: request {request_id} {cause}")


def _disconnects(applied: tuple[LogEntry, Firing]) -> bool:
    return applied[0]["detail"].get("end") in CONNECTION_ENDINGS


class Period:
    """Begins when it is made. `log` and `exchanges` are its scope's own, and go on growing."""

    def __init__(
        self, profile: Profile, ruleset: Ruleset, log: ChaosLog, exchanges: Mapping[str, Exchange]
    ) -> None:
        self.streams = 0  # that have been open in it
        self._profile, self._seed, self._settle_ms = profile, ruleset.seed, ruleset.settle_ms
        self._log, self._exchanges = log, exchanges
        self._turn, self._started, self._log_start = next(_turns), time.monotonic(), log.last
        still_open = (one for one in exchanges.values() if one.ended_by is None)
        # The requests that were open at its start, with their events by then.
        self._carried = {w.id: w.counts.events_in for one in still_open for w in one.both_ways}
        self._log_end: int | None = None  # set once the profile has been removed
        self._let_go: set[str] = set()  # streams whose `reorder` that removal cut short

    def add_stream(self, exchange: Exchange) -> None:
        if self._log_end is None:
            self.streams += 1
            exchange.turn = next(_turns)

    def close(self, streams: Iterable[Exchange]) -> None:
        """The profile is being removed, while these are open."""
        if self._log_end is None:
            self._log_end = self._log.last
            self._let_go = {each.id for each in streams if each.stream and each.stream.reordering}

    async def freeze(self, limits: Limits, only: Exchange | None = None) -> dict[str, Any]:
        """The profile that repeats what has happened, or what happened to one request."""
        if self._log.lost > self._log_start and self._log_end != self._log_start:
            raise HttpError(
                409,
                "entries_lost",
                f"the log keeps {limits.log:,} entries, and some of this profile's are"
                " gone; raise --max-log, or use fewer faults",
            )
        kept = (way for exchange in self._exchanges.values() for way in exchange.both_ways)
        own = sorted((way for way in kept if way.turn > self._turn), key=lambda way: way.turn)
        requests = {way.id: way.request for way in own}
        freezer, streams = Freezer(limits.profile), StreamOrder(requests.values())
        try:
            async for entry, firing in paced(await self._repeatable_firings(only)):
                name, request_id = entry["rule"] or "", entry["detail"]["connectionId"]
                if only is not None:
                    freezer.add_as_first(name, firing, only.request)
                elif firing.attempt is not None:
                    freezer.add(name, firing)
                elif len(requests) < self.streams:
                    message = "the scope had too many streams to tell a triggered one apart"
                    raise FreezeError("entries_lost", message)
                else:
                    freezer.add_trigger(name, firing, requests[request_id], streams)
            return await asyncio.to_thread(
                freezer.document, self._profile, self._seed, self._settle_ms
            )
        except FreezeError as error:
            raise HttpError(409, error.code, str(error)) from None

    async def _repeatable_firings(self, only: Exchange | None) -> list[tuple[LogEntry, Firing]]:
        """The period's applied faults. Refuses a run that they would not repeat from its start."""
        if only is not None and only.started < self._started and self._carried.get(only.id, 1):
            raise _not_repeatable(only.id, _BEGAN_EARLIER)
        if only is not None:
            before = (
                exchange.request
                for exchange in self._exchanges.values()
                if self._started <= exchange.started < only.started
                and "access-control-request-method" not in exchange.headers
            )
            check_answered_as_first(self._profile, only.request, [*before])
        firings: list[tuple[LogEntry, Firing]] = []
        earlier = None
        async for entry, firing in paced(self._log.after(0)):
            request_id, in_period = entry["detail"]["connectionId"], entry["seq"] > self._log_start
            if only is not None and only.id not in (request_id, request_id.removesuffix(UP)):
                continue
            if in_period and entry["type"] in _MISHAPS:
                if only is not None or not any(map(_disconnects, firings)):
                    raise _not_repeatable(request_id, f"broke: {entry['detail']['reason']}")
            elif firing is None:
                continue
            elif request_id in self._carried and (self._carried[request_id] or not in_period):
                raise _not_repeatable(request_id, _BEGAN_EARLIER)
            elif request_id in self._let_go:
                raise _not_repeatable(request_id, "had an event held when the profile was removed")
            elif not in_period:
                earlier = request_id
            elif self._log_end is None or entry["seq"] <= self._log_end:
                firings.append((entry, firing))
            elif firing.attempt is None:
                raise _not_repeatable(request_id, "met a trigger after the profile was removed")
        if earlier is not None and not firings:
            raise _not_repeatable(earlier, _BEGAN_EARLIER)
        return firings
