"""Windows' loop cannot run here, so these do to a socket what that loop does."""

import asyncio
import socket
import struct

import pytest

from sse_chaos.server.transport.event_loop import allow_reset


@pytest.mark.parametrize(
    ("allowed", "reset", "seen"),
    [(True, True, "reset"), (True, False, "end"), (False, True, "end")],
)
async def test_a_shutdown_before_the_close_does_not_hide_a_reset(allowed, reset, seen):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname(), timeout=10) as client,
    ):
        accepting = asyncio.get_running_loop().create_future()
        accepting.set_result(listener.accept())
        if allowed:
            allow_reset(accepting)
        accepted, _ = accepting.result()
        if reset:
            accepted.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        accepted.shutdown(socket.SHUT_RDWR)
        accepted.close()
        try:
            outcome = client.recv(1) or "end"
        except ConnectionResetError:
            outcome = "reset"
    assert outcome == seen


async def test_an_accept_that_failed_is_left_to_the_loop():
    loop = asyncio.get_running_loop()
    failed, cancelled = loop.create_future(), loop.create_future()
    failed.set_exception(ConnectionAbortedError())
    cancelled.cancel()
    allow_reset(failed)
    allow_reset(cancelled)
    with pytest.raises(ConnectionAbortedError):
        failed.result()
