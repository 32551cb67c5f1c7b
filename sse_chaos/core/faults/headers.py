from typing import Literal, Self

from pydantic import Field, model_validator

from sse_chaos.core.faults.options import HeaderMap
from sse_chaos.core.rules.request_plan import RequestPlan
from sse_chaos.core.rules.rule import Draw, RequestRule, Resolved


class Headers(RequestRule):
    """Headers are set or removed, on the request or on the response."""

    example = "{fault: headers, requestHeaders: {Last-Event-ID: null}}"
    finds = "A client that repeats text when the server cannot resume and starts again."

    fault: Literal["headers"] = "headers"
    request_headers: HeaderMap = Field({}, description="Sent to the upstream. Null removes one.")
    response_headers: HeaderMap = Field({}, description="Sent to the client. Null removes one.")

    @model_validator(mode="after")
    def _some_header(self) -> Self:
        if not self.request_headers and not self.response_headers:
            raise ValueError("headers needs 'requestHeaders' or 'responseHeaders'")
        return self

    def apply(self, plan: RequestPlan, draw: Draw) -> Resolved:
        plan.request_headers.add(self.request_headers, by=self)
        plan.response_headers.add(self.response_headers, by=self)
        plan.in_vain = "it left every header as it was"  # until one of the edits changes a header
        # Names only: a value may be a secret.
        return {
            "requestHeaderNames": [*self.request_headers],
            "responseHeaderNames": [*self.response_headers],
        }
