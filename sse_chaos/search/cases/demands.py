"""The cases of the opt-in families: tool calls, resuming a stream, and giving up on one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from sse_chaos.core.dialects import LLM_DIALECTS
from sse_chaos.search.cases import cuts
from sse_chaos.search.cases.base_stream import BaseStream, CalledTool
from sse_chaos.search.cases.variant import Demand, OptInFamily, Stop, Variant
from sse_chaos.search.cases.variations import BREAKS

# Each start of these arguments can be mended into valid JSON that means something else.
CALLS = (
    CalledTool("rm", '{"path":"/srv/app/build/cache"}'),
    CalledTool("ls", '{"path":"/srv/app/東京/logs"}'),
)
NEEDS: dict[OptInFamily, str] = {
    "tools": "they need a built-in stream of a model that sends such tool calls",
    "resume": "they need four events or more, each with its own id",
    "patience": "they need Server-Sent Events",
}
REFUSAL = "refusal"  # the name of a rule that answers in place of the stream

_RESUMING = {"hasHeaders": {"Last-Event-ID": "*"}}
_STARTING = {"hasHeaders": {"Last-Event-ID": None}}
_PAGE = "<!doctype html>\n<title>Sign in</title>\n<p>Sign in to use this network.</p>\n"


@dataclass(frozen=True)
class OptIn:
    """One case. `shape` gives its stream and first break, or None if the base cannot have them."""

    demand: Demand
    shape: Callable[[BaseStream], Variant | None]
    needs_terminal_event: bool = False  # or nothing tells a client that a proper end came too soon

    def lacks_only_terminal_event(self, base: BaseStream) -> bool:
        return self.needs_terminal_event and not base.has_terminal_event and bool(self.shape(base))

    def variant(self, base: BaseStream) -> Variant | None:
        if (shaped := self.shape(base)) is None or self.lacks_only_terminal_event(base):
            return None
        rules = self.demand.rules
        if self.demand.family == "patience":
            place = {"stall": {"onNth": base.middle_event}, "respond": base.selector}
            rules = tuple(rule | place[rule["fault"]] | {"attempt": 1} for rule in rules)
        elif rules and rules[0]["fault"] == "respond":  # a client may also start again, with no id
            rules += (rules[0] | base.selector | _STARTING | {"attempt": 2},)
        return replace(shaped, demand=replace(self.demand, rules=rules))


def with_calls(base: BaseStream, calls: tuple[CalledTool, ...]) -> BaseStream | None:
    if base.recorded is not None or base.dialect == "sse" or base.dialect not in LLM_DIALECTS:
        return None
    calling = replace(base, calls=calls)
    return calling if calling.numbers_of("tool_call_start") else None  # some formats have only text


def _parallel(base: BaseStream) -> Variant | None:
    calling = with_calls(base, CALLS)
    return Variant(calling) if calling else None


def _pieces_of_last_call(base: BaseStream) -> list[int]:
    start = max(base.numbers_of("tool_call_start"), default=len(base.events))
    return [nth for nth in base.numbers_of("tool_call_delta") if nth > start]


def _cut_call(how: str, *, calls: int = 1, sent: int = 2) -> Callable[[BaseStream], Variant | None]:
    """Breaks the stream after so many pieces of the last call's arguments."""

    def shape(base: BaseStream) -> Variant | None:
        calling = with_calls(base, CALLS[:calls])
        if calling is None or not (pieces := _pieces_of_last_call(calling)):
            return None
        return Variant(calling, stop=Stop(BREAKS[how], pieces[sent]))

    return shape


def _cut_event(base: BaseStream) -> Variant | None:
    if (calling := with_calls(base, CALLS[:1])) is None:
        return None
    path = b"/srv/ap"
    nth, event = next((n, r) for n, r in enumerate(calling.records, 1) if path in r.data_bytes)
    keep = event.raw.index(path) + len(path) if path in event.raw else len(event.raw) * 3 // 4
    return Variant(calling, stop=Stop(BREAKS["end-inside-data"], nth, keep))


def _out_of_tokens(base: BaseStream) -> Variant | None:
    name, arguments = CALLS[0]
    calling = with_calls(base, (CalledTool(name, arguments[:16]),))
    return Variant(calling) if calling and _pieces_of_last_call(calling) else None


def _resumable(base: BaseStream) -> bool:
    ids = [record.id for record in base.records]
    return base.framing == "sse" and all(ids) and len(set(ids)) == len(ids) >= 4


def _first_break(base: BaseStream) -> Variant | None:
    return Variant(base, stop=Stop(BREAKS["abort"], 3)) if _resumable(base) else None


def _break_after_id(base: BaseStream) -> Variant | None:
    if not _resumable(base):
        return None
    event = base.records[base.middle_event - 1].raw
    [keep] = cuts.middle(event)
    if not any(line.startswith(b"id:") for line in event[:keep].splitlines()):
        keep = next(iter(cuts.BLANK_LINE(event)))  # the id follows the data
    return Variant(base, stop=Stop(BREAKS["abort-inside-event"], base.middle_event, keep))


