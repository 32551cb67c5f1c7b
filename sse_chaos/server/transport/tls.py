"""One side of a TLS session, with no I/O.

asyncio's own TLS cannot take over a connection whose first bytes have already been read, and the
proxy has to read them to know whether they are TLS at all. It also drops what it has buffered
when the peer closes with no close_notify.
"""

import ssl
from collections.abc import Callable
from contextlib import suppress

_RECORD = 16 << 10


class TlsSession:
    """Turns the peer's bytes into plain ones and back."""

    def __init__(
        self,
        context: ssl.SSLContext,
        on_rejected: Callable[[], None] | None,
        server: str | None = None,
    ) -> None:
        """With a `server`'s name, this is the client's side. On the server's side, `on_rejected` is
        called if the client gives up after it has been sent the certificate."""
        self.established = False
        self.ended = False  # the peer has closed the session, or has broken it
        self.error: ssl.SSLError | None = None
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self._ssl = context.wrap_bio(self._incoming, self._outgoing, server is None, server)
        self._on_rejected = on_rejected
        self._answered = False

    def decrypt(self, data: bytes) -> tuple[bytes, bytes]:
        """The plain bytes, and what TLS itself has to send back."""
        self._incoming.write(data)
        pieces = []
        try:
            if not self.established:
                self._ssl.do_handshake()
                self.established = True
            while not self.ended and (self._incoming.pending or self._ssl.pending()):
                pieces.append(self._ssl.read(_RECORD))
                self.ended = not pieces[-1]
        except ssl.SSLWantReadError:
            self._answered |= self._outgoing.pending > 0
        except ssl.SSLError as error:
            self.ended, self.error = True, error.with_traceback(None)
        return b"".join(pieces), self._outgoing.read()

    def encrypt(self, data: bytes) -> bytes:
        try:
            self._ssl.write(data)
        except ssl.SSLError:  # the same read that brought a request also broke the session
            return b""
        return self._outgoing.read()

    def close(self) -> bytes:
        """The close_notify to send. The client's own is not waited for."""
        if self.established:
            with suppress(ssl.SSLError):
                self._ssl.unwrap()
        return self._outgoing.read()

    def client_left(self) -> None:
        if self._answered and not self.established and self._on_rejected:
            self._on_rejected()
