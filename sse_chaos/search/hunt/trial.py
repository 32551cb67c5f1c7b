"""Runs a user's test once against the proxy, with some rules added to every scope."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sse_chaos.core.choosing.firing import Firing
from sse_chaos.core.profile import Profile
from sse_chaos.search.command import Outcome, run_command
from sse_chaos.server import Proxy, Settings
from sse_chaos.server.scopes.log import Entry
from sse_chaos.server.scopes.overlay import Overlay

PREFIX = "hunt:"  # of the added rules' names
_LEAST_TIMEOUT = 60
_TIMES_CLEAN = 10


@dataclass(frozen=True)
class Trial:
    outcome: Outcome
    matched: bool  # whether any added rule matched anything
    firings: list[tuple[str, Firing]]  # of the added rules
    entries: list[Entry]  # the same, as the log has them


class Trials:
    """One proxy serves every trial, so an app that outlives the test keeps its address."""

    def __init__(self, settings: Settings, command: Sequence[str], timeout: float | None) -> None:
        self.count = 0
        self.timeout = timeout
        self._command = command
        self._entries: list[Entry] = []
        # The profile's fixtures and framings serve every trial, the clean ones too.
        quiet = replace(settings, profile=replace(settings.profile, rules={}))
        self.proxy = Proxy(quiet, self._keep)

    async def run(self, added: Profile, seed: int) -> Trial:
        proxy, overlay = self.proxy, Overlay(added, seed, PREFIX)
        proxy.scopes.start_over(overlay)
        self._entries = []
        self.count += 1
        env = {"SSE_CHAOS_URL": proxy.url, "SSE_CHAOS_CONTROL_URL": proxy.control_url}
        if proxy.settings.token is not None:
            env["SSE_CHAOS_TOKEN"] = proxy.settings.token
        outcome = await run_command(self._command, env=env, timeout=self.timeout)
        if self.timeout is None:
            self.timeout = max(_LEAST_TIMEOUT, _TIMES_CLEAN * outcome.seconds)
        return Trial(outcome, overlay.matched, [*overlay.firings], [*self._entries])

    def _keep(self, _scope_id: str, entry: Entry) -> None:
        if entry["applied"] and entry["rule"].startswith(PREFIX):
            self._entries.append(entry)
