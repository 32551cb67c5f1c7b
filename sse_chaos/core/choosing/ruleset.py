"""A profile's rules at work in one scope: their attempts, counts and limits.

Rules with the same request selectors share a `Target`, which numbers the attempts. Those that also
have the same event selectors share a `Group`, which counts the matches. So a frozen profile of
thousands of rules costs an event one match and one look-up.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sse_chaos.core.budget import Budget
from sse_chaos.core.choosing.firing import Firing, FrozenPlace, Log, Tally
from sse_chaos.core.choosing.history import History
from sse_chaos.core.faults import FAULTS
from sse_chaos.core.rules.draws import Draws
from sse_chaos.core.rules.plan import SETTLE_MS, InapplicableError, Plan
from sse_chaos.core.rules.request_plan import RequestPlan
from sse_chaos.core.rules.rule import Level, RequestRule, Rule, StreamRule
from sse_chaos.core.rules.selectors import EVENT_KEYS, REQUEST_KEYS, Request

_FAULT_ORDER = {fault: place for place, fault in enumerate(FAULTS)}
_TARGET_KEYS = REQUEST_KEYS | {"direction"}
_MOST_SCANNED = 64  # rules in one group, since a stream cannot pause within a group's work


@dataclass(slots=True, eq=False)
class ActiveRule(Tally):
    """One rule at work in a scope."""

    rule: Rule
    name: str
    order: tuple[int, ...] = ()
    outage_ends: float | None = None  # from the first hit of a rule with `forMs`
    log_type: str = field(init=False)
    spent: bool = field(init=False)  # it has reached its `limit`

    def __post_init__(self) -> None:
        self.log_type = f"{self.rule.log_prefix}:{self.rule.fault}"
        self.spent = self.rule.limit == 0


@dataclass(slots=True, eq=False)
class Group:
    """Rules that select the same events on the same attempts, and so share one count."""

    selector: Rule  # any one of its rules
    matched: int = 0
    scanned: list[ActiveRule] = field(default_factory=list)
    by_nth: dict[int, list[ActiveRule]] = field(default_factory=dict)
    reads_kinds: bool = False
    reads_dialect: bool = False


@dataclass(slots=True, eq=False)
class Target:
    """Rules that select the same requests, and so share their attempt numbers."""

    selector: Rule
    requests: int = 0
    streams: int = 0
    # By whether they act on requests, then by attempt; None is every attempt.
    groups: dict[tuple[bool, int | None], list[Group]] = field(default_factory=dict)
    history: History | None = None  # of its latest stream, if a rule replays it
    outages: list[tuple[ActiveRule, float]] = field(default_factory=list)  # with their seconds

    def selects_request(self, request: Request) -> bool:
        return self.selector.selects_request(request)

    def groups_for(self, attempt: int, *, requests: bool) -> list[Group]:
        return self.groups.get((requests, None), []) + self.groups.get((requests, attempt), [])


@dataclass(slots=True)
class Choice:
    """A rule that has been chosen to act, once."""

    active: ActiveRule
    draws: Draws
    attempt: int | None  # None for a trigger
    nth: int | None = None  # None unless an event was chosen
    outage: tuple[float, float] | None = None  # with `forMs`: the request's time, and the end's

    def fire(
        self, plan: Plan | RequestPlan, detail: dict[str, Any], place: FrozenPlace | None = None
    ) -> Log:
        """Applies the fault to the plan, and says what came of it."""
        active = self.active
        rule: Any = active.rule
        if self.outage is not None:
            now, ends = self.outage
            rule = rule.in_outage(round((ends - now) * 1000, 3))
        try:
            resolved = rule.apply(plan, partial(self.draws.at, self.nth or 0))
        except InapplicableError as reason:
            return self.declined(detail, str(reason))
        active.fired += 1
        if self.outage is not None and active.outage_ends is None:
            active.outage_ends = ends
        active.spent = rule.limit is not None and active.fired >= rule.limit
        firing = Firing(active, rule, resolved, self.attempt, self.nth, place, active.order)
        if plan.in_vain is not None:
            firing.count_as_in_vain(plan.in_vain)
            plan.in_vain = None
        detail = self._with_counts(detail)
        for key, value in resolved.items():
            if value is not None:
                detail[key] = value
        return Log(active.log_type, True, active.name, detail, firing)

    def declined(self, detail: dict[str, Any], reason: str) -> Log:
        detail = self._with_counts(detail | {"reason": reason})
        return Log(self.active.log_type, False, self.active.name, detail)

    def _with_counts(self, detail: dict[str, Any]) -> dict[str, Any]:
        if self.attempt is None:
            return {"triggered": True, **detail}
        return {"attempt": self.attempt, "nth": self.nth or self.attempt, **detail}


def in_order(choices: list[Choice]) -> list[Choice]:
    return sorted(choices, key=lambda choice: choice.active.order) if len(choices) > 1 else choices


def _key(rule: Rule, fields: frozenset[str]) -> str:
    return repr([getattr(rule, name) for name in sorted(fields)])


class Ruleset:
    """A profile's rules with their counts, for one scope. All of its streams share it."""

    def __init__(
        self,
        rules: dict[str, Rule],
        seed: int,
        same_every_attempt: bool = False,
        settle_ms: float | None = None,
    ) -> None:
        self.seed = seed
        self.settle_ms = SETTLE_MS if settle_ms is None else settle_ms
        self.rules: list[tuple[ActiveRule, Group]] = []
        self._same_every_attempt = same_every_attempt
        targets: dict[str, Target] = {}
        groups: dict[Target, dict[Any, Group]] = defaultdict(dict)
        for place, (name, rule) in enumerate(rules.items()):
            target = targets.setdefault(_key(rule, _TARGET_KEYS), Target(rule))
            key = (rule.level, repr(rule.attempt), _key(rule, EVENT_KEYS))
            if key not in groups[target] or len(groups[target][key].scanned) == _MOST_SCANNED:
                groups[target][key] = Group(rule)
                for attempt in {*rule.attempt} if rule.attempt else {None}:
                    slot = (rule.level is Level.REQUEST, attempt)
                    target.groups.setdefault(slot, []).append(groups[target][key])
            self._activate(name, rule, place, groups[target][key])
            if isinstance(rule, RequestRule) and rule.for_ms is not None:
                target.outages.append((self.rules[-1][0], rule.for_ms / 1000))
            if isinstance(rule, StreamRule) and rule.needs_history:
                target.history = History(0, Budget())
        self.targets = list(targets.values())
        self.groups = len({group for _, group in self.rules})
        self.reads_body = any(target.selector.reads_body for target in self.targets)

    def _activate(self, name: str, rule: Rule, place: int, group: Group) -> None:
        # Among the faults that answer a request, the profile's order alone decides.
        answers = isinstance(rule, RequestRule) and rule.answers
        fault_order = len(FAULTS) if answers else _FAULT_ORDER[rule.fault]
        active = ActiveRule(rule, name, (rule.side, fault_order, place))
        self.rules.append((active, group))
        group.reads_kinds |= rule.reads_kinds
        group.reads_dialect |= rule.reads_dialect
        if rule.level is Level.EVENT and rule.on_nth is not None:
            for nth in set(rule.on_nth):
                group.by_nth.setdefault(nth, []).append(active)
        else:
            group.scanned.append(active)

    def draws(self, active: ActiveRule, attempt: int) -> Draws:
        return Draws(self.seed, active.name, 0 if self._same_every_attempt else attempt)

    def choose_once(self, group: Group, attempt: int) -> Iterator[Choice]:
        """Decides for rules that select no events, where keys such as `onNth` count attempts."""
        group.matched += 1
        for active in group.scanned:
            draws = self.draws(active, attempt)
            if active.rule.counts(attempt) and draws.at(0, "chance") < active.rule.probability:
                yield Choice(active, draws, attempt)

    def choose_for_request(self, request: Request, now: float = 0) -> list[Choice]:
        choices: list[Choice] = []
        for target in request.matching(self.targets):
            attempt = target.requests = target.requests + 1
            groups = target.groups_for(attempt, requests=True)
            chosen = {c.active: c for group in groups for c in self.choose_once(group, attempt)}
            # The usual keys choose an outage's first hit. From then on, only the time counts.
            for active, seconds in target.outages:
                first, ends = chosen.pop(active, None), active.outage_ends
                if first if ends is None else now < ends:
                    outage = now, now + seconds if ends is None else ends
                    chosen[active] = Choice(
                        active, self.draws(active, attempt), attempt, None, outage
                    )
            choices += chosen.values()
        return in_order(choices)

    def may_respond(self, request: Request) -> bool:
        """Whether the request that a preflight announces could get the proxy's own answer."""
        return any(
            active.rule.fault == "respond" and not active.spent and active.rule.selects_url(request)
            for active, _ in self.rules
        )

    def report(self) -> list[dict[str, Any]]:
        return [
            {"name": active.name, "fault": active.rule.fault}
            | active.rule.document()
            | {"name": active.name, "matched": group.matched, "fired": active.fired}
            for active, group in self.rules
        ]
