"""Whether a test met its fault, what its page showed, and whether its failure counts."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import get_args

from sse_chaos.core.judges.conduct import ConductFinding
from sse_chaos.core.judges.page.symptoms import Judgement, Symptom
from sse_chaos.search.cases.rules import RulesCase
from sse_chaos.search.judges.conduct import misconduct
from sse_chaos.search.judges.page import PageJudge, PageSymptom
from sse_chaos.search.judges.wire import came_back_whole, wire_of
from sse_chaos.search.observations import Outcome, Trial, lines_of
from sse_chaos.search.result import CaseRecord, Status, Verdict
from sse_chaos.server.scopes.overlay import is_added
from sse_chaos.server.scopes.pages import Pages

_SOURCE_LINE = re.compile(
    r"([\w-]{1,100}\.(?:[cm]?[jt]sx?|py|rb|go|java|kt|cs|rs|php|feature))(?::|\", line )(\d+)"
)
_VALUES = re.compile(r"\"[^\"]*\"|'[^']*'|\[.*\]|\{.*\}|\S*\d\S*|\W")
_LIBRARY = re.compile(r"node_modules|site-packages|node:internal|[/\\]lib[/\\]python", re.I)
_FEWEST_TO_DOUBT = 2  # failures with no event delivered, before a test is taken for a happy path


def symptom_of(outcome: Outcome) -> tuple[int | None, frozenset[str]] | None:
    """The exit code and the source lines that the output names, or else its last line's words."""
    if outcome.ok:
        return None
    lines = lines_of(outcome.stdout) + lines_of(outcome.stderr)
    own = (line for line in lines if not _LIBRARY.search(line))
    places = {":".join(found) for line in own for found in _SOURCE_LINE.findall(line)}
    return outcome.exit_code, frozenset(places or _VALUES.sub(" ", "".join(lines[-1:])).split())


def missed_its_fault(case: RulesCase, trial: Trial, clean: Trial) -> Verdict | None:
    # A client that left before a break has survived it. Any other fault must have been noticeable.
    must_show = trial.outcome.ok and case.family in ("lossless", "seed")
    fired = {name for name, firing in trial.firings if not (must_show and firing.in_vain)}
    # A lossless case that fails before its last rule can act has still broken the client.
    any_will_do = not case.needs or (case.family == "lossless" and not trial.outcome.ok)
    if not case.rules or (fired if any_will_do else fired & case.needs):
        return None
    declined = [entry for _, entry in trial.log if is_added(entry) and not entry["applied"]]
    if vain := [firing.tally.why_in_vain for _, firing in trial.firings if firing.in_vain]:
        reason = vain[-1]
    elif declined:
        reason = str(declined[-1]["detail"].get("reason", "it could not be applied"))
    elif not (trial.outcome.ok or trial.cut_short):
        reason = f"the test {trial.summary} before it came to that place"
    else:
        reason = "no rule chose any request or event of this run"
    symptom = None if trial.cut_short else symptom_of(trial.outcome)
    return Verdict(Status.NEVER_HAPPENED, symptom, reason)


def lost_its_own_fault(case: RulesCase, trial: Trial, clean: Trial) -> Verdict | None:
    idle = sorted(clean.own_rules_fired - trial.own_rules_fired)
    if trial.outcome.ok or not idle or case.family not in ("breaking", "second"):
        return None
    return Verdict(Status.DISPLACED, reason=f"it kept the test's own {idle[0]!r} from firing")


