"""An HTTP/2 client that reads only when it is asked to, and shows each frame of each stream."""

from collections import deque

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from multidict import CIMultiDict

from tests.support.raw_body import RawBody


class Http2Client:
    """On a connection from `raw.connect`. It checks nothing that it sends."""

    def __init__(self, wire, authority):
        self.wire, self.authority = wire, authority
        lax = {"validate_outbound_headers": False, "normalize_outbound_headers": False}
        self.h2 = H2Connection(H2Configuration(header_encoding="latin-1", **lax))
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(1 << 30)
        self.streams = {}
        self.goaway = None  # its code

    async def send(self, target="/", method="GET", headers=(), body=b"", owns_connection=False):
        """With `body=None` the request stays open."""
        head = CIMultiDict(headers)
        fields = [(":method", method), (":scheme", "https"), (":path", target)]
        fields += [(":authority", head.pop("Host", self.authority))]
        fields += [(name.lower(), value) for name, value in head.items()]
        stream = Http2Response(self, self.h2.get_next_available_stream_id(), owns_connection)
        self.streams[stream.id] = stream
        encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in fields]
        self.h2.send_headers(stream.id, encoded, end_stream=body == b"")
        await (stream.send(body, last=True) if body else self.flush())
        return stream

    async def open(self, target="/", **keys):
        return await (await self.send(target, **keys)).read_head()

    async def fetch(self, target="/", **keys):
        return await (await self.open(target, **keys)).read_all()

    async def flush(self):
        try:
            await self.wire.send(self.h2.data_to_send())
        except ConnectionResetError:
            self.wire.ending = "reset"
        except BrokenPipeError:
            self.wire.ending = self.wire.ending or "abort"

    async def receive(self):
        """False once the connection has ended, and all that came before has been read."""
        known = self.wire.ending  # a write may meet the end first
        more = await self.wire.fill()
        self.wire.ending = known or self.wire.ending
        if not more:
            return False
        for event in self.h2.receive_data(bytes(self.wire.buffer)):
            if isinstance(event, events.ConnectionTerminated):
                self.goaway = event.error_code.name
            elif stream := self.streams.get(getattr(event, "stream_id", None)):
                stream.events.append(event)
        self.wire.buffer.clear()
        await self.flush()
        return True


class Http2Response(RawBody):
    """Like `RawResponse`. After a RST_STREAM, `ending` is "reset" and `code` is its name."""

    def __init__(self, client, stream_id, owns_connection):
        self.client, self.id, self._owns_connection = client, stream_id, owns_connection
        self.events = deque()
        self.status, self.headers, self.trailers = 0, CIMultiDict(), CIMultiDict()
        self.chunks = []
        self.ending = self.code = None

    async def send(self, data, last=False):
        h2 = self.client.h2
        while data:
            if room := min(h2.local_flow_control_window(self.id), h2.max_outbound_frame_size):
                h2.send_data(self.id, data[:room])
                data = data[room:]
                await self.client.flush()
            else:
                assert await self.client.receive()
        if last:
            h2.end_stream(self.id)
        await self.client.flush()

    async def _next(self, *wanted):
        while self.ending is None:
            if not self.events:
                if not await self.client.receive():
                    self.ending = self.client.wire.ending
            elif isinstance(event := self.events.popleft(), wanted):
                return event
            elif isinstance(event, events.TrailersReceived):
                self.trailers = CIMultiDict(event.headers)
            elif isinstance(event, events.StreamEnded):
                self.ending = "clean"
            elif isinstance(event, events.StreamReset):
                self.ending, self.code = "reset", event.error_code.name
        return None

    async def read_head(self):
        if head := await self._next(events.ResponseReceived, events.InformationalResponseReceived):
            self.headers = CIMultiDict(head.headers)
            self.status = int(self.headers.pop(":status"))
        return self

    async def read_chunk(self):
        """The next DATA frame, or None at the end. Only this opens the stream's window."""
        while frame := await self._next(events.DataReceived):
            if frame.data:
                self.client.h2.acknowledge_received_data(frame.flow_controlled_length, self.id)
                await self.client.flush()
                self.chunks.append(frame.data)
                return frame.data
        return None

    async def read_all(self):
        while await self.read_chunk():
            pass
        self.close()
        return self

    async def cancel(self):
        self.client.h2.reset_stream(self.id, 8)
        await self.client.flush()

    def close(self):
        if self._owns_connection:
            self.client.wire.close()
