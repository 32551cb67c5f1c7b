from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sse_chaos.core.faults.options import HeaderMap
from sse_chaos.core.framing.message import compact_json
from sse_chaos.core.rules.request_plan import RequestPlan, Response
from sse_chaos.core.rules.rule import Draw, RequestRule, Resolved
from sse_chaos.core.values import Json, Text, whole


class Respond(RequestRule):
    """The proxy answers the request itself, and the upstream never sees it."""

    example = "{fault: respond, status: 429, responseHeaders: {Retry-After: 1}, onNth: 1}"
    finds = "A client that ignores `Retry-After`, or reads an error page as a stream."

    fault: Literal["respond"] = "respond"
    status: Annotated[int, whole(200, 599)] = Field(200, description="The HTTP status.")
    response_headers: HeaderMap = Field({}, description="Headers, such as `Retry-After`.")
    body: Text | None = Field(None, description="A body, sent as plain text.")
    body_json: Json = Field(None, description="A body, sent as JSON, instead of `body`.")

    answers = True

    @model_validator(mode="after")
    def _one_body(self) -> Self:
        self.at_most_one("body", "body_json")
        return self

    def apply(self, plan: RequestPlan, draw: Draw) -> Resolved:
        if self.body is None and "body_json" in self.model_fields_set:
            content_type, body = "application/json", compact_json(self.body_json)
        else:
            content_type, body = "text/plain; charset=utf-8", self.body or ""
        headers = {"Content-Type": content_type, **self.response_headers}
        plan.response = Response(self.status, headers, body.encode())
        return {"status": self.status}
