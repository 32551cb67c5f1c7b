"""A finding in words: what breaks the client, the bytes that do it, and what it should do."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from sse_chaos.core.judges.conduct import MEANINGS, ConductFinding
from sse_chaos.printable import printable
from sse_chaos.search.cases.cuts import PLACES
from sse_chaos.search.cases.variant import Reading, Variant
from sse_chaos.search.cases.variations import CHUNKS
from sse_chaos.search.judges.client import Symptom, comparable, symptom_of

_AROUND = 32  # bytes of the stream, on each side of the place that matters
_SHOWN = 72  # characters of an output
_ENDS = {"clean": "[end]", "abort": "[FIN]", "reset": "[RST]"}
_PARTIAL = (Symptom.FRAGMENT, Symptom.OUTPUT)
_NOT_REQUIRED = {
    "connection": "But HTTP shows that the body is incomplete, and EventSource would reconnect.",
    "clean end": "But in this dialect a whole answer ends with a terminal event.",
    "error": "But this is how the dialect reports a failure.",
    "tools": "But a tool must run with just the arguments that the model gave it.",
    "resume": "But the stream had ids to resume by, and an error is better than a wrong answer.",
    "patience": "But the caller can do nothing about a failure that it is not told of.",
}
_CAP = "A client may limit the size of its input, and this one says that it does."
_SAYS_CAP = re.compile(r"too (long|large|big)|exceed|limit|max|more than \d", re.IGNORECASE)
_GROUP_MARGIN = re.compile(r"^ +\| ", re.MULTILINE)  # of a Python ExceptionGroup's traceback
_OVERFLOW = re.compile(r"call stack|recursion", re.IGNORECASE)  # a limit that nobody chose


class Explanation(NamedTuple):
    summary: str
    wire: str
    expected: str
    actual: str
    required: bool  # by the WHATWG standard, or by the judge of conduct
    standard: str


def explain(reading: Reading, lapse: ConductFinding | None = None) -> Explanation:
    if lapse:
        does, expected = MEANINGS[lapse["code"]]
        why = f"A server may expect it, and `assertConduct` reports `{lapse['code']}`."
        verdict = expected, printable(lapse["message"]), True, why
    else:
        symptom = symptom_of(reading)
        assert symptom is not None
        does, verdict = symptom.value, (*compare(reading), *_standard(reading, symptom))
    return Explanation(_summary(reading.variant, does), _wire(reading.variant), *verdict)


def _summary(variant: Variant, does: str) -> str:
    given = [variation.about for variation in variant.variations]
    given += [f"a cut {PLACES[place]}" for place in dict.fromkeys(c.place for c in variant.cuts)]
    clauses = [f"with {' and '.join(given)}"] if given else []
    if event := variant.demand or (variant.stop and variant.stop.how):
        clauses.append(f"when {event.about}")
    summary = f"{', '.join(clauses)}, the client {does}."
    return summary[0].upper() + summary[1:]


def _is_a_cap(reading: Reading) -> bool:
    """True if a long line got an error that names a limit, and no wrong output."""
    complaint = _complaint(reading.outcome.stderr)
    return (
        "length" in reading.variant.causes
        and reading.whole.startswith(comparable(reading).rstrip("\n"))
        and bool(_SAYS_CAP.search(complaint))
        and not _OVERFLOW.search(complaint)
    )


def _standard(reading: Reading, symptom: Symptom) -> tuple[bool, str]:
    variant = reading.variant
    if symptom is Symptom.ABSENT:
        return False, "But the case did not run. If two clients cannot run at once, use --jobs 1."
    if variant.demand is not None:
        return False, _NOT_REQUIRED[variant.demand.family]
    if symptom is Symptom.ERROR and _is_a_cap(reading):
        return False, _CAP
    if variant.ends_inside_frame:
        return False, "But a frame states its length, so the client could tell that it was cut."
    if variant.base.framing != "sse":
        return False, "The stream is not Server-Sent Events."
    if variant.stop is None:
        reasons = [variation.standard for variation in variant.variations]
        return True, " ".join(dict.fromkeys(reasons + [CHUNKS] * bool(variant.cuts)))
    if symptom in _PARTIAL:
        return True, "An event that has not had its blank line at the end is discarded."
    if symptom is Symptom.HANG:
        return False, "But the stream is over, and nothing more will come."
    return False, _NOT_REQUIRED[variant.stop.how.cause]


def compare(reading: Reading) -> tuple[str, str]:
    """The expected and the actual result, each on a line, from near where they part."""
    variant, outcome = reading.variant, reading.outcome
    wanted, output = reading.whole, comparable(reading)
    stopped = variant.stop or variant.added
    partial = stopped and symptom_of(reading) in _PARTIAL
    if partial:
        wanted = reading.before_break
    start = max(0, _shared(wanted, output) - _SHOWN // 2)
    expected = f"exit 0 and {_quoted(wanted, start)}"
    if stopped:
        expected = (
            f"no more than {_quoted(wanted, start)}" if partial else f"an error, or {expected}"
        )
    if variant.base.calls and (stopped or not wanted):
        whole, start = reading.whole, 0
        expected = "no tool call" + f", or only whole ones: {_quoted(whole, 0)}" * bool(whole)
    ended = f"exit {outcome.exit_code}"
    if outcome.hung:
        ended = f"still running after {outcome.seconds:.0f} s, so ended,"
    actual = f"{ended} and {_quoted(output, start)}"
    if not outcome.ok and (complaint := _complaint(outcome.stderr)):
        actual += f"; {complaint}"
    return expected, actual


def _shared(one: Sequence[object], other: Sequence[object]) -> int:
    """How long a start they have in common."""
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _quoted(text: str, start: int) -> str:
    end = start + _SHOWN
    return f"{'…' * bool(start)}'{printable(text[start:end])}'{'…' * (len(text) > end)}"


def _complaint(stderr: bytes) -> str:
    """The line of a traceback that names the error: Python's is last, Node's near the top."""
    text = _GROUP_MARGIN.sub("", stderr.decode(errors="replace"))
    lines = [line for line in text.splitlines() if line.strip()]
    named = [x for x in lines if x.partition(":")[0].endswith(("Error", "Exception"))]
    unindented = [line for line in named if not line[0].isspace()]
    return printable((unindented or lines or [""])[-1].strip()[:160])


def _wire(variant: Variant) -> str:
    if variant.demand is None or not variant.demand.wire:
        return _excerpt(variant)
    return f"{_excerpt(variant)}, then " * bool(variant.stop) + variant.demand.wire


def _excerpt(variant: Variant) -> str:
    """The bytes around the place that matters; `✂` marks a cut."""
    data = b"".join(variant.wire)
    cuts = list(accumulate(map(len, variant.wire)))[:-1]
    focus = len(data) if variant.stop else cuts[0] if cuts else _first_change(variant, data)
    start = max(0, focus - _AROUND * (2 if variant.stop else 1))
    end = min(len(data), focus + _AROUND)
    while start and data[start] & 0xC0 == 0x80:
        start -= 1
    while end < len(data) and data[end] & 0xC0 == 0x80:
        end += 1
    edges = [start, *(cut for cut in cuts if start < cut < end), end]
    parts = [data[a:b].decode(errors="surrogateescape") for a, b in pairwise(edges)]
    tail = _ENDS[variant.stop.how.end] if variant.stop else "…" * (end < len(data))
    return "…" * bool(start) + "✂".join(map(printable, parts)) + tail


def _first_change(variant: Variant, data: bytes) -> int:
    if variant.base.calls:
        return max(0, data.find(b"/srv"))
    for variation in variant.variations:
        if piece := variation.word or variation.lines:
            return max(0, data.find(piece[-3:].encode()))
    plain = b"".join(replace(variant, edits=()).wire)
    return 0 if plain == data else _shared(plain, data)
