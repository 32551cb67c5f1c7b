from typing import Literal

from pydantic import Field

from sse_chaos.core.rules.plan import InapplicableError, Overtaking, Plan
from sse_chaos.core.rules.rule import Draw, Resolved, StreamRule
from sse_chaos.core.rules.selectors import EventSelector
from sse_chaos.core.values import Count, at_most_one


class Reorder(StreamRule):
    """The event is held until later events have passed, and is sent in one write with the last."""

    example = "{fault: reorder, eventType: token, onNth: 3, by: 2}"
    finds = "A client that lets an older update overwrite a newer one."

    fault: Literal["reorder"] = "reorder"
    by: Count = Field(1, description="How many events go ahead of it.")
    behind: EventSelector | None = Field(
        None, description="Selectors for the event that it must follow, instead of `by`."
    )

    effect = "holds"
    _by_or_behind = at_most_one("by", "behind")

    @property
    def reads_kinds(self) -> bool:
        return super().reads_kinds or (self.behind is not None and self.behind.kind is not None)

    def apply(self, plan: Plan, draw: Draw) -> Resolved:
        if plan.require_outgoing().bom:
            raise InapplicableError("the event carries the stream's BOM")
        plan.set_hold(Overtaking(self.by, self.behind))
        return {"by": self.by} if self.behind is None else {"behind": self.behind.document()}
