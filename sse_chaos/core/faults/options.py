"""Options that several faults share."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from sse_chaos.core.framing.websocket import MAX_CONTROL
from sse_chaos.core.rules.plan import CloseFrame, Finish
from sse_chaos.core.rules.rule import Resolved
from sse_chaos.core.values import AnyCase, Ending, H2Code, InBatches, Millis, Model, Text, whole

When = Annotated[
    AnyCase[Literal["before", "after"]], Field(description="Before or after the event.")
]


def _close_code(code: int) -> int:
    if code == 1006:
        raise ValueError("is what a client reports when no close frame came; use 'end: abort'")
    if code in (1004, 1005) or 1015 <= code < 3000:
        raise ValueError("is reserved; use 1000 to 1003, 1007 to 1014, or 3000 to 4999")
    return code


def _close_reason(reason: str) -> str:
    if len(reason.encode()) > MAX_CONTROL - 2:
        raise ValueError(f"a close frame has room for only {MAX_CONTROL - 2} bytes")
    return reason


class EndingOptions(Model):
    """The options of every fault that ends an answer. Most of those faults also have an `end`."""

    settle_ms: Millis | None = Field(
        None, description="The wait between the last byte and a failure. Default: the profile's."
    )
    h2_code: AnyCase[H2Code] | None = Field(
        None, description="On HTTP/2, the error code of an abort, a reset or a GOAWAY."
    )
    keep_upstream_ms: Millis | None = Field(
        None, description="How long the proxy keeps reading the upstream after the ending."
    )
    code: Annotated[int, whole(1000, 4999), AfterValidator(_close_code)] | None = Field(
        None, description="On a WebSocket, the close frame's code. Default: 1000."
    )
    reason: Annotated[Text, AfterValidator(_close_reason)] | None = Field(
        None, description="On a WebSocket, the close frame's reason."
    )

    @model_validator(mode="after")
    def _options_fit_the_ending(self) -> Self:
        end = getattr(self, "end", "reset")
        if self.h2_code is not None and end not in ("abort", "reset", "goaway"):
            raise ValueError("'h2Code' needs 'end: abort', 'end: reset' or 'end: goaway'")
        if self.keep_upstream_ms is not None and end == "none":
            raise ValueError("'keepUpstreamMs' needs an 'end' other than 'none'")
        if end != "clean" and (given := self.given("code", "reason")):
            raise ValueError(f"{given[0]!r} needs 'end: clean', since no other sends a close frame")
        return self

    def unfit_for_sockets(self) -> str | None:
        end = getattr(self, "end", None)
        if self.h2_code is not None or end == "goaway":
            return "WebSockets use HTTP/1.1, which has no GOAWAY and no 'h2Code'"
        if end == "none":
            return "no message can follow half of one; use corrupt with 'strategy: truncate'"
        if self.keep_upstream_ms is not None and getattr(self, "direction", None) == "up":
            return "'direction: up' ends the upstream's side, so it takes no 'keepUpstreamMs'"
        return None

    def finish(self, how: Ending, *, may_be_last: bool = False) -> Finish:
        """`may_be_last` says that the upstream's bytes may happen to end at this place."""
        keep_ms = self.keep_upstream_ms or 0
        frame = CloseFrame(self.code or CloseFrame().code, self.reason or "")
        last = may_be_last and how == "clean"
        return Finish(how, self.settle_ms, self.h2_code, keep_ms, last, frame)

    @property
    def logged_ending(self) -> Resolved:
        logged: Resolved = {"h2Code": self.h2_code, "keepUpstreamMs": self.keep_upstream_ms}
        return logged if self.code is None else logged | {"code": self.code}


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+", name):
        raise ValueError("is not a valid header name")
    if name.lower() in ("content-length", "transfer-encoding"):
        raise ValueError("is set by the proxy, to fit the body that it sends")
    return name


def _header_value(value: str) -> str:
    if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
        raise ValueError("a header's value cannot hold line breaks or control characters")
    return value


HeaderValue = Annotated[Text, AfterValidator(_header_value)]
_HeaderName = Annotated[Text, AfterValidator(_header_name)]
HeaderMap = Annotated[dict[_HeaderName, HeaderValue | None], InBatches]
