"""A result in words, arranged once for the terminal, the page, JSON and JUnit.

A subclass adds what is particular to its cases and its subject. All text here is printable.
"""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Generic, NamedTuple

from sse_chaos.core.profile.frozen import to_yaml
from sse_chaos.printable import counted, printable
from sse_chaos.search.observations import Outcome, lines_of
from sse_chaos.search.reports.outputs import Outputs
from sse_chaos.search.reports.picture import Picture
from sse_chaos.search.result import CaseRecord, CaseT, Finding, Result, SeenT, Status
from sse_chaos.search.timeline import RequestTimeline
from sse_chaos.server.capture.redaction import REDACTED, Redaction

LISTED = 8
MARKS = {
    Status.PASSED: "ok",
    Status.FAILED: "fail",
    Status.UNREPEATABLE: "once",
    Status.NEVER_HAPPENED: "miss",
    Status.DISPLACED: "own",
    Status.EXCUSED: "lost",
    Status.UNCLEAR: "?",
    Status.UNTRIED: "-",
}
_REMARKS = {
    Status.UNREPEATABLE: "Not repeatable, so not a finding (--repeat N measures a race)",
    Status.NEVER_HAPPENED: "The fault never happened, so nothing was tested",
    Status.DISPLACED: "The test failed, but its own fault did not happen, so there is no verdict",
    Status.EXCUSED: "The test has to fail when the answer is lost, and there was no page to judge",
    Status.UNCLEAR: "It could not be told whether the page was right",
}
_SHOWN_LINES = 15  # at each end of each of a command's outputs

Rows = dict[str, Sequence[str]]  # lines under their labels


class Cell(NamedTuple):
    text: str = ""
    status: Status | None = None
    hint: str = ""


class Grid(NamedTuple):
    title: str
    columns: list[str]
    rows: dict[str, list[Cell]]


class Remark(NamedTuple):
    text: str
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Invocation:
    """How the search was started."""

    argv: Sequence[str]  # the user's command
    flags: Sequence[str]  # those that a replay needs too
    upstream: str
    redaction: Redaction
    date: datetime = field(default_factory=lambda: datetime.now().astimezone())

    def shell(self, *words: str) -> str:
        """A command line to paste, with its secrets masked."""
        shown = [self.redaction.text(word) for word in words]
        for n, word in enumerate(words[:-1]):
            is_flag = word.startswith("--") and "=" not in word and words[n + 1][:1] != "-"
            if is_flag and self.redaction.is_secret_field(word[2:]):
                shown[n + 1] = REDACTED
        return printable(shlex.join(shown))


