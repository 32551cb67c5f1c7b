"""What LLM providers' events mean, and how each provider spells an answer or an error."""

from typing import Literal

from sse_chaos.core.dialects.ai_sdk import AiSdk
from sse_chaos.core.dialects.anthropic import Anthropic
from sse_chaos.core.dialects.dialect import Answer, Dialect, ErrorName, Kind
from sse_chaos.core.dialects.gemini import Gemini
from sse_chaos.core.dialects.gemini_interactions import GeminiInteractions
from sse_chaos.core.dialects.openai_chat import OpenAiChat
from sse_chaos.core.dialects.openai_responses import OpenAiResponses
from sse_chaos.core.dialects.sse import Sse
from sse_chaos.core.framing.record import Record

__all__ = [
    "DIALECTS",
    "Answer",
    "Dialect",
    "DialectName",
    "ErrorName",
    "Kind",
    "recognise",
]

DialectName = Literal[
    "openai-chat", "openai-responses", "anthropic", "gemini", "gemini-interactions", "ai-sdk", "sse"
]
DIALECTS: dict[str, Dialect] = {
    dialect.name: dialect()
    for dialect in (OpenAiChat, OpenAiResponses, Anthropic, Gemini, GeminiInteractions, AiSdk, Sse)
}


def recognise(event: Record) -> Dialect | None:
    """A new reader for the event's stream, or None if the event shows no provider."""
    if isinstance(event.json, dict):
        for dialect in DIALECTS.values():
            if dialect.recognises(event):
                return type(dialect)()
    return None
