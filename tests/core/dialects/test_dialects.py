import json
from itertools import groupby
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from sse_chaos.core.dialects import (
    DIALECTS,
    LLM_DIALECTS,
    Answer,
    Ask,
    DialectName,
    ErrorName,
    Kind,
    recognise,
)
from sse_chaos.core.dialects.dialect import StreamError, words
from sse_chaos.core.dialects.llm import ToolCall
from tests.core.dialects.samples import event, events, events_in, spoilt

ANSWER = Answer.model_validate(
    {
        "reasoning": "Let me see.",
        "text": "It is  sunny\nin Zürich. ",
        "toolCall": {"name": "weather", "arguments": {"city": "Zürich", "days": [1, 2]}},
    }
)
CALL = "tool_call_start tool_call_delta tool_call_done"
WHOLE_CALL = "tool_call_delta+tool_call_done+tool_call_start"
MEANINGS = {
    "openai-chat": "reasoning_delta text_delta tool_call_start tool_call_delta"
    " finish+tool_call_done usage done",
    "openai-responses": f"reasoning_delta text_delta {CALL} done+finish+usage",
    "anthropic": f"ping reasoning_delta text_delta {CALL} finish+usage done",
    "gemini": f"reasoning_delta text_delta done+finish+{WHOLE_CALL}+usage",
    "gemini-interactions": f"reasoning_delta text_delta {CALL} done+finish+usage",
    "ai-sdk": f"reasoning_delta text_delta {CALL} done+finish",
    "ag-ui": f"reasoning_delta text_delta {CALL} done",
    "bedrock": f"reasoning_delta text_delta {CALL} finish done+usage",
    "ollama": f"reasoning_delta text_delta {WHOLE_CALL} done+finish+usage",
    "sse": f"reasoning_delta text_delta {WHOLE_CALL} done",
}
every_dialect = pytest.mark.parametrize("name", LLM_DIALECTS)
seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def test_the_names_that_a_profile_may_use_are_the_dialects():
    others = {"a2a", "gradio", "langgraph", "llama-cpp", "mcp", "gemini-live", "openai-realtime"}
    assert set(get_args(DialectName)) == set(DIALECTS) == {*MEANINGS, *others}


@every_dialect
def test_an_answer_reads_back_as_what_it_says(name, read):
    found, kinds = read(events_in(name, DIALECTS[name].answer(ANSWER, Ask())))
    assert found == name
    assert [kind for kind, _ in groupby(kinds) if kind != "raw"] == MEANINGS[name].split()
    assert (kinds.count("reasoning_delta"), kinds.count("text_delta")) == (3, 5)


@pytest.mark.parametrize("name", sorted(LLM_DIALECTS.keys() - {"sse"}))
def test_a_provider_is_known_from_its_first_event_and_needs_no_event_names(name, read):
    messages = list(DIALECTS[name].answer(ANSWER, Ask()))
    assert recognise(events_in(name, messages)[0]).name == name
    assert read(events_in(name, messages, named=False)) == read(events_in(name, messages))


@pytest.mark.parametrize("name", sorted(LLM_DIALECTS.keys() - {"sse"}))
def test_a_stream_resumed_in_the_middle_of_its_text_is_recognised(name, read):
    stream = events_in(name, DIALECTS[name].answer(ANSWER, Ask()))
    start = read(stream)[1].index("text_delta")
    assert read(stream[start : start + 1]) == (name, ["text_delta"])


@every_dialect
def test_an_empty_answer_still_ends_once(name, read):
    found, kinds = read(events_in(name, DIALECTS[name].answer(Answer(), Ask())))
    assert found == name
    assert sum("done" in kind.split("+") for kind in kinds) == 1
    assert not any("delta" in kind for kind in kinds)


