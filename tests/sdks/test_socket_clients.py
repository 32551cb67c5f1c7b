"""What other people's WebSocket clients make of the faults."""

import json
import socket
import ssl

import pytest
import trustme
from google import genai
from openai import AsyncOpenAI
from websockets.asyncio.client import connect
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed, ConnectionClosedError

from tests.support import raw
from tests.support.sockets import SOCKET

WORDS = ["é", "two", "three"]


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


async def words(server):
    await server.recv()
    for word in WORDS:
        await server.send([word[:1], word[1:]])  # in fragments
    await server.close(4000)


@pytest.mark.parametrize(
    ("rule", "wanted", "code"),
    [
        ({"fault": "split", "size": 1, "gapMs": 0}, WORDS, 4000),
        ({"fault": "reorder", "onNth": 1}, ["two", "é", "three"], 4000),
        ({"fault": "close", "onNth": 2, "code": 1012}, WORDS[:2], 1012),
        ({"fault": "close", "onNth": 2, "end": "reset"}, WORDS[:2], 1006),
        ({"fault": "truncate", "onNth": 2, "end": "abort"}, WORDS[:1], 1006),
        ({"fault": "close", "direction": "up", "when": "before", "code": 4001}, [], 4001),
    ],
)
async def test_websockets_over_tls_in_forward_mode(start_proxy, tmp_path, rule, wanted, code):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")
    async with serve(words, "127.0.0.1", 0, ssl=context) as server:
        upstream = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        proxy = await start_proxy(intercept=(f"app.localhost={upstream}",), ca_file=ca_file)
        await proxy.put(SOCKET | rule | {"urlPattern": "wss://app.localhost/"}, scope="mine")
        trust = ssl.create_default_context(cadata=(await proxy.ok("GET", "/ca.pem")).decode())
        through, got = proxy.url.replace("//", "//mine:x@"), []
        async with connect("wss://app.localhost/", proxy=through, ssl=trust) as client:
            assert client.protocol.extensions, "permessage-deflate"
            await client.send("why?")
            with pytest.raises(ConnectionClosed):
                while True:
                    got.append(await client.recv())
    assert (got, client.close_code) == (wanted, code)
    assert (await proxy.ok("GET", "/audit", scope="mine"))["ok"]


async def test_websockets_keepalive_notices_a_stall_that_holds_pings(start_proxy):
    rule = {"fault": "stall", **SOCKET, "holdPings": True}
    fixture = {**SOCKET, "events": [{"data": "a"}], "end": "open"}
    proxy = await start_proxy(profile={"fixtures": [fixture], "rules": [rule]})
    quick = {"ping_interval": 0.05, "ping_timeout": 0.05, "close_timeout": 0.05}
    async with connect(raw.over("ws", proxy.url), **quick) as client:
        with pytest.raises(ConnectionClosedError, match="keepalive ping timeout"):
            await client.recv()


@pytest.mark.parametrize(
    ("rule", "client", "asked", "reason"),
    [
        ({"fault": "drop", "json": {"1.text": "two"}}, ["é", "three", "done"], 1, "io client"),
        ({"fault": "split", "at": "utf8"}, [*WORDS, "done"], 1, "io client"),
        ({"fault": "error", "eventType": "token"}, ["é", "error"], 1, "transport close"),
        ({"fault": "close", "eventType": "token", "end": "reset"}, ["é"], 1, "transport"),
        (
            {"fault": "duplicate", "eventType": "ask", "direction": "up"},
            [*WORDS, "done"],
            2,
            "io client",
        ),
    ],
)
async def test_socket_io(start_proxy, node, rule, client, asked, reason):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    proxy = await start_proxy(f"http://127.0.0.1:{port}", profile={"rules": [SOCKET | rule]})
    seen = await node("socket.io", "read-with-socket-io.mjs", proxy.url, str(port))
    assert (seen["client"][: len(client)], len(seen["server"])) == (client, asked)
    assert seen["reason"].startswith(reason)
    assert (await proxy.ok("GET", "/audit"))["ok"]


