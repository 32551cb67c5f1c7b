"""A check's result, for people and for programs, and the files that repeat its findings."""

import json
import shlex
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sse_chaos.core.profile.frozen import to_yaml
from sse_chaos.printable import counted, printable
from sse_chaos.search.cases.catalogue import FAMILIES, Case
from sse_chaos.search.cases.families import NEEDS
from sse_chaos.search.check.checking import Result
from sse_chaos.search.check.reduction import Finding
from sse_chaos.search.reports.explanation import explain
from sse_chaos.search.reports.outputs import write
from sse_chaos.search.subjects.client import URL_VARIABLE, Client

_SERVED_AT = "http://127.0.0.1:8080"


def left_out_lines(left_out: dict[Case, str]) -> list[str]:
    names: dict[str, list[str]] = {}
    for case, why in left_out.items():
        names.setdefault(why, []).append(case.name)
    return [f"Left out, as {why}: {', '.join(each)}" for why, each in names.items()]


@dataclass(frozen=True)
class Report:
    """A result, and the folder that its findings are saved in."""

    result: Result
    client: Client
    folder: Path

    def path_of(self, finding: Finding) -> Path:
        return self.folder / f"{finding.cases[0].name}.yaml"

    def save_findings(self) -> None:
        for finding in self.result.findings:
            explanation = explain(finding.smallest)
            notes = [explanation.summary, *(f"{k}: {v}" for k, v in explanation.rows())]
            if any("attempt" in rule for rule in finding.profile["rules"]):
                notes.append("Only the first request is broken: restart the proxy between runs.")
            text = "".join(f"# {note}\n" for note in notes) + to_yaml(finding.profile)
            write(self.path_of(finding), text)

    def show(self, console: Console) -> None:
        result = self.result
        table = Table("Family", box=None, pad_edge=False)
        for heading in ("Cases", "Passed", "Failed"):
            table.add_column(heading, justify="right")
        for family in FAMILIES:
            cases = [case for case in result.cases if case.family == family]
            if not cases and family in NEEDS:
                continue
            failed = sum(result.finding_of(case) is not None for case in cases)
            table.add_row(family, *map(str, (len(cases), len(cases) - failed, failed)))
        console.print(table)
        for number, finding in enumerate(result.findings, start=1):
            console.print(Text(f"\n{number}. {explain(finding.smallest).summary}", style="bold"))
            for label, value in self._rows(finding):
                console.print(Text.assemble((f"   {label:<10}", "dim"), value))
        for failure in result.unrepeated:
            note = f"Wrong once, then right twice, so counted as passed: {failure.case.name}"
            console.print(Text(f"\n{note}\n   {explain(failure).actual}", style="yellow"))
        for line in left_out_lines(result.left_out):
            console.print(Text(f"\n{line}", style="yellow"))
        if result.never_resumed:
            note = "The client never reconnected, so the resume cases ended at their first break."
            console.print(Text(f"\n{note}", style="yellow"))
        if result.interrupted:
            untried = counted(len(result.untried), "case")
            note = f"Interrupted, with {untried} untried. The findings may not be the smallest."
            console.print(Text(f"\n{note}", style="yellow"))
        found = counted(len(result.findings), "finding") if result.findings else "No findings"
        effort = f"{counted(len(result.cases), 'case')}, {result.runs} runs"
        summary = f"\n{found} ({result.base.dialect}: {effort}, {result.seconds:.1f} s)"
        console.print(Text(summary, style="red" if result.findings else "green"))

    def as_json(self) -> str:
        result = self.result
        cases: list[dict[str, Any]] = [
            {
                "name": case.name,
                "family": case.family,
                "passed": (finding := result.finding_of(case)) is None,
                "profile": finding and str(self.path_of(finding)),
            }
            for case in result.cases
        ]
        findings = [
            {
                **asdict(explain(finding.smallest)),
                "cases": [case.name for case in finding.cases],
                "profile": str(self.path_of(finding)),
                "expectedOutput": finding.smallest.verdict.expected.whole,
                "actualOutput": finding.smallest.verdict.output,
                "exitCode": finding.smallest.verdict.outcome.exit_code,
            }
            for finding in result.findings
        ]
        document = {
            "dialect": result.base.dialect,
            "cases": cases,
            "findings": findings,
            "unrepeated": [failure.case.name for failure in result.unrepeated],
            "leftOut": [{"name": c.name, "reason": why} for c, why in result.left_out.items()],
            "neverResumed": result.never_resumed,
            "interrupted": result.interrupted,
            "untried": [case.name for case in result.untried],
        }
        return json.dumps(document, indent=2) + "\n"

    def as_junit(self) -> str:
        result = self.result
        failures = sum(len(finding.cases) for finding in result.findings)
        tests, errors = len(result.cases) + len(result.untried), len(result.untried)
        counts = {"tests": str(tests), "failures": str(failures), "errors": str(errors)}
        root = ElementTree.Element("testsuites", counts)
        suite = ElementTree.SubElement(
            root, "testsuite", counts, name="sse-chaos check", time=f"{result.seconds:.3f}"
        )
        for case in result.cases + result.untried:
            element = ElementTree.SubElement(
                suite, "testcase", name=case.name, classname=case.family
            )
            if case in result.untried:
                ElementTree.SubElement(element, "error", message="The check was interrupted.")
            elif finding := result.finding_of(case):
                summary = explain(finding.smallest).summary
                failure = ElementTree.SubElement(element, "failure", message=summary)
                failure.text = "\n".join(f"{k:<10}{v}" for k, v in self._rows(finding))
        ElementTree.indent(root)
        return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'

    def _rows(self, finding: Finding) -> list[tuple[str, str]]:
        command = shlex.join(self.client.argv_for(_SERVED_AT))
        if not any("{url}" in word for word in self.client.argv):
            command = f"{URL_VARIABLE}={_SERVED_AT} {command}"
        serve = shlex.join(["sse-chaos", "serve", "--profile", str(self.path_of(finding))])
        return [
            *explain(finding.smallest).rows(),
            ("Cases", ", ".join(case.name for case in finding.cases)),
            ("Repeat", printable(serve)),
            ("", printable(command)),
        ]
