"""What must hold for any bytes that a client sends to the proxy's port. No socket is opened."""

import asyncio
import logging
import re
from contextlib import suppress
from functools import cache
from logging.handlers import BufferingHandler
from urllib.parse import urlsplit

from sse_chaos.core.budget import Budget
from sse_chaos.server import Settings, SetupError
from sse_chaos.server.errors import HttpError
from sse_chaos.server.proxy.forward_mode import ForwardProxy, read_credentials, read_target
from sse_chaos.server.scopes.registry import Scopes
from sse_chaos.server.transport.certificates import Certificates
from sse_chaos.server.transport.client_socket import ClientSocket
from sse_chaos.server.transport.hosts import NamedHost, NamedHosts
from sse_chaos.server.transport.messages import BadBodyError, Headers
from sse_chaos.server.transport.site import Site

_SETTINGS = Settings(intercept=("api.localhost", "*.wild.localhost:8080", "[::1]"), anonymous=True)
_NAMED = NamedHosts(_SETTINGS)
# The same three, said another way.
_MAY_BE_CALLED = re.compile(
    r"(api\.localhost|\[::1\])(:[0-9]+)?|([a-z0-9_-]+\.)+wild\.localhost:8080"
)


def check_forward(data: bytes) -> None:
    """Any text is read or refused clearly, and leads only to a host that it spells and is named."""
    text = data.decode(errors="surrogateescape")
    read_credentials(text)
    with suppress(SetupError):
        NamedHost.parse(text, intercepted=True)
    for method in ("CONNECT", "GET"):
        with suppress(HttpError):
            scheme, place = read_target(method, text)
            assert read_target("CONNECT", place.authority()) == ("", place)
            if host := _NAMED.find(place):
                called = host.upstream(place, scheme or "https")
                assert _MAY_BE_CALLED.fullmatch(called.authority), called
                assert urlsplit(called.url).hostname == place.host
                assert ":" in place.host or place.host in text.lower()


def check_port(data: bytes) -> None:
    """Nothing raises, nothing outlives the connection, and only a named host would be called.

    The first byte gives the size of the reads.
    """
    errors = BufferingHandler(capacity=1 << 20)
    errors.setLevel(logging.ERROR)
    logging.getLogger().addHandler(errors)
    try:
        asyncio.run(_serve(data[1:], 1 + int.from_bytes(data[:1])))
    finally:
        logging.getLogger().removeHandler(errors)
    assert not errors.buffer, errors.format(errors.buffer[0])


@cache
def _certificates() -> Certificates:
    return Certificates(_SETTINGS, _NAMED)


class _Transport(asyncio.Transport):
    def __init__(self) -> None:
        super().__init__({"sockname": ("127.0.0.1", 1), "socket": self})
        self._closed = False

    def is_closing(self) -> bool:
        return self._closed

    def close(self) -> None:
        self._closed = True

    def get_write_buffer_size(self) -> int:
        return 0

    def write(self, *_: object) -> None:
        pass

    abort = close
    setsockopt = pause_reading = resume_reading = write_eof = write


async def _answer(incoming, responder) -> None:
    assert incoming.upstream is None or _MAY_BE_CALLED.fullmatch(incoming.upstream.authority)
    assert not (incoming.refusal and incoming.body)
    for text in (incoming.method, incoming.target, *incoming.headers, *incoming.headers.values()):
        assert not re.search("[\r\n\0]", text), text
    responder.start(200, Headers())
    with suppress(BadBodyError):
        while incoming.body and (piece := await incoming.body.read()):
            responder.write(piece)
    await responder.end()


async def _serve(data: bytes, size: int) -> None:
    forward = ForwardProxy(_SETTINGS, _NAMED, Scopes(_SETTINGS, lambda *_: None), _answer)

    async def handle(incoming, responder) -> None:
        await (forward.handle if forward.takes(incoming) else _answer)(incoming, responder)

    site = Site(handle, _SETTINGS, _certificates(), Budget())
    client, transport = ClientSocket(site.serve, {}, Budget()), _Transport()
    client.connection_made(transport)
    for place in range(0, len(data), size):
        if not transport.is_closing():
            client.data_received(data[place : place + size])
            await _turns(6)
    transport.close()
    client.connection_lost(None)
    await _turns(10)
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def _turns(count: int) -> None:
    for _ in range(count):
        await asyncio.sleep(0)
