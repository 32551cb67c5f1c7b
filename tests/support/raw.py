"""An HTTP client that shows what is on the wire: each chunk, and how the connection ended."""

import asyncio
import socket
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from multidict import CIMultiDict


@dataclass
class RawResponse:
    """On a bare socket, since asyncio's streams drop buffered bytes at a reset."""

    sock: socket.socket
    status: int = 0
    headers: CIMultiDict = field(default_factory=CIMultiDict)
    chunks: list = field(default_factory=list)
    ending: str | None = None  # clean, abort or reset
    buffer: bytearray = field(default_factory=bytearray)

    @property
    def body(self):
        return b"".join(self.chunks)

    async def send(self, data):
        await asyncio.get_running_loop().sock_sendall(self.sock, data)

    async def _fill(self):
        try:
            data = await asyncio.get_running_loop().sock_recv(self.sock, 1 << 16)
        except ConnectionResetError:
            self.ending = "reset"
            return False
        self.buffer += data
        self.ending = None if data else "abort"
        return bool(data)

    async def _take(self, size=None, until=b"\r\n"):
        while (len(self.buffer) < size) if size is not None else (until not in self.buffer):
            if not await self._fill():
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

    async def read_until(self, text):
        while text not in self.body:
            assert await self.read_chunk(), f"{self.ending} end before {text!r}: {self.body!r}"
        return self

    async def read_all(self):
        if "Transfer-Encoding" in self.headers:
            while self.ending is None and await self.read_chunk():
                pass
        elif "Content-Length" in self.headers or self.status in (204, 304):
            if (body := await self._take(int(self.headers.get("Content-Length", 0)))) is not None:
                self.chunks, self.ending = [body], "clean"
        else:
            while await self._fill():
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
    return RawResponse(sock)


async def send(url, target="/", method="GET", headers=(), body=b"", version="1.1", **keys):
    """Sends a request, and reads nothing."""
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
