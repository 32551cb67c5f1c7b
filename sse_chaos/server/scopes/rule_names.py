"""The names that a scope's rules and triggers have had, for telling a misspelt `rule` filter."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches

from sse_chaos.core.profile.trigger import TRIGGERS
from sse_chaos.core.rules.rule import is_named

_KEPT = 20_000
_COMPARED = 200  # the latest names, which a misspelling is looked for among
FROZEN_NAME = re.compile(r".*\.[0-9]+")


class RuleNames:
    """Tells a misspelt name from one that a later profile or trigger may still bring."""

    def __init__(self) -> None:
        self._known: dict[str, None] = {}
        self._incomplete = False

    def add_profile(self, names: Iterable[str], own: Collection[str]) -> None:
        """`own` are the names that the profile itself gave, without an overlay's."""
        for name in names:
            self.add(name)
        # A frozen profile lacks the rules that never fired, which its test may still ask about.
        self._incomplete |= bool(own) and all(map(FROZEN_NAME.fullmatch, own))

    def add(self, name: str) -> None:
        if len(self._known) < _KEPT and len(name) <= 1000:
            self._known[name] = None
        else:
            self._incomplete = True

    def meant_by(self, wanted: str) -> str | None:
        """The name that `wanted` misspells, if it finds no rule but is close to one."""
        unnamed_triggers = (f"trigger-{fault}" for fault in TRIGGERS)
        names = [*unnamed_triggers, *self._known]
        if self._incomplete or any(is_named(name, wanted) for name in names):
            return None
        by_lower = {name[:100].lower(): name for name in [*self._known][-_COMPARED:]}
        close = get_close_matches(wanted[:100].lower(), by_lower, n=1)
        return by_lower[close[0]] if close else None
