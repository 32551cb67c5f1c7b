from typing import Literal

from sse_chaos.core.rules.plan import Plan
from sse_chaos.core.rules.rule import Draw, Resolved, StreamRule


class Drop(StreamRule):
    """The record is not sent."""

    fault: Literal["drop"] = "drop"

    effect = "removes"

    def apply(self, plan: Plan, draw: Draw) -> Resolved:
        size = len(plan.require_outgoing().record.raw)
        plan.outgoing = None
        return {"bytes": size}
