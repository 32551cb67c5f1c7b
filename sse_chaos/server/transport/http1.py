"""HTTP/1.1 on one connection: aiohttp's parser reads each request, and a handler answers it.

The parser is given one head and then, as the handler asks for it, that request's body. So what
follows a request stays with the `ClientSocket`, for the next request, a WebSocket or a tunnel.

Nothing reaches an upstream in the client's own framing, and a request whose length could be read
in two ways is refused and ends its connection. So no request can be smuggled inside another.
"""

import asyncio
import re

from aiohttp import HttpVersion11, StreamReader, http_exceptions
from aiohttp.base_protocol import BaseProtocol
from aiohttp.http import HttpProcessingError
from aiohttp.http_parser import HttpRequestParserPy

from sse_chaos.server.transport.client_socket import LINGER_SECONDS, ClientSocket
from sse_chaos.server.transport.http1_responder import Http1Responder
from sse_chaos.server.transport.messages import (
    MAX_HEAD,
    MAX_HEADER,
    MAX_HEADERS,
    BadBodyError,
    Handler,
)

_END_OF_HEAD = re.compile(rb"\n\r?\n|\A[^!-~]")  # or a first byte that cannot start one
_SPACES = re.compile(rb"  +")
_FOLD = re.compile(rb"\n[ \t]")
_ABSOLUTE_FORM = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*://[^/?#]*")
_SLICE = 256 << 10
_CHUNKED_SLICE = 16 << 10  # the parser copies the rest of its input for each chunk


async def serve(client: ClientSocket, handler: Handler, scheme: str) -> tuple[str, Handler] | None:
    """Answers requests one after the other. Returns the host and handler of an `intercept`."""
    reused = False
    while head := await _read_head(client):
        client.stop_waiting_for_client()
        request = _Http1Request(client, head, scheme)
        responder = Http1Responder(client, request.incoming, request.keep_alive, reused)
        await handler(request.incoming, responder)
        if responder.intercepted or not responder.complete:
            return responder.intercepted
        if not (responder.keep_alive and await request.skip_body()):
            await client.hang_up()
            break
        reused = True
        await client.drain()
        await asyncio.sleep(0)  # a client that pipelines its requests must not hold up others
    return None


async def _read_head(client: ClientSocket) -> bytes:
    """The next head, or the start of what cannot be one, or b"" if the client has left."""
    received, searched = client.received, 0
    while True:
        if received.startswith((b"\r", b"\n")):  # some clients add a line break to a body
            client.take(len(received) - len(received.lstrip(b"\r\n")))
        if end := _END_OF_HEAD.search(received, searched, MAX_HEAD):
            return client.take(end.end())
        if len(received) > MAX_HEAD:
            return client.take()
        searched = max(len(received) - 2, 0)
        if not await client.more():
            return b""


class _Parser(HttpRequestParserPy):
    """The one written in Python, since the one in C refuses unknown methods and raw UTF-8 URLs."""

    def __init__(self) -> None:
        loop = asyncio.get_running_loop()
        # It is lax about headers, so that one may be repeated, but strict about a body's chunks.
        self.lax = True  # type: ignore[misc]
        super().__init__(
            BaseProtocol(loop),
            loop,
            limit=MAX_HEAD,  # more than it is ever given at once, so it never asks for a pause
            max_line_size=MAX_HEADER,
            max_field_size=MAX_HEADER,
            max_headers=2 * MAX_HEADERS,  # it counts the trailers too
            auto_decompress=False,
        )
        self.lax = False  # type: ignore[misc]


class _Http1Request:
    """One request, and its `Body`. A head that is not valid makes an `Incoming` that is refused."""

    def __init__(self, client: ClientSocket, head: bytes, scheme: str) -> None:
        self.keep_alive = False
        self._client = client
        self._parser = _Parser()
        self._content: StreamReader | None = None
        self._chunked = self._broken = False
        # aiohttp puts the method in upper case, and gives nothing of a head that it refuses.
        first_line, newline, rest = head.partition(b"\n")
        first_line = _SPACES.sub(b" ", first_line)
        method, target, *_ = (
            *first_line.decode(errors="surrogateescape").rstrip("\r").split(" "),
            "",
        )
        proxy_target = None
        if method == "CONNECT":
            proxy_target, target = target, ""
        elif absolute := _ABSOLUTE_FORM.match(target):
            proxy_target, target = absolute[0], target[absolute.end() :]
        self.incoming = incoming = client.incoming(method, scheme, target, "HTTP/1.1")
        incoming.proxy_target = proxy_target
        if not target.startswith("/") and target != "*":
            incoming.target = "/" + target
        try:
            self._parse(first_line + newline + rest)
        except (HttpProcessingError, ValueError) as error:
            lines = rest.splitlines()[:MAX_HEADERS]
            incoming.add_headers(line.partition(b":")[::2] for line in lines)
            incoming.refuse(_cause_of(error))
        else:
            incoming.check()
        self.keep_alive &= incoming.refusal is None

    async def read(self) -> bytes:
        client, content = self._client, self._content
        while content is not None and not content.is_eof():
            if self._broken or not (client.received or await client.more()):
                raise BadBodyError
            if self._chunked:
                await asyncio.sleep(0)  # a flood of small chunks must not hold up others
            data = client.take(_CHUNKED_SLICE if self._chunked else _SLICE)
            try:
                *_, rest = self._parser.feed_data(data)
                client.received[:0] = rest
                if piece := content.read_nowait():
                    return piece
            except HttpProcessingError:
                self._broken = True
        return b""

    async def skip_body(self) -> bool:
        """Drops what the handler has not read. False if the next request cannot be found."""
        if self._content is None or self._content.is_eof():
            return True
        try:
            async with asyncio.timeout(LINGER_SECONDS):
                while await self.read():
                    pass
        except (BadBodyError, TimeoutError):
            return False
        return True

    def _parse(self, head: bytes) -> None:
        incoming, bad = self.incoming, http_exceptions.BadHttpMessage
        if len(head) > MAX_HEAD:
            raise bad(f"its head is larger than {MAX_HEAD:,} bytes")
        if _FOLD.search(head):
            raise bad("a header is folded over two lines")
        if b"\r" not in head:  # typed by hand; a mixture of line endings is refused
            head = head.replace(b"\n", b"\r\n")
        [(message, content)], *_ = self._parser.feed_data(head)
        self._parser.set_upgraded(True)  # so that it stops at the end of this request's body
        coding = ",".join(message.headers.getall("Transfer-Encoding", ())).lower()
        if message.version.major != 1:
            raise bad("its version is not HTTP/1")
        if message.chunked and (coding != "chunked" or message.version < HttpVersion11):
            raise bad("its Transfer-Encoding is not HTTP/1.1's plain 'chunked'")
        incoming.protocol = f"HTTP/1.{message.version.minor}"
        incoming.add_headers(message.raw_headers)
        if incoming.method != "CONNECT":  # what follows one is meant for another host
            self.keep_alive = not message.should_close
            if message.chunked or int(message.headers.get("Content-Length", 0)):
                self._content, self._chunked, incoming.body = content, message.chunked, self


def _cause_of(error: Exception) -> str:
    """In words of our own where aiohttp's would quote the request, which may hold a secret."""
    if isinstance(error, http_exceptions.LineTooLong):
        return f"a line of its head is longer than {MAX_HEADER:,} bytes"
    if isinstance(error, http_exceptions.InvalidHeader):
        return "a header is malformed"
    if type(error) is http_exceptions.BadHttpMessage:
        return error.message
    return "its first line or its line endings are malformed"
