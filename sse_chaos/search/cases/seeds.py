"""Cases from a profile: its rules under one seed after another, or a saved finding as it stands."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from sse_chaos.core.profile import Profile
from sse_chaos.core.profile.document import decode
from sse_chaos.core.profile.frozen import freeze
from sse_chaos.search.cases.rules import RulesCase, fewer_rules
from sse_chaos.search.engine import CaseSource
from sse_chaos.search.observations import TestId, Trial
from sse_chaos.search.rates import Rate
from sse_chaos.search.result import Result
from sse_chaos.search.shrink import Shrinking

_IDLE_SEEDS = 3  # with no match in so many, the selectors are wrong, and no seed will help
_FOUND = re.compile(r"^# Found by sse-chaos hunt", re.MULTILINE)
_SEEN = re.compile(r"^# It failed (\d{1,4}) of (\d{1,4}) repeats.*SEED=(-?\d{1,99})", re.MULTILINE)
_SYMPTOM = re.compile(r"^# Symptom: (\w+)", re.MULTILINE)
_TEST = re.compile(r"^# Test: \[(\".*\")\]\s*$", re.MULTILINE)


def _test_in(text: str) -> TestId | None:
    """None if a finding names no test that can be read, so that the whole command runs."""
    try:
        return (
            tuple(map(str, json.loads(f"[{found[1]}]"))) if (found := _TEST.search(text)) else None
        )
    except (ValueError, RecursionError):
        return None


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

    path: Path
    case: RulesCase
    test_seed: int  # the SSE_CHAOS_SEED that it was found with

    @staticmethod
    def note(rate: Rate, test_seed: int) -> str:
        """The comment by which a finding's file tells a replay what the profile cannot."""
        return f"It failed {rate} repeats, with SSE_CHAOS_SEED={test_seed}."

    @staticmethod
    def symptom_note(symptom: str) -> str:
        return f"Symptom: {symptom}"

    @staticmethod
    def test_note(test: TestId) -> str:
        return f"Test: {json.dumps(test)}"

    @classmethod
    def read(cls, path: Path, profile: Profile, least_runs: int) -> Self | None:
        """None if `profile`, which came from `path`, is not one that `hunt` saved."""
        text = decode(path.read_bytes()).replace("\r", "\n") if path.is_file() else ""
        if not _FOUND.search(text):
            return None
        failed, runs, seed = map(int, next(iter(_SEEN.findall(text)), (1, 1, 1)))
        chances = max(least_runs, Rate(min(failed, runs), runs).replays)
        case = _case(profile, path.name, "replay", profile.seed or 0)
        case = replace(case, symptom=next(iter(_SYMPTOM.findall(text)), None))
        return cls(path, replace(case, chances=chances, test=_test_in(text)), seed)

    def batches(self, clean: Trial, result: Result[RulesCase, Trial]) -> Iterator[list[RulesCase]]:
        yield [self.case]
