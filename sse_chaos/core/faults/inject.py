from typing import Literal

from pydantic import Field

from sse_chaos.core.framing.message import Message
from sse_chaos.core.rules.plan import InapplicableError, Plan
from sse_chaos.core.rules.rule import Draw, Resolved, TriggerRule
from sse_chaos.core.values import AnyCase, OneOrMore


class Inject(TriggerRule):
    """Extra records are sent next to the event, or in its place. Other rules do not see them."""

    example = "{fault: inject, onNth: 2, send: [{comment: ping}, {event: usage, data: {n: 1}}]}"
    finds = "A parser that fails on a comment, or on an event type that it does not know."

    fault: Literal["inject"] = "inject"
    send: OneOrMore[Message] = Field(description="The records to send.")
    when: AnyCase[Literal["before", "after", "instead"]] = Field(
        "after", description="Where they go, relative to the event."
    )

    @property
    def may_follow_a_cut(self) -> bool:
        return all(message.exact is not None for message in self.send)

    def unfit_for_sockets(self) -> str | None:
        if any(message.given("id", "retry") for message in self.send):
            return "a WebSocket's message has no 'id' or 'retry'"
        return None

    def apply(self, plan: Plan, draw: Draw) -> Resolved:
        beside = plan.nearest_event
        for message in self.send:
            if reason := plan.stream.framer.why_unseen(message, beside):
                raise InapplicableError(reason)
        plan.add(self.send)
        replaced = b""
        if self.when == "instead" and plan.outgoing is not None:
            replaced, plan.outgoing = plan.outgoing.record.raw, None
        if b"".join(record.raw for record in plan.extras) == replaced:
            plan.in_vain = (
                "it sent the same bytes that it replaced" if replaced else "it sent no bytes"
            )
        return {"when": self.when, "records": len(self.send)}
