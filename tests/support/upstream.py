"""An upstream that writes exactly the bytes that a test gives it."""

import asyncio
import socket
import struct
from contextlib import suppress
from dataclasses import dataclass

from multidict import CIMultiDict

LAST_CHUNK = b"0\r\n\r\n"


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def head(content_type="text/event-stream", *lines, status="200 OK"):
    lines = [f"HTTP/1.1 {status}", f"Content-Type: {content_type}", *lines]
    return "\r\n".join([*lines, "Transfer-Encoding: chunked", "\r\n"]).encode("latin-1")


def whole(body=b"ok", *lines, status="200 OK"):
    lines = [f"HTTP/1.1 {status}", *lines, f"Content-Length: {len(body)}", "\r\n"]
    return "\r\n".join(lines).encode("latin-1") + body


@dataclass
class Visit:
    """One request, as the upstream sees it."""

    method: str
    target: str
    headers: CIMultiDict
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    def write(self, data):
        self.writer.write(data)

    def send(self, data):
        self.writer.write(chunk(data))

    async def body(self):
        if "Transfer-Encoding" not in self.headers:
            return await self.reader.readexactly(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(await self.reader.readline(), 16):
            body += (await self.reader.readexactly(size + 2))[:-2]
        await self.reader.readline()
        return body

    def die(self, how="abort"):
        if how == "reset":
            linger = struct.pack("ii", 1, 0)
            self.writer.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, linger
            )
        self.writer.close()

    async def closed_by_proxy(self):
        with suppress(ConnectionError):
            while await self.reader.read(1 << 16):
                pass


class ScriptedUpstream:
    """Set `reply` to bytes or a coroutine function; with none, answer each of `visits` by hand."""

    def __init__(self):
        self.reply = None
        self.visits = asyncio.Queue()
        self.seen = []
        self._tasks = set()

    async def start(self, ssl=None):
        self._server = await asyncio.start_server(
            self._serve, "127.0.0.1", 0, ssl=ssl, limit=1 << 20, backlog=1024
        )
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"{'https' if ssl else 'http'}://127.0.0.1:{self.port}"
        return self

    async def stop(self):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def streams(self, *chunks, content_type="text/event-stream"):
        self.reply = head(content_type) + b"".join(map(chunk, chunks)) + LAST_CHUNK

    async def _serve(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
                while not writer.is_closing():
                    await self._answer(reader, writer)
        finally:
            writer.close()

    async def _answer(self, reader, writer):
        first, *lines = (
            (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
        )
        headers = CIMultiDict((k, v.strip()) for k, _, v in (line.partition(":") for line in lines))
        visit = Visit(*first.split()[:2], headers, reader, writer)
        self.seen.append(visit)
        if self.reply is None:
            self.visits.put_nowait(visit)
            await asyncio.Future()
        elif isinstance(self.reply, bytes):
            visit.received = await visit.body()
            writer.write(self.reply)
        else:
            await self.reply(visit)
