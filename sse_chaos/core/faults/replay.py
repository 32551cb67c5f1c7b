from typing import Literal

from pydantic import Field

from sse_chaos.core.dialects.detection import Recogniser
from sse_chaos.core.rules.plan import InapplicableError, Plan
from sse_chaos.core.rules.rule import Draw, Level, Resolved, StreamRule
from sse_chaos.core.values import Count


class Replay(StreamRule):
    """A new stream starts with the events that the rule's previous stream delivered."""

    example = "{fault: replay, urlPattern: /chat, last: 3}"
    finds = "A client that does not skip events that it has already seen when it reconnects."

    fault: Literal["replay"] = "replay"
    last: Count | None = Field(None, description="Repeats only the last N events. Default: all.")

    needs_history = True

    @property
    def level(self) -> Level:
        return Level.STREAM

    def apply(self, plan: Plan, draw: Draw) -> Resolved:
        if plan.history is None:
            raise InapplicableError("the previous stream's events were lost to --max-memory")
        kinds_of = Recogniser().kinds
        events = []
        for event in plan.history:
            if self.reads_kinds:
                kinds_of(event)
            if self.selects_event(event, kinds_of):
                events.append(event)
            event.forget_json()
        if not events:
            raise InapplicableError("the previous stream delivered no such event")
        plan.extras += events[-(self.last or 0) :]
        return {"last": self.last, "events": len(plan.extras)}
