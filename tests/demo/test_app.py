import json
import re

import pytest

from sse_chaos.demo import app
from sse_chaos.demo.answer import TEXT, TOKENS

PACE_S = app.TOKEN_INTERVAL_S


@pytest.fixture
async def client(aiohttp_client, monkeypatch):
    monkeypatch.setattr(app, "TOKEN_INTERVAL_S", 0)
    return await aiohttp_client(app.create_app())


async def events_of(response):
    records = (await response.text()).split("\n\n")[:-1]
    return [dict(line.split(": ", 1) for line in record.split("\n")) for record in records]


@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_the_stream_is_numbered_tokens_and_then_done(client, method):
    response = await client.request(method, "/chat/stream?prompt=hi")
    *tokens, done = await events_of(response)

    assert response.content_type == "text/event-stream"
    assert {token["event"] for token in tokens} == {"token"}
    assert [int(token["id"]) for token in tokens] == list(range(1, len(tokens) + 1))
    assert "".join(json.loads(token["data"])["text"] for token in tokens) == TEXT
    assert (done["event"], json.loads(done["data"])) == ("done", {"tokens": len(tokens)})


def test_the_answer_is_long_slow_and_varied_enough_to_break():
    assert len(TOKENS) >= 60
    assert 1.5 < len(TOKENS) * PACE_S < 2.5
    assert {len(char.encode()) for char in "".join(TOKENS[:5])} == {1, 2, 3, 4}


@pytest.mark.parametrize(
    ("query", "header", "first"),
    [("", "10", "11"), ("20", "", "21"), ("20", "30", "31"), ("", "0", "1")],
)
async def test_it_resumes_after_the_last_event_id(client, query, header, first):
    response = await client.get(
        "/chat/stream", params={"lastEventId": query}, headers={"Last-Event-ID": header}
    )
    events = await events_of(response)
    assert (events[0]["id"], events[-1]["event"]) == (first, "done")


async def test_a_reconnect_after_done_is_told_to_stop(client):
    response = await client.get("/chat/stream", headers={"Last-Event-ID": str(len(TOKENS) + 1)})
    assert response.status == 204


@pytest.mark.parametrize("last_id", ["abc", "-1", "9999", "²", "1" * 5000])
async def test_an_id_that_it_never_sent_is_refused(client, last_id):
    response = await client.get("/chat/stream", params={"lastEventId": last_id})
    assert response.status == 400
    assert "Last-Event-ID" in await response.text()


async def test_a_page_on_another_origin_may_resume_with_fetch(client):
    origin = {"Origin": "http://localhost:5173"}
    asked = {"Access-Control-Request-Headers": "content-type,last-event-id"}
    preflight = await client.options("/chat/stream", headers=origin | asked)
    stream = await client.post("/chat/stream", headers=origin)

    assert preflight.headers["Access-Control-Allow-Headers"] == "content-type,last-event-id"
    for response in (preflight, stream):
        assert response.headers["Access-Control-Allow-Origin"] == origin["Origin"]


@pytest.mark.parametrize("path", ["/", "/chat/"])
async def test_near_misses_lead_to_the_page_with_their_switches(client, path):
    response = await client.get(f"{path}?bug=ignore-gap")
    assert response.url.path_qs == "/chat?bug=ignore-gap"
    assert not response.history[0].headers["Location"].startswith("/")  # keeps a scope prefix


async def test_everything_that_the_page_loads_is_served_by_the_app(client):
    page = await (await client.get("/chat")).text()
    linked = set(re.findall(r'(?:src|href)="(?!data:)([^"]+)"', page))
    assert linked == {"chat/assets/chat.css", "chat/assets/page.js"}

    for file in app.STATIC.glob("*.js"):
        response = await client.get(f"/chat/assets/{file.name}")
        assert response.content_type == "text/javascript"
        for target in re.findall(r'^import .* from "(.+)";', await response.text(), re.M):
            assert (app.STATIC / target).is_file()
