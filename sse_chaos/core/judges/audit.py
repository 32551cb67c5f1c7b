"""The audit's verdict: whether the faults that a test asked for happened."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Literal

from typing_extensions import TypedDict

from sse_chaos.core.rules.rule import Level, Rule
from sse_chaos.core.rules.selectors import Request, glob_matches

ProblemCode = Literal[
    "never_matched",
    "never_applied",
    "no_effect",
    "no_fault",
    "host_refused",
    "disconnected",
    "out_of_memory",
]

EXPLAINED = 20  # problems that get a likely cause, which takes a search through the requests
_WORDS = {
    "never_matched": "never matched",
    "never_applied": "was never applied",
    "no_effect": "had no effect",
}


class AuditProblem(TypedDict):
    code: ProblemCode
    rule: str | None
    message: str
    """Names the rule and the likely cause. It is safe to print."""


@dataclass(slots=True, eq=False)
class Account:
    """What one rule of one profile, or one trigger, has met and done."""

    name: str
    rule: Rule
    triggered: bool = False
    excused: bool = False  # it is optional, or the next profile has the very same rule
    requests: int = 0  # that its request selectors matched
    streams: int = 0  # among those requests
    matched: int = 0
    fired: int = 0
    in_vain: int = 0  # firings that left the bytes, the timing and the ending as they were
    missed: dict[str, set[int]] = field(default_factory=dict)  # of `onNth` and `attempt` lists
    since: float = 0  # when it was in force
    until: float = inf
    # The rest serves only to name a cause.
    seed: int = 0
    reason: str | None = None  # why it was last chosen but not applied
    why_in_vain: str = ""
    cause: str | None = None  # kept from before a reset, which forgets the requests

    @property
    def noticed(self) -> bool:
        return self.fired > self.in_vain

    @property
    def shortfall(self) -> ProblemCode | None:
        """How it fell short of what it asks for."""
        if self.excused:
            return None
        if not self.fired:
            return "never_applied" if self.matched else "never_matched"
        if not self.noticed:
            return "no_effect"
        return "never_applied" if self.missed and self.fired != self.rule.limit else None

    @property
    def is_problem(self) -> bool:
        """A rule with a probability only has to match. A frozen rule repeats one firing, and a
        good run may have had some in vain."""
        if self.rule.probability < 1:
            return self.shortfall == "never_matched"
        return self.shortfall not in (None, "no_effect" if self.rule.frozen_from else None)


def judge_faults(
    accounts: Sequence[Account], refusals: Mapping[str, str], explain: Callable[[Account], str]
) -> Iterator[AuditProblem]:
    """`refusals` has the advice for each host that forward mode refused."""
    nothing_happened = not any(account.noticed for account in accounts)
    failed = [
        account
        for account in accounts
        if account.is_problem or (nothing_happened and account.shortfall == "no_effect")
    ]
    for place, account in enumerate(failed):
        yield _of_account(account, explain(account) if place < EXPLAINED else "")
    rules = [account for account in accounts if not account.triggered]
    asked = any(not account.excused for account in rules)
    if nothing_happened and asked and any(account.matched for account in rules):
        fired = any(account.fired for account in accounts)
        message = f"there were rules, but no fault {'had an effect' if fired else 'was applied'}"
        if not failed and (unlucky := next((a for a in rules if a.shortfall), None)):
            message += f"; as for rule {unlucky.name[:200]!r}: {explain(unlucky)}"
        yield {"code": "no_fault", "rule": None, "message": message}
    starved = [a.rule for a in failed[:EXPLAINED] if not a.triggered and _saw_no_traffic(a)]
    for host, advice in refusals.items():
        if any(_may_select(rule, host) for rule in starved):
            yield {"code": "host_refused", "rule": None, "message": advice}


def _of_account(account: Account, cause: str) -> AuditProblem:
    code = account.shortfall
    assert code is not None
    who = f"{'trigger' if account.triggered else 'rule'} {account.name[:200]!r}"
    whose = "" if account.until == inf else ", of an earlier profile,"
    what = _WORDS[code]
    if account.noticed:
        lists = (f"`{key}` {sorted(places)[:10]}" for key, places in account.missed.items())
        what += f" at {' or '.join(lists)}"
    message = f"{who}{whose} {what}{': ' * bool(cause)}{cause}"
    return {"code": code, "rule": account.name, "message": message}


def _saw_no_traffic(account: Account) -> bool:
    return not (account.requests if account.rule.level is Level.REQUEST else account.streams)


def _may_select(rule: Rule, host: str) -> bool:
    """A refused request shows only its host, so only a selector of hosts can rule it out."""
    name = Request("CONNECT", host, host).hostname
    scheme, _, rest = (rule.url_pattern or "").partition("://")
    named = rest.partition("/")[0].partition(":")[0] if scheme in ("http", "https") else ""
    return glob_matches((rule.hostname or "*").lower(), name) and glob_matches(f"{named}*", name)
