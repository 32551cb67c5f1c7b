"""WebSockets under rules, frame by frame."""

import asyncio
import base64
import json
import re
import time

import pytest

from sse_chaos.client import ChaosClient
from sse_chaos.server.settings import Limits
from tests.support import raw
from tests.support.driver import until
from tests.support.sockets import (
    BINARY,
    CLOSE,
    CONT,
    PING,
    PONG,
    SOCKET,
    TEXT,
    UPGRADE,
    Deflater,
    client_end,
    open_pair,
)

NEVER = {"fault": "drop", **SOCKET, "eventType": "never"}

both_ways = pytest.mark.parametrize("direction", ["down", "up"])


@pytest.fixture
async def proxy(upstream, start_proxy):
    return await start_proxy(upstream.url, settle_ms=0)


@pytest.fixture
async def connect(proxy, upstream):
    pairs = []

    async def opened(*rules, through=proxy, **keys):
        if rules:
            await through.put(*(SOCKET | rule for rule in rules))
        pairs.append(await open_pair(through.url, upstream, **keys))
        return pairs[-1]

    yield opened
    for pair in pairs:
        pair.close()


async def problems(proxy):
    return [each["message"] for each in (await proxy.ok("GET", "/audit"))["problems"]]


@both_ways
@pytest.mark.parametrize("rules", [[], [NEVER, NEVER | {"direction": "up"}]], ids=["none", "idle"])
@pytest.mark.parametrize("tail", [b"\x88\x00", b"\x83\x01x"], ids=["close", "no frame"])
async def test_a_socket_that_no_fault_touches_passes_byte_for_byte(connect, direction, rules, tail):
    sender, receiver = (await connect(*rules, deflate=True)).going(direction)
    deflate = Deflater()
    wire = sender.frame(deflate(b"again " * 50), compressed=True) + sender.frame("", fin=False)
    wire += sender.frame("?", PING) + sender.frame(b"\xff\xf7\xf6", CONT) + sender.frame("")
    wire += sender.frame(deflate(b"again " * 50_000), BINARY, compressed=True)
    wire += sender.frame(bytes(range(256)) * 1000, BINARY) + sender.frame("!", PONG)
    wire += tail + b"and whatever follows"
    await sender.send(wire)
    assert (await receiver.until(lambda: len(receiver.wire) >= len(wire))).wire == wire


@both_ways
async def test_with_no_rule_half_a_frame_passes_at_once(connect, proxy, direction):
    sender, receiver = (await connect()).going(direction)
    first = sender.frame("x" * 100)
    await sender.send(first[:50])
    await receiver.until(lambda: len(receiver.wire) == 50)
    await proxy.put({"fault": "duplicate", **SOCKET, "direction": direction})
    await sender.send(first[50:] + sender.frame("y"))
    assert await receiver.hear(3) == [b"x" * 100, b"y", b"y"]


@both_ways
async def test_a_rule_reaches_a_compressed_socket_that_opened_before_it(connect, proxy, direction):
    sender, receiver = (await connect(deflate=True)).going(direction)
    deflate = Deflater()

    async def say(*numbers):
        for n in numbers:
            await sender.send(sender.frame(deflate(b"the same words %d" % n), compressed=True))

    await say(1)
    await receiver.hear(1)
    await proxy.put({"fault": "drop", **SOCKET, "direction": direction, "onNth": 2})
    await say(2, 3, 4)
    assert await receiver.hear(3) == [b"the same words %d" % n for n in (1, 2, 4)]
    assert await problems(proxy) == []


@both_ways
async def test_split_makes_fragments_also_inside_a_character(connect, direction):
    rule = {"fault": "split", "at": "utf8", "gapMs": 1, "direction": direction}
    sender, receiver = (await connect(rule)).going(direction)
    await sender.say("aé")
    await receiver.hear(1)
    assert receiver.frames == [(TEXT, b"a\xc3", False), (CONT, b"\xa9", True)]


async def test_a_binary_message_survives_a_cut_at_every_byte(connect):
    pair = await connect({"fault": "split", "size": 1, "gapMs": 0}, {"fault": "duplicate"})
    await pair.server.send(pair.server.frame(data := b"\xf6:\xf7\xf60\xf6?", BINARY))
    assert await pair.client.hear(2) == [(BINARY, data)] * 2


