"""Cutting frames out of a sender's bytes, as another library writes them."""

import pytest
from websockets.frames import Frame, Opcode
from wsproto.frame_protocol import ParseFailed

from sse_chaos.server.transport.websocket.frames import frames_in


def parts_of(data, read_size, **keys):
    wire, parts = bytearray(), []
    reader = frames_in(wire, **keys)
    for start in range(0, len(data), read_size):
        wire += data[start : start + read_size]
        while part := next(reader):
            opcode, _, payload, size, ends_frame = part
            del wire[:size]
            parts.append((opcode, payload, ends_frame))
    assert not wire
    return parts


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("read_size", [1, 7, 1 << 20])
@pytest.mark.parametrize("length", [0, 1, 125, 126, 65535, 65536])
def test_a_frame_is_the_same_wherever_the_reads_end(length, read_size, masked):
    payload = (bytes(range(251)) * 300)[:length]
    frames = [Frame(Opcode.BINARY, payload), Frame(Opcode.PING, b"still there?")]
    data = b"".join(frame.serialize(mask=masked) for frame in frames)
    *parts, ping = parts_of(data, read_size, masked=masked)
    opcodes, payloads, ends = zip(*parts, strict=True)
    assert b"".join(payloads) == payload
    assert opcodes == (Opcode.BINARY, *[Opcode.CONT] * (len(parts) - 1))
    assert ends == (*[False] * (len(parts) - 1), True)
    assert ping == (Opcode.PING, b"still there?", True)


def test_a_short_frame_can_be_waited_for():
    parts = parts_of(b"\x81\x062probe", 1, masked=False, whole_up_to=6)
    assert parts == [(Opcode.TEXT, b"2probe", True)]


@pytest.mark.parametrize("other", [{"deflate": False}, {"masked": True}])
def test_a_header_that_one_socket_allows_is_still_refused_on_another(other):
    compressed, keys = b"\xc1\x01\x00", {"masked": False, "deflate": True}
    assert parts_of(compressed, 3, **keys) == [(Opcode.TEXT, b"\x00", True)]
    with pytest.raises(ParseFailed):
        parts_of(compressed, 3, **keys | other)


@pytest.mark.parametrize("frame", [b"\xc9\x00", b"\x40\x00"], ids=["ping", "later fragment"])
def test_only_the_start_of_a_message_may_be_marked_as_compressed(frame):
    with pytest.raises(ParseFailed):
        parts_of(frame, 2, masked=False, deflate=True)
