"""What a stream asks of whoever runs it. Carry them out in order."""

from typing import NamedTuple

from sse_chaos.core.choosing.firing import Log
from sse_chaos.core.values import Ending, H2Code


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
    h2_code: H2Code | None = None
    keep_upstream_ms: float = 0  # how long to go on reading the upstream afterwards


Action = Log | Write | End
