"""HTTP/2 on one connection: a task for each request, and the limits that keep a client in bounds.

Extended CONNECT is not offered, so browsers open an HTTP/1.1 connection for a WebSocket.
"""

import asyncio
import logging
import re
import time
from collections import deque
from typing import TYPE_CHECKING, Any

from h2 import events
from h2.config import H2Configuration
from h2.connection import ConnectionInputs, H2Connection, H2ConnectionStateMachine
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes, Settings

from sse_chaos.server.transport.client_socket import ClientSocket
from sse_chaos.server.transport.http2_stream import Http2Stream
from sse_chaos.server.transport.messages import MAX_HEADER, MAX_HEADERS, Headers, Incoming

if TYPE_CHECKING:
    from sse_chaos.server.transport.site import Site

MAX_STREAMS = 1000
MAX_RESETS = 2000  # by the client, within RESET_SECONDS
RESET_SECONDS = 10
MAX_UNREAD_REPLIES = 1 << 20  # bytes of acknowledgements, to a client that does not read
_STREAM_WINDOW = 256 << 10

_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9a-zA-Z-]+")
_TARGET = re.compile(r"\*|/[^\x00-\x20\x7f]*")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")

_logger = logging.getLogger("sse_chaos.http")


class _StatesPastGoAway(H2ConnectionStateMachine):
    def process_input(self, input_: ConnectionInputs) -> list[events.Event]:
        return [] if input_ is ConnectionInputs.RECV_GOAWAY else super().process_input(input_)


class _Protocol(H2Connection):
    """h2, set to our limits, and made to go on after a client's GOAWAY.

    That frame only says that no more requests will come. Node sends it on `close()`, and expects
    its open streams to finish.
    """

    def __init__(self) -> None:
        super().__init__(H2Configuration(client_side=False, validate_outbound_headers=False))
        self.state_machine = _StatesPastGoAway()
        limits = {
            SettingCodes.MAX_CONCURRENT_STREAMS: MAX_STREAMS,
            SettingCodes.MAX_HEADER_LIST_SIZE: MAX_HEADER,
            SettingCodes.INITIAL_WINDOW_SIZE: _STREAM_WINDOW,
        }
        self.local_settings = Settings(client=False, initial_values=limits)
        self.decoder.max_header_list_size = MAX_HEADER
        self.initiate_connection()
        # Room for all streams, so that an upload which nobody reads holds up no other.
        self.increment_flow_control_window(2 * MAX_STREAMS * _STREAM_WINDOW)

    def clear_outbound_data_buffer(self) -> None:
        pass


