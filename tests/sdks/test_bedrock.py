"""AWS's own SDKs, with made-up keys, against fixtures, faults and a mock that checks signatures."""

import asyncio
import hashlib
import hmac
import json
import os
import re
import ssl
from urllib.parse import quote

import anthropic
import boto3
import pytest
import trustme
from botocore.config import Config
from botocore.exceptions import ClientError

from tests.support.frames import FRAMES, delta
from tests.support.upstream import ScriptedUpstream

MODEL, KEY = "anthropic.claude-v9:0", "made-up"
TEXT = "Sunny in Zürich today"
CALL = {"name": "weather", "arguments": {"city": "Zürich"}}
ASKED = [{"role": "user", "content": [{"text": "Hi"}]}]
THIRD = {"kind": "text_delta", "onNth": 3}
BEFORE = {**THIRD, "when": "before"}
# A rule, the text that comes, and the error in boto3 and in JavaScript.
FAULTS = [
    ({"fault": "split", "size": 7, "gapMs": 1}, TEXT, None, None),
    ({"fault": "coalesce"}, TEXT, None, None),
    ({"fault": "reframe", "padTo": 70_000, **THIRD}, TEXT, None, None),
    ({"fault": "stall", "ms": 30, "heartbeatMs": 10, **THIRD}, TEXT, None, None),
    ({"fault": "drop", **THIRD}, "Sunny in today", None, None),
    ({"fault": "duplicate", **THIRD}, "Sunny in Zürich Zürich today", None, None),
    ({"fault": "reorder", **THIRD}, "Sunny in today Zürich", None, None),
    ({"fault": "corrupt", "set": {"delta.text": "!"}, **THIRD}, "Sunny in! today", None, None),
    ({"fault": "corrupt", "strategy": "checksum", **THIRD}, "Sunny in", "Checksum", "checksum"),
    ({"fault": "close", **BEFORE}, "Sunny in", None, None),
    ({"fault": "close", "end": "abort", **BEFORE}, "Sunny in", "ProtocolError", "NGHTTP2"),
    ({"fault": "close", "end": "reset", **BEFORE}, "Sunny in", "ProtocolError", "NGHTTP2"),
    ({"fault": "truncate", **THIRD}, "Sunny in", None, "Truncated event message"),
    ({"fault": "error", **BEFORE}, "Sunny in", *["erviceUnavailableException.*overloaded"] * 2),
    ({"fault": "error", "error": "rate-limit", **BEFORE}, "Sunny in", *["hrottlingExcept"] * 2),
    ({"fault": "error", "error": "server", **BEFORE}, "Sunny in", *["nternalServerExcept"] * 2),
]
each_call = pytest.mark.parametrize("call", ["converse", "invoke"])


@pytest.fixture(autouse=True)
def nothing_of_this_machine(monkeypatch):
    for name in [*os.environ]:
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)


def client_of(url, verify=None, **config):
    return boto3.client(
        "bedrock-runtime",
        "us-east-1",
        endpoint_url=url,
        aws_access_key_id=KEY,
        aws_secret_access_key=KEY,
        aws_session_token="made-up-too",
        verify=verify,
        config=Config(retries={"total_max_attempts": 1}, **config),
    )


def chunks_of(client, model, **body):
    answer = client.invoke_model_with_response_stream(modelId=model, body=json.dumps(body))
    return (json.loads(event["chunk"]["bytes"]) for event in answer["body"])


def read(client, call):
    text = ""
    try:
        if call == "converse":
            stream = client.converse_stream(modelId=MODEL, messages=ASKED)["stream"]
            events = (event.get("contentBlockDelta", {}) for event in stream)
        else:
            events = chunks_of(client, MODEL, anthropic_version="bedrock-2023-05-31", messages=[])
        for event in events:
            text += event.get("delta", {}).get("text", "")
    except Exception as error:
        return text, repr(error)
    return text, None


@pytest.fixture
async def serving(start_proxy):
    """`await serving(answer, *rules)`: the URL of a new scope. Every rule must take effect."""
    proxy, scopes = await start_proxy(), []

    async def serving(answer, *rules):
        scopes.append(scope := str(len(scopes)))
        fixture = {"llm": {"dialect": "bedrock", **answer}, "intervalMs": 1}
        await proxy.put(*rules, scope=scope, fixtures=[fixture])
        return f"{proxy.url}/__chaos/s/{scope}"

    yield serving
    for scope in scopes:
        audit = await proxy.ok("GET", "/audit", scope=scope)
        assert audit["ok"], audit["problems"]


def assert_met(results, column):
    for (rule, wanted, *errors), (text, error) in zip(FAULTS, results, strict=True):
        assert text == wanted, (rule, error)
        assert re.search(errors[column], error or "") if errors[column] else not error, (
            rule,
            error,
        )


@each_call
async def test_boto3_meets_the_faults(serving, call):
    urls = [await serving({"text": TEXT}, rule) for rule, *_ in FAULTS]
    assert_met([await asyncio.to_thread(read, client_of(url), call) for url in urls], 0)