async def test_truncate_leaves_a_message_unfinished(connect):
    pair = await connect({"fault": "truncate", "keep": 2, "end": "abort"})
    await pair.server.say("hello")
    assert await pair.client.hear_out() == []
    assert (pair.client.frames, pair.client.ending) == ([(TEXT, b"he", False)], "fin")


@both_ways
async def test_close_sends_its_code_and_reason_and_both_peers_learn_of_it(
    connect, proxy, direction
):
    rule = {"fault": "close", "code": 1011, "reason": "oh", "direction": direction}
    pair = await connect(rule)
    sender, receiver = pair.going(direction)
    await sender.say("a", "b")
    bye = (CLOSE, b"\x03\xf3oh")
    assert await receiver.hear_out() == [b"a", bye]
    assert await sender.hear_out() == [bye]
    pair.server.close()
    assert (await pair.client.until(lambda: False)).ending == "fin"
    [request] = await proxy.requests()
    assert (request["endedBy"], await problems(proxy)) == ("fault", [])


@both_ways
@pytest.mark.parametrize(("end", "seen"), [("abort", "fin"), ("reset", "reset")])
async def test_a_failure_has_no_close_frame(connect, direction, end, seen):
    pair = await connect({"fault": "close", "end": end, "settleMs": 50, "direction": direction})
    sender, receiver = pair.going(direction)
    await sender.say("a", "b")
    assert (await receiver.hear_out(), receiver.ending) == ([b"a"], seen)
    assert await sender.hear_out() == []


@pytest.mark.parametrize(("code", "noticed"), [(1000, False), (1011, True)])
async def test_a_close_where_the_server_closes_alike_has_no_effect(connect, proxy, code, noticed):
    pair = await connect({"fault": "close"})
    await pair.server.send(pair.server.frame("a") + pair.server.goodbye(code))
    await pair.client.hear_out()
    assert (await problems(proxy) == []) == noticed


@pytest.mark.parametrize(("direction", "by"), [("down", "upstream"), ("up", "client")])
async def test_whoever_sends_the_first_close_frame_has_ended_it(connect, proxy, direction, by):
    pair = await connect()
    sender, receiver = pair.going(direction)
    await sender.send(sender.frame("a") + sender.goodbye(4000))
    await receiver.hear_out()
    assert await sender.hear(1) == [(CLOSE, (4000).to_bytes(2))]
    assert [request["endedBy"] for request in await proxy.requests()] == [by]


async def test_a_server_that_dies_is_a_failure_for_the_client_too(connect, proxy):
    pair = await connect({"fault": "delay", "delayMs": 5})
    await pair.server.say("a")
    pair.server.close()
    assert (await pair.client.hear_out(), pair.client.ending) == ([b"a"], "fin")
    assert [request["endedBy"] for request in await proxy.requests()] == ["error"]


async def test_the_last_message_of_a_client_that_leaves_arrives(connect):
    pair = await connect({"fault": "delay", "delayMs": 20, "direction": "up"})
    await pair.client.say("bye")
    pair.client.close()
    assert await pair.server.hear_out() == [b"bye"]


@both_ways
@pytest.mark.parametrize("target", ["/ws", "/socket.io/?EIO=4"])
async def test_pings_pass_a_stall(connect, proxy, direction, target):
    pair = await connect({"fault": "stall", "direction": direction}, target=target)
    sender, receiver = pair.going(direction)
    await sender.send(sender.frame("a") + sender.frame("2", TEXT if "EIO" in target else PING))
    ping = b"2" if "EIO" in target else (PING, b"2")
    assert await receiver.hear(1) == [ping]
    await proxy.ok("POST", "/release")
    assert await receiver.hear(2) == [ping, b"a"]


@both_ways
async def test_socket_ios_upgrade_from_polling_is_no_event(connect, proxy, direction):
    """A client whose probe fails keeps polling, and would never meet the fault."""
    pair = await connect({"fault": "drop", "direction": direction}, target="/socket.io/?EIO=4")
    sender, receiver = pair.going(direction)
    wire = b"".join(map(sender.frame, ["2probe", "3pro", "3probe", "3probes", "5"]))
    for byte in wire:
        await sender.send(bytes([byte]))
        await asyncio.sleep(0.001)
    assert await receiver.hear(3) == [b"2probe", b"3probe", b"5"]
    assert [entry["detail"]["data"] for entry in await proxy.log()] == ["3pro", "3probes"]


