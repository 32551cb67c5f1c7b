"""One HTTP/1.1 request on a link to an upstream, and its answer, parsed with httptools."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass

import httptools

from sse_chaos.core.budget import Budget, Share, Use
from sse_chaos.core.values import Ending
from sse_chaos.server.errors import HttpError, out_of_memory
from sse_chaos.server.transport.link import Link
from sse_chaos.server.transport.messages import MAX_HEAD, MAX_HEADER, MAX_HEADERS, Headers, has_body
from sse_chaos.server.transport.source import Backlog, Discard, HttpAnswer, Sink

_HEAD_COPIES = 4  # as it came, parsed, and as it is sent on
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_VERSION = re.compile(rb"^HTTP/(?:(1\.0)|[1-9](?:\.[0-9])?) +", re.IGNORECASE)
_FOLD = re.compile(rb"\r?\n[ \t]+")
_FIELD = re.compile(rb"^([-!#$%&'*+.^_`|~0-9A-Za-z]+)[ \t]*:(.*)", re.MULTILINE)
_CONTROLS_TO_SPACES = bytes.maketrans(b"\0\r\n", b"   ")
_BAD_IN_LINE = re.compile(r"[\0\r\n]")


@dataclass(slots=True)
class Outgoing:
    """A request for an upstream. `inform` is given each 1xx answer."""

    method: str
    target: str
    headers: Headers
    body: AsyncIterator[bytes] | None
    inform: Callable[[int, Headers], None]

    @property
    def chunked(self) -> bool:
        return self.body is not None and "Content-Length" not in self.headers

    def head(self) -> bytes:
        lines = [f"{self.method} {self.target} HTTP/1.1"]
        lines += [f"{name}: {value}" for name, value in self.headers.items()]
        if self.chunked:
            lines.append("Transfer-Encoding: chunked")
        if lines[0].count(" ") != 2 or _BAD_IN_LINE.search("".join(lines)):
            raise HttpError(400, "bad_request", "the request cannot be written as HTTP/1.1")
        return "\r\n".join([*lines, "\r\n"]).encode(errors="surrogateescape")


class NoAnswerError(Exception):
    """The upstream closed the connection before the end of a head."""


class BadAnswerError(Exception):
    """What the upstream sent is not HTTP, or is past a limit."""


class _ParsedAnswer:
    """A parser for one response, and what it has found."""

    def __init__(self) -> None:
        self.reason = b""
        self.fields = Headers()  # the head's, and then the trailers
        self.pieces: list[bytes] = []
        self.on_body = self.pieces.append  # called for each chunk, so not written in Python
        self.complete = False

    def parser(self) -> httptools.HttpResponseParser:
        parser = httptools.HttpResponseParser(self)
        # Browsers accept these, and so an app may rely on them without knowing it.
        parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )
        return parser

    def on_message_begin(self) -> None:
        if self.complete:
            raise BadAnswerError

    def on_status(self, reason: bytes) -> None:
        self.reason += reason

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(name) + len(value) > MAX_HEADER or len(self.fields) >= MAX_HEADERS:
            raise BadAnswerError
        self.fields.add(_text(name), _text(value))

    def on_message_complete(self) -> None:
        self.complete = True


def _text(data: bytes) -> str:
    return data.translate(_CONTROLS_TO_SPACES).strip(b" \t").decode(errors="surrogateescape")


def _tidied(head: bytes) -> bytes:
    """Mends what browsers accept and llhttp does not.

    Folded lines are joined, and a line that is no header is left out. A repeated length is said
    once, and not at all for a chunked body. Any version but 1.0 is read as 1.1.
    """
    status, _, rest = _FOLD.sub(b" ", head).partition(b"\n")
    fields = _FIELD.findall(rest)
    chunked = any(k.lower() == b"transfer-encoding" and b"chunked" in v.lower() for k, v in fields)
    status = _VERSION.sub(lambda version: b"HTTP/%b " % (version[1] or b"1.1"), status)
    lines, lengths = [status.rstrip(b"\r")], set()
    if chunked:
        lines.append(b"Transfer-Encoding: chunked")
    for name, value in fields:
        if name.lower() == b"transfer-encoding":
            continue
        if name.lower() != b"content-length":
            lines.append(b"%b:%b" % (name, value.removesuffix(b"\r")))
            continue
        for length in map(bytes.strip, value.split(b",")):
            if not chunked and length not in lengths:
                lengths.add(length)
                lines.append(b"%b: %b" % (name, length))
    return b"\r\n".join([*lines, b"\r\n"])


class RoundTrip:
    """The sink of a link for as long as one answer lasts, and the source of that answer's body.

    When the answer is whole and the link can take another request, the link goes to `reuse`.
    After a 101, the link itself is the answer's body.
    """

    _parser: httptools.HttpResponseParser
    _message: _ParsedAnswer

    def __init__(
        self, link: Link, request: Outgoing, reuse: Callable[[Link], None], budget: Budget
    ) -> None:
        self._share = Share(budget, Use.ADMITTED)  # for the answer's head
        self._link: Link | None = link
        self._request = request
        self._reuse = reuse
        self._sink: Sink = Backlog(self)
        self._answered: asyncio.Future[tuple[int, Headers]] = asyncio.Future()
        self._head: bytearray | None = bytearray()  # None once the body has begun
        self._overhead = 0  # bytes read since the last byte of a body
        self._keep_alive = False
        self._ends_at_close = False
        self._upload: asyncio.Task[None] | None = None

    async def answer(self, head: bytes) -> HttpAnswer:
        """Sends the request, and waits for the head of its answer."""
        assert self._link is not None
        link, body = self._link, self._request.body
        link.write(head)
        if body is not None:
            self._upload = asyncio.create_task(self._send_body(link, body))
        link.start(self)
        try:
            status, headers = await self._answered
        except BaseException:
            self.close()
            raise
        reason, trailers = _text(self._message.reason), self._message.fields
        return HttpAnswer(status, headers, link if status == 101 else self, reason, trailers)

    def start(self, sink: Sink) -> None:
        backlog, self._sink = self._sink, sink
        if isinstance(backlog, Backlog):
            backlog.hand_to(sink)

    def pause(self) -> None:
        if self._link is not None:
            self._link.pause()

    def resume(self) -> None:
        if self._link is not None:
            self._link.resume()

    def close(self) -> None:
        self._sink = Discard()
        self._share.close()
        self._end("abort")

    def receive(self, data: bytes) -> None:
        if self._head is not None:
            try:
                rest = self._read_heads(self._head, data)
            except (httptools.HttpParserError, BadAnswerError):
                self._fail(BadAnswerError())
                return
            except HttpError as error:
                self._fail(error)
                return
            if not rest:
                return
            data = rest
        message, broken = self._message, False
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserError:
            broken = True
        if pieces := message.pieces:
            self._overhead = 0
            data = b"".join(pieces)
            pieces.clear()
            self._sink.receive(data)
        else:
            self._overhead += len(data)
            broken |= self._overhead > MAX_HEAD
        if message.complete:
            self._end("clean", reusable=not broken)
        elif broken:
            self._end("abort")

    def finish(self, how: Ending) -> None:
        if self._ends_at_close and how == "clean":
            self._end("clean")
        else:
            self._fail(NoAnswerError())

    async def _send_body(self, link: Link, body: AsyncIterator[bytes]) -> None:
        chunked = self._request.chunked
        try:
            async for piece in body:
                link.write(b"%x\r\n%b\r\n" % (len(piece), piece) if chunked else piece)
                await link.drain()
        except (HttpError, OSError) as error:
            self._fail(error)  # the upstream must not take half a body for a whole one
        else:
            if chunked:
                link.write(b"0\r\n\r\n")

    def _read_heads(self, buffer: bytearray, data: bytes) -> bytes:
        """Gives the first bytes of the body, if the final head is complete and has one."""
        searched = max(len(buffer) - 2, 0)
        buffer += data
        while True:
            if buffer.startswith((b"\r", b"\n")):
                buffer[:] = buffer.lstrip(b"\r\n")  # left over from a body of the wrong length
            end = _END_OF_HEAD.search(buffer, searched)
            size = end.end() if end else len(buffer)
            if self._overhead + size > MAX_HEAD or not b"HTTP/".startswith(buffer[:5].upper()):
                raise BadAnswerError
            if not self._share.ask(_HEAD_COPIES * size):
                raise out_of_memory("the upstream's headers")
            if end is None:
                return b""
            self._overhead += size
            status, headers = self._parse_head(bytes(buffer[:size]))
            del buffer[:size]
            if status >= 200 or status == 101:
                return self._begin_body(status, headers, bytes(buffer))
            self._request.inform(status, headers)
            searched = 0

    def _parse_head(self, head: bytes) -> tuple[int, Headers]:
        self._message = message = _ParsedAnswer()
        self._parser = message.parser()
        with suppress(httptools.HttpParserUpgrade):
            self._parser.feed_data(_tidied(head))
        if (status := self._parser.get_status_code()) < 100:
            raise BadAnswerError
        headers, message.fields = message.fields, Headers()
        return status, headers

    def _begin_body(self, status: int, headers: Headers, rest: bytes) -> bytes:
        self._head, self._overhead = None, 0
        self._keep_alive = _keeps_alive(self._parser.get_http_version(), headers)
        self._ends_at_close = not ("Content-Length" in headers or "Transfer-Encoding" in headers)
        if not self._answered.done():
            self._answered.set_result((status, headers))
        if status == 101 and self._link is not None:
            self._link.stop(rest)
        elif self._message.complete or not has_body(self._request.method, status):
            self._end("clean", reusable=not rest)
        else:
            return rest
        return b""

    def _fail(self, error: Exception) -> None:
        if not self._answered.done():
            self._answered.set_exception(error)
        self._end("abort")

    def _end(self, how: Ending, *, reusable: bool = False) -> None:
        if self._upload is not None and self._upload.cancel():
            reusable = False
        link, self._link = self._link, None
        if link is None:
            return
        if reusable and self._keep_alive:
            link.stop()
            self._reuse(link)
        else:
            link.close()
        self._sink.finish(how)


def _keeps_alive(version: str, headers: Headers) -> bool:
    connection = ",".join(headers.getall("Connection", ())).lower()
    return "close" not in connection and (version != "1.0" or "keep-alive" in connection)
