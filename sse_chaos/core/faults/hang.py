from typing import Literal

from pydantic import Field

from sse_chaos.core.rules.plan import Silence
from sse_chaos.core.rules.request_plan import RequestPlan
from sse_chaos.core.rules.rule import Draw, RequestRule, Resolved
from sse_chaos.core.values import Millis


class Hang(RequestRule):
    """The request is held before it is sent to the upstream."""

    example = "{fault: hang, urlPattern: /chat, ms: 30000}"
    finds = "A missing request timeout, or a Send button that works twice."

    fault: Literal["hang"] = "hang"
    ms: Millis | None = Field(None, description="How long it is held. Default: until released.")

    effect = "silences"

    def apply(self, plan: RequestPlan, draw: Draw) -> Resolved:
        if self.ms == 0:
            plan.in_vain = "the request was held for 0 ms"
        plan.hang = Silence(self.ms)
        return {"ms": self.ms}
