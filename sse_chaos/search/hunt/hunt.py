"""Looks for a seed that fails a test, then for the fewest of its faults that still do.

A failure becomes a finding only if it comes again with the same seed, the smallest profile fails
twice more, and the test then still passes with no faults. For a race, `repeat` gives each step
several runs to fail in, and the finding's rate of failure takes the place of those checks.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from typing import Any, Protocol

from sse_chaos.core.choosing.firing import Firing
from sse_chaos.core.profile import Profile
from sse_chaos.core.profile.frozen import freeze
from sse_chaos.printable import counted
from sse_chaos.search.hunt.rates import (
    FailsWithoutFaultsError,
    Rates,
    measure,
    until_failure,
    until_pass,
)
from sse_chaos.search.reports.words import describe_outcome
from sse_chaos.search.shrink import shrink
from sse_chaos.search.subjects.trial import Rules, Trial, Trials, rules_of

_CONFIRMATIONS = 2
_IDLE_SEEDS = 3  # with no match in so many, the selectors are wrong, and no seed will help


class Progress(Protocol):
    def start(self, purpose: str) -> None:
        """A run of the test begins."""

    def say(self, line: str) -> None:
        """Adds a line to the log."""


class Conclusion(Enum):
    FOUND = auto()
    NOTHING = auto()
    NEVER_FIRED = auto()
    FAILS_WITHOUT_FAULTS = auto()
    INTERRUPTED = auto()


@dataclass(frozen=True)
class Counterexample:
    document: dict[str, Any]  # a profile, as plain data
    trial: Trial  # in which it failed the test
    seed: int
    faults_at_first: int
    frozen: bool  # if not, only the seeded profile fails the test
    rates: Rates | None = None  # measured only with `repeat`


class Hunt:
    """A hunt with a profile. Its attributes tell the state so far, also after `run` has been
    cancelled."""

    def __init__(self, profile: Profile, trials: Trials, repeat: int, progress: Progress) -> None:
        self.finding: Counterexample | None = None
        self.seeds: list[int] = []
        self.unrepeatable: list[int] = []
        self.faults = 0  # in the first trial of each seed
        self.matched = False
        self.failed_clean: Trial | None = None
        self.flaky: Rates | None = None  # the latest that had failures with no faults
        self._profile = profile
        self._trials = trials
        self._repeat = repeat
        self._progress = progress

    async def run(self, seeds: range) -> Conclusion:
        try:
            await until_pass(partial(self._run, "no faults", Profile(), 0), self._repeat)
            for seed in seeds:
                await self._try_seed(seed, f"seed {seed} ({len(self.seeds) + 1}/{len(seeds)})")
                if self.finding is not None:
                    return Conclusion.FOUND
                if not self.matched and len(self.seeds) >= _IDLE_SEEDS:
                    break
        except FailsWithoutFaultsError as error:
            self.finding, self.failed_clean = None, error.trial
        if self.failed_clean or self.flaky:
            return Conclusion.FAILS_WITHOUT_FAULTS
        return Conclusion.NOTHING if self.faults else Conclusion.NEVER_FIRED

    async def _try_seed(self, seed: int, purpose: str) -> None:
        trial = await self._try(purpose, self._profile, seed)
        self.seeds.append(seed)
        self.faults += len(trial.firings)
        self.matched |= trial.matched
        if not trial.failed_under_faults:
            return
        if self._repeat == 1:
            trial = await self._try(f"seed {seed} again", self._profile, seed)
        if trial.failed_under_faults:
            seeded = _with_seed(self._profile, seed)
            self.finding = Counterexample(seeded, trial, seed, len(trial.firings), frozen=False)
            await self._shrink(self.finding)
            await (self._confirm if self._repeat == 1 else self._measure)(self.finding)
        if self.finding is None:
            self.unrepeatable.append(seed)
        if self._repeat == 1:
            await self._run("no faults again", Profile(), 0)

    async def _shrink(self, seeded: Counterexample) -> None:
        frozen = freeze(_once_each(seeded.trial.firings), self._profile, seeded.seed)

        async def fails(rules: Rules, purpose: str = "shrinking") -> bool:
            document = frozen | {"rules": rules}
            trial = await self._try(purpose, rules_of(document), seeded.seed)
            if trial.failed_under_faults:
                self.finding = replace(seeded, document=document, trial=trial, frozen=True)
            return trial.failed_under_faults

        # One lucky pass should not cost the user all of the shrinking.
        rules = frozen["rules"]
        if await fails(rules, "frozen") or await fails(rules, "frozen again"):
            await shrink(rules, fails)

    async def _confirm(self, finding: Counterexample) -> None:
        for _ in range(_CONFIRMATIONS):
            trial = await self._run("confirming", rules_of(finding.document), finding.seed)
            if trial.outcome.ok:
                self.finding = None
                return

    async def _measure(self, finding: Counterexample) -> None:
        rates = await measure(
            partial(self._run, "measuring", rules_of(finding.document), finding.seed),
            partial(self._run, "no faults again", Profile(), 0),
            self._repeat,
        )
        self.flaky = rates if rates.clean.failed else self.flaky
        self.finding = replace(finding, rates=rates) if rates.blame_faults else None

    async def _try(self, purpose: str, added: Profile, seed: int) -> Trial:
        return await until_failure(partial(self._run, purpose, added, seed), self._repeat)

    async def _run(self, purpose: str, added: Profile, seed: int) -> Trial:
        self._progress.start(purpose)
        trial = await self._trials.run(added, seed)
        outcome = trial.outcome
        fired = (
            f"{counted(len(trial.firings), 'fault')}, " if trial.firings or trial.matched else ""
        )
        self._progress.say(
            f"{purpose}: {fired}{describe_outcome(outcome)} in {outcome.seconds:.1f} s"
        )
        if self._repeat == 1 and not outcome.ok and not trial.firings:
            raise FailsWithoutFaultsError(trial)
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
