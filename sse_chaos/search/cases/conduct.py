"""The cases that tempt a client to retry, and in which only its conduct is judged.

They have no causes, so each stands for all other cases that show the same lapse.
"""

from dataclasses import replace
from typing import Any

from sse_chaos.search.cases.base_stream import BaseStream
from sse_chaos.search.cases.families import REFUSAL, OptIn
from sse_chaos.search.cases.variant import Demand, Variant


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
