"""HTTP/2 on one connection: a task for each request, and the limits that keep a client in bounds.

Extended CONNECT is not offered, so browsers open an HTTP/1.1 connection for a WebSocket.
"""

import asyncio
import time
from collections import deque

from h2 import events
from h2.config import H2Configuration
from h2.connection import ConnectionInputs, H2Connection, H2ConnectionStateMachine
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes, Settings

from sse_chaos.server.transport.client_socket import ClientSocket, logger
from sse_chaos.server.transport.http2_stream import Http2Stream
from sse_chaos.server.transport.messages import MAX_HEADER, Handler

MAX_STREAMS = 1000
MAX_RESETS = 2000  # by the client, within RESET_SECONDS
RESET_SECONDS = 10
MAX_UNREAD_REPLIES = 1 << 20  # bytes of acknowledgements, to a client that does not read
_STREAM_WINDOW = 256 << 10


class _StatesPastGoAway(H2ConnectionStateMachine):
    def process_input(self, input_: ConnectionInputs) -> list[events.Event]:
        goaway = input_ in (ConnectionInputs.RECV_GOAWAY, ConnectionInputs.SEND_GOAWAY)
        return [] if goaway else super().process_input(input_)


class _Protocol(H2Connection):
    """h2, set to our limits, and made to go on after a GOAWAY.

    A client's only says that no more requests will come. Node sends it on `close()`, and expects
    its open streams to finish. After our own, handlers may write until the connection has closed.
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


async def serve(client: ClientSocket, handler: Handler, scheme: str) -> None:
    """Answers requests side by side, until the connection is lost."""
    connection = _Http2Connection(client, handler, scheme)
    try:
        while data := await client.read():
            connection.receive(data)
    finally:
        await asyncio.gather(*connection.stop_all(), return_exceptions=True)


class _Http2Connection:
    """Acts on a client's frames, and starts a handler for each of its requests."""

    def __init__(self, client: ClientSocket, handler: Handler, scheme: str) -> None:
        self._client = client
        self._handler = handler
        self._scheme = scheme
        self._h2 = _Protocol()
        self._blocked: dict[int, Http2Stream] = {}  # those that wait for a window, longest first
        self._streams: dict[int, Http2Stream] = {}
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._resets: deque[float] = deque(maxlen=MAX_RESETS + 1)
        self._unread_replies = 0
        self._last_request_seen = False

    def receive(self, data: bytes) -> None:
        try:
            happened = self._h2.receive_data(data)
        except ProtocolError:  # h2 has queued a GOAWAY that says which
            self._give_up()
            return
        for event in happened:
            self._on_event(event)
        self._send_blocked()
        replies = self._h2.data_to_send()
        self._unread_replies = self._unread_replies + len(replies) if self._client.congested else 0
        self._client.write(replies)
        if self._unread_replies > MAX_UNREAD_REPLIES:
            self._client.reset()
        elif len(self._resets) > MAX_RESETS and self._resets[-1] - self._resets[0] < RESET_SECONDS:
            self._h2.close_connection(ErrorCodes.ENHANCE_YOUR_CALM)
            self._give_up()
        self._close_if_finished()

    def stop_all(self) -> list[asyncio.Task[None]]:
        for stream_id in self._streams:
            self._stop(stream_id)
        return list(self._tasks.values())

    def _give_up(self) -> None:
        self._client.write(self._h2.data_to_send())
        self._client.close()
        self.stop_all()

    def _close_if_finished(self) -> None:
        if self._last_request_seen and not self._streams:
            self._client.close()

    def _on_event(self, event: events.Event) -> None:
        match event:
            case events.RequestReceived():
                self._begin(event)
            case events.DataReceived():
                unread = event.flow_controlled_length
                if stream := self._streams.get(event.stream_id):
                    unread -= stream.receive(event.data)
                self._h2.acknowledge_received_data(unread, event.stream_id)
            case events.StreamEnded():
                if stream := self._streams.get(event.stream_id):
                    stream.receive_end()
            case events.StreamReset():
                self._resets.append(time.monotonic())
                self._stop(event.stream_id)
            case events.RemoteSettingsChanged():
                self._client.stop_waiting_for_client()
            case events.ConnectionTerminated():
                self._last_request_seen = True

    def _send_blocked(self) -> None:
        for stream_id in list(self._blocked):
            if self._h2.outbound_flow_control_window <= 0:
                break  # the rest keep their places, so that a flood cannot starve them
            self._blocked.pop(stream_id).send_waiting()

    def _begin(self, event: events.RequestReceived) -> None:
        stream_id = event.stream_id
        fields = [(bytes(name), bytes(value)) for name, value in event.headers]
        pseudo = {k: v.decode(errors="surrogateescape") for k, v in fields if k.startswith(b":")}
        method, target = pseudo.get(b":method", ""), pseudo.get(b":path", "")
        stream = Http2Stream(self._client, self._h2, self._blocked, stream_id, method)
        incoming = self._client.incoming(method, self._scheme, target, "HTTP/2")
        incoming.add_headers(field for field in fields if field[0] not in pseudo)
        if b":authority" in pseudo:
            incoming.authority = incoming.headers["Host"] = pseudo[b":authority"]
        incoming.body = None if event.stream_ended else stream
        if method == "CONNECT":
            incoming.refuse("CONNECT needs HTTP/1.1; give the proxy's URL as http://", 405)
        else:
            incoming.check()
        self._streams[stream_id] = stream
        task = self._tasks[stream_id] = asyncio.create_task(self._handler(incoming, stream))
        task.add_done_callback(lambda _: self._finish(stream_id))

    def _stop(self, stream_id: int) -> None:
        """The stream is gone, so its handler is cancelled, once."""
        if (stream := self._streams.get(stream_id)) and not stream.closed:
            stream.close()
            self._tasks[stream_id].cancel()

    def _finish(self, stream_id: int) -> None:
        task = self._tasks.pop(stream_id)
        error = None if task.cancelled() else task.exception()
        if error is not None:
            logger.error("a request could not be answered", exc_info=error)
        self._streams.pop(stream_id).leave()
        self._close_if_finished()
