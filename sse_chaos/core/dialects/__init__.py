"""What the events of LLM and agent protocols mean, and how each spells an answer or an error.

To add a dialect, write its file and put its class in `_CLASSES`. No other code names one.
"""

import re
from typing import TYPE_CHECKING, Literal

from sse_chaos.core.dialects.a2a import A2a
from sse_chaos.core.dialects.ag_ui import AgUi
from sse_chaos.core.dialects.ai_sdk import AiSdk
from sse_chaos.core.dialects.anthropic import Anthropic
from sse_chaos.core.dialects.bedrock import Bedrock
from sse_chaos.core.dialects.dialect import Dialect, ErrorName, Fields, as_map
from sse_chaos.core.dialects.gemini import Gemini
from sse_chaos.core.dialects.gemini_interactions import GeminiInteractions
from sse_chaos.core.dialects.gemini_live import GeminiLive
from sse_chaos.core.dialects.gradio import Gradio
from sse_chaos.core.dialects.kinds import Kind
from sse_chaos.core.dialects.langgraph import LangGraph
from sse_chaos.core.dialects.llama_cpp import LlamaCpp
from sse_chaos.core.dialects.llm import Answer, Ask, LlmDialect
from sse_chaos.core.dialects.mcp import Mcp
from sse_chaos.core.dialects.ollama import Ollama
from sse_chaos.core.dialects.openai_chat import OpenAiChat
from sse_chaos.core.dialects.openai_realtime import OpenAiRealtime
from sse_chaos.core.dialects.openai_responses import OpenAiResponses
from sse_chaos.core.dialects.sse import Sse
from sse_chaos.core.framing import FramingName, framing_of_type
from sse_chaos.core.framing.aws_eventstream import AwsFrame
from sse_chaos.core.framing.record import Record

__all__ = ["Answer", "Ask", "Dialect", "ErrorName", "Kind", "LlmDialect"]

# An event belongs to the first that recognises it. Mcp takes any JSON-RPC that A2a has left.
_CLASSES: tuple[type[Dialect], ...] = (
    Bedrock,
    OpenAiChat,
    OpenAiRealtime,
    OpenAiResponses,
    Anthropic,
    GeminiLive,
    Gemini,
    GeminiInteractions,
    AiSdk,
    AgUi,
    Ollama,
    LlamaCpp,
    Gradio,
    LangGraph,
    A2a,
    Mcp,
    Sse,
)
DIALECTS = {each.name: each() for each in _CLASSES}
HTTP_DIALECTS = [name for name, each in DIALECTS.items() if not each.on_sockets]
LLM_DIALECTS = {name: each for name, each in DIALECTS.items() if isinstance(each, LlmDialect)}
DIALECT_OF_FRAMING = {each.own_framing: each for each in DIALECTS.values() if each.own_framing}
SESSION_HEADERS = frozenset(name for each in _CLASSES for name in each.session_headers)
MODEL_PATHS = tuple(end for each in _CLASSES for end in each.model_paths)
_ARRAY_PATHS = tuple(end for each in _CLASSES for end in each.array_paths)
_MARKS = "|".join(re.escape(mark) for each in _CLASSES for mark in each.marks)
TELLING = re.compile(rf'"(?=\w\w)(?:{_MARKS})'.encode())
"""Bytes in which this finds nothing hold no event of text that shows a dialect."""

if TYPE_CHECKING:  # a type checker cannot follow a Literal that is made at run time
    DialectName = str
    LlmDialectName = str
else:
    DialectName = Literal[*DIALECTS]
    LlmDialectName = Literal[*LLM_DIALECTS]


def recognise(event: Record) -> Dialect | None:
    """A new reader for the event's stream, or None if the event shows no dialect."""
    if not TELLING.search(event.raw) and not isinstance(event, AwsFrame):
        return None
    data = as_map(event.json)
    for dialect in DIALECTS.values():
        if dialect.recognises(event, data):
            return type(dialect)(data)
    return None


def dialect_of_request(body: Fields) -> Dialect | None:
    """The dialect that a request's JSON asks for, where it leaves no doubt."""
    return next((each for each in DIALECTS.values() if each.recognises_request(body)), None)


def framing_of(content_type: str, path: str) -> FramingName | None:
    """How the response to a request for this path is framed, or None if it is not a stream."""
    is_json = content_type.partition(";")[0].strip().lower() == "application/json"
    if is_json and path.endswith(_ARRAY_PATHS):
        return "json-array"
    return framing_of_type(content_type)
