"""What a report says of a client."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from sse_chaos.search.cases.catalogue import VariantCase
from sse_chaos.search.cases.variant import Reading
from sse_chaos.search.reports.check import CheckReport
from sse_chaos.search.reports.explanation import compare, explain
from sse_chaos.search.reports.report import Cell, Grid, Remark, Writeup, describe_output, lapse_of
from sse_chaos.search.result import Finding
from sse_chaos.search.subjects.client import URL_VARIABLE

_SERVED_AT = "http://127.0.0.1:8080"


@dataclass
class ClientReport(CheckReport[VariantCase, Reading]):
    _dialect: str

    @property
    def _never_resumed(self) -> bool:
        tried = (r for r in self.result.records.values() if r.runs and r.case.family == "resume")
        return max((record.runs[0].seen.requests for record in tried), default=2) < 2

    def stem(self, finding: Finding[VariantCase, Reading]) -> str:
        return finding.records[0].case.name

    def write_up(self, finding: Finding[VariantCase, Reading]) -> Writeup:
        case, reading, lapse = finding.run.case, finding.run.seen, lapse_of(finding)
        words, argv = explain(reading, lapse), self.how.argv
        requires = "Requires it." if words.required else "Does not require it."
        rows = {"Wire": [words.wire], "Expected": [words.expected], "Actual": [words.actual]}
        rows["Conduct" if lapse else "Standard"] = [f"{requires} " * (not lapse) + words.standard]
        comments = [f"{label}: {line}" for label, [line] in rows.items()]
        profile = case.variant.profile(reading.window_ms, once=case.once and reading.requests > 1)
        if any("attempt" in rule for rule in profile["rules"]):
            comments.append("Only the first request is broken: restart the proxy between runs.")
        client = self.how.shell(*(word.replace("{url}", _SERVED_AT) for word in argv))
        if not any("{url}" in word for word in argv):
            client = f"{URL_VARIABLE}={_SERVED_AT} {client}"
        serve = self.how.shell("sse-chaos", "serve", "--profile", str(self.paths[finding]))
        data = words._asdict() | {
            "expectedOutput": reading.whole,
            "actualOutput": reading.outcome.output,
            "exitCode": reading.outcome.exit_code,
        }
        return Writeup(words.summary, rows | {"Serve": [serve, client]}, data, profile, comments)

    def grids(self) -> Iterator[Grid]:
        failed = defaultdict(list)
        for record in self.result.records.values():
            if record.runs:
                failed[record.case.family].append(record in self.finding_of)
        rows = {
            family: [Cell(str(count)) for count in (len(each), each.count(False), sum(each))]
            for family, each in failed.items()
        }
        yield Grid(f"The dialect {self._dialect}", ["Cases", "Passed", "Failed"], rows)

    def notes(self) -> Iterator[Remark]:
        if reading := self.result.failed_clean:
            expected, actual = compare(reading)
            lines = [f"Expected  {expected}", f"Actual    {actual}"]
            if reading.outcome.hung and (asked := reading.requests) > 1:
                lines.append(f"It asked {asked} times; it must stop at the end, or at a 204.")
            lines += describe_output(replace(reading.outcome, stdout=b""))
            later = "The client was right on the clean stream at first, but then it was not."
            yield Remark(reading.problem or later, lines)
        if self._never_resumed:
            yield Remark(
                "The client never reconnected, so resume cases ended at their first break."
            )

    def data(self) -> dict[str, Any]:
        return super().data() | {"dialect": self._dialect, "neverResumed": self._never_resumed}
