"""One of a hunt's jobs: a proxy, and what it has seen of the run under way."""

import asyncio
import sys
from dataclasses import replace

from sse_chaos.core.profile import Profile, ProfileLimits
from sse_chaos.profiles import parse_profile
from sse_chaos.search.cases.rules import RulesCase
from sse_chaos.search.observations import Outcome, Trial, is_browsers
from sse_chaos.server import Proxy, Settings
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.scopes.log import Entry
from sse_chaos.server.scopes.model_answers import ModelAnswers
from sse_chaos.server.scopes.overlay import Overlay

_STRAGGLER_SECONDS = 1.0
_ANY_SIZE = ProfileLimits(rules=sys.maxsize)
_UNDER_WAY = Outcome(0, b"", b"", 0)


class Job:
    """One proxy serves all of a job's runs, so an app that outlives the test keeps its address."""

    def __init__(self, number: int, settings: Settings, answers: ModelAnswers) -> None:
        self.number = number
        self.proxy = Proxy(settings, self._keep)
        self.overlay = Overlay(Profile(), 0)
        self._answers = answers
        self._log: list[tuple[Exchange | None, Entry]] = []

    def start_over(self, case: RulesCase) -> None:
        added = {"rules": case.rules, "sameEveryAttempt": case.same_every_attempt}
        self.overlay, self._log = Overlay(parse_profile(added, limits=_ANY_SIZE), case.seed), []
        self.overlay.model_calls = self._answers.run()
        self.proxy.scopes.start_over(self.overlay)

    async def rest(self, clean: RulesCase) -> None:
        """Takes the faults away. A backend whose call that cuts off may try again, which must not
        fall into the next run."""
        exchanges = (request.exchange for request in self.overlay.requests)
        is_waiting = any(each.ended_by is None and not is_browsers(each) for each in exchanges)
        self.start_over(clean)
        await asyncio.sleep(_STRAGGLER_SECONDS * is_waiting)

    def so_far(self, outcome: Outcome = _UNDER_WAY) -> Trial:
        overlay = self.overlay
        firings, requests, log = [*overlay.firings], [*overlay.requests], [*self._log]
        trial = Trial(outcome, overlay.matched, firings, requests, log)
        return replace(trial, pages=overlay.pages.seen(), meddled_at=overlay.pages.meddled_at)

    def _keep(self, scope_id: str, entry: Entry) -> None:
        wanted = (scope_id, entry["detail"]["connectionId"])
        newest_first = reversed(self.overlay.requests)
        found = (r.exchange for r in newest_first if (r.scope_id, r.exchange.id) == wanted)
        self._log.append((next(found, None), entry))
