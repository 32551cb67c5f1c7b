from typing import Literal

from pydantic import Field

from sse_chaos.core.rules.answer_rule import AnswerRule, Compression
from sse_chaos.core.rules.request_plan import RequestPlan
from sse_chaos.core.rules.rule import Draw, Resolved


class Compress(AnswerRule):
    """The response is compressed with gzip, as a gateway might do."""

    example = "{fault: compress, urlPattern: /chat, flush: false}"
    finds = "A client that cannot read gzip, or that times out behind a gateway that buffers."

    fault: Literal["compress"] = "compress"
    flush: bool = Field(True, description="If false, nothing is sent until the response ends.")

    @property
    def change(self) -> Compression:
        return Compression(self.flush)

    def apply(self, plan: RequestPlan, draw: Draw) -> Resolved:
        return {"flush": self.flush}
