from typing import Literal

from pydantic import Field

from sse_chaos.core.rules.answer_rule import AnswerRule, Compression
from sse_chaos.core.rules.request_plan import RequestPlan
from sse_chaos.core.rules.rule import Draw, Resolved


class Compress(AnswerRule):
    """The answer is gzipped on its way, as a gateway would do it."""

    fault: Literal["compress"] = "compress"
    flush: bool = Field(True, description="Each write goes out at once; if false, at the end.")

    @property
    def change(self) -> Compression:
        return Compression(self.flush)

    def apply(self, plan: RequestPlan, draw: Draw) -> Resolved:
        return {"flush": self.flush}
