"""A report for the terminal, as a page, as JSON and as JUnit XML."""

import json
from collections import Counter
from importlib import resources
from typing import Any
from xml.etree import ElementTree

from jinja2 import Environment, StrictUndefined
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sse_chaos.core.profile.frozen import to_yaml
from sse_chaos.printable import printable
from sse_chaos.search.reports.report import Report, Rows
from sse_chaos.search.result import Status

_STYLES = {Status.PASSED: "green", Status.FAILED: "bold red", Status.UNTRIED: "dim", None: ""}


def _lines(rows: Rows) -> list[str]:
    return [f"{'' if n else key:<10}{line}" for key in rows for n, line in enumerate(rows[key])]


def show(report: Report[Any, Any], console: Console) -> None:
    def say(heading: str, style: str, lines: list[str]) -> None:
        # Lines are left for the terminal to wrap, so that a command can be copied whole.
        text = Text.assemble((heading, style), *(f"\n   {line}" for line in lines), "\n")
        console.print(text, soft_wrap=True)

    about: Rows = {label: [value] for label, value in report.about.items()}
    say(f"sse-chaos {report.outputs.tool}", "bold", _lines(about))
    for grid in report.tables:
        table = Table("", box=None, pad_edge=False, collapse_padding=True, header_style="")
        for column in grid.columns:
            table.add_column(column, no_wrap=True, min_width=len(column))
        for name, cells in grid.rows.items():
            table.add_row(
                Text(name), *(Text(c.text, _STYLES.get(c.status, "yellow")) for c in cells)
            )
        console.print(Text(grid.title, "bold"), table, "")
    for finding, writeup in report.writeups.items():
        style = "bold red" if finding.counts else "bold yellow"
        say(f"#{finding.number} {writeup.summary}", style, _lines(writeup.rows))
    for remark in report.remarks():
        say(remark.text, "yellow", [*remark.details])
    if report.result.records:
        page = f"\nThe report is {printable(str(report.page))}" if report.page else ""
        console.print(Text.assemble((report.total(), "bold"), page), soft_wrap=True)


def as_html(report: Report[Any, Any]) -> str:
    """One file, with no script and no need for a network."""
    source = (resources.files(__package__) / "page.html.jinja").read_text(encoding="utf-8")
    jinja = Environment(autoescape=True, undefined=StrictUndefined, keep_trailing_newline=True)
    return jinja.from_string(source).render(report=report)


def as_json(report: Report[Any, Any]) -> str:
    return json.dumps(report.data(), indent=2) + "\n"


def as_junit(report: Report[Any, Any]) -> str:
    """A case with no verdict is never passed, and a search that tested nothing is an error."""
    result, add = report.result, ElementTree.SubElement
    root = ElementTree.Element("testsuites")
    suite = add(root, "testsuite", name=f"sse-chaos {report.outputs.tool}")
    suite.attrib |= {"time": f"{result.seconds:.3f}", "timestamp": report.how.date.isoformat()}
    properties = add(suite, "properties")
    for label, value in report.about.items():
        add(properties, "property", name=label.lower(), value=value)
    for record in result.records.values():
        names = {"name": printable(record.case.name), "time": f"{record.seconds:.3f}"}
        test = add(suite, "testcase", names, classname=record.case.suite or record.case.family)
        if finding := report.finding_of.get(record):
            writeup, tag = report.writeups[finding], "failure" if finding.counts else "skipped"
            add(test, tag, message=writeup.summary).text = "\n".join(_lines(writeup.rows))
        elif record.status is not Status.PASSED:
            why = printable(f"{record.status}: {record.verdict.reason or result.stopped}")
            cut_short = result.interrupted and record.status is Status.UNTRIED
            add(test, "error" if cut_short else "skipped", message=why)
    if result.exit_code == 2 or result.failed_clean or not result.records:
        test = add(suite, "testcase", name="no faults", classname=report.outputs.tool)
        add(test, "error", message=next((r.text for r in report.remarks()), str(result.stopped)))
    tags = Counter(element.tag for element in suite.iter())
    totals = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, suite):
        element.attrib |= {name: str(tags[tag]) for name, tag in totals.items()}
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def save(report: Report[Any, Any]) -> None:
    outputs = report.outputs
    for finding, writeup in report.writeups.items():
        if path := report.paths[finding]:
            comments = "".join(f"# {line}\n" for line in writeup.comments)
            outputs.save(path, comments + to_yaml(writeup.profile))
    for path, spell in ((outputs.json, as_json), (outputs.junit, as_junit), (report.page, as_html)):
        if path is not None:
            outputs.save(path, spell(report))
