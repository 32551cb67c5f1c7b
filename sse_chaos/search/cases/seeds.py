"""Cases from a profile: its rules under one seed after another, or a saved finding as it stands."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from sse_chaos.core.profile import Profile
from sse_chaos.core.profile.frozen import freeze
from sse_chaos.search.cases.rules import RulesCase, fewer_rules
from sse_chaos.search.cases.saved import SavedNotes, text_in
from sse_chaos.search.engine import CaseSource
from sse_chaos.search.observations import Trial
from sse_chaos.search.result import Result
from sse_chaos.search.shrink import Shrinking

_IDLE_SEEDS = 3  # with no match in so many, the selectors are wrong, and no seed will help
_FOUND = re.compile(r"^# Found by sse-chaos hunt", re.MULTILINE)


def _case(profile: Profile, name: str, family: str, seed: int) -> RulesCase:
    rules = [{"name": n, "fault": r.fault} | r.document() for n, r in profile.rules.items()]
    same = profile.same_every_attempt
    return RulesCase(name=name, family=family, rules=rules, seed=seed, same_every_attempt=same)


@dataclass
class Seeds(CaseSource[RulesCase, Trial]):
    """Stops at the first finding."""

    profile: Profile
    seeds: range
    at_once: int
    matched: bool = False  # whether a rule has matched anything so far

    def parts(self, clean: Trial, result: Result[RulesCase, Trial]) -> Iterator[RulesCase] | None:
        """A suite of one test can be kept running."""
        alone = [RulesCase.without_faults(test.id) for test in clean.tests]
        return iter(alone) if len(alone) == 1 and clean.tests[0].has_page else None

    def batches(self, clean: Trial, result: Result[RulesCase, Trial]) -> Iterator[list[RulesCase]]:
        for start in range(0, len(self.seeds), self.at_once):
            seeds = self.seeds[start : start + self.at_once]
            cases = [_case(self.profile, f"seed {seed}", "seed", seed) for seed in seeds]
            cases = [replace(case, test=clean.test) for case in cases]
            yield cases
            self.matched |= any(result.plan(case).smallest.seen.matched for case in cases)
            if result.findings or (not self.matched and len(result.records) >= _IDLE_SEEDS):
                return
            for case in cases:  # a long hunt cannot keep every run
                result.plan(case).runs.clear()

    async def shrink(self, shrinking: Shrinking[RulesCase, Trial]) -> RulesCase:
        """Freezes the faults, each as a rule of its own, and keeps those that are needed."""
        seeded = shrinking.best
        # A frozen rule acts in every scope, so what fired alike in several needs only one.
        once_each = {(name, f.attempt, f.nth): (name, f) for name, f in seeded.seen.firings}
        rules = freeze(once_each.values(), self.profile, seeded.case.seed)["rules"]
        frozen = replace(seeded.case, family="frozen", rules=rules, same_every_attempt=False)
        # One lucky pass should not cost the user all of the shrinking.
        if await shrinking.fails(frozen) or await shrinking.fails(frozen):
            return await fewer_rules(shrinking)
        return seeded.case


@dataclass
class SavedFinding(CaseSource[RulesCase, Trial]):
    """Runs a finding until it fails, or has passed as often as its rate of failure needs."""

    case: RulesCase
    test_seed: int  # the SSE_CHAOS_SEED that it was found with

    @classmethod
    def read(cls, path: Path, profile: Profile, least_runs: int) -> Self | None:
        """None if `profile`, which came from `path`, is not one that `hunt` saved."""
        text = text_in(path) if path.is_file() else ""
        if not _FOUND.search(text):
            return None
        notes = SavedNotes.read(text)
        case = _case(profile, path.name, "replay", profile.seed or 0)
        chances = max(least_runs, notes.rate.replays)
        return cls(
            replace(case, symptom=notes.symptom, chances=chances, test=notes.test), notes.test_seed
        )

    def batches(self, clean: Trial, result: Result[RulesCase, Trial]) -> Iterator[list[RulesCase]]:
        yield [self.case]
