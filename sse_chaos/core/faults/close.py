from typing import Literal, Self

from pydantic import Field, model_validator

from sse_chaos.core.faults.options import SIDES, EndingOptions, When
from sse_chaos.core.rules.plan import Plan
from sse_chaos.core.rules.rule import Draw, Level, Resolved, Side, TriggerRule
from sse_chaos.core.values import AnyEnding, Millis


class Close(EndingOptions, TriggerRule):
    """The stream ends, at an event or at a time."""

    fault: Literal["close"] = "close"
    when: When = "after"
    after_ms: Millis | None = Field(
        None, description="In place of an event: this long after the stream's start."
    )
    end: AnyEnding = Field("clean", description="How the connection ends.")

    writes = False

    @model_validator(mode="after")
    def _event_or_time(self) -> Self:
        self.at_most_one("when", "after_ms")
        if self.after_ms is not None:
            self.refuse_event_selectors("with 'afterMs' a close goes by the clock")
        return self

    @property
    def level(self) -> Level:
        return Level.EVENT if self.after_ms is None else Level.STREAM

    @property
    def starts_after_ms(self) -> float | None:
        return self.after_ms

    @property
    def side(self) -> Side:
        return SIDES[self.when]

    def apply(self, plan: Plan, draw: Draw) -> Resolved:
        plan.finish = self.finish(self.end)
        moment = {"when": self.when} if self.after_ms is None else {"afterMs": self.after_ms}
        return {**moment, "end": self.end, **self.logged_ending}
