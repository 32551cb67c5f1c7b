"""The search's loop, on a subject that is a plain function of a set of letters."""

import asyncio
from contextlib import nullcontext
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from sse_chaos.search.engine import CaseSource, Effort, Search, Subject
from sse_chaos.search.result import Case, Status, Verdict
from sse_chaos.search.shrink import shrink

QUIET = SimpleNamespace(start=lambda _: None, say=lambda _: None)


def case_of(letters, **keys):
    return Case(name="".join(letters), family="letters", causes=frozenset(letters), **keys)


@dataclass
class Letters(CaseSource):
    cases: list

    def batches(self, clean, result):
        yield self.cases

    async def shrink(self, shrinking):
        await shrink(shrinking.best.case.name, lambda kept: shrinking.fails(case_of(kept)))
        return shrinking.best.case


class Function(Subject):
    """`goes_wrong` gets a case's letters and the run's number, and gives a symptom or nothing."""

    clean = case_of("")
    judges = (lambda case, seen, clean: seen.symptom and Verdict(Status.FAILED, seen.symptom),)

    def __init__(self, goes_wrong, width):
        self.goes_wrong, self.width, self.ran = goes_wrong, width, []

    def serving(self):
        return nullcontext()

    async def run(self, case):
        self.ran.append(case.name)
        self.runs += 1
        symptom = self.goes_wrong(case.name, self.runs)
        for _ in range(20 if case.name == "s" else 1):  # this case is slow
            await asyncio.sleep(0)
        return SimpleNamespace(symptom=symptom, seconds=0, summary="")


async def search(names, goes_wrong, width=1, chances=1, **effort):
    subject = Function(goes_wrong, width)
    source = Letters([case_of(name, chances=chances) for name in names.split()])
    result = await Search(source, subject, Effort(**effort), QUIET).run()
    result.ran = subject.ran
    result.found = {f.run.case.name: [r.case.name for r in f.records] for f in result.findings}
    return result


async def test_each_case_runs_once_on_a_sound_subject():
    result = await search("a b c", lambda *_: None, width=2)
    assert (result.ran, result.exit_code) == (["", "a", "b", "c"], 0)


async def test_only_the_simplest_of_a_group_is_confirmed_and_then_the_clean_case_runs():
    result = await search("a ab ac d", lambda letters, _: "a" in letters)
    assert (result.found, result.exit_code) == ({"a": ["a", "ab", "ac"]}, 1)
    assert result.ran == ["", "a", "a", "", "ab", "ac", "d"]


async def test_a_line_of_progress_gives_the_verdict():
    lines, subject = [], Function(lambda letters, _: "a" in letters, 1)
    narrator = SimpleNamespace(start=QUIET.start, say=lines.append)
    await Search(Letters([case_of("a"), case_of("b")]), subject, Effort(), narrator).run()
    assert [line.split("verdict: ")[1] for line in lines if line[0] == "["] == ["failed", "passed"]


async def test_a_failure_waits_for_a_simpler_case_that_is_under_way():
    result = await search("sx s", lambda letters, _: "s" in letters, width=2)
    assert (result.found, result.ran.count("sx")) == ({"s": ["sx", "s"]}, 1)


@pytest.mark.parametrize(
    ("reads_findings", "order"), [(True, ["s", "s", "", "b"]), (False, ["s", "s", "b"])]
)
async def test_a_batch_waits_for_findings_only_if_its_source_reads_them(reads_findings, order):
    source, subject = Letters([]), Function(lambda letters, _: "s" in letters, 2)
    source.reads_findings = reads_findings
    source.batches = lambda *_: iter([[case_of("s")], [case_of("b")]])
    result = await Search(source, subject, Effort(), QUIET).run()
    assert subject.ran[1:] == order
    assert [finding.simplest.rates.blame_faults for finding in result.findings] == [True]


async def test_shrinking_holds_to_the_failure_that_it_set_out_from():
    def two_bugs(letters, _):
        return "a" in letters and ("doubled" if "d" in letters else "lost")

    result = await search("abcd ab", two_bugs)
    assert result.found == {"ad": ["abcd"], "a": ["ab"]}


@pytest.mark.parametrize(
    ("failing_runs", "status", "exit_code"),
    [({2}, Status.UNREPEATABLE, 0), ({2, 3}, Status.FAILED, 1), ({2, 4}, Status.FAILED, 1)],
)
async def test_a_failure_counts_once_it_has_happened_twice_in_three_runs(
    failing_runs, status, exit_code
):
    result = await search("a", lambda _, run: run in failing_runs)
    assert (len(result.having(status)), result.exit_code) == (1, exit_code)


async def test_the_whole_case_is_kept_if_the_smallest_does_not_fail_again():
    result = await search("ab", lambda _, run: run in {2, 3, 4})
    assert (result.found, result.ran[3:6]) == ({"ab": ["ab"]}, ["a", "a", "a"])


async def test_state_that_a_failure_leaves_behind_is_no_finding():
    result = await search("ab c", lambda _, run: run > 1)
    assert (result.found, result.exit_code, "c" in result.ran) == ({}, 2, False)


async def test_a_subject_that_fails_every_other_run_is_flaky():
    result = await search("a", lambda _, run: run % 2 == 0)
    assert (result.found, result.exit_code) == ({}, 2)
    assert str(result.flaky) == "fails 1 of 2 runs, and 1 of 2 with no faults"


async def test_a_case_gets_its_chances_to_fail_and_to_be_confirmed():
    result = await search("a", lambda letters, run: letters and run % 5 == 0, chances=7)
    assert (result.exit_code, result.findings[0].simplest.rates.faulty) == (1, (1, 5))


async def test_repeat_measures_the_smallest_case_and_the_clean_one():
    result = await search("ab", lambda letters, run: "a" in letters and run % 2, repeat=6)
    assert result.found == {"a": ["ab"]}
    assert result.findings[0].simplest.rates == ((3, 6), (0, 6))


async def test_fail_fast_leaves_the_rest_untried():
    result = await search("a b c", lambda letters, _: letters == "b", fail_fast=True)
    assert [record.status for record in result.records.values()] == ["passed", "failed", "untried"]


async def test_an_interrupt_keeps_the_smallest_failure_so_far():
    def interrupts(letters, run):
        if run == 5:
            task.cancel()
        return "a" in letters and run < 5

    task = asyncio.create_task(search("abcd e", interrupts))
    result = await task
    assert (result.exit_code, [*result.found.values()]) == (130, [["abcd"]])
    assert len(result.findings[0].run.case.name) <= 2
