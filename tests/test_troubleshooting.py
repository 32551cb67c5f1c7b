"""Each common mistake gets its audit message, and docs/troubleshooting.md quotes only those."""

import re
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[1] / "docs" / "troubleshooting.md"
FIXTURES = [
    {"urlPattern": "/chat", "events": [{"event": "word", "data": "one"}] * 3},
    {"urlPattern": "/json", "llm": {"dialect": "openai-chat", "text": "one"}},
]
ASKS_FOR_JSON = b'{"model": "any", "messages": []}'
# The rule's keys, the path that the app asks for, and whether it does so before the rule is set.
MISTAKES = {
    "no request came in this scope": ({}, None, False),
    "a matching request came with no tag": ({}, "/chat", False),
    "the nearest was": ({"urlPattern": "/caht"}, "/__chaos/s/test/chat", False),
    "came before the profile was set": ({}, "/__chaos/s/test/chat", True),
    "was not a stream": ({}, "/__chaos/s/test/json", False),
    "no event is named": ({"eventType": "token"}, "/__chaos/s/test/chat", False),
    "the dialect is unknown": ({"kind": "text_delta"}, "/__chaos/s/test/chat", False),
    "and `onNth` is": ({"onNth": 4}, "/__chaos/s/test/chat", False),
    "and `attempt` is": ({"attempt": 2}, "/__chaos/s/test/chat", False),
    "had no effect": ({"fault": "close", "onNth": 3}, "/__chaos/s/test/chat", False),
    "it was chosen, but": ({"fault": "split", "at": "utf8"}, "/__chaos/s/test/chat", False),
}


def test_the_page_quotes_real_messages():
    quotes = re.findall(r'(?m)^\| "(.+?)" \|', PAGE.read_text(encoding="utf-8"))
    assert quotes
    assert set(quotes) <= set(MISTAKES)


@pytest.mark.parametrize("quote", MISTAKES)
async def test_the_audit_says_it(start_proxy, quote):
    keys, path, too_early = MISTAKES[quote]
    proxy = await start_proxy(profile={"fixtures": FIXTURES})
    await proxy.put(scope="test")
    if too_early:
        await proxy.fetch(path)
    await proxy.put({"fault": "drop", **keys}, scope="test")
    if path and not too_early:
        await proxy.fetch(path, method="POST", body=ASKS_FOR_JSON)
    audit = await proxy.ok("GET", "/audit", scope="test")
    assert quote in audit["problems"][0]["message"]
