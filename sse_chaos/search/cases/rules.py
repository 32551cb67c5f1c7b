"""A case for a test: rules that are added to every scope for one run."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from sse_chaos.search.observations import TestId, Trial, name_of
from sse_chaos.search.result import Case
from sse_chaos.search.shrink import Shrinking, shrink

Rules = list[dict[str, Any]]  # as a profile spells them


@dataclass(frozen=True, eq=False, kw_only=True)
class RulesCase(Case):
    rules: Rules = field(default_factory=list)  # each with its name
    seed: int = 1
    same_every_attempt: bool = False
    needs: frozenset[str] = frozenset()  # one of these rules must fire; if empty, any will do
    test: TestId | None = None  # the one test of the suite to run; if None, the whole command
    surveys: bool = False  # it is run to see which tests meet which streams, so some may fail
    symptom: str | None = None  # of the finding that it replays, whose test may then fail

    @staticmethod
    def without_faults(test: TestId | None = None, *, surveys: bool = False) -> "RulesCase":
        name = f"no faults in {name_of(test)}" if test else "no faults"
        return RulesCase(name=name, family="clean", test=test, surveys=surveys)

    def with_rules(self, rules: Rules) -> Self:
        return replace(self, rules=rules, needs=frozenset())


async def fewer_rules(shrinking: Shrinking[RulesCase, Trial]) -> RulesCase:
    """Also leaves out the rules that did not fire, which would fail a test that keeps them."""
    case = shrinking.best.case
    await shrink(case.rules, lambda kept: shrinking.fails(case.with_rules(kept)))
    best = shrinking.best
    fired = {name for name, _ in best.seen.firings}
    kept = [rule for rule in best.case.rules if rule["name"] in fired]
    return best.case if kept == best.case.rules else case.with_rules(kept)
