"""Vercel's `ai`, reading its own UI message stream and each provider's fixture."""

import json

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


async def read_all(node, url):
    results = await node("ai", "read-with-ai.mjs", url, *READERS)
    assert tuple(results) == READERS
    return results


async def test_reads_reasoning_text_and_a_tool_call(node, base_url, whole_answer):
    results = await read_all(node, await base_url())
    # Its OpenAI chat provider has no field for reasoning; its xAI one reads `reasoning_content`.
    assert results.pop("openai-chat") == {**whole_answer, "reasoning": "", "error": None}
    assert results == {reader: {**whole_answer, "error": None} for reader in results}


async def test_reports_the_error_fault_and_keeps_the_text_before_it(node, base_url, error):
    results = await read_all(node, await base_url(error.profile))
    outcomes = {
        reader: (got["text"], got["calls"], error.text in (got["error"] or ""))
        for reader, got in results.items()
    }
    assert outcomes == dict.fromkeys(READERS, ("Sunny in", [], True)), results


async def test_runs_a_tool_loop_and_survives_a_broken_turn(node, agents_proxy, trip):
    cases = [("ai-sdk", True, None)] + [
        (reader, streams, recipe)
        for reader in READERS[1:6]
        for streams, recipe in [
            (True, None),
            (False, None),
            (True, "a_break_inside_a_tool_call"),
            (False, "a_turn_that_fails_once"),
        ]
    ]
    runs = [
        [reader, await agents_proxy.origin(recipe), streams] for reader, streams, recipe in cases
    ]
    results = await node("ai", "loop-with-ai.mjs", json.dumps(runs))
    # It retries a 503 by itself, and leaves a broken stream to the app.
    assert dict(zip(cases, results, strict=True)) == {
        case: {**trip, "failures": int(case[2] == "a_break_inside_a_tool_call")} for case in cases
    }
