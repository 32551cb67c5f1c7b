"""Whether a test met its fault, and how it failed."""

import re

from sse_chaos.search.cases.rules import RulesCase
from sse_chaos.search.observations import Outcome, Trial, lines_of
from sse_chaos.search.result import Status, Verdict
from sse_chaos.server.scopes.overlay import is_added

_SOURCE_LINE = re.compile(
    r"([\w-]{1,100}\.(?:[cm]?[jt]sx?|py|rb|go|java|kt|cs|rs|php|feature))(?::|\", line )(\d+)"
)
_VALUES = re.compile(r"\"[^\"]*\"|'[^']*'|\[.*\]|\{.*\}|\S*\d\S*|\W")
_LIBRARY = re.compile(r"node_modules|site-packages|node:internal|[/\\]lib[/\\]python", re.I)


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
    elif not trial.outcome.ok:
        reason = f"the test {trial.summary} before it came to that place"
    else:
        reason = "no rule chose any request or event of this run"
    return Verdict(Status.NEVER_HAPPENED, symptom_of(trial.outcome), reason)


def lost_its_own_fault(case: RulesCase, trial: Trial, clean: Trial) -> Verdict | None:
    idle = sorted(clean.own_rules_fired - trial.own_rules_fired)
    if trial.outcome.ok or not idle or case.family not in ("breaking", "second"):
        return None
    return Verdict(Status.DISPLACED, reason=f"it kept the test's own {idle[0]!r} from firing")


def failed(case: RulesCase, trial: Trial, clean: Trial) -> Verdict | None:
    return None if trial.outcome.ok else Verdict(Status.FAILED, symptom_of(trial.outcome))


JUDGES = (missed_its_fault, lost_its_own_fault, failed)
