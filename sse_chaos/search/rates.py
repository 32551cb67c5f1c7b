"""How often a subject fails over repeated runs, and what follows from that."""

from math import comb
from typing import NamedTuple

_SIGNIFICANCE = 0.05
_MISSED_BUGS = 0.01  # the share of unfixed bugs that a replay may take for fixed
_MOST_REPLAYS = 1000


class Rate(NamedTuple):
    failed: int
    runs: int

    def __str__(self) -> str:
        return f"{self.failed} of {self.runs}"

    @property
    def replays(self) -> int:
        """How many passes in a row show that a bug is gone, if it failed once and then so often.

        A few runs say little of the true rate, so each pass also lowers the estimate of it, by
        Laplace's rule of succession.
        """
        replays, all_pass = 0, 1.0
        while all_pass > _MISSED_BUGS and replays < _MOST_REPLAYS:
            all_pass *= 1 - (self.failed + 2) / (self.runs + replays + 3)
            replays += 1
        return replays


class Rates(NamedTuple):
    """A subject's failures with some faults, and with none."""

    faulty: Rate
    clean: Rate

    def __str__(self) -> str:
        return f"fails {self.faulty} runs, and {self.clean} with no faults"

    @property
    def blame_faults(self) -> bool:
        """Any failure counts against a subject that is steady without faults. Against a flaky one,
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
