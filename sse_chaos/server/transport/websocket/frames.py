"""Single frames. wsproto writes them, parses and checks their headers, and unmasks them."""

from collections.abc import Iterator
from functools import lru_cache

from wsproto.extensions import PerMessageDeflate
from wsproto.frame_protocol import FrameDecoder, FrameProtocol, Header, Opcode, XorMaskerSimple

from sse_chaos.core.framing.websocket import BINARY, PING, unescape

CLOSING_SECONDS = 2  # how long a close frame waits for its answer

# A frame, or as much of one as has come: its opcode, which is CONTINUATION from the second part
# on, its header, its payload, its size on the wire, and whether the frame ends here.
FramePart = tuple[Opcode, Header, bytes, int, bool]

_FIN = 0x80
_CONTROL = {Opcode.CLOSE, Opcode.PING, Opcode.PONG}
_MASK_SIZE = 4
# By a header's second byte: its size, less the mask.
_HEADER_SIZES = [{126: 4, 127: 10}.get(second % 128, 2) for second in range(256)]
_LEADS = {BINARY: Opcode.BINARY, PING: Opcode.PING}
_CLIENT, _SERVER = FrameProtocol(True, []), FrameProtocol(False, [])


def framed(opcode: Opcode, payload: bytes, *, masked: bool, final: bool = True) -> bytes:
    """wsproto would refuse text that is not whole UTF-8, so its binary frame is relabelled."""
    frame = bytearray((_CLIENT if masked else _SERVER).send_data(payload))
    frame[0] = _FIN * final | opcode
    return bytes(frame)


def plain_framed(plain: bytes, *, masked: bool, first: bool = True, final: bool = True) -> bytes:
    """A message in the plain form, less its END, or a part of one, as a frame."""
    opcode = Opcode.TEXT if first else Opcode.CONTINUATION
    if first and plain[:2] in _LEADS:
        opcode, plain = _LEADS[plain[:2]], plain[2:]
    return framed(opcode, unescape(plain), masked=masked, final=final)


def frames_in(
    wire: bytearray, *, masked: bool, deflate: bool = False, whole_up_to: int = 0
) -> Iterator[FramePart | None]:
    """Reads from the start of `wire`, where the caller removes each part before it asks for the
    next. None means that more must come. Raises `ParseFailed` for a header against the protocol.

    A control frame comes whole, and so does any with up to `whole_up_to` bytes of payload. The
    payload stays compressed, since wsproto would inflate any amount at once.
    """
    while True:
        while len(wire) < 2 or len(wire) < (start := _HEADER_SIZES[wire[1]]):
            yield None
        header = _parse_header(bytes(wire[:start]), masked, deflate)
        opcode, left = header.opcode, header.payload_len
        start += _MASK_SIZE * masked
        whole = opcode in _CONTROL or left <= whole_up_to
        while len(wire) < start + (left if whole else 1):
            yield None
        mask = XorMaskerSimple(wire[start - _MASK_SIZE : start]) if masked else None
        while True:
            payload = wire[start : start + left]
            left -= (size := len(payload))
            unmasked = bytes(mask.process(payload) if mask else payload)
            yield opcode, header, unmasked, start + size, not left
            if not left:
                break
            opcode, start = Opcode.CONTINUATION, 0
            while not wire:
                yield None


@lru_cache(maxsize=1024)
def _parse_header(head: bytes, masked: bool, deflate: bool) -> Header:
    """Cached, since parsing is slow, and less their masks a stream's headers are mostly alike."""
    decoder = FrameDecoder(not masked, [PerMessageDeflate()] if deflate else [])
    decoder.receive_bytes(head + bytes(_MASK_SIZE))
    decoder.parse_header()
    assert decoder.header is not None
    return decoder.header
