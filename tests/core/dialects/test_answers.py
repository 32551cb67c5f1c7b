"""What a dialect reads in a request, and the parts of an answer that depend on it."""

import hashlib
import json
import re

import pytest
from pydantic import ValidationError

from sse_chaos.core.dialects import LLM_DIALECTS, Answer, Ask
from sse_chaos.core.dialects.dialect import StreamError, as_map
from sse_chaos.core.dialects.llm import ToolCall
from sse_chaos.search.cases.base_stream import BaseStream
from tests.core.dialects.samples import events_in, spoilt

USER, MODEL, TOOL = ({"role": role} for role in ("user", "assistant", "tool"))
CALL, OUTPUT = {"type": "function_call"}, {"type": "function_call_output", "call_id": "call_2_1"}
ANY = {"model": "any"}
STEP = {"type": "step-start"}
REQUESTS = [
    ("openai-chat", "/", {**ANY, "messages": [USER]}, Ask(0, False, False)),
    (
        "openai-chat",
        "/openai/deployments/d/chat/completions",
        {"messages": [USER, MODEL, TOOL, TOOL, MODEL, TOOL], "stream": True},
        Ask(2, True, False),
    ),
    (
        "openai-chat",
        "/",
        {**ANY, "messages": [], "stream": True, "stream_options": {"include_usage": True}},
        Ask(),
    ),
    ("openai-chat", "/", {"messages": [USER]}, None),
    ("openai-responses", "/", {**ANY, "input": "Hi"}, Ask(0, False)),
    ("openai-responses", "/", {**ANY, "input": [USER, MODEL, CALL, CALL, OUTPUT]}, Ask(1, False)),
    (
        "openai-responses",
        "/",
        {**ANY, "input": [], "previous_response_id": "resp_2"},
        Ask(2, False),
    ),
    (
        "openai-responses",
        "/",
        {**ANY, "input": [], "previous_response_id": "resp_x"},
        Ask(1, False),
    ),
    ("openai-responses", "/", {**ANY, "input": [OUTPUT], "conversation": "c"}, Ask(2, False)),
    ("anthropic", "/", {**ANY, "messages": [USER, MODEL, USER, MODEL], "stream": True}, Ask(1)),
    ("gemini", "/m:generateContent", {"contents": [USER, {"role": "model"}, USER]}, Ask(1, False)),
    ("gemini", "/m:streamGenerateContent", {"contents": [USER]}, Ask()),
    (
        "gemini-interactions",
        "/",
        {"agent": "a", "input": "Hi", "previous_interaction_id": "interaction-3"},
        Ask(3, False),
    ),
    ("ollama", "/", {**ANY, "messages": [USER, MODEL, USER]}, Ask(1)),
    ("ollama", "/", {**ANY, "prompt": "Hi", "stream": False}, Ask(0, False, endpoint="generate")),
    ("ag-ui", "/", {"threadId": "t", "runId": "r", "messages": [USER]}, Ask(ids=("t", "r"))),
    (
        "ai-sdk",
        "/",
        {"messages": [{**MODEL, "id": "m", "parts": [STEP, STEP]}]},
        Ask(2, ids=("m",)),
    ),
    ("bedrock", "/model/m/converse-stream", {"messages": [USER, MODEL, USER]}, Ask(1)),
    ("bedrock", "/model/a%2Fb/converse", {"messages": [USER]}, Ask(0, False)),
    (
        "bedrock",
        "/model/arn/invoke",
        {"anthropic_version": "1", "messages": [USER]},
        Ask(0, False, endpoint="anthropic"),
    ),
    ("sse", "/", {"messages": [USER, MODEL, USER]}, Ask(1)),
]
PARALLEL = Answer(toolCalls=[{"name": "f"}, {"name": "g"}, {"name": "h", "id": "given"}])
every_dialect = pytest.mark.parametrize("name", LLM_DIALECTS)


def streamed(name, answer, turn=0):
    return "\n".join(message.text for message in LLM_DIALECTS[name].answer(answer, Ask(turn)))


def whole(name, answer):
    return json.dumps(LLM_DIALECTS[name].json_answer(answer, Ask(stream=False)))


@pytest.mark.parametrize(("name", "path", "body", "ask"), REQUESTS)
def test_what_a_request_asks_for(name, path, body, ask):
    dialect = LLM_DIALECTS[name]
    assert dialect.read(path, body) == ask
    for odd in (None, 1, "\ud800", [], [None], {}):
        for each in spoilt(body, odd):
            first, *_ = dialect.answer(Answer(), dialect.read(path, as_map(each)) or Ask())
            assert first.text.encode()


@every_dialect
@pytest.mark.parametrize("body", [None, {}, [], {"question": "Hi"}, {"stream": False}], ids=str)
def test_any_other_body_is_not_the_providers(name, body):
    assert LLM_DIALECTS[name].read("/", as_map(body)) is None


