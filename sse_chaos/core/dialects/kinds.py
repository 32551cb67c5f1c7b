"""What an event can mean, whatever its protocol.

Reading an event's kinds is the cost of every `kind` rule, so the usual answers are constants.
"""

from typing import Literal

Kind = Literal[
    "text_delta",
    "reasoning_delta",
    "tool_call_start",
    "tool_call_delta",
    "tool_call_done",
    "finish",
    "usage",
    "done",
    "error",
    "ping",
    "comment",
    "raw",
]
Kinds = frozenset[Kind]

NOTHING: Kinds = frozenset()
TEXT: Kinds = frozenset({"text_delta"})
REASONING: Kinds = frozenset({"reasoning_delta"})
CALL_START: Kinds = frozenset({"tool_call_start"})
CALL_DELTA: Kinds = frozenset({"tool_call_delta"})
CALL_DONE: Kinds = frozenset({"tool_call_done"})
WHOLE_CALL: Kinds = CALL_START | CALL_DELTA | CALL_DONE
FINISH: Kinds = frozenset({"finish"})  # the event says why the answer ended
USAGE: Kinds = frozenset({"usage"})
DONE: Kinds = frozenset({"done"})
ERROR: Kinds = frozenset({"error"})
PING: Kinds = frozenset({"ping"})
COMMENT: Kinds = frozenset({"comment"})
RAW: Kinds = frozenset({"raw"})
