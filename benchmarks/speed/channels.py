"""One request over plain HTTP or HTTP/2 with TLS. Either answer is read as chunked HTTP/1.1."""

import socket
import ssl
from functools import cache

import h2.connection
import h2.events
from h2.settings import SettingCodes

from benchmarks.speed.events import LAST_CHUNK, BenchError, chunk

PLAIN, HTTP2 = "HTTP/1.1", "HTTP/2 with TLS"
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
        if protocol != PLAIN:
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


def open_channel(port: int, path: str, protocol: str) -> Channel:
    return (_Http2Channel if protocol == HTTP2 else Channel)(port, path, protocol)
