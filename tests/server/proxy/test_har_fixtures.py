import base64
import json
from pathlib import Path

import pytest

from sse_chaos.core.profile import har_file
from sse_chaos.profiles import ProfileError, load_profile, parse_profile

# Playwright 1.66 saved these from Chromium 156: in full, and minimal with the bodies attached.
SAVED = Path(__file__).parent.parent / "capture/saved"
SSE = "text/event-stream"


def entry(text, url="/a", body=None, content_type=SSE, headers=(), status=200, **keys):
    request = {"method": "GET", "url": url if "//" in url else f"https://app.test{url}"}
    if body is not None:
        request |= {"method": "POST", "postData": {"mimeType": "", "text": body}}
    pairs = [{"name": n, "value": v} for n, v in [("Content-Type", content_type), *headers]]
    response = {"status": status, "headers": pairs, "content": {"text": text}}
    return {"request": request, "response": response, **keys}


def har(*entries):
    return {"log": {"version": "1.2", "entries": list(entries)}}


def tokens(*words):
    events = "".join(f"event: token\ndata: {word}\n\n" for word in words)
    return f"{events}event: done\ndata: {{}}\n\n".encode()


@pytest.fixture
def start(start_proxy):
    return lambda *entries, **keys: start_proxy(
        profile={"fixtures": [{"har": har(*entries), **keys}]}
    )


@pytest.fixture(params=["playwright", "playwright-attached"])
async def playwright(request, start_proxy):
    profile = {"fixtures": [{"har": f"{request.param}/playwright.har"}]}
    return await start_proxy(profile=profile, fixtures=SAVED)


async def test_playwrights_streams_play_with_rules_on_top(playwright):
    async def chat(say):
        return (await playwright.fetch("/chat", method="POST", body=b'{"say": "%b"}' % say)).body

    assert [await chat(b"two"), await chat(b"one")] == [tokens("héllo", w) for w in ("two", "one")]
    for target in ("/events", "/plain?a=1&b=2"):  # saved as Windows-1252, for want of a charset
        assert (await playwright.fetch(target)).body == tokens("héllo", "☃")
    await playwright.put({"fault": "drop", "onNth": 1})
    assert await chat(b"one") == tokens("one")
    assert (await playwright.fetch("/lines")).body == '{"w":"☃"}\n'.encode()


async def test_playwrights_other_answers_play(playwright):
    session = await playwright.fetch("/session")
    assert (json.loads(session.body), session.headers["Mcp-Session-Id"]) == ({"user": "Zoë"}, "s-1")
    assert "Content-Encoding" not in session.headers
    assert (await playwright.fetch("/bin")).body == b"\0\xff\xfe"
    moved = await playwright.fetch("/old")
    assert (moved.status, moved.headers["Location"]) == (302, "/session")


@pytest.mark.parametrize(
    ("target", "code"),
    [
        ("/cut", "har_without_body"),
        ("/open", "har_without_body"),
        ("/gone", "no_upstream"),
        ("/plain?a=1", "no_upstream"),
    ],
)
async def test_what_playwright_did_not_save_is_an_error(playwright, target, code):
    response = await playwright.fetch(target)
    assert (response.status, json.loads(response.body)["error"]["code"]) == (502, code)


async def test_an_equal_body_comes_first_and_otherwise_the_next_answer(start):
    proxy = await start(*(entry(f"data: {n}\n\n", body=f'{{"a":1,"n":{n}}}') for n in (1, 2, 3)))
    bodies = [b'{"n": 2, "a": 1}', b"other", b"other", b'{"a":1,"n":1}', b"other"]
    got = [await proxy.fetch("/a", method="POST", body=body) for body in bodies]
    assert [r.body for r in got[:4]] == [b"data: %d\n\n" % n for n in (2, 1, 3, 1)]
    assert (got[4].status, json.loads(got[4].body)["error"]["code"]) == (502, "har_exhausted")


async def test_equal_requests_go_in_order_in_each_scope_and_the_last_answer_repeats(start):
    proxy = await start(*(entry(text, content_type="text/plain") for text in ("busy", "done")))
    await proxy.put(scope="s")
    targets = ["/a", "/a", "/__chaos/s/s/a", "/a"]
    assert [(await proxy.fetch(t)).body for t in targets] == [b"busy", b"done", b"busy", b"done"]


