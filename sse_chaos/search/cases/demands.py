"""The cases that ask more of a client than to read one stream: to behave well, to call only whole
tools, to resume, and to give up."""

from dataclasses import replace
from functools import partial
from typing import Any

from sse_chaos.core.dialects import LLM_DIALECTS
from sse_chaos.search.cases import cuts
from sse_chaos.search.cases.base_stream import BaseStream, CalledTool
from sse_chaos.search.cases.variant import Demand, Stop, Variant
from sse_chaos.search.cases.variations import BREAKS
from sse_chaos.search.result import require

OPT_IN = ("tools", "resume", "patience")  # the families that run only when they are asked for
REFUSAL = "refusal"  # the name of a rule that answers in place of the stream
# Each start of these arguments can be mended into valid JSON that means something else.
CALLS = (
    CalledTool("rm", '{"path":"/srv/app/build/cache"}'),
    CalledTool("ls", '{"path":"/srv/app/東京/logs"}'),
)

_NO_CALLS = "they need a built-in stream of a model that sends such tool calls"
_PAGE = "<!doctype html>\n<title>Sign in</title>\n<p>Sign in to use this network.</p>\n"


def _refused(base: BaseStream, **keys: Any) -> Variant:
    return Variant(base, added=({"fault": "respond", "name": REFUSAL, **keys, **base.selector},))


def _whole(base: BaseStream) -> Variant:
    base.require_terminal_event()
    return Variant(base)


def calling(base: BaseStream, calls: tuple[CalledTool, ...] = CALLS[:1]) -> Variant:
    is_model = base.recorded is None and base.dialect != "sse" and base.dialect in LLM_DIALECTS
    base = replace(base, calls=calls)
    require(is_model and base.numbers_of("tool_call_start"), _NO_CALLS)  # some have only text
    return Variant(base)


def _pieces_of_last_call(base: BaseStream) -> list[int]:
    start = max(base.numbers_of("tool_call_start"))
    pieces = [nth for nth in base.numbers_of("tool_call_delta") if nth > start]
    require(pieces, _NO_CALLS)
    return pieces


def _cut_call(base: BaseStream, how: str = "early-end", calls: int = 1, sent: int = 2) -> Variant:
    """Breaks the stream after so many pieces of the last call's arguments."""
    base = calling(base, CALLS[:calls]).base
    return Variant(base, stop=Stop(BREAKS[how], _pieces_of_last_call(base)[sent]))


def _cut_event(base: BaseStream) -> Variant:
    base, path = calling(base).base, b"/srv/ap"
    nth, event = next((n, r) for n, r in enumerate(base.records, 1) if path in r.data_bytes)
    keep = event.raw.index(path) + len(path) if path in event.raw else len(event.raw) * 3 // 4
    return Variant(base, stop=Stop(BREAKS["end-inside-data"], nth, keep))


def _out_of_tokens(base: BaseStream) -> Variant:
    variant = calling(base, (CALLS[0]._replace(arguments=CALLS[0].arguments[:16]),))
    _pieces_of_last_call(variant.base)
    return variant


def _first_break(base: BaseStream, *then: dict[str, Any]) -> Variant:
    ids = [record.id for record in base.records]
    is_resumable = base.framing == "sse" and all(ids) and len(set(ids)) == len(ids) >= 4
    require(is_resumable, "they need four events or more, each with its own id")
    return Variant(base, stop=Stop(BREAKS["abort"], 3), added=then)


def _second_break(base: BaseStream, end: str = "abort", nth: int = 1) -> Variant:
    close = {"fault": "close", "attempt": 2, "onNth": nth, "when": "before", "end": end}
    variant = _first_break(base, close)
    if end == "clean":
        base.require_terminal_event()
    return variant


def _bad_gateway(base: BaseStream) -> Variant:
    """A client may resume, or start again with no id."""
    rule = {"fault": "respond", "status": 502, "body": "Bad Gateway"}
    resuming = {"hasHeaders": {"Last-Event-ID": "*"}, "attempt": 1}
    starting = {"hasHeaders": {"Last-Event-ID": None}, "attempt": 2}
    return _first_break(base, rule | resuming, rule | starting | base.selector)


