"""Whether what a client did with a stream was right."""

import sys
from dataclasses import dataclass
from enum import Enum

from sse_chaos.search.check.variant import Variant
from sse_chaos.search.check.variations import VARIATIONS
from sse_chaos.search.command import Outcome

_TELLING_CHARACTERS = 4  # of a fragment: enough to tell it from a message about the failure


class Symptom(Enum):
    HANG = "hangs"
    ERROR = "fails"
    OUTPUT = "prints the wrong output"
    SILENCE = "exits 0 without the whole output"
    FRAGMENT = "prints the unfinished event"


@dataclass(frozen=True)
class Expected:
    whole: str
    before_break: str = ""


@dataclass(frozen=True)
class Verdict:
    symptom: Symptom | None  # None: the client was right
    expected: Expected
    outcome: Outcome
    requests: int

    @property
    def output(self) -> str:
        return output_of(self.outcome)


def output_of(outcome: Outcome) -> str:
    text = outcome.stdout.decode(errors="surrogateescape")
    return text.replace("\r\n", "\n") if sys.platform == "win32" else text


def symptom_of(
    variant: Variant, expected: Expected, outcome: Outcome, requests: int
) -> Symptom | None:
    output, stop = output_of(outcome), variant.stop
    whole = _same(variant, output, expected.whole) and not outcome.cut
    if outcome.hung:
        return Symptom.HANG
    if stop is None:
        return Symptom.ERROR if not outcome.ok else None if whole else Symptom.OUTPUT
    if whole and requests > 1:
        return None  # it asked again, and recovered
    if stop.how.end == "clean" and stop.keep is not None:
        if _holds_fragment(output, expected, variant.spelled[stop.nth][: stop.keep]):
            return Symptom.FRAGMENT
        if not variant.base.has_terminal_event:  # dropping the fragment in silence is right
            right = not outcome.ok or _same(variant, output, expected.before_break)
            return None if right else Symptom.OUTPUT
    return Symptom.SILENCE if outcome.ok and not whole else None


def _same(variant: Variant, output: str, wanted: str) -> bool:
    base = variant.base
    if base.recorded is None:
        # An answer's text may be printed as a line.
        return output == wanted or (base.dialect != "sse" and output == wanted + "\n")
    if any(VARIATIONS[name].adds_whitespace for name in variant.variations):
        # A client that prints a file's data as it stands prints the added whitespace too.
        return "".join(output.split()) == "".join(wanted.split())
    return output == wanted


def _holds_fragment(output: str, expected: Expected, fragment: bytes) -> bool:
    before = expected.before_break.rstrip("\n")
    start = output.removeprefix(before).strip()[:_TELLING_CHARACTERS]
    if not output.startswith(before) or not start:
        return False
    rest = expected.whole.removeprefix(before).lstrip()
    return rest.startswith(start) or start in fragment.decode(errors="replace")