class TestJudge:
    """The judges of one test. They learn from its runs what its page is like with no fault, and
    whether the test tolerates errors. If it does not, it has to fail when the answer is lost."""

    __test__ = False

    def __init__(self) -> None:
        self.all = (missed_its_fault, lost_its_own_fault, self._judge_with_conduct)
        self.clean: Trial | None = None  # the latest run with no faults that passed
        self._page = PageJudge()
        self._usual_conduct: list[ConductFinding] = []
        self._tolerates: bool | None = None
        self._failed_outright: set[str] = set()  # the cases that delivered no event
        # Each failure under a lost answer: as a finding, and as it stands if it is none.
        self._either: dict[RulesCase, tuple[Verdict, Verdict]] = {}

    def learn(self, trial: Trial) -> None:
        """Takes a run with no faults that passed."""
        self.clean = trial
        self._page.learn(trial)
        self._usual_conduct += trial.conduct

    async def watch(self, case: RulesCase, pages: Pages, so_far: Callable[[], Trial]) -> None:
        """Runs beside the test, and returns if the verdict is in before the test has ended."""

        def awaits_test(found: Judgement, trial: Trial) -> bool:
            if found.symptom or trial.meddled_at:
                return False
            is_undecided = self._tolerates is None and found.told
            has_say = self._counts(case, has_page=True) or (is_undecided and not case.symptom)
            return not found.lost or has_say

        await self._page.watch(case, pages, so_far, awaits_test)

    def review(self, records: Iterable[CaseRecord[RulesCase, Trial]]) -> None:
        """Applies what has been learnt of the test to the cases that ran before it was known."""
        for record in records:
            if record.case not in self._either or not record.runs:
                continue
            counted, excused = self._either[record.case]
            counts = self._counts(record.case, has_page=excused.status is not Status.EXCUSED)
            if counts == (record.verdict == excused):
                record.verdict, record.rates = counted if counts else excused, None
                record.runs = [replace(record.runs[0], verdict=record.verdict)]

    def _counts(self, case: RulesCase, *, has_page: bool) -> bool:
        """With no page, the test is the only judge, so it counts until it has shown otherwise."""
        if case.family == "replay":
            return not case.symptom
        if has_page or self._tolerates:
            return bool(self._tolerates)
        return len(self._failed_outright) < _FEWEST_TO_DOUBT

    def _judge_with_conduct(self, case: RulesCase, trial: Trial, clean: Trial) -> Verdict | None:
        """What the user sees comes first. A lapse says more than the test's own failure does,
        unless nothing was lost: then the client misread the stream, and the lapse only follows."""
        verdict = self._judge(case, trial, clean)
        symptom = verdict.symptom if verdict else None
        misread = case.family == "lossless" and symptom is not None
        if not case.rules or misread or isinstance(symptom, PageSymptom):
            return verdict
        if lapse := misconduct(trial.conduct, self._usual_conduct):
            self._either.pop(case, None)
        return lapse or verdict

    def _judge(self, case: RulesCase, trial: Trial, clean: Trial) -> Verdict | None:
        has_say = not (trial.cut_short or (trial.meddled_at and case.rules))
        failure = None
        if has_say and not trial.outcome.ok:
            failure = Verdict(Status.FAILED, symptom_of(trial.outcome))
        if not case.rules:
            if not failure:
                self.learn(trial)
            return failure
        self._either.pop(case, None)
        if found := self._page.judge(case, trial):
            return self._with_page(case, found, failure, has_say=has_say)
        if case.symptom in get_args(Symptom):
            return Verdict(Status.UNCLEAR, reason="the finding is of a page, and none was observed")
        wire = wire_of(case, trial, clean)
        if wire is None or not wire.lost or came_back_whole(trial) or clean.own_rules_fired:
            return failure
        if not any(exchange and exchange.counts.events_out for exchange, _ in trial.faults):
            self._failed_outright |= {case.name}
            self._tolerates = self._tolerates or not failure
        excused = Verdict(Status.EXCUSED, reason="the test needs an answer that never came")
        return failure and self._one_of(case, failure, excused)

    def _with_page(
        self, case: RulesCase, found: Judgement, failure: Verdict | None, *, has_say: bool
    ) -> Verdict:
        if found.symptom:
            return Verdict(Status.FAILED, PageSymptom(found.symptom, found))
        unclear = Verdict(Status.UNCLEAR, reason=found.doubt)
        verdict = unclear if found.doubt else Verdict(Status.PASSED)
        if not found.lost:
            return failure or (Verdict(Status.PASSED) if has_say else verdict)
        # A test that looks only at the first words passes with a part of the answer too.
        if has_say and found.told and (failure or found.shows == "none"):
            self._tolerates = self._tolerates or not failure
        return self._one_of(case, failure, verdict) if failure else verdict

    def _one_of(self, case: RulesCase, failure: Verdict, excused: Verdict) -> Verdict:
        self._either[case] = failure, excused
        counts = self._counts(case, has_page=excused.status is not Status.EXCUSED)
        return failure if counts else excused
