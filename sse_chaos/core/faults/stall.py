from typing import Annotated, Literal

from pydantic import Field

from sse_chaos.core.faults.options import When
from sse_chaos.core.rules.plan import InapplicableError, Plan, Silence
from sse_chaos.core.rules.rule import Draw, Resolved, TriggerRule
from sse_chaos.core.values import MAX_MS, Millis, whole


class Stall(TriggerRule):
    """The stream goes silent but stays open. Stalling at every event slows a stream down."""

    example = "{fault: stall, eventType: token, onNth: 4}"
    finds = "A missing idle timeout, or a Stop button that does not cancel the request."

    fault: Literal["stall"] = "stall"
    ms: Millis | None = Field(None, description="How long it lasts. Default: until released.")
    when: When = "before"
    heartbeat_ms: Annotated[int, whole(1, MAX_MS)] | None = Field(
        None, description="Sends a comment at this interval during the stall."
    )
    hold_pings: bool | None = Field(
        None, description="On a WebSocket, pings and pongs wait too, as on a dead network."
    )

    effect = "silences"
    writes = False

    def apply(self, plan: Plan, draw: Draw) -> Resolved:
        if plan.stepping and self.ms is None:
            raise InapplicableError("a release let the event through")
        if self.ms == 0:
            plan.in_vain = "the stall lasted 0 ms"
        plan.silence = Silence(self.ms, self.heartbeat_ms, bool(self.hold_pings))
        return {"ms": self.ms, "when": self.when, "heartbeatMs": self.heartbeat_ms}
