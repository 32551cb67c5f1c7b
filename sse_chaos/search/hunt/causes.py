"""Groups failures that probably have one cause: the same sort of fault made the test fail at the
same lines."""

import re
from collections.abc import Iterable

from sse_chaos.search.cases.places import Sort
from sse_chaos.search.cases.plan import FAULTS, Case
from sse_chaos.search.reports.words import lines_of
from sse_chaos.search.subjects.command import Outcome

_SOURCE_LINE = re.compile(
    r"([\w-]{1,100}\.(?:[cm]?[jt]sx?|py|rb|go|java|kt|cs|rs|php|feature))(?::|\", line )(\d+)"
)
_VALUES = re.compile(r"\d+|\"[^\"]*\"|'[^']*'")
_LIBRARY = re.compile(r"node_modules|site-packages|node:internal|[/\\]lib[/\\]python", re.I)

Symptom = tuple[int | None, frozenset[str]]


def symptom_of(outcome: Outcome) -> Symptom:
    """The exit code and the source lines that the output names, or else its last line's words."""
    lines = lines_of(outcome.stdout) + lines_of(outcome.stderr)
    own = (line for line in lines if not _LIBRARY.search(line))
    places = {":".join(found) for line in own for found in _SOURCE_LINE.findall(line)}
    return outcome.exit_code, frozenset(places or (_VALUES.sub("", line) for line in lines[-1:]))


def group(failures: Iterable[tuple[Case, Symptom]]) -> list[list[Case]]:
    """Keeps the order. A failure joins that of a simpler fault which is part of its own: an error
    also ends the stream, so where an early end fails alike, that is the cause."""
    keyed = [
        (case, [(case.stream.path, cause, symptom) for cause in _causes(case)])
        for case, symptom in failures
    ]
    own_causes = {keys[-1] for _, keys in keyed}
    groups: dict[object, list[Case]] = {}
    for case, keys in keyed:
        groups.setdefault(next(key for key in keys if key in own_causes), []).append(case)
    return list(groups.values())


def _causes(case: Case) -> list[str]:
    """The simplest first, and the case's own last."""
    fault = FAULTS[case.fault]
    if case.place.sort is Sort.AFTER_END:
        return ["a break after the end"]
    causes = [fault.includes, fault.cause] if fault.includes else [fault.cause]
    return [*causes, "a second break"] if case.first_break and case.fault != "replay" else causes
