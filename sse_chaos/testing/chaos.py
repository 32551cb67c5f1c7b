"""The value of the `chaos` fixture: a scope that can account for itself when its test ends."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from sse_chaos.client import ChaosClient, ChaosError, Json, Profile
from sse_chaos.client.encoding import profile_bytes
from sse_chaos.printable import printable
from sse_chaos.testing.repeat import repeat_lines

SHOWN_ENTRIES = 40


class Chaos(ChaosClient):
    """A scope of one test. Profiles with no seed get `default_seed`."""

    default_seed: int | None = None
    _used: dict[str, "Chaos"]  # the scopes that the test has given a profile, by id

    def inject(self, profile: Profile, *, default_seed: int | None = None) -> Json:
        seed = self.default_seed if default_seed is None else default_seed
        query = {"defaultSeed": seed, "holdAudit": True}
        answer = self._api.json("PUT", "profile", query, body=profile_bytes(profile))
        self._used.setdefault(self.scope, self)
        return answer

    def with_scope(self, scope: str) -> "Chaos":
        """Once the test gives that scope a profile, it is judged and removed with the test's."""
        token = self._api.token
        other = Chaos(self.proxy_url, scope=scope, control_url=self.control_url, token=token)
        other.default_seed, other._used = self.default_seed, self._used
        return other

    def open(self, default_seed: int) -> None:
        """Makes the scope, with no faults, so that `url` works before `inject`."""
        self.default_seed, self._used = default_seed, {}
        self.inject({})

    def close(self) -> None:
        for scope in self._used:
            with contextlib.suppress(ChaosError):  # the scope or the proxy is gone already
                self._api.call("POST", "reset", {"scope": scope, "dropAudit": True})

    def complaint(self) -> str:
        """What the proxy has against the test. It is empty if all of its faults happened."""
        try:
            messages = [chaos.audit()["message"] for chaos in self._used.values()]
        except ChaosError as error:
            return f"It is not known whether this test's faults happened: {error}"
        return "\n".join(filter(None, messages))

    def sections(self, command: list[str]) -> Iterator[tuple[str, str]]:
        """Titled sections for a failed test, which `command` runs again."""
        parts: dict[str, Callable[[], str]] = {
            "seed and log": lambda: self._seed_and_log(command),
            "frozen profile": lambda: self.frozen(redact=True) if self.log() else "",
            "inexact replays": lambda: "\n".join(
                f"{request['method']} {request['url']}: {request['inexact']}"
                for request in self.requests()
                if "inexact" in request
            ),
        }
        for title, read in parts.items():
            try:
                text = read()
            except ChaosError as error:  # the test's own failure matters more
                yield f"sse-chaos {title}", f"The report is incomplete: {error}"
                return
            if text:
                yield f"sse-chaos {title}", text

    def _seed_and_log(self, command: list[str]) -> str:
        profile, log = self.profile(), self.log()
        rules = (
            f"{r['name']} matched {r['matched']}, fired {r['fired']}" for r in profile["rules"]
        )
        lines = [f"seed: {profile['seed']}", f"rules: {printable('; '.join(rules)) or 'none'}"]
        if profile["seed"] == self.default_seed:
            lines[1:1] = repeat_lines(profile["seed"], command, sys.platform)
        if earlier := log.lost + max(len(log) - SHOWN_ENTRIES, 0):
            lines.append(f"({earlier} earlier entries)")
        return "\n".join([*lines, *map(_describe_entry, log[-SHOWN_ENTRIES:])])


def _describe_entry(entry: Json) -> str:
    detail = entry["detail"]
    line = f"{entry['seq']:>4} {entry['type']} {entry['rule']} {detail.get('url', '')}"
    if detail.get("eventType") is not None:
        line += f" #{detail.get('chunkIndex')} {detail['eventType']} {detail.get('data', '')[:60]}"
    if not entry["applied"]:
        line += f" (not applied: {detail.get('reason')})"
    return printable(line)
