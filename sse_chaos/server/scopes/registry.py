"""All the scopes of one proxy: making, finding and forgetting them."""

import re
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sse_chaos.core.budget import Budget, NoRoomError, Share, Use
from sse_chaos.core.profile import Profile
from sse_chaos.core.rules.selectors import Request
from sse_chaos.server.capture.redaction import Redaction
from sse_chaos.server.errors import HttpError
from sse_chaos.server.scopes.audit import Audit
from sse_chaos.server.scopes.causes import Evidence
from sse_chaos.server.scopes.claims import Claims
from sse_chaos.server.scopes.overlay import Overlay
from sse_chaos.server.scopes.scope import Listener, Resources, Scope
from sse_chaos.server.scopes.tags import SCOPE_ID, read_tags
from sse_chaos.server.settings import Settings
from sse_chaos.server.transport.messages import Incoming

DEFAULT = "default"
_SCOPE_WEIGHT = 10 << 10
_FIXTURE_WEIGHT = 500  # for a fixture's counts in one scope


class Scopes:
    """Every scope of one proxy, by its id. The scope `default` is always there."""

    def __init__(self, settings: Settings, listener: Listener) -> None:
        self.by_id: dict[str, Scope] = {}
        self._held: dict[str, tuple[Audit, float]] = {}  # of removed scopes, with when they went
        self.claims = Claims()
        self.redaction = Redaction(settings.redact)
        self._limits = limits = settings.limits
        self.overlay: Overlay | None = None  # only during a hunt
        self.budget = Budget(limits.budget)
        self._resources = Resources(settings, self.redaction, listener, self.budget)
        self._shares = {DEFAULT: Share(self.budget, Use.ADMITTED)}  # by scope id
        self._shares[DEFAULT].resize(settings.profile.weight)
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
            if scope_id not in self._held:
                self._admit(scope_id, profile)
            return self._make(scope_id, profile)
        scope = self.get(scope_id)
        scope.set_profile(profile)
        self.claims.set(scope_id, profile.claim)
        return scope

    def with_fixtures_of(self, scope_id: str, profile: Profile) -> Profile:
        """Adds the scope's own fixtures, framings and claim, where the profile leaves them out."""
        if scope_id not in self.by_id:
            return profile
        old, start_up = self.by_id[scope_id].profile, self._start_up
        own: dict[str, Any] = {
            "fixtures": old.fixtures[: len(old.fixtures) - len(start_up.fixtures)],
            "framings": old.framings[: len(old.framings) - len(start_up.framings)],
            "claim": old.claim,
        }
        kept = {key: getattr(profile, key) or own[key] for key in own.keys() - profile.given}
        if kept.get("fixtures") and profile.memory and old.memory:
            profile.memory.resize(profile.memory.size + old.memory.size)
        return replace(profile, **kept)

    def remove_profile(self, scope: Scope) -> None:
        """Takes away its rules, fixtures and claim. The seed stays."""
        scope.remove_profile(self._with_start_up_fixtures(Profile(seed=scope.profile.seed)))
        self.claims.set(scope.id, None)

    def clear(self, scope: Scope, *, keep_profile: bool = False) -> None:
        """Like a reset, but the scope stays, and its open streams go on."""
        profile = self._start_up if scope.id == DEFAULT else self._with_start_up_fixtures(Profile())
        profile = scope.profile if keep_profile else profile
        self._hold_audit(scope)
        scope.clear(profile, self._next_audit(scope.id))
        scope.audit.unused = scope.id == DEFAULT and not keep_profile
        self.claims.set(scope.id, profile.claim)

    def reset(self, scope: Scope) -> None:
        self._hold_audit(scope)
        del self.by_id[scope.id]
        self.claims.set(scope.id, None)
        scope.close()
        if scope.id == DEFAULT:
            self._make(DEFAULT, self._start_up)
        self._release(scope.id)

    def start_over(self, overlay: Overlay | None) -> None:
        """Resets every scope. From now on each one, old or new, has the overlay's rules too."""
        if self.overlay is not None:
            self.overlay.pages.forget()
        self.overlay = overlay
        for scope_id in list(self._held):
            self.let_audit_go(scope_id)
        for scope in list(self.by_id.values()):
            scope.audit.held = False
            self.reset(scope)

    def list_refused(self, incoming: Incoming, shown: Request, error: HttpError) -> Scope:
        """Lists the request in the scope that it names, or in `default` if there is none such."""
        scope = self.by_id.get(read_tags(incoming).scope_id or DEFAULT) or self.by_id[DEFAULT]
        with suppress(HttpError):  # there is no memory for it
            scope.fail(exchange := scope.begin(shown, incoming), error)
            scope.end(exchange)
        return scope

    def audit_of(self, scope_id: str) -> Audit:
        """A held audit is there even while its scope is not."""
        return self._held[scope_id][0] if scope_id in self._held else self.get(scope_id).audit

    def let_audit_go(self, scope_id: str) -> None:
        self.audit_of(scope_id).held = False
        self._held.pop(scope_id, None)
        self._release(scope_id)

    def evidence(self, scope_id: str) -> Evidence:
        """The scope's requests, and those that may have been meant for it but went to `default`."""
        own = self.by_id[scope_id].exchanges if scope_id in self.by_id else {}
        untagged = {} if scope_id == DEFAULT else self.by_id[DEFAULT].exchanges
        return Evidence([*own.values()], [*untagged.values()], self.redaction)

    def forget_idle(self) -> None:
        since = time.monotonic() - self._limits.scope_idle
        for scope in list(self.by_id.values()):
            if scope.id != DEFAULT and not scope.open_requests and scope.used < since:
                scope.audit.held = False
                self.reset(scope)
        for scope_id, (_, went) in list(self._held.items()):
            if went < since:
                self.let_audit_go(scope_id)

    def _hold_audit(self, scope: Scope) -> None:
        if scope.audit.held:
            scope.audit.close(self.evidence(scope.id))
            self._held[scope.id] = (scope.audit, time.monotonic())

    def _next_audit(self, scope_id: str) -> Audit:
        return self._held.pop(scope_id)[0] if scope_id in self._held else Audit(self.overlay)

    def _make(self, scope_id: str, profile: Profile) -> Scope:
        audit = self._next_audit(scope_id)
        scope = self.by_id[scope_id] = Scope(
            scope_id, profile, self._resources, audit, self.overlay
        )
        audit.unused = scope_id == DEFAULT
        self.claims.set(scope_id, profile.claim)
        return scope

    def _with_start_up_fixtures(self, profile: Profile) -> Profile:
        return replace(
            profile,
            fixtures=profile.fixtures + self._start_up.fixtures,
            framings=profile.framings + self._start_up.framings,
        )

    def _admit(self, scope_id: str, profile: Profile) -> None:
        """Counts a new scope's memory, for as long as it or its held audit lasts."""
        share = Share(self.budget, Use.ADMITTED)
        size = _SCOPE_WEIGHT + _FIXTURE_WEIGHT * len(profile.fixtures)
        if not share.ask(size):
            raise NoRoomError
        self._shares[scope_id] = share

    def _release(self, scope_id: str) -> None:
        if scope_id not in self.by_id and scope_id not in self._held:
            self._shares.pop(scope_id).close()