def realtime(name, **fields):
    return {"data": {"type": name, "event_id": "event_1", **fields}}


REALTIME = [
    realtime("session.created", session={"type": "realtime"}),
    *(realtime("response.output_text.delta", response_id="resp_7", delta=word) for word in WORDS),
    realtime("response.done", response={"status": "completed"}),
]


async def ask_realtime(start_proxy, rule, got):
    fixture = {**SOCKET, "urlPattern": "/v1/realtime", "events": REALTIME, "intervalMs": 1}
    proxy = await start_proxy(profile={"fixtures": [fixture], "rules": [SOCKET | rule]})
    base_url = raw.over("ws", f"{proxy.url}/v1")
    async with (
        AsyncOpenAI(api_key="none", websocket_base_url=base_url) as client,
        client.realtime.connect(model="any") as connection,
    ):
        async for event in connection:
            got.append(event)


async def test_openais_realtime_client_ends_quietly_at_an_early_close(start_proxy):
    rule, got = {"fault": "close", "kind": "text_delta", "onNth": 2}, []
    await ask_realtime(start_proxy, rule, got)
    assert [event.delta for event in got[1:]] == WORDS[:2]


async def test_openais_realtime_client_raises_at_a_reset(start_proxy):
    rule, got = {"fault": "close", "kind": "done", "when": "before", "end": "reset"}, []
    with pytest.raises(ConnectionClosedError):
        await ask_realtime(start_proxy, rule, got)
    assert [event.delta for event in got[1:]] == WORDS


async def test_openais_realtime_client_gets_errors_as_events(start_proxy):
    rule, got = {"fault": "error", "kind": "text_delta", "error": "rate-limit"}, []
    await ask_realtime(start_proxy, rule, got)
    assert (got[-1].type, got[-1].error.code) == ("error", "rate_limit_exceeded")
    await ask_realtime(start_proxy, rule | {"form": "failed"}, got)
    assert (got[-1].response.id, got[-1].response.status) == ("resp_7", "failed")


async def test_openais_responses_client_on_a_socket(start_proxy):
    llm = {"dialect": "openai-responses", "text": "One two three"}
    rule = {"fault": "drop", **SOCKET, "kind": "text_delta", "onNth": 2}
    fixture = {**SOCKET, "llm": llm, "end": "open"}
    proxy, text = await start_proxy(profile={"fixtures": [fixture], "rules": [rule]}), ""
    base_url = raw.over("ws", f"{proxy.url}/v1")
    async with (
        AsyncOpenAI(api_key="none", websocket_base_url=base_url) as client,
        client.responses.connect() as connection,
    ):
        await connection.response.create(model="any", input="Hi")
        async for event in connection:
            text += getattr(event, "delta", "")
            if event.type == "response.completed":
                break
    assert text == "One three"


async def test_gemini_live_raises_the_error_in_the_close_frame(start_proxy):
    async def live(server):
        await server.recv()
        await server.send(b'{"setupComplete": {}}')
        await server.recv()
        for word in WORDS:
            content = {"modelTurn": {"parts": [{"text": word}]}}
            await server.send(json.dumps({"serverContent": content}, indent=2).encode())
        await server.wait_closed()

    async with serve(live, "127.0.0.1", 0) as server:
        rule = {"fault": "error", **SOCKET, "kind": "text_delta", "onNth": 2}
        upstream = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        proxy, got = await start_proxy(upstream, profile={"rules": [rule]}), []
        trust = ssl.create_default_context(cadata=(await proxy.ok("GET", "/ca.pem")).decode())
        options = {"base_url": raw.over("https", proxy.url), "async_client_args": {"ssl": trust}}
        client = genai.Client(api_key="none", http_options=options)
        async with client.aio.live.connect(model="any") as session:
            await session.send_realtime_input(text="Hi")
            with pytest.raises(genai.errors.APIError, match=r"1011.*overloaded"):
                async for message in session.receive():
                    got.append(message.text)
    assert got == WORDS[:2]