@pytest.mark.parametrize("name", sorted(DIALECTS.keys() - {"gemini-live"}))  # it closes instead
@pytest.mark.parametrize("framing", ["sse", "ndjson", "json-array"])
def test_errors_read_back_as_errors_and_differ(name, framing):
    dialect = DIALECTS[name]
    messages = [
        each for error in get_args(ErrorName) for each in dialect.error(StreamError(error, framing))
    ]
    assert [dialect.kinds(each) for each in events_in(name, messages, framing == "sse")] == [
        {"error"}
    ] * 3
    assert len({json.dumps(json.loads(message.text)) for message in messages}) == 3


@pytest.mark.parametrize("name", ["anthropic", "gemini-interactions"])
def test_one_streams_tool_call_does_not_end_in_another(name, read):
    read(events(DIALECTS[name].answer(Answer.model_validate({"toolCall": {"name": "f"}}), Ask())))
    stream = events(DIALECTS[name].answer(Answer(text="Hello"), Ask()))
    assert "tool_call_done" not in read(stream[2:])[1]


@seeded
@given(st.text(" \n\t\u2028aé"))
def test_words_join_to_the_text(text):
    assert "".join(words(text)) == text
    assert [word.strip() for word in words(text) if word.strip()] == text.split()


@pytest.mark.parametrize("arguments", [{}, {"a": 1}, {"text": 'a "long" one, é' * 9}])
def test_arguments_come_in_several_pieces(arguments):
    pieces = ToolCall(name="f", arguments=arguments).pieces
    assert len(pieces) > 1
    assert json.loads("".join(pieces)) == arguments


def test_arguments_must_be_a_map_or_text():
    with pytest.raises(ValidationError, match="arguments"):
        ToolCall(name="f", arguments=[1])


@pytest.mark.parametrize(
    "data",
    [
        {"state": "running"},
        {"type": "RUN_STARTED"},
        {"type": "TOOL_SOLD", "id": 1},
        {"done": False, "response": "Hi", "created_at": "today"},
        {"message": {"messageId": 1, "text": "Hi"}},
        {"task": {"id": 1, "status": "running"}},
        {"run_id": 1},
        {"msg": "estimation"},
        {"content": "Hi", "stop": False},
        {"jsonrpc": "no"},
        {"type": "error"},
        {"type": "error", "error": {"type": "timeout", "message": "Too slow"}},
        {"type": "start"},
        {"type": "finish"},
        {"type": "ping"},
        {"type": "response.sent", "to": "a@example.com"},
        {"error": {"code": 500, "message": "Failed"}},
        {"choices": ["yes", "no"]},
        {"candidates": [{"name": "A", "content": "Votes"}]},
        {"event_type": "step.start", "step": "build"},
        {"event_type": "interaction.click"},
        [{"type": "message_start"}],
        "[DONE]",
        "",
    ],
    ids=str,
)
def test_an_apps_own_events_show_no_provider(data):
    assert recognise(event(data)) is None


def chat(**choice):
    return {"choices": [choice]}


def live(**content):
    return {"serverContent": content}


def gemini(part):
    return {"candidates": [{"content": {"parts": [part]}}]}


