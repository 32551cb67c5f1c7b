from math import ceil
from typing import Annotated, Literal, Self

from pydantic import Field

from sse_chaos.core.faults.options import HeaderMap
from sse_chaos.core.framing.message import compact_json
from sse_chaos.core.rules.request_plan import RequestPlan, Response
from sse_chaos.core.rules.rule import Draw, RequestRule, Resolved
from sse_chaos.core.values import Json, Text, at_most_one, whole


class Respond(RequestRule):
    """The proxy answers the request itself, and the upstream never sees it."""

    example = "{fault: respond, status: 429, responseHeaders: {Retry-After: 1}, onNth: 1}"
    finds = "A client that ignores `Retry-After`, or reads an error page as a stream."

    fault: Literal["respond"] = "respond"
    status: Annotated[int, whole(200, 599)] = Field(200, description="The HTTP status.")
    response_headers: HeaderMap = Field({}, description="Headers, such as `Retry-After`.")
    body: Text | None = Field(
        None, description="A body, sent as plain text. Default: the error of a fixture's provider."
    )
    body_json: Json = Field(None, description="A body, sent as JSON, instead of `body`.")

    answers = True
    _one_body = at_most_one("body", "body_json")

    def in_outage(self, left_ms: float) -> Self:
        """The headers that ask for a wait count down to the outage's end."""
        headers = dict(self.response_headers)
        waits = {"retry-after": ceil(left_ms / 1000), "retry-after-ms": ceil(left_ms)}
        asks_to_wait = self.status == 429 or self.status >= 500
        if asks_to_wait and "retry-after" not in map(str.lower, headers):
            headers["Retry-After"] = ""
        for name, value in headers.items():
            if value is not None and name.lower() in waits:
                headers[name] = str(waits[name.lower()])
        return self.model_copy(update={"response_headers": headers})

    def apply(self, plan: RequestPlan, draw: Draw) -> Resolved:
        typed = "content-type" in map(str.lower, self.response_headers)
        wants_error = self.body is None and self.status >= 400 and not typed
        if self.body is None and "body_json" in self.model_fields_set:
            content_type, body = "application/json", compact_json(self.body_json)
        elif wants_error and (error := plan.error_body(self.status)) is not None:
            content_type, body = "application/json", compact_json(error)
        else:
            content_type, body = "text/plain; charset=utf-8", self.body or ""
        headers = {"Content-Type": content_type, **self.response_headers}
        plan.response = Response(self.status, headers, body.encode())
        return {"status": self.status}
