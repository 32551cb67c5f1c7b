"""The clients that are checked. The JavaScript ones' versions are pinned in node/package.json."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

_PINNED = json.loads((Path(__file__).parent / "node" / "package.json").read_text())["dependencies"]

# The opt-in families. A parser makes no request, so it gets none. `resume` is for clients that
# reconnect after a break, and `tools` for calls that hand over whole tool calls.
_PARSES, _ASKS = (), ("patience",)
_RESUMES, _CALLS = ("resume", "patience"), ("tools", "patience")


@dataclass(frozen=True)
class Published:
    """One library at one version, and how to check it."""

    package: str
    version: str
    adapter: str  # a file in node/ or python/
    dialect: str = "sse"
    families: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()  # the adapter's, before the URL
    beside: tuple[str, ...] = ()  # more Python packages that the adapter needs

    @property
    def name(self) -> str:
        return f"{self.package} {self.version}".strip()

    @property
    def language(self) -> str:
        return "Python" if self.adapter.endswith(".py") else "JavaScript"


def _js(
    package: str, adapter: str, dialect: str, families: tuple[str, ...], *arguments: str
) -> Published:
    return Published(package, _PINNED[package], f"{adapter}.mjs", dialect, families, arguments)


def _py(
    requirement: str, adapter: str, dialect: str, families: tuple[str, ...], *beside: str
) -> Published:
    package, version = requirement.split("==")
    return Published(package, version, f"read_{adapter}.py", dialect, families, beside=beside)


def _openai(dialect: str, families: tuple[str, ...]) -> Published:
    return replace(_py("openai==3.76.1", "openai", dialect, families), arguments=(dialect,))


_PARSER = _js("eventsource-parser", "eventsource-parser", "sse", _PARSES, "eventsource-parser")
_GOOGLE = _js("@google/genai", "google-genai", "gemini", _CALLS, "@google/genai", "gemini")
_HTTPX_SSE = _py("httpx-sse==0.4.3", "httpx_sse", "sse", _ASKS, "httpx==0.29.0")
_INTERACTIONS = "gemini-interactions"

CHROMIUM = Published("Chromium's EventSource", "", "chromium.mjs")
GROUPS = {
    "Server-Sent Events": (
        CHROMIUM,
        _PARSER,
        _js("eventsource", "eventsource", "sse", _RESUMES),
        _js("eventsource-client", "eventsource-client", "sse", _RESUMES),
        _js("@microsoft/fetch-event-source", "fetch-event-source", "sse", _RESUMES),
        _js("parse-sse", "parse-sse", "sse", _PARSES),
        _js("undici", "undici", "sse", _RESUMES),
        _HTTPX_SSE,
        _py("sseclient-py==2.1.2", "sseclient", "sse", _PARSES, "requests==2.34.2"),
        _py("launchdarkly-eventsource==1.7.4", "launchdarkly", "sse", _ASKS),
        _py("aiohttp-sse-client2==0.3.0", "aiohttp_sse_client", "sse", _ASKS),
    ),
    "Providers' SDKs": (
        _js("openai", "openai", "openai-chat", _CALLS),
        _js("@anthropic-ai/sdk", "anthropic", "anthropic", _CALLS),
        _GOOGLE,
        _js("@google/genai", "google-genai", _INTERACTIONS, _ASKS, "@google/genai", _INTERACTIONS),
        _js("groq-sdk", "groq", "openai-chat", _ASKS),
        _js("ollama", "ollama", "ollama", _CALLS),
        _openai("openai-chat", _ASKS),
        _openai("openai-responses", _CALLS),
        _py("anthropic==2.25.0", "anthropic", "anthropic", _CALLS),
        _py("google-genai==3.12.0", "google_genai", "gemini", _CALLS),
        _py("ollama==0.6.5", "ollama", "ollama", _CALLS),
    ),
    "Gateways and their clients": (
        _js("portkey-ai", "portkey", "openai-chat", _ASKS),
        _js("@openrouter/sdk", "openrouter", "openai-chat", _ASKS),
        _py("litellm==1.114.2", "litellm", "openai-chat", _CALLS),
        _py("huggingface-hub==2.8.0", "huggingface", "openai-chat", _ASKS),
    ),
    "Agent frameworks": (
        _js("ai", "ai", "ai-sdk", _CALLS),
        _py("langchain-openai==1.8.11", "langchain", "openai-chat", _CALLS),
        _py("openai-agents==0.28.0", "openai_agents", "openai-chat", _CALLS),
        _py(
            "pydantic-ai-slim==2.82.0",
            "pydantic_ai",
            "openai-chat",
            _CALLS,
            "openai==3.76.1",
            "tiktoken",
        ),
    ),
    "Agent protocols": (
        _js("@modelcontextprotocol/client", "mcp-client", "mcp", _RESUMES),
        _js("@modelcontextprotocol/sdk", "mcp-sdk", "mcp", _RESUMES),
        _js("@ag-ui/client", "ag-ui", "ag-ui", _CALLS),
        _js("@a2a-js/sdk", "a2a", "a2a", _ASKS),
        _js("@langchain/langgraph-sdk", "langgraph", "langgraph", _RESUMES),
        _py("mcp==2.4.1", "mcp", "mcp", _RESUMES),
        _py("a2a-sdk==1.4.1", "a2a", "a2a", _ASKS),
        _py("langgraph-sdk==0.4.17", "langgraph", "langgraph", _RESUMES),
    ),
}
CLIENTS = tuple(client for group in GROUPS.values() for client in group)
# For the tests, which look for bugs that later versions have fixed.
OLDER = (
    replace(_PARSER, version="3.0.0", arguments=("eventsource-parser-3.0.0",)),
    replace(_PARSER, version="3.0.5", arguments=("eventsource-parser-3.0.5",)),
    replace(_GOOGLE, version="1.8.0", arguments=("google-genai-1.8.0", "gemini")),
    replace(_GOOGLE, version="2.32.0", arguments=("google-genai-2.32.0", "gemini")),
    replace(_HTTPX_SSE, version="0.4.1"),
    replace(_HTTPX_SSE, version="0.4.2"),
)
