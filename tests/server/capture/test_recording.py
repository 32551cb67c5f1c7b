import asyncio
import gzip
import json
from pathlib import Path

import openai
import pytest

from sse_chaos.server.capture.recording import har as har_recorder
from sse_chaos.server.capture.recording import har_entry
from sse_chaos.server.settings import SetupError
from tests.support import raw
from tests.support.driver import until
from tests.support.offline import tokens
from tests.support.upstream import LAST_CHUNK, chunk, head, whole

RELEASE = Path(__file__).parent / "saved/release"  # written by version 0.1.0
JSON = "Content-Type: application/json"


def entries(path):
    found = json.loads(path.read_bytes())["log"]["entries"]
    return sorted(found, key=lambda entry: entry["_sseChaos"]["number"])


@pytest.fixture
def har(tmp_path):
    return tmp_path / "chat.har"


@pytest.fixture
async def recorder(start_proxy, upstream, har):
    """Records in both ways, side by side."""
    return await start_proxy(upstream.url, record_har=har, record=har.parent)


@pytest.fixture
def replay(start_proxy, har):
    """`await replay("har")` or `await replay("folder")`: a proxy with no upstream."""

    async def replay(kind="har"):
        player = await start_proxy(fixtures=har.parent)
        if kind == "har":
            await player.put(fixtures=[{"har": har.name}])
        else:
            await player.ok("PUT", "/profile", next(har.parent.glob("0001-*.yaml")).read_text())
        return player

    return replay


both_kinds = pytest.mark.parametrize("kind", ["har", "folder"])


async def model(visit):
    """A model that calls a tool, and then repeats its result."""
    last = json.loads(await visit.body())["messages"][-1]
    call = {"index": 0, "id": "c7", "type": "function"}
    deltas = [
        {
            "role": "assistant",
            "tool_calls": [call | {"function": {"name": "sky", "arguments": "{"}}],
        },
        {"tool_calls": [{"index": 0, "function": {"arguments": "}"}}]},
    ]
    if last["role"] == "tool":
        deltas = [{"content": word} for word in ("It", " is", f" {last['content']}")]
    visit.write(head())
    for delta in deltas:
        event = {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta}]}
        visit.send(f"data: {json.dumps(event)}\n\n".encode())
    visit.write(chunk(b"data: [DONE]\n\n") + LAST_CHUNK)


async def converse(url, retries=0):
    """The tool that the model called, and its last answer."""
    async with openai.AsyncOpenAI(base_url=url, api_key="hunter2", max_retries=retries) as client:

        async def deltas(*messages):
            stream = await client.chat.completions.create(model="m", messages=messages, stream=True)
            return [event.choices[0].delta async for event in stream]

        question = {"role": "user", "content": "Weather?"}
        call = (await deltas(question))[0].tool_calls[0]
        called = {"role": "assistant", "tool_calls": [call.model_dump()]}
        result = {"role": "tool", "tool_call_id": call.id, "content": "sunny"}
        answer = await deltas(question, called, result)
        return call.function.name, "".join(delta.content for delta in answer)


async def test_a_conversation_replays_without_its_upstream_in_parallel_scopes_with_faults(
    recorder, upstream, start_proxy, har, monkeypatch
):
    monkeypatch.setenv("no_proxy", "*")
    upstream.reply = model
    assert await converse(recorder.url) == ("sky", "It is sunny")
    await upstream.stop()
    assert "hunter2" not in har.read_text()

    player = await start_proxy(profile={"fixtures": [{"har": har.name}]}, fixtures=har.parent)
    second_turn = {"requestJson": {"messages.-1.role": "tool"}}
    retry_at_once = {"responseHeaders": {"retry-after-ms": "1"}}
    rules = {
        "clean": [],
        "dropped": [{"fault": "drop", "kind": "text_delta", "onNth": 2}],
        "retried": [{"fault": "respond", "status": 503, "limit": 1} | second_turn | retry_at_once],
        "failed": [{"fault": "error", "kind": "text_delta"} | second_turn],
    }
    for scope, own in rules.items():
        await player.put(*own, scope=scope)
    talks = (converse(f"{player.url}/__chaos/s/{scope}", retries=1) for scope in rules)
    *answers, failure = await asyncio.gather(*talks, return_exceptions=True)
    assert answers == [("sky", "It is sunny"), ("sky", "It sunny"), ("sky", "It is sunny")]
    assert type(failure) is openai.APIError
    assert [row["status"] for row in await player.requests(scope="retried")] == [200, 503, 200]


