"""What a report says of a test."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sse_chaos.core.judges.conduct import MEANINGS
from sse_chaos.core.profile.frozen import freeze
from sse_chaos.printable import counted, printable
from sse_chaos.search.cases.plan import FAMILIES, FAULTS, PlaceCase, may_bring_back
from sse_chaos.search.cases.rules import RulesCase
from sse_chaos.search.cases.saved import SavedNotes
from sse_chaos.search.cases.seeds import Seeds
from sse_chaos.search.cases.sweep import Sweep
from sse_chaos.search.engine import CaseSource
from sse_chaos.search.judges.page import PageSymptom
from sse_chaos.search.observations import Trial, name_of
from sse_chaos.search.rates import Rate
from sse_chaos.search.reports.picture import draw
from sse_chaos.search.reports.report import (
    LISTED,
    Cell,
    Grid,
    Remark,
    Report,
    Writeup,
    describe_output,
    lapse_of,
)
from sse_chaos.search.reports.snippet import snippet
from sse_chaos.search.result import CaseRecord, Finding, Status
from sse_chaos.search.subjects.tests import HuntedTest

_FEWEST_TO_DOUBT = 3  # breaking cases, before "it fails under all of them" means anything

_SYMPTOMS = {
    "silent_loss": "silently loses part of the answer",
    "stuck": "stays busy for good",
    "doubled": "shows part of the answer twice",
    "lost_work": "loses the user's work",
    "garbled": "shows text that was never sent",
    "crash": "goes blank",
    "needless_error": "reports a failure for nothing",
}

_Finding = Finding[RulesCase, Trial]


@dataclass
class HuntReport(Report[RulesCase, Trial]):
    _source: CaseSource[RulesCase, Trial]
    _test: HuntedTest
    _known: Mapping[str, Path] = field(default_factory=dict)  # by signature

    @property
    def _places(self) -> list[PlaceCase]:
        return self._source.cases if isinstance(self._source, Sweep) else []

    def stem(self, finding: _Finding) -> str:
        words = re.findall(r"[a-z0-9]+", finding.simplest.case.name.lower())
        return f"{finding.number}-{'-'.join(words)[:80]}"

    def replay_flags(self, finding: _Finding) -> list[str]:
        return ["--profile", str(self.paths[finding] or self.outputs.spared), *self.how.flags]

    def write_up(self, finding: _Finding) -> Writeup:
        case, trial, redaction = finding.run.case, finding.run.seen, self.how.redaction
        is_planned, rates = isinstance(case, PlaceCase), finding.simplest.rates
        rules = [redaction.rule(rule) for rule in case.rules]
        if is_planned:  # a seed's draws depend on the rules' names, but a plan's mean nothing
            rules = [{key: rule[key] for key in rule if key != "name"} for rule in rules]
        profile = freeze((), self._test.served, case.seed) | {"rules": rules}
        profile |= {"sameEveryAttempt": True} if case.same_every_attempt else {}
        is_seeded = any("probability" in rule or "jitterMs" in rule for rule in rules)
        code = [] if is_seeded else snippet(self.how.argv, rules, trial)
        test, output = case.test and self.masked(name_of(case.test)), describe_output(trial.outcome)
        known = [printable(str(self._known[finding.run.signature]))] if finding.is_known else []
        rows = {"Accepted": known, "Test": [test] if test else []}
        data: dict[str, Any] = {
            "symptom": None,
            "evidence": [],
            "rules": rules,
            "foundBy": test,
            "test": "\n".join(code) or None,
            "exitCode": trial.outcome.exit_code,
            "output": "\n".join(output),
        }
        who, does = "test", "times out" if trial.outcome.hung else "fails"
        name: str | None = None
        pictures = []
        if isinstance(symptom := finding.run.verdict.symptom, PageSymptom):
            name, found = symptom.name, symptom.judgement
            who, does = "page", _SYMPTOMS[name]
            if name == "silent_loss" and found.shows == "none":
                does = "silently loses the answer"
            rows["Symptom"] = [name, *map(printable, found.evidence)]
            rows["Console"] = [printable(error.partition("\n")[0][:200]) for error in found.errors]
            data |= {"symptom": name, "evidence": [*found.evidence]}
            frames = {"With no fault": found.clean, "With the fault": found.frame}
            pictures = [draw(title, frame, redaction) for title, frame in frames.items() if frame]
        elif lapse := lapse_of(finding):
            name, who, does = lapse["code"], "client", MEANINGS[lapse["code"]][0]
            rows["Conduct"] = [name, printable(lapse["message"])]
        rows["Faults"] = _describe_faults(case, trial)
        notes = SavedNotes(
            rates.faulty if rates else Rate(0, 0),
            self._test.seed,
            name,
            case.test and tuple(map(redaction.text, case.test)),
            finding.run.signature if is_planned else None,
        )
        return Writeup(
            _summary(finding, who, does),
            rows | {"Output": [] if name else output, "As a test": code},
            data,
            profile,
            notes.lines(),
            [*filter(None, pictures)],
            [(record.case.name, record.smallest.seen.timelines) for record in finding.records],
        )

    def grids(self) -> Iterator[Grid]:
        for suite in dict.fromkeys(case.suite for case in self._places):
            for family, heading in FAMILIES.items():
                cases = [c for c in self._places if (c.suite, c.family) == (suite, family)]
                if not cases:
                    continue
                if first := cases[0].first_break:
                    heading += f", after {first.name}"
                cells = {(case.place, case.fault): self._cell(case) for case in cases}
                faults = [name for name in FAULTS if any(case.fault == name for case in cases)]
                places = sorted({case.place for case in cases}, key=lambda place: place.position)
                rows = {p.name: [cells.get((p, f), Cell()) for f in faults] for p in places}
                yield Grid(f"{suite}: {heading}", faults, rows)

    def _cell(self, case: PlaceCase) -> Cell:
        record = self.result.plan(case)
        return self.cell(
            record, printable(f"{case.story}: {record.status}. {record.verdict.reason}")
        )

    def notes(self) -> Iterator[Remark]:
        result, source = self.result, self._source
        if trial := result.failed_clean:
            when = "It passed earlier, so it is flaky or leaves state behind. " * bool(result.clean)
            text = f"The test fails without faults ({trial.summary}). {when}Make it pass first."
            yield Remark(text, describe_output(trial.outcome))
        elif (
            isinstance(source, Sweep)
            and result.clean
            and not (self._places or result.missed or result.interrupted)
        ):
            yield self._why_no_plan(source, result.clean)
        elif isinstance(source, Seeds) and result.exit_code == 2 and not result.flaky:
            yield Remark(
                "No fault ever fired, though rules matched. Raise their probability, or check"
                " their counts and options."
                if source.matched
                else "No fault ever fired: no rule matched anything. Check the rules' selectors,"
                f" and that the test takes its base URL from SSE_CHAOS_URL ({self._test.url})."
            )
        yield from self._suite_notes()
        costly = (c for c in self._places if c.family == "breaking" and c.place.loses_content)
        records = [r for r in map(result.plan, costly) if r.runs and not r.smallest.seen.pages]
        statuses = [record.status for record in records]
        failures = statuses.count(Status.FAILED) + statuses.count(Status.EXCUSED)
        if failures >= _FEWEST_TO_DOUBT and Status.PASSED not in statuses:
            yield Remark(
                "The test failed under every fault that costs part of the answer. Either the app"
                " mishandles them all, or the test asserts the wrong thing: no client can show what"
                ' never came. Assert "the whole answer shows, or an error does", or use --only'
                " lossless."
            )
        if isinstance(source, Sweep) and source.slighted:
            titles = self.how.redaction.text(", ".join(each.title for each in source.slighted))
            yield Remark(
                f"No text from {titles} was seen in the test, so only a few faults were tried"
                " there. --only lossless,breaking tries them all."
            )
        if (
            isinstance(source, Sweep)
            and source.selection.takes_second_breaks
            and any(may_bring_back(c) and c.stream not in source.slighted for c in self._places)
            and not any(case.first_break for case in self._places)
        ):
            why = result.stopped or "the client did not come back in any run that passed"
            yield Remark(f"No second break was tried, since {why}.")

    def _suite_notes(self) -> Iterator[Remark]:
        result, answers, masked = self.result, self._test.answers, self.masked
        tests = result.clean.tests if result.clean else []
        if failed := [masked(name_of(test.id)) for test in tests if not test.passed]:
            text = f"{counted(len(failed), 'test')} failed without faults, and took no part:"
            yield Remark(text, failed[:LISTED])
        for trial in result.failed_parts:
            name = masked(name_of(trial.test or ()))
            text = f"{name} passed in the suite, but not alone, so it could not be hunted."
            yield Remark(text, describe_output(trial.outcome))
        if result.missed:
            text = "Not hunted, since no test that passes alone meets them:"
            yield Remark(text, [*map(printable, result.missed)])
        if not self._test.runner.hooks:
            yield Remark(
                "The command replaces PYTHONPATH, which keeps hunt out of pytest, so all of it ran"
                " each time. Export the variable instead, or add to it."
            )
        if len(tests) > 1 and self._places:
            streaming = sum(bool(test.streams) for test in tests)
            hunted = {case.test: case.suite for case in self._places}
            yield Remark(
                f"Of {len(tests):,} tests, {streaming:,} met a stream. Hunted through:",
                [masked(name_of(test)) for test in hunted if test],
            )
        if answers.played or answers.fetched > 1:
            calls = f"{counted(answers.fetched, 'call')} reached a model"
            yield Remark(f"{calls}, and {answers.played:,} got an earlier answer again.")
        seen = {finding.run.signature for finding in self.findings}
        gone = [printable(str(path)) for name, path in self._known.items() if name not in seen]
        if gone and not result.stopped:
            yield Remark("Accepted, but not found this time:", gone)

    def _why_no_plan(self, source: Sweep, clean: Trial) -> Remark:
        routes = (printable(sort.route) for test in clean.tests for sort in test.streams)
        if titles := [stream.title for stream in source.streams] or sorted({*routes}):
            return Remark("--only and --skip leave nothing to try. The test's streams:", titles)
        seen = (request.exchange for request in clean.requests)
        lines = (f"{e.request.method} {e.request.path}: {e.status} {e.content_type}" for e in seen)
        if requests := [*dict.fromkeys(map(printable, lines))]:
            return Remark(
                "The test opened no stream through the proxy. If one of these requests is its"
                " stream, name it under `framings` in a --profile that has no rules:",
                requests[-LISTED:],
            )
        return Remark(
            "No request of the test came through the proxy. Take the base URL from SSE_CHAOS_URL,"
            f" which was {self._test.url}."
        )

    def case_data(self, record: CaseRecord[RulesCase, Trial]) -> dict[str, Any]:
        case = record.case
        place, fault = (
            (case.place.name, case.fault) if isinstance(case, PlaceCase) else (None, None)
        )
        return super().case_data(record) | {
            "stream": case.suite or None,
            "place": place,
            "fault": fault,
        }


def _summary(finding: _Finding, who: str, does: str) -> str:
    first, least = finding.simplest.case, finding.run.case
    if isinstance(least, PlaceCase):
        return f"The {who} {does} when {least.story} ({least.suite})."
    if first.family == "replay":
        return f"The {who} still {does} under the faults of {printable(first.name)}."
    faults = counted(len(finding.simplest.runs[0].seen.firings), "fault")
    start = f"Seed {first.seed} fails the test with {faults}"
    if who != "test":
        start = f"The {who} {does} under seed {first.seed}, with {faults}"
    if least.family != "frozen":
        return f"{start}. They were not seen to fail it when frozen, so it is kept whole."
    at_most = "" if finding.simplest.rates else "at most "
    kinds = ", ".join(dict.fromkeys(rule["fault"] for rule in least.rules))
    return f"{start}. It needs {at_most}{len(least.rules)}: {kinds}."


def _describe_faults(case: RulesCase, trial: Trial) -> list[str]:
    lines: dict[str, None] = {}
    for _, entry in trial.faults:
        detail = entry["detail"]
        line = f"{entry['type']} {detail['url']}"
        if detail["attempt"] != 1:
            line += f", attempt {detail['attempt']}"
        if detail.get("eventType") is not None:
            line += (
                f", chunkIndex {detail['chunkIndex']}: {detail['eventType']} {detail['data'][:60]}"
            )
        lines[printable(line[:300])] = None
    shown = [*lines][:LISTED] + [f"and {len(lines) - LISTED:,} more"] * (len(lines) > LISTED)
    if case.family != "lossless":
        return shown
    if any(rule.get("multiline") for rule in case.rules):
        return [
            *shown,
            "JSON data came on several lines, so any client that parses it should cope.",
        ]
    return [*shown, "Nothing was lost or changed on the way, so any client should cope."]
