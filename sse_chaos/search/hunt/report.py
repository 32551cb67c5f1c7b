"""The words of `hunt`: a line for each trial, and what came of them all."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from sse_chaos.printable import counted, printable
from sse_chaos.search.command import Outcome
from sse_chaos.search.hunt.hunt import Conclusion, Counterexample, Hunt
from sse_chaos.search.hunt.trial import Trial
from sse_chaos.server.scopes.log import Entry

_SHOWN_FAULTS = 20
_SHOWN_LINES = 15  # at each end of each of the test's outputs
_SHOWN_WIDTH = 300
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def describe_trial(purpose: str, trial: Trial) -> str:
    fired = f"{counted(len(trial.firings), 'fault')}, " if trial.firings or trial.matched else ""
    return f"{purpose}: {fired}{_result(trial.outcome)} in {trial.outcome.seconds:.1f} s"


def describe_hunt(
    hunt: Hunt, conclusion: Conclusion, url: str, saved: Path | None
) -> Iterator[str]:
    if hunt.unrepeatable:
        seeds = ", ".join(map(str, hunt.unrepeatable))
        yield f"Not repeatable, so not a finding: the test failed, then passed, with seed {seeds}."
    if hunt.finding is not None:
        yield from _describe_finding(hunt.finding, conclusion is Conclusion.FOUND, saved)
    elif conclusion is Conclusion.FAILS_WITHOUT_FAULTS:
        assert hunt.latest is not None
        yield from _output(hunt.latest.outcome)
        when = "It passed earlier, so it is flaky or leaves state behind. " * bool(hunt.seeds)
        yield (
            f"The test fails without faults ({_result(hunt.latest.outcome)}). {when}"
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
    yield from _output(finding.trial.outcome)
    start = f"Seed {finding.seed} fails the test with {counted(finding.faults_at_first, 'fault')}."
    if finding.frozen:
        needs = "It needs" if finished else "Interrupted; the fewest so far that fail it:"
        yield f"{start} {needs} {len(finding.document['rules'])}:"
        yield from _some(map(_describe_entry, finding.trial.entries))
    elif finished:
        yield f"{start} Frozen, they do not, so the profile is kept whole, with that seed."
    else:
        yield f"{start} Interrupted before shrinking, so the profile is kept whole, with that seed."
    if saved is not None:
        yield f"Saved as {saved}. Inject it in the test to keep the case."


def _describe_entry(entry: Entry) -> str:
    detail = entry["detail"]
    line = f"{entry['type']} {detail['url']}"
    if detail["attempt"] != 1:
        line += f", attempt {detail['attempt']}"
    if detail.get("eventType") is not None:
        line += f", chunkIndex {detail['chunkIndex']}: {detail['eventType']} {detail['data'][:60]}"
    return "  " + printable(line[:_SHOWN_WIDTH])


def _some(lines: Iterable[str]) -> Iterator[str]:
    distinct = list(dict.fromkeys(lines))
    yield from distinct[:_SHOWN_FAULTS]
    if len(distinct) > _SHOWN_FAULTS:
        yield f"  and {len(distinct) - _SHOWN_FAULTS:,} more"


def _output(outcome: Outcome) -> Iterator[str]:
    for name, data in (("stdout", outcome.stdout), ("stderr", outcome.stderr)):
        text = _COLOUR.sub("", data.decode(errors="replace")).expandtabs()
        lines = [line for line in text.splitlines() if line.strip()]
        if (hidden := len(lines) - 2 * _SHOWN_LINES) > 1:
            lines[_SHOWN_LINES:-_SHOWN_LINES] = [f"[{hidden:,} lines left out]"]
        if lines:
            yield f"The test's {name}:"
            yield from ("  | " + printable(line[:_SHOWN_WIDTH]) for line in lines)


def _result(outcome: Outcome) -> str:
    if outcome.exit_code is None:
        return "timed out"
    if outcome.exit_code < 0:
        return f"died of signal {-outcome.exit_code}"
    return "passed" if outcome.ok else f"failed with exit {outcome.exit_code}"
