"""For each code, a small client with just that fault and a sound one, on real sockets."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from sse_chaos.core.judges import conduct
from sse_chaos.server.capture import conduct as capture
from tests.support import raw
from tests.support.driver import until

EVENTS = [
    *({"event": "token", "id": str(n), "data": f"word {n}"} for n in (1, 2, 3, 4)),
    {"event": "done", "id": "5", "data": "[DONE]"},
]
FIXTURE = {"urlPattern": "/chat", "events": EVENTS, "intervalMs": 0}
RESUMING = FIXTURE | {"onReconnect": "last-event-id"}
LIMITED = {"fault": "respond", "status": 429, "responseHeaders": {"Retry-After": 30}}
CUT = {"fault": "close", "onNth": 3, "attempt": 1}
POST = {"method": "POST", "body": b'{"prompt": "hi"}'}


@pytest.fixture
async def scene(start_proxy):
    """`await scene(client, *rules)` runs the client, and gives the codes that it earned."""
    proxy = await start_proxy()

    async def run(client, *rules, fixture=FIXTURE):
        await proxy.put(*rules, fixtures=[fixture])
        await client(lambda path="/chat", **keys: proxy.fetch(path, **keys))
        run.report = await proxy.ok("GET", "/conduct")
        return [finding["code"] for finding in run.report["findings"]]

    run.proxy = proxy
    return run


def repeating(times, wait=0, **keys):
    async def client(fetch):
        for _ in range(times - 1):
            await fetch(**keys)
            await asyncio.sleep(wait)
        await fetch(**keys)

    return client


def sending(*headers, **keys):
    async def client(fetch):
        for each in headers:
            await fetch(headers=each, **keys)

    return client


def resuming(*ids):
    return sending({}, *({"Last-Event-ID": each} if each else {} for each in ids))


async def test_an_early_retry_fails_and_names_its_requests(scene):
    assert await scene(repeating(2), LIMITED | {"onNth": 1}) == ["early_retry"]
    [finding] = scene.report["findings"]
    assert (scene.report["ok"], finding["required"], finding["requests"]) == (
        False,
        True,
        ["1", "2"],
    )
    assert "after a 429 that asked it to wait 30 s" in finding["message"]
    assert finding["message"] in scene.report["message"]


async def test_milliseconds_come_before_seconds(scene):
    rule = LIMITED | {"responseHeaders": {"Retry-After": 30, "retry-after-ms": 120}, "onNth": 1}
    assert await scene(repeating(2, wait=0.12), rule) == []
    assert scene.report == {"ok": True, "findings": [], "message": ""}


async def test_a_person_may_press_retry_early(scene):
    assert await scene(repeating(2, wait=0.5), LIMITED) == []


async def test_a_test_that_sets_another_profile_may_ask_again_at_once(scene):
    def client(**keys):
        async def run(fetch):
            await fetch()
            await scene.proxy.put(fixtures=[FIXTURE])
            await fetch(**keys)

        return run

    assert await scene(client(), LIMITED) == []
    await scene.proxy.ok("POST", "/reset")
    assert await scene(client(headers={"X-Stainless-Retry-Count": "1"}), LIMITED) == ["early_retry"]


@pytest.mark.parametrize("headers", [{"Retry-After": 0}, {"retry-after-ms": 10}])
async def test_a_refusal_that_asks_for_no_real_wait_is_not_slowed(proxy, monkeypatch, headers):
    monkeypatch.setattr("sse_chaos.server.proxy.handler._BEFORE_RETRY_AFTER", 3600)
    await proxy.put(LIMITED | {"responseHeaders": headers})
    assert (await proxy.fetch()).status == 429


@pytest.mark.parametrize("scheme", ["http", "h2c"])
@pytest.mark.parametrize(
    "rules",
    [[LIMITED], [{"fault": "respond", "status": 403}], [{"fault": "refuse"}], []],
    ids=["429", "403", "refused", "answered"],
)
async def test_parallel_requests_are_no_retries(scene, scheme, rules):
    url = raw.over(scheme, scene.proxy.url)

    async def client(_):
        await asyncio.gather(*(raw.fetch(url, "/chat") for _ in range(12)))

    assert await scene(client, *rules) == []


async def test_a_storm(scene):
    assert await scene(repeating(8), {"fault": "respond", "status": 503}) == ["retry_storm"]


async def test_a_few_calls_that_an_sdk_counts_as_first_tries_are_no_storm(scene):
    first_tries = repeating(6, headers={"X-Stainless-Retry-Count": "0"})
    assert await scene(first_tries, {"fault": "respond", "status": 401}) == []


async def test_retries_with_a_wait_are_no_storm(scene):
    assert await scene(repeating(5, wait=0.11), {"fault": "respond", "status": 503}) == []


async def test_resuming_from_a_cut_event(scene):
    cut = {"fault": "truncate", "onNth": 3, "keep": 24, "attempt": 1}
    assert await scene(resuming("3"), cut, fixture=RESUMING) == ["wrong_resume"]


async def test_resuming_from_the_last_whole_event(scene):
    cut = {"fault": "truncate", "onNth": 3, "keep": 24, "attempt": 1}
    assert await scene(resuming("2"), cut, fixture=RESUMING) == []


@pytest.mark.parametrize(
    ("last", "codes"), [("1", ["wrong_resume"]), ("", ["wrong_resume"]), ("3", [])]
)
async def test_resuming_twice(scene, last, codes):
    again = {"fault": "close", "onNth": 2, "attempt": 2}
    assert await scene(resuming("2", last), CUT, again, fixture=RESUMING) == codes


@pytest.mark.parametrize("client", [repeating(2), resuming("5")], ids=["anew", "resumed"])
async def test_a_restart_after_the_terminal_event(scene, client):
    assert await scene(client) == ["restart_after_done"]


async def test_a_204_is_no_restart(scene):
    assert await scene(resuming("5"), fixture=RESUMING) == []


async def test_the_same_question_may_be_asked_again(scene):
    assert await scene(repeating(3, **POST)) == []


async def test_a_damaged_stream_may_be_asked_for_again(scene):
    assert await scene(repeating(2), {"fault": "drop", "onNth": 2, "attempt": 1}) == []


@pytest.mark.parametrize(("second", "codes"), [("old", ["retried_refusal"]), ("new", [])])
async def test_a_refusal_and_its_credentials(scene, second, codes):
    client = sending({"Authorization": "Bearer old"}, {"Authorization": f"Bearer {second}"})
    assert await scene(client, {"fault": "respond", "status": 401, "onNth": 1}) == codes
    assert scene.report["ok"]


@pytest.mark.parametrize(
    ("keys", "codes"), [("", ["repeated_post"]), ("ab", ["repeated_post"]), ("aa", [])]
)
async def test_a_post_is_sent_again(scene, keys, codes):
    headers = [{"Idempotency-Key": key} for key in keys] or [{}, {}]
    assert await scene(sending(*headers, **POST), CUT) == codes


async def test_long_bodies_that_differ_at_their_end_are_other_requests(scene):
    async def client(fetch):
        for end in (b"a", b"b"):
            await fetch(method="POST", body=b" " * 100_000 + end)

    assert await scene(client, CUT | {"bodyContains": " "}) == []


@asynccontextmanager
async def at_the_terminal_event(proxy):
    stream = await proxy.open("/chat")
    while b"[DONE]" not in stream.body:
        await stream.read_chunk()
    yield
    stream.close()


async def test_a_stream_that_is_left_open(scene, monkeypatch):
    for module in (conduct, capture):
        monkeypatch.setattr(module, "LEFT_OPEN", 0.05)

    async def client(_):
        async with at_the_terminal_event(scene.proxy):
            await asyncio.sleep(0.06)

    assert await scene(client, fixture=FIXTURE | {"end": "open"}) == ["left_open"]


async def test_a_stream_that_is_closed_at_its_end(scene):
    async def closed():
        return not await scene.proxy.requests(open="true")

    async def client(_):
        async with at_the_terminal_event(scene.proxy):
            pass
        await until(closed)

    assert await scene(client, fixture=FIXTURE | {"end": "open"}) == []


async def test_a_finding_holds_no_secret(scene):
    secret = "sk-" + "a1" * 12
    client = sending({}, {}, path=f"/chat/{secret}?key={secret}")
    assert await scene(client, LIMITED) == ["early_retry"]
    assert secret not in str(scene.report)
