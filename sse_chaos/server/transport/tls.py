"""The server's side of one TLS session, with no I/O.

asyncio's own TLS cannot take over a connection whose first bytes have already been read, and the
proxy has to read them to know whether they are TLS at all.
"""

import ssl
from collections.abc import Callable
from contextlib import suppress

_RECORD = 16 << 10


class TlsSession:
    """Turns a client's bytes into plain ones and back."""

    def __init__(self, context: ssl.SSLContext, on_rejected: Callable[[], None]) -> None:
        """`on_rejected` is called if the client gives up after it has been sent the certificate."""
        self.ended = False  # the client has closed the session, or has broken it
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self._ssl = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        self._on_rejected = on_rejected
        self._answered = False
        self._established = False

    def decrypt(self, data: bytes) -> tuple[bytes, bytes]:
        """The plain bytes, and what TLS itself has to send back."""
        self._incoming.write(data)
        pieces = []
        try:
            if not self._established:
                self._ssl.do_handshake()
                self._established = True
            while piece := self._ssl.read(_RECORD):
                pieces.append(piece)
            self.ended = True
        except ssl.SSLWantReadError:
            self._answered |= self._outgoing.pending > 0
        except ssl.SSLError:
            self.ended = True
        return b"".join(pieces), self._outgoing.read()

    def encrypt(self, data: bytes) -> bytes:
        try:
            self._ssl.write(data)
        except ssl.SSLError:  # the same read that brought a request also broke the session
            return b""
        return self._outgoing.read()

    def close(self) -> bytes:
        """The close_notify to send. The client's own is not waited for."""
        if self._established:
            with suppress(ssl.SSLError):
                self._ssl.unwrap()
        return self._outgoing.read()

    def client_left(self) -> None:
        if self._answered and not self._established:
            self._on_rejected()
