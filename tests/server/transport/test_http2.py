"""What is particular to HTTP/2: streams that share a connection, flow control and limits."""

import asyncio

import pytest
from h2.settings import SettingCodes

from sse_chaos.server.transport import http2 as limits
from sse_chaos.server.transport.messages import MAX_HEADER, MAX_HEADERS
from tests.support import raw
from tests.support.driver import until
from tests.support.upstream import LAST_CHUNK, chunk, head, whole

EVENT = b"data: 1\n\n"
GOAWAY = bytes([0, 0, 8, 7, *[0] * 13])


@pytest.fixture(autouse=True)
def nothing_is_logged(caplog):
    yield
    assert caplog.get_records("call") == []


@pytest.fixture
def begin(http2, upstream):
    """Opens a stream that has had one event: the client's side, and the upstream's."""

    async def open_stream(target="/"):
        response = await http2.send(target)
        visit = await upstream.visits.get()
        visit.write(head() + chunk(EVENT))
        return await (await response.read_head()).read_until(EVENT), visit

    return open_stream


async def finishes(response, visit):
    visit.write(chunk(EVENT) + LAST_CHUNK)
    await response.read_all()
    return (response.body, response.ending) == (EVENT * 2, "clean")


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        ({"fault": "close", "end": "abort"}, "INTERNAL_ERROR"),
        ({"fault": "close", "end": "reset"}, "INTERNAL_ERROR"),
        ({"fault": "close", "end": "reset", "h2Code": "NO_ERROR"}, "NO_ERROR"),
        ({"fault": "refuse"}, "CANCEL"),
        ({"fault": "refuse", "h2Code": "REFUSED_STREAM"}, "REFUSED_STREAM"),
    ],
)
async def test_a_fault_resets_one_stream_alone(proxy, upstream, http2, begin, rule, code):
    await proxy.put(rule | {"urlPattern": "/hurt"})
    sibling = await begin()
    upstream.streams(EVENT, EVENT)
    hurt = await http2.fetch("/hurt")
    assert (hurt.status, hurt.code) == (0 if rule["fault"] == "refuse" else 200, code)
    assert await finishes(*sibling)


async def test_disconnect_takes_the_connection_down_and_each_log_says_why(proxy, http2, begin):
    await proxy.put({"fault": "close", "end": "disconnect", "urlPattern": "/hurt", "onNth": 2})
    sibling, siblings_visit = await begin()
    hurt, visit = await begin("/hurt")
    visit.send(EVENT)
    for response in (await hurt.read_all(), await sibling.read_all()):
        assert (response.ending, response.code, http2.wire.ending) == ("reset", None, "reset")
    await siblings_visit.closed_by_proxy()
    [told] = [e for e in await proxy.log() if e["detail"]["connectionId"] == "1"]
    assert "the disconnect of request 2" in told["detail"]["reason"]


@pytest.mark.parametrize(
    ("keys", "code"), [({}, "NO_ERROR"), ({"h2Code": "INTERNAL_ERROR"}, "INTERNAL_ERROR")]
)
async def test_goaway_comes_after_the_last_event_and_the_connection_closes(
    proxy, http2, begin, keys, code
):
    await proxy.put({"fault": "close", "end": "goaway", "urlPattern": "/hurt", "onNth": 2, **keys})
    sibling, siblings_visit = await begin()
    hurt, visit = await begin("/hurt")
    visit.send(EVENT)
    for response in (await hurt.read_all(), await sibling.read_all()):
        assert (response.ending, response.code) == ("abort", None)
    assert (hurt.body, http2.goaway, http2.wire.close_notify) == (EVENT * 2, code, True)
    await siblings_visit.closed_by_proxy()
    assert len(await proxy.log(type="http:disconnect")) == 1


async def test_disconnect_happens_even_if_the_client_cancels_that_stream_first(proxy, begin):
    rule = {"fault": "close", "urlPattern": "/hurt", "onNth": 1, "end": "disconnect"}
    await proxy.put(rule | {"settleMs": 600_000})
    (sibling, _), (hurt, _) = await begin(), await begin("/hurt")
    await hurt.cancel()
    assert ((await sibling.read_all()).ending, sibling.code) == ("reset", None)


async def test_a_stream_that_the_client_cancels_frees_its_upstream_alone(proxy, begin):
    (cancelled, visit), sibling = await begin(), await begin()
    await cancelled.cancel()
    await visit.closed_by_proxy()
    assert [row["endedBy"] for row in await proxy.requests(open="false")] == ["client"]
    assert await finishes(*sibling)


async def test_an_upstream_that_dies_is_a_reset_after_all_that_it_sent(begin):
    response, visit = await begin()
    big = b"data: " + b"x" * 300_000 + b"\n\n"  # more than the stream's window
    visit.send(big)
    visit.die()
    await response.read_all()
    assert (response.body == EVENT + big, response.code) == (True, "INTERNAL_ERROR")