async def test_the_host_decides_only_between_equal_urls(start):
    proxy = await start(entry("one", "https://one.test/a"), entry("two", "https://two.test/a"))
    got = [await proxy.fetch("/a", headers={"Host": host}) for host in ("two.test", "other.test")]
    assert [response.body for response in got] == [b"two", b"one"]


async def test_a_request_that_is_not_in_the_har_goes_on(start_proxy, upstream):
    upstream.streams(b"data: live\n\n")
    proxy = await start_proxy(upstream.url, profile={"fixtures": [{"har": har(entry("saved"))}]})
    got = [await proxy.fetch("/a"), await proxy.fetch("/b"), await proxy.fetch("/a", method="PUT")]
    assert [response.body for response in got] == [b"saved", *[b"data: live\n\n"] * 2]


async def test_headers_of_the_recorded_site_give_way(start):
    headers = [
        (":status", "200"),
        ("Access-Control-Allow-Origin", "https://app.test"),
        ("Set-Cookie", "a=b"),
        ("Content-Length", "1"),
        ("X-Broken", "a\r\nX-Added: b"),
        ("Link", "<a>"),
        ("Link", "<b>"),
        ("X-Model", "old"),
        ("Location", "https://app.test/jobs/7"),
    ]
    saved = entry("{}", content_type="application/json", headers=headers)
    proxy = await start(saved, responseHeaders={"x-model": "new"})
    await proxy.put(scope="s")
    response = await proxy.fetch("/__chaos/s/s/a", headers={"Origin": "http://localhost:1"})
    assert (response.body, response.headers.getall("Link")) == (b"{}", ["<a>", "<b>"])
    assert response.headers.getall("Access-Control-Allow-Origin") == ["http://localhost:1"]
    assert response.headers.getall("X-Model") == ["new"]
    assert response.headers["Location"] == "/__chaos/s/s/jobs/7"
    assert not {"Set-Cookie", "X-Broken", "X-Added"} & set(response.headers)


async def test_the_fixtures_pace_and_end_beat_the_recorded_ones(start):
    ours = {"framing": "sse", "waitsMs": [0, 1], "end": "abort"}
    saved = entry("data: 1\n\ndata: 2\n\n", _sseChaos=ours)
    response = await (await start(saved)).fetch("/a")
    assert (response.chunks, response.ending) == ([b"data: 1\n\n", b"data: 2\n\n"], "abort")
    response = await (await start(saved, intervalMs=0, end="clean")).fetch("/a")
    assert (response.chunks, response.ending) == ([b"data: 1\n\ndata: 2\n\n"], "clean")


async def test_the_events_that_chromes_developer_tools_save(start):
    events = [
        {"time": 100.0, "eventName": "message", "eventId": "", "data": "a\nb"},
        {"time": 100.002, "eventName": "done", "eventId": "7", "data": ""},
    ]
    sanitized = [{"time": 1.0, "eventName": "message", "eventId": ""}]
    proxy = await start(
        entry(None, _eventSourceMessages=events), entry(None, "/b", _eventSourceMessages=sanitized)
    )
    first, second = (await proxy.fetch("/a")).chunks
    assert first == b"data: a\ndata: b\n\n"
    assert sorted(second.split(b"\n")) == [b"", b"", b"data: ", b"event: done", b"id: 7"]
    assert (await proxy.fetch("/b")).status == 502


async def test_a_frozen_profile_carries_a_har_that_lay_beside_its_profile(
    serve, start_proxy, tmp_path
):
    fixture = {"har": str(SAVED / "playwright-attached/playwright.har")}
    rule = {"fault": "drop", "onNth": 2}
    (tmp_path / "p.json").write_text(json.dumps({"fixtures": [fixture], "rules": [rule]}))

    async def play(proxy):
        got = [await proxy.fetch(t) for t in ("/events", "/lines", "/bin", "/old", "/cut")]
        got.append(await proxy.fetch("/chat", method="POST", body=b'{"say":"two"}'))
        got.append(await proxy.fetch("/chat", method="POST", body=b"other"))
        return [(r.status, r.headers.get("Content-Type"), r.body) for r in got]

    first, second = serve("--profile", tmp_path / "p.json"), await start_proxy()
    played = await play(first)
    await second.ok("PUT", "/profile", await first.ok("GET", "/frozen", format="yaml"))
    assert await play(second) == played
    assert played[0] == (200, SSE, tokens("héllo"))


