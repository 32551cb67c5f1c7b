"""A client for the control API. It uses the standard library alone and is safe across threads.

    chaos = ChaosClient(scope="checkout")
    chaos.inject({"rules": [{"fault": "drop", "onNth": 3}]})
    ...  # point the app at chaos.url
    chaos.wait_for(type="sse:drop")

Times are in seconds. Answers are the API's own JSON, with its camelCase keys.
"""

import asyncio
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Coroutine, Mapping
from pathlib import Path
from typing import Any, ParamSpec, TypeVar
from urllib.parse import quote

from sse_chaos.client.connection import DEFAULT_URL, ChaosError, Connection, Json, parse_url
from sse_chaos.printable import printable

__all__ = ["AsyncChaosClient", "ChaosClient", "ChaosError", "Json", "Page", "Profile"]

Profile = Mapping[str, Any] | str | bytes | os.PathLike[str]
P = ParamSpec("P")
T = TypeVar("T")

WAIT_S = 5.0
_SHOWN_REASONS = 10


class Page(list[Json]):
    """Log entries or requests. `lost` counts those that the proxy no longer holds."""

    def __init__(self, items: list[Json], lost: int, next: int | None = None) -> None:
        super().__init__(items)
        self.lost = lost
        self.next = next  # for the log: pass it as `after` to get only newer entries


class ChaosClient:
    """One scope of one proxy.

    `url`, `control_url` and `token` default to SSE_CHAOS_URL, SSE_CHAOS_CONTROL_URL and
    SSE_CHAOS_TOKEN. `control_url` is needed only for a proxy started with --control-port.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        scope: str = "default",
        control_url: str | None = None,
        token: str | None = None,
    ) -> None:
        if not re.fullmatch(r"[A-Za-z0-9._~-]{1,128}", scope):
            raise ChaosError(f"a scope is 1 to 128 letters, digits or ._~- and not {scope!r}")
        if not url:  # the variables describe one proxy, which need not be the one that is named
            url = os.environ.get("SSE_CHAOS_URL") or DEFAULT_URL
            control_url = control_url or os.environ.get("SSE_CHAOS_CONTROL_URL")
        self.scope = scope
        self.proxy_url = parse_url(url).geturl()
        token = token or os.environ.get("SSE_CHAOS_TOKEN", "")
        self._api = Connection(control_url or url, scope, token)
        # The proxy freezes only the profile in force, so `remove` keeps its answer for the old one.
        self._removed: str | ChaosError | None = None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.url}>"

    @property
    def url(self) -> str:
        """A base URL for the app or SDK under test: requests below it belong to this scope."""
        return f"{self.proxy_url}/__chaos/s/{self.scope}"

    @property
    def headers(self) -> dict[str, str]:
        """Puts a request to `proxy_url` in this scope."""
        return {"X-Chaos-Scope": self.scope}

    @property
    def user_agent(self) -> str:
        """Added to a browser's User-Agent, puts its requests to `proxy_url` in this scope."""
        return f"sse-chaos/{self.scope}"

    @property
    def control_url(self) -> str:
        return self._api.url

    @property
    def aio(self) -> "AsyncChaosClient":
        """The same calls for async code, where a blocking wait would stop the app under test."""
        return AsyncChaosClient(self)

    def with_scope(self, scope: str) -> "ChaosClient":
        """A client for another scope of the same proxy."""
        return ChaosClient(
            self.proxy_url, scope=scope, control_url=self.control_url, token=self._api.token
        )

    def inject(self, profile: Profile) -> Json:
        """Set the scope's profile: a dict, a file, a ready profile's name, or YAML or JSON text."""
        answer = self._api.json("PUT", "profile", body=_profile_bytes(profile))
        self._removed = None
        return answer

    def remove(self) -> None:
        """Take the profile away, with its fixtures and claim. Open streams go on.

        The log and the seed stay, and until the next `inject`, `frozen` gives what it gave before.
        """
        seed = self.profile()["seed"]
        frozen: str | ChaosError
        try:
            frozen = self.frozen()
        except ChaosError as error:
            frozen = error
        self.inject({"seed": seed})
        self._removed = frozen

    def profile(self) -> Json:
        """The scope's seed, and its rules with how often each has `matched` and `fired`."""
        return self._api.json("GET", "profile")

    def log(
        self,
        type: str | None = None,
        *,
        rule: str | None = None,
        applied: bool | None = None,
        after: int | None = None,
        count: int | None = None,
        timeout: float = 0,
    ) -> Page:
        """The log's entries. Waits up to `timeout` for `count` of them, then gives what it has."""
        query = {"type": type, "rule": rule, "applied": applied, "after": after, "count": count}
        answer = self._api.json("GET", "log", query, wait=timeout)
        return Page(answer["entries"], answer["lost"], answer["next"])

    def wait_for(
        self,
        type: str | None = None,
        *,
        rule: str | None = None,
        applied: bool | None = True,
        after: int | None = None,
        count: int = 1,
        timeout: float = WAIT_S,
    ) -> Page:
        """Like `log`, but raises if `count` entries have not come within `timeout`.

        Only applied entries count, unless `applied` is False (only the others) or None (all).
        """
        entries = self.log(
            type, rule=rule, applied=applied, after=after, count=count, timeout=timeout
        )
        if len(entries) >= count:
            return entries
        wanted = (f" of type {type}" if type else "") + (f" from rule {rule}" if rule else "")
        unapplied = self.log(type, rule=rule, applied=False, after=after) if applied else []
        raise ChaosError(
            f"waited {timeout:g} s for {count} log {'entry' if count == 1 else 'entries'}{wanted}"
            f" and got {len(entries)}.{_describe_unapplied(unapplied)}"
            f" Rules: {describe_rules(self.profile()['rules'])}",
            code="timeout",
        )

    def requests(
        self, url_pattern: str | None = None, *, method: str | None = None, open: bool | None = None
    ) -> Page:
        """The requests that the proxy has seen in this scope."""
        query = {"urlPattern": url_pattern, "method": method, "open": open}
        answer = self._api.json("GET", "requests", query)
        return Page(answer["requests"], answer["lost"])

    def request(self, id: str) -> Json:
        """One request's headers and body, with its stream's timeline."""
        return self._api.json("GET", _request_route(id))

    def upstream(self, id: str) -> bytes:
        """A stream's bytes as they came from the upstream."""
        return self._api.call("GET", f"{_request_route(id)}/upstream")

    def delivered(self, id: str) -> bytes:
        """A stream's bytes as they were sent to the client."""
        return self._api.call("GET", f"{_request_route(id)}/delivered")

    def trigger(
        self, rule: Mapping[str, Any], *, request: str | None = None, timeout: float = WAIT_S
    ) -> int:
        """Apply a close, error, stall or inject rule now; gives how many streams it reached.

        Waits up to `timeout` for a matching stream to be open. `request` is the id of the only
        request to act on.
        """
        query, body = {"request": request}, _json_bytes(rule)
        return int(self._api.json("POST", "trigger", query, body=body, wait=timeout)["streams"])

    def release(
        self,
        *,
        rule: str | None = None,
        events: int | None = None,
        request: str | None = None,
        timeout: float = WAIT_S,
    ) -> int:
        """End stalls and hangs, or let `events` through and stall again; gives how many streams.

        Waits up to `timeout` for a stream to be stalled. `request` is as for `trigger`.
        """
        query = {"rule": rule, "events": events, "request": request}
        return int(self._api.json("POST", "release", query, wait=timeout)["streams"])

    def frozen(self) -> str:
        """A YAML profile with no chance in it, which repeats what has happened so far."""
        if isinstance(self._removed, ChaosError):
            raise self._removed
        return self._removed or self._api.call("GET", "frozen").decode()

    def report(self) -> str:
        """The scope's timeline as one self-contained HTML page."""
        return self._api.call("GET", "report").decode()

    def reset(self) -> None:
        """End the scope's streams and forget it."""
        self._api.call("POST", "reset")
        self._removed = None

    def health(self) -> Json:
        return self._api.json("GET", "health")

    def scopes(self) -> list[Json]:
        return list(self._api.json("GET", "scopes")["scopes"])

    def ready_profiles(self) -> list[Json]:
        return list(self._api.json("GET", "profiles")["profiles"])

    def openapi(self) -> Json:
        return self._api.json("GET", "openapi.json")


