from typing import Annotated, Literal

from pydantic import Field

from sse_chaos.core.rules.plan import InapplicableError, Plan
from sse_chaos.core.rules.rule import Draw, Resolved, StreamRule
from sse_chaos.core.values import whole

_MOST_BYTES = 64 << 20


class Duplicate(StreamRule):
    """The event is sent more than once."""

    example = "{fault: duplicate, eventType: token, everyNth: 5}"
    finds = "A handler that shows the same text twice, or runs the same action twice."

    fault: Literal["duplicate"] = "duplicate"
    copies: Annotated[int, whole(1, 10_000)] = Field(1, description="The number of extra copies.")

    effect = "repeats"

    def apply(self, plan: Plan, draw: Draw) -> Resolved:
        outgoing = plan.require_outgoing()
        size = (outgoing.copies + self.copies) * len(outgoing.record.raw)
        if size > _MOST_BYTES:
            raise InapplicableError("the copies would take more than 64 MiB")
        if not plan.stream.has_room(3 * size):  # they are copied on their way to the socket
            raise InapplicableError("there is no memory for the copies; raise --max-memory")
        outgoing.copies += self.copies
        return {"copies": self.copies}
