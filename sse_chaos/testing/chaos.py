"""The value of the `chaos` fixture: a scope that can account for itself when its test ends."""

import contextlib
from collections.abc import Iterator

from sse_chaos.client import ChaosClient, ChaosError, Json, Profile
from sse_chaos.client.describe import describe_problems, describe_rules
from sse_chaos.printable import printable

NOTHING_MATCHED = "nothing_matched"  # the one problem that fails a test without `strict`
SHOWN_ENTRIES = 40
SHOWN_URLS = 15


class Chaos(ChaosClient):
    """One test's scope. Profiles with no seed get `default_seed`."""

    default_seed: int | None = None
    _rules: tuple[str, ...] = ()
    # A reset makes the proxy forget the scope, so its audit is read first and kept here.
    _audits: tuple[list[Json], ...] = ()
    _audited_rules = 0
    _explained = False

    @property
    def has_rules(self) -> bool:
        """True once the test has injected any rule."""
        return bool(self._rules)

    def inject(self, profile: Profile, *, default_seed: int | None = None) -> Json:
        seed = self.default_seed if default_seed is None else default_seed
        answer = super().inject(profile, default_seed=seed)
        self._rules += tuple(rule["name"] for rule in answer["rules"])
        return answer

    def reset(self) -> None:
        self._audits, self._audited_rules = self._audits_so_far(), len(self._rules)
        super().reset()

    def audit(self) -> Json:
        """Covers the whole test, across resets of its scope."""
        audits = self._audits_so_far()
        codes = [{problem["code"] for problem in audit} for audit in audits]
        # These two are said of a whole test, so they must hold before and after every reset.
        refuted = set()
        if not all(NOTHING_MATCHED in found for found in codes):
            refuted.add(NOTHING_MATCHED)
        if not all(found & {NOTHING_MATCHED, "no_fault"} for found in codes):
            refuted.add("no_fault")
        problems = [p for audit in audits for p in audit if p["code"] not in refuted]
        return {"ok": not problems, "problems": problems}

    def open(self) -> None:
        """Make the scope, with no faults, so that `url` works before `inject`."""
        self.inject({})

    def close(self) -> None:
        with contextlib.suppress(ChaosError):  # the scope or the proxy is gone already
            super().reset()

    def explain(self, problems: list[Json]) -> str:
        """What to tell the test's author. If nothing matched, it lists what the proxy did see."""
        self._explained = True
        causes = describe_problems([p for p in problems if p["code"] != NOTHING_MATCHED])
        if not any(problem["code"] == NOTHING_MATCHED for problem in problems):
            return f"A fault that this test asked for did not happen:\n{causes}"
        names = printable(", ".join(dict.fromkeys(self._rules)))
        own: list[Json] = []
        with _scope_may_be_gone():
            own = self.requests()
        return "\n".join(
            [
                f"None of this test's rules ({names}) matched anything, so no fault was tested.",
                *filter(None, [causes]),
                "Requests in this test's scope:",
                *_describe_requests(own),
                "Latest requests with no scope tag (to tag them, use chaos.url or chaos.headers):",
                *_describe_requests(self.with_scope("default").requests()),
            ]
        )

    def sections(self, command: str) -> Iterator[tuple[str, str]]:
        """Titled sections for a failed test. It never raises: the failure matters more.

        `command` runs the test again.
        """
        try:
            profile, log = self.profile(), self.log()
            lines = [f"seed: {profile['seed']}", f"rules: {describe_rules(profile['rules'])}"]
            if profile["seed"] == self.default_seed:
                lines.insert(1, f"repeat: SSE_CHAOS_SEED={self.default_seed} {command}")
            if earlier := log.lost + max(len(log) - SHOWN_ENTRIES, 0):
                lines.append(f"({earlier} earlier entries)")
            lines += map(_describe_entry, log[-SHOWN_ENTRIES:])
            yield "sse-chaos seed and log", "\n".join(lines)
            if log:
                yield "sse-chaos frozen profile", self.frozen(redact=True)
            if not self._explained and (problems := self.audit()["problems"]):
                yield "sse-chaos audit", self.explain(problems)
        except ChaosError as error:
            yield "sse-chaos", f"The report is incomplete: {error}"

    def _audits_so_far(self) -> tuple[list[Json], ...]:
        """One list of problems for each time between resets that had rules or problems."""
        if len(self._rules) > self._audited_rules:
            # If something else has removed the scope, its rules must not pass for applied.
            return (*self._audits, super().audit()["problems"])
        with _scope_may_be_gone():
            if problems := super().audit()["problems"]:
                return (*self._audits, problems)
        return self._audits


@contextlib.contextmanager
def _scope_may_be_gone() -> Iterator[None]:
    """A test may reset its own scope."""
    try:
        yield
    except ChaosError as error:
        if error.status != 404:
            raise


def _describe_requests(requests: list[Json]) -> list[str]:
    """One line for each of the latest URLs; streams are the last to be left out."""
    lines: dict[str, None] = {}
    for request in sorted(requests, key=lambda request: bool(request["stream"])):
        names = ", ".join(request["eventTypes"]) or "none"
        what = f"events: {names}" if request["stream"] else "not a stream"
        line = printable(f"  {request['method']} {request['url']} ({request['status']}, {what})")
        lines.pop(line, None)
        lines[line] = None
    return list(lines)[-SHOWN_URLS:] or ["  none"]


def _describe_entry(entry: Json) -> str:
    detail = entry["detail"]
    line = f"{entry['seq']:>4} {entry['type']} {entry['rule']} {detail.get('url', '')}"
    if detail.get("eventType") is not None:
        line += f" #{detail.get('chunkIndex')} {detail['eventType']} {detail.get('data', '')[:60]}"
    if not entry["applied"]:
        line += f" (not applied: {detail.get('reason')})"
    return printable(line)
