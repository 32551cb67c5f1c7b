"""aiohttp's server, made to tell a handler when its request's body turns out not to be HTTP.

Left alone, aiohttp queues the error behind the request, whose handler waits for ever for the rest.
"""

from aiohttp import web
from aiohttp.web_protocol import _ErrInfo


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
