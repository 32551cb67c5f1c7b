"""Looks for a seed that fails a test, then for the fewest of its faults that still do.

A failure becomes a finding only if it comes again with the same seed, the smallest profile fails
twice more, and the test then still passes with no faults.
"""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from sse_chaos.core.choosing.firing import Firing
from sse_chaos.core.profile import Profile, ProfileLimits
from sse_chaos.core.profile.frozen import freeze
from sse_chaos.profiles import parse_profile
from sse_chaos.search.hunt.trial import Trial, Trials
from sse_chaos.search.shrink import shrink

_CONFIRMATIONS = 2
_IDLE_SEEDS = 3  # with no match in so many, the selectors are wrong, and no seed will help
_ANY_SIZE = ProfileLimits(rules=sys.maxsize)

Rules = list[dict[str, Any]]


class Conclusion(Enum):
    FOUND = auto()
    NOTHING = auto()
    NEVER_FIRED = auto()
    FAILS_WITHOUT_FAULTS = auto()
    INTERRUPTED = auto()


class FailsWithoutFaultsError(Exception):
    pass


@dataclass(frozen=True)
class Counterexample:
    document: dict[str, Any]  # a profile, as plain data
    trial: Trial  # in which it failed the test
    seed: int
    faults_at_first: int
    frozen: bool  # if not, only the seeded profile fails the test


class Hunt:
    """Its attributes tell the state so far, also after `run` has been cancelled."""

    def __init__(
        self, profile: Profile, trials: Trials, on_trial: Callable[[str, Trial | None], None]
    ) -> None:
        """`on_trial` hears of each trial's purpose as it starts, and again with its result."""
        self.finding: Counterexample | None = None
        self.seeds: list[int] = []
        self.unrepeatable: list[int] = []
        self.faults = 0  # in the first trial of each seed
        self.matched = False
        self.latest: Trial | None = None
        self._profile = profile
        self._trials = trials
        self._on_trial = on_trial

    async def run(self, seeds: range) -> Conclusion:
        try:
            await self._try("no faults", Profile(), 0)
            for seed in seeds:
                await self._try_seed(seed, f"seed {seed} ({len(self.seeds) + 1}/{len(seeds)})")
                if self.finding is not None:
                    return Conclusion.FOUND
                if not self.matched and len(self.seeds) >= _IDLE_SEEDS:
                    break
        except FailsWithoutFaultsError:
            self.finding = None
            return Conclusion.FAILS_WITHOUT_FAULTS
        return Conclusion.NOTHING if self.faults else Conclusion.NEVER_FIRED

    async def _try_seed(self, seed: int, purpose: str) -> None:
        first = await self._try(purpose, self._profile, seed)
        self.seeds.append(seed)
        self.faults += len(first.firings)
        self.matched |= first.matched
        if first.outcome.ok:
            return
        again = await self._try(f"seed {seed} again", self._profile, seed)
        if not again.outcome.ok:
            seeded = _with_seed(self._profile, seed)
            self.finding = Counterexample(seeded, again, seed, len(again.firings), frozen=False)
            await self._shrink(self.finding)
            await self._confirm(self.finding)
        if self.finding is None:
            self.unrepeatable.append(seed)
        await self._try("no faults again", Profile(), 0)

    async def _shrink(self, seeded: Counterexample) -> None:
        frozen = freeze(_once_each(seeded.trial.firings), self._profile, seeded.seed)

        async def fails(rules: Rules, purpose: str = "shrinking") -> bool:
            document = frozen | {"rules": rules}
            trial = await self._try(purpose, _rules_of(document), seeded.seed)
            if not trial.outcome.ok:
                self.finding = replace(seeded, document=document, trial=trial, frozen=True)
            return not trial.outcome.ok

        # One lucky pass should not cost the user all of the shrinking.
        rules = frozen["rules"]
        if await fails(rules, "frozen") or await fails(rules, "frozen again"):
            await shrink(rules, fails)

    async def _confirm(self, finding: Counterexample) -> None:
        for _ in range(_CONFIRMATIONS):
            trial = await self._try("confirming", _rules_of(finding.document), finding.seed)
            if trial.outcome.ok:
                self.finding = None
                return

    async def _try(self, purpose: str, added: Profile, seed: int) -> Trial:
        self._on_trial(purpose, None)
        self.latest = trial = await self._trials.run(added, seed)
        self._on_trial(purpose, trial)
        if not trial.outcome.ok and not trial.firings:
            raise FailsWithoutFaultsError
        return trial


def _once_each(firings: Iterable[tuple[str, Firing]]) -> Iterable[tuple[str, Firing]]:
    """A frozen rule acts in every scope, so what fired alike in several needs only one."""
    first: dict[tuple[str, int | None, int | None], tuple[str, Firing]] = {}
    for name, firing in firings:
        first.setdefault((name, firing.attempt, firing.nth), (name, firing))
    return first.values()


def _with_seed(profile: Profile, seed: int) -> dict[str, Any]:
    rules = [
        {"name": name, "fault": rule.fault} | rule.document()
        for name, rule in profile.rules.items()
    ]
    same = {"sameEveryAttempt": True} if profile.same_every_attempt else {}
    return freeze((), profile, seed) | {"rules": rules} | same


def _rules_of(document: dict[str, Any]) -> Profile:
    keys = {key: value for key, value in document.items() if key in ("rules", "sameEveryAttempt")}
    return parse_profile(keys, limits=_ANY_SIZE)
