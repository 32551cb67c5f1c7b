import asyncio
import base64
import hashlib
import json
import logging
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from sse_chaos.server import Limits
from tests.support import raw
from tests.support.driver import until
from tests.support.offline import tokens
from tests.support.upstream import whole

DROP = {"fault": "drop"}
OPEN = {"fixtures": [{"events": [{"raw": tokens(1, 2, 3).decode()}], "end": "open"}]}


async def test_a_log_entry(proxy, upstream):
    upstream.streams(b"data: first\n\nid: 12\nevent: token\ndata: " + "é".encode() * 300 + b"\n\n")
    await proxy.put(DROP | {"eventType": "token"})
    await proxy.fetch("/chat/stream")
    [entry] = await proxy.log()
    assert entry.pop("timestamp") > 1_700_000_000_000
    assert entry == {
        "seq": 1,
        "type": "sse:drop",
        "applied": True,
        "rule": "drop-1",
        "detail": {
            "url": "/chat/stream",
            "connectionId": "1",
            "protocol": "HTTP/1.1",
            "attempt": 1,
            "chunkIndex": 1,
            "nth": 1,
            "eventType": "token",
            "eventId": "12",
            "data": "é" * 200,
            "bytes": 628,
        },
    }


async def test_the_log_filters_waits_and_returns_nothing_twice(proxy, upstream):
    upstream.streams(tokens(1, 2))
    await proxy.put(DROP | {"onNth": 1}, {"fault": "duplicate", "onNth": 2, "name": "twice"})
    waiting = asyncio.create_task(proxy.ok("GET", "/log", rule="twice", count=2, waitMs=30_000))
    await proxy.fetch()
    await proxy.fetch()
    answer = await waiting
    assert ([entry["seq"] for entry in answer["entries"]], answer["next"]) == ([2, 4], 4)
    assert await proxy.log(after=4, waitMs=1) == []
    assert [entry["seq"] for entry in await proxy.log(type="sse:drop", after=1)] == [3]


async def test_a_new_profile_restarts_the_counters_and_keeps_the_log(proxy, upstream):
    upstream.streams(tokens(1, 2))
    await proxy.put(DROP | {"limit": 1}, DROP | {"urlPattern": "/typo"})
    await proxy.fetch()
    rules = (await proxy.ok("GET", "/profile"))["rules"]
    assert [(r["name"], r["matched"], r["fired"]) for r in rules] == [
        ("drop-1", 2, 1),
        ("drop-2", 0, 0),
    ]
    assert (await proxy.put(DROP | {"limit": 1}))["rules"][0]["fired"] == 0
    assert (await proxy.fetch()).body == tokens(2)
    assert len(await proxy.log()) == 2
    assert len(yaml.safe_load(await proxy.ok("GET", "/frozen"))["rules"]) == 1


async def test_a_bad_profile_changes_nothing(proxy):
    before = await proxy.put(DROP)
    response = await proxy.call("PUT", "/profile", "rules:\n  - fault: delay\n  - fault: drop")
    assert (response.status, response.json["error"]["code"]) == (400, "bad_profile")
    assert response.json["error"]["details"] == [
        {"line": 2, "key": "rules[0].delayMs", "message": "is required"}
    ]
    assert await proxy.ok("GET", "/profile") == before


@pytest.mark.parametrize(
    ("method", "path", "body", "query", "status"),
    [
        ("GET", "/log", None, {"after": "x"}, 400),
        ("GET", "/log", None, {"waitMs": -1}, 400),
        ("GET", "/log", None, {"scope": "none"}, 404),
        ("PUT", "/profile", {}, {"scope": "a b"}, 400),
        ("GET", "/requests/9", None, {}, 404),
        ("GET", "/nothing", None, {}, 404),
        ("DELETE", "/log", None, {}, 405),
        ("POST", "/trigger", DROP, {}, 400),
        ("POST", "/trigger", [], {}, 400),
        ("POST", "/trigger", {"fault": "close", "onNth": 2}, {}, 400),
        ("POST", "/trigger", {"fault": "close", "waitMs": 1}, {}, 409),
        ("POST", "/release", {"event": 1}, {}, 400),
        ("POST", "/release", None, {}, 409),
        ("POST", "/trigger", {"fault": "close"}, {"urlPattern": "/a"}, 400),
        ("PUT", "/profile", {}, {"scopeId": "a"}, 400),
    ],
)
async def test_errors_have_one_shape(proxy, method, path, body, query, status):
    response = await proxy.call(method, path, body, **query)
    assert (response.status, list(response.json["error"])) == (
        status,
        ["code", "message", "details"],
    )


