"""Whether what a client did with a stream was right."""

import re
from enum import Enum

from sse_chaos.core.framing.message import compact_json
from sse_chaos.core.framing.record import parse_json
from sse_chaos.search.cases.demands import CALLS, REFUSAL
from sse_chaos.search.cases.variant import Reading, Variant
from sse_chaos.search.judges.conduct import misconduct
from sse_chaos.search.result import Case, Status, Verdict

_TELLING_CHARACTERS = 4  # of a fragment: enough to tell it from a message about the failure
_CALL_LINE = re.compile(rf"^({'|'.join(call.name for call in CALLS)})\b[ \t]*(.*)", re.MULTILINE)


class Symptom(Enum):
    ABSENT = "never asks for the stream"
    HANG = "hangs"
    ERROR = "fails"
    OUTPUT = "prints the wrong output"
    INCOMPLETE = "exits 0 without the whole output"
    FRAGMENT = "prints the unfinished event"
    CUT_CALL = "prints a tool call that was cut"
    REPEAT = "exits 0 with a part of the output repeated"


def read_wrongly(case: Case, reading: Reading, clean: Reading) -> Verdict | None:
    symptom = symptom_of(reading)
    # Whether garbled data ends in an error or in wrong output says nothing of why it is so.
    alike = Symptom.OUTPUT if symptom is Symptom.ERROR else symptom
    return Verdict(Status.FAILED, alike) if symptom or reading.problem else None


def misbehaved(case: Case, reading: Reading, clean: Reading) -> Verdict | None:
    """What it does on any stream fails only the case that has no fault, and not all of them."""
    faultless = case.family == "conduct" and not reading.variant.added
    return misconduct(reading.conduct, () if faultless else clean.conduct)


def comparable(reading: Reading) -> str:
    """The output with its JSON spelled as the expected output spells it."""
    base, output = reading.variant.base, reading.outcome.output
    if base.calls:
        calls = _CALL_LINE.findall(output)
        return "".join(f"{name} {_respelled(arguments)}\n" for name, arguments in calls)
    return "\n".join(map(_respelled, output.split("\n"))) if base.quoted else output


def _respelled(text: str) -> str:
    value = parse_json(text)
    return compact_json(value) if isinstance(value, str | dict) else text


def symptom_of(reading: Reading) -> Symptom | None:
    variant, outcome, output = reading.variant, reading.outcome, comparable(reading)
    stop = variant.stop
    whole = _same(variant, output, reading.whole) and not outcome.cut
    if not reading.requests and REFUSAL not in reading.fired:
        return Symptom.ABSENT  # an error is the right answer only to a fault that it met
    if variant.demand is not None and variant.demand.family == "conduct":
        return None  # what it makes of a refusal is for `patience` to judge
    if outcome.hung:
        return Symptom.HANG
    if variant.base.calls:
        return _symptom_of_calls(reading, output)
    if variant.demand is not None:
        if whole or not outcome.ok:
            return None
        return Symptom.REPEAT if _repeats(output, reading.whole) else Symptom.INCOMPLETE
    if stop is None:
        return Symptom.ERROR if not outcome.ok else None if whole else Symptom.OUTPUT
    if whole and reading.requests > 1:
        return None  # it asked again, and recovered
    if stop.how.end == "clean" and stop.keep is not None:
        if _holds_fragment(output, reading, variant.spelled[stop.nth][: stop.keep]):
            return Symptom.FRAGMENT
        # In text, dropping the fragment in silence is right.
        if not variant.base.terminal_event and not variant.ends_inside_frame:
            right = not outcome.ok or _same(variant, output, reading.before_break)
            return None if right else Symptom.OUTPUT
    return Symptom.INCOMPLETE if outcome.ok and not whole else None


def _symptom_of_calls(reading: Reading, output: str) -> Symptom | None:
    printed, finished = sorted(output.splitlines()), sorted(reading.whole.splitlines())
    if reading.variant.stop is None and finished:
        is_ok = reading.outcome.ok
        return Symptom.ERROR if not is_ok else None if printed == finished else Symptom.OUTPUT
    if not set(printed) <= set(finished):
        return Symptom.CUT_CALL
    return Symptom.OUTPUT if len(set(printed)) < len(printed) else None


def _repeats(output: str, whole: str) -> bool:
    return len(output) > len(whole) and set(output) <= set(whole)


def _same(variant: Variant, output: str, wanted: str) -> bool:
    base = variant.base
    if base.recorded is None:
        # An answer's text may be printed as a line.
        return output == wanted or (base.dialect != "sse" and output == wanted + "\n")
    if any(each.adds_whitespace for each in variant.variations):
        # A client that prints a file's data as it stands prints the added whitespace too.
        return "".join(output.split()) == "".join(wanted.split())
    return output == wanted


def _holds_fragment(output: str, reading: Reading, fragment: bytes) -> bool:
    before = reading.before_break.rstrip("\n")
    start = output.removeprefix(before).strip()[:_TELLING_CHARACTERS]
    if not output.startswith(before) or not start:
        return False
    rest = reading.whole.removeprefix(before).lstrip()
    return rest.startswith(start) or start in fragment.decode(errors="replace")