async def test_a_stall_can_hold_pings_back(connect, proxy):
    pair = await connect()
    await proxy.ok("POST", "/trigger", {"fault": "stall", **SOCKET, "holdPings": True})
    await pair.server.send(pair.server.frame("?", PING) + pair.server.frame("a"))
    await until(lambda: proxy.ok("GET", "/requests/1/upstream"))
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(pair.client.hear(1), 0.1)
    await proxy.ok("POST", "/release")
    assert await pair.client.hear(2) == [(PING, b"?"), b"a"]


async def test_a_stall_that_held_only_a_ping_had_an_effect(connect, proxy):
    pair = await connect({"fault": "stall", "when": "after", "ms": 200, "holdPings": True})
    await pair.server.send(pair.server.frame("a") + pair.server.frame("?", PING))
    assert await pair.client.hear(2) == [b"a", (PING, b"?")]
    assert await problems(proxy) == []


async def test_a_ping_starts_the_idle_time_again(connect):
    pair = await connect({"fault": "close", "idleMs": 400})
    await asyncio.sleep(0.1)
    pinged = time.monotonic()
    await pair.server.send(pair.server.frame("?", PING))
    heard = await pair.client.hear_out()
    too_late = heard[0] != (PING, b"?")  # on a busy machine
    assert too_late or time.monotonic() - pinged >= 0.39


async def test_a_ping_does_not_wait_for_the_rest_of_a_message(connect):
    pair = await connect(NEVER)
    await pair.server.send(pair.server.frame("a", fin=False) + pair.server.frame("?", PING))
    assert await pair.client.hear(1) == [(PING, b"?")]
    await pair.server.send(pair.server.frame("b", CONT))
    assert await pair.client.hear(2) == [(PING, b"?"), b"ab"]


@both_ways
async def test_a_test_steps_through_messages(connect, proxy, direction):
    sender, receiver = (
        await connect({"fault": "stall", "onNth": 1, "direction": direction})
    ).going(direction)
    await sender.say("a", "b", "c")
    await proxy.ok("POST", "/step", events=2, request="1")
    assert await receiver.hear(2) == [b"a", b"b"]
    assert [each["stalled"] for each in await proxy.requests(bothWays="true")] == [
        direction == "down",
        direction == "up",
    ]


@both_ways
async def test_a_trigger_acts_on_an_open_socket_and_is_frozen(connect, proxy, direction):
    async def run(steer):
        await connect(target="/other")
        sender, receiver = (await connect()).going(direction)
        await sender.say("a")
        await receiver.hear(1)
        await steer()
        await sender.say("b")
        return await receiver.hear(5)

    send = [{"data": {"n": 1}}, {"base64": "9/c="}, {"comment": "hi"}]
    trigger = {"fault": "inject", "urlPattern": "/ws", "send": send}

    async def steer():
        refusal = await proxy.call("POST", "/trigger", trigger)
        assert "add `transport: websocket`" in refusal.body.decode()
        await proxy.ok("POST", "/trigger", trigger | SOCKET | {"direction": direction})

    wanted = [b"a", b'{"n":1}', (BINARY, b"\xf7\xf7"), (PING, b"hi"), b"b"]
    assert await run(steer) == wanted
    frozen = await proxy.ok("GET", "/frozen")
    await proxy.ok("POST", "/reset")
    await proxy.ok("PUT", "/profile", frozen)
    assert await run(lambda: asyncio.sleep(0)) == wanted


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ('42["token",{"n":1}]', {"eventType": "token", "json": {"1.n": 1}}),
        ('42/chat,17["token"]', {"eventType": "token"}),
        ('451-["token",{"_placeholder":true,"num":0}]', {"eventType": "token"}),
        ('{"item":{"type":"inner"},"type":"token"}', {"eventType": "token"}),
        ('{"event":"token"}', {"eventType": "token", "kind": "text_delta"}),
        ("plain", {"eventType": "message", "dataContains": "lai"}),
    ],
)
async def test_a_message_is_selected_by_its_name(connect, text, keys):
    pair = await connect({"fault": "drop", **keys})
    await pair.server.say('{"type":"first"}', text, '42["last"]')
    assert await pair.client.hear(2) == [b'{"type":"first"}', b'42["last"]']


