"""The observer that a hunt adds to pages: where its tag goes, and what it may report."""

import gzip
import json
import re

import aiohttp
import brotli
import pytest

from sse_chaos.core.budget import Budget
from sse_chaos.core.profile import Profile
from sse_chaos.search.reports.picture import draw
from sse_chaos.server.capture.redaction import Redaction
from sse_chaos.server.proxy.observer.html import allow_observer
from sse_chaos.server.scopes.overlay import Overlay
from sse_chaos.server.scopes.pages import OBSERVER, Pages
from tests.support.driver import until
from tests.support.upstream import LAST_CHUNK, chunk, head, whole

NAVIGATION = {"Sec-Fetch-Mode": "navigate"}
HTML = "Content-Type: text/html"
PAGE = b"<!doctype html><head><title>A</title></head><p>B"
LOOK = {"marks": [], "busy": [], "fields": [], "typed": [], "acts": 0, "presses": 0, "skipped": 0}


def hunting(proxy):
    overlay = Overlay(Profile(), 0)
    proxy.inside.scopes.start_over(overlay)
    return overlay


def marked(body):
    return re.sub(rb'<script src="%b" nonce="\w+"></script>' % OBSERVER.encode(), b"@", body)


@pytest.mark.parametrize(
    "page",
    [
        b"<!doctype html><html lang=en><head>@<meta charset=utf-8>",
        b'\xef\xbb\xbf<!DOCTYPE html>\r\n<!-- <head> -->\r\n<HTML a=">">\r\n<HEAD id=h>@<title>',
        b"<!doctype html>@<header>Hi</header>",
        b"@Plain words",
        b'<?xml version="1.0"?><html>@<body>',
        "<!doctype html><p>Wide".encode("utf-16"),
    ],
)
@pytest.mark.parametrize("size", [1, 1000])
async def test_the_tag_comes_first_in_the_head_however_the_page_is_cut(proxy, upstream, page, size):
    hunting(proxy)
    plain = page.replace(b"@", b"")
    pieces = (plain[n : n + size] for n in range(0, len(plain), size))
    upstream.streams(*pieces, content_type="text/html; charset=utf-8")
    assert marked((await proxy.fetch(headers=NAVIGATION)).body) == page


async def test_nothing_is_added_outside_a_hunt_or_to_what_a_script_fetches(proxy, upstream):
    upstream.reply = whole(PAGE, HTML, "ETag: 1")
    outside = await proxy.fetch(headers=NAVIGATION)
    assert (await proxy.fetch(OBSERVER)).body == PAGE
    hunting(proxy)
    fetched = await proxy.fetch(headers={"Sec-Fetch-Mode": "cors", "Accept": "text/html"})
    assert [(each.body, each.headers["ETag"]) for each in (outside, fetched)] == [(PAGE, "1")] * 2


@pytest.mark.parametrize(("name", "encode"), [("gzip", gzip.compress), ("br", brotli.compress)])
async def test_a_compressed_page_gets_it_and_is_never_cached(proxy, upstream, name, encode):
    hunting(proxy)
    upstream.reply = whole(encode(PAGE), HTML, f"Content-Encoding: {name}", "ETag: 1")
    answer = await proxy.fetch(headers=NAVIGATION | {"If-None-Match": "1"})
    assert marked(answer.body) == PAGE.replace(b"<title>", b"@<title>")
    assert not {"Content-Encoding", "ETag"} & {*answer.headers}
    assert answer.headers["Cache-Control"] == "no-store"
    assert "If-None-Match" not in upstream.seen[0].headers


async def test_a_fault_can_still_make_a_pages_request_conditional(proxy, upstream):
    hunting(proxy)
    upstream.reply = whole(PAGE, HTML)
    await proxy.put({"fault": "headers", "requestHeaders": {"If-None-Match": "mine"}})
    await proxy.fetch(headers=NAVIGATION | {"If-None-Match": "1"})
    assert upstream.seen[0].headers["If-None-Match"] == "mine"


async def test_a_streamed_page_is_not_held_back(proxy, upstream):
    hunting(proxy)

    async def reply(visit):
        visit.write(head("text/html") + chunk(PAGE))

    upstream.reply = reply
    answer = await proxy.open(headers=NAVIGATION)
    assert marked(await answer.read_chunk()).endswith(b"@<title>A</title></head><p>B")
    upstream.seen[0].write(chunk(b"C") + LAST_CHUNK)
    assert await answer.read_chunk() == b"C"


