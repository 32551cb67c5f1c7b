from typing import Literal

from pydantic import Field

from sse_chaos.core.rules.plan import Silence
from sse_chaos.core.rules.request_plan import RequestPlan
from sse_chaos.core.rules.rule import Draw, RequestRule, Resolved
from sse_chaos.core.values import Millis


class Hang(RequestRule):
    """The request is held before it goes upstream."""

    fault: Literal["hang"] = "hang"
    ms: Millis | None = Field(None, description="How long; with none, until released.")

    effect = "silences"

    def apply(self, plan: RequestPlan, draw: Draw) -> Resolved:
        plan.hang = Silence(self.ms)
        return {"ms": self.ms}
