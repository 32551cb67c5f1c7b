"""The events that the benchmark sends, and the check that each of them arrived."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

EVENT_SIZE = 170
LAST_CHUNK = b"0\r\n\r\n"
CLOSE_FRAME = b"\x88\x00"

_TEMPLATE = b'id: %08d\nevent: token\ndata: {"sent":"%020d","text":"%b"}\n\n'
_FRAME_HEAD = b"\x81\x7e" + EVENT_SIZE.to_bytes(2)
_MESSAGE_TEMPLATE = b'{"type":"token","id":"%08d","sent":"%020d","text":"%b"}'
_CHAT_TEMPLATE = (
    b'data: {"id":"chatcmpl-0123456789abcdefghijklmnopqrs","object":"chat.completion.chunk",'
    b'"created":1767225600,"model":"some-model-2026-01-01","service_tier":"default",'
    b'"system_fingerprint":"fp_0123456789","choices":[{"index":0,"delta":{"content":" word%d"},'
    b'"logprobs":null,"finish_reason":null}],"usage":null}\n\n'
)
_BARE_SIZE = len(_TEMPLATE % (0, 0, b""))
_SENT_AT = _TEMPLATE.index(b"%020d") - len(b"%08d") + 8


class BenchError(Exception):
    """The benchmark cannot go on, or its figures would mean nothing. The message says why."""


def event(number: int, sent_ns: int = 0, size: int = EVENT_SIZE) -> bytes:
    return _TEMPLATE % (number, sent_ns, b"x" * (size - _BARE_SIZE))


def socket_frame(number: int, sent_ns: int = 0) -> bytes:
    """The event as a WebSocket's message of the same size."""
    filling = b"x" * (EVENT_SIZE - len(_MESSAGE_TEMPLATE % (0, 0, b"")))
    return _FRAME_HEAD + _MESSAGE_TEMPLATE % (number, sent_ns, filling)


def chat_event(number: int) -> bytes:
    """A word of an answer, in the shape of OpenAI's chat completions. No two are the same."""
    return _CHAT_TEMPLATE % number


def sent_ns(raw: bytes) -> int:
    return int(raw[_SENT_AT : _SENT_AT + 20])


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)


def chunks_of(response: bytes) -> Iterator[tuple[int, bytes]]:
    """Each chunk of a whole response, with the place in it where the chunk's data starts."""
    place = response.find(b"\r\n\r\n") + 4
    if not response.startswith(b"HTTP/1.1 200") or b"chunked" not in response[:place].lower():
        raise BenchError(f"the answer is not a stream: {response[:300]!r}")
    while (start := response.find(b"\r\n", place) + 2) > 1:
        size = int(response[place:start], 16)
        if not size:
            return
        yield start, response[start : start + size]
        place = start + size + 2
    raise BenchError("the stream broke off before its last chunk")


def body_of(response: bytes) -> bytes:
    return b"".join([data for _, data in chunks_of(response)])


def numbers_after(count: int, faults: Iterable[tuple[str, int]]) -> list[int]:
    """The events that a client should get, given each applied fault's log type and event."""
    copies = [1] * count
    for kind, number in faults:
        copies[number] *= {"sse:drop": 0, "sse:duplicate": 2}.get(kind, 1)
    return [number for number, times in enumerate(copies) for _ in range(times)]


def check_arrival(body: bytes, wanted: Sequence[bytes]) -> None:
    if body == b"".join(wanted):
        return
    got = [raw + b"\n\n" for raw in body.split(b"\n\n")[:-1]]
    pairs = enumerate(zip_longest(got, wanted))
    place = next((place for place, (one, other) in pairs if one != other), len(got))
    raise BenchError(
        f"{len(got):,} events arrived where {len(wanted):,} should have;"
        f" the first difference is at event {place:,}"
    )
