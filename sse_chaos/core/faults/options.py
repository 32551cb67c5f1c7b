"""Options that several faults share."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from sse_chaos.core.rules.plan import Finish
from sse_chaos.core.rules.rule import Resolved, Side
from sse_chaos.core.values import Ending, H2Code, InBatches, Millis, Model, Text, any_case

_When = Literal["before", "after"]
When = Annotated[_When, any_case(_When), Field(description="Before or after the event.")]
SIDES = {"before": Side.BEFORE, "instead": Side.BEFORE, "after": Side.AFTER}


class EndingOptions(Model):
    """The options of every fault that ends an answer. Most of those faults also have an `end`."""

    settle_ms: Millis | None = Field(
        None, description="The wait between the last byte and a failure. Default: the profile's."
    )
    h2_code: Annotated[H2Code, any_case(H2Code)] | None = Field(
        None, description="On HTTP/2, the error code of an abort, a reset or a GOAWAY."
    )
    keep_upstream_ms: Millis | None = Field(
        None, description="How long the proxy keeps reading the upstream after the ending."
    )

    @model_validator(mode="after")
    def _options_fit_the_ending(self) -> Self:
        end = getattr(self, "end", "reset")
        if self.h2_code is not None and end not in ("abort", "reset", "goaway"):
            raise ValueError("'h2Code' needs 'end: abort', 'end: reset' or 'end: goaway'")
        if self.keep_upstream_ms is not None and end == "none":
            raise ValueError("'keepUpstreamMs' needs an 'end' other than 'none'")
        return self

    def finish(self, how: Ending, *, may_be_last: bool = False) -> Finish:
        """`may_be_last` says that the upstream's bytes may happen to end at this place."""
        keep_ms = self.keep_upstream_ms or 0
        return Finish(how, self.settle_ms, self.h2_code, keep_ms, may_be_last and how == "clean")

    @property
    def logged_ending(self) -> Resolved:
        return {"h2Code": self.h2_code, "keepUpstreamMs": self.keep_upstream_ms}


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
