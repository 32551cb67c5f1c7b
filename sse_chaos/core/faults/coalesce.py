from typing import Literal

from pydantic import Field

from sse_chaos.core.rules.plan import Gathering, Plan
from sse_chaos.core.rules.rule import Draw, Resolved, StreamRule
from sse_chaos.core.values import Count, Millis


class Coalesce(StreamRule):
    """Events are held and sent in one write. An event that is not selected sends them early."""

    example = "{fault: coalesce, eventType: token, count: 3}"
    finds = "A parser that handles only the first event of each read."

    fault: Literal["coalesce"] = "coalesce"
    count: Count | None = Field(
        None, description="How many events share a write. Default: all of them."
    )
    max_wait_ms: Millis | None = Field(None, description="The longest time that an event is held.")

    def apply(self, plan: Plan, draw: Draw) -> Resolved:
        plan.set_hold(Gathering(self.count, self.max_wait_ms))
        return {"count": self.count, "maxWaitMs": self.max_wait_ms}
