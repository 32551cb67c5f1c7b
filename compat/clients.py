"""The clients that are checked. The JavaScript ones' versions are pinned in node/package.json."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Published:
    package: str
    version: str
    adapter: str  # a file in node/ or python/
    dialect: str = "sse"
    arguments: tuple[str, ...] = ()  # the adapter's, before the URL
    beside: tuple[str, ...] = ()  # more Python packages that the adapter needs

    @property
    def name(self) -> str:
        return f"{self.package} {self.version}".strip()

    @property
    def language(self) -> str:
        return "Python" if self.adapter.endswith(".py") else "JavaScript"


def _parser(version: str, module: str) -> Published:
    return Published("eventsource-parser", version, "eventsource-parser.mjs", arguments=(module,))


def _google(version: str, dialect: str) -> Published:
    arguments = (f"google-genai-{version}", dialect)
    return Published("@google/genai", version, "google-genai.mjs", dialect, arguments)


def _httpx_sse(version: str) -> Published:
    return Published("httpx-sse", version, "read_httpx_sse.py", beside=("httpx==0.29.0",))


def _openai(dialect: str) -> Published:
    return Published("openai", "3.76.1", "read_openai.py", dialect, (dialect,))


CHROMIUM = Published("Chromium's EventSource", "", "chromium.mjs")
CLIENTS = (
    CHROMIUM,
    _parser("3.0.0", "eventsource-parser-3.0.0"),
    _parser("3.0.5", "eventsource-parser-3.0.5"),
    _parser("4.1.3", "eventsource-parser"),
    Published("eventsource", "5.1.7", "eventsource.mjs"),
    Published("@microsoft/fetch-event-source", "2.0.1", "fetch-event-source.mjs"),
    Published("parse-sse", "0.1.0", "parse-sse.mjs"),
    _google("1.8.0", "gemini"),
    _google("2.32.0", "gemini"),
    _google("2.32.0", "gemini-interactions"),
    Published("@anthropic-ai/sdk", "1.25.0", "anthropic.mjs", "anthropic"),
    Published("ai", "6.0.347", "ai.mjs", "ai-sdk"),
    _httpx_sse("0.4.1"),
    _httpx_sse("0.4.2"),
    Published("sseclient-py", "2.1.2", "read_sseclient.py", beside=("requests==2.34.2",)),
    Published("launchdarkly-eventsource", "1.7.4", "read_launchdarkly.py"),
    _openai("openai-chat"),
    _openai("openai-responses"),
)
