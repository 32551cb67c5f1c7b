from typing import Literal

from pydantic import Field

from sse_chaos.core.rules.plan import Plan
from sse_chaos.core.rules.rule import Draw, Resolved, Side, StreamRule
from sse_chaos.core.values import MAX_MS, Millis


class Delay(StreamRule):
    """The record is sent some time after it arrived. Order is kept, and delays do not pile up."""

    fault: Literal["delay"] = "delay"
    delay_ms: Millis = Field(description="Counted from the record's arrival.")
    jitter_ms: Millis = Field(0, description="Up to this much more or less.")

    @property
    def side(self) -> Side:
        return Side.BEFORE

    def apply(self, plan: Plan, draw: Draw) -> Resolved:
        delay_ms = self.delay_ms
        if self.jitter_ms:
            delay_ms = round(delay_ms + self.jitter_ms * (2 * draw("jitter") - 1))
            delay_ms = min(max(delay_ms, 0), MAX_MS)
        plan.delay_ms += delay_ms
        return {"delayMs": delay_ms, "jitterMs": None}
