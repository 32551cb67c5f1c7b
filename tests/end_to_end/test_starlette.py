"""A server built on sse-starlette, which ends its lines with CRLF and pings with comments."""

import sys
from pathlib import Path

import pytest

from tests.support import raw
from tests.support.driver import until
from tests.support.events import events_in


@pytest.fixture
def app(start_program):
    return start_program(sys.executable, Path(__file__).parent / "starlette_app.py")


@pytest.fixture
def proxy(app, serve):
    return serve("--upstream", app)


async def test_streams_are_unchanged_with_no_faults(app, proxy):
    for keys in ({}, {"method": "POST", "body": "数".encode()}):
        direct = await raw.fetch(app, "/count", **keys)
        proxied = await proxy.fetch("/count", **keys)
        assert len(events_in(direct.body)) == 10
        assert (proxied.body, proxied.ending) == (direct.body, "clean")


async def test_a_client_resumes_after_faults(proxy):
    await proxy.put(
        {"fault": "drop", "onNth": 2, "attempt": 1},
        {"fault": "split", "at": "utf8"},
        {"fault": "close", "onNth": 4, "attempt": 1, "end": "abort"},
    )
    first = await proxy.fetch("/count")
    second = await proxy.fetch("/count", headers={"Last-Event-ID": "4"})
    assert (first.ending, second.ending) == ("abort", "clean")
    assert first.chunks[0].endswith("nú".encode()[:-1])
    assert events_in(first.body + second.body) == [
        ("count", f"número\n{n}") for n in range(1, 11) if n != 2
    ]


async def test_pings_pass_a_drop_and_the_server_sees_the_client_leave(app, proxy):
    async def listeners():
        return int((await raw.fetch(app, "/listeners")).body)

    async def none_left():
        return await listeners() == 0

    await proxy.put({"fault": "drop"})
    stream = await proxy.open("/idle")
    await proxy.wait_for("sse:drop")
    await stream.read_until(b": ping")
    assert b"hello" not in stream.body
    assert await listeners() == 1
    stream.close()
    await until(none_left)
