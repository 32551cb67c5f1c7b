"""An HTTP client that shows what is on the wire: each chunk, and how the connection ended.

A URL's scheme picks the protocol: http, https, h2 (HTTP/2 over TLS) or h2c (by prior knowledge).
"""

import asyncio
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from multidict import CIMultiDict

from tests.support.raw_body import RawBody
from tests.support.raw_http2 import Http2Client

SCHEMES = ("http", "https", "h2", "h2c")


@dataclass
class RawResponse(RawBody):
    """On a bare socket, since asyncio's streams drop buffered bytes at a reset."""

    sock: socket.socket
    status: int = 0
    headers: CIMultiDict = field(default_factory=CIMultiDict)
    chunks: list = field(default_factory=list)
    ending: str | None = None  # clean, abort or reset
    buffer: bytearray = field(default_factory=bytearray)
    tls: ssl.SSLObject | None = None
    close_notify: bool = False

    async def start_tls(self, name="localhost", alpn=("http/1.1",), context=None, ahead=b""):
        """`ahead` goes out with the ClientHello, and the head of its answer is read first."""
        if context is None:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.set_alpn_protocols(alpn)
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=name)
        while True:
            try:
                tls.do_handshake()
                break
            except ssl.SSLWantReadError:
                pass
            finally:
                await self.send(ahead + self._outgoing.read())
            if ahead:
                ahead = b""
                await self.read_head()
            assert self.buffer or await self.fill(), f"{self.ending} during the handshake"
            self._incoming.write(self.buffer)
            self.buffer.clear()
        self.tls = tls
        return self

    async def send(self, data):
        if self.tls:
            self.tls.write(data)
            data = self._outgoing.read()
        await asyncio.get_running_loop().sock_sendall(self.sock, data)

    async def _receive(self):
        while True:
            if self.tls:
                with suppress(ssl.SSLWantReadError):
                    data = self.tls.read(1 << 16)
                    self.close_notify = not data
                    return data
            data = await asyncio.get_running_loop().sock_recv(self.sock, 1 << 16)
            if not (self.tls and data):
                return data
            self._incoming.write(data)

    async def fill(self):
        try:
            data = await self._receive()
        except ConnectionResetError:
            self.ending = "reset"
            return False
        self.buffer += data
        self.ending = None if data else "abort"
        return bool(data)

    async def _take(self, size=None, until=b"\r\n"):
        while (len(self.buffer) < size) if size is not None else (until not in self.buffer):
            if not await self.fill():
                return None
        size = self.buffer.index(until) + len(until) if size is None else size
        data = bytes(self.buffer[:size])
        del self.buffer[:size]
        return data

    async def read_head(self):
        if (head := await self._take(until=b"\r\n\r\n")) is not None:
            first, *lines = head.decode("latin-1").strip().split("\r\n")
            self.status = int(first.split()[1])
            self.headers = CIMultiDict(
                (k, v.strip()) for k, _, v in (x.partition(":") for x in lines)
            )
        return self

    async def read_chunk(self):
        """The next HTTP chunk, or None at the end."""
        line = await self._take()
        chunk = line and await self._take(int(line, 16) + 2)
        if chunk == b"\r\n":
            self.ending = "clean"
        elif chunk:
            self.chunks.append(chunk[:-2])
            return self.chunks[-1]
        return None

    async def read_all(self):
        if "Transfer-Encoding" in self.headers:
            while self.ending is None and await self.read_chunk():
                pass
        elif "Content-Length" in self.headers or self.status in (204, 304):
            if (body := await self._take(int(self.headers.get("Content-Length", 0)))) is not None:
                self.chunks, self.ending = [body], "clean"
        else:
            while self.ending != "reset" and await self.fill():
                pass
            self.chunks = [bytes(self.buffer)]
        self.close()
        return self

    def close(self):
        self.sock.close()


async def connect(url, receive_buffer=None):
    parts = urlsplit(url)
    sock = socket.socket()
    sock.setblocking(False)
    if receive_buffer:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
    await asyncio.get_running_loop().sock_connect(sock, (parts.hostname, parts.port))
    connection = RawResponse(sock)
    if parts.scheme in ("https", "h2"):
        await connection.start_tls(alpn=["h2" if parts.scheme == "h2" else "http/1.1"])
    return connection


def over(scheme, url):
    return f"{scheme}://{url.partition('://')[2]}"


async def connect_http2(url, **keys):
    return Http2Client(await connect(url, **keys), urlsplit(url).netloc)


async def send(url, target="/", method="GET", headers=(), body=b"", version="1.1", **keys):
    """Sends a request, and reads nothing."""
    if url.startswith("h2"):
        client = await connect_http2(url, **keys)
        return await client.send(target, method, headers, body, owns_connection=True)
    response = await connect(url, **keys)
    head = CIMultiDict(headers)
    head.setdefault("Host", urlsplit(url).netloc)
    if body and "Transfer-Encoding" not in head:
        head.setdefault("Content-Length", str(len(body)))
    lines = [f"{method} {target} HTTP/{version}", *(f"{k}: {v}" for k, v in head.items()), "\r\n"]
    await response.send("\r\n".join(lines).encode("latin-1") + body)
    return response


async def open_stream(url, target="/", **keys):
    return await (await send(url, target, **keys)).read_head()


async def fetch(url, target="/", **keys):
    return await (await open_stream(url, target, **keys)).read_all()
