import re
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sse_chaos.core.framing import BOM, MAX_RECORD
from sse_chaos.core.framing.record import Record, Role
from sse_chaos.core.framing.sse import SseRecord, field_of
from sse_chaos.core.rules.plan import InapplicableError, Plan
from sse_chaos.core.rules.rule import Draw, Resolved, StreamRule
from sse_chaos.core.values import AnyCase, whole

_NEWLINES = {"lf": b"\n", "crlf": b"\r\n", "cr": b"\r"}
_STRING_OR_BREAK = re.compile(rb'("[^"\\]*+(?:\\.[^"\\]*+)*+")|[{\[,]')
# The work on one record is bounded, so that it cannot hold up other streams.
_MOST_TOKENS = 10_000  # strings, commas and opening brackets that `multiline` goes through
_MOST_LINES = 20_000
_OPTIONS = ("newline", "bom", "no_space", "multiline", "ids", "unknown_field", "pad_to")


class Reframe(StreamRule):
    """The event keeps its meaning, but is written in another way that the standard allows."""

    example = "{fault: reframe, newline: crlf, noSpace: true}"
    finds = "A parser that knows only one server's line endings and spacing."

    fault: Literal["reframe"] = "reframe"
    newline: AnyCase[Literal["lf", "crlf", "cr"]] | None = Field(
        None, description="The line ending."
    )
    bom: bool = Field(False, description="Starts the stream with a byte order mark (BOM).")
    no_space: bool = Field(False, description="Leaves out the space after each field's colon.")
    multiline: bool = Field(False, description="Spreads JSON data over several `data` lines.")
    ids: bool = Field(False, description="Adds an `id`, counted from 1, if the event has none.")
    unknown_field: bool = Field(False, description="Adds a field that clients must ignore.")
    pad_to: Annotated[int, whole(1, MAX_RECORD)] | None = Field(
        None, description="Pads JSON data with spaces until the record has this many bytes."
    )

    @model_validator(mode="after")
    def _some_option(self) -> Self:
        if not self.given(*_OPTIONS):
            raise ValueError(
                "reframe needs one of: newline, bom, noSpace, multiline, ids, unknownField, padTo"
            )
        return self

    def unfit_for_sockets(self) -> str | None:
        if self.given(*_OPTIONS) != ["padTo"]:
            return "a WebSocket's message has no lines or fields, so reframe takes only 'padTo'"
        return None

    def apply(self, plan: Plan, draw: Draw) -> Resolved:
        outgoing = plan.require_outgoing()
        record = outgoing.record
        if max(record.raw.count(b"\n"), record.raw.count(b"\r")) > _MOST_LINES:
            raise InapplicableError(f"the record has more than {_MOST_LINES:,} lines")
        has_json = record.role is Role.EVENT and isinstance(record.json, dict | list)
        if isinstance(record, SseRecord):
            record = self._respelled(self._spread(record) if has_json else record, plan.index)
        if has_json and self.pad_to is not None:
            record = _padded(record, self.pad_to)
        bom = self.bom and plan.at_start and not outgoing.bom and plan.stream.framer.textual
        if record.raw == outgoing.record.raw and not bom:
            raise InapplicableError("the record would not change")
        outgoing.record = record
        outgoing.bom += BOM * bom
        options = self.document()
        return {key: options[key] for key in self.given(*_OPTIONS)}

    def _spread(self, record: SseRecord) -> SseRecord:
        if not self.multiline:
            return record
        data = _STRING_OR_BREAK.sub(
            lambda found: found[1] or found[0] + b"\n", record.data_bytes, _MOST_TOKENS
        )
        return record.with_data(data)

    def _respelled(self, record: SseRecord, index: int) -> SseRecord:
        lines = record.lines()
        if record.role is Role.EVENT:
            newline = lines[0][len(lines[0].rstrip(b"\r\n")) :]
            if self.ids and all(field_of(line)[0] != b"id" for line in lines):
                lines.insert(0, b"id: %d" % (index + 1) + newline)
            if self.unknown_field:
                lines.insert(0, b"x-unknown: ignore this" + newline)
        if self.no_space:
            lines = [_without_space(line) for line in lines]
        if self.newline is not None:
            lines = [line.rstrip(b"\r\n") + _NEWLINES[self.newline] for line in lines]
        return SseRecord(b"".join(lines), record.role, record.name)


def _without_space(line: bytes) -> bytes:
    name, value = field_of(line)
    # A value's own leading space survives only behind the optional one.
    if value.startswith(b" ") or not line.startswith(name + b": "):
        return line
    return name + b":" + line[len(name) + 2 :]


def _padded(record: Record, size: int) -> Record:
    data = record.data_bytes.rstrip()
    missing = size - len(record.with_data(data).raw)
    if len(record.raw) >= size or missing <= 0:
        return record
    return record.with_data(data[:-1] + b" " * missing + data[-1:])
