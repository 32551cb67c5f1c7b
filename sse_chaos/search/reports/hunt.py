"""What came of a hunt with no profile, arranged once for the terminal, the page and the files."""

import json
import pprint
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from sse_chaos.core.profile import Profile
from sse_chaos.core.profile.frozen import freeze, to_yaml
from sse_chaos.printable import counted, printable
from sse_chaos.search.cases.plan import FAMILIES, FAULTS, Case
from sse_chaos.search.hunt.sweep import FailureGroup, Status, Sweep
from sse_chaos.search.reports.words import describe_outcome, describe_output

_LISTED_CASES = 8
_MARKS = {
    Status.PASSED: "ok",
    Status.FAILED: "fail",
    Status.UNREPEATABLE: "once",
    Status.NEVER_HAPPENED: "miss",
    Status.DISPLACED: "own",
    Status.UNTRIED: "-",
}
_REMARKS = {
    Status.UNREPEATABLE: "Not repeatable, so not a finding (--repeat N measures a race)",
    Status.NEVER_HAPPENED: "The fault never happened, so nothing was tested",
    Status.DISPLACED: "The test failed, but its own fault did not happen, so there is no verdict",
}


class Cell(NamedTuple):
    mark: str
    status: Status
    case: Case
    finding: FailureGroup | None


class Grid(NamedTuple):
    """A table of place against fault. A cell is None where the fault does not suit the place."""

    title: str
    faults: list[str]
    rows: list[tuple[str, list[Cell | None]]]


