"""Rules laid over every scope's own, whatever profiles its test sets or resets."""

from collections import Counter
from typing import Any, NamedTuple

from sse_chaos.core.choosing.firing import Firing, Log
from sse_chaos.core.choosing.ruleset import ActiveRule, Ruleset
from sse_chaos.core.profile import Profile
from sse_chaos.core.rules.draws import Draws
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.scopes.log import Entry
from sse_chaos.server.scopes.model_answers import ModelCalls
from sse_chaos.server.scopes.pages import Pages

PREFIX = "hunt:"  # of the added rules' names


def is_added(entry: Entry) -> bool:
    return (entry["rule"] or "").startswith(PREFIX)


class SeenRequest(NamedTuple):
    """A request that came while an overlay was in force."""

    scope_id: str
    ruleset: Ruleset  # the scope's at the time; each one numbers its own attempts
    exchange: Exchange


class Overlay:
    """The rules that `hunt` adds to every scope for one run of a test.

    It keeps its own account of their firings and of the requests, since a test removes its scope
    before it ends.
    """

    def __init__(self, profile: Profile, seed: int) -> None:
        self.profile = profile
        self.model_calls: ModelCalls | None = None  # if set, models' answers are played again
        self.pages = Pages()
        self.seed = seed
        self.firings: list[tuple[str, Firing]] = []  # each with its rule's name in `profile`
        self.requests: list[SeenRequest] = []
        self._rulesets: list[OverlaidRuleset] = []

    @property
    def matched(self) -> bool:
        return any(
            group.matched and active.name in ruleset.added
            for ruleset in self._rulesets
            for active, group in ruleset.rules
        )

    @property
    def fired(self) -> bool:
        """True once an added rule has taken effect, in any scope.

        From then on a test's own rule may be idle through no mistake of the test's.
        """
        return bool(self.firings)

    def watch(self, scope_id: str, ruleset: Ruleset, exchange: Exchange) -> None:
        self.requests.append(SeenRequest(scope_id, ruleset, exchange))

    def lay_over(self, own: Profile, seed: int) -> Ruleset:
        self._rulesets.append(OverlaidRuleset(own, seed, self))
        return self._rulesets[-1]


class OverlaidRuleset(Ruleset):
    """A scope's own rules and an overlay's. Each draws as it would in its own profile alone."""

    def __init__(self, own: Profile, seed: int, overlay: Overlay) -> None:
        prefix = PREFIX
        while any(name.startswith(prefix) for name in own.rules):
            prefix += PREFIX
        self.added = {prefix + name: name for name in overlay.profile.rules}
        self._overlay = overlay
        rules = {shown: overlay.profile.rules[name] for shown, name in self.added.items()}
        super().__init__(own.rules | rules, seed, own.same_every_attempt, own.settle_ms)

    def draws(self, active: ActiveRule, attempt: int) -> Draws:
        if active.name not in self.added:
            return super().draws(active, attempt)
        attempt = 0 if self._overlay.profile.same_every_attempt else attempt
        return Draws(self._overlay.seed, self.added[active.name], attempt)

    def report(self) -> list[dict[str, Any]]:
        """Lists an added rule once it has fired, in any scope, and not before."""
        fired = Counter(name for name, _ in self._overlay.firings)
        report = []
        for rule in super().report():
            if rule["name"] not in self.added:
                report.append(rule)
            elif times := fired[self.added[rule["name"]]]:
                report.append(rule | {"fired": times})
        return report

    def note(self, log: Log) -> None:
        # A trigger may take any name, but has no attempt.
        if log.rule in self.added and log.firing is not None and log.firing.attempt is not None:
            self._overlay.firings.append((self.added[log.rule], log.firing))
