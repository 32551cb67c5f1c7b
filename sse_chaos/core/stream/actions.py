"""What a stream asks of whoever runs it. Carry them out in order."""

from dataclasses import dataclass, field
from typing import Self

from sse_chaos.core.choosing.firing import Firing, Log
from sse_chaos.core.rules.plan import CloseFrame, Finish
from sse_chaos.core.values import Ending, H2Code

# In seconds. What follows this closely, such as an upstream's end after its last event, is taken
# to have come at the same time.
AT_ONCE = 0.1


# Where a run of written bytes came from: its length, its origin, and whether it is verbatim. The
# origin is the rule that made the bytes, or an offset in the upstream's. Verbatim bytes are the
# upstream's own from there on, and the others were made from the record there.
Span = tuple[int, int | str, bool]


@dataclass(slots=True)
class Write:
    """One HTTP chunk."""

    data: bytes
    spans: list[Span]

    def first_bytes(self, size: int) -> "Write":
        spans: list[Span] = []
        room = size
        for length, origin, verbatim in self.spans:
            if room > 0:
                spans.append((min(length, room), origin, verbatim))
            room -= length
        return Write(self.data[:size], spans)


@dataclass(frozen=True, slots=True)
class End:
    """How an answer ends."""

    how: Ending
    settle_ms: float
    by_fault: bool
    h2_code: H2Code | None = None
    keep_upstream_ms: float = 0  # how long to go on reading the upstream afterwards
    # The fault that changed nothing but this ending. It is in vain unless the client sees that.
    firing: Firing | None = field(default=None, compare=False)
    may_be_last: bool = field(default=False, compare=False)  # as in a `Finish`
    close_frame: CloseFrame = field(default_factory=CloseFrame)

    @classmethod
    def of_fault(cls, finish: Finish, usual_settle_ms: float, firing: Firing | None) -> Self:
        settle_ms = usual_settle_ms if finish.settle_ms is None else finish.settle_ms
        options = (finish.h2_code, finish.keep_upstream_ms, firing, finish.may_be_last)
        return cls(finish.how, settle_ms, True, *options, finish.close_frame)


CLEAN = End("clean", 0, by_fault=False)

Action = Log | Write | End
