"""The process itself: out of descriptors, with nowhere to write, and told to stop."""

import asyncio
import json
import os
import pty
import resource
import signal
import subprocess
import time

import pytest

from tests.support import raw
from tests.support.driver import until
from tests.support.upstream import chunk, head, whole
from tests.survival.rig import EVENT, KIB, MIB, SOAK, Flood, bystander_ms


def leave_descriptors(proxy, free):
    """Lowers the process's limit so that it can open only so many more."""
    taken = {int(name) for name in os.listdir(f"/proc/{proxy.process.pid}/fd")}
    limit = [number for number in range(len(taken) + free + 1) if number not in taken][free]
    hard = resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE)[1]
    resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, (limit, hard))


async def test_out_of_descriptors_open_streams_go_on_and_new_ones_come_back(capped, upstream):
    upstream.reply = head() + chunk(EVENT)
    proxy = capped("--upstream", upstream.url)
    idle = await proxy.census()
    leave_descriptors(proxy, 21)
    streams = [await (await proxy.open()).read_until(EVENT) for _ in range(10)]
    refused = await proxy.fetch()
    assert refused.status == 502
    assert "ulimit -n" in json.loads(refused.body)["error"]["message"]
    crowd = [await raw.connect(proxy.url) for _ in range(100)]
    for stream, visit in zip(streams, upstream.seen, strict=True):
        visit.send(b"data: still here\n\n")
        await stream.read_until(b"still here")
    for response in streams + crowd:
        response.close()
    await until(lambda: proxy.descriptors <= idle["descriptors"])
    await bystander_ms(proxy, 1)
    (await (await proxy.open()).read_until(EVENT)).close()
    await proxy.returns_to(idle)


async def test_a_terminal_shows_a_first_fault_that_comes_with_no_descriptor_left(capped):
    screen, terminal = pty.openpty()
    proxy = capped(stderr=terminal)
    idle = proxy.descriptors
    rules = [{"fault": "drop"}, {"fault": "stall"}]
    await proxy.ok("PUT", "/profile", {"rules": rules, "fixtures": [{"events": [{"data": 1}]}]})
    await until(lambda: proxy.descriptors <= idle)
    leave_descriptors(proxy, 1)
    stream = await proxy.open()
    with os.fdopen(screen) as lines:
        line = await asyncio.to_thread(lines.readline)
    stream.close()
    os.close(terminal)
    assert "sse:" in line


@pytest.mark.parametrize("warm", [False, True], ids=["from the start", "with a profile set"])
async def test_with_no_descriptor_left_a_call_works_or_says_why(capped, warm):
    """What is imported on first use cannot be, when that use comes at the limit."""
    proxy = capped()
    idle = proxy.descriptors
    profile = {
        "rules": [{"fault": "close", "end": "reset"}],
        "fixtures": [{"events": [{"data": 1}]}],
    }
    calls = [("GET", path) for path in ("/", "/frozen", "/openapi.json", "/profiles")]
    calls += [("PUT", "/profile", {"extends": "bad-json"}), ("PUT", "/profile", profile)]

    async def alone(call):
        answer = await call
        await until(lambda: proxy.descriptors == idle)
        return answer

    if warm:
        await alone(proxy.ok(*calls[-1]))
    leave_descriptors(proxy, 1)
    if warm:
        response = await alone(proxy.fetch())
        assert (response.body, response.ending) == (b"data: 1\n\n", "reset")
    for call in calls:
        answer = await alone(proxy.call(*call))
        assert answer.status == 200 or "open files" in answer.json["error"]["message"]
    leave_descriptors(proxy, 100)
    for call in [("POST", "/reset"), *calls]:
        await proxy.ok(*call)
    await proxy.fetch()
    await until(lambda: "sse:close" in proxy.stderr_path.read_text())


async def test_a_large_upload_passes_with_no_room_for_a_temporary_file(capped, upstream):
    proxy = capped("--upstream", upstream.url)
    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (100 * KIB, 100 * KIB))
    await proxy.put({"fault": "hang", "ms": 300})
    upstream.reply = whole()
    body = os.urandom(12 * MIB)
    assert (await proxy.fetch(method="POST", body=body)).body == b"ok"
    assert upstream.seen[0].received == body


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
async def test_a_signal_ends_every_kind_of_wait(capped, upstream, figure, number):
    # The exit by force would hide a wait that the signal does not end.
    code = "import sse_chaos.cli.serve as serve; serve._LAST_SECONDS = 3600"
    proxy = capped("--upstream", upstream.url, code=code, stderr=subprocess.PIPE)  # never read
    await proxy.put(
        {"fault": "stall", "urlPattern": "/stall"},
        {"fault": "delay", "urlPattern": "/delay", "delayMs": 60_000},
        {"fault": "close", "urlPattern": "/settle", "end": "reset", "settleMs": 60_000},
        {"fault": "hang", "urlPattern": "/hang"},
        {"fault": "duplicate", "urlPattern": "/unread", "firstN": 2000},
    )
    responses = [await raw.send(proxy.url, path) for path in ("/hang", "/unanswered")]
    await upstream.visits.get()
    upstream.reply = flood = Flood()
    responses += [await proxy.open(path) for path in ("/stall", "/delay", "/settle", "/unread")]
    await proxy.wait_for("sse:stall")
    waiting = await raw.send(proxy.url, "/__chaos/log?type=sse:corrupt&waitMs=60000")
    await flood.is_held_back(proxy)
    start = time.monotonic()
    proxy.process.send_signal(number)
    await until(lambda: proxy.process.poll() is not None)
    seconds = time.monotonic() - start
    figure(exit_ms=seconds * 1000)
    assert proxy.process.returncode == 0
    assert seconds < 2 or not SOAK
    for response in responses[2:]:
        assert (await response.read_all()).ending in ("abort", "reset")
    for response in (*responses[:2], waiting):
        assert (await response.read_head()).status == 0
        response.close()


READS_FOR_EVER = """
import pathlib, threading, sse_chaos.core.profile.document as document
document.read = lambda *_: (pathlib.Path({!r}).touch(), threading.Event().wait())
"""


async def test_a_signal_does_not_wait_for_a_large_profile_to_be_read(capped, figure, tmp_path):
    reading = tmp_path / "reading"
    proxy = capped(code=READS_FOR_EVER.format(str(reading)))
    response = await raw.send(proxy.url, "/__chaos/profile", method="PUT", body=b"#" * 100 * KIB)
    await until(reading.exists)
    start = time.monotonic()
    proxy.process.terminate()
    async with asyncio.timeout(2 if SOAK else 20):
        await until(lambda: proxy.process.poll() is not None)
    figure(exit_ms=(time.monotonic() - start) * 1000)
    assert proxy.process.returncode == 0
    response.close()