class AsyncChaosClient:
    """A ChaosClient's calls, each run in a thread so that the event loop goes on."""

    def __init__(self, client: ChaosClient) -> None:
        self.inject = _in_thread(client.inject)
        self.remove = _in_thread(client.remove)
        self.profile = _in_thread(client.profile)
        self.log = _in_thread(client.log)
        self.wait_for = _in_thread(client.wait_for)
        self.requests = _in_thread(client.requests)
        self.request = _in_thread(client.request)
        self.upstream = _in_thread(client.upstream)
        self.delivered = _in_thread(client.delivered)
        self.trigger = _in_thread(client.trigger)
        self.release = _in_thread(client.release)
        self.frozen = _in_thread(client.frozen)
        self.report = _in_thread(client.report)
        self.reset = _in_thread(client.reset)
        self.health = _in_thread(client.health)
        self.scopes = _in_thread(client.scopes)
        self.ready_profiles = _in_thread(client.ready_profiles)
        self.openapi = _in_thread(client.openapi)


def describe_rules(rules: list[Json]) -> str:
    counts = (f"{rule['name']} matched {rule['matched']}, fired {rule['fired']}" for rule in rules)
    return printable("; ".join(counts)) or "none"


def _describe_unapplied(entries: list[Json]) -> str:
    if not entries:
        return ""
    counts = Counter(
        entry["type"]
        + (f" from {entry['rule']}" if entry["rule"] else "")
        + (f" ({reason})" if (reason := entry["detail"].get("reason")) else "")
        for entry in entries
    )
    listed = "; ".join(f"{count} of {what}" for what, count in counts.most_common(_SHOWN_REASONS))
    return f" Not applied (to wait for these, pass applied=False): {printable(listed)}."


def _in_thread(call: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    async def threaded(*args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(call, *args, **kwargs)

    return threaded


def _request_route(id: str) -> str:
    return f"requests/{quote(str(id), safe='')}"


def _profile_bytes(profile: Profile) -> bytes:
    if isinstance(profile, bytes):
        return profile
    if isinstance(profile, str):
        if re.fullmatch(r"[\w-]+", profile):
            return _json_bytes({"extends": profile})
        if "\n" in profile or ": " in profile or not profile.endswith((".yaml", ".yml", ".json")):
            return profile.encode()
    elif not isinstance(profile, os.PathLike):
        return _json_bytes(profile)
    try:
        return Path(profile).read_bytes()
    except OSError as error:
        raise ChaosError(f"cannot read the profile {profile}: {error.strerror}") from None


def _json_bytes(value: Mapping[str, Any]) -> bytes:
    try:
        document = dict(value) if isinstance(value, Mapping) else value
        return json.dumps(document, ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        raise ChaosError(f"a profile or rule should hold only JSON values: {error}") from None
