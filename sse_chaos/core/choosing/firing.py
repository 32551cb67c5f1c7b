"""What a rule did: its log entry, and what a frozen profile needs to repeat it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from sse_chaos.core.choosing.history import History
from sse_chaos.core.rules.rule import Resolved, Rule


@dataclass(slots=True)
class FrozenPlace:
    """Where in its stream a trigger, a timer or a replay acted."""

    counts: tuple[int, int, int]  # the events, gap and steps of a `Moment`
    # Ordinary keys, such as `onNth` and `when`, for as long as they would give the same bytes.
    keys: dict[str, Any] | None
    partial: int = 0
    replayed: History | None = None


class Firing(NamedTuple):
    """All that is needed to repeat one applied fault deterministically."""

    rule: Rule
    resolved: Resolved
    attempt: int | None  # None for a trigger
    nth: int | None = None
    place: FrozenPlace | None = None
    order: tuple[int, ...] = ()  # among the rules that act on one event or request


class Log(NamedTuple):
    type: str
    applied: bool
    rule: str | None
    detail: dict[str, Any]
    firing: Firing | None = None