@each_call
async def test_the_sdk_for_javascript_meets_the_faults(serving, node, call):
    urls = [await serving({"text": TEXT}, rule) for rule, *_ in FAULTS]
    package = "@aws-sdk/client-bedrock-runtime"
    assert_met(await node(package, "read-with-aws.mjs", call, *urls), 1)


async def test_a_conversation_goes_turn_by_turn_with_or_without_a_stream(serving):
    client = client_of(await serving({"turns": [{"toolCall": CALL}, {"text": TEXT}]}))
    first = await asyncio.to_thread(client.converse, modelId=MODEL, messages=ASKED)
    [block] = first["output"]["message"]["content"]
    assert (first["stopReason"], block["toolUse"]["input"]) == ("tool_use", CALL["arguments"])
    history = [*ASKED, first["output"]["message"], *ASKED]
    events = await asyncio.to_thread(
        lambda: [*client.converse_stream(modelId=MODEL, messages=history)["stream"]]
    )
    assert "".join(event["contentBlockDelta"]["delta"]["text"] for event in events[1:-3]) == TEXT
    with pytest.raises(ClientError, match=r"ValidationException.*asks for turn 3"):
        await asyncio.to_thread(client.converse, modelId=MODEL, messages=history + history[1:])


@pytest.mark.parametrize(
    ("model", "body", "path"),
    [
        ("us.amazon.nova-pro-v1:0", {"messages": []}, ["contentBlockDelta", "delta", "text"]),
        ("openai.gpt-oss-20b-1:0", {"messages": []}, ["choices", 0, "delta", "content"]),
        ("meta.llama3-8b-instruct-v1:0", {"prompt": "Hi"}, ["generation"]),
        ("mistral.mistral-7b-instruct-v0:2", {"prompt": "Hi"}, ["outputs", 0, "text"]),
    ],
)
async def test_a_chunk_is_in_the_models_own_format(serving, model, body, path):
    rules = [{"fault": "close", **THIRD}]
    client = client_of(await serving({"text": TEXT}, *rules))
    *_, value = await asyncio.to_thread(lambda: [*chunks_of(client, model, **body)])
    for key in path:
        value = value[key]
    assert value == " Zürich"


async def test_anthropics_own_client_for_bedrock_reads_an_answer(serving):
    url = await serving({"reasoning": "Hm, so.", "text": TEXT, "toolCall": CALL})
    keys = {"aws_access_key": KEY, "aws_secret_key": KEY, "aws_region": "us-east-1"}
    asked = {"model": MODEL, "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
    async with anthropic.AsyncAnthropicBedrock(base_url=url, **keys) as client:
        async with client.messages.stream(**asked) as stream:
            streamed = await stream.get_final_message()
        for message in (streamed, await client.messages.create(**asked)):
            thought, text, call = message.content
            assert (thought.thinking, text.text, call.input) == ("Hm, so.", TEXT, CALL["arguments"])


def is_signed_rightly(visit):
    """Signature Version 4, worked out from the request as it arrived."""
    given = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=[^/]+/(.+), SignedHeaders=(.+), Signature=(.+)",
        visit.headers["Authorization"],
    )
    scope, names, signature = given.groups()
    headers = "".join(f"{name}:{visit.headers.get(name)}\n" for name in names.split(";"))
    body = hashlib.sha256(visit.received).hexdigest()
    request = "\n".join([visit.method, quote(visit.target), "", headers, names, body])
    digest = hashlib.sha256(request.encode()).hexdigest()
    key = f"AWS4{KEY}".encode()
    signed = f"AWS4-HMAC-SHA256\n{visit.headers['X-Amz-Date']}\n{scope}\n{digest}"
    for part in (*scope.split("/"), signed):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == signature


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_signed_request_passes_unharmed_in_forward_mode(start_proxy, tmp_path, scheme):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "upstream.pem")
    upstream = await ScriptedUpstream().start(context if scheme == "https" else None)
    upstream.streams(delta("a"), delta("b"), content_type=FRAMES)
    proxy = await start_proxy(
        upstream.url, intercept=(f"127.0.0.1:{upstream.port}",), ca_file=tmp_path / "upstream.pem"
    )
    (tmp_path / "proxy.pem").write_bytes(await proxy.ok("GET", "/ca.pem"))
    await proxy.put({"fault": "drop", "onNth": 1}, scope="own")
    model = "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-v9:0"

    def ask(client):
        stream = client.converse_stream(modelId=model, messages=ASKED)["stream"]
        return [event["contentBlockDelta"]["delta"]["text"] for event in stream]

    through = {scheme: proxy.url.replace("//", "//own:x@")}
    forward = client_of(upstream.url, str(tmp_path / "proxy.pem"), proxies=through)
    try:
        for client in (forward, client_of(f"{proxy.url}/__chaos/s/own")):
            assert await asyncio.to_thread(ask, client) == ["b"]
    finally:
        await upstream.stop()
    # The second client signed the proxy's own address, which is not what the upstream sees.
    assert [*map(is_signed_rightly, upstream.seen)] == [True, False]
    kept = json.dumps(await proxy.ok("GET", "/requests/1", scope="own"))
    assert "made-up" not in kept
