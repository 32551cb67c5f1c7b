"""The audit: whether the faults that a test asked for happened, over all its scope's profiles.

The counts are the rulesets' own. When a profile is replaced, the accounts of its idle rules are
kept. They are put into words only when someone asks, by `causes`.
"""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import inf

from sse_chaos.core.choosing.firing import Log
from sse_chaos.core.choosing.ruleset import ActiveRule, Ruleset
from sse_chaos.core.rules.rule import Rule, StreamRule
from sse_chaos.printable import counted, printable
from sse_chaos.server.scopes.causes import Account, Evidence, likely_cause
from sse_chaos.server.scopes.overlay import Overlay
from sse_chaos.server.scopes.rule_names import FROZEN_NAME, RuleNames
from sse_chaos.server.shapes import AuditProblem, ProblemCode

EXPLAINED = 20  # problems with a likely cause; finding one means going through the requests
_KEPT = 1000  # problems of earlier profiles, names of triggers, and refused hosts
_IN_VAIN = "no event overtook the ones that it held, so the order stayed the same"


@dataclass(slots=True)
class _Triggers:
    """The triggers of one name."""

    accepted: int = 0  # calls
    applied: int = 0  # log entries
    reason: str | None = None


def _problem(code: ProblemCode, rule: str | None, message: str) -> AuditProblem:
    return {"code": code, "rule": rule, "message": printable(message)}


def _clock(rule: Rule) -> str | None:
    if isinstance(rule, StreamRule) and rule.starts_when_idle_ms is not None:
        return f"none was silent for `idleMs` {rule.starts_when_idle_ms:g}"
    if isinstance(rule, StreamRule) and rule.starts_after_ms:
        return f"`afterMs` is {rule.starts_after_ms:g}"
    return None


def _took_effect(active: ActiveRule) -> bool:
    """A frozen profile also repeats the firings that were in vain, each as a rule of its own."""
    return active.fired > (0 if FROZEN_NAME.fullmatch(active.name) else active.in_vain)


