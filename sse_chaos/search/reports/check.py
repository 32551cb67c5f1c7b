"""What `check` says of a client and of a server alike."""

from typing import Any

from sse_chaos.search.reports.report import Report
from sse_chaos.search.result import CaseRecord, CaseT, Finding, SeenT, Status


class CheckReport(Report[CaseT, SeenT]):
    @property
    def needs_page(self) -> bool:
        return bool(self.findings)

    def replay_flags(self, finding: Finding[CaseT, SeenT]) -> list[str]:
        return [*self.how.flags, "--only", finding.simplest.case.name]

    def case_data(self, record: CaseRecord[CaseT, SeenT]) -> dict[str, Any]:
        finding = self.finding_of.get(record)
        return super().case_data(record) | {
            "passed": record.status in (Status.PASSED, Status.UNREPEATABLE),
            "profile": finding and str(self.paths[finding]),
        }

    def data(self) -> dict[str, Any]:
        result = self.result
        return super().data() | {
            "cases": [self.case_data(record) for record in result.records.values() if record.runs],
            "unrepeated": [record.case.name for record in result.having(Status.UNREPEATABLE)],
            "untried": [record.case.name for record in result.having(Status.UNTRIED)],
            "leftOut": [{"name": name, "reason": why} for name, why in result.left_out.items()],
        }
