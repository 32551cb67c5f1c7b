"""The faults that act on an answer, `cut` and `compress`, and `keepUpstreamMs`."""

import asyncio
import gzip
import zlib

import pytest
from h2.settings import SettingCodes

from sse_chaos.core.profile import ProfileError
from sse_chaos.profiles import parse_profile
from tests.support import raw
from tests.support.driver import until
from tests.support.offline import tokens
from tests.support.upstream import LAST_CHUNK, chunk, head, whole

TEXT = b"0123456789"
HTML = head("text/html") + chunk(TEXT[:3]) + chunk(TEXT[3:]) + LAST_CHUNK
FIXTURE = {"events": [{"raw": "data: 1\n\n"}, {"raw": "data: 2\n\n"}]}


async def outcomes(proxy):
    return [(e["type"], e["detail"].get("reason", e["applied"])) for e in await proxy.log()]


async def begun(proxy, upstream, opening=None, **keys):
    client = await raw.send(proxy.url, **keys)
    visit = await upstream.visits.get()
    visit.write(opening or head())
    return await client.read_head(), visit


@pytest.mark.parametrize("end", ["clean", "abort", "reset"])
@pytest.mark.parametrize("answer", [whole(TEXT), HTML], ids=["with a length", "chunked"])
async def test_cut_gives_so_many_bytes_and_then_its_ending(proxy, upstream, answer, end):
    upstream.reply = answer
    await proxy.put({"fault": "cut", "afterBytes": 4, "end": end, "settleMs": 0})
    response = await proxy.fetch()
    assert (response.body + response.buffer, response.ending) == (b"0123", end)
    assert await outcomes(proxy) == [("http:cut", True)]
    request = await proxy.ok("GET", "/requests/1")
    assert (request["endedBy"], request["ending"]) == ("fault", end)


@pytest.mark.parametrize(
    ("end", "status", "ending"),
    [("abort", 0, "abort"), ("reset", 0, "reset"), ("disconnect", 0, "reset")],
)
async def test_a_lost_answer_was_still_asked_for(proxy, upstream, end, status, ending):
    upstream.reply = b"HTTP/1.1 103 Early Hints\r\n\r\n" + whole(TEXT, status="201 Created")
    await proxy.put({"fault": "cut", "afterBytes": 0, "end": end})
    response = await proxy.fetch(method="POST", body=b"order")
    assert (response.status, response.body, response.ending) == (status, b"", ending)
    assert [visit.received for visit in upstream.seen] == [b"order"]


async def test_cut_by_the_clock_ends_an_answer_that_is_still_coming(proxy, upstream):
    await proxy.put({"fault": "cut", "afterMs": 1})
    client, visit = await begun(proxy, upstream, head("video/mp4") + chunk(TEXT))
    await client.read_all()
    assert (client.body, client.ending) == (TEXT, "abort")
    await visit.closed_by_proxy()


async def test_a_cut_by_the_clock_is_not_claimed_once_the_whole_body_is_written(proxy):
    """The client's window is shut, so the answer cannot end before the cut is due."""
    client = await raw.connect_http2(raw.over("h2c", proxy.url))
    client.h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 0})
    await proxy.put(
        {"fault": "respond", "status": 200, "body": "whole"},
        {"fault": "cut", "afterMs": 20, "settleMs": 0},
    )
    response = await client.open()
    await asyncio.sleep(0.05)  # the same loop runs the cut's timer, which is due first
    client.h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 100})
    await client.flush()
    assert ((await response.read_all()).body, response.ending) == (b"whole", "clean")
    assert ("http:cut", "the answer ended first") in await outcomes(proxy)
    client.wire.close()


async def test_a_cut_stream_logs_and_keeps_nothing_behind_the_cut(proxy, upstream):
    upstream.streams(tokens(*range(9)))
    size = len(tokens(1, 2)) + 3
    await proxy.put({"fault": "cut", "afterBytes": size}, {"fault": "drop", "onNth": [1, 7]})
    assert (await proxy.fetch()).body == tokens(1, 2, 3)[:size]
    assert await outcomes(proxy) == [("sse:drop", True), ("http:cut", True)]
    assert await proxy.ok("GET", "/requests/1/delivered") == tokens(1, 2, 3)[:size]


async def test_of_two_cuts_the_nearer_acts(proxy, upstream):
    upstream.reply = HTML
    await proxy.put({"fault": "cut", "afterBytes": 6}, {"fault": "cut", "afterBytes": 5})
    assert (await proxy.fetch()).body == TEXT[:5]
    assert await outcomes(proxy) == [("http:cut", True), ("http:cut", "the answer ended first")]


@pytest.mark.parametrize(
    ("rule", "answer", "headers", "reason"),
    [
        ({"afterBytes": 10}, whole(TEXT), {}, "the body has only 10 bytes"),
        ({"afterBytes": 11}, HTML, {}, "the answer ended first"),
        ({"afterMs": 60_000}, HTML, {}, "the answer ended first"),
        ({"afterBytes": 1}, b"HTTP/1.1 204 None\r\n\r\n", {}, "the answer has no body"),
        ({"afterBytes": 0}, b"nonsense", {}, "there was no answer to act on"),
        ({}, b"HTTP/1.1 204 None\r\n\r\n", {}, "the answer has no body"),
        ({}, whole(TEXT, "Content-Encoding: br"), {}, "the answer is compressed already"),
        ({}, whole(TEXT, "Content-Range: bytes 0-9/20"), {}, "the answer is a range of bytes"),
        ({}, HTML, {"Accept-Encoding": "identity"}, "does not allow gzip"),
        ({}, HTML, {"Accept-Encoding": "*, GZIP; q=0.0"}, "does not allow gzip"),
    ],
)
async def test_a_fault_that_cannot_act_changes_nothing_and_says_why(
    proxy, upstream, rule, answer, headers, reason
):
    upstream.reply = answer
    untouched = await proxy.fetch(headers=headers)
    await proxy.put({"fault": "cut" if rule else "compress", **rule})
    response = await proxy.fetch(headers=headers)
    assert (response.headers, response.body) == (untouched.headers, untouched.body)
    [entry] = await proxy.log()
    assert (entry["applied"], reason in entry["detail"]["reason"]) == (False, True)
    assert (await proxy.ok("GET", "/profile"))["rules"][0]["fired"] == 0


