from typing import Literal

from sse_chaos.core.rules.plan import Plan
from sse_chaos.core.rules.rule import Draw, Resolved, StreamRule


class Drop(StreamRule):
    """The event is not sent."""

    example = "{fault: drop, eventType: done}"
    finds = "A client that waits forever for a final event, or does not notice a gap."

    fault: Literal["drop"] = "drop"

    effect = "removes"

    def apply(self, plan: Plan, draw: Draw) -> Resolved:
        size = len(plan.require_outgoing().record.raw)
        plan.outgoing = None
        return {"bytes": size}
