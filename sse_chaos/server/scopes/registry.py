"""All the scopes of one proxy: making, finding and forgetting them."""

import re
import time
from dataclasses import replace

from sse_chaos.core.profile import Profile
from sse_chaos.core.rules.selectors import Request
from sse_chaos.server.capture.capture import CaptureStore
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.capture.redaction import Redaction
from sse_chaos.server.errors import HttpError
from sse_chaos.server.scopes.budget import Budget
from sse_chaos.server.scopes.claims import Claims
from sse_chaos.server.scopes.overlay import Overlay
from sse_chaos.server.scopes.scope import Listener, Resources, Scope
from sse_chaos.server.scopes.tags import SCOPE_ID
from sse_chaos.server.settings import Settings

DEFAULT = "default"


class Scopes:
    """Every scope of one proxy, by its id. The scope `default` is always there."""

    def __init__(self, settings: Settings, listener: Listener) -> None:
        self.by_id: dict[str, Scope] = {}
        self.claims = Claims()
        self.redaction = Redaction(settings.redact)
        self._limits = limits = settings.limits
        self._overlay: Overlay | None = None
        self._resources = Resources(
            settings,
            self.redaction,
            listener,
            CaptureStore(limits.kept, limits.kept_total),
            log_budget=Budget(limits.log_total),
            request_budget=Budget(limits.requests_total),
        )
        self._start_up = settings.profile
        if settings.seed is not None:
            self._start_up = replace(self._start_up, seed=settings.seed)
        # A picked seed is kept, so that a reset really does go back to the start.
        self._start_up = self._make(DEFAULT, self._start_up).profile

    def get(self, scope_id: str, status: int = 404) -> Scope:
        scope = self.by_id.get(scope_id)
        if scope is None:
            raise HttpError(
                status,
                "unknown_scope",
                f"no scope is named {scope_id[:128]!r}; PUT /__chaos/profile?scope=ID makes one,"
                " and a reset or an idle hour removes it",
            )
        scope.used = time.monotonic()
        return scope

    def put(self, scope_id: str, profile: Profile) -> Scope:
        if not re.fullmatch(SCOPE_ID, scope_id):
            message = "a scope's id is 1 to 128 letters, digits or any of . _ ~ -"
            raise HttpError(400, "bad_scope", message)
        self.claims.check(scope_id, profile.claim)
        profile = self._with_start_up_fixtures(profile)
        if scope_id not in self.by_id:
            self._check_room()
            return self._make(scope_id, profile)
        scope = self.get(scope_id)
        scope.set_profile(profile)
        self.claims.set(scope_id, profile.claim)
        return scope

    def remove_profile(self, scope: Scope) -> None:
        """Takes away its rules, fixtures and claim. The seed stays."""
        scope.remove_profile(self._with_start_up_fixtures(Profile(seed=scope.profile.seed)))
        self.claims.set(scope.id, None)

    def clear(self, scope: Scope) -> None:
        """Like a reset, but the scope stays, and its open streams go on."""
        profile = self._start_up if scope.id == DEFAULT else self._with_start_up_fixtures(Profile())
        scope.clear(profile, start_up=scope.id == DEFAULT)
        self.claims.set(scope.id, profile.claim)

    def reset(self, scope: Scope) -> None:
        del self.by_id[scope.id]
        self.claims.set(scope.id, None)
        scope.close()
        if scope.id == DEFAULT:
            self._make(DEFAULT, self._start_up)

    def start_over(self, overlay: Overlay | None) -> None:
        """Resets every scope. From now on each one, old or new, has the overlay's rules too."""
        self._overlay = overlay
        for scope in list(self.by_id.values()):
            self.reset(scope)

    def untagged(self, scope: Scope) -> list[Exchange]:
        """The requests that might have been meant for the scope, but went to `default`."""
        return [] if scope.id == DEFAULT else [*self.by_id[DEFAULT].exchanges.values()]

    def refuse_host(
        self, scope_id: str | None, method: str, authority: str, protocol: str, message: str
    ) -> None:
        """Records that forward mode refused a host. An unknown scope's record goes to `default`."""
        scope = self.by_id.get(scope_id or DEFAULT) or self.by_id[DEFAULT]
        host = authority.rpartition("@")[2]
        exchange = scope.begin(Request(method, host, host), ())
        exchange.protocol, exchange.status, exchange.error = protocol, 403, message
        exchange.close("error")
        scope.end(exchange)
        scope.audit.note_refusal(message)

    def forget_idle(self) -> None:
        since = time.monotonic() - self._limits.scope_idle
        for scope in list(self.by_id.values()):
            if scope.id != DEFAULT and not scope.open_requests and scope.used < since:
                self.reset(scope)

    def _make(self, scope_id: str, profile: Profile) -> Scope:
        scope = Scope(
            scope_id, profile, self._resources, self._overlay, start_up=scope_id == DEFAULT
        )
        self.by_id[scope_id] = scope
        self.claims.set(scope_id, profile.claim)
        return scope

    def _with_start_up_fixtures(self, profile: Profile) -> Profile:
        return replace(
            profile,
            fixtures=profile.fixtures + self._start_up.fixtures,
            framings=profile.framings + self._start_up.framings,
        )

    def _check_room(self) -> None:
        if len(self.by_id) > self._limits.scopes:
            self.forget_idle()
        if len(self.by_id) > self._limits.scopes:
            raise HttpError(
                429,
                "too_many_scopes",
                f"there are already {self._limits.scopes:,} scopes; reset each one when its test"
                " ends, or raise --max-scopes",
            )