async def test_a_request_in_detail(proxy, upstream):
    upstream.streams(tokens(1, 2))
    await proxy.put(DROP | {"onNth": 1})
    await proxy.fetch("/s?a=1", method="POST", headers={"Last-Event-ID": "7"}, body=b"x" * 70_000)
    [summary] = await proxy.requests(method="post", urlPattern="/s$", open="false")
    expected = {"id": "1", "method": "POST", "url": "/s?a=1", "status": 200, "stream": True}
    expected |= {"lastEventId": "7", "endedBy": "upstream", "eventsIn": 2, "eventsOut": 1}
    assert summary.items() >= expected.items()
    assert await proxy.requests(method="GET") == await proxy.requests(urlPattern="/t") == []
    assert (await proxy.ok("GET", "/requests/1"))["body"] == "x" * 65_536
    assert await proxy.ok("GET", "/requests/1/upstream") == tokens(1, 2)
    assert await proxy.ok("GET", "/requests/1/delivered") == tokens(2)


async def test_a_trigger_waits_for_a_stream_and_acts_on_the_matching_ones(start_proxy):
    proxy = await start_proxy(profile=OPEN)
    other = await proxy.open("/other")
    close = {"fault": "close", "end": "reset", "urlPattern": "/mine"}
    triggering = asyncio.create_task(proxy.ok("POST", "/trigger", close, waitMs=30_000))
    assert (await proxy.fetch("/mine")).ending == "reset"
    assert await triggering == {"streams": 1}
    assert ([r["url"] for r in await proxy.requests(open="true")], other.ending) == (
        ["/other"],
        None,
    )


async def test_a_triggered_fault_is_frozen_to_the_event_before_it(start_proxy):
    proxy = await start_proxy(profile=OPEN)

    async def two_streams():
        (await (await proxy.open("/s?n=1")).read_until(tokens(3))).close()
        return await (await proxy.open("/s?n=2")).read_until(tokens(3))

    client = await two_streams()
    await proxy.ok("POST", "/trigger", {"fault": "error", "queryParams": {"n": 2}})
    body = (await client.read_all()).body
    await proxy.ok("PUT", "/profile", await proxy.ok("GET", "/frozen"))
    assert (await (await two_streams()).read_all()).body == body
    assert body.startswith(tokens(1, 2, 3) + b"event: error")


@pytest.mark.parametrize(
    ("rules", "events"),
    [
        ([{"fault": "stall", "onNth": 2, "when": "after"}], OPEN["fixtures"][0]["events"]),
        ([{"fault": "stall", "onNth": 1}], OPEN["fixtures"][0]["events"]),
        ([], []),
    ],
)
async def test_a_stream_that_was_closed_while_waiting_ends_when_frozen_too(proxy, rules, events):
    await proxy.put(*rules, fixtures=[{"events": events, "end": "open"}])
    client = await proxy.open()
    await proxy.wait_for("sse:stall", len(rules))
    await proxy.ok("POST", "/trigger", {"fault": "close"})
    await client.read_all()
    await proxy.ok("PUT", "/profile", await proxy.ok("GET", "/frozen"))
    again = await proxy.fetch()
    assert (again.body, again.ending) == (client.body, "clean")