@dataclass
class Report(ABC, Generic[CaseT, SeenT]):
    result: Result[CaseT, SeenT]
    how: Invocation
    outputs: Outputs

    def __post_init__(self) -> None:
        how, outputs, self.findings = self.how, self.outputs, self.result.findings
        self.finding_of = {record: f for f in self.findings for record in f.records}
        self.paths: dict[int, Path] = {}  # by the finding's number
        for finding in self.findings:
            if path := outputs.free_path(f"{self.stem(finding)}.yaml", [*self.paths.values()]):
                self.paths[finding.number] = path
        self.page = outputs.free_path(f"{outputs.tool}.html", []) if self.needs_page else None
        self.about = {
            "Command": how.shell(*how.argv),
            "Upstream": printable(how.redaction.text(how.upstream)),
            "Date": how.date.isoformat(" ", "seconds"),
        }

    @abstractmethod
    def summary(self, finding: Finding[CaseT, SeenT]) -> str:
        """The fault and what it does, in one sentence."""

    @abstractmethod
    def stem(self, finding: Finding[CaseT, SeenT]) -> str:
        """The name of its file, less the suffix."""

    @abstractmethod
    def profile(self, finding: Finding[CaseT, SeenT]) -> tuple[list[str], dict[str, Any]]:
        """The comments and the plain data of the profile that repeats it."""

    @abstractmethod
    def replay(self, finding: Finding[CaseT, SeenT]) -> str:
        """The one command that runs it again."""

    @abstractmethod
    def evidence(self, finding: Finding[CaseT, SeenT]) -> Rows: ...

    @abstractmethod
    def grids(self) -> Iterator[Grid]: ...

    @abstractmethod
    def notes(self) -> Iterator[Remark]:
        """The remarks that only this kind of search has."""

    @abstractmethod
    def data(self) -> dict[str, Any]:
        """The JSON's `cases`, and any other keys of its own."""

    @abstractmethod
    def finding_data(self, finding: Finding[CaseT, SeenT]) -> dict[str, Any]: ...

    def timelines(self, record: CaseRecord[CaseT, SeenT]) -> list[RequestTimeline]:
        return []

    def pictures(self, finding: Finding[CaseT, SeenT]) -> list[Picture]:
        return []

    @property
    def needs_page(self) -> bool:
        return bool(self.result.records)

    def file_text(self, finding: Finding[CaseT, SeenT]) -> str:
        comments, document = self.profile(finding)
        lines = [f"Found by sse-chaos {self.outputs.tool}. {self.summary(finding)}", *comments]
        text = to_yaml(self.how.redaction.profile(document))
        return "".join(f"# {line}\n" for line in lines) + text

    def rows(self, finding: Finding[CaseT, SeenT]) -> Rows:
        rates, path = finding.simplest.rates, self.paths.get(finding.number)
        seen = [f"It {rates}."] if rates and rates.faulty.runs > 1 else []
        rows = self.evidence(finding) | {
            "Rate": seen if rates else ["The search was interrupted before this was confirmed."],
            "Cases": [listed(record.case.name for record in finding.records)],
            "Saved as": [printable(str(path))] if path else [],
            "Replay": [self.replay(finding)],
        }
        return {label: lines for label, lines in rows.items() if lines}

    def remarks(self) -> Iterator[Remark]:
        result = self.result
        yield from self.notes()
        if result.flaky is not None:
            yield Remark(f"The command is flaky: with the faults it {result.flaky}.")
        for status, text in _REMARKS.items():
            if records := result.having(status):
                details = [
                    printable(f"{r.case.name}: {r.verdict.reason}") for r in records[:LISTED]
                ]
                yield Remark(
                    f'{text}: {counted(len(records), "case")}, "{MARKS[status]}".', details
                )
        if records := result.having(Status.UNTRIED):
            left = f"{counted(len(records), 'case')}: {listed(r.case.name for r in records)}"
            yield Remark(f"Untried, since {result.stopped}: {left}.")
        if result.one_job_because is not None:
            yield Remark(f"Only one job ran: {result.one_job_because}.")
        if foreign := listed(map(str, self.outputs.foreign)):
            yield Remark(f"Not from this run, and left untouched: {foreign}.")

    def total(self) -> str:
        result = self.result
        found = counted(len(self.findings), "finding") if self.findings else "No findings"
        if advice := sum(finding.is_advice for finding in self.findings):
            found += f" ({advice} advice)"
        if known := sum(finding.is_known for finding in self.findings):
            found += f" ({known} accepted)"
        passed = f"{len(result.having(Status.PASSED))} of {counted(len(result.records), 'case')}"
        return f"{found}: {passed} passed ({counted(result.runs, 'run')}, {result.seconds:.0f} s)."


def listed(names: Iterable[str]) -> str:
    more = len(every := list(names)) - LISTED
    return printable("; ".join(every[:LISTED]) + (f"; and {more:,} more" if more > 0 else ""))


def describe_output(outcome: Outcome) -> list[str]:
    shown = []
    for name, data in (("stdout", outcome.stdout), ("stderr", outcome.stderr)):
        lines = lines_of(data)
        if (hidden := len(lines) - 2 * _SHOWN_LINES) > 1:
            lines[_SHOWN_LINES:-_SHOWN_LINES] = [f"[{hidden:,} lines left out]"]
        shown += [f"{name}:"] * bool(lines) + [f"  | {printable(line)}" for line in lines]
    return shown
