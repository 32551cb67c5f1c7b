"""What a report says of a server."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sse_chaos.core.judges.server import Flaw
from sse_chaos.search.cases.scenes import Scene
from sse_chaos.search.observations import Relayed
from sse_chaos.search.reports.both_sides import both_sides
from sse_chaos.search.reports.check import CheckReport
from sse_chaos.search.reports.report import Cell, Grid, Remark, Writeup, describe_output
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
    assert isinstance(run.verdict.symptom, Flaw)
    return run.verdict.symptom


def _code(flaw: Flaw) -> str:
    return flaw.code + ", advice" * (not flaw.required)


@dataclass
class ServerReport(CheckReport[Scene, Relayed]):
    _server: CheckedServer

    def stem(self, finding: _Finding) -> str:
        return f"server-{finding.run.case.name}"

    def write_up(self, finding: _Finding) -> Writeup:
        scene, seen, flaw = finding.run.case, finding.run.seen, _flaw(finding.run)
        is_own = flaw.code in ("buffers", "keeps_upstream") or (
            flaw.code == "changes_text" and scene.family == "lossless"
        )
        cure = scene.cure if is_own else _CURES[flaw.code]
        timeline = both_sides(seen, self.how.redaction)
        profile = scene.profile(self._server.stage.dialect, seen.number)
        if scene.play in ("watch", "fail-beside"):  # the other plays need a silence that lasts
            timed = {"ms": _SAVED_PAUSE_MS}
            profile["rules"] = [timed | r if r["fault"] == "stall" else r for r in profile["rules"]]
        return Writeup(
            f"When {scene.about}, the server {self.masked(flaw.what)}.",
            {"Code": [_code(flaw)], "Timeline": timeline, "Cure": [cure]},
            {"code": flaw.code, "required": flaw.required, "cure": cure, "timeline": timeline},
            profile,
            ["These are the provider's events. The replay adds the client and the framing."],
        )

    def _cells(self, record: CaseRecord[Scene, Relayed]) -> list[Cell]:
        if record not in self.finding_of:
            return [self.cell(record), Cell()]
        flaw = _flaw(record.smallest)
        status = Status.FAILED if flaw.required else Status.UNREPEATABLE  # a warning's colour
        return [self.cell(record)._replace(status=status), Cell(_code(flaw), status)]

    def grids(self) -> Iterator[Grid]:
        rows = {record.case.name: self._cells(record) for record in self.result.records.values()}
        yield Grid(f"A provider of {self._server.stage.dialect.name}", ["Result", "Code"], rows)

    def notes(self) -> Iterator[Remark]:
        if (seen := self.result.failed_clean) is not None:
            outcome, stage = self._server.outcome, self._server.stage
            lines = both_sides(seen, self.how.redaction)
            if seen.calls and stage.shape is None:
                names = " and ".join(address_variables(stage))
                lines.append(
                    f"Is its provider's dialect {stage.dialect.name}? --dialect names another."
                    if seen.requests
                    else f"The provider was at {stage.url}, which a command gets in"
                    f" {names}, and for {{url}}. --data and --header set the request."
                )
            lines += describe_output(outcome) if outcome else []
            yield Remark(self.masked(f"The server {seen.problem}."), lines)

    def case_data(self, record: CaseRecord[Scene, Relayed]) -> dict[str, Any]:
        return super().case_data(record) | {
            "status": record.status,
            "code": _flaw(record.smallest).code if record in self.finding_of else None,
            "timeline": both_sides(record.smallest.seen, self.how.redaction) if record.runs else [],
        }

    def data(self) -> dict[str, Any]:
        return super().data() | {"dialect": self._server.stage.dialect.name}