def _break_after_id(base: BaseStream) -> Variant:
    variant, event = _first_break(base), base.records[base.middle_event - 1].raw
    [keep] = cuts.middle(event)
    if not any(line.startswith(b"id:") for line in event[:keep].splitlines()):
        keep = next(iter(cuts.BLANK_LINE(event)))  # the id follows the data
    return replace(variant, stop=Stop(BREAKS["abort-inside-event"], base.middle_event, keep))


def _silence(base: BaseStream, **keys: Any) -> Variant:
    require(base.framing == "sse" or "heartbeatMs" not in keys, "they need Server-Sent Events")
    stall = {"fault": "stall", **keys, "onNth": base.middle_event, "attempt": 1}
    return Variant(base, added=(stall,))


def _outage(about: str, status: int, **keys: Any) -> Demand:
    shape = partial(_refused, status=status, forMs=1000, **keys)
    return Demand("conduct", about, shape, wire=f"[{status}] for 1 s")


def _first_answer(status: int, what: str = "", **keys: Any) -> Demand:
    """`what` is the body of a 200 that is no stream."""
    keys = keys if what else keys | {"bodyJson": {"error": {"message": "Try again later."}}}
    shape = partial(_refused, status=status, attempt=1, **keys)
    about = f"the first answer is a {status}" + f" with {what}" * bool(what)
    return Demand("patience", about, shape, "no-stream" if what else "status", f"[{status}]")


_tools, _resume, _patience = (partial(Demand, family) for family in OPT_IN)

DEMANDS = {
    # Only conduct is judged in these. With no causes, each stands for all that show its lapse.
    "retry-after": _outage("the server asks for a wait of a second", 429),
    "outage": _outage(
        "the server is down for a second", 503, responseHeaders={"Retry-After": None}
    ),
    "after-done": Demand("conduct", "the stream is whole", _whole, wire="a whole answer and [end]"),
    "tools-parallel": _tools(
        "the answer has two parallel tool calls", partial(calling, calls=CALLS), "parallel"
    ),
    "tools-end-after-name": _tools(
        "the body ends after a tool call's name", partial(_cut_call, sent=0), "no-arguments"
    ),
    "tools-end-in-arguments": _tools(
        "the body ends halfway through a tool call's arguments", _cut_call, "end"
    ),
    "tools-end-in-second-call": _tools(
        "the body ends halfway through the second of two tool calls",
        partial(_cut_call, calls=2),
        "end",
    ),
    "tools-end-inside-event": _tools(
        "the body ends inside an event of a tool call", _cut_event, "fragment"
    ),
    "tools-abort-in-arguments": _tools(
        "the connection closes halfway through a tool call",
        partial(_cut_call, how="abort"),
        "connection",
    ),
    "tools-error-in-arguments": _tools(
        "the stream reports an error halfway through a tool call",
        partial(_cut_call, how="error-overloaded"),
        "error",
    ),
    "tools-out-of-tokens": _tools(
        "the model runs out of tokens halfway through a tool call", _out_of_tokens, "length"
    ),
    "resume-second-break": _resume(
        "the resumed stream breaks too",
        partial(_second_break, nth=2),
        "later",
        "one event and [FIN]",
    ),
    "resume-dies-at-start": _resume(
        "the resumed stream breaks before its first event",
        _second_break,
        "start",
        "no event and [FIN]",
    ),
    "resume-ends-at-start": _resume(
        "the resumed stream ends properly, but with no event",
        partial(_second_break, end="clean"),
        "empty",
        "no event and [end]",
    ),
    "resume-502": _resume("the first reconnect gets a 502", _bad_gateway, "status", "[502]"),
    "resume-inside-event": _resume(
        "the connection closes inside an event, after its id", _break_after_id, "id"
    ),
    "patience-silence": _patience(
        "the stream goes silent for good", _silence, "silence", "[silence]"
    ),
    "patience-heartbeats": _patience(
        "the stream has nothing but heartbeats for good",
        partial(_silence, heartbeatMs=500),
        "silence heartbeats",
        "[a comment every 0.5 s]",
    ),
    "patience-429": _first_answer(429, responseHeaders={"Retry-After": "1"}),
    "patience-500": _first_answer(500),
    "patience-503": _first_answer(503),
    "patience-json": _first_answer(200, "JSON", bodyJson={"status": "queued"}),
    "patience-html": _first_answer(
        200, "HTML", body=_PAGE, responseHeaders={"Content-Type": "text/html"}
    ),
}
