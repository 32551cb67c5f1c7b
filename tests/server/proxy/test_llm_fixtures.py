import gzip
import json
import zlib

import brotli
import pytest

from sse_chaos.core.framing.message import Message
from sse_chaos.profiles import ProfileError, parse_profile
from tests.support.upstream import whole
from tests.support.zstd import zstd

CALL = {"name": "weather", "arguments": {"city": "Oslo"}}
TURNS = [{"toolCalls": [CALL, CALL]}, {"toolCall": CALL}, {"text": "It is sunny."}]


def chat(answered=0, **keys):
    asked, answer = ({"role": role, "content": "Hi"} for role in ("user", "assistant"))
    messages = [asked, *[answer, asked] * answered]
    return {
        "method": "POST",
        "body": json.dumps({"model": "m", "messages": messages, **keys}).encode(),
    }


def chunks(response):
    lines = response.body.decode().splitlines()
    return [json.loads(line[6:]) for line in lines if line.startswith("data: {")]


def text(response):
    deltas = (choice["delta"] for chunk in chunks(response) for choice in chunk["choices"])
    return "".join(delta.get("content") or "" for delta in deltas)


@pytest.fixture
def start(start_proxy):
    def start(llm, *rules, **keys):
        fixture = {"llm": {"dialect": "openai-chat", **llm}, **keys}
        return start_proxy(profile={"fixtures": [fixture], "rules": list(rules)})

    return start


async def test_a_request_for_no_stream_gets_json_that_rules_on_events_leave_alone(start):
    proxy = await start({"text": "Hello there"}, {"fault": "drop"}, end="open", intervalMs=60_000)
    response = await proxy.fetch(**chat())
    assert (response.headers["Content-Type"], response.ending) == ("application/json", "clean")
    assert json.loads(response.body)["choices"][0]["message"]["content"] == "Hello there"


async def test_a_json_answer_is_cut_as_its_fixture_says(start):
    assert (await (await start({"text": "Hi"}, end="abort")).fetch(**chat())).ending == "abort"


async def test_faults_on_requests_apply_to_a_json_answer(start):
    proxy = await start({"text": "Hi"}, {"fault": "cut", "afterBytes": 5})
    response = await proxy.fetch(**chat())
    assert (len(response.buffer), response.ending) == (5, "abort")


@pytest.mark.parametrize("body", [b"", b"not json", b"[]", b'{"prompt": 1}'])
async def test_a_request_in_no_providers_shape_streams_the_first_turn(start, body):
    proxy = await start({"turns": [{"text": "One"}, {"text": "Two"}]})
    response = await proxy.fetch(method="POST" if body else "GET", body=body)
    assert (text(response), chunks(response)[-1]["choices"]) == ("One", [])


async def test_the_usage_chunk_comes_only_if_it_is_asked_for(start):
    proxy = await start({"text": "Hi", "usage": {"inputTokens": 5, "outputTokens": 7}})
    assert all(chunk["choices"] for chunk in chunks(await proxy.fetch(**chat(stream=True))))
    asked = await proxy.fetch(**chat(stream=True, stream_options={"include_usage": True}))
    assert chunks(asked)[-1]["usage"]["total_tokens"] == 12


async def test_the_conversation_picks_the_turn_so_a_retry_gets_the_same(start):
    proxy = await start({"turns": TURNS})
    answers = [json.loads((await proxy.fetch(**chat(n))).body) for n in (2, 0, 1, 1)]
    last, first, second, again = (answer["choices"][0]["message"] for answer in answers)
    assert (last["content"], again) == ("It is sunny.", second)
    assert len({call["id"] for call in first["tool_calls"] + second["tool_calls"]}) == 3


async def test_one_answer_serves_every_turn(start):
    proxy = await start({"toolCall": CALL})
    first, later = [(await proxy.fetch(**chat(n, stream=True))).body for n in (0, 5)]
    assert first == later


async def test_past_the_last_turn_the_error_says_so(start):
    proxy = await start({"turns": TURNS})
    response = await proxy.fetch(**chat(3, stream=True))
    said = "asks for turn 4, but the last of the fixture's turns is turn 3"
    assert response.status == 400
    assert said in json.loads(response.body)["error"]["message"]
    assert said in (await proxy.requests())[0]["error"]


async def test_a_long_request_gets_its_turn_and_no_stream(start):
    proxy = await start({"turns": [{"text": "One"}, {"text": "Two"}]})
    response = await proxy.fetch(**chat(1, image="x" * 3_000_000, stream=False))
    assert json.loads(response.body)["choices"][0]["message"]["content"] == "Two"


def encoded(request, coding, compress):
    return request | {"body": compress(request["body"]), "headers": {"Content-Encoding": coding}}


@pytest.mark.parametrize(
    ("coding", "compress"),
    [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("br", brotli.compress),
        ("ZSTD", zstd.compress),
    ],
)
async def test_a_compressed_request_is_read_for_turns_selectors_and_claims(
    start_proxy, coding, compress
):
    proxy = await start_proxy()
    llm = {"dialect": "openai-chat", "turns": [{"text": "One"}, {"text": "Two words"}]}
    drop = {"fault": "drop", "requestJson": {"model": "m"}, "dataContains": "words"}
    await proxy.put(drop, scope="a", claim="nonce-" * 4, fixtures=[{"llm": llm}])
    request = chat(1, stream=True, user="nonce-" * 20)
    assert text(await proxy.fetch(**encoded(request, coding, compress))) == "Two"