async def test_faults_write_socket_io_events_on_its_sockets(connect):
    edit, extra = {"set": {"1.n": 2}}, {"send": {"event": "note", "data": "hi"}}
    rules = {"fault": "corrupt", **edit}, {"fault": "inject", **extra}, {"fault": "error"}
    pair = await connect(*rules, target="/socket.io/?EIO=4&transport=websocket")
    await pair.server.say('42/chat,["token",{"n":1}]')
    edited, injected, error, _ = await pair.client.hear_out()
    assert (edited, injected) == (b'42/chat,["token",{"n":2}]', b'42/chat,["note","hi"]')
    assert json.loads(error.removeprefix(b"42/chat,"))[0] == "error"


@pytest.mark.parametrize(
    ("last", "namespace"), [('40/chat,{"sid":"a"}', b"/chat,"), ('42["a","/b,"]', b"")]
)
async def test_a_triggered_event_goes_to_the_latest_namespace(connect, proxy, last, namespace):
    pair = await connect(target="/socket.io/?EIO=4")
    await pair.server.say('42/other,["a"]', last)
    await pair.client.hear(2)
    await proxy.ok("POST", "/trigger", {"fault": "inject", **SOCKET, "send": {"event": "note"}})
    assert (await pair.client.hear(3))[2] == b'42%b["note"]' % namespace


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        (
            {"urlPattern": "/ws"},
            "a WebSocket, which a rule reaches only with `transport: websocket`",
        ),
        ({}, "a WebSocket, which a rule reaches only with `transport: websocket`"),
        (SOCKET | {"eventType": "ask"}, "the WebSocket GET /ws, add `direction: up`"),
        (SOCKET | {"eventType": "tokn"}, "did you mean 'token'?"),
        (SOCKET | {"direction": "up", "onNth": 2}, "matched 1 event, and `onNth` is 2"),
    ],
)
async def test_the_audit_says_what_would_have_reached_the_socket(connect, proxy, rule, advice):
    await proxy.put({"fault": "drop", **rule})
    pair = await connect()
    await pair.client.say('{"type":"ask"}')
    await pair.server.say('{"type":"token"}')
    await pair.server.hear(1), await pair.client.hear(1)
    assert advice in (await problems(proxy))[0]


async def test_a_reset_ends_only_the_sockets_that_a_fault_has_touched(connect, proxy):
    touched, spared = await connect({"fault": "stall", "attempt": 1}), await connect()
    await touched.server.say("a")
    await proxy.wait_for("sse:stall")
    await proxy.ok("POST", "/reset")
    assert await touched.client.hear_out() == []
    await spared.server.say("down")
    await spared.client.say("up")
    assert (await spared.client.hear(1), await spared.server.hear(1)) == ([b"down"], [b"up"])


async def test_a_fault_on_the_handshake_leaves_the_messages_alone(connect, proxy):
    await proxy.put({"fault": "hang", "ms": 1})
    pair = await connect(deflate=True)
    await pair.server.send(wire := pair.server.frame(Deflater()(b"reload"), compressed=True))
    await pair.client.hear(1)
    assert pair.client.wire == wire
    await proxy.ok("POST", "/reset")
    await pair.server.say("again")
    assert await pair.client.hear(2) == [b"reload", b"again"]


async def test_a_frame_that_cannot_be_read_is_logged(connect, proxy):
    pair = await connect(NEVER)
    await pair.server.send(pair.server.frame("a", compressed=True))
    [entry] = await proxy.wait_for("sse:unreadable")
    assert "Reserved bit" in entry["detail"]["reason"]


async def test_a_message_past_the_size_limit_passes_whole(connect, start_proxy, upstream):
    small = await start_proxy(upstream.url, limits=Limits(record=1000))
    pair = await connect({"fault": "duplicate"}, through=small, deflate=True)
    large = bytes(range(256)) * 4000
    await pair.server.say("a")
    await pair.server.send(pair.server.frame(Deflater()(large), BINARY, compressed=True))
    await pair.server.say("b")
    assert await pair.client.hear(5) == [b"a", b"a", (BINARY, large), b"b", b"b"]
    assert [entry["type"] for entry in await small.log(applied="false")] == ["sse:oversize"]


