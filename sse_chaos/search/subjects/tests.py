"""Runs a user's test once against the proxy, with some rules added to every scope."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sse_chaos.core.choosing.firing import Firing
from sse_chaos.core.profile import Profile, ProfileLimits
from sse_chaos.profiles import parse_profile
from sse_chaos.search.subjects.command import Outcome, run_command
from sse_chaos.server import Proxy, Settings
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.scopes.log import Entry
from sse_chaos.server.scopes.overlay import Overlay, Watched

PREFIX = "hunt:"  # of the added rules' names
_LEAST_TIMEOUT = 60
_TIMES_CLEAN = 10
_ANY_SIZE = ProfileLimits(rules=sys.maxsize)

Rules = list[dict[str, Any]]  # as a profile spells them


def rules_of(document: dict[str, Any]) -> Profile:
    """The part of a profile's plain data that a trial adds to every scope."""
    keys = {key: value for key, value in document.items() if key in ("rules", "sameEveryAttempt")}
    return parse_profile(keys, limits=_ANY_SIZE)


def is_added(entry: Entry) -> bool:
    return (entry["rule"] or "").startswith(PREFIX)


@dataclass(frozen=True)
class Trial:
    """One run of the test: how it ended, and what the proxy saw and did meanwhile."""

    outcome: Outcome
    matched: bool  # whether any added rule matched anything
    firings: list[tuple[str, Firing]]  # of the added rules
    requests: list[Watched]  # in the order of their arrival
    log: list[tuple[Exchange | None, Entry]] = field(repr=False)  # of all scopes and rules

    @property
    def failed_under_faults(self) -> bool:
        return not self.outcome.ok and bool(self.firings)

    @property
    def entries(self) -> list[Entry]:
        """The added rules' firings, as the log has them."""
        return [entry for _, entry in self.log if entry["applied"] and is_added(entry)]

    @property
    def own_rules_fired(self) -> set[str]:
        """The names of the test's own rules and triggers that took effect."""
        return {e["rule"] for _, e in self.log if e["applied"] and e["rule"] and not is_added(e)}

    @property
    def streams(self) -> list[Watched]:
        return [
            request
            for request in self.requests
            if request.exchange.framing and (request.exchange.status or 0) < 300
        ]


class Trials:
    """Runs one trial at a time. One proxy serves them all, so an app that outlives the test keeps
    its address."""

    def __init__(
        self,
        settings: Settings,
        command: Sequence[str],
        timeout: float | None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.timeout = timeout
        self._command = command
        self._env = env or {}
        self._overlay = Overlay(Profile(), 0, PREFIX)
        self._log: list[tuple[Exchange | None, Entry]] = []
        # The profile's fixtures and framings serve every trial, the clean ones too.
        quiet = replace(settings, profile=replace(settings.profile, rules={}))
        self.proxy = Proxy(quiet, self._keep)

    async def run(self, added: Profile, seed: int) -> Trial:
        proxy, overlay = self.proxy, Overlay(added, seed, PREFIX)
        proxy.scopes.start_over(overlay)
        self._overlay, self._log = overlay, []
        env = {**self._env, "SSE_CHAOS_URL": proxy.url, "SSE_CHAOS_CONTROL_URL": proxy.control_url}
        if proxy.settings.token is not None:
            env["SSE_CHAOS_TOKEN"] = proxy.settings.token
        outcome = await run_command(self._command, env=env, timeout=self.timeout)
        if self.timeout is None:
            self.timeout = max(_LEAST_TIMEOUT, _TIMES_CLEAN * outcome.seconds)
        return Trial(outcome, overlay.matched, [*overlay.firings], [*overlay.watched], [*self._log])

    def _keep(self, scope_id: str, entry: Entry) -> None:
        wanted = (scope_id, entry["detail"]["connectionId"])
        newest_first = reversed(self._overlay.watched)
        found = (w.exchange for w in newest_first if (w.scope_id, w.exchange.id) == wanted)
        self._log.append((next(found, None), entry))
