"""The upstream: bare blocking sockets and ready-made bytes, so that it is never the slow part.

/flood/COUNT/SIZE/PIECE   COUNT events at once, in HTTP chunks of at most PIECE bytes
/chat/COUNT               COUNT chat completion chunks at once
/hold                     event 0, and then the stream stays open
/socket                   the same, as a WebSocket
/pace/COUNT/RATE          each held stream gets COUNT more events, RATE a second
/end                      the held streams end
"""

import socket
import time
from contextlib import suppress
from functools import lru_cache

from benchmarks.speed.events import CLOSE_FRAME, LAST_CHUNK, chat_event, chunk, event, socket_frame

_HEAD = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
    b"Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
)
_UPGRADE = b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"

Held = list[tuple[socket.socket, bool]]  # each with whether it is a WebSocket


@lru_cache(maxsize=4)
def _flood(count: int, size: int, piece: int) -> bytes:
    events = (event(number, size=size) for number in range(count))
    chunks = (chunk(raw[at : at + piece]) for raw in events for at in range(0, size, piece))
    return b"".join([_HEAD, *chunks, LAST_CHUNK])


@lru_cache(maxsize=2)
def _chat(count: int) -> bytes:
    return b"".join([_HEAD, *(chunk(chat_event(number)) for number in range(count)), LAST_CHUNK])


def _pace(held: Held, count: int, rate: float) -> None:
    """The streams take turns, so that events are evenly spread in time."""
    due = time.monotonic()
    for number in range(1, count + 1):
        for connection, is_socket in held:
            due += 1 / (rate * len(held))
            if (wait := due - time.monotonic()) > 0:
                time.sleep(wait)
            now = time.monotonic_ns()
            connection.sendall(
                socket_frame(number, now) if is_socket else chunk(event(number, now))
            )


def _read_path(connection: socket.socket) -> list[str]:
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        if not (data := connection.recv(4096)):
            raise ConnectionError
        head += data
    return head.split()[1].decode().partition("?")[0].split("/")[1:]


def _answer(connection: socket.socket, held: Held) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    match _read_path(connection):
        case ["hold"]:
            connection.sendall(_HEAD + chunk(event(0)))
            held.append((connection.dup(), False))
        case ["socket"]:
            connection.sendall(_UPGRADE + socket_frame(0))
            held.append((connection.dup(), True))
        case ["flood", count, size, piece]:
            connection.sendall(_flood(int(count), int(size), int(piece)))
        case ["chat", count]:
            connection.sendall(_chat(int(count)))
        case ["pace", count, rate]:
            connection.sendall(_HEAD + LAST_CHUNK)
            _pace(held, int(count), float(rate))
        case ["end"]:
            while held:
                stream, is_socket = held.pop()
                with stream, suppress(OSError):
                    stream.sendall(CLOSE_FRAME if is_socket else LAST_CHUNK)
            connection.sendall(_HEAD + LAST_CHUNK)


def serve() -> None:
    held: Held = []
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        print(listener.getsockname()[1], flush=True)
        while True:
            with listener.accept()[0] as connection, suppress(OSError):
                _answer(connection, held)


if __name__ == "__main__":
    serve()