async def test_entries_are_har_and_numbered_in_the_order_of_their_heads(recorder, upstream, har):
    assert entries(har) == []
    slow = await raw.send(recorder.url, "/slow")
    visit = await upstream.visits.get()
    visit.write(head() + chunk(tokens(1, 2)))
    await (await slow.read_head()).read_until(tokens(2))
    upstream.reply = whole(b'{"ok": true}', JSON, status="201 Created")
    await recorder.fetch("/jobs?n=1", method="POST", body=b'{"a": 1}')
    visit.write(chunk(tokens(3)) + LAST_CHUNK)
    await slow.read_all()

    stream, job = entries(har)
    assert stream["response"]["content"]["text"] == tokens(1, 2, 3).decode()
    assert (stream["_sseChaos"]["end"], len(stream["_sseChaos"]["waitsMs"])) == ("clean", 3)
    assert job["request"]["url"] == f"{recorder.url}/jobs?n=1"
    assert (job["request"]["postData"]["text"], job["response"]["status"]) == ('{"a": 1}', 201)
    shared = {"httpVersion", "cookies", "headers", "headersSize", "bodySize"}
    assert job.keys() >= {"startedDateTime", "time", "request", "response", "cache", "timings"}
    assert job["request"].keys() >= shared | {"method", "url", "queryString"}
    assert job["response"].keys() >= shared | {"status", "statusText", "content", "redirectURL"}


async def test_the_parts_of_a_page_are_left_out(recorder, upstream, har):
    for name in ("text/html", "text/javascript", "image/png", "application/json", "text/plain"):
        upstream.reply = whole(b"1", f"Content-Type: {name}")
        await recorder.fetch(f"/{name}")
    types = [entry["response"]["content"]["mimeType"] for entry in entries(har)]
    assert types == ["application/json", "text/plain"]


@pytest.mark.parametrize("status", ["202 Accepted", "204 No Content", "429 Too Many Requests"])
async def test_an_answer_with_no_body_replays_whole(recorder, upstream, replay, status):
    upstream.reply = whole(b"", JSON, "Retry-After: 1", status=status)
    await recorder.fetch(method="POST", body=b"{}")
    response = await (await replay()).fetch(method="POST", body=b"{}")
    assert (response.status, response.body, response.ending) == (int(status[:3]), b"", "clean")
    assert response.headers["Retry-After"] == "1"


async def test_a_json_answer_that_was_cut_replays_as_cut(recorder, upstream, replay):
    async def reply(visit):
        visit.write(whole(b'{"a": 1}', JSON)[:-3])
        visit.die()

    upstream.reply = reply
    await recorder.fetch()
    response = await (await replay()).fetch()
    assert (response.body, response.ending) == (b'{"a":', "abort")


async def test_compressed_and_binary_bodies_replay(recorder, upstream, replay):
    upstream.reply = whole(gzip.compress(b'{"a": 1}'), JSON, "Content-Encoding: gzip")
    await recorder.fetch(method="POST", body=b"\xfe")
    upstream.reply = whole(b"\xff\0")
    await recorder.fetch(method="POST", body=b"\xff")
    upstream.streams(mojibake := "data: Ã©\n\n".encode())
    await recorder.fetch()
    player = await replay()
    got = [await player.fetch(method="POST", body=body) for body in (b"\xff", b"\xfe")]
    assert [response.body for response in got] == [b"\xff\0", b'{"a": 1}']
    assert (await player.fetch()).body == mojibake


@both_kinds
async def test_credentials_are_masked_and_headers_that_clients_act_on_replay(
    recorder, upstream, replay, har, kind
):
    lines = [
        "Set-Cookie: id=hunter2",
        "X-Api-Key: hunter2",
        "Mcp-Session-Id: s-1",
        f"Location: {upstream.url}/runs/7?token=hunter2",
    ]
    upstream.reply = head("text/event-stream", *lines) + chunk(tokens(1)) + LAST_CHUNK
    secrets = {"Authorization": "Bearer hunter2", "Cookie": "id=hunter2"}
    await recorder.put(scope="s")
    await recorder.fetch("/__chaos/s/s/mcp?key=hunter2&v=1", headers=secrets)
    assert [path for path in har.parent.iterdir() if b"hunter2" in path.read_bytes()] == []
    response = await (await replay(kind)).fetch("/mcp?v=1&key=another")
    assert (response.body, response.ending) == (tokens(1), "clean")
    assert response.headers["Mcp-Session-Id"] == "s-1"
    assert response.headers["Location"] == "/runs/7?token=[redacted]"