class Remark(NamedTuple):
    text: str
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Summary:
    """A sweep's tables, findings and remarks. Text from the streams and the test is printable."""

    sweep: Sweep
    findings: list[FailureGroup]
    served: Profile  # the fixtures and framings that every run had
    command: Sequence[str]
    folder: Path

    def finding_of(self, case: Case) -> FailureGroup | None:
        return next((finding for finding in self.findings if case in finding.cases), None)

    def grids(self) -> Iterator[Grid]:
        for stream in self.sweep.streams:
            for family, heading in FAMILIES.items():
                cases = [c for c in self.sweep.results if (c.stream, c.family) == (stream, family)]
                if not cases:
                    continue
                if first := cases[0].first_break:
                    heading += f", after {first.name}"
                cells = {(case.place, case.fault): self._cell(case) for case in cases}
                faults = [name for name in FAULTS if any(case.fault == name for case in cases)]
                places = sorted({case.place for case in cases}, key=lambda place: place.position)
                rows = [(p.name, [cells.get((p, fault)) for fault in faults]) for p in places]
                yield Grid(f"{stream.title}: {heading}", faults, rows)

    def _cell(self, case: Case) -> Cell:
        status, finding = self.sweep.results[case].status, self.finding_of(case)
        return Cell(f"#{finding.number}" if finding else _MARKS[status], status, case, finding)

    def headline(self, finding: FailureGroup) -> str:
        verb = "times out" if finding.evidence.trial.outcome.hung else "fails"
        return f"The test {verb} when {finding.case.story} ({finding.case.stream.title})."

    def facts(self, finding: FailureGroup) -> Iterator[str]:
        rates = finding.evidence.rates
        if rates is None:
            yield "Seen once: the hunt was interrupted before it could be run again."
        elif self.sweep.options.repeat > 1 or rates.faulty.failed < rates.faulty.runs:
            yield f"It {rates}."
        if any(rule.get("multiline") for rule in finding.evidence.rules):
            yield "JSON data came on several lines, so any client that parses it should cope."
        elif finding.case.family == "lossless":
            yield "Nothing was lost or changed on the way, so any client should cope."
        if others := [case.name for case in finding.cases if case is not finding.case]:
            yield f"It fails alike in {counted(len(others), 'more case')}: {_listed(others)}."

    def path_of(self, finding: FailureGroup) -> Path:
        words = re.findall(r"[a-z0-9]+", finding.case.name.lower())
        return self.folder / f"{finding.number}-{'-'.join(words)[:80]}.yaml"

    def rules_of(self, finding: FailureGroup) -> list[dict[str, Any]]:
        return [{k: v for k, v in rule.items() if k != "name"} for rule in finding.evidence.rules]

    def profile_of(self, finding: FailureGroup) -> str:
        document = freeze((), self.served, 1) | {"rules": self.rules_of(finding)}
        return f"# Found by sse-chaos hunt. {self.headline(finding)}\n{to_yaml(document)}"

    def test_lines(self, finding: FailureGroup) -> list[str]:
        """The call that keeps the finding as a test, for the runner that the command names."""
        rules = self.rules_of(finding)
        runner = " ".join(self.command).lower()
        if re.search(r"pytest|\.py\b", runner):
            spelled = (pprint.pformat(rule, width=1 << 20, sort_dicts=False) for rule in rules)
            return ['chaos.inject({"rules": [', *(f"    {rule}," for rule in spelled), "]})"]
        call = (
            "cy.injectChaos"
            if "cypress" in runner
            else "await browser.injectChaos"
            if "wdio" in runner
            else "await chaos.inject"
        )
        return [f"{call}({{ rules: [", *(f"  {_javascript(rule)}," for rule in rules), "] });"]

    def remarks(self) -> Iterator[Remark]:
        sweep = self.sweep
        if sweep.failed_clean is not None:
            outcome = sweep.failed_clean.outcome
            when = "It passed earlier, so it is flaky or leaves state behind. " * bool(sweep.clean)
            text = f"The test fails without faults ({describe_outcome(outcome)}). {when}"
            yield Remark(text + "Make it pass first.", list(describe_output(outcome)))
        elif sweep.clean is not None and not sweep.results:
            yield self._why_no_plan()
        if sweep.flaky is not None:
            yield Remark(f"The test is flaky: with no faults it failed {sweep.flaky.clean} runs.")
        if sweep.fails_every_break:
            yield Remark(
                "The test failed under every fault that costs part of the answer. Either the app"
                " mishandles them all, or the test asserts the wrong thing: no client can show what"
                ' never came. Assert "the whole answer shows, or an error does", or use --only'
                " lossless."
            )
        for status, text in _REMARKS.items():
            if cases := sweep.having(status):
                details = [
                    f"{case.name}: {printable(sweep.results[case].reason)}" for case in cases
                ]
                if evidence := sweep.results[cases[0]].evidence:
                    details += describe_output(evidence.trial.outcome)
                yield Remark(f'{text}: {counted(len(cases), "case")}, "{_MARKS[status]}".', details)
        if cases := sweep.having(Status.UNTRIED):
            left = f'{counted(len(cases), "case")}, "-": {_listed([case.name for case in cases])}'
            yield Remark(f"Untried, since {sweep.stopped}: {left}.")
        if sweep.expects_second_breaks and not any(case.first_break for case in sweep.results):
            why = sweep.stopped or "the client did not come back in any run that passed"
            yield Remark(f"No second break was tried, since {why}.")
        if sweep.one_job_because is not None:
            yield Remark(f"The hunt used one job: {sweep.one_job_because}.")

    def _why_no_plan(self) -> Remark:
        sweep = self.sweep
        assert sweep.clean is not None
        if sweep.streams:
            titles = [stream.title for stream in sweep.streams]
            return Remark("--only and --skip leave nothing to try. The test's streams:", titles)
        seen = (request.exchange for request in sweep.clean.requests)
        lines = dict.fromkeys(
            printable(f"{e.request.method} {e.request.path}: {e.status} {e.content_type or ''}")
            for e in seen
        )
        if lines:
            return Remark(
                "The test opened no stream through the proxy. If one of these requests is its"
                " stream, name it under `framings` in a --profile that has no rules:",
                list(lines)[-_LISTED_CASES:],
            )
        url = sweep.jobs.all[0].proxy.url
        return Remark(
            "No request of the test came through the proxy. Take the base URL from SSE_CHAOS_URL,"
            f" which was {url}."
        )

    def total(self) -> str:
        sweep = self.sweep
        found = counted(len(self.findings), "finding") if self.findings else "No finding"
        passed = f"{len(sweep.having(Status.PASSED))} of {counted(len(sweep.results), 'case')}"
        return (
            f"{found}: {passed} passed ({counted(sweep.jobs.runs, 'run')}, {sweep.seconds:.0f} s)."
        )


def _listed(names: list[str]) -> str:
    more = len(names) - _LISTED_CASES
    return "; ".join(names[:_LISTED_CASES]) + (f"; and {more:,} more" if more > 0 else "")


def _javascript(value: Any) -> str:
    if isinstance(value, dict):
        keys = (key if key.isidentifier() else json.dumps(key) for key in value)
        pairs = (
            f"{key}: {_javascript(item)}" for key, item in zip(keys, value.values(), strict=True)
        )
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_javascript, value))}]"
    return json.dumps(value)
