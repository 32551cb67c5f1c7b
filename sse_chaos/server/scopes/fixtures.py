"""A scope's fixtures at work: which one answers a request, from where, and at what pace."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sse_chaos.core.framing import FramingName
from sse_chaos.core.profile import FixtureFile, Profile
from sse_chaos.core.profile.fixture import Fixture, Script, Step
from sse_chaos.core.rules.selectors import Request
from sse_chaos.server.capture.exchange import Exchange


class Playback(NamedTuple):
    fixture: Fixture
    framing: FramingName
    steps: list[Step] | None  # None: nothing is left


@dataclass
class _InUse:
    fixture: Fixture
    file: FixtureFile | None
    requests: int = 0
    scripts: dict[FramingName, Script] = field(default_factory=dict)
    # For `continue`, by URL: the events taken before the latest request, and that request.
    queues: dict[str, tuple[int, Exchange]] = field(default_factory=dict)


class Fixtures:
    def __init__(self, profile: Profile, max_queues: int) -> None:
        self._in_use = [_InUse(fixture, file) for fixture, file in profile.fixtures]
        self._framings = profile.framings
        self._max_queues = max_queues
        selectors = [*(fixture for fixture, _ in profile.fixtures), *profile.framings]
        self.reads_body = any(selector.reads_body for selector in selectors)

    def framing_named_for(self, request: Request) -> FramingName | None:
        return next((f.framing for f in self._framings if f.selects_request(request)), None)

    def may_answer(self, request: Request) -> bool:
        """For the request that a preflight announces."""
        return any(in_use.fixture.selects_url(request) for in_use in self._in_use)

    def playback(
        self, request: Request, last_event_id: str | None, exchange: Exchange
    ) -> Playback | None:
        """The first fixture that matches. Each one counts the request, whichever answers."""
        matching = [in_use for in_use in self._in_use if in_use.fixture.selects_request(request)]
        for in_use in matching:
            in_use.requests += 1
        for in_use in matching:
            fixture = in_use.fixture
            if fixture.attempt is None or in_use.requests in fixture.attempt:
                framing = self.framing_named_for(request) or fixture.framing_for(request)
                if framing not in in_use.scripts:
                    data = in_use.file.data if in_use.file else None
                    in_use.scripts[framing] = fixture.script(framing, data)
                script = in_use.scripts[framing]
                skipped = 0
                if fixture.on_reconnect == "last-event-id":
                    skipped = script.events_up_to(last_event_id)
                elif fixture.on_reconnect == "continue":
                    skipped = self._take_turn(in_use, request.target, exchange)
                return Playback(fixture, framing, script.after(skipped))
        return None

    def _take_turn(self, in_use: _InUse, url: str, exchange: Exchange) -> int:
        taken = 0
        if url in in_use.queues:
            before, previous = in_use.queues.pop(url)
            taken = before + previous.counts.events_taken
        in_use.queues[url] = (taken, exchange)
        if len(in_use.queues) > self._max_queues:
            del in_use.queues[next(iter(in_use.queues))]
        return taken
