"""For races: how often a test fails over repeated runs, and whether the faults are to blame."""

from collections.abc import Awaitable, Callable
from math import comb
from typing import NamedTuple

from sse_chaos.search.subjects.trial import Trial

_SIGNIFICANCE = 0.05

Run = Callable[[], Awaitable[Trial]]


class FailsWithoutFaultsError(Exception):
    def __init__(self, trial: Trial) -> None:
        self.trial = trial


class Rate(NamedTuple):
    failed: int
    runs: int

    def __str__(self) -> str:
        return f"{self.failed} of {self.runs}"


class Rates(NamedTuple):
    """A test's failures with some faults, and with none."""

    faulty: Rate
    clean: Rate

    def __str__(self) -> str:
        return f"fails {self.faulty} runs, and {self.clean} with no faults"

    @property
    def blame_faults(self) -> bool:
        """Any failure counts against a test that is steady without faults. Against a flaky one,
        the difference must pass Fisher's exact test, one-sided."""
        faulty, clean = self
        if not clean.failed:
            return faulty.failed > 0
        failures = faulty.failed + clean.failed
        as_uneven = sum(
            comb(faulty.runs, k) * comb(clean.runs, failures - k)
            for k in range(faulty.failed, failures + 1)
        )
        return as_uneven / comb(faulty.runs + clean.runs, failures) < _SIGNIFICANCE


async def until_failure(run: Run, times: int) -> Trial:
    """The first of up to `times` trials to fail under its faults, or else the last."""
    for _ in range(times - 1):
        if (trial := await run()).failed_under_faults:
            return trial
    return await run()


async def until_pass(run_clean: Run, times: int) -> Trial:
    for _ in range(times):
        if (trial := await run_clean()).outcome.ok:
            return trial
    raise FailsWithoutFaultsError(trial)


async def measure(run_faulty: Run, run_clean: Run, times: int) -> Rates:
    """The clean runs come last, so that they also show state that a failure left behind."""
    faulty = [(await run_faulty()).failed_under_faults for _ in range(times)]
    clean = 0
    for _ in range(times):
        clean += not (trial := await run_clean()).outcome.ok
    if clean == times:
        raise FailsWithoutFaultsError(trial)
    return Rates(Rate(sum(faulty), times), Rate(clean, times))
