"""What a report says of a server."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sse_chaos.core.judges.server import Flaw
from sse_chaos.printable import printable
from sse_chaos.search.cases.scenes import Scene, Scenes
from sse_chaos.search.judges.server import flaw_of
from sse_chaos.search.observations import Relayed
from sse_chaos.search.reports.both_sides import both_sides
from sse_chaos.search.reports.client import left_out_lines
from sse_chaos.search.reports.report import MARKS, Cell, Grid, Remark, Report, Rows, describe_output
from sse_chaos.search.result import CaseRecord, Finding, Run, Status
from sse_chaos.search.subjects.server import CheckedServer, address_variables

_SAVED_PAUSE_MS = 2000
_CURES = {  # for the codes whose cure does not depend on the case
    "changes_text": "Ask the provider again only while no text has gone out.",
    "invents_success": "Say finished only once the provider has said so, and else send an error.",
    "mixes_streams": "Keep each call's state to itself, and share no lock or blocking read.",
    "bad_resume": "Send exactly the events after that id, or refuse the request.",
    "hides_break": "Send an error event or break the connection too, and ask in HTTP/1.1.",
    "hides_status": "Wait for the provider's head, and pass on a 429 with its Retry-After.",
    "no_heartbeat": "Send a comment or an empty line every 15 s or so.",
    "no_timeout": "Limit the wait for the provider's next event, and end with an error.",
    "unbounded_reading": "Read from the provider only as fast as the client takes it.",
    "early_retry": "Wait for as long as Retry-After says.",
    "retry_storm": "Wait longer after each failure, and give up after a few.",
    "wrong_resume": "Resume from the last event that came whole.",
    "restart_after_done": "Stop at the terminal event.",
    "retried_refusal": "Pass a refusal on, since the same request would get it again.",
    "repeated_post": "Send an idempotency key, or do not ask again once the answer has begun.",
    "left_open": "Close the provider's stream after its terminal event or error.",
}

_Finding = Finding[Scene, Relayed]


def _flaw(run: Run[Scene, Relayed]) -> Flaw:
    flaw = flaw_of(run.case, run.seen)
    assert flaw is not None
    return flaw


@dataclass
class ServerReport(Report[Scene, Relayed]):
    _source: Scenes
    _server: CheckedServer

    def __post_init__(self) -> None:
        super().__post_init__()
        server = printable(self.how.redaction.url(self._server.wanted.url))
        self.about = {"Server": server} | {key: text for key, text in self.about.items() if text}

    @property
    def needs_page(self) -> bool:
        return bool(self.findings)

    def _what(self, run: Run[Scene, Relayed]) -> str:
        return printable(self.how.redaction.text(_flaw(run).what))

    def summary(self, finding: _Finding) -> str:
        return f"When {finding.run.case.about}, the server {self._what(finding.run)}."

    def stem(self, finding: _Finding) -> str:
        return f"server-{finding.run.case.name}"

    def profile(self, finding: _Finding) -> tuple[list[str], dict[str, Any]]:
        run = finding.run
        profile = run.case.profile(self._server.stage.dialect, run.seen.number)
        if run.case.play in ("watch", "fail-beside"):  # the other plays need a silence that lasts
            timed = {"ms": _SAVED_PAUSE_MS}
            profile["rules"] = [timed | r if r["fault"] == "stall" else r for r in profile["rules"]]
        comment = "These are the provider's events. The replay adds the client and the framing."
        return [comment, f"Replay: {self.replay(finding)}"], profile

    def replay(self, finding: _Finding) -> str:
        flags = (*self.how.flags, "--only", finding.run.case.name)
        return self.how.shell(
            "sse-chaos", "check", *flags, *["--"][: len(self.how.argv)], *self.how.argv
        )

    def _cure(self, run: Run[Scene, Relayed]) -> str:
        code = _flaw(run).code
        is_own = code in ("buffers", "keeps_upstream") or (
            code == "changes_text" and run.case.family == "lossless"
        )
        return run.case.cure if is_own else _CURES[code]

    def evidence(self, finding: _Finding) -> Rows:
        flaw = _flaw(finding.run)
        return {
            "Code": [flaw.code + ", advice" * (not flaw.required)],
            "Timeline": both_sides(finding.run.seen, self.how.redaction),
            "Cure": [self._cure(finding.run)],
        }

    def _cells(self, record: CaseRecord[Scene, Relayed]) -> list[Cell]:
        if (finding := self.finding_of.get(record)) is None:
            return [Cell(MARKS[record.status], record.status), Cell()]
        flaw = _flaw(record.smallest)
        code = flaw.code + ", advice" * (not flaw.required)
        status = Status.FAILED if flaw.required else Status.UNREPEATABLE  # a warning's colour
        return [Cell(f"#{finding.number}", status), Cell(code, status)]

    def grids(self) -> Iterator[Grid]:
        if rows := {r.case.name: self._cells(r) for r in self.result.records.values()}:
            yield Grid(f"A provider of {self._server.stage.dialect.name}", ["Result", "Code"], rows)

    def notes(self) -> Iterator[Remark]:
        if (seen := self.result.failed_clean) is not None:
            outcome, stage = self._server.outcome, self._server.stage
            lines = both_sides(seen, self.how.redaction)
            if seen.calls and stage.shape is None:
                names = " and ".join(address_variables(stage.dialect.name, stage.provider.url))
                lines.append(
                    f"Is its provider's dialect {stage.dialect.name}? --dialect names another."
                    if seen.requests
                    else f"The provider was at {stage.provider.url}, which a command gets in"
                    f" {names}, and for {{url}}. --data and --header set the request."
                )
            text = printable(self.how.redaction.text(f"The server {seen.problem}."))
            yield Remark(text, lines + (describe_output(outcome) if outcome else []))
        yield from map(Remark, left_out_lines(self._source.left_out))

    def data(self) -> dict[str, Any]:
        def case_data(record: CaseRecord[Scene, Relayed]) -> dict[str, Any]:
            finding = self.finding_of.get(record)
            return {
                "name": record.case.name,
                "family": record.case.family,
                "passed": record.status in (Status.PASSED, Status.UNREPEATABLE),
                "status": record.status,
                "code": finding and _flaw(record.smallest).code,
                "timeline": both_sides(record.smallest.seen, self.how.redaction),
                "profile": finding and str(self.paths[finding.number]),
            }

        result, reasons = self.result, self._source.left_out
        return {
            "dialect": self._server.stage.dialect.name,
            "cases": [case_data(record) for record in result.records.values() if record.runs],
            "unrepeated": [record.case.name for record in result.having(Status.UNREPEATABLE)],
            "untried": [record.case.name for record in result.having(Status.UNTRIED)],
            "leftOut": [{"name": name, "reason": why} for name, why in reasons.items()],
        }

    def finding_data(self, finding: _Finding) -> dict[str, Any]:
        flaw = _flaw(finding.run)
        return {
            "code": flaw.code,
            "required": flaw.required,
            "cure": self._cure(finding.run),
            "timeline": both_sides(finding.run.seen, self.how.redaction),
        }