@pytest.mark.parametrize(
    ("name", "data", "kinds"),
    [
        ("openai-chat", chat(delta={"role": "assistant", "content": ""}), ""),
        ("openai-chat", chat(delta={"refusal": "No"}), "text_delta"),
        ("openai-chat", chat(text="Hi"), "text_delta"),
        ("openai-chat", chat(delta={"reasoning": "Hm"}), "reasoning_delta"),
        ("openai-chat", chat(delta={"function_call": {"name": "f"}}), "tool_call_start"),
        ("openai-chat", chat(delta={}, finish_reason="stop"), "finish"),
        ("openai-chat", chat(delta={}, finish_reason="error"), "error finish"),
        ("openai-responses", {"type": "response.incomplete"}, "done finish"),
        ("openai-responses", {"type": "response.failed"}, "error finish"),
        ("openai-responses", {"type": "response.shell_call_command.delta"}, "tool_call_delta"),
        ("openai-responses", {"type": "response.audio.transcript.delta"}, "text_delta"),
        ("openai-responses", {"type": "response.reasoning_text.delta"}, "reasoning_delta"),
        ("openai-responses", {"type": "response.of.the.future"}, ""),
        ("anthropic", {"type": "content_block_delta", "delta": {"type": "signature_delta"}}, ""),
        ("gemini", {"promptFeedback": {"blockReason": "SAFETY"}}, "done finish"),
        ("gemini", {"promptFeedback": {"safetyRatings": []}}, ""),
        (
            "gemini",
            gemini({"functionCall": {"name": "f", "willContinue": True}}),
            "tool_call_start",
        ),
        ("gemini", gemini({"functionCall": {}}), "tool_call_done"),
        ("gemini-live", live(modelTurn={"parts": [{"text": "Hi"}]}), "text_delta"),
        ("gemini-live", live(modelTurn={"parts": [{"inlineData": {"data": "AA=="}}]}), ""),
        ("gemini-live", live(outputTranscription={"text": "Hi"}), "text_delta"),
        ("gemini-live", live(generationComplete=True), "finish"),
        ("gemini-live", live(turnComplete=True) | {"usageMetadata": {"a": 1}}, "done usage"),
        ("gemini-live", {"toolCall": {"functionCalls": [{}]}}, WHOLE_CALL.replace("+", " ")),
        ("openai-realtime", {"type": "response.output_audio_transcript.delta"}, "text_delta"),
        ("openai-realtime", {"type": "response.output_audio.delta"}, ""),
        ("openai-realtime", {"type": "response.function_call_arguments.delta"}, "tool_call_delta"),
        (
            "openai-realtime",
            {"type": "response.output_item.done", "item": {"type": "function_call"}},
            "tool_call_done",
        ),
        (
            "openai-realtime",
            {"type": "response.done", "response": {"status": "failed"}},
            "done finish error",
        ),
        ("gemini-interactions", "[DONE]", ""),
        ("ai-sdk", "[DONE]", ""),
        ("sse", "[DONE]", "done"),
        ("sse", {"type": "token"}, "text_delta"),
        ("sse", {"error": "Out of memory"}, "error"),
        ("sse", {"response": "", "done": True}, "done"),
        ("sse", {"response": "Hi", "done": False, "error": None}, ""),
    ],
)
def test_kinds_of_less_usual_events(name, data, kinds):
    assert type(DIALECTS[name])().kinds(event(data)) == set(kinds.split())


def test_an_events_own_name_beats_its_data():
    assert DIALECTS["sse"].kinds(event({"error": "One file failed"}, "progress")) == set()
    assert DIALECTS["sse"].kinds(event({"type": "error"}, "Keep-Alive")) == {"ping"}


@every_dialect
@pytest.mark.parametrize("odd", [None, 1, "x", [], [None], {}, {"type": []}], ids=str)
def test_data_of_any_shape_is_read_without_raising(name, odd):
    dialect = type(DIALECTS[name])()
    for message in [*dialect.answer(ANSWER, Ask()), *dialect.error(StreamError("server", "sse"))]:
        for data in spoilt(message.data, odd):
            recognise(event(data, message.event))
            assert dialect.kinds(event(data, message.event)) <= set(get_args(Kind))


@pytest.mark.parametrize("endpoint", ["anthropic", "openai-chat", "nova", "llama", "mistral"])
def test_bedrocks_chunks_mean_what_the_models_own_events_do(endpoint, read):
    stream = events_in("bedrock", DIALECTS["bedrock"].answer(ANSWER, Ask(endpoint=endpoint)))
    found, kinds = read(stream)
    assert (found, {each.name for each in stream}) == ("bedrock", {"chunk"})
    assert kinds.count("text_delta") == 5
    assert [sum(kind in each.split("+") for each in kinds) for kind in ("finish", "done")] == [1, 1]
    assert {"done", "usage"} <= set(kinds[-1].split("+"))
    assert ("tool_call_done" in "+".join(kinds)) == (endpoint not in ("llama", "mistral"))
    for each in stream:
        for data in spoilt(each.json, [None]):
            assert type(DIALECTS["bedrock"])().kinds(event(data, "chunk")) <= set(get_args(Kind))
