"""A client for the control API. It uses the standard library alone and is safe across threads.

    chaos = ChaosClient(scope="checkout")
    chaos.inject({"rules": [{"fault": "drop", "onNth": 3}]})
    ...  # point the app at chaos.url
    chaos.wait_for(type="sse:drop")

Times are in seconds. Answers are the API's own JSON, with its camelCase keys.
"""

import asyncio
import os
import re
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, ParamSpec, TypeVar
from urllib.parse import quote

from sse_chaos.client.connection import DEFAULT_URL, ChaosError, Connection, Json, parse_url
from sse_chaos.client.encoding import Profile, json_bytes, profile_bytes
from sse_chaos.client.environment import proxy_variables

__all__ = [
    "AsyncChaosClient",
    "AuditError",
    "ChaosClient",
    "ChaosError",
    "ConductError",
    "Json",
    "Page",
    "Profile",
]

P = ParamSpec("P")
T = TypeVar("T")

WAIT_S = 5.0


class Page(list[Json]):
    """Log entries or requests. `lost` counts those that the proxy no longer holds."""

    def __init__(self, items: list[Json], lost: int, next: int | None = None) -> None:
        super().__init__(items)
        self.lost = lost
        self.next = next  # for the log: pass it as `after` to get only newer entries


class AuditError(ChaosError, AssertionError):
    """A fault that the test asked for did not happen. `details` are the audit's problems."""


class ConductError(ChaosError, AssertionError):
    """The client retried or resumed wrongly. `details` are the findings."""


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
    def env(self) -> dict[str, str]:
        """Variables that send an unchanged program through this scope, as its HTTP proxy."""
        if not self.health().get("forward"):
            raise ChaosError(
                "env needs a proxy in forward mode: name each host that the program calls with"
                " --intercept HOST, or with chaos_intercept where pytest starts the proxy",
                code="not_forwarding",
            )
        return proxy_variables(self.proxy_url, self.scope, self._api.token, self.ca_pem())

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

    def origin(self) -> str:
        """A base URL with a port of this scope's own, which holds even for absolute paths.

        The scope must exist. The port closes when the scope is reset.
        """
        return str(self._api.json("POST", "origin")["origin"])

    def inject(self, profile: Profile, *, default_seed: int | None = None) -> Json:
        """Set the scope's profile: a dict, a file, a ready profile's name, or YAML or JSON text.

        `default_seed` is used if the profile has no seed.
        """
        query = {"defaultSeed": default_seed}
        return self._api.json("PUT", "profile", query, body=profile_bytes(profile))

    def remove(self) -> None:
        """Take the profile away, with its fixtures and claim. Open streams go on.

        The log and the seed stay, and until the next `inject`, `frozen` gives what it gave before.
        """
        self._api.call("DELETE", "profile")

    def audit(self) -> Json:
        """`{ok, problems, message}`: whether the faults of all the scope's profiles happened."""
        return self._api.json("GET", "audit")

    def assert_applied(self) -> None:
        """Raise an AuditError, with the likely causes, if the audit has any problem."""
        if not (audit := self.audit())["ok"]:
            raise AuditError(audit["message"], code="audit_failed", details=audit["problems"])

    def conduct(self) -> Json:
        """`{ok, findings, message}`: how the client retried, resumed and closed its streams."""
        return self._api.json("GET", "conduct")

    def assert_conduct(self) -> None:
        """Raise a ConductError if any finding is `required`. Advice alone passes."""
        if not (conduct := self.conduct())["ok"]:
            raise ConductError(conduct["message"], code="misconduct", details=conduct["findings"])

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
        query = {"type": type, "rule": rule, "applied": applied, "after": after, "count": count}
        answer = self._api.json("GET", "log", query, wait=timeout)
        if len(answer["entries"]) < count:  # a proxy of another version may not say why
            why = answer.get("shortfall", "the log entries did not come")
            raise ChaosError(why, code="timeout")
        return Page(answer["entries"], answer["lost"], answer["next"])

    def requests(
        self,
        url_pattern: str | None = None,
        *,
        method: str | None = None,
        open: bool | None = None,
        both_ways: bool = False,
    ) -> Page:
        """The requests that the proxy has seen in this scope. `both_ways` adds an entry for what
        each WebSocket's client sends."""
        query = {"urlPattern": url_pattern, "method": method, "open": open, "bothWays": both_ways}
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
        query, body = {"request": request}, json_bytes(rule)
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

    def step(
        self,
        events: int = 1,
        *,
        rule: str | None = None,
        request: str | None = None,
        timeout: float = WAIT_S,
    ) -> int:
        """Let `events` through a stall, and return once they are written; gives how many streams.

        Raises if they have not come within `timeout`. `request` is as for `trigger`.
        """
        query = {"rule": rule, "events": events, "request": request}
        return int(self._api.json("POST", "step", query, wait=timeout)["streams"])

    def frozen(self, *, request: str | None = None, redact: bool = False) -> str:
        """A deterministic YAML profile that repeats what has happened so far.

        With `request`, it repeats that one stream, as the first attempt. `redact` masks secrets.
        """
        query = {"request": request, "redact": redact or None}
        return self._api.call("GET", "frozen", query).decode()

    def report(self) -> str:
        """The scope's timeline as one self-contained HTML page."""
        return self._api.call("GET", "report").decode()

    def reset(self) -> None:
        """End the scope's streams and forget it."""
        self._api.call("POST", "reset")

    def health(self) -> Json:
        return self._api.json("GET", "health")

    def ca_pem(self) -> str:
        """The certificate that a client must trust to reach the proxy over HTTPS."""
        return self._api.call("GET", "ca.pem").decode()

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
        self.origin = _in_thread(client.origin)
        self.remove = _in_thread(client.remove)
        self.audit = _in_thread(client.audit)
        self.assert_applied = _in_thread(client.assert_applied)
        self.conduct = _in_thread(client.conduct)
        self.assert_conduct = _in_thread(client.assert_conduct)
        self.profile = _in_thread(client.profile)
        self.log = _in_thread(client.log)
        self.wait_for = _in_thread(client.wait_for)
        self.requests = _in_thread(client.requests)
        self.request = _in_thread(client.request)
        self.upstream = _in_thread(client.upstream)
        self.delivered = _in_thread(client.delivered)
        self.trigger = _in_thread(client.trigger)
        self.release = _in_thread(client.release)
        self.step = _in_thread(client.step)
        self.frozen = _in_thread(client.frozen)
        self.report = _in_thread(client.report)
        self.reset = _in_thread(client.reset)
        self.health = _in_thread(client.health)
        self.ca_pem = _in_thread(client.ca_pem)
        self.scopes = _in_thread(client.scopes)
        self.ready_profiles = _in_thread(client.ready_profiles)
        self.openapi = _in_thread(client.openapi)


def _in_thread(call: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    async def threaded(*args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(call, *args, **kwargs)

    return threaded


def _request_route(id: str) -> str:
    return f"requests/{quote(str(id), safe='')}"
