"""What came of a hunt with a profile, in words."""

from collections.abc import Iterator
from pathlib import Path

from sse_chaos.printable import counted
from sse_chaos.search.hunt.hunt import Conclusion, Counterexample, Hunt
from sse_chaos.search.reports.words import describe_faults, describe_outcome, describe_output


def describe_hunt(
    hunt: Hunt, conclusion: Conclusion, url: str, saved: Path | None
) -> Iterator[str]:
    if hunt.unrepeatable:
        seeds = ", ".join(map(str, hunt.unrepeatable))
        yield f"Not repeatable, so not a finding: the test failed, then passed, with seed {seeds}."
    if hunt.finding is not None:
        yield from _describe_finding(hunt.finding, conclusion is Conclusion.FOUND, saved)
    elif conclusion is Conclusion.FAILS_WITHOUT_FAULTS and hunt.failed_clean is None:
        yield f"The test is flaky, and the faults cannot be blamed: it {hunt.flaky}."
    elif hunt.failed_clean is not None:
        yield from describe_output(hunt.failed_clean.outcome)
        when = "It passed earlier, so it is flaky or leaves state behind. " * bool(hunt.seeds)
        yield (
            f"The test fails without faults ({describe_outcome(hunt.failed_clean.outcome)}). {when}"
            "Make it pass first."
        )
    elif conclusion is Conclusion.NEVER_FIRED and hunt.matched:
        yield (
            f"No fault ever fired in {counted(len(hunt.seeds), 'seed')}, though rules matched."
            " Raise their probability, or check their counts and options."
        )
    elif conclusion is Conclusion.NEVER_FIRED:
        yield (
            "No fault ever fired: no rule matched anything. Check the rules' selectors, and that"
            f" the test's streams go through the proxy (SSE_CHAOS_URL was {url})."
        )
    else:
        start = (
            "Interrupted with no finding" if conclusion is Conclusion.INTERRUPTED else "No finding"
        )
        seeds, faults = counted(len(hunt.seeds), "seed"), counted(hunt.faults, "fault")
        yield f"{start} after {seeds} and {faults}."


def _describe_finding(finding: Counterexample, finished: bool, saved: Path | None) -> Iterator[str]:
    yield from describe_output(finding.trial.outcome)
    start = f"Seed {finding.seed} fails the test with {counted(finding.faults_at_first, 'fault')}."
    if finding.frozen:
        needs = "It needs" if finished else "Interrupted; the fewest so far that fail it:"
        yield f"{start} {needs} {len(finding.document['rules'])}:"
        yield from describe_faults(finding.trial.entries)
    elif finished:
        yield f"{start} Frozen, they do not, so the profile is kept whole, with that seed."
    else:
        yield f"{start} Interrupted before shrinking, so the profile is kept whole, with that seed."
    if finding.rates is not None:
        yield f"With this profile the test {finding.rates}."
    if saved is not None:
        yield f"Saved as {saved}. Inject it in the test to keep the case."
