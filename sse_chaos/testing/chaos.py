"""The value of the `chaos` fixture: a scope that can account for itself when its test ends."""

import contextlib
from collections.abc import Iterator

from sse_chaos.client import ChaosClient, ChaosError, Json, Profile, describe_rules
from sse_chaos.printable import printable

SHOWN_ENTRIES = 40
SHOWN_URLS = 15


class Chaos(ChaosClient):
    # The proxy's counters restart with each profile, so they are read before each is replaced.
    _rules: tuple[str, ...] = ()
    _matched = False
    _explained = False

    def inject(self, profile: Profile) -> Json:
        self._note_matches()
        answer = super().inject(profile)
        self._rules += tuple(rule["name"] for rule in answer["rules"])
        return answer

    def reset(self) -> None:
        self._note_matches()
        super().reset()

    def open(self) -> None:
        """Make the scope, with no faults, so that `url` works before `inject`."""
        super().inject({})

    def close(self) -> None:
        with contextlib.suppress(ChaosError):  # the scope or the proxy is gone already
            super().reset()

    def unmatched(self) -> str | None:
        """If the test injected rules and none matched anything, what to tell its author."""
        self._note_matches()
        if self._matched or not self._rules:
            return None
        self._explained = True
        own: list[Json] = []
        with _scope_may_be_gone():
            own = self.requests()
        return "\n".join(
            [
                f"None of this test's rules ({', '.join(dict.fromkeys(self._rules))}) matched"
                " anything, so no fault was tested.",
                "Requests in this test's scope:",
                *_describe_requests(own),
                "Latest requests with no scope tag (to tag them, use chaos.url or chaos.headers):",
                *_describe_requests(self.with_scope("default").requests()),
            ]
        )

    def sections(self) -> Iterator[tuple[str, str]]:
        """Titled sections for a failed test. It never raises: the failure matters more."""
        try:
            profile, log = self.profile(), self.log()
            lines = [f"seed: {profile['seed']}", f"rules: {describe_rules(profile['rules'])}"]
            if earlier := log.lost + max(len(log) - SHOWN_ENTRIES, 0):
                lines.append(f"({earlier} earlier entries)")
            lines += map(_describe_entry, log[-SHOWN_ENTRIES:])
            yield "sse-chaos seed and log", "\n".join(lines)
            if log:
                yield "sse-chaos frozen profile", self.frozen()
            if not self._explained and (complaint := self.unmatched()):
                yield "sse-chaos requests", complaint
        except ChaosError as error:
            yield "sse-chaos", f"The report is incomplete: {error}"

    def _note_matches(self) -> None:
        if self._rules and not self._matched:
            with _scope_may_be_gone():
                rules = self.profile()["rules"]
                self._matched = any(rule["matched"] or rule["fired"] for rule in rules)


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
