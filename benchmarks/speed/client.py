"""The client. While a clock runs it only keeps bytes and times; it reads them afterwards."""

import select
import time
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field

from benchmarks.speed.channels import PATIENCE, PLAIN, Channel, open_channel
from benchmarks.speed.events import EVENT_SIZE, LAST_CHUNK, BenchError, chunks_of


def fetch(port: int, path: str, room: int = 4096) -> tuple[bytes, float]:
    """A whole chunked response of about `room` bytes, and the seconds that it took."""
    buffer = memoryview(bytearray(b"\1") * room)  # filled, so that no page is new to the read
    size = 0
    start = time.perf_counter()
    with Channel(port, path).socket as connection:
        while buffer[max(size - 7, 0) : size] != b"\r\n" + LAST_CHUNK:
            if size == len(buffer):
                buffer = memoryview(bytearray(buffer) * 2)
            if not (got := connection.recv_into(buffer[size:])):
                raise BenchError(f"the answer broke off: {bytes(buffer[: min(size, 300)])!r}")
            size += got
        seconds = time.perf_counter() - start
    return bytes(buffer[:size]), seconds


@dataclass
class Capture:
    """One stream's response, and when each read of it came."""

    channel: Channel
    response: bytearray = field(default_factory=bytearray)
    sizes: list[int] = field(default_factory=list)  # of the response, after each read
    times_ns: list[int] = field(default_factory=list)

    def read(self) -> None:
        data = self.channel.read()
        self.times_ns.append(time.monotonic_ns())
        self.response += data
        self.sizes.append(len(self.response))

    def arrivals_ns(self) -> Iterator[int]:
        """When each event's last byte came."""
        taken = 0
        for start, data in chunks_of(bytes(self.response)):
            for end in range(EVENT_SIZE - taken % EVENT_SIZE, len(data) + 1, EVENT_SIZE):
                yield self.times_ns[bisect_left(self.sizes, start + end)]
            taken += len(data)


class Streams:
    """Many streams that the upstream holds open."""

    def __init__(self, upstream_port: int) -> None:
        self.captures: list[Capture] = []
        self._upstream_port = upstream_port
        self._poll = select.epoll()
        self._by_descriptor: dict[int, Capture] = {}

    def open(self, port: int, path: str, count: int, protocol: str = PLAIN) -> None:
        """One at a time, which no peer's listen queue can overflow with."""
        for _ in range(count):
            capture = Capture(open_channel(port, path, protocol))
            self.captures.append(capture)
            while not capture.response:
                capture.read()
            capture.channel.socket.setblocking(False)
            self._by_descriptor[capture.channel.socket.fileno()] = capture
            self._poll.register(capture.channel.socket, select.EPOLLIN)

    def pace(self, events: int, rate: float) -> None:
        fetch(self._upstream_port, f"/pace/{events}/{rate}")

    def read_for(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            for descriptor, _ in self._poll.poll(left):
                self._by_descriptor[descriptor].read()

    def read_to_the_end(self) -> None:
        with Channel(self._upstream_port, "/end").socket:
            unfinished = len(self.captures)
            while unfinished:
                if not (ready := self._poll.poll(PATIENCE)):
                    raise BenchError(f"{unfinished:,} streams did not end")
                for descriptor, _ in ready:
                    capture = self._by_descriptor[descriptor]
                    capture.read()
                    if capture.response.endswith(b"\r\n" + LAST_CHUNK):
                        self._poll.unregister(descriptor)
                        unfinished -= 1

    def close(self) -> None:
        self._poll.close()
        for capture in self.captures:
            capture.channel.socket.close()
