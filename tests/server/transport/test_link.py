"""A link pushes all that reached it before its ending, on either event loop."""

import asyncio
import socket
import struct

import pytest
import uvloop

from sse_chaos.server.transport.hosts import Endpoint
from sse_chaos.server.transport.link import dial
from tests.support.driver import until


class Kept:
    def __init__(self):
        self.data, self.ending = b"", None

    def receive(self, data):
        self.data += data

    def finish(self, how):
        self.ending = how


@pytest.mark.parametrize("loop", [asyncio, uvloop], ids=["asyncio", "uvloop"])
@pytest.mark.parametrize("noticed_by", ["a write", "a read"])
@pytest.mark.parametrize("ending", ["clean", "reset"])
def test_what_came_before_the_end_is_not_lost(loop, noticed_by, ending):
    async def run(server):
        link, kept = await dial(Endpoint(*server.getsockname())), Kept()
        link.start(kept)
        link.pause()
        with server.accept()[0] as peer:
            peer.sendall(b"last words")
            if ending == "reset":
                peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        step = link.resume if noticed_by == "a read" else lambda: link.write(b"more")
        await until(lambda: step() or kept.ending)
        return kept.data, kept.ending

    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        asyncio.Runner(loop_factory=loop.new_event_loop) as runner,
    ):
        assert runner.run(run(server)) == (b"last words", ending)
