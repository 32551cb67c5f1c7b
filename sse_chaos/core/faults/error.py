from typing import Annotated, Literal

from pydantic import Field

from sse_chaos.core.dialects import DIALECTS, DialectName, ErrorName
from sse_chaos.core.faults.options import SIDES, EndingOptions, When
from sse_chaos.core.framing.record import Record, Role
from sse_chaos.core.rules.plan import Plan
from sse_chaos.core.rules.rule import Draw, Resolved, Side, TriggerRule
from sse_chaos.core.values import AnyEnding, any_case


class Error(EndingOptions, TriggerRule):
    """An error is sent inside the stream, in the stream's own dialect. Then the stream ends."""

    fault: Literal["error"] = "error"
    error: Annotated[ErrorName, any_case(ErrorName)] = Field(
        "overloaded", description="What went wrong."
    )
    dialect: Annotated[DialectName, any_case(DialectName)] | None = Field(
        None, description="With none, it is recognised from the events."
    )
    when: When = "after"
    end: AnyEnding = Field("clean", description="How the connection ends.")

    @property
    def side(self) -> Side:
        return SIDES[self.when]

    def apply(self, plan: Plan, draw: Draw) -> Resolved:
        dialect = DIALECTS[self.dialect] if self.dialect else plan.dialect()
        for message in dialect.error(self.error, plan.framer.name):
            plan.extras += plan.framer.records(message)
        if self.end == "clean":
            plan.extras.append(Record(plan.framer.closing, Role.FILLER))
        plan.finish = self.finish(self.end)
        sent = {"error": self.error, "dialect": dialect.name, "when": self.when}
        return {**sent, "end": self.end, **self.logged_ending}