async def test_a_stream_that_is_not_read_holds_up_no_other(begin):
    (unread, visit), sibling = await begin(), await begin()
    flood, sent = (b"data: " + b"x" * 1000 + b"\n\n") * 64, len(EVENT)
    while visit.writer.transport.get_write_buffer_size() < 1 << 20:
        assert sent < 64 << 20
        visit.send(flood)
        sent += len(flood)
        await asyncio.sleep(0)
    assert await finishes(*sibling)
    visit.write(LAST_CHUNK)
    assert len((await unread.read_all()).body) == sent


async def test_a_window_that_a_setting_opens_is_used(upstream, http2):
    upstream.reply = whole(b"hello")
    http2.h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 0})
    response = await http2.open()
    http2.h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 100})
    await http2.flush()
    assert (await response.read_all()).body == b"hello"


async def test_an_upload_streams_after_a_100_with_no_length(upstream, http2):
    response = await http2.open(method="POST", headers={"Expect": "100-continue"}, body=None)
    assert response.status == 100
    await response.send(b"one")
    visit = await upstream.visits.get()
    await response.send(b"two", last=True)
    assert await visit.body() == b"onetwo"


async def test_an_upload_that_is_answered_early_can_still_be_sent(http2):
    response = await http2.fetch("/__chaos/nothing", method="POST", body=None)
    await response.send(bytes(1 << 20), last=True)
    assert (response.status, (await http2.fetch("/__chaos/health")).status) == (404, 200)


async def test_early_hints_and_trailers_pass(upstream, http2):
    hints = b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
    upstream.reply = hints + head("text/plain") + chunk(b"a") + b"0\r\nX-Sum: 1\r\n\r\n"
    response = await http2.open()
    assert (response.status, response.headers["Link"]) == (103, "</a>")
    await (await response.read_head()).read_all()
    assert (response.body, response.trailers["X-Sum"], response.ending) == (b"a", "1", "clean")


async def test_cookies_sent_apart_reach_the_upstream_as_one_header(upstream, http2):
    upstream.reply = whole()
    await http2.fetch(headers=[("Cookie", "a=1"), ("Cookie", "b=2")])
    assert upstream.seen[0].headers.getall("Cookie") == ["a=1; b=2"]


async def test_streams_finish_after_the_clients_goaway(http2, begin):
    stream = await begin()
    await http2.wire.send(GOAWAY)
    assert await finishes(*stream)
    while await http2.receive():
        pass
    assert http2.wire.close_notify


@pytest.mark.parametrize(
    "request_",
    [
        {"target": "/a HTTP/1.1"},
        {"target": "/a\r\nX-Added: 1"},
        {"target": "http://localhost/"},
        {"method": "GET /other"},
        {"headers": {"X-A": "1\r\nX-Added: 1"}},
        {"headers": {"X(A)": "1"}},
        {"headers": {"Content-Length": "5"}},
        {"headers": {"Content-Length": "+5"}, "body": b"hello"},
        {"headers": {"Content-Length": "4"}, "body": b"hello"},
        {"headers": {"Transfer-Encoding": "chunked"}},
        {"headers": {f"X-{n}": "" for n in range(MAX_HEADERS)}},
    ],
    ids=lambda keys: str(keys)[:50],
)
async def test_a_request_that_http1_would_misread_is_not_passed_on(upstream, http2, request_):
    upstream.reply = whole()
    response = await http2.fetch(**request_)
    assert response.status == 400 or http2.goaway == "PROTOCOL_ERROR"
    assert upstream.seen == []


async def test_the_limit_on_headers(http2):
    half = {"X-A": "0" * (MAX_HEADER // 2)}
    assert (await http2.fetch("/__chaos/health", headers=half)).status == 200
    await http2.fetch("/__chaos/health", headers=[*half.items()] * 2)
    assert http2.goaway == "ENHANCE_YOUR_CALM"


async def test_the_limit_on_streams_is_announced_and_held(proxy, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STREAMS", 2)
    await proxy.put({"fault": "hang"})
    client = await raw.connect_http2(raw.over("h2c", proxy.url))
    *_, last = [await client.send() for _ in range(3)]
    await last.read_all()
    assert (client.h2.remote_settings.max_concurrent_streams, client.goaway) == (
        2,
        "PROTOCOL_ERROR",
    )
    client.wire.close()


async def test_the_limit_on_resets(proxy, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RESETS", 20)
    await proxy.put({"fault": "hang"})
    client = await raw.connect_http2(raw.over("h2c", proxy.url))
    for _ in range(20):
        await (await client.send()).cancel()
    assert (await client.fetch("/__chaos/health")).status == 200
    await (await client.send()).cancel()
    while await client.receive():
        pass
    assert client.goaway == "ENHANCE_YOUR_CALM"
    client.wire.close()


async def test_a_client_that_pings_and_never_reads_is_dropped(proxy, upstream, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNREAD_REPLIES", 1000)
    upstream.reply = whole(bytes(16 << 20))
    client = await raw.connect_http2(raw.over("h2c", proxy.url), receive_buffer=4096)
    client.h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 1 << 30})
    await client.send()

    async def dropped():
        for _ in range(100):
            client.h2.ping(bytes(8))
        await client.flush()
        return client.wire.ending

    assert await until(dropped) == "reset"
    client.wire.close()
