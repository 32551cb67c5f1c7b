"""A result in words, arranged once for the terminal, the page, JSON and JUnit.

A subclass adds what is particular to its cases and its subject. All text here is printable.
"""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Generic, NamedTuple

from sse_chaos.core.judges.conduct import ConductFinding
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

Rows = Mapping[str, Sequence[str]]  # lines under their labels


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


class Writeup(NamedTuple):
    """All that is said of one finding."""

    summary: str  # the fault and what it does, in one sentence
    rows: Rows
    data: dict[str, Any]  # for the JSON
    profile: dict[str, Any]  # that repeats it
    comments: Sequence[str]  # above that profile
    pictures: Sequence[Picture] = ()
    timelines: Sequence[tuple[str, list[RequestTimeline]]] = ()  # each with its case's name


@dataclass(frozen=True)
class Invocation:
    """How the search was started."""

    argv: Sequence[str]  # the user's command
    flags: Sequence[str]  # those that a replay needs too
    upstream: str
    redaction: Redaction
    server: str = ""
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
        self.paths: dict[Finding[CaseT, SeenT], Path | None] = {}
        for finding in self.findings:
            name = f"{self.stem(finding)}.yaml"
            self.paths[finding] = outputs.free_path(name, self.paths.values())
        self.page = outputs.free_path(f"{outputs.tool}.html", []) if self.needs_page else None
        self.writeups = {finding: self._completed(finding) for finding in self.findings}
        self.tables = [grid for grid in self.grids() if grid.rows]
        about = {
            "Server": printable(how.redaction.url(how.server)),
            "Command": how.shell(*how.argv),
            "Upstream": self.masked(how.upstream),
            "Date": how.date.isoformat(" ", "seconds"),
        }
        self.about = {label: text for label, text in about.items() if text}

    @abstractmethod
    def stem(self, finding: Finding[CaseT, SeenT]) -> str:
        """The name of its file, less the suffix."""

    @abstractmethod
    def replay_flags(self, finding: Finding[CaseT, SeenT]) -> list[str]: ...

    @abstractmethod
    def write_up(self, finding: Finding[CaseT, SeenT]) -> Writeup:
        """What only this kind of search can say of it."""

    @abstractmethod
    def grids(self) -> Iterator[Grid]: ...

    @abstractmethod
    def notes(self) -> Iterator[Remark]:
        """The remarks that only this kind of search has."""

    @property
    def needs_page(self) -> bool:
        return bool(self.result.records)

    def masked(self, text: str) -> str:
        return printable(self.how.redaction.text(text))

    def _completed(self, finding: Finding[CaseT, SeenT]) -> Writeup:
        """Adds what is said of every finding."""
        own, how, tool = self.write_up(finding), self.how, self.outputs.tool
        rates, path, lapse = finding.simplest.rates, self.paths[finding], lapse_of(finding)
        command = ["--", *how.argv] if how.argv else []
        replay = how.shell("sse-chaos", tool, *self.replay_flags(finding), *command)
        cases = [record.case.name for record in finding.records]
        seen = [f"It {rates}."] if rates and rates.faulty.runs > 1 else []
        rows = {
            **own.rows,
            "Rate": seen if rates else ["The search was interrupted before this was confirmed."],
            "Cases": [listed(cases)],
            "Saved as": [printable(str(path))] if path else [],
            "Replay": [replay],
        }
        data = {
            "number": finding.number,
            "summary": own.summary,
            "cases": cases,
            "accepted": finding.is_known,
            "profile": path and str(path),
            "replay": replay,
            "rate": rates and rates.faulty._asdict(),
            "rateWithoutFaults": rates and rates.clean._asdict(),
            "code": lapse and lapse["code"],
        }
        found = f"Found by sse-chaos {tool}. {own.summary}"
        return own._replace(
            rows={label: lines for label, lines in rows.items() if lines},
            data=data | own.data,
            profile=how.redaction.profile(own.profile),
            comments=[found, *own.comments, f"Replay: {replay}"],
        )

    def cell(self, record: CaseRecord[CaseT, SeenT], hint: str = "") -> Cell:
        finding = self.finding_of.get(record)
        return Cell(f"#{finding.number}" if finding else MARKS[record.status], record.status, hint)

    def case_data(self, record: CaseRecord[CaseT, SeenT]) -> dict[str, Any]:
        return {
            "name": record.case.name,
            "family": record.case.family,
            "verdict": record.status,
            "reason": record.verdict.reason or None,
            "finding": (finding := self.finding_of.get(record)) and finding.number,
        }

    def data(self) -> dict[str, Any]:
        result = self.result
        return {
            "runs": result.runs,
            "jobs": result.jobs,
            "seconds": round(result.seconds, 1),
            **{label.lower(): value for label, value in self.about.items()},
            "interrupted": result.interrupted,
            "cases": [*map(self.case_data, result.records.values())],
            "conduct": self._conduct(),
            "findings": [writeup.data for writeup in self.writeups.values()],
            "remarks": [remark.text for remark in self.remarks()],
        }

    def _conduct(self) -> list[dict[str, Any]]:
        """Each code's first finding, with the cases that showed the code."""
        codes: dict[str, dict[str, Any]] = {}
        for record in self.result.records.values():
            counts = record.runs and record.status is not Status.UNREPEATABLE
            for found in record.runs[0].seen.conduct if counts else ():
                first = {key: value for key, value in found.items() if key != "requests"}
                cases = codes.setdefault(found["code"], first | {"cases": []})["cases"]
                if record.case.name not in cases:
                    cases.append(record.case.name)
        return [*codes.values()]

    def remarks(self) -> Iterator[Remark]:
        result = self.result
        yield from self.notes()
        for seen in self._conduct():
            if all(seen["code"] != writeup.data["code"] for writeup in self.writeups.values()):
                what = "Conduct" if seen["required"] else "Advice"
                where = f"{counted(len(seen['cases']), 'case')}, first in {seen['cases'][0]}"
                yield Remark(f"{what} ({seen['code']}, in {where}): {printable(seen['message'])}.")
        yield from map(Remark, left_out_lines(result.left_out))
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


def lapse_of(finding: Finding[CaseT, SeenT]) -> ConductFinding | None:
    """None unless the finding is one of conduct."""
    run = finding.run
    return next((each for each in run.seen.conduct if each["code"] == run.verdict.symptom), None)


def left_out_lines(reasons: Mapping[str, str]) -> Iterator[str]:
    for why in dict.fromkeys(reasons.values()):
        yield f"Left out, as {why}: {', '.join(name for name in reasons if reasons[name] == why)}"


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