async def test_redact_masks_the_session_too(start_proxy, upstream, har):
    upstream.reply = whole(b"", "Mcp-Session-Id: hunter2", "X-Team: hunter2")
    proxy = await start_proxy(upstream.url, record_har=har, redact=("MCP-Session-Id", "x-team"))
    await proxy.fetch()
    assert (len(entries(har)), "hunter2" in har.read_text()) == (1, False)


@both_kinds
@pytest.mark.parametrize("cut_by", ["upstream", "client", "fault"])
async def test_a_stream_that_was_cut_replays_as_cut(recorder, upstream, replay, kind, cut_by):
    if cut_by == "fault":
        await recorder.put({"fault": "close", "onNth": 2})
    client = await raw.send(recorder.url)
    visit = await upstream.visits.get()
    visit.write(head() + chunk(tokens(1, 2)))
    await (await client.read_head()).read_until(tokens(2))
    if cut_by == "upstream":
        visit.die()
    if cut_by != "client":
        await client.read_all()
    client.close()
    await visit.closed_by_proxy()
    response = await (await replay(kind)).fetch()
    assert (response.body, response.ending) == (tokens(1, 2), "abort")


@both_kinds
async def test_a_stream_is_whole_though_the_sdk_closes_before_the_upstreams_end(
    recorder, upstream, replay, kind, monkeypatch
):
    monkeypatch.setenv("no_proxy", "*")
    sent = b'data: {"object": "chat.completion.chunk", "choices": []}\n\ndata: [DONE]\n\n'
    upstream.reply = head() + chunk(sent)
    async with openai.AsyncOpenAI(base_url=recorder.url, api_key="x") as client:
        stream = await client.chat.completions.create(model="m", messages=[], stream=True)
        assert len([event async for event in stream]) == 1
    await until(lambda: recorder.requests(open="false"))
    response = await (await replay(kind)).fetch("/chat/completions", method="POST")
    assert (response.body, response.ending) == (sent, "clean")


@pytest.mark.parametrize(
    ("sent", "end"),
    [
        (b'data: {"type": "finish", "finishReason": "stop"}\n\ndata: [DONE]\n\n', "clean"),
        (b"event: done\ndata: 1\n\n: bye\n\n", "clean"),
        (b"event: done\ndata: 1\n\ndata: 2\n\n", "abort"),
        (b"event: done\ndata: 1\n\ndata: half", "abort"),
    ],
)
async def test_only_a_terminal_event_at_its_end_makes_a_stream_whole(
    recorder, upstream, har, sent, end
):
    upstream.reply = head() + chunk(sent)
    (await (await recorder.open()).read_until(sent)).close()
    await until(lambda: recorder.requests(open="false"))
    assert entries(har)[0]["_sseChaos"]["end"] == end


@both_kinds
async def test_a_crash_leaves_a_valid_recording(serve, upstream, replay, har, kind):
    process = serve("--upstream", upstream.url, "--record-har", har, "--record", har.parent)
    client = await raw.send(process.url)
    (await upstream.visits.get()).write(head() + chunk(tokens(1, 2)))
    await (await client.read_head()).read_until(tokens(2))
    await until(lambda: b"data: 2" in har.read_bytes())
    process.inside.kill()
    client.close()
    response = await (await replay(kind)).fetch()
    assert (response.body, response.ending) == (tokens(1, 2), "abort")


@pytest.mark.parametrize("name", [".", "file/a.har"])
async def test_a_place_that_cannot_be_written_stops_the_start(start_proxy, tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match="cannot record in"):
        await start_proxy(record_har=tmp_path / name)


async def test_a_failing_disk_stops_no_stream(start_proxy, upstream, tmp_path, caplog):
    folder = tmp_path / "gone"
    proxy = await start_proxy(upstream.url, record_har=folder / "a.har", record=folder)
    folder.rename(tmp_path / "moved")
    upstream.streams(tokens(1))
    assert [(await proxy.fetch()).body for _ in range(2)] == [tokens(1)] * 2
    assert caplog.text.count("cannot record in") == 2


