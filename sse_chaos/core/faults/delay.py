from typing import Literal

from pydantic import Field

from sse_chaos.core.rules.plan import Plan
from sse_chaos.core.rules.rule import Draw, Resolved, Side, StreamRule
from sse_chaos.core.values import MAX_MS, Millis


class Delay(StreamRule):
    """The event is sent late, and order is kept. Delaying every event only shifts the stream."""

    example = "{fault: delay, eventType: done, delayMs: 500}"
    finds = "A race, such as a late event that lands in the next conversation."

    fault: Literal["delay"] = "delay"
    delay_ms: Millis = Field(description="The delay, counted from the event's arrival.")
    jitter_ms: Millis = Field(0, description="Varies the delay by up to this much, either way.")

    @property
    def side(self) -> Side:
        return Side.BEFORE

    def apply(self, plan: Plan, draw: Draw) -> Resolved:
        delay_ms = self.delay_ms
        if self.jitter_ms:
            delay_ms = round(delay_ms + self.jitter_ms * (2 * draw("jitter") - 1))
            delay_ms = min(max(delay_ms, 0), MAX_MS)
        if not delay_ms:
            plan.in_vain = "the delay was 0 ms"
        plan.delay_ms += delay_ms
        return {"delayMs": delay_ms, "jitterMs": None}
