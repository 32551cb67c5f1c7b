from typing import Literal

from pydantic import Field

from sse_chaos.core.rules.request_plan import Compression, RequestPlan
from sse_chaos.core.rules.rule import Draw, RequestRule, Resolved


class Compress(RequestRule):
    """The answer is gzipped on its way, as a gateway would do it."""

    fault: Literal["compress"] = "compress"
    flush: bool = Field(True, description="Each write goes out at once; if false, at the end.")

    def apply(self, plan: RequestPlan, draw: Draw) -> Resolved:
        plan.on_answer = Compression(self.flush)
        return {"flush": self.flush}
