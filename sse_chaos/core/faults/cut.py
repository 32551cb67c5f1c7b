from math import inf
from typing import Literal, Self

from pydantic import Field, model_validator

from sse_chaos.core.faults.options import EndingOptions
from sse_chaos.core.rules.answer_rule import AnswerRule, Due
from sse_chaos.core.rules.plan import InapplicableError
from sse_chaos.core.rules.request_plan import AnswerPlan, RequestPlan
from sse_chaos.core.rules.rule import Draw, Resolved
from sse_chaos.core.values import AnyEnding, Millis, Offset, at_most_one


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

    _one_place = at_most_one("after_bytes", "after_ms", needed_by="cut")

    @model_validator(mode="after")
    def _head_is_not_lost_cleanly(self) -> Self:
        if self.after_bytes == 0 and self.end == "clean":
            raise ValueError("'afterBytes: 0' loses the head, so the end cannot be 'clean'")
        return self

    @property
    def due(self) -> Due:
        return Due(self.after_bytes, self.after_ms)

    def unfit_for_sockets(self) -> str | None:
        if self.after_bytes != 0:
            return "a handshake has no body to cut; use close or truncate, or 'afterBytes: 0'"
        return super().unfit_for_sockets()

    def prepare(self, answer: AnswerPlan) -> None:
        if self.after_bytes != 0 and (size := answer.size) <= (self.after_bytes or 0):
            reason = f"the body has only {size:,} bytes" if size else "the answer has no body"
            raise InapplicableError(reason)
        if self.end == "clean":
            answer.headers.popall("Content-Length", None)  # or the client would wait for the rest

    def apply(self, plan: RequestPlan, draw: Draw) -> Resolved:
        answer = plan.require_answer()
        # A body that is all written is whole for the client, however slowly it reads.
        if self.after_ms is not None and answer.written >= answer.size:
            raise InapplicableError("the answer ended first")
        may_be_last = self.after_bytes is not None and answer.size == inf
        answer.finish = self.finish(self.end, may_be_last=may_be_last)
        place = {"afterBytes": self.after_bytes, "afterMs": self.after_ms}
        return {**place, "end": self.end, **self.logged_ending}
