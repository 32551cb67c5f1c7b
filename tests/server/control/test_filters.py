import asyncio

import pytest

from tests.support.offline import tokens

RULES = [{"fault": "drop"}, {"fault": "stall", "name": "gate", "onNth": 9}]


@pytest.mark.parametrize(
    ("route", "query", "advice"),
    [
        ("GET /log", {"type": "drop"}, "did you mean 'sse:drop'?"),
        ("GET /log", {"type": "sse:dorp"}, "did you mean 'sse:drop'?"),
        ("GET /log", {"type": "SSE:DROP"}, "did you mean 'sse:drop'?"),
        ("GET /log", {"type": "sse:hang"}, "did you mean 'http:hang'?"),
        ("GET /log", {"type": ""}, "use one of: sse:"),
        ("GET /log", {"rule": "drop"}, "did you mean 'drop-1'?"),
        ("GET /log", {"rule": "Gate", "waitMs": 1}, "did you mean 'gate'?"),
        ("GET /log", {"tpye": "sse:drop"}, "did you mean 'type'?"),
        ("GET /log", {"fault": "drop"}, "unknown query key 'fault'"),
        ("GET /log", {"applied": "maybe"}, "applied should be true or false, not 'maybe'"),
        ("GET /log", {"count": "1.5"}, "count should be a whole number"),
        ("GET /audit", {"scopeId": "a"}, "did you mean 'scope'?"),
        ("GET /requests", {"url": "/a"}, "unknown query key 'url'"),
        ("GET /requests", {"method": "PSOT"}, "did you mean 'POST'?"),
        ("GET /requests", {"urlPattern": "/s?a=1$"}, "a final `$` ends the path"),
        ("GET /requests", {"urlPattern": "/__chaos/s/a/s"}, "without the scope's prefix"),
        ("GET /requests", {"urlPattern": "http://a:1/__chaos/s/a?key=hush"}, "scope's prefix"),
        ("GET /requests", {"urlPattern": "/s?key=hush"}, "write `*` in its place"),
        ("GET /frozen", {"requst": "1"}, "did you mean 'request'?"),
        ("POST /step", {"rule": "gaet", "waitMs": 0}, "did you mean 'gate'?"),
        ("POST /step", {"events": 0}, "events should be a whole number from 1"),
        ("POST /release", {"rule": "gaet"}, "did you mean 'gate'?"),
    ],
)
async def test_a_filter_that_can_never_match_is_refused(proxy, route, query, advice):
    await proxy.put(*RULES)
    response = await proxy.call(*route.split(), **query)
    assert response.status == 400
    assert advice in response.json["error"]["message"]
    assert b"hush" not in response.body


@pytest.mark.parametrize(
    ("path", "query"),
    [
        ("/log", {"type": "http:refuse"}),
        ("/log", {"type": "sse:oversize"}),
        ("/log", {"rule": "gate"}),  # of an earlier profile
        ("/log", {"rule": "trigger-close"}),
        ("/log", {"rule": "gate-2"}),  # a trigger that found no stream
        ("/log", {"rule": "unlike-any"}),  # a later profile may bring it
        ("/log", {"_": "123", "t": "4", "nocache": "", "waitMs": 0}),
        ("/requests", {"method": "delete"}),
        ("/requests", {"method": "PROPFIND"}),
        ("/requests", {"urlPattern": "/s?key=*&n=1"}),
        ("/requests", {"urlPattern": "/s?key=[redacted]"}),
        ("/health", {"anything": "1"}),
    ],
)
async def test_a_filter_that_could_have_matched_is_not(proxy, path, query):
    await proxy.put(*RULES)
    await proxy.put(RULES[0])
    await proxy.call("POST", "/trigger", {"fault": "stall", "name": "gate-2"})
    assert (await proxy.call("GET", path, **query)).status == 200


async def test_a_name_may_come_while_the_call_waits(proxy, upstream):
    upstream.streams(tokens(1))
    await proxy.put(RULES[0])
    waiting = asyncio.create_task(proxy.log(rule="drop-2", waitMs=30_000))
    await proxy.fetch()
    await proxy.put(RULES[0] | {"onNth": 2}, RULES[0])
    await proxy.fetch()
    assert [entry["rule"] for entry in await waiting] == ["drop-2"]


async def test_a_frozen_profile_answers_for_the_rules_that_it_left_out(proxy, upstream):
    upstream.streams(tokens(1))
    await proxy.put(RULES[0], RULES[0] | {"onNth": 9})
    await proxy.fetch()
    await proxy.ok("PUT", "/profile", await proxy.ok("GET", "/frozen"), scope="again")
    assert await proxy.log(rule="drop-2", scope="again") == []
