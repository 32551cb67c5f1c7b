"""One request over plain HTTP, HTTP/2 with TLS or a WebSocket. Each is read as chunked HTTP/1.1."""

import json
import socket
import ssl
from functools import cache

import h2.connection
import h2.events
from h2.settings import SettingCodes

from benchmarks.speed import events
from benchmarks.speed.events import CLOSE_FRAME, LAST_CHUNK, BenchError, chunk, socket_frame

PLAIN, HTTP2, WEBSOCKET = "HTTP/1.1", "HTTP/2 with TLS", "WebSocket"
PATIENCE = 60  # seconds, for any one wait

_WINDOW = 1 << 30  # more than any load, so that flow control never sets the pace


@cache
def _tls() -> ssl.SSLContext:
    """The peers are our own processes on loopback, so their certificates are not checked."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    return context


class Channel:
    def __init__(self, port: int, path: str, protocol: str = PLAIN) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if protocol == HTTP2:
            self.socket = _tls().wrap_socket(self.socket)
        self._ask(f"127.0.0.1:{port}", path)

    def _ask(self, authority: str, path: str) -> None:
        self.socket.sendall(f"GET {path} HTTP/1.1\r\nHost: {authority}\r\n\r\n".encode())

    def read(self) -> bytes:
        """The next bytes of the answer: none, if what came was for the protocol alone."""
        try:
            data = self.socket.recv(65536)
        except ssl.SSLWantReadError:
            return b""
        if not data:
            raise BenchError("a stream broke off")
        return data


class _Http2Channel(Channel):
    def _ask(self, authority: str, path: str) -> None:
        self._h2 = h2.connection.H2Connection()
        self._h2.initiate_connection()
        self._h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW})
        self._h2.increment_flow_control_window(_WINDOW)
        head = {":method": "GET", ":scheme": "https", ":authority": authority, ":path": path}
        self._h2.send_headers(1, list(head.items()), end_stream=True)
        self.socket.sendall(self._h2.data_to_send())

    def read(self) -> bytes:
        parts = []
        for event in self._h2.receive_data(super().read()):
            if isinstance(event, h2.events.ResponseReceived):
                status = dict(event.headers)[b":status"]
                parts.append(b"HTTP/1.1 %b\r\nTransfer-Encoding: chunked\r\n\r\n" % status)
            elif isinstance(event, h2.events.DataReceived) and event.data:
                parts.append(chunk(event.data))
            elif isinstance(event, h2.events.StreamEnded):
                parts.append(LAST_CHUNK)
            elif isinstance(event, h2.events.StreamReset):
                raise BenchError("a stream was reset")
        if reply := self._h2.data_to_send():
            self.socket.sendall(reply)
        return b"".join(parts)


class _SocketChannel(Channel):
    def _ask(self, authority: str, path: str) -> None:
        self._unread, self._upgraded = b"", False
        upgrade = "Connection: Upgrade\r\nUpgrade: websocket"
        self.socket.sendall(
            f"GET /socket HTTP/1.1\r\nHost: {authority}\r\n{upgrade}\r\n\r\n".encode()
        )

    def read(self) -> bytes:
        data, parts, size = self._unread + super().read(), [], len(socket_frame(0))
        if not self._upgraded and b"\r\n\r\n" in data:
            self._upgraded, data = True, data.partition(b"\r\n\r\n")[2]
            parts.append(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        while self._upgraded and len(data) >= size:
            message = json.loads(data[data.index(b"{") : size])
            numbers = int(message["id"]), int(message["sent"])
            if data[:size] != socket_frame(*numbers):
                raise BenchError(f"a message was changed: {data[:size]!r}")
            parts.append(chunk(events.event(*numbers)))
            data = data[size:]
        self._unread = data
        return b"".join(parts) + LAST_CHUNK * (data == CLOSE_FRAME)


def open_channel(port: int, path: str, protocol: str) -> Channel:
    return {HTTP2: _Http2Channel, WEBSOCKET: _SocketChannel}.get(protocol, Channel)(
        port, path, protocol
    )
