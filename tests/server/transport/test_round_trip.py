"""The parsing of upstreams' answers, with no socket."""

import asyncio

from hypothesis import given, settings
from hypothesis import strategies as st

from sse_chaos.core.budget import Budget
from sse_chaos.server.transport.messages import Headers
from sse_chaos.server.transport.round_trip import BadAnswerError, NoAnswerError, Outgoing, RoundTrip
from tests.support.upstream import chunk, head, whole

SAMPLES = [
    whole(b"hello", "Content-Length: 5", "X: a\r\n b"),
    b"\r\nHTTP/1.1 103 Hint\r\nLink: a\r\n\r\n" + head() + chunk(b"one") + b"0\r\nSum: 1\r\n\r\n",
    b"HTTP/1.0 200 OK\nConnection: upgrade\nUpgrade: h2c\n\nto the end",
    b"HTTP/1.1 204 None\r\nTransfer-Encoding: chunked\r\n\r\n",
]
SPLICES = st.sampled_from([b"", b"\r", b"\n", b"\r\n", b" ", b":", b",", b"0", b"\0", b"\xff"])


class FakeLink:
    def __init__(self, pieces):
        self.pieces, self.sink = pieces, None
        self.write = self.pause = self.resume = lambda *_: None

    def start(self, sink):
        self.sink = sink
        for piece in self.pieces:
            if self.sink and piece:
                sink.receive(piece)
        if self.sink:
            sink.finish("clean")

    def close(self, unread=b""):
        self.sink = None

    stop = close


class Kept:
    def __init__(self):
        self.data, self.endings = b"", []
        self.finish = self.endings.append

    def receive(self, data):
        self.data += data


async def parsed(pieces):
    early, kept = [], Kept()
    request = Outgoing("GET", "/", Headers(), None, lambda *head: early.append(head))
    try:
        answer = await RoundTrip(FakeLink(pieces), request, lambda link: None, Budget()).answer(b"")
    except (BadAnswerError, NoAnswerError):
        return None
    if answer.status != 101:
        answer.body.start(kept)
        assert len(kept.endings) == 1
    trailers = answer.trailers if kept.endings == ["clean"] else None
    return early, answer.status, answer.headers, kept.data, kept.endings, trailers


async def test_each_sample_is_read_whole():
    seen = [(await parsed([sample]))[3:5] for sample in SAMPLES]
    assert seen == [(body, ["clean"]) for body in (b"hello", b"one", b"to the end", b"")]


@settings(max_examples=400)
@given(
    st.sampled_from(SAMPLES), st.lists(st.tuples(st.integers(0, 140), st.integers(0, 2), SPLICES))
)
def test_a_damaged_answer_reads_the_same_whole_or_by_the_byte(answer, damage):
    for place, removed, added in damage[:3]:
        answer = answer[:place] + added + answer[place + removed :]
    by_the_byte = [bytes([byte]) for byte in answer]
    assert asyncio.run(parsed([answer])) == asyncio.run(parsed(by_the_byte))
