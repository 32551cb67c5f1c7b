"""A running proxy: its listening sockets, and the start and end of all that they use."""

import asyncio
import errno
import logging
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Self

from aiohttp import web
from aiohttp.http import HttpProcessingError

from sse_chaos.server.capture.recorder import Recorder
from sse_chaos.server.control import Control
from sse_chaos.server.proxy.handler import RequestHandler, Shared
from sse_chaos.server.scopes.log import Entry
from sse_chaos.server.scopes.log_file import LogFile
from sse_chaos.server.scopes.registry import Scopes
from sse_chaos.server.scopes.scope import Listener
from sse_chaos.server.scopes.tags import ROOT, read_tags
from sse_chaos.server.settings import Settings, SetupError
from sse_chaos.server.transport.http_server import Server
from sse_chaos.server.transport.upstream import MAX_HEADER, MAX_HEADERS, Upstreams

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

_BACKLOG = 4096
_SWEEP_SECONDS = 60

# A client's malformed request is answered with a 400, and is no reason for a traceback.
_server_logger = logging.getLogger("sse_chaos.http")
_server_logger.addFilter(
    lambda record: (
        not (
            record.exc_info
            and isinstance(
                record.exc_info[1], HttpProcessingError | web.RequestPayloadError | ConnectionError
            )
        )
    )
)


class Proxy:
    """`async with Proxy(settings) as proxy` serves at `proxy.url` until the block ends."""

    url: str
    control_url: str  # where `/__chaos` is

    def __init__(self, settings: Settings, listener: Listener | None = None) -> None:
        self.settings = settings
        self.scopes = Scopes(settings, self._tell)
        self._listeners = [listener] if listener else []
        self._control = Control(settings, self.scopes)
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        settings = self.settings
        async with AsyncExitStack() as stack:
            if settings.log_file is not None:
                log_file = LogFile(settings.log_file)
                stack.callback(log_file.close)
                self._listeners.append(log_file.add)
            recorder = Recorder(settings.record) if settings.record else None
            upstreams = Upstreams(settings)
            stack.push_async_callback(upstreams.close)
            self._shared = Shared(settings, self.scopes, upstreams, recorder)
            self.url = self.control_url = await self._listen(stack, self._handle, settings.port)
            if settings.control_port is not None:
                self.control_url = await self._listen(stack, self._steer, settings.control_port)
            stack.callback(asyncio.create_task(self._sweep()).cancel)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        tagged = read_tags(request)
        path = tagged.target.partition("?")[0]
        if path != ROOT and not path.startswith(ROOT + "/"):
            return await RequestHandler(self._shared, request, tagged).run()
        if self.settings.control_port is not None:
            return self._control.elsewhere()
        return await self._control.handle(request, tagged)

    async def _steer(self, request: web.BaseRequest) -> web.StreamResponse:
        return await self._control.handle(request, read_tags(request))

    def _tell(self, scope_id: str, entry: Entry) -> None:
        for listener in self._listeners:
            listener(scope_id, entry)

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(min(_SWEEP_SECONDS, self.settings.limits.scope_idle / 4))
            self.scopes.forget_idle()

    async def _listen(self, stack: AsyncExitStack, handler: Handler, port: int) -> str:
        host = self.settings.host
        server = Server(
            handler,
            handler_cancellation=True,  # or an idle handler outlives its client
            auto_decompress=False,
            access_log=None,
            logger=_server_logger,
            max_line_size=MAX_HEADER,
            max_field_size=MAX_HEADER,
            max_headers=MAX_HEADERS,
        )
        try:
            listener = await asyncio.get_running_loop().create_server(
                server, host, port, backlog=_BACKLOG
            )
        except (OSError, UnicodeError) as error:
            raise SetupError(f"cannot listen on {host}:{port}: {_why(error)}") from None
        stack.push_async_callback(_shut, listener, server)
        address, port = listener.sockets[0].getsockname()[:2]
        address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


async def _shut(listener: asyncio.Server, server: web.Server) -> None:
    """Cuts every connection, which cancels its handler."""
    listener.close()
    for connection in server.connections:
        if connection.transport is not None:
            connection.transport.abort()
    await server.shutdown(0.5)


def _why(error: OSError | UnicodeError) -> str:
    if isinstance(error, socket.gaierror | UnicodeError):
        return "no such host"
    if error.errno == errno.EADDRINUSE:
        return "the port is already in use; choose another, or 0 for any free one"
    return os.strerror(error.errno).lower() if error.errno else str(error)