async def test_forward_mode_adds_it_and_serves_it_from_the_pages_own_host(start_proxy, upstream):
    proxy = await start_proxy(intercept=(f"127.0.0.1:{upstream.port}",), anonymous=True)
    hunting(proxy)
    upstream.reply = whole(PAGE, HTML)
    assert b"@" in marked((await proxy.fetch(upstream.url + "/", headers=NAVIGATION)).body)
    script = (await proxy.fetch(upstream.url + OBSERVER)).body.decode()
    assert f'observe("{upstream.url}{OBSERVER}")' in script
    assert len(upstream.seen) == 1


@pytest.mark.parametrize(
    ("policy", "allowing"),
    [
        ("img-src *", "img-src *"),
        ("default-src 'none'", "default-src 'none'; script-src 'self'; connect-src 'self'"),
        ("script-src 'unsafe-inline';", "script-src 'unsafe-inline' 'self'"),
        ("Script-Src 'nonce-a' 'strict-dynamic'", "script-src 'nonce-a' 'strict-dynamic' NONCE"),
        ("script-src a; script-src-elem b", "script-src a; script-src-elem b 'self'"),
        ("connect-src 'self' wss://a", "connect-src wss://a 'self'"),
    ],
)
def test_a_policy_gains_only_what_the_observer_needs(policy, allowing):
    assert re.sub(r"'nonce-\w{16}'", "NONCE", allow_observer(policy)) == allowing


async def test_reports_are_masked_kept_out_of_the_log_and_dropped_if_they_are_junk(proxy):
    overlay = hunting(proxy)
    look = LOOK | {"lines": [["Authorization: Bearer abcdef1234567890", 1]], "reconnecting": False}
    async with aiohttp.ClientSession() as client, client.ws_connect(proxy.url + OBSERVER) as socket:
        for message in ({"address": "/chat"}, {"look": look}, {"held": True}):
            await socket.send_json(message)
        await until(lambda: overlay.pages.any_held)
        overlay.pages.let_go()
        await socket.send_json({})
        assert await socket.receive_json() == {"settled": True}
        await socket.send_str(json.dumps({"look": {"lines": 7}}))
        await until(lambda: not overlay.pages.any_open)
    [page] = overlay.pages.seen()
    assert (page.address, len(page.frames), len(page.ticks)) == ("/chat", 1, 1)
    assert page.frames[0].lines[0].text.startswith("Authorization")
    assert "abcdef" not in page.frames[0].lines[0].text
    assert overlay.requests == []


def reported(picture="", **look):
    pages = Pages()
    page = pages.add(print, Budget(), Redaction())
    look = LOOK | {"lines": [], "reconnecting": False} | look
    pages.note(page, json.dumps({"look": look, "picture": picture}))
    return page


@pytest.mark.parametrize("key", ["marks", "busy", "fields", "typed"])
def test_all_of_a_frame_counts_against_the_limit(monkeypatch, key):
    monkeypatch.setattr("sse_chaos.server.scopes.pages._MOST_BYTES", 1000)
    assert [reported(**{key: ["a" * size]}).cut for size in (1, 1000)] == [False, True]


@pytest.mark.parametrize(
    "pieces",
    [
        ["sk-", "proj", "-q7Zx81", "Lm40q7Zx", "93Ttq7Zx5Kd2"],
        ["Authorization:", " ", "Bearer", " ", "q7Zx81Lm4093Tt5Kd2"],
        ["Key", "sk-proj-q7Zx81Lm40q7Zx93Ttq7Zx5Kd2"],
        ["api_key=", "q7Zx81Lm4093Tt5Kd2"],
    ],
)
def test_a_picture_masks_a_secret_however_its_elements_cut_it(pieces):
    pieces = ["<b>Hi</b>", "\n", *pieces]
    writings = [{"piece": n, "style": "", "rows": [[0, 0, 0, 0, 99]]} for n in range(len(pieces))]
    shapes = [[[0, 0, 9, 9], 1, writing] for writing in writings]
    drawing = {"width": 9, "height": 9, "ground": "white", "pieces": pieces, "shapes": shapes}
    svg = draw("", reported(json.dumps(drawing)).frames[0], Redaction()).svg
    assert "&lt;b&gt;Hi" in svg
    assert "•" in svg
    assert "q7Zx" not in svg
