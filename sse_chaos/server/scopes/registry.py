"""All the scopes of one proxy: making, finding and forgetting them."""

import json
import re
import time
from dataclasses import replace
from urllib.parse import unquote_to_bytes

from sse_chaos.core.profile import Profile
from sse_chaos.core.rules.selectors import Request
from sse_chaos.server.capture.capture import CaptureStore
from sse_chaos.server.errors import HttpError
from sse_chaos.server.scopes.overlay import Overlay
from sse_chaos.server.scopes.scope import Listener, Scope
from sse_chaos.server.scopes.tags import SCOPE_ID
from sse_chaos.server.settings import Settings

DEFAULT = "default"


class Claim:
    """Spelled once, since every untagged request is searched for every claim."""

    def __init__(self, text: str) -> None:
        self.text = text
        escaped = (json.dumps(text, ensure_ascii=only)[1:-1] for only in (True, False))
        self.spellings = {spelling.encode() for spelling in (text, *escaped)}


class Scopes:
    def __init__(self, settings: Settings, listener: Listener) -> None:
        self.by_id: dict[str, Scope] = {}
        self.claims: dict[str, Claim] = {}  # by scope id
        self._limits = settings.limits
        self._listener = listener
        self._overlay: Overlay | None = None
        self._store = CaptureStore(settings.limits.kept, settings.limits.kept_total)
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
        self._check_claim(scope_id, profile.claim)
        profile = replace(
            profile,
            fixtures=profile.fixtures + self._start_up.fixtures,
            framings=profile.framings + self._start_up.framings,
        )
        if scope_id not in self.by_id:
            self._check_room()
            return self._make(scope_id, profile)
        scope = self.get(scope_id)
        scope.set_profile(profile)
        self._set_claim(scope)
        return scope

    def reset(self, scope: Scope) -> None:
        del self.by_id[scope.id]
        self.claims.pop(scope.id, None)
        scope.close()
        if scope.id == DEFAULT:
            self._make(DEFAULT, self._start_up)

    def start_over(self, overlay: Overlay | None) -> None:
        """Resets every scope. From now on each one, old or new, has the overlay's rules too."""
        self._overlay = overlay
        for scope in list(self.by_id.values()):
            self.reset(scope)

    def claimant(self, request: Request) -> str | None:
        """The scope whose claim the request holds, plain or escaped for a URL, a form or JSON."""
        texts = {request.target.encode(errors="surrogateescape"), request.body}
        texts |= {unquote_to_bytes(text) for text in texts if b"%" in text or b"+" in text} | {
            unquote_to_bytes(text.replace(b"+", b" ")) for text in texts if b"+" in text
        }
        found = (
            scope_id
            for scope_id, claim in self.claims.items()
            for spelling in claim.spellings
            for text in texts
            if spelling in text
        )
        return next(found, None)

    def forget_idle(self) -> None:
        since = time.monotonic() - self._limits.scope_idle
        for scope in list(self.by_id.values()):
            if scope.id != DEFAULT and not scope.open_requests and scope.used < since:
                self.reset(scope)

    def _make(self, scope_id: str, profile: Profile) -> Scope:
        scope = Scope(scope_id, profile, self._limits, self._store, self._listener, self._overlay)
        self.by_id[scope_id] = scope
        self._set_claim(scope)
        return scope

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

    def _check_claim(self, scope_id: str, claim: str | None) -> None:
        if claim is None:
            return
        for other_id, other in self.claims.items():
            if other_id != scope_id and (claim in other.text or other.text in claim):
                raise HttpError(
                    409,
                    "claim_conflict",
                    f"the claim holds, or is held by, that of scope {other_id!r}; use a longer,"
                    " random text",
                )

    def _set_claim(self, scope: Scope) -> None:
        if scope.profile.claim is None:
            self.claims.pop(scope.id, None)
        else:
            self.claims[scope.id] = Claim(scope.profile.claim)
