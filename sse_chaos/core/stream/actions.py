"""What a stream asks of whoever runs it. Carry them out in order."""

from typing import Any, NamedTuple

from sse_chaos.core.rules.rule import Resolved, Rule
from sse_chaos.core.values import Ending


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


class Span(NamedTuple):
    """Where a run of written bytes came from."""

    length: int
    origin: int | str  # an offset in the upstream's bytes, or the rule that made them
    verbatim: bool  # the upstream's bytes from there on; if not, made from the record there


class Write(NamedTuple):
    """One HTTP chunk."""

    data: bytes
    spans: list[Span]


class End(NamedTuple):
    how: Ending
    settle_ms: float
    by_fault: bool


Action = Log | Write | End
