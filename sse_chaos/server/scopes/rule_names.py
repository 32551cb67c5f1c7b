"""The names that a scope's rules and triggers have had, for the `rule` filter."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from sse_chaos.core.profile.trigger import TRIGGERS
from sse_chaos.core.rules.rule import Rule

_KEPT = 20_000
_LONGEST = 1000
_COMPARED = 200  # the latest names, which a misspelling is looked for among


class RuleNames:
    """Knows what a name finds, and tells a misspelt name from one that may still come."""

    def __init__(self) -> None:
        self._known: dict[str, None] = {}
        self._frozen: dict[str, set[str]] = {}  # a rule's name, and those frozen from it
        self._incomplete = False

    def add_profile(self, names: Iterable[str], own: Mapping[str, Rule]) -> None:
        """`own` are the rules that the profile itself gave, without an overlay's."""
        for name in names:
            self.add(name)
        frozen: dict[str, set[str]] = {}
        for name, rule in own.items():
            for origin in rule.frozen_from or ():
                frozen.setdefault(origin, set()).add(name)
        if sum(map(len, self._frozen.values())) > _KEPT:
            self._frozen = {}
        for origin, its_names in frozen.items():
            self._frozen.setdefault(origin, set()).update(its_names)
        # A frozen profile lacks the rules that never fired, which its test may still ask about.
        self._incomplete |= bool(frozen)

    def add(self, name: str) -> None:
        if len(self._known) < _KEPT and len(name) <= _LONGEST:
            self._known[name] = None
        else:
            self._incomplete = True

    def found_by(self, wanted: str | None) -> set[str] | None:
        """The name itself, and the rules that were frozen from it. No filter gives None."""
        return None if wanted is None else {wanted, *self._frozen.get(wanted, ())}

    def meant_by(self, wanted: str) -> str | None:
        """The name that `wanted` misspells, if it finds no rule but is close to one."""
        unnamed_triggers = [f"trigger-{fault}" for fault in TRIGGERS]
        if self._incomplete or wanted in self._known or wanted in unnamed_triggers:
            return None
        by_lower = {name[:100].lower(): name for name in [*self._known][-_COMPARED:]}
        close = get_close_matches(wanted[:100].lower(), by_lower, n=1)
        return by_lower[close[0]] if close else None
