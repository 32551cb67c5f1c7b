"""Kinds, on streams that the providers really sent."""

from itertools import groupby

import pytest

from sse_chaos.core.framing import FRAMERS
from sse_chaos.core.framing.record import Role
from tests.support.programs import RECORDED_STREAMS as STREAMS

pytestmark = pytest.mark.skipif(STREAMS is None, reason="RECORDED_STREAMS names no folder")

# Each file's dialect and its events' kinds in order, where `*N` is N in a row.
EXPECTED = {
    "anthropic-text": ("anthropic", "raw*2 ping text_delta raw finish+usage done"),
    "anthropic-thinking-tool": (
        "anthropic",
        "raw*2 ping reasoning_delta*2 raw*3 text_delta raw tool_call_start tool_call_delta*9 "
        "tool_call_done raw*3 text_delta*8 raw finish+usage done",
    ),
    "gemini-error-mid-stream": ("gemini", "done+finish+text_delta*2"),
    "gemini-interactions-text": (
        "gemini-interactions",
        "raw*6 text_delta raw done+finish+usage raw",
    ),
    "gemini-interactions-tool-call": (
        "gemini-interactions",
        "raw*5 tool_call_start tool_call_delta tool_call_done done+finish+usage raw",
    ),
    "gemini-text": ("gemini", "text_delta+usage*2 done+finish+text_delta+usage"),
    "gemini-thinking": (
        "gemini",
        "reasoning_delta+usage*3 text_delta+usage done+finish+text_delta+usage",
    ),
    "gemini-tool-call": (
        "gemini",
        "done+finish+tool_call_delta+tool_call_done+tool_call_start+usage",
    ),
    "gemini-utf8": ("gemini", "done+finish+text_delta*4"),
    "openai-chat-text": ("openai-chat", "raw text_delta*8 finish usage done"),
    "openai-chat-tool-call": (
        "openai-chat",
        "tool_call_start tool_call_delta*5 finish+tool_call_done usage done",
    ),
    "openai-responses-text": ("openai-responses", "raw*4 text_delta*7 raw*3 done+finish+usage"),
    "openai-responses-tool-call": (
        "openai-responses",
        "raw*2 tool_call_start tool_call_delta*5 raw tool_call_done done+finish+usage",
    ),
    "openrouter-comments-error": (
        "openai-chat",
        "reasoning_delta finish+reasoning_delta finish error+usage done",
    ),
    "xai-chat-reasoning-tool-call": (
        "openai-chat",
        "reasoning_delta*5 tool_call_delta+tool_call_start finish+tool_call_done usage done",
    ),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_kinds(name, read):
    framer = FRAMERS["sse"]()
    records = framer.feed((STREAMS / f"{name}.sse").read_bytes()) + framer.finish()
    dialect, kinds = read(record for record in records if record.role is Role.EVENT)
    runs = (f"{kind}*{len(list(run))}".removesuffix("*1") for kind, run in groupby(kinds))
    assert (dialect, " ".join(runs)) == EXPECTED[name]