async def test_a_cut_that_waits_is_dropped_with_its_client_or_its_profile(proxy, upstream):
    await proxy.put({"fault": "cut", "afterBytes": 5})
    (leaving, _), (staying, visit) = [await begun(proxy, upstream) for _ in range(2)]
    leaving.close()
    await until(proxy.log)
    await proxy.put()
    visit.write(chunk(tokens(1, 2)) + LAST_CHUNK)
    assert (await staying.read_all()).body == tokens(1, 2)
    assert await outcomes(proxy) == [
        ("http:cut", "the client left first"),
        ("http:cut", "the scope's profile was replaced first"),
    ]


async def test_the_limit_of_a_cut_holds_for_answers_that_overlap(proxy, upstream):
    await proxy.put({"fault": "cut", "afterBytes": 5, "limit": 1})
    bodies = []
    for client, visit in [await begun(proxy, upstream) for _ in range(2)]:
        visit.write(chunk(tokens(1, 2, 3)) + LAST_CHUNK)
        bodies.append((await client.read_all()).body)
    assert bodies == [tokens(1)[:5], tokens(1, 2, 3)]
    assert await outcomes(proxy) == [("http:cut", True)]


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({}, "needs one of: afterBytes, afterMs"),
        ({"afterBytes": 1, "afterMs": 1}, "afterMs"),
        ({"afterBytes": 0, "end": "clean"}, "loses the head"),
    ],
)
def test_a_cut_that_makes_no_sense_is_refused(keys, problem):
    with pytest.raises(ProfileError, match=problem):
        parse_profile({"rules": [{"fault": "cut", **keys}]})


async def test_compress_lets_each_event_through_at_once(proxy, upstream):
    await proxy.put({"fault": "compress"})
    client, visit = await begun(proxy, upstream, headers={"Accept-Encoding": "br, gzip"})
    assert client.headers["Content-Encoding"] == "gzip"
    inflater = zlib.decompressobj(31)
    for number in range(3):
        visit.send(tokens(number))
        assert inflater.decompress(await client.read_chunk()) == tokens(number)
    visit.write(LAST_CHUNK)
    assert gzip.decompress((await client.read_all()).body) == tokens(0, 1, 2)


@pytest.mark.parametrize("end", ["clean", "abort"])
async def test_compress_without_flush_holds_all_to_the_end(proxy, upstream, end):
    await proxy.put({"fault": "compress", "flush": False})
    client, visit = await begun(proxy, upstream)
    for count in (1, 2):
        visit.send(tokens(count))

        async def has_passed(count=count):
            return (await proxy.requests())[0]["eventsOut"] == count

        await until(has_passed)
    visit.write(LAST_CHUNK) if end == "clean" else visit.die()
    [everything] = (await client.read_all()).chunks
    inflater = zlib.decompressobj(31)
    assert (inflater.decompress(everything), client.ending) == (tokens(1, 2), end)
    assert inflater.eof == (end == "clean")


async def test_both_act_on_fixtures_and_the_cut_counts_plain_bytes(proxy):
    await proxy.put({"fault": "cut", "afterBytes": 12}, {"fault": "compress"}, fixtures=[FIXTURE])
    response = await proxy.fetch()
    assert zlib.decompressobj(31).decompress(response.body) == b"data: 1\n\ndat"
    assert await outcomes(proxy) == [("http:compress", True), ("http:cut", True)]


@pytest.mark.parametrize(
    "rule",
    [
        {"fault": "close", "end": "reset"},
        {"fault": "truncate"},
        {"fault": "cut", "afterBytes": 0},
        {"fault": "cut", "afterBytes": 3},
    ],
    ids=str,
)
async def test_a_kept_upstream_is_read_on_until_its_scope_goes(proxy, upstream, rule):
    await proxy.put(rule | {"keepUpstreamMs": 600_000}, scope="one")
    client, visit = await begun(
        proxy, upstream, head() + chunk(tokens(1)), target="/__chaos/s/one/"
    )
    await client.read_all()
    visit.send(bytes(24 << 20))  # more than any buffer holds
    await visit.writer.drain()
    assert not visit.reader.at_eof()
    await proxy.ok("POST", "/reset", scope="one")
    await visit.closed_by_proxy()


async def test_a_kept_upstream_is_closed_when_its_time_is_up(proxy, upstream):
    await proxy.put({"fault": "close", "keepUpstreamMs": 5})
    _, visit = await begun(proxy, upstream, head() + chunk(tokens(1)))
    await visit.closed_by_proxy()


async def test_only_a_request_with_the_header_meets_the_fault(proxy, upstream):
    upstream.reply = whole()
    await proxy.put({"fault": "respond", "status": 401, "hasHeaders": {"authorization": "old"}})
    asked = [{}, {"Authorization": "new"}, {"AUTHORIZATION": "old"}]
    assert [(await proxy.fetch(headers=each)).status for each in asked] == [200, 200, 401]
