"""What a report says of a client."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from sse_chaos.core.judges.conduct import ConductFinding
from sse_chaos.search.cases.base_stream import BaseStream
from sse_chaos.search.cases.catalogue import FAMILIES, Catalogue, Recipe, VariantCase
from sse_chaos.search.judges.conduct import lapse_behind
from sse_chaos.search.observations import Reading
from sse_chaos.search.reports.conduct import ConductSeen
from sse_chaos.search.reports.explanation import Explanation, explain, explain_lapse
from sse_chaos.search.reports.report import Cell, Grid, Remark, Report, Rows, describe_output
from sse_chaos.search.result import Finding, Status
from sse_chaos.search.subjects.client import URL_VARIABLE

_SERVED_AT = "http://127.0.0.1:8080"

_Finding = Finding[VariantCase, Reading]


def left_out(base: BaseStream, recipes: Iterable[Recipe]) -> dict[str, str]:
    return {recipe.name: why for recipe in recipes if (why := recipe.why_left_out(base))}


def left_out_lines(reasons: dict[str, str]) -> Iterator[str]:
    for why in dict.fromkeys(reasons.values()):
        yield f"Left out, as {why}: {', '.join(name for name in reasons if reasons[name] == why)}"


def _lapse(finding: _Finding) -> ConductFinding | None:
    return lapse_behind(finding.run.verdict, finding.run.seen.conduct)


def _explain(finding: _Finding) -> Explanation:
    if lapse := _lapse(finding):
        return explain_lapse(finding.run.case.variant, lapse)
    return explain(finding.run.case.variant, finding.run.seen)


@dataclass
class CheckReport(Report[VariantCase, Reading]):
    _source: Catalogue

    def __post_init__(self) -> None:
        super().__post_init__()
        self._base = self._source.base()
        self._left_out = left_out(self._base, self._source.recipes)
        self._tried = [record for record in self.result.records.values() if record.runs]
        asked = [r.runs[0].seen.requests for r in self._tried if r.case.family == "resume"]
        self._conduct = ConductSeen((r, r.runs[0].seen.conduct) for r in self._tried)
        self._never_resumed = bool(asked) and max(asked) < 2

    @property
    def needs_page(self) -> bool:
        return bool(self.findings)

    def summary(self, finding: _Finding) -> str:
        return _explain(finding).summary

    def stem(self, finding: _Finding) -> str:
        return finding.records[0].case.name

    def profile(self, finding: _Finding) -> tuple[list[str], dict[str, Any]]:
        case, reading = finding.run.case, finding.run.seen
        profile = case.variant.profile(reading.window_ms, once=case.once and reading.requests > 1)
        rows = self.evidence(finding)
        comments = [f"{label}: {rows[label][0]}" for label in rows if label != "Serve"]
        if any("attempt" in rule for rule in profile["rules"]):
            comments.append("Only the first request is broken: restart the proxy between runs.")
        return comments, profile

    def replay(self, finding: _Finding) -> str:
        flags = (*self.how.flags, "--only", finding.simplest.case.name)
        return self.how.shell("sse-chaos", "check", *flags, "--", *self.how.argv)

    def evidence(self, finding: _Finding) -> Rows:
        words, argv = _explain(finding), self.how.argv
        client = self.how.shell(*(word.replace("{url}", _SERVED_AT) for word in argv))
        if not any("{url}" in word for word in argv):
            client = f"{URL_VARIABLE}={_SERVED_AT} {client}"
        serve = self.how.shell("sse-chaos", "serve", "--profile", str(self.paths[finding.number]))
        requires = "Requires it." if words.required else "Does not require it."
        why = {"Standard": [f"{requires} {words.standard}"]}
        if _lapse(finding):
            why = {"Conduct": [words.standard]}
        return {
            "Wire": [words.wire],
            "Expected": [words.expected],
            "Actual": [words.actual],
            **why,
            "Serve": [serve, client],
        }

    def grids(self) -> Iterator[Grid]:
        rows: dict[str, list[Cell]] = {}
        for family in FAMILIES:
            if failed := [r in self.finding_of for r in self._tried if r.case.family == family]:
                counts = len(failed), failed.count(False), failed.count(True)
                rows[family] = [Cell(str(count)) for count in counts]
        yield Grid(f"The dialect {self._base.dialect}", ["Cases", "Passed", "Failed"], rows)

    def notes(self) -> Iterator[Remark]:
        if reading := self.result.failed_clean:
            text = "The client was right on the clean stream at first, but then it was not."
            yield Remark(text, describe_output(reading.outcome))
        yield from self._conduct.besides(map(_lapse, self.findings))
        yield from map(Remark, left_out_lines(self._left_out))
        if self._never_resumed:
            yield Remark(
                "The client never reconnected, so resume cases ended at their first break."
            )

    def data(self) -> dict[str, Any]:
        cases: list[dict[str, Any]] = [
            {
                "name": record.case.name,
                "family": record.case.family,
                "passed": record.status is not Status.FAILED,
                "profile": (f := self.finding_of.get(record)) and str(self.paths[f.number]),
            }
            for record in self._tried
        ]
        return {
            "dialect": self._base.dialect,
            "cases": cases,
            "unrepeated": [record.case.name for record in self.result.having(Status.UNREPEATABLE)],
            "untried": [record.case.name for record in self.result.having(Status.UNTRIED)],
            "leftOut": [{"name": name, "reason": why} for name, why in self._left_out.items()],
            "conduct": self._conduct.data(),
            "neverResumed": self._never_resumed,
        }

    def finding_data(self, finding: _Finding) -> dict[str, Any]:
        reading = finding.run.seen
        return asdict(_explain(finding)) | {
            "code": (lapse := _lapse(finding)) and lapse["code"],
            "expectedOutput": reading.whole,
            "actualOutput": reading.outcome.output,
            "exitCode": reading.outcome.exit_code,
        }
