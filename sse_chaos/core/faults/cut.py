from typing import Literal, Self

from pydantic import Field, model_validator

from sse_chaos.core.faults.options import EndingOptions
from sse_chaos.core.rules.answer_rule import AnswerRule, CutPoint
from sse_chaos.core.rules.request_plan import RequestPlan
from sse_chaos.core.rules.rule import Draw, Resolved
from sse_chaos.core.values import AnyEnding, Millis, Offset


class Cut(EndingOptions, AnswerRule):
    """The upstream handles the request, but its response, streamed or not, is lost or cut short."""

    example = "{fault: cut, method: POST, afterBytes: 0, end: reset, limit: 1}"
    finds = "A retry that makes the server do the same work twice."

    fault: Literal["cut"] = "cut"
    after_bytes: Offset | None = Field(
        None, description="How much of the body the client gets. With 0, the headers are lost too."
    )
    after_ms: Millis | None = Field(
        None, description="Cuts this long after the response's headers, instead of `afterBytes`."
    )
    end: AnyEnding = Field("abort", description="How the connection ends.")

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        self.at_most_one("after_bytes", "after_ms")
        if self.after_bytes is None and self.after_ms is None:
            raise ValueError("cut needs 'afterBytes' or 'afterMs'")
        if self.after_bytes == 0 and self.end == "clean":
            raise ValueError("'afterBytes: 0' loses the head, so the end cannot be 'clean'")
        return self

    @property
    def change(self) -> CutPoint:
        return CutPoint(self.after_bytes, self.after_ms, self.finish(self.end))

    def apply(self, plan: RequestPlan, draw: Draw) -> Resolved:
        place = {"afterBytes": self.after_bytes, "afterMs": self.after_ms}
        return {**place, "end": self.end, **self.logged_ending}