class Http2Connection:
    """Reads a client's frames, and gives each of its requests to the site's handler."""

    def __init__(self, site: "Site", client: ClientSocket) -> None:
        self.client = client
        self.h2: H2Connection = _Protocol()
        self.blocked: dict[int, Http2Stream] = {}  # those that wait for a window, longest first
        self._site = site
        self._streams: dict[int, Http2Stream] = {}
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._resets: deque[float] = deque(maxlen=MAX_RESETS + 1)
        self._unread_replies = 0
        self._last_request_seen = False

    def data_received(self, data: bytes) -> None:
        try:
            happened = self.h2.receive_data(data)
        except ProtocolError:  # h2 has queued a GOAWAY that says which
            self._give_up()
            return
        for event in happened:
            self._on_event(event)
        self._send_blocked()
        replies = self.h2.data_to_send()
        self._unread_replies = self._unread_replies + len(replies) if self.client.congested else 0
        self.client.write(replies)
        if self._unread_replies > MAX_UNREAD_REPLIES:
            self.client.reset()
        elif len(self._resets) > MAX_RESETS and self._resets[-1] - self._resets[0] < RESET_SECONDS:
            self.h2.close_connection(ErrorCodes.ENHANCE_YOUR_CALM)
            self._give_up()
        self._close_if_finished()

    def connection_lost(self) -> None:
        for stream_id in list(self._streams):
            self._stop(stream_id)

    def flush(self) -> None:
        self.client.write(self.h2.data_to_send())

    def _give_up(self) -> None:
        self.flush()
        self.client.close()
        self.connection_lost()

    def _close_if_finished(self) -> None:
        if self._last_request_seen and not self._streams:
            self.client.close()

    def _on_event(self, event: events.Event) -> None:
        match event:
            case events.RequestReceived():
                self._begin(event)
            case events.DataReceived():
                unread = event.flow_controlled_length
                if stream := self._streams.get(event.stream_id):
                    unread -= stream.receive(event.data)
                self.h2.acknowledge_received_data(unread, event.stream_id)
            case events.StreamEnded():
                if stream := self._streams.get(event.stream_id):
                    stream.receive_end()
            case events.StreamReset():
                self._resets.append(time.monotonic())
                self._stop(event.stream_id)
            case events.RemoteSettingsChanged():
                self.client.stop_waiting_for_client()
            case events.ConnectionTerminated():
                self._last_request_seen = True

    def _send_blocked(self) -> None:
        for stream_id in list(self.blocked):
            if self.h2.outbound_flow_control_window <= 0:
                break  # the rest keep their places, so that a flood cannot starve them
            self.blocked.pop(stream_id).send_waiting()

    def _begin(self, event: events.RequestReceived) -> None:
        stream_id = event.stream_id
        pseudo, headers = _split(event.headers)
        method, target = pseudo.get(":method", ""), pseudo.get(":path", "")
        if ":authority" in pseudo:
            headers["Host"] = pseudo[":authority"]
        stream = self._streams[stream_id] = Http2Stream(self, stream_id, method)
        incoming = Incoming(
            method=method,
            scheme=self._site.scheme,
            authority=headers.get("Host", ""),
            target=target,
            headers=headers,
            body=None if event.stream_ended else stream,
            peer=self.client.peer,
            protocol="HTTP/2",
            connection=self.client.connection,
        )
        task = self._tasks[stream_id] = asyncio.create_task(self._handle(incoming, stream))
        task.add_done_callback(lambda _: self._finish(stream_id))

    async def _handle(self, incoming: Incoming, stream: Http2Stream) -> None:
        if incoming.method == "CONNECT":
            await _refuse(stream, 405, "CONNECT needs HTTP/1.1: give the proxy's URL as http://")
        elif not _fits_http1(incoming):
            await _refuse(stream, 400, "the request's head is not valid HTTP, or is too large")
        else:
            await self._site.handle(incoming, stream)

    def _stop(self, stream_id: int) -> None:
        """The stream is gone, so its handler is cancelled, once."""
        if (stream := self._streams.get(stream_id)) and not stream.closed:
            stream.close()
            self._tasks[stream_id].cancel()

    def _finish(self, stream_id: int) -> None:
        task = self._tasks.pop(stream_id)
        error = None if task.cancelled() else task.exception()
        if error is not None:
            _logger.error("Error handling request from %s", self.client.peer, exc_info=error)
        self._streams.pop(stream_id).leave()
        self._close_if_finished()


def _split(fields: Any) -> tuple[dict[str, str], Headers]:
    """The pseudo-headers, and the others."""
    pseudo, headers = {}, Headers()
    for field in fields:
        name, value = (part.decode(errors="surrogateescape") for part in field)
        if name.startswith(":"):
            pseudo[name] = value
        else:
            headers.add(name, value)
    return pseudo, headers


def _fits_http1(incoming: Incoming) -> bool:
    """False if the request would mean something else, or nothing, when written for an upstream."""
    return bool(
        _TOKEN.fullmatch(incoming.method)
        and _TARGET.fullmatch(incoming.target)
        and len(incoming.headers) <= MAX_HEADERS
        and all(_TOKEN.fullmatch(k) and not _CONTROL.search(v) for k, v in incoming.headers.items())
        and len(lengths := incoming.headers.getall("Content-Length", ["0"])) == 1
        and re.fullmatch("0+" if incoming.body is None else "[0-9]+", lengths[0])
    )


async def _refuse(stream: Http2Stream, status: int, why: str) -> None:
    stream.start(status, Headers({"Content-Type": "text/plain"}))
    stream.write(why.encode())
    await stream.end()