async def test_a_frozen_rule_answers_to_its_old_name(start_proxy):
    proxy = await start_proxy(profile=OPEN)
    await proxy.put({"fault": "stall", "name": "gate.1", "frozenFrom": "gate", "onNth": 1})
    client = await proxy.open()
    assert len(await proxy.wait_for("sse:stall", rule="gate")) == 1
    assert await proxy.log(rule="gat") == []
    await proxy.ok("POST", "/release", rule="gate")
    await client.read_until(tokens(3))


async def test_stepping_with_release(start_proxy):
    proxy = await start_proxy(profile=OPEN | {"rules": [{"fault": "stall", "onNth": 1}]})
    client = await proxy.open()
    await proxy.ok("POST", "/release", {"events": 2}, waitMs=30_000)
    assert await client.read_chunk() == tokens(1, 2)
    assert (await proxy.requests())[0]["stalled"]
    await proxy.ok("POST", "/release")
    assert await client.read_chunk() == tokens(3)


async def test_frozen_refuses_when_entries_were_lost(start_proxy):
    proxy = await start_proxy(profile=OPEN | {"rules": [DROP]}, limits=Limits(log=2))
    client = await proxy.open()
    await proxy.wait_for("sse:drop", 2)
    assert (await proxy.ok("GET", "/log"))["lost"] == 1
    assert (await proxy.call("GET", "/frozen")).status == 409
    client.close()
    await until(lambda: proxy.requests(open="false"))
    await proxy.put(DROP | {"onNth": 1})
    await proxy.open()
    await proxy.wait_for("sse:drop", after=3)
    assert (await proxy.call("GET", "/frozen")).status == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://localhost:5173"}, 200),
        ({"Origin": "http://[::1]:1"}, 200),
        ({"Origin": "https://app.test"}, 200),
        ({"Origin": "http://chaos:8080", "Host": "chaos:8080"}, 200),
        ({"Origin": "https://other.test"}, 403),
        ({"Origin": "http://localhost.other.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "192.0.2.1:80"}, 200),
        ({"Host": "a.localhost"}, 200),
        ({"Host": "host.docker.internal:8080"}, 200),
        ({"Host": "CI.test:8080"}, 200),
        ({"Host": "rebound.test", "Origin": "http://rebound.test"}, 403),
    ],
)
async def test_the_guard(start_proxy, headers, status):
    proxy = await start_proxy(allow_origins=("https://app.test",), allow_hosts=("ci.test",))
    response = await proxy.call("POST", "/reset", headers=headers)
    assert response.status == status
    if status == 200:
        assert response.headers.get("Access-Control-Allow-Origin") == headers.get("Origin")
    assert (await proxy.call("GET", "/health", headers=headers)).status == 200


async def test_a_token_takes_the_place_of_the_host_check(start_proxy):
    proxy = await start_proxy(token="sesame")
    statuses = [
        (
            await proxy.call("GET", "/log", headers={"Host": "any.test", "Authorization": given})
        ).status
        for given in ("", "Bearer sesam", "Basic sesame", "Bearer sesame")
    ]
    assert statuses == [403, 403, 403, 200]
    assert (await proxy.call("GET", "/health")).status == 200


async def test_a_control_port_takes_the_api_off_the_proxys_port(start_proxy, upstream):
    upstream.reply = whole()
    proxy = await start_proxy(upstream.url, control_port=0)
    await proxy.put(scope="a")
    assert (await proxy.fetch("/__chaos/log")).status == 404
    assert (await proxy.fetch("/__chaos/s/a/x")).body == b"ok"


