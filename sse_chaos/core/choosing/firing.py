"""What a rule did: its log entry, and what a frozen profile needs to repeat it."""

from typing import Any, NamedTuple

from sse_chaos.core.rules.rule import Resolved, Rule


class Firing(NamedTuple):
    """What it takes to make a firing happen again with no chance in it."""

    rule: Rule
    resolved: Resolved
    attempt: int | None  # None for a trigger
    nth: int | None = None
    events_before: int | None = None  # for a timer or a trigger; -1 if none had even come


class Log(NamedTuple):
    type: str
    applied: bool
    rule: str | None
    detail: dict[str, Any]
    firing: Firing | None = None
