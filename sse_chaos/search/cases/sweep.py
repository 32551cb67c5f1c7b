"""The cases of a hunt with no profile, test by test and stream by stream."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from sse_chaos.search.cases.plan import (
    PlaceCase,
    Selection,
    lateness,
    may_bring_back,
    plan,
    second_breaks,
)
from sse_chaos.search.cases.rules import RulesCase, fewer_rules
from sse_chaos.search.cases.streams import SeenStream, comeback, learn, reaches_page
from sse_chaos.search.cases.suite import SuitePlan
from sse_chaos.search.engine import CaseSource
from sse_chaos.search.observations import TestId, Trial
from sse_chaos.search.result import CaseRecord, Result, Status
from sse_chaos.search.shrink import Shrinking

_SECOND_BREAKS_RANK = 3  # they follow the cases of this rank

_Result = Result[RulesCase, Trial]


@dataclass
class Sweep(CaseSource[RulesCase, Trial]):
    """Learns a test's streams from its clean run, and tries one fault at a time."""

    reads_findings = False

    selection: Selection
    streams: list[SeenStream] = field(default_factory=list)
    cases: list[PlaceCase] = field(default_factory=list)
    suite: SuitePlan | None = None
    slighted: list[SeenStream] = field(default_factory=list)  # unseen, so given few cases
    _records: list[CaseRecord[RulesCase, Trial]] = field(default_factory=list)
    _put_off: dict[TestId, list[SeenStream]] = field(default_factory=dict)  # they show nothing

    def parts(self, clean: Trial, result: _Result) -> Iterator[RulesCase] | None:
        if not clean.tests:
            return None
        self.suite = SuitePlan(clean.tests, self.selection.takes_stream)
        return self._tests(self.suite, result)

    def _tests(self, suite: SuitePlan, result: _Result) -> Iterator[RulesCase]:
        yield from map(RulesCase.without_faults, suite.tests())
        yield from map(RulesCase.without_faults, [*self._put_off])
        result.missed = suite.missed

    def batches(self, clean: Trial, result: _Result) -> Iterator[list[PlaceCase]]:
        if clean.test in self._put_off:
            yield from self._batches(self._put_off.pop(clean.test), clean, result, shown=False)
            return
        streams, routes = learn(clean), {stream.sort.route for stream in self.streams}
        if self.suite and clean.test:
            streams = [each for each in streams if self.suite.is_for(clean.test, each.sort)]
            streams = [replace(each, namesake=each.sort.route in routes) for each in streams]
            self.suite.hunted += (each.sort for each in streams)
        self.streams += streams
        hidden = [each for each in streams if not reaches_page(each, clean)]
        yield from self._batches([s for s in streams if s not in hidden], clean, result, shown=True)
        if hidden and clean.test and self.suite and self.suite.has_more:
            self._put_off[clean.test] = hidden
        else:
            yield from self._batches(hidden, clean, result, shown=False)

    def _batches(
        self, streams: list[SeenStream], clean: Trial, result: _Result, *, shown: bool
    ) -> Iterator[list[PlaceCase]]:
        cases = plan(streams, self.selection, shown=shown, has_page=bool(clean.pages))
        self.cases += cases
        if not shown and not self.selection.is_thorough:
            self.slighted += dict.fromkeys(case.stream for case in cases)
        self._records += map(result.plan, cases)
        likely = [case for case in cases if case.rank <= _SECOND_BREAKS_RANK] or cases
        batch, rest = likely, cases[len(likely) :]
        while batch:
            yield batch
            firsts = batch if shown or self.selection.is_thorough else []
            batch, rest = [*self._second_breaks(firsts, clean, result), *rest], []

    def _second_breaks(
        self, tried: list[PlaceCase], clean: Trial, result: _Result
    ) -> Iterator[PlaceCase]:
        """Each stream gets them after the first break that brought the client back."""
        struck = {case.stream for case in self.cases if case.first_break}
        for first in filter(may_bring_back, tried):
            record = result.plan(first)
            passed = record.status is Status.PASSED and first.stream not in struck
            if passed and (again := comeback(record.smallest.seen, clean)):
                struck.add(first.stream)
                self.cases += (seconds := second_breaks(first, again, self.selection))
                yield from seconds

    async def shrink(self, shrinking: Shrinking[RulesCase, Trial]) -> RulesCase:
        case = shrinking.best.case
        if case.family != "lossless":
            return case
        beside = (record for record in self._records if record.case.suite == case.suite)
        passed = [record.case.rules for record in beside if record.status is Status.PASSED]

        async def as_lateness(split: RulesCase) -> RulesCase | None:
            """A split also holds its record up, and that may be all that matters."""
            if (late := lateness(split)) is None or late.rules in passed:
                return None
            passed.append(late.rules)
            return late if await shrinking.fails(late) else None

        # It mostly does at the stream's end, which one run shows.
        if late := await as_lateness(case):
            return late
        fewest = await fewer_rules(shrinking)
        return await as_lateness(fewest) or fewest
