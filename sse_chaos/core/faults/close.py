from typing import Literal, Self

from pydantic import Field, model_validator

from sse_chaos.core.faults.options import EndingOptions, When
from sse_chaos.core.rules.plan import Plan
from sse_chaos.core.rules.rule import Draw, Level, Resolved, TriggerRule
from sse_chaos.core.values import AnyEnding, Millis, at_most_one


class Close(EndingOptions, TriggerRule):
    """The stream ends early: at an event, at a set time, or after a silence."""

    example = "{fault: close, eventType: token, onNth: 5, end: reset, limit: 1}"
    finds = "A client that shows half an answer as complete, or never reconnects."

    fault: Literal["close"] = "close"
    when: When = "after"
    after_ms: Millis | None = Field(
        None, description="Closes this long after the stream starts, and not at an event."
    )
    idle_ms: Millis | None = Field(
        None, description="Closes once the client has been sent nothing for this long."
    )
    end: AnyEnding = Field("clean", description="How the connection ends.")

    writes = False
    _event_or_clock = at_most_one("when", "after_ms", "idle_ms")
    _moment_or_clock = at_most_one("moment", "after_ms", "idle_ms")

    @model_validator(mode="after")
    def _no_events_by_the_clock(self) -> Self:
        for key in self.given("after_ms", "idle_ms"):
            self.refuse_event_selectors(f"with {key!r} a close goes by the clock")
        return self

    @property
    def level(self) -> Level:
        return super().level if self.after_ms is None and self.idle_ms is None else Level.STREAM

    @property
    def starts_after_ms(self) -> float | None:
        return self.after_ms

    @property
    def starts_when_idle_ms(self) -> float | None:
        return self.idle_ms

    def apply(self, plan: Plan, draw: Draw) -> Resolved:
        after_record = plan.record is not None and self.when == "after"
        plan.finish = self.finish(self.end, may_be_last=after_record)
        clock = {"afterMs": self.after_ms, "idleMs": self.idle_ms}
        cause = clock if self.given("after_ms", "idle_ms") else {"when": self.when}
        return {**cause, "end": self.end, **self.logged_ending}
