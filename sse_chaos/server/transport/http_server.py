"""aiohttp's server, made to tell a handler when its request's body turns out not to be HTTP.

Left alone, aiohttp queues the error behind the request, whose handler waits for ever for the rest.
"""

import logging
import re

from aiohttp import StreamReader, web
from aiohttp.http import HttpProcessingError
from aiohttp.web_protocol import _ErrInfo

from sse_chaos.server.transport.http1 import Http1Responder
from sse_chaos.server.transport.messages import (
    MAX_HEADER,
    MAX_HEADERS,
    BadBodyError,
    Handler,
    Headers,
    Incoming,
)

_ABSOLUTE_FORM = re.compile(r"^[a-zA-Z][a-zA-Z0-9+.-]*://[^/?#]*")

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


class _Connection(web.RequestHandler):
    __slots__ = ()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._messages and isinstance(self._messages[-1][0], _ErrInfo):
            # The handler may not have begun, so its body is looked for among those that wait, too.
            bodies = [body for _, body in self._messages]
            if self._current_request is not None:
                bodies.append(self._current_request.content)
            for body in bodies:
                if not body.is_eof():
                    body.set_exception(web.RequestPayloadError("the body is not valid HTTP"))


class Server(web.Server):
    def __call__(self) -> web.RequestHandler:
        return _Connection(self, loop=self._loop, **self._kwargs)


class _Body:
    def __init__(self, content: StreamReader) -> None:
        self._content = content

    async def read(self) -> bytes:
        try:
            return await self._content.readany()
        except (web.RequestPayloadError, HttpProcessingError, ConnectionError) as error:
            raise BadBodyError from error


def _incoming(request: web.BaseRequest) -> Incoming:
    # A request names a path here, never a host: upstreams come from the command line alone.
    target = _ABSOLUTE_FORM.sub("", request.raw_path)
    return Incoming(
        method=request.method,
        scheme="http",
        authority=request.headers.get("Host", ""),
        target=target if target.startswith("/") or target == "*" else "/" + target,
        headers=Headers(request.headers),
        body=_Body(request.content) if request.body_exists else None,
        peer=request.remote,
        protocol=f"HTTP/{request.version.major}.{request.version.minor}",
    )


def http1_server(handler: Handler) -> Server:
    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        responder = Http1Responder(request)
        try:
            await handler(_incoming(request), responder)
        finally:
            left = responder.leave()
        return left

    return Server(
        handle,
        handler_cancellation=True,  # or an idle handler outlives its client
        auto_decompress=False,
        access_log=None,
        logger=_server_logger,
        max_line_size=MAX_HEADER,
        max_field_size=MAX_HEADER,
        max_headers=MAX_HEADERS,
    )
