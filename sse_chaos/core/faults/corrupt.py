from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field

from sse_chaos.core.framing.record import Role
from sse_chaos.core.rules.plan import InapplicableError, Plan
from sse_chaos.core.rules.rule import Draw, Resolved, StreamRule
from sse_chaos.core.values import any_case

Strategy = Literal["truncate", "malformed-json", "empty", "wrong-type", "invalid-utf8"]


def _first_half(data: bytes) -> bytes:
    text = data.decode(errors="surrogateescape")
    return text[: len(text) // 2].encode(errors="surrogateescape")


def _malformed_json(data: bytes) -> bytes:
    """No JSON text ends in `,}`, and the braces still pair up."""
    data = data.rstrip()
    return (data[:-1] if data.endswith(b"}") else b"{" + data) + b",}"


def _invalid_utf8(data: bytes) -> bytes:
    """Inside the last string, if there is one, so that only the encoding is wrong."""
    before, quote, after = data.rpartition(b'"')
    return before + b"\xff" + quote + after if quote else data + b"\xff"


_STRATEGIES: dict[Strategy, Callable[[bytes], bytes]] = {
    "truncate": _first_half,
    "malformed-json": _malformed_json,
    "empty": lambda _: b"",
    "wrong-type": lambda _: b"<html><body><h1>502 Bad Gateway</h1></body></html>",
    "invalid-utf8": _invalid_utf8,
}


class Corrupt(StreamRule):
    """The event's data is damaged, while its framing stays valid."""

    example = "{fault: corrupt, eventType: token, onNth: 3, strategy: malformed-json}"
    finds = "An uncaught JSON error that stops the reader and leaves a spinner on the page."

    fault: Literal["corrupt"] = "corrupt"
    strategy: Annotated[Strategy, any_case(Strategy)] = Field(
        "malformed-json", description="`truncate` keeps the first half; `wrong-type` sends HTML."
    )

    def apply(self, plan: Plan, draw: Draw) -> Resolved:
        outgoing = plan.require_outgoing()
        if outgoing.record.role is not Role.EVENT:
            raise InapplicableError("a comment has no data")
        data = outgoing.record.data_bytes
        spoiled = _STRATEGIES[self.strategy](data)
        if spoiled == data:
            raise InapplicableError("the data would not change")
        outgoing.record = outgoing.record.with_data(spoiled)
        return {"strategy": self.strategy}