async def test_both_streams_are_in_the_evidence_without_their_secrets(connect, proxy):
    pair = await connect(deflate=True)
    secret = b"sk-" + b"a1B2" * 10
    for end in (pair.client, pair.server):
        await end.say("hello")
        await end.send(end.frame(Deflater()(secret), compressed=True))
    await pair.client.hear(2), await pair.server.hear(2)
    assert [request["id"] for request in await proxy.requests()] == ["1"]
    for request_id in ("1", "1.up"):
        detail = await proxy.ok("GET", f"/requests/{request_id}")
        assert [item["fate"] for item in detail["timeline"]] == ["sent"] * 2
        assert detail["timeline"][0]["data"] == "hello" and "a1B2" not in str(detail)
    report = (await proxy.ok("GET", "/report")).decode()
    sides = re.findall(r'"(?:upstream|delivered)": ?"([^"]+)"', report)
    assert len(sides) == 4 and not any(b"a1B2" in base64.b64decode(side) for side in sides)


async def test_the_client_lists_both_streams(connect, proxy):
    await connect()
    listed = await asyncio.to_thread(ChaosClient(proxy.url).requests, both_ways=True)
    assert [request["id"] for request in listed] == ["1", "1.up"]


async def test_a_key_in_a_protobuf_message_is_masked(connect, proxy):
    pair = await connect({"fault": "duplicate", "direction": "up"})
    key = b"sk-ant-" + b"a1B2" * 25 + b"A"
    await pair.client.send(pair.client.frame(b"\n\3key2%c%b" % (len(key), key), BINARY))
    await pair.server.hear(2)
    report = (await proxy.ok("GET", "/report")).decode()
    sides = map(base64.b64decode, re.findall(r'"(?:upstream|delivered)": ?"([^"]+)"', report))
    assert "a1B2" not in str([await proxy.log(), report, *sides])


async def test_a_fixture_plays_on_a_socket_under_rules(start_proxy):
    events = [{"event": "token", "data": "a"}, {"data": {"type": "token"}}, {"base64": "AAE="}]
    rule = {"fault": "duplicate", **SOCKET, "eventType": "token", "onNth": 2}
    fixture = {**SOCKET, "events": events, "end": "open"}
    proxy = await start_proxy(profile={"fixtures": [fixture], "rules": [rule]})
    asked = UPGRADE | {"Sec-WebSocket-Protocol": "chat, other"}
    response = await raw.send(proxy.url, headers=asked)
    client = await client_end(response)
    assert response.headers["Sec-WebSocket-Protocol"] == "chat"
    wanted = [b'{"event":"token","data":"a"}', *[b'{"type":"token"}'] * 2, (BINARY, b"\0\1")]
    assert await client.hear(4) == wanted
    await client.send(client.frame("hi") + client.frame("?", PING) + client.goodbye(4000))
    await client.until(lambda: False)
    assert client.messages[4:] == [(PONG, b"?"), (CLOSE, (4000).to_bytes(2))]
    assert (await proxy.fetch()).status == 502


@pytest.mark.parametrize(
    ("rule", "noticed"),
    [
        ({"fault": "drop"}, False),
        ({"fault": "stall"}, False),
        ({"fault": "stall", "holdPings": True}, True),
        ({"fault": "close", "end": "reset", "settleMs": 0}, True),
    ],
)
async def test_a_fault_on_messages_to_a_fixture_has_no_effect(start_proxy, rule, noticed):
    fixtures = [{**SOCKET, "events": [{"data": "a"}], "end": "open"}]
    rules = [SOCKET | rule | {"direction": "up"}]
    proxy = await start_proxy(profile={"fixtures": fixtures, "rules": rules})
    client = await client_end(await raw.send(proxy.url, headers=UPGRADE))
    await client.say("why?")
    await proxy.wait_for(f"sse:{rule['fault']}")
    assert ("a fixture does not read" in str(await problems(proxy))) != noticed
    client.close()


async def test_a_fixture_plays_a_files_events_and_closes(start_proxy, tmp_path):
    (tmp_path / "a.ndjson").write_bytes(b'{"n":1}\r\n\n{"n":2}')
    fixtures = [{**SOCKET, "file": "a.ndjson"}]
    proxy = await start_proxy(profile={"fixtures": fixtures}, fixtures=tmp_path)
    client = await client_end(await raw.send(proxy.url, headers=UPGRADE))
    assert await client.hear_out() == [b'{"n":1}', b'{"n":2}', (CLOSE, (1000).to_bytes(2))]
    assert (await client.until(lambda: False)).ending == "fin"