async def test_nothing_logged_or_recorded_holds_a_secret(start_proxy, upstream, tmp_path):
    upstream.streams(tokens(1))
    keys = {"log_file": tmp_path / "log", "record": tmp_path}
    proxy = await start_proxy(upstream.url, profile={"rules": [DROP]}, **keys)
    names = ["Authorization", "Cookie", "X-Api-Key", "x-goog-api-key", "api-key", "X-Auth-Token"]
    names += ["X-AuthKey", "X-Api-Token-V2"]
    headers = dict.fromkeys(names, "hush") | {"Referer": "http://a/?access_token=hush"}
    query = "key=hush&max_tokens=5&authKey=hush&%74oken=hush&token[]=hush&a=1;key=hush"
    query += "&next=/cb?token=hush&to=%2Fcb%3Ftoken%3Dhush"
    await proxy.fetch(f"/s?{query}", headers=headers)
    kept = [await proxy.ok("GET", path) for path in ("/log", "/requests", "/requests/1", "/frozen")]
    kept += [path.read_text() for path in tmp_path.iterdir()]
    assert (len(kept), "hush" in str(kept), "max_tokens=5" in str(kept)) == (7, False, True)
    assert upstream.seen[0].headers["Authorization"] == "hush"


async def test_the_log_file_gets_every_entry_with_its_scope(start_proxy, upstream, tmp_path):
    (path := tmp_path / "log").write_text('{"earlier": 1}\n')
    upstream.streams(tokens(1, 2))
    proxy = await start_proxy(upstream.url, log_file=path)
    await proxy.put(DROP, scope="a")
    await proxy.fetch("/__chaos/s/a/")
    expected = [{"earlier": 1}] + [entry | {"scope": "a"} for entry in await proxy.log(scope="a")]
    assert [json.loads(line) for line in path.read_text().splitlines()] == expected


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
async def test_a_full_disk_gives_one_warning_and_stops_no_stream(start_proxy, upstream, caplog):
    upstream.streams(tokens(1, 2, 3))
    profile = {"rules": [DROP | {"firstN": 2}]}
    proxy = await start_proxy(upstream.url, profile=profile, log_file=Path("/dev/full"))
    assert (await proxy.fetch()).body == tokens(3)
    [warning] = [record for record in caplog.records if record.levelno >= logging.WARNING]
    assert "No space left" in warning.getMessage()


async def test_answers_fit_the_openapi_document(start_proxy):
    proxy = await start_proxy(profile=OPEN | {"rules": [{"fault": "duplicate"}]})
    await (await proxy.open()).read_until(tokens(3))
    document = await proxy.ok("GET", "/openapi.json")
    checked = 0
    for path, operations in document["paths"].items():
        content = operations.get("get", {}).get("responses", {}).get("200", {}).get("content", {})
        if schema := content.get("application/json", {}).get("schema"):
            answer = await proxy.ok("GET", path.removeprefix("/__chaos").replace("{id}", "1"))
            jsonschema.validate(answer, schema | {"components": document["components"]})
            checked += 1
    assert checked >= 7
    named = set(re.findall(r'"#/components/schemas/(\w+)"', json.dumps(document)))
    assert named <= document["components"]["schemas"].keys()


async def test_the_authority_and_its_hash_need_no_token(start_proxy):
    proxy = await start_proxy(token="sesame")
    key = x509.load_pem_x509_certificate(await proxy.ok("GET", "/ca.pem")).public_key()
    digest = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo))
    health = await proxy.ok("GET", "/health")
    assert (base64.b64decode(health["caSpkiHash"]), health["forward"]) == (digest.digest(), False)


async def test_a_refused_host_is_in_the_requests_and_fails_no_test_by_itself(start_proxy):
    proxy = await start_proxy(tunnel=("allowed.test",))
    await proxy.put(scope="a")
    for _ in range(2):
        user = {"Proxy-Authorization": "Basic " + base64.b64encode(b"a:x").decode()}
        response = await raw.fetch(proxy.url, "b.test:443", method="CONNECT", headers=user)
    row = {
        "method": "CONNECT",
        "url": "b.test:443",
        "status": 403,
        "error": json.loads(response.body)["error"]["message"],
        "open": False,
    }
    assert [r.items() >= row.items() for r in await proxy.requests(scope="a")] == [True, True]
    assert (await proxy.ok("GET", "/audit", scope="a"))["ok"]
    assert (await proxy.ok("GET", "/health"))["forward"]
