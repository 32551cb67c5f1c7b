"""Vercel's `ai`, reading its own UI message stream and each provider's fixture."""

import asyncio
import json
import subprocess
from pathlib import Path

import pytest

from tests.support.programs import need_npm_package

SCRIPT = Path(__file__).with_name("read-with-ai.mjs")
READERS = (
    "ai-sdk",
    "openai-chat",
    "openai-responses",
    "anthropic",
    "gemini",
    "gemini-interactions",
    "xai-chat",
    "xai-responses",
)


@pytest.fixture(autouse=True)
def _needs_node():
    need_npm_package("ai")


async def read_all(url):
    command = ["node", SCRIPT, url, *READERS]
    done = await asyncio.to_thread(subprocess.run, command, capture_output=True, timeout=100)
    assert done.returncode == 0, done.stderr.decode()
    results = json.loads(done.stdout)
    assert tuple(results) == READERS
    return results


async def test_reads_reasoning_text_and_a_tool_call(base_url, whole_answer):
    results = await read_all(await base_url())
    # Its OpenAI chat provider has no field for reasoning; its xAI one reads `reasoning_content`.
    assert results.pop("openai-chat") == {**whole_answer, "reasoning": "", "error": None}
    assert results == {reader: {**whole_answer, "error": None} for reader in results}


async def test_reports_the_error_fault_and_keeps_the_text_before_it(base_url, error):
    results = await read_all(await base_url(error.profile))
    outcomes = {
        reader: (got["text"], got["calls"], error.text in (got["error"] or ""))
        for reader, got in results.items()
    }
    assert outcomes == dict.fromkeys(READERS, ("Sunny in", [], True)), results
