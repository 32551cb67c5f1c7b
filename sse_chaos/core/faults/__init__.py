"""One file a fault: its options, and one function from a plan to what happens."""

from sse_chaos.core.faults.close import Close
from sse_chaos.core.faults.coalesce import Coalesce
from sse_chaos.core.faults.compress import Compress
from sse_chaos.core.faults.corrupt import Corrupt
from sse_chaos.core.faults.cut import Cut
from sse_chaos.core.faults.delay import Delay
from sse_chaos.core.faults.drop import Drop
from sse_chaos.core.faults.duplicate import Duplicate
from sse_chaos.core.faults.error import Error
from sse_chaos.core.faults.hang import Hang
from sse_chaos.core.faults.headers import Headers
from sse_chaos.core.faults.inject import Inject
from sse_chaos.core.faults.reframe import Reframe
from sse_chaos.core.faults.refuse import Refuse
from sse_chaos.core.faults.reorder import Reorder
from sse_chaos.core.faults.replay import Replay
from sse_chaos.core.faults.respond import Respond
from sse_chaos.core.faults.split import Split
from sse_chaos.core.faults.stall import Stall
from sse_chaos.core.faults.truncate import Truncate
from sse_chaos.core.rules.rule import Rule

# On one side of an event, or on one request, faults act in this order.
_IN_ORDER: list[type[Rule]] = [
    Delay,
    Stall,
    Replay,
    Inject,
    Error,
    Close,
    Drop,
    Corrupt,
    Reframe,
    Duplicate,
    Truncate,
    Split,
    Reorder,
    Coalesce,
    Hang,
    Headers,
    Compress,
    Cut,
    Refuse,
    Respond,
]

FAULTS: dict[str, type[Rule]] = {rule.model_fields["fault"].default: rule for rule in _IN_ORDER}
