"""The providers' SDKs, with their own retries on, are accused of nothing."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anthropic
import openai
import pytest

from sse_chaos.client import ChaosClient

ASK = {"model": "any", "messages": [{"role": "user", "content": "Hi"}], "stream": True}
LIMITED = {"fault": "respond", "status": 429}
RULES = {
    "no fault": [],
    "an outage": [LIMITED | {"forMs": 300, "responseHeaders": {"retry-after-ms": 0}}],
    "a wait that outlasts its retries": [LIMITED | {"responseHeaders": {"retry-after-ms": 200}}],
    "a 401": [{"fault": "respond", "status": 401}],
    "a refused connection": [{"fault": "refuse", "onNth": 1}],
    "a lost answer": [{"fault": "cut", "afterBytes": 0, "onNth": 1}],
    "a reset": [{"fault": "close", "onNth": 2, "end": "reset"}],
    "a reset after the end": [{"fault": "close", "kind": "done", "when": "after", "end": "reset"}],
}


def openai_call(url):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="dummy")
    return lambda: [*client.chat.completions.create(**ASK)]


def anthropic_call(url):
    client = anthropic.Anthropic(base_url=url, api_key="dummy")
    return lambda: [*client.messages.create(max_tokens=9, **ASK)]


SDKS = {"openai-chat": openai_call, "anthropic": anthropic_call}


@pytest.fixture
async def in_scope(start_proxy, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    proxy = await start_proxy()

    def in_scope(dialect, rules):
        chaos = ChaosClient(proxy.url, scope="sdk")
        chaos.inject({"fixtures": [{"llm": {"dialect": dialect, "text": "a b c"}}], "rules": rules})
        return chaos, SDKS[dialect](chaos.url)

    return in_scope


@pytest.mark.parametrize("dialect", SDKS)
@pytest.mark.parametrize("rules", RULES.values(), ids=RULES)
async def test_asking_again_and_at_once_is_no_lapse(in_scope, dialect, rules):
    def run():
        chaos, call = in_scope(dialect, rules)

        def ask(_):
            with suppress(Exception):  # what it makes of the fault is not the question
                call()

        ask(1), ask(2)
        assert chaos.conduct()["findings"] == []
        with ThreadPoolExecutor() as pool:
            [*pool.map(ask, range(3))]
        assert chaos.conduct()["findings"] == []
        assert len(chaos.requests()) >= 5

    await asyncio.to_thread(run)


@pytest.mark.parametrize(
    ("dialect", "error", "name"),
    [
        ("openai-chat", openai.RateLimitError, "rate_limit_exceeded"),
        ("anthropic", anthropic.RateLimitError, "rate_limit_error"),
    ],
)
async def test_a_bare_429_reads_as_the_providers(in_scope, dialect, error, name):
    rule = LIMITED | {"responseHeaders": {"x-should-retry": "false"}}
    with pytest.raises(error) as raised:
        await asyncio.to_thread(lambda: in_scope(dialect, [rule])[1]())
    assert name in str(raised.value.body)
