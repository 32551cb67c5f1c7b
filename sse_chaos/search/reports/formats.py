"""A sweep's summary for the terminal, as JSON and as JUnit XML."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sse_chaos.printable import printable
from sse_chaos.search.cases.plan import Case
from sse_chaos.search.hunt.sweep import FailureGroup, Status
from sse_chaos.search.reports.summary import Cell, Summary
from sse_chaos.search.reports.words import describe_faults, describe_output

_STYLES = {Status.PASSED: "green", Status.FAILED: "bold red", Status.UNTRIED: "dim"}


def show(summary: Summary, console: Console) -> None:
    def say(text: str = "", style: str = "") -> None:
        console.print(Text(text, style), soft_wrap=True)

    for grid in summary.grids():
        table = Table("", box=None, pad_edge=False, collapse_padding=True, header_style="")
        for fault in grid.faults:
            table.add_column(fault, no_wrap=True, min_width=len(fault))
        for place, cells in grid.rows:
            table.add_row(Text(place), *map(_marked, cells))
        say(grid.title, "bold")
        console.print(table)
        say()
    for finding in summary.findings:
        say(f"#{finding.number} {summary.headline(finding)}", "bold red")
        for line in _details(summary, finding):
            say(f"   {line}")
        say()
    for remark in summary.remarks():
        say(remark.text, "yellow")
        for line in remark.details:
            say(f"   {line}")
    if summary.sweep.results:
        say(summary.total(), "bold")


def _marked(cell: Cell | None) -> Text:
    return Text(cell.mark, _STYLES.get(cell.status, "yellow")) if cell else Text()


def _details(summary: Summary, finding: FailureGroup) -> Iterator[str]:
    trial = finding.evidence.trial
    yield from summary.facts(finding)
    yield "The faults:"
    yield from describe_faults(trial.entries, most=4)
    yield from describe_output(trial.outcome)
    yield f"Saved as {printable(str(summary.path_of(finding)))}. To keep it as a test, add:"
    yield from (f"  {line}" for line in summary.test_lines(finding))


def as_json(summary: Summary) -> str:
    sweep = summary.sweep

    def case_data(case: Case) -> dict[str, Any]:
        result, finding = sweep.results[case], summary.finding_of(case)
        return {
            "name": case.name,
            "stream": case.stream.title,
            "family": case.family,
            "place": case.place.name,
            "fault": case.fault,
            "verdict": result.status,
            "reason": result.reason or None,
            "finding": finding and finding.number,
        }

    def finding_data(finding: FailureGroup) -> dict[str, Any]:
        rates, outcome = finding.evidence.rates, finding.evidence.trial.outcome
        return {
            "number": finding.number,
            "summary": summary.headline(finding),
            "cases": [case.name for case in finding.cases],
            "rules": summary.rules_of(finding),
            "profile": str(summary.path_of(finding)),
            "test": "\n".join(summary.test_lines(finding)),
            "rate": rates and rates.faulty._asdict(),
            "rateWithoutFaults": rates and rates.clean._asdict(),
            "exitCode": outcome.exit_code,
            "output": "\n".join(describe_output(outcome)),
        }

    document = {
        "runs": sweep.jobs.runs,
        "jobs": sweep.jobs.width,
        "seconds": round(sweep.seconds, 1),
        "cases": list(map(case_data, sweep.results)),
        "findings": list(map(finding_data, summary.findings)),
        "remarks": [remark.text for remark in summary.remarks()],
    }
    return json.dumps(document, indent=2) + "\n"


def as_junit(summary: Summary) -> str:
    """A case with no verdict is skipped, never passed. A hunt that could not work is an error."""
    sweep = summary.sweep
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", name="sse-chaos hunt", time=f"{sweep.seconds:.3f}"
    )
    for case, result in sweep.results.items():
        names = {"name": case.name, "classname": case.stream.title, "time": f"{result.seconds:.3f}"}
        element = ElementTree.SubElement(suite, "testcase", names)
        if finding := summary.finding_of(case):
            failure = ElementTree.SubElement(element, "failure", message=summary.headline(finding))
            failure.text = "\n".join(_details(summary, finding))
        elif result.status is not Status.PASSED:
            why = printable(f"{result.status}: {result.reason or sweep.stopped}")
            ElementTree.SubElement(element, "skipped", message=why)
    if sweep.failed_clean is not None or not sweep.results:
        element = ElementTree.SubElement(suite, "testcase", name="no faults", classname="hunt")
        why = next((remark.text for remark in summary.remarks()), str(sweep.stopped))
        ElementTree.SubElement(element, "error", message=why)
    tags = Counter(element.tag for element in suite.iter())
    totals = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, suite):
        element.attrib |= {name: str(tags[tag]) for name, tag in totals.items()}
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
