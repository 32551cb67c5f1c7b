"""Single frames, for whoever speaks on a WebSocket."""

from wsproto.frame_protocol import Frame, FrameProtocol, Opcode

from sse_chaos.core.framing.websocket import BINARY, PING, unescape

CLOSING_SECONDS = 2  # how long a close frame waits for its answer

_FIN = 0x80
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


def payload_of(frame: Frame) -> bytes:
    assert not isinstance(frame.payload, str | tuple)  # only wsproto's higher layers decode it
    return bytes(frame.payload)  # before 1.3 it is a bytearray
