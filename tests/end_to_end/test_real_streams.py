"""The main job, on recorded streams: a real upstream, a `serve` process, and the log over HTTP.

The expected bytes are rebuilt from the input and the log alone, with none of the proxy's code.
"""

import asyncio
import json
import re
import time
from collections import Counter
from itertools import accumulate

import pytest
from aiohttp import web

from tests.support.programs import RECORDED_STREAMS

ATTEMPTS = 4
RULES = [
    {"fault": "drop", "probability": 0.2},
    {"fault": "delay", "delayMs": 20, "jitterMs": 15, "probability": 0.3},
    {"fault": "split", "at": ["random", "utf8", "crlf"], "gapMs": 1, "probability": 0.4},
    {"fault": "truncate", "name": "go-on", "at": "random", "end": "none", "probability": 0.1},
    {"fault": "truncate", "name": "stop", "keep": "60%", "end": "abort", "probability": 0.04},
]


def own_streams():
    words = ["tide ", "marée ", "潮 ", "🌊 ", "\u2028"] * 6
    lines = ["retry: 500", ""]
    for number, word in enumerate(words):
        text = json.dumps(word, ensure_ascii=False)
        lines += [f"id: {number}", "event: word", 'data: {"text":', f"data:{text}}}", ""]
        lines += [": still here", ""] * (number % 7 == 0)
    lines += ["data: unfinished"]
    return {name: end.join(lines).encode() for name, end in {"lf": "\n", "crlf": "\r\n"}.items()}


@pytest.fixture(params=["own", "recorded"])
def streams(request):
    if request.param == "own":
        return own_streams()
    if RECORDED_STREAMS is None:
        pytest.skip("RECORDED_STREAMS names no folder")
    files = {path.name: path.read_bytes() for path in sorted(RECORDED_STREAMS.glob("*.sse"))}
    assert files
    return files


@pytest.fixture
def start_upstream(streams, aiohttp_server):
    async def start(chunk_size):
        async def send(request):
            response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
            await response.prepare(request)
            data = streams[request.match_info["name"]]
            for at in range(0, len(data), chunk_size):
                await response.write(data[at : at + chunk_size])
                await asyncio.sleep(0)
            return response

        app = web.Application()
        app.router.add_get("/{name}", send)
        return str((await aiohttp_server(app)).make_url(""))

    return start


def pieces_of(stream):
    """The stream cut after each blank line, each piece with its number if it is an event."""
    events = 0
    for piece in re.findall(rb"(?:[^\r\n]+\r?\n)*\r?\n|.+", stream, re.DOTALL):
        is_event = re.search(rb"^data:", piece, re.M) and re.search(rb"\n\r?\n\Z", piece)
        yield piece, events if is_event else None
        events += bool(is_event)


def rebuild(stream, entries):
    """What the log says was sent: the bytes, the offsets of the cuts, and the ending."""
    sent, cuts = b"", set()
    left = [entry for entry in entries if entry["applied"]]
    for piece, number in pieces_of(stream):
        faults = {e["type"]: e["detail"] for e in left if e["detail"]["chunkIndex"] == number}
        left = [entry for entry in left if entry["detail"]["chunkIndex"] != number]
        if drop := faults.get("sse:drop"):
            assert drop["bytes"] == len(piece)
            continue
        if truncate := faults.get("sse:truncate"):
            assert truncate["keep"] < truncate["bytes"] == len(piece)
            piece = piece[: truncate["keep"]]
        if split := faults.get("sse:split"):
            cuts |= {len(sent) + cut for cut in split["cuts"]}
        sent += piece
        if truncate and truncate["end"] != "none":
            assert not left, "faults are logged past the stream's end"
            return sent, cuts, truncate["end"]
    assert not left, "faults are logged for events that do not exist"
    return sent, cuts, "clean"


async def play(proxy, streams):
    """Each stream a few times over, as its delivered bytes and its log entries."""
    played = []
    for name in [*streams] * ATTEMPTS:
        after = (await proxy.ok("GET", "/log"))["next"]
        started = time.monotonic()
        response = await proxy.fetch(f"/{name}")
        took_ms = (time.monotonic() - started) * 1000
        entries = await proxy.log(after=after)

        sent, cuts, ending = rebuild(streams[name], entries)
        assert (response.body, response.ending) == (sent, ending), name
        assert cuts <= set(accumulate(map(len, response.chunks))), name
        assert all(took_ms >= entry["detail"].get("delayMs", 0) - 1 for entry in entries), name
        played.append((response.body, [entry | {"timestamp": 0} for entry in entries]))
    return played


@pytest.mark.parametrize("rules", [[], [{"fault": "drop", "onNth": 9999}]], ids=["none", "idle"])
async def test_unchanged_with_no_faults(streams, start_upstream, serve, rules):
    proxy = serve("--upstream", await start_upstream(chunk_size=97))
    await proxy.put(*rules)
    for name, stream in streams.items():
        response = await proxy.fetch(f"/{name}")
        assert (response.body, response.ending) == (stream, "clean"), name
    assert await proxy.log() == []


async def test_the_log_accounts_for_every_byte_and_a_restart_repeats_it(
    streams, start_upstream, serve, tmp_path
):
    profile = tmp_path / "profile.json"
    profile.write_text(json.dumps({"seed": 2024, "rules": RULES}))
    proxy = serve("--upstream", await start_upstream(chunk_size=4096), "--profile", profile)
    first = await play(proxy, streams)
    fired = Counter(e["rule"] for _, entries in first for e in entries if e["applied"])
    assert set(fired) == {"drop-1", "delay-1", "split-1", "go-on", "stop"}
    print(f"{len(first)} streams, {dict(fired)}")

    proxy.inside.terminate()
    assert proxy.inside.wait() == 0
    restarted = serve("--upstream", await start_upstream(chunk_size=13), "--profile", profile)
    assert await play(restarted, streams) == first
