"""A sweep's summary as one HTML file, with no script and no need for a network.

The page is built as a tree, so text from a stream or a test can only ever be text.
"""

from collections.abc import Iterator
from importlib import resources
from xml.etree.ElementTree import Element, tostring

from sse_chaos.printable import printable
from sse_chaos.search.cases.plan import FAULTS, Case
from sse_chaos.search.hunt.sweep import Evidence, FailureGroup
from sse_chaos.search.reports.summary import Cell, Grid, Remark, Summary
from sse_chaos.search.reports.timeline import Line, RequestTimeline
from sse_chaos.search.reports.words import describe_output

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def as_html(summary: Summary) -> str:
    style = (resources.files(__package__) / "page.css").read_text(encoding="utf-8")
    head = _tag(
        "head",
        _tag("meta", charset="utf-8"),
        _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        Element("meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        _tag("title", "sse-chaos hunt"),
        _tag("style", style),
    )
    body = _tag(
        "body",
        _tag("h1", "sse-chaos hunt"),
        _tag("p", summary.total(), class_="total"),
        *(_link(finding, summary) for finding in summary.findings),
        *map(_remark, summary.remarks()),
        *(_table(grid, summary) for grid in summary.grids()),
        *(_finding(finding, summary) for finding in summary.findings),
    )
    page = tostring(_tag("html", head, body, lang="en"), "unicode", method="html")
    return f"<!doctype html>\n{page}\n"


def _tag(tag: str, /, *content: Element | str, **attributes: str) -> Element:
    """`content` is one text, or elements."""
    element = Element(tag, {key.rstrip("_"): value for key, value in attributes.items()})
    for part in content:
        if isinstance(part, str):
            element.text = part
        else:
            element.append(part)
    return element


def _link(finding: FailureGroup, summary: Summary) -> Element:
    text = f"#{finding.number} {summary.headline(finding)}"
    return _tag("p", _tag("a", text, href=f"#finding-{finding.number}"))


def _remark(remark: Remark) -> Element:
    details = [_tag("pre", "\n".join(remark.details))] if remark.details else []
    return _tag("aside", _tag("p", remark.text), *details)


def _table(grid: Grid, summary: Summary) -> Element:
    def cell(found: Cell | None) -> Element:
        if found is None:
            return _tag("td")
        reason = printable(summary.sweep.results[found.case].reason)
        title = f"{found.case.name}: {found.status}. {reason}".strip()
        finding = found.finding
        mark = _tag("a", found.mark, href=f"#finding-{finding.number}") if finding else found.mark
        return _tag("td", mark, class_=found.status, title=title)

    heads = (_tag("th", fault, scope="col", title=FAULTS[fault].words) for fault in grid.faults)
    rows = (_tag("tr", _tag("th", name, scope="row"), *map(cell, row)) for name, row in grid.rows)
    table = _tag("table", _tag("tr", _tag("td"), *heads), *rows, class_="grid")
    return _tag("section", _tag("h2", grid.title), _tag("div", table, class_="wide"))


def _finding(finding: FailureGroup, summary: Summary) -> Element:
    def folded(case: Case) -> Element:
        evidence = summary.sweep.evidence_of(case)
        return _tag("details", _tag("summary", case.name), *_failed_run(evidence))

    others = [folded(case) for case in finding.cases if case is not finding.case]
    return _tag(
        "article",
        _tag("h2", f"#{finding.number} {summary.headline(finding)}"),
        *(_tag("p", fact) for fact in summary.facts(finding)),
        *_failed_run(finding.evidence),
        _tag("h3", "To keep it as a test"),
        _tag("pre", "\n".join(summary.test_lines(finding))),
        _tag("p", f"The same rules are in {summary.path_of(finding).name}, beside this page."),
        *([_tag("h3", "The cases that fail alike"), *others] if others else []),
        id=f"finding-{finding.number}",
    )


def _failed_run(evidence: Evidence) -> Iterator[Element]:
    span = max([1.0, *(timeline.end for timeline in evidence.timelines)])
    yield _tag("h3", f"Timeline, over {span:,.0f} ms. The thick marks are faults")
    yield from (_timeline(timeline, span) for timeline in evidence.timelines)
    yield _tag("h3", "The test's output")
    yield _tag("pre", "\n".join(describe_output(evidence.trial.outcome)) or "None.")


def _timeline(timeline: RequestTimeline, span: float) -> Element:
    def at(ms: float) -> str:
        return f"left:{min(ms / span, 1):.2%}"

    def lane(name: str, ticks: list[float], faults: list[float]) -> Iterator[Element]:
        width = f"width:{(timeline.end - timeline.start) / span:.2%}"
        yield _tag("span", name)
        yield _tag(
            "div",
            _tag("i", class_="open", style=f"{at(timeline.start)};{width}"),
            *(_tag("i", style=at(ms)) for ms in ticks),
            *(_tag("i", class_="fault", style=at(ms), title="a fault") for ms in faults),
        )

    return _tag(
        "figure",
        _tag("figcaption", _tag("code", timeline.title), _tag("span", timeline.ending)),
        _tag(
            "div",
            *lane("from the server", timeline.arrived, []),
            *lane("to the client", timeline.sent, timeline.faults),
            class_="lanes",
        ),
        _tag("table", *map(_line, timeline.lines), class_="records"),
    )


def _line(line: Line) -> Element:
    ms = "" if line.ms is None else f"{line.ms:,.0f} ms"
    cells = (_tag("td", text) for text in (ms, line.text, line.note))
    return _tag("tr", *cells, class_="struck" * line.struck)