def _tools(about: str, cause: str, shape: Callable[[BaseStream], Variant | None]) -> OptIn:
    return OptIn(Demand("tools", about, (cause,)), shape)


def _resume(about: str, wire: str, rule: dict[str, Any]) -> OptIn:
    demand = Demand("resume", about, (about,), (rule,), wire)
    return OptIn(demand, _first_break, needs_terminal_event=rule.get("end") == "clean")


def _second_stream(end: str, events: int) -> dict[str, Any]:
    return {"fault": "close", "attempt": 2, "onNth": events + 1, "when": "before", "end": end}


def _refusal(about: str, cause: str, status: int, **options: Any) -> OptIn:
    rule = {"fault": "respond", "name": REFUSAL, "status": status, **options}
    return OptIn(Demand("patience", about, (cause,), (rule,), f"[{status}]"), Variant)


def _status(status: int, **options: Any) -> OptIn:
    body = {"error": {"message": "Try again later."}}
    return _refusal(f"the first answer is a {status}", "status", status, bodyJson=body, **options)


OPT_INS = {
    "tools-parallel": _tools("the answer has two parallel tool calls", "parallel", _parallel),
    "tools-end-after-name": _tools(
        "the body ends after a tool call's name", "no arguments", _cut_call("early-end", sent=0)
    ),
    "tools-end-in-arguments": _tools(
        "the body ends halfway through a tool call's arguments", "end", _cut_call("early-end")
    ),
    "tools-end-in-second-call": _tools(
        "the body ends halfway through the second of two tool calls",
        "end",
        _cut_call("early-end", calls=2),
    ),
    "tools-end-inside-event": _tools(
        "the body ends inside an event of a tool call", "fragment", _cut_event
    ),
    "tools-abort-in-arguments": _tools(
        "the connection closes halfway through a tool call", "connection", _cut_call("abort")
    ),
    "tools-error-in-arguments": _tools(
        "the stream reports an error halfway through a tool call",
        "error",
        _cut_call("error-overloaded"),
    ),
    "tools-out-of-tokens": _tools(
        "the model runs out of tokens halfway through a tool call", "length", _out_of_tokens
    ),
    "resume-second-break": _resume(
        "the resumed stream breaks too", "one event and [FIN]", _second_stream("abort", 1)
    ),
    "resume-dies-at-start": _resume(
        "the resumed stream breaks before its first event",
        "no event and [FIN]",
        _second_stream("abort", 0),
    ),
    "resume-ends-at-start": _resume(
        "the resumed stream ends properly, but with no event",
        "no event and [end]",
        _second_stream("clean", 0),
    ),
    "resume-502": _resume(
        "the first reconnect gets a 502",
        "[502]",
        {"fault": "respond", **_RESUMING, "attempt": 1, "status": 502, "body": "Bad Gateway"},
    ),
    "resume-inside-event": OptIn(
        Demand("resume", "the connection closes inside an event, after its id", ("id",)),
        _break_after_id,
    ),
    "patience-silence": OptIn(
        Demand(
            "patience",
            "the stream goes silent for good",
            ("silence",),
            ({"fault": "stall"},),
            "[silence]",
        ),
        Variant,
    ),
    "patience-heartbeats": OptIn(
        Demand(
            "patience",
            "the stream has nothing but heartbeats for good",
            ("silence", "heartbeats"),
            ({"fault": "stall", "heartbeatMs": 500},),
            "[a comment every 0.5 s]",
        ),
        lambda base: Variant(base) if base.framing == "sse" else None,
    ),
    "patience-429": _status(429, responseHeaders={"Retry-After": "1"}),
    "patience-500": _status(500),
    "patience-503": _status(503),
    "patience-json": _refusal(
        "the first answer is a 200 with JSON", "no stream", 200, bodyJson={"status": "queued"}
    ),
    "patience-html": _refusal(
        "the first answer is a 200 with HTML",
        "no stream",
        200,
        body=_PAGE,
        responseHeaders={"Content-Type": "text/html"},
    ),
}


class _Outage(OptIn):
    def variant(self, base: BaseStream) -> Variant:
        rules = tuple(rule | base.selector for rule in self.demand.rules)
        return Variant(base, demand=replace(self.demand, rules=rules))


def _outage(about: str, status: int, **options: Any) -> OptIn:
    rule = {"fault": "respond", "name": REFUSAL, "status": status, "forMs": 1000, **options}
    return _Outage(Demand("conduct", about, (), (rule,), f"[{status}] for 1 s"), Variant)


CONDUCT = {
    "retry-after": _outage("the server asks for a wait of a second", 429),
    "outage": _outage(
        "the server is down for a second", 503, responseHeaders={"Retry-After": None}
    ),
    "after-done": OptIn(
        Demand("conduct", "the stream is whole", (), wire="a whole answer and [end]"),
        Variant,
        needs_terminal_event=True,
    ),
}
