import re
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator, WithJsonSchema

from sse_chaos.core.faults.options import EndingOptions
from sse_chaos.core.framing.record import Record
from sse_chaos.core.rules.plan import InapplicableError, Plan
from sse_chaos.core.rules.positions import Position, offsets, settled, why_none
from sse_chaos.core.rules.rule import Draw, Resolved, StreamRule
from sse_chaos.core.values import PERCENT_SCHEMA, AnyCase, Ending, at_most_one


def _keep(value: Any) -> int | str:
    text = str(value).replace(" ", "")
    if re.fullmatch(r"[0-9]{1,15}", text):
        return int(text)
    if re.fullmatch(r"[0-9]{1,3}(\.[0-9]+)?%", text) and float(text[:-1]) <= 100:
        return text
    raise ValueError("should be a number of bytes, or a percentage from 0% to 100%")


class Truncate(EndingOptions, StreamRule):
    """The event is cut off, at the latest before its last line ending, and the stream ends."""

    example = "{fault: truncate, eventType: token, onNth: 5, keep: 50%}"
    finds = "A parser that delivers half an event, or keeps it in its buffer after a reconnect."

    fault: Literal["truncate"] = "truncate"
    keep: Annotated[
        int | str,
        PlainValidator(_keep),
        WithJsonSchema({"anyOf": [{"type": "integer", "minimum": 0}, PERCENT_SCHEMA]}),
    ] = Field("50%", description="How much is sent: bytes, or a percentage.")
    at: Position | None = Field(None, description="The position to cut at, instead of `keep`.")
    end: AnyCase[Literal[Ending, "none"]] = Field(
        "clean", description="With `none`, the stream continues."
    )

    effect = "shortens"
    _keep_or_at = at_most_one("keep", "at")

    def apply(self, plan: Plan, draw: Draw) -> Resolved:
        outgoing = plan.require_outgoing()
        if outgoing.keep is not None:
            raise InapplicableError("the event is already truncated")
        record = outgoing.record
        most = max(len(record.raw) - (len(record.ending) or 1), 0)
        outgoing.keep = min(self._wanted(record, draw), most)
        if self.end != "none":
            plan.finish_after = self.finish(self.end)
        kept = {"keep": outgoing.keep, "at": None, "bytes": len(record.raw)}
        return {**kept, "end": self.end, **self.logged_ending}

    def _wanted(self, record: Record, draw: Draw) -> int:
        if self.at is None:
            if isinstance(self.keep, int):
                return self.keep
            return int(len(record.raw) * float(self.keep[:-1]) / 100)
        at = settled(self.at, len(record.raw), draw)
        found = at if isinstance(at, int) else next(offsets(at, record.raw, record), None)
        if found is None:
            raise InapplicableError(why_none(at))
        return found
