from typing import Literal

from pydantic import Field

from sse_chaos.core.rules.plan import Finish
from sse_chaos.core.rules.request_plan import RequestPlan
from sse_chaos.core.rules.rule import Draw, RequestRule, Resolved
from sse_chaos.core.values import AnyCase, H2Code


class Refuse(RequestRule):
    """The request fails with a network error, of a kind that browsers do not silently retry."""

    example = "{fault: refuse, urlPattern: /chat, firstN: 2}"
    finds = "A client that gives up at the first network error, or retries with no pause."

    fault: Literal["refuse"] = "refuse"
    h2_code: AnyCase[H2Code] | None = Field(
        None, description="On HTTP/2, the code of the stream's reset. Default: `CANCEL`."
    )

    answers = True

    def apply(self, plan: RequestPlan, draw: Draw) -> Resolved:
        plan.refusal = Finish("reset", h2_code=self.h2_code)
        return {"h2Code": self.h2_code}
