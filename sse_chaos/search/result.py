"""What a search knows: its cases, the verdict on each, and the findings that those add up to."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

from sse_chaos.core.judges.conduct import ConductFinding
from sse_chaos.printable import printable
from sse_chaos.search.rates import Rates


@dataclass(frozen=True, eq=False, kw_only=True)
class Case:
    """One thing to try. A subclass adds what its subject needs to run it."""

    name: str
    family: str
    about: str = ""  # for a list of the cases
    suite: str = ""  # with the name, it tells the case from all others
    causes: frozenset[str] = frozenset()  # what in it could trip a subject
    chances: int = 1  # the runs that it gets to fail in
    asked_for: bool = True  # false if it only prepares for other cases


class UnfitError(Exception):
    """A case cannot be made for this subject. The message goes on from "left out, as"."""


def require(condition: object, why: str) -> None:
    if not condition:
        raise UnfitError(why)


class Observation(Protocol):
    """What a subject did in one run."""

    @property
    def seconds(self) -> float: ...

    @property
    def summary(self) -> str:
        """A few words for the log, such as "timed out"."""

    @property
    def conduct(self) -> Sequence[ConductFinding]: ...


CaseT = TypeVar("CaseT", bound=Case)
SeenT = TypeVar("SeenT", bound=Observation)


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNREPEATABLE = "unrepeatable"
    NEVER_HAPPENED = "never-happened"
    DISPLACED = "displaced"  # the fault kept one of the test's own from happening
    EXCUSED = "excused"  # the test failed, as it has to when the answer is lost
    UNCLEAR = "unclear"  # it cannot be told whether the page was right
    UNTRIED = "untried"


class Verdict(NamedTuple):
    """A judge's word on one run."""

    status: Status
    symptom: Hashable = None  # how the subject went wrong, if it did; like failures have equal ones
    reason: str = ""  # for a status that is neither a pass nor a failure
    advice: bool = False  # a failure that is reported, but does not fail the search


@dataclass(frozen=True)
class Run(Generic[CaseT, SeenT]):
    case: CaseT
    seen: SeenT
    verdict: Verdict

    @property
    def failed(self) -> bool:
        return self.verdict.status is Status.FAILED

    @property
    def causes(self) -> frozenset[Hashable]:
        """A failure that has all of another's causes is put down to that one."""
        return self.case.causes | {self.verdict.symptom}

    @property
    def signature(self) -> str:
        """Names the failure in a way that lasts from one search to the next. A symptom that is a
        tuple holds source lines, which do not."""
        symptom = self.verdict.symptom
        name = "fails" if symptom is None or isinstance(symptom, tuple) else str(symptom)
        return printable("; ".join([*sorted(self.case.causes), name]))


@dataclass(eq=False)
class CaseRecord(Generic[CaseT, SeenT]):
    """What has come of one planned case."""

    case: CaseT
    number: int  # its place in the plan
    verdict: Verdict = field(default=Verdict(Status.UNTRIED))
    runs: list[Run[CaseT, SeenT]] = field(default_factory=list)  # its own, then ever smaller ones
    rates: Rates | None = None  # set once its failure is confirmed
    seconds: float = 0

    @property
    def status(self) -> Status:
        return self.verdict.status

    @property
    def smallest(self) -> Run[CaseT, SeenT]:
        return self.runs[-1]

    def may_explain(self, other: Self) -> bool:
        """True if, should both fail alike, this one would stand for the other."""
        own, others = self.case.causes, other.case.causes
        return own < others or (own == others and self.number < other.number)


@dataclass(frozen=True, eq=False)
class Finding(Generic[CaseT, SeenT]):
    """The failures that have one likely cause."""

    number: int
    simplest: CaseRecord[CaseT, SeenT]  # it stands for them all
    records: list[CaseRecord[CaseT, SeenT]]
    is_known: bool = False  # the user has accepted it

    @property
    def run(self) -> Run[CaseT, SeenT]:
        return self.simplest.smallest

    @property
    def is_advice(self) -> bool:
        return self.run.verdict.advice

    @property
    def counts(self) -> bool:
        """Whether it fails the search."""
        return not (self.is_advice or self.is_known)


@dataclass
class Result(Generic[CaseT, SeenT]):
    """It is whole at every moment, so a search that is cut short can still be reported."""

    records: dict[tuple[str, str], CaseRecord[CaseT, SeenT]] = field(default_factory=dict)
    clean: SeenT | None = None  # the first run that passed with no faults
    failed_clean: SeenT | None = None  # the run that ended the search by failing with none
    flaky: Rates | None = None  # the latest that had some failures with no faults
    known: Collection[str] = ()  # the signatures of accepted findings
    failed_parts: list[SeenT] = field(default_factory=list)  # their runs with no faults
    left_out: dict[str, str] = field(default_factory=dict)  # why, by the case's name
    missed: list[str] = field(default_factory=list)  # what should have been searched, and was not
    stopped: str | None = None  # why some cases may be untried
    one_job_because: str | None = None
    interrupted: bool = False
    runs: int = 0
    jobs: int = 1
    seconds: float = 0

    def plan(self, case: CaseT) -> CaseRecord[CaseT, SeenT]:
        """The case's record, which is new unless a case of that name has one already."""
        return self.records.setdefault((case.suite, case.name), CaseRecord(case, len(self.records)))

    def having(self, *statuses: Status) -> list[CaseRecord[CaseT, SeenT]]:
        return [record for record in self.records.values() if record.status in statuses]

    def groups(self) -> dict[CaseRecord[CaseT, SeenT], list[CaseRecord[CaseT, SeenT]]]:
        """The failures in the order of the plan, under the simplest one that explains each."""
        failures = self.having(Status.FAILED)
        by_size = sorted(failures, key=lambda r: (len(r.smallest.causes), r.rates is None))
        groups: dict[CaseRecord[CaseT, SeenT], list[CaseRecord[CaseT, SeenT]]] = {}
        for failure in failures:
            simplest = next(r for r in by_size if r.smallest.causes <= failure.smallest.causes)
            groups.setdefault(simplest, []).append(failure)
        return groups

    @property
    def findings(self) -> list[Finding[CaseT, SeenT]]:
        """After an interrupt, these include failures that were not yet confirmed."""
        kept = [group for group in self.groups().items() if group[0].rates or not self.failed_clean]
        return [
            Finding(number, simplest, records, simplest.smallest.signature in self.known)
            for number, (simplest, records) in enumerate(kept, start=1)
        ]

    @property
    def exit_code(self) -> int:
        if self.interrupted:
            return 130
        if any(finding.counts for finding in self.findings):
            return 1
        judged = self.having(Status.PASSED, Status.UNREPEATABLE)
        tested = self.findings or any(record.case.asked_for for record in judged)
        return 0 if tested and not (self.failed_clean or self.flaky or self.missed) else 2
