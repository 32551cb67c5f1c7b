from typing import Literal, Self

from pydantic import Field, model_validator

from sse_chaos.core.dialects import (
    DIALECT_OF_FRAMING,
    DIALECTS,
    Dialect,
    DialectName,
    ErrorName,
    dialect_of_request,
)
from sse_chaos.core.dialects.dialect import StreamError, as_map
from sse_chaos.core.faults.options import EndingOptions, When
from sse_chaos.core.framing.record import Record, Role
from sse_chaos.core.rules.plan import CloseFrame, InapplicableError, Plan
from sse_chaos.core.rules.rule import Draw, Resolved, TriggerRule
from sse_chaos.core.values import AnyCase, AnyEnding


class Error(EndingOptions, TriggerRule):
    """An error is sent inside the stream, in the stream's own dialect. Then the stream ends."""

    example = "{fault: error, kind: text_delta, onNth: 5, error: overloaded}"
    finds = "A client that takes status 200 for success and ignores an error in the stream."

    fault: Literal["error"] = "error"
    error: AnyCase[ErrorName] = Field("overloaded", description="What went wrong.")
    dialect: AnyCase[DialectName] | None = Field(
        None, description="Default: detected from the events, or else from the request."
    )
    form: AnyCase[Literal["error", "failed"]] = Field(
        "error", description="`failed` sends a failed result, for which few clients raise an error."
    )
    when: When = "after"
    end: AnyEnding = Field("clean", description="How the connection ends.")

    reads_dialect = True

    @model_validator(mode="after")
    def _dialect_has_the_form(self) -> Self:
        if self.form == "failed" and self.dialect is not None:
            error = StreamError(self.error)
            able = [name for name, each in DIALECTS.items() if each.failed_result(error)]
            if self.dialect not in able:
                raise ValueError(f"`form: failed` needs one of the dialects: {', '.join(able)}")
        return self

    def unfit_for_sockets(self) -> str | None:
        if self.direction == "up":
            return "only a server reports errors; to send the server a message, use inject"
        return super().unfit_for_sockets()

    def apply(self, plan: Plan, draw: Draw) -> Resolved:
        stream, framer = plan.stream, plan.stream.framer
        latest = plan.nearest_event
        at_event = plan.outgoing is not None and plan.outgoing.record.role is Role.EVENT
        error = StreamError(
            self.error,
            framer.name,
            request=as_map(stream.request and stream.request.json),
            event=as_map(latest and latest.json),
            replaces_event=at_event and self.when == "before",
        )
        shown = stream.dialect(latest) if latest else stream.dialect()
        only = DIALECT_OF_FRAMING.get(framer.name)
        if only and self.dialect not in (None, only.name):
            raise InapplicableError(f"this stream's clients skip all errors but {only.name}'s")
        dialect = self._dialect(only or shown, error)
        if self.form == "error":
            messages = dialect.error(error)
        elif not (messages := dialect.failed_result(error)):
            raise InapplicableError(f"the dialect {dialect.name} has no failed result")
        if not messages and not (self.end == "clean" and self.transport == "websocket"):
            raise InapplicableError(f"the dialect {dialect.name} reports errors in a close frame")
        plan.add(messages)
        if self.end == "clean":
            plan.extras.append(Record(framer.closing, Role.FILLER))
        plan.finish = self.finish(self.end)
        if (code := dialect.error_close_code) is not None:
            frame = CloseFrame(
                self.code or code, error.text if self.reason is None else self.reason
            )
            plan.finish = plan.finish._replace(close_frame=frame)
        sent = {"error": self.error, "dialect": dialect.name, "when": self.when}
        if self.form != "error":
            sent["form"] = self.form
        return {**sent, "end": self.end, **self.logged_ending}

    def _dialect(self, shown: Dialect, error: StreamError) -> Dialect:
        """The stream's own reader if it fits, since that knows the stream's ids."""
        if self.dialect is not None:
            return shown if shown.name == self.dialect else DIALECTS[self.dialect]
        if shown.name == "sse":
            return dialect_of_request(error.request) or shown
        return shown
