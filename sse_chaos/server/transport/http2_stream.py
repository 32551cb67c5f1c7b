"""One HTTP/2 stream: its request's body, and its answer within the client's flow control."""

import asyncio
from collections import deque
from contextlib import suppress

from h2.connection import H2Connection
from h2.errors import ErrorCodes

from sse_chaos.core.stream.actions import CLEAN, End
from sse_chaos.core.values import H2Code
from sse_chaos.server.transport.client_socket import MOST_WAIT_TO_LEAVE, ClientSocket
from sse_chaos.server.transport.messages import BadBodyError, Duplex, Handler, Headers, has_body


class Http2Stream:
    """The `Body` and the `Responder` of one request. Its ending may take the connection down."""

    def __init__(
        self,
        client: ClientSocket,
        h2: H2Connection,
        blocked: dict[int, "Http2Stream"],
        stream_id: int,
        method: str,
    ) -> None:
        """The stream puts itself in `blocked` while it waits for the client to make room."""
        self.closed = False  # nothing more can be sent
        self._client = client
        self._h2 = h2
        self._blocked = blocked
        self._id = stream_id
        self._method = method
        self._started = False
        self._bodiless = False
        self._waiting: deque[bytes] = deque()  # pieces that the client has no room for yet
        self._offset = 0  # how much of the first has been sent
        self._received = bytearray()
        self._received_all = False
        self._changed = asyncio.Event()

    def receive(self, data: bytes) -> int:
        """Returns how many bytes it kept, which are acknowledged when they are read."""
        self._received += data
        self._client.hold(len(data))
        self._changed.set()
        return len(data)

    def receive_end(self) -> None:
        self._received_all = True
        self._changed.set()

    async def read(self) -> bytes:
        while not (self._received or self._received_all):
            if self.closed:
                raise BadBodyError
            await self._change()
        return self._take_received()

    def inform(self, status: int, headers: Headers | None = None) -> None:
        self._send_headers([(b":status", b"%d" % status), *_fields(headers)])

    def start(self, status: int, headers: Headers, reason: str | None = None) -> None:
        self._started = True
        self._bodiless = not has_body(self._method, status)
        if status == 204:
            headers.popall("Content-Length", None)  # HTTP/1.1's clients ignore it, but these fail
        if status < 200:  # an upstream's 101, which HTTP/2 does not have
            self._reset("INTERNAL_ERROR")
        self.inform(status, headers)

    def write(self, data: bytes) -> None:
        if data and not self._bodiless and not self.closed:
            self._waiting.append(data)
            self._client.hold(len(data))
            if len(self._waiting) == 1:
                self.send_waiting()

    def send_waiting(self) -> None:
        """Sends as much as the client has room for."""
        h2, waiting = self._h2, self._waiting
        while waiting:
            room = min(h2.local_flow_control_window(self._id), h2.max_outbound_frame_size)
            if room <= 0:
                self._blocked[self._id] = self
                break
            end = self._offset + room
            h2.send_data(self._id, waiting[0][self._offset : end])
            if end < len(waiting[0]):
                self._offset = end
            else:
                self._offset = 0
                self._client.hold(-len(waiting.popleft()))
        self._flush()
        self._changed.set()

    @property
    def congested(self) -> bool:
        return bool(self._waiting) or self._client.congested

    def drained(self) -> asyncio.Future[None]:
        return asyncio.create_task(self._drain())

    async def end(self, end: End = CLEAN, trailers: Headers | None = None) -> None:
        how, h2_code = end.how, end.h2_code
        if how == "clean":
            await self._drain()
            self._send_headers(_fields(trailers), last=True)
            self.close()
            return
        try:
            # As on HTTP/1.1, an abort comes after every byte, and a reset does not wait for long.
            with suppress(TimeoutError):
                async with asyncio.timeout(
                    None if how in ("abort", "goaway") else MOST_WAIT_TO_LEAVE
                ):
                    await self._drain()
            await self._client.settle(end.settle_ms)
        finally:  # the log has announced it, even if the client has since cancelled the stream
            if how == "disconnect":
                self.close()
                self._client.reset()
            elif how == "goaway":
                # It counts every open stream as processed, so that none is silently sent again.
                self.close()
                self._h2.close_connection(ErrorCodes[h2_code or "NO_ERROR"])
                self._flush()
                self._client.close()
            elif how == "reset" and not self._started:
                # Browsers send the request again after INTERNAL_ERROR or REFUSED_STREAM.
                self._reset(h2_code or "CANCEL")
            else:
                self._reset(h2_code or "INTERNAL_ERROR")

    def upgrade(self) -> Duplex:
        raise ConnectionAbortedError("an HTTP/2 stream cannot leave HTTP")

    def intercept(self, host: str, handler: Handler) -> None:
        self.upgrade()

    def close(self) -> None:
        self.closed = True
        self._client.hold(-sum(map(len, self._waiting)))
        self._waiting.clear()
        self._blocked.pop(self._id, None)
        self._changed.set()

    def leave(self) -> None:
        """The handler is done. An unfinished answer is reset, and an unread body is dropped."""
        self._reset("INTERNAL_ERROR")
        self._take_received()

    def _flush(self) -> None:
        self._client.write(self._h2.data_to_send())

    def _take_received(self) -> bytes:
        data = bytes(self._received)
        if data:
            self._received.clear()
            self._client.hold(-len(data))
            self._h2.acknowledge_received_data(len(data), self._id)
            self._flush()
        return data

    def _send_headers(self, fields: list[tuple[bytes, bytes]], *, last: bool = False) -> None:
        if self.closed:
            return
        if fields:
            self._h2.send_headers(self._id, fields, end_stream=last)
        else:
            self._h2.end_stream(self._id)
        self._flush()

    def _reset(self, code: H2Code) -> None:
        if not self.closed:
            self.close()
            self._h2.reset_stream(self._id, ErrorCodes[code])
            self._flush()

    async def _drain(self) -> None:
        while self._waiting:
            await self._change()
        await self._client.drain()

    async def _change(self) -> None:
        self._changed.clear()
        await self._changed.wait()


def _fields(headers: Headers | None) -> list[tuple[bytes, bytes]]:
    """h2 puts the names in lower case, and leaves out those that belong to HTTP/1.1."""
    return [
        (name.encode(errors="surrogateescape"), value.encode(errors="surrogateescape"))
        for name, value in (headers or {}).items()
    ]
