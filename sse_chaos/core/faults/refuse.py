from typing import Literal

from sse_chaos.core.rules.request_plan import RequestPlan
from sse_chaos.core.rules.rule import Draw, RequestRule, Resolved


class Refuse(RequestRule):
    """A network error comes before any response, of a kind that browsers do not silently retry."""

    fault: Literal["refuse"] = "refuse"

    answers = True

    def apply(self, plan: RequestPlan, draw: Draw) -> Resolved:
        plan.refused = True
        return {}
