"""HARs that other programs wrote, and requests that are not quite the recorded ones.

Chromium 156's DevTools exported the two `chrome` files. Playwright and Polly.JS 6.0.6 wrote the
files with their names.
"""

import json

import pytest

from tests.server.proxy.test_har_fixtures import SAVED, entry, har, tokens

WHOLE = tokens("héllo", "☃")
START = WHOLE[: WHOLE.index(b"event: done")]
ASKED = {"method": "POST", "body": b'{"say":"one","stream":true}'}


@pytest.fixture
def play(start_proxy):
    def play(source, *upstreams):
        profile = {"fixtures": [{"har": source, "intervalMs": 0}]}
        return start_proxy(*upstreams, profile=profile, fixtures=SAVED)

    return play


def error_of(response):
    assert response.status == 502
    return "{code}: {message}".format(**json.loads(response.body)["error"])


@pytest.mark.parametrize(
    ("target", "body", "ending"),
    [
        ("/left", START, "clean"),  # net::ERR_ABORTED
        ("/cut", START, "abort"),
        ("/cut-events", START, "abort"),
        ("/ended", WHOLE, "clean"),  # saved as Windows-1252, in spite of its charset
    ],
)
async def test_chromes_streams_end_as_the_server_ended_them(play, target, body, ending):
    response = await (await play("chrome.har")).fetch(target)
    assert (response.body, response.ending) == (body, ending)


async def test_chromes_stream_keeps_its_pace(start_proxy):
    proxy = await start_proxy(profile={"fixtures": [{"har": "chrome.har"}]}, fixtures=SAVED)
    response = await proxy.fetch("/chat", **ASKED)
    assert (response.body, len(response.chunks)) == (WHOLE, 3)


@pytest.mark.parametrize("file", ["chrome.har", "playwright-aborted.har"])
@pytest.mark.parametrize("target", ["/accepted", "/accepted-json"])
async def test_an_empty_answer_that_the_page_did_not_read_plays(play, file, target):
    response = await (await play(file)).fetch(target, method="POST", body=b"{}")
    assert (response.status, response.body, response.ending) == (202, b"", "clean")


@pytest.mark.parametrize("target", ["/open", "/left-events"])
async def test_an_event_source_that_the_server_did_not_end_stays_open(play, target):
    proxy = await play("chrome.har")
    client = await (await proxy.open(target)).read_until(START)
    await proxy.ok("POST", "/trigger", {"fault": "inject", "send": [{"data": "later"}]})
    await client.read_until(b"data: later\n\n")
    client.close()


async def test_a_sanitized_export_says_how_to_get_the_body(play):
    proxy = await play("chrome-sanitized.har")
    assert (await proxy.fetch("/chat", **ASKED)).body == WHOLE
    for target in ("/left", "/open"):
        assert "Export HAR (with sensitive data)" in error_of(await proxy.fetch(target))


async def test_pollys_answers_play(play):
    proxy = await play("polly.har")
    got = [(await proxy.fetch(target)).body for target in ("/gzip", "/bin", "/status")]
    assert got == [WHOLE, b"\0\xff\xfe", b'{"ok":true}']


async def test_an_unreadable_entry_costs_only_itself(play):
    bad_body = entry("", "/body")
    bad_body["response"]["content"] = {"text": "[1", "encoding": "base64"}
    proxy = await play(har(None, {}, bad_body, entry("", "/status", status="ok"), entry("fine")))
    assert (await proxy.fetch("/a")).body == b"fine"
    assert "bad body in log.entries[2]" in error_of(await proxy.fetch("/body"))
    assert "log.entries[3].response.status should be" in error_of(await proxy.fetch("/status"))


async def test_another_time_in_the_query_matches_and_shows_as_inexact(play):
    proxy = await play("chrome.har")
    for time in (1712345678901, 1798765432109):
        assert (await proxy.fetch(f"/status?t={time}")).body == b'{"ok":true}'
    await proxy.fetch("/chat", method="POST", body=b'{"say":"two","stream":true}')
    assert [request.get("inexact") for request in await proxy.requests()] == [
        None,
        "the recorded request differs in the query's `t`",
        "the recorded request differs in the body",
    ]
    assert b"differs in the body" in await proxy.ok("GET", "/report")


@pytest.mark.parametrize(
    ("target", "keys", "hint"),
    [
        ("/status?t=7", {}, "GET /status, which differs in the query's `t`"),
        ("/status?t=1798765432109&v=2", {}, "GET /status, which differs in the query's `t`, `v`"),
        ("/chat", {}, "POST /chat, which differs in the method"),
        ("/api/ended", {}, "GET /ended, which differs in the path"),
        ("/chat", ASKED | {"body": b'{"stream": false}'}, "but this request asks for none"),
        ("/chat", ASKED | {"body": b'{"say": "one"}'}, "but this request asks for none"),
        ("/ended", {"headers": {"Accept": "application/json"}}, "but this request asks for none"),
        ("/accepted", ASKED, "is no stream, but this request asks for one"),
    ],
)
async def test_a_miss_names_the_nearest_entry_and_what_differs(play, target, keys, hint):
    message = error_of(await (await play("chrome.har")).fetch(target, **keys))
    assert (message.startswith("no_upstream: "), hint in message) == (True, True), message


async def test_a_call_that_asks_for_no_stream_goes_on_to_the_upstream(play, upstream):
    upstream.streams(b"live")
    proxy = await play("chrome.har", upstream.url)
    assert (await proxy.fetch("/chat", method="POST", body=b'{"stream": false}')).body == b"live"
    assert (await proxy.fetch("/chat", **ASKED)).body == WHOLE