def load(tmp_path, data, key="har", name="a.har"):
    (tmp_path / name).write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
    return parse_profile({"fixtures": [{key: name}]}, tmp_path).fixtures[0][1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_a_har_in_another_encoding(tmp_path, encoding):
    text = json.dumps(har(entry("data: é☃\n\n")), ensure_ascii=False, indent=2)
    read = load(tmp_path, text.replace("\n", "\r\n").encode(encoding)).har.document()
    assert read["log"]["entries"][0]["response"]["content"]["text"] == "data: é☃\n\n"


def with_content(**content):
    saved = entry("")
    saved["response"]["content"] = content
    return har(saved)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "'a.har' is not a HAR, which is JSON"),
        (b'{"log": {"entries": [', "is not a HAR, which is JSON"),
        (b"[" * 100_000, "is not a HAR, which is JSON"),
        (b'{"log": "caf\xe9"}', "line 1: byte 0xe9 is not valid here"),
        (b"PK\x03\x04", "is a ZIP archive; unpack it"),
        ([], "is not a HAR: it should be a map"),
        ({"entries": []}, "is not a HAR: log is required"),
        (har(), "holds no answer"),
        (har(entry("", status="ok")), "log.entries[0].response.status should be a whole number"),
        (har(entry("", "http://[a/")), "log.entries[0].request.url"),
        (har(entry("", _sseChaos={"waitsMs": [-1]})), "_sseChaos.waitsMs[0]"),
        (with_content(text="a", encoding="base64"), "bad body in log.entries[0]"),
        (with_content(_file="gone.dat"), "there is no file 'gone.dat'"),
        (with_content(_file="../a.dat"), "is not in the HAR's own folder"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_har_is_refused_with_its_cause(tmp_path, data, message):
    with pytest.raises(ProfileError) as caught:
        load(tmp_path, data)
    assert str(caught.value).startswith("profile: fixtures[0].har: ")
    assert message in str(caught.value)


def test_a_har_past_the_limit_is_refused(tmp_path, monkeypatch):
    data = json.dumps(with_content(text=base64.b64encode(b"a").decode(), encoding="base64"))
    monkeypatch.setattr(har_file, "MAX_HAR", len(data))
    assert load(tmp_path, data.encode()).har
    with pytest.raises(ProfileError, match="larger than the limit"):
        load(tmp_path, data.encode() + b" ")


@pytest.mark.parametrize(
    ("name", "data", "advice"),
    [
        ("a.har", json.dumps(har()).encode("utf-16"), "write 'har'"),
        ("a.json", json.dumps(har(), indent=2).encode("utf-8-sig"), "write 'har'"),
        ("a.yaml", b"interactions:\n- request:\n    body: null\nversion: 1\n", "--record-har"),
        ("a.yaml", b"# saved\n---\nversion: 2\ninteractions:\n    - id: 0\n", "--record-har"),
        ("a.yml", b"---\nhttp_interactions:\n- request:\n", "--record-har"),
        ("a.json", b'{\n  "version": 1,\n  "interactions": [', "--record-har"),
    ],
)
def test_a_har_or_a_cassette_is_refused_as_a_file(tmp_path, name, data, advice):
    with pytest.raises(ProfileError, match=advice):
        load(tmp_path, data, "file", name)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.ndjson", b'{"log": {"version": 1}}\n'),
        ("a.json", b'[{"log": {"version": 1}}]'),
        ("a.json", b'[{"interactions": []}]'),
        ("a.sse", b": interactions: [\ndata: a\n\n"),
    ],
)
def test_a_stream_that_resembles_one_still_loads(tmp_path, name, data):
    assert load(tmp_path, data, "file", name).data == data


def test_a_har_has_its_own_status(tmp_path):
    (tmp_path / "p.yaml").write_text("fixtures: [{har: a.har, status: 500}]")
    with pytest.raises(ProfileError, match="'har' and 'status' cannot be used together"):
        load_profile(tmp_path / "p.yaml")
