"""The comments by which a finding's file tells a later hunt what its profile cannot."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from sse_chaos.core.profile.document import decode
from sse_chaos.printable import printable
from sse_chaos.profiles import ProfileError
from sse_chaos.search.observations import TestId
from sse_chaos.search.rates import Rate
from sse_chaos.server import SetupError


class SavedNotes(NamedTuple):
    rate: Rate
    test_seed: int  # the SSE_CHAOS_SEED that it was found with
    symptom: str | None
    test: TestId | None  # if None, the whole command runs
    signature: str | None

    def lines(self) -> list[str]:
        test = self.test and json.dumps(self.test)
        named = {"Symptom": self.symptom, "Test": test, "Known as": self.signature}
        seen = f"It failed {self.rate} repeats, with SSE_CHAOS_SEED={self.test_seed}."
        return [seen, *(f"{label}: {value}" for label, value in named.items() if value)]

    @classmethod
    def read(cls, text: str) -> Self:
        def note(pattern: str) -> re.Match[str] | None:
            return re.search(rf"^[ \t]*#[ \t]*{pattern}", text, re.MULTILINE)

        seen = note(r"It failed (\d{1,4}) of (\d{1,4}) repeats.*SEED=(-?\d{1,99})")
        failed, runs, seed = map(int, seen.groups()) if seen else (1, 1, 1)
        symptom, known, test = note(r"Symptom: (\w+)"), note(r"Known as: (.*\S)"), None
        if found := note(r'Test: (\[".*"\])\s*$'):
            with suppress(ValueError, RecursionError):
                test = tuple(map(str, json.loads(found[1])))
        rate = Rate(min(failed, runs), runs)
        return cls(rate, seed, symptom and symptom[1], test, known and known[1])


def text_in(path: Path) -> str:
    return decode(path.read_bytes()).replace("\r", "\n")


def read_known(paths: Iterable[Path]) -> dict[str, Path]:
    """The findings that a team has accepted, by signature. A folder stands for its YAML files."""
    known = {}
    for given in paths:
        inside = [p for p in given.glob("[!.]*") if p.suffix.lower() in (".yaml", ".yml")]
        for path in sorted(inside) if given.is_dir() else [given]:
            name = printable(str(path))
            try:
                signature = SavedNotes.read(text_in(path)).signature
            except (OSError, ProfileError) as error:
                why = getattr(error, "strerror", None) or error
                raise SetupError(f"--accept cannot read {name}: {why}") from None
            if signature is None:
                raise SetupError(
                    f"--accept takes findings that hunt saved, and {name} has no line that starts"
                    " with '# Known as:'; hunt again, and use the new file"
                )
            known[signature] = path
    return known
