"""What a report says of the client's conduct over all of a search's cases."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sse_chaos.core.judges.conduct import ConductFinding
from sse_chaos.printable import counted, printable
from sse_chaos.search.reports.report import Remark
from sse_chaos.search.result import CaseRecord, Status


class ConductSeen:
    """Each code's first finding, with the cases that showed the code."""

    def __init__(self, seen: Iterable[tuple[CaseRecord[Any, Any], Sequence[ConductFinding]]]):
        self._codes: dict[str, tuple[ConductFinding, dict[str, None]]] = {}
        for record, findings in seen:
            for finding in findings if record.status is not Status.UNREPEATABLE else ():
                self._codes.setdefault(finding["code"], (finding, {}))[1][record.case.name] = None

    def besides(self, reported: Iterable[ConductFinding | None]) -> Iterator[Remark]:
        """Notes the codes that no finding of the report is about."""
        known = {finding["code"] for finding in reported if finding}
        for code, (first, cases) in self._codes.items():
            if code not in known:
                what = "Conduct" if first["required"] else "Advice"
                where = f"{counted(len(cases), 'case')}, first in {next(iter(cases))}"
                yield Remark(f"{what} ({code}, in {where}): {printable(first['message'])}.")

    def data(self) -> list[dict[str, Any]]:
        return [
            {"code": code, "required": f["required"], "message": f["message"], "cases": [*cases]}
            for code, (f, cases) in self._codes.items()
        ]
