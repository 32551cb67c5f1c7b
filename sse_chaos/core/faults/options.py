"""Options that several faults share."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from sse_chaos.core.rules.rule import Side
from sse_chaos.core.values import InBatches, Millis, Text, any_case

_When = Literal["before", "after"]
When = Annotated[_When, any_case(_When), Field(description="On which side of the event.")]
SIDES = {"before": Side.BEFORE, "instead": Side.BEFORE, "after": Side.AFTER}

SettleMs = Annotated[
    Millis, Field(description="The wait between the last byte leaving and an abort or a reset.")
]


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
