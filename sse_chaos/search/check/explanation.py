"""A finding in words: what breaks the client, the bytes that do it, and what it should do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from sse_chaos.printable import printable
from sse_chaos.search.check.cuts import PLACES
from sse_chaos.search.check.reduction import Failure
from sse_chaos.search.check.variant import Variant
from sse_chaos.search.check.variations import CHUNKS, VARIATIONS
from sse_chaos.search.check.verdict import Symptom, Verdict

_AROUND = 32  # bytes of the stream, on each side of the place that matters
_SHOWN = 72  # characters of an output
_ENDS = {"clean": "[end]", "abort": "[FIN]", "reset": "[RST]"}
_NOT_REQUIRED = {
    "connection": "But HTTP shows that the body is incomplete, and EventSource would reconnect.",
    "clean end": "But in this dialect a whole answer ends with a terminal event.",
    "error": "But this is how the dialect reports a failure.",
}


@dataclass(frozen=True)
class Explanation:
    summary: str
    wire: str
    expected: str
    actual: str
    required: bool  # by the WHATWG standard
    standard: str

    def rows(self) -> list[tuple[str, str]]:
        verdict = "Requires it." if self.required else "Does not require it."
        return [
            ("Wire", self.wire),
            ("Expected", self.expected),
            ("Actual", self.actual),
            ("Standard", f"{verdict} {self.standard}"),
        ]


def explain(failure: Failure) -> Explanation:
    variant, verdict = failure.variant, failure.verdict
    assert verdict.symptom is not None
    given = [VARIATIONS[name].about for name in variant.variations]
    given += [f"a cut {PLACES[place]}" for place in dict.fromkeys(c.place for c in variant.cuts)]
    clauses = [f"with {' and '.join(given)}"] if given else []
    clauses += [f"when {variant.stop.how.about}"] if variant.stop else []
    summary = f"{', '.join(clauses)}, the client {verdict.symptom.value}."
    expected, actual = compare(verdict, variant)
    required, standard = _standard(variant, verdict.symptom)
    return Explanation(
        summary[0].upper() + summary[1:], _excerpt(variant), expected, actual, required, standard
    )


def _standard(variant: Variant, symptom: Symptom) -> tuple[bool, str]:
    if variant.base.framing != "sse":
        return False, "The stream is not Server-Sent Events."
    if variant.stop is None:
        reasons = [VARIATIONS[name].standard for name in variant.variations]
        return True, " ".join(dict.fromkeys(reasons + [CHUNKS] * bool(variant.cuts)))
    if symptom in (Symptom.FRAGMENT, Symptom.OUTPUT):
        return True, "An event that has not had its blank line at the end is discarded."
    if symptom is Symptom.HANG:
        return False, "But the stream is over, and nothing more will come."
    return False, _NOT_REQUIRED[variant.stop.how.cause]


def compare(verdict: Verdict, variant: Variant | None = None) -> tuple[str, str]:
    """The expected and the actual result, each on a line, from near where they part."""
    outcome, wanted, output = verdict.outcome, verdict.expected.whole, verdict.output
    stopped = variant is not None and variant.stop is not None
    partial = stopped and verdict.symptom in (Symptom.FRAGMENT, Symptom.OUTPUT)
    if partial:
        wanted = verdict.expected.before_break
    start = max(0, _shared(wanted, output) - _SHOWN // 2)
    expected = f"exit 0 and {_quoted(wanted, start)}"
    if stopped:
        expected = (
            f"no more than {_quoted(wanted, start)}" if partial else f"an error, or {expected}"
        )
    ended = "still running, so ended," if outcome.hung else f"exit {outcome.exit_code}"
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
    lines = [line for line in stderr.decode(errors="replace").splitlines() if line.strip()]
    named = [x for x in lines if x.partition(":")[0].endswith(("Error", "Exception"))]
    unindented = [line for line in named if not line[0].isspace()]
    return printable((unindented or lines or [""])[-1].strip()[:160])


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
    for name in variant.variations:
        if piece := VARIATIONS[name].word or VARIATIONS[name].lines:
            return max(0, data.find(piece[-3:].encode()))
    plain = b"".join(replace(variant, edits=()).wire)
    return 0 if plain == data else _shared(plain, data)
