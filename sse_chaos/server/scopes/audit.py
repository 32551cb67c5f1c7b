"""Keeps the accounts that the audit judges, over all of a scope's profiles and triggers."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from math import inf

from sse_chaos.core.choosing.firing import Log
from sse_chaos.core.choosing.ruleset import ActiveRule, Ruleset
from sse_chaos.core.judges.audit import Account, AuditProblem, ProblemCode, judge_faults
from sse_chaos.core.rules.rule import Rule
from sse_chaos.printable import printable
from sse_chaos.server.scopes.causes import Evidence, likely_cause, without_options
from sse_chaos.server.scopes.overlay import Overlay
from sse_chaos.server.scopes.rule_names import RuleNames

_KEPT = 1000  # earlier problems, triggers' names, refused hosts and mishaps, each
_WATCHED = 32  # triggers and earlier rules whose firings may still turn out to be in vain
_PLACES = {"onNth": "nth", "attempt": "attempt"}  # a rule's list, and its key in a log entry


class Audit:
    """One scope's accounts. The counts are the rules' own, and are read when they are needed."""

    def __init__(self, overlay: Overlay | None) -> None:
        self.names = RuleNames()
        self.held = False  # a test has asked that it outlive the scope's resets
        self._overlay = overlay
        self._ruleset = Ruleset({}, 0)
        self.unused = False  # the profile is the command line's, and has met no request
        self._current: dict[str, Account] = {}  # the profile's own rules, without an overlay's
        self._watched: dict[Account, ActiveRule] = {}
        self._declined: dict[str | None, str] = {}  # by name, why a trigger was last not applied
        self._problems: list[Account] = []
        self._others: dict[object, Account] = {}  # the verdict needs only one of each sort
        self._refusals: dict[str, str] = {}
        self._mishaps: dict[str, ProblemCode] = {}

    def switch(self, ruleset: Ruleset, own: Mapping[str, Rule]) -> None:
        """Closes the accounts of the profile in force, and opens those of the next."""
        now = time.monotonic()
        for account, active in () if self.unused else self._counted():
            account.until = now
            account.excused |= own.get(account.name) == account.rule
            self._watch(account, active)
        self._ruleset, self.unused = ruleset, False
        self._current = {name: _opened(name, rule, ruleset.seed, now) for name, rule in own.items()}
        self.names.add_profile([active.name for active, _ in ruleset.rules], own)

    def close(self, evidence: Evidence) -> None:
        """The scope is being reset, so the causes are found while its requests are still there."""
        self.switch(Ruleset({}, 0), {})
        for _ in judge_faults(self._accounts(), {}, partial(_keep_cause, evidence=evidence)):
            pass

    def note(self, log: Log) -> None:
        if log.type == "proxy:memory":
            self.note_mishap("out_of_memory", log.detail["reason"])
        elif "triggered" in log.detail:
            if not log.applied and len(self._declined) < _KEPT:
                self._declined[log.rule] = log.detail["reason"]
        elif (account := self._current.get(log.rule or "")) is None:
            pass
        elif not log.applied:
            account.reason = log.detail["reason"]
        elif account.missed:
            for key, places in [*account.missed.items()]:
                if places == {place := log.detail[_PLACES[key]]}:
                    del account.missed[key]
                else:
                    places.discard(place)

    def note_trigger(self, active: ActiveRule, streams: int) -> None:
        """A call has handed the trigger to so many streams."""
        rule = active.rule
        account = Account(active.name, rule, triggered=True, excused=rule.optional, matched=streams)
        self._watch(account, active)

    def note_refusal(self, host: str, advice: str) -> None:
        if len(self._refusals) < _KEPT:
            self._refusals[host] = advice

    def note_mishap(self, code: ProblemCode, message: str) -> None:
        """Something that the test did not ask for has broken one of its requests."""
        if len(self._mishaps) < _KEPT:
            self._mishaps[message] = code

    def problems(self, evidence: Evidence, *, current: bool = False) -> Iterator[AuditProblem]:
        """The state is read at the first step, so a caller may pause between the problems."""
        mishaps = [AuditProblem(code=c, rule=None, message=m) for m, c in self._mishaps.items()]
        # A fault that `hunt` added may have kept the test's own rules from their turn.
        hunted = self._overlay is not None and self._overlay.fired
        accounts = [] if hunted else [replace(a, missed={**a.missed}) for a in self._accounts()]
        accounts = [account for account in accounts if account.until == inf or not current]
        found = judge_faults(accounts, {**self._refusals}, partial(likely_cause, evidence=evidence))
        for problem in chain(found, mishaps):
            yield problem | {"message": printable(problem["message"])}

    def _accounts(self) -> list[Account]:
        current = () if self.unused and self.held else self._counted()
        live = [self._read(*pair) for pair in chain(self._watched.items(), current)]
        return [*self._problems, *self._others.values(), *live]

    def _counted(self) -> Iterator[tuple[Account, ActiveRule]]:
        """The current accounts, with what their selectors have matched."""
        targets = {
            group: target
            for target in self._ruleset.targets
            for group in chain.from_iterable(target.groups.values())
        }
        for active, group in self._ruleset.rules:
            if (account := self._current.get(active.name)) is not None:
                account.requests, account.streams = targets[group].requests, targets[group].streams
                account.matched = group.matched
                yield account, active

    def _read(self, account: Account, active: ActiveRule) -> Account:
        account.fired, account.in_vain = active.fired, active.in_vain
        account.why_in_vain = active.why_in_vain
        if account.triggered:
            account.reason = self._declined.get(account.name)
        return account

    def _watch(self, account: Account, active: ActiveRule) -> None:
        self._watched[account] = active
        if not account.triggered and not active.fired:
            self._file(account)
        elif len(self._watched) > _WATCHED:
            done = (a for a, its in self._watched.items() if its.fired or a.name in self._declined)
            if (oldest := next(done, None)) is not None:
                self._file(oldest)

    def _file(self, account: Account) -> None:
        """Takes an account's counts as final, and keeps only what the verdict needs."""
        self._read(account, self._watched.pop(account))
        account.rule = without_options(account.rule)
        if not account.is_problem or len(self._problems) >= _KEPT:
            sort = (account.shortfall, account.excused, account.triggered, account.noticed)
            self._others.setdefault((*sort, bool(account.matched)), account)
        else:
            self._problems.append(account)


def _opened(name: str, rule: Rule, seed: int, now: float) -> Account:
    lists = {"onNth": rule.on_nth or (), "attempt": rule.attempt or ()}
    missed = {key: {*places} for key, places in lists.items() if len(places) > 1}
    return Account(name, rule, excused=rule.optional, missed=missed, seed=seed, since=now)


def _keep_cause(account: Account, evidence: Evidence) -> str:
    account.cause = likely_cause(account, evidence)
    return account.cause