@pytest.mark.parametrize(
    ("coding", "compress", "status", "said"),
    [
        ("gzip", bytes, 400, "not valid in its Content-Encoding"),
        ("lzma", bytes, 400, "not valid in its Content-Encoding"),
        ("zstd", lambda _: zstd.compress(bytes(40 << 20)), 413, "up to 32 MiB"),
        ("gzip", lambda _: gzip.compress(b"[]," * 300_000), 413, "500,000 commas"),
    ],
)
async def test_a_request_that_cannot_be_read_is_refused(start, coding, compress, status, said):
    response = await (await start({"text": "Hi"})).fetch(**encoded(chat(), coding, compress))
    assert (response.status, said in json.loads(response.body)["error"]["message"]) == (
        status,
        True,
    )


@pytest.mark.parametrize(
    ("dialect", "own", "others"),
    [
        (
            "anthropic",
            "/v1/messages?beta=true /api/files/chat",
            "/v1/messages/count_tokens?beta=true /v1/messages/batches /v1/models/m"
            " /publishers/anthropic/models/count-tokens:rawPredict",
        ),
        (
            "gemini",
            "/v1beta/models/m:generateContent /v1/models/a:b%3AstreamGenerateContent /chat",
            "/v1beta/models/m:countTokens /v1/projects/p/models/m%3AembedContent /v1beta/models/m",
        ),
        (
            "gemini-interactions",
            "/v1beta/interactions /v1beta/interactions/1?stream=true",
            "/v1beta/interactions/1/cancel /v1beta/files",
        ),
        ("openai-chat", "/v1/chat/completions /", "/v1/models /v1/embeddings /v1/responses"),
        (
            "openai-responses",
            "/v1/responses /v1/responses/resp_1?stream=true",
            "/v1/responses/input_tokens /v1/responses/resp_1/cancel /v1/chat/completions",
        ),
        (
            "bedrock",
            "/model/m/converse-stream /model/m/invoke",
            "/model/m/count-tokens /model/amazon.titan-embed-text-v2%3A0/invoke /async-invoke",
        ),
        ("ollama", "/api/chat /api/generate", "/api/tags /api/show /api/embed"),
    ],
)
async def test_a_providers_other_calls_are_left_to_the_upstream(
    proxy, upstream, dialect, own, others
):
    upstream.reply = whole(b"from the upstream")
    await proxy.put(fixtures=[{"llm": {"dialect": dialect, "text": "Hi"}}])
    for target in [*own.split(), *others.split()]:
        assert (await proxy.fetch(target, **chat())).status == 200
    assert [visit.target for visit in upstream.seen] == others.split()


async def test_each_turn_continues_by_itself(start):
    turns = [{"text": "a b c"}, {"text": "d e f"}]
    cut = {"fault": "close", "kind": "text_delta", "limit": 1}
    proxy = await start({"turns": turns}, cut, onReconnect="continue")
    got = [text(await proxy.fetch(**chat(n, stream=True))) for n in (0, 1, 0)]
    assert got == ["a", "d e f", " b c"]


async def test_a_frozen_profile_plays_the_turns(start, start_proxy):
    first = await start({"turns": TURNS}, {"fault": "drop", "probability": 0.5})
    bodies = [(await first.fetch(**chat(n, stream=True))).body for n in range(3)]
    second = await start_proxy()
    await second.ok("PUT", "/profile", await first.ok("GET", "/frozen", format="yaml"))
    assert [(await second.fetch(**chat(n, stream=True))).body for n in range(3)] == bodies


async def test_an_edit_of_the_finish_event_is_frozen_too(start, start_proxy):
    edit = {"set": {"choices.0.finish_reason": None}, "unset": "id"}
    first = await start({"text": "Hi"}, {"fault": "corrupt", "kind": "finish", **edit})
    response = await first.fetch(**chat(stream=True))
    last = chunks(response)[-1]
    assert (last["choices"][0]["finish_reason"], "id" in last) == (None, False)
    second = await start_proxy()
    await second.ok("PUT", "/profile", await first.ok("GET", "/frozen", format="yaml"))
    assert (await second.fetch(**chat(stream=True))).body == response.body


async def test_a_long_answer_is_made_only_as_far_as_it_is_sent(start, monkeypatch):
    proxy = await start({"text": "word " * (50 << 10)}, waitsMs=[0, 0, 60_000])
    made, init = [], Message.__init__
    monkeypatch.setattr(Message, "__init__", lambda m, **keys: made.append(init(m, **keys)))
    response = await (await proxy.open()).read_until(b"word")
    assert 0 < len(made) < 10
    response.close()


@pytest.mark.parametrize(
    ("llm", "message"),
    [
        ({"turns": []}, "llm.turns: should not be empty"),
        ({"turns": [{}], "text": "a"}, "with 'turns', 'text' goes inside a turn"),
        ({"turns": [{}, {"txet": "a"}]}, r"turns\[1\].txet: unknown key; did you mean 'text'"),
    ],
)
def test_mistakes_in_turns(llm, message):
    with pytest.raises(ProfileError, match=message):
        parse_profile({"fixtures": [{"llm": {"dialect": "sse", **llm}}]})