class Audit:
    """One scope's accounts of its rules, its triggers and the hosts that it was refused."""

    def __init__(self, overlay: Overlay | None) -> None:
        self.names = RuleNames()
        self.held = False  # a test has asked that it outlive the scope's resets
        self._overlay = overlay
        self._ruleset = Ruleset({}, 0)
        self._own: Mapping[str, Rule] = {}  # the ruleset's rules, less an overlay's
        self._since = 0.0
        self._unused = False  # the profile is the command line's, and has met no request
        self._reasons: dict[str | None, str] = {}  # by rule: why it last had no effect
        self._earlier: list[Account] = []  # the problems of earlier profiles
        self._unlucky: Account | None = None  # an earlier rule that chance kept idle
        self._had_rules = self._had_match = False
        self._applied = 0  # log entries, less the earlier profiles' that were in vain
        self._triggers: dict[str, _Triggers] = {}
        self._refusals: dict[str, None] = {}

    def switch(self, ruleset: Ruleset, own: Mapping[str, Rule], *, start_up: bool) -> None:
        """Closes the accounts of the profile in force, and opens those of the next."""
        now = time.monotonic()
        self._applied -= self._in_vain()
        if not self._unused:
            self._had_rules, self._had_match = self._has_rules(), self._has_match()
            for account in self._idle_rules(until=now):
                if own.get(account.name) == account.rule:
                    continue  # the very same rule is set again, and gets another chance
                if not account.is_problem:
                    self._unlucky = self._unlucky or account.without_options()
                elif len(self._earlier) < _KEPT:
                    self._earlier.append(account.without_options())
        self._ruleset, self._own, self._since, self._unused = ruleset, own, now, start_up
        self._reasons = {}
        self.names.add_profile([active.name for active, _ in ruleset.rules], own)

    def close(self, evidence: Evidence) -> None:
        """The scope is being reset."""
        self.switch(Ruleset({}, 0), {}, start_up=False)

    def note_request(self) -> None:
        self._unused = False

    def note(self, log: Log) -> None:
        self._applied += log.applied
        if "triggered" in log.detail:
            if (triggers := self._triggers_named(log.rule or "")) is not None:
                triggers.applied += log.applied
                triggers.reason = log.detail.get("reason", triggers.reason)
        elif not log.applied:
            self._reasons[log.rule] = log.detail.get("reason", "")

    def note_trigger(self, name: str, rule: StreamRule) -> None:
        """A call has handed the trigger to one stream or more."""
        if not rule.optional and (triggers := self._triggers_named(name)) is not None:
            triggers.accepted += 1

    def note_refusal(self, message: str) -> None:
        if len(self._refusals) < _KEPT:
            self._refusals[message] = None

    def problems(self, evidence: Evidence) -> Iterator[AuditProblem]:
        """The state is read at the first step, so a caller may pause between the problems."""
        refusals = [_problem("host_refused", None, message) for message in self._refusals]
        # A fault that `hunt` added may have kept the test's own rules from their turn.
        if self._overlay is None or not self._overlay.fired:
            idle = [*self._idle_rules()]
            accounts = [*self._earlier, *(account for account in idle if account.is_problem)]
            unlucky = next((account for account in idle if not account.is_problem), self._unlucky)
            others = [*self._lost_triggers(), *self._overall(unlucky, evidence)]
            for place, account in enumerate(accounts):
                yield self._of_rule(account, evidence if place < EXPLAINED else None)
            yield from others
        yield from refusals

    def _has_rules(self) -> bool:
        return self._had_rules or not all(rule.optional for rule in self._own.values())

    def _has_match(self) -> bool:
        return self._had_match or any(
            group.matched or active.fired
            for active, group in self._ruleset.rules
            if active.name in self._own
        )

    def _in_vain(self) -> int:
        return sum(active.in_vain for active, _ in self._ruleset.rules)

    def _idle_rules(self, until: float = inf) -> Iterator[Account]:
        targets = {
            group: target
            for target in self._ruleset.targets
            for groups in target.groups.values()
            for group in groups
        }
        for active, group in self._ruleset.rules:
            rule = active.rule
            if active.name in self._own and not rule.optional and not _took_effect(active):
                yield Account(
                    name=active.name,
                    rule=rule,
                    level=rule.level,
                    clock=_clock(rule),
                    seed=self._ruleset.seed,
                    requests=targets[group].requests,
                    streams=targets[group].streams,
                    matched=group.matched,
                    reason=_IN_VAIN if active.in_vain else self._reasons.get(active.name),
                    since=self._since,
                    until=until,
                )

    def _of_rule(self, account: Account, evidence: Evidence | None) -> AuditProblem:
        code: ProblemCode = "never_applied" if account.matched else "never_matched"
        what = "was never applied" if account.matched else "never matched"
        whose = "" if account.until == inf else ", of an earlier profile,"
        cause = f": {likely_cause(account, evidence)}" if evidence else ""
        return _problem(code, account.name, f"rule {account.name[:200]!r}{whose} {what}{cause}")

    def _triggers_named(self, name: str) -> _Triggers | None:
        if name not in self._triggers and len(self._triggers) < _KEPT:
            self._triggers[name] = _Triggers()
        return self._triggers.get(name)

    def _lost_triggers(self) -> Iterator[AuditProblem]:
        for name, triggers in self._triggers.items():
            if triggers.applied < triggers.accepted:
                cause = triggers.reason or "it still waits for a place between two records"
                message = (
                    f"trigger {name[:200]!r} was accepted {counted(triggers.accepted, 'time')} and"
                    f" applied {counted(triggers.applied, 'time')}: {cause}"
                )
                yield _problem("never_applied", name, message)

    def _overall(self, unlucky: Account | None, evidence: Evidence) -> Iterator[AuditProblem]:
        if not self._has_rules():
            return
        if self._has_match() and self._applied <= self._in_vain():
            message = "there were rules, but no fault was applied"
            if unlucky is not None:
                message += f"; as for rule {unlucky.name[:200]!r}: "
                message += likely_cause(unlucky, evidence)
            yield _problem("no_fault", None, message)