@every_dialect
def test_parallel_calls_each_start_and_have_ids_that_no_other_turn_has(name, read):
    _, kinds = read(events_in(name, LLM_DIALECTS[name].answer(PARALLEL, Ask())))
    assert sum("tool_call_start" in kind for kind in kinds) == 3
    turns = [streamed(name, PARALLEL, turn) for turn in range(12)]
    assert all('"given"' in turn for turn in turns)
    ids = set(re.findall(r'"(?:call|toolu)_[\d_]+"', "".join(turns)))
    assert len(ids) == (0 if name in ("gemini", "sse") else 24)


@pytest.mark.parametrize(
    ("name", "length", "filtered"),
    [
        ("openai-chat", "length", "content_filter"),
        ("openai-responses", "max_output_tokens", "content_filter"),
        ("anthropic", "max_tokens", "refusal"),
        ("gemini", "MAX_TOKENS", "SAFETY"),
        ("gemini-interactions", "incomplete", "incomplete"),
        ("ollama", "length", "stop"),
        ("bedrock", "max_tokens", "content_filtered"),
    ],
)
@pytest.mark.parametrize("spell", [streamed, whole])
def test_finish_reason_and_usage(name, length, filtered, spell):
    usage = {"inputTokens": 777, "outputTokens": 555}
    cut = spell(name, Answer(text="Hi", finishReason="length", usage=usage))
    assert all(word in cut for word in (f'"{length}"', "777", "555"))
    assert f'"{filtered}"' in spell(name, Answer(text="Hi", finishReason="content_filter"))


@pytest.mark.parametrize("text", ['{"city": "Os', "", "{", '{ "a" : 1 }'])
def test_arguments_as_text_are_sent_as_they_stand(text):
    assert "".join(ToolCall(name="f", arguments=text).pieces) == text
    answer = Answer(toolCall={"name": "f", "arguments": text})
    [call] = json.loads(whole("openai-chat", answer))["choices"][0]["message"]["tool_calls"]
    assert call["function"]["arguments"] == text
    is_malformed = not text.endswith("}")
    assert ("MALFORMED_FUNCTION_CALL" in streamed("gemini", answer)) == is_malformed
    assert ("tool-input-error" in streamed("ai-sdk", answer)) == is_malformed


def test_calls_are_given_once():
    with pytest.raises(ValidationError, match="cannot be used together"):
        Answer(toolCall={"name": "f"}, toolCalls=[{"name": "g"}])


def test_chat_has_a_chunk_with_no_choice_only_if_asked():
    for usage in (False, True):
        *chunks, _ = LLM_DIALECTS["openai-chat"].answer(Answer(text="Hi"), Ask(usage=usage))
        assert sum(not chunk.data["choices"] for chunk in chunks) == usage


@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("openai-chat", "0f5944e9"),
        ("openai-responses", "0837b78c"),
        ("anthropic", "4689a6f6"),
        ("gemini", "2561bbdc"),
        ("gemini-interactions", "097f58db"),
        ("ai-sdk", "f2a90511"),
        ("sse", "d0d36feb"),
    ],
)
def test_answers_keep_the_bytes_of_the_first_release(name, digest):
    """Users' rules count these events, and cut them at fixed offsets."""
    call = {"name": "f", "arguments": {"a": [1, "long long text"]}}
    answers = [Answer(), Answer(text=" "), Answer(text="a b\n"), Answer(reasoning="x y")]
    answers += [
        Answer(toolCall={"name": "f"}),
        Answer(reasoning="x y", text="é  b ", toolCall=call),
    ]
    dialect, seen = LLM_DIALECTS[name], hashlib.sha1()
    for answer in answers:
        for message in [
            *dialect.answer(answer, Ask()),
            *dialect.error(StreamError("server", "sse")),
        ]:
            text = message.text.replace(',"cache_write_tokens":0', "")  # which the SDK now requires
            seen.update(repr((message.event, text, message.id)).encode())
    assert seen.hexdigest()[:8] == digest


@pytest.mark.parametrize("name", sorted(LLM_DIALECTS.keys() - {"sse"}))
def test_check_can_play_every_dialect_that_answers(name):
    base = BaseStream.built_in(name)
    assert (len(base.text_events), bool(base.terminal_event)) == (5, True)
    assert base.data.startswith(b"{") == (name == "ollama")
    assert b'"choices":[]' not in base.data  # the usual loop over a chat's chunks would crash


@pytest.mark.parametrize(("finish", "status"), [("length", "incomplete"), (None, "completed")])
def test_a_responses_call_that_ran_out_of_tokens_is_incomplete(finish, status):
    calls = [{"name": "ls", "arguments": "{}"}, {"name": "rm", "arguments": '{"pa'}]
    answer = Answer.model_validate({"toolCalls": calls, "finishReason": finish})
    sent = [*LLM_DIALECTS["openai-responses"].answer(answer, Ask())]
    done = [m.data["item"] for m in sent if m.event == "response.output_item.done"]
    assert [item["status"] for item in done] == ["completed", status]
    assert sent[-1].data["response"]["output"] == done