async def test_limits_cut_the_recording_and_not_the_answer(
    recorder, upstream, har, monkeypatch, caplog
):
    monkeypatch.setattr(har_entry, "MAX_BODY", len(tokens(1)))
    for sent in (tokens(1), tokens(1, 2)):
        upstream.streams(sent)
        assert (await recorder.fetch()).body == sent
    await until(lambda: [e["response"]["content"]["size"] for e in entries(har)][1:] != [0])
    saved = [(e["response"]["content"]["text"], e["_sseChaos"]["end"]) for e in entries(har)]
    assert saved == [(tokens(1).decode(), "clean"), (tokens(1).decode(), "abort")]

    monkeypatch.setattr(har_recorder, "MAX_HAR", har.stat().st_size + 10)
    assert (await recorder.fetch()).body == tokens(1, 2)
    await until(lambda: "answers are left out" in caplog.text)
    assert len(entries(har)) == 2


@pytest.mark.parametrize(
    ("path", "file", "ending"),
    [
        ("/chat", "0001-chat.sse", "clean"),
        ("/lines", "0002-lines.ndjson", "clean"),
        ("/cut", "0003-cut.sse", "abort"),
    ],
)
async def test_the_first_releases_recordings_play(start_proxy, path, file, ending):
    proxy = await start_proxy(fixtures=RELEASE)
    await proxy.ok("PUT", "/profile", (RELEASE / file).with_suffix(".yaml").read_bytes())
    response = await proxy.fetch(path)
    assert (response.body, response.ending) == ((RELEASE / file).read_bytes(), ending)


async def test_the_first_releases_frozen_profile_gives_the_same_bytes(start_proxy):
    proxy = await start_proxy()
    await proxy.ok("PUT", "/profile", (RELEASE / "frozen.yaml").read_bytes())
    bodies = [(await proxy.fetch(path)).body for path in ("/chat", "/llm")]
    assert b"".join(bodies) == (RELEASE / "frozen-answers.sse").read_bytes()


async def test_the_first_releases_har_plays(start_proxy):
    proxy = await start_proxy(profile={"fixtures": [{"har": "chat.har"}]}, fixtures=RELEASE)
    chat = await proxy.fetch("/chat", method="POST", body=b'{"password": "a", "say": "one"}')
    assert (chat.body.count(b"data: "), chat.ending) == (3, "clean")
    assert (await proxy.fetch("/status?key=other")).body == b'{"ok":true}'
    assert (await proxy.fetch("/bin", method="POST", body=b"\xff")).body == b"\0\xff\xfe"
    assert (await proxy.fetch("/cut")).ending == "abort"
    assert not any("inexact" in request for request in await proxy.requests())


async def test_a_stream_that_ends_last_replays_first_if_it_started_first(
    recorder, upstream, replay
):
    first = await raw.send(recorder.url)
    visit = await upstream.visits.get()
    visit.write(head() + chunk(tokens(1)))
    await (await first.read_head()).read_until(tokens(1))
    upstream.streams(tokens(2))
    await recorder.fetch()
    visit.write(LAST_CHUNK)
    await first.read_all()
    player = await replay()
    assert [(await player.fetch()).body for _ in range(2)] == [tokens(1), tokens(2)]


@pytest.mark.parametrize("form", ['{{"user": "{}", "password": "{}"}}', "user={}&password={}"])
async def test_masked_requests_still_find_their_own_answers(recorder, upstream, replay, har, form):
    def login(proxy, user, secret):
        body = form.format(user, secret).encode()
        return proxy.fetch(f"/keys/sk-{secret * 4}/login", method="POST", body=body)

    for user in ("ann", "bob"):
        upstream.reply = whole(b'{"user": "%b", "access_token": "hush1"}' % user.encode(), JSON)
        await login(recorder, user, "hush1")
    assert "hush1" not in har.read_text()
    player = await replay()
    got = [json.loads((await login(player, user, "other")).body) for user in ("bob", "ann", "bob")]
    assert got == [{"user": user, "access_token": "[redacted]"} for user in ("bob", "ann", "bob")]


async def test_a_stream_with_a_secret_in_its_path_replays(recorder, upstream, replay):
    upstream.streams(tokens(1))
    await recorder.fetch(target := f"/keys/sk-{'hush' * 5}/chat")
    assert (await (await replay("folder")).fetch(target)).body == tokens(1)
