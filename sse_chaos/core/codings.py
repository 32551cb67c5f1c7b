"""The content codings gzip, deflate, br and zstd: how to read each, and how to continue one.

All four are sequences of blocks, and each has a block that stores bytes as they are. So wherever a
compressor has flushed, the proxy can carry on its stream with stored blocks, and the client's
decoder notices no change of writer. The libraries for br and zstd are imported on first use.
"""

import sys
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar

_SLICE = 32 << 10  # about the most that one call decodes
_MOST_TRIED = 4 << 20  # the output of one input, past which brotli's second decoder gives up


class DecodingError(Exception):
    """The bytes are not valid in their coding. `good` was decoded before the damage."""

    def __init__(self, good: bytes = b"") -> None:
        super().__init__("the body is not valid in its Content-Encoding")
        self.good = good


class Member(ABC):
    """One compressed unit from its header to its trailer, such as a gzip member or a zstd frame."""

    header: bytes  # starts a member of the proxy's own, in the same form as this one
    repeats: ClassVar[bool] = False  # another member may follow this one
    largest_block: ClassVar[int] = 0xFFFF
    window: ClassVar[int] = 32 << 10  # the most of its output that one decoder remembers
    decoders: ClassVar[int] = 1

    def __init__(self) -> None:
        self.has_more = False  # `decode(b"")` must be called before any further input
        self.ended = False
        self.unused = b""  # the input that followed its end

    @abstractmethod
    def decode(self, data: bytes) -> bytes:
        """Returns about a slice at most, so that a small input cannot fill the memory."""

    @abstractmethod
    def is_between_blocks(self, data: bytes) -> bool:
        """True if a stored block may follow. Give it each input once, after that is decoded."""

    @abstractmethod
    def note_sent(self, plain: bytes) -> None:
        """Adds to the checksum what the client has got, from either writer."""

    @abstractmethod
    def block_head(self, size: int) -> bytes:
        """What precedes so many stored bytes."""

    @abstractmethod
    def trailer(self) -> bytes:
        """Ends the member after a block."""

    def stored(self, plain: bytes) -> bytes:
        self.note_sent(plain)
        step = self.largest_block
        blocks = (plain[start : start + step] for start in range(0, len(plain), step))
        return b"".join(self.block_head(len(block)) + block for block in blocks)


class _Deflate(Member):
    """Servers that say `deflate` send it with zlib's wrapper, with gzip's, or with none."""

    header = b"\x78\x01"

    def __init__(self) -> None:
        super().__init__()
        self._inflater = zlib.decompressobj()
        self._bits = 0  # zlib's name for the wrapper, once the first byte has shown it
        self._crc, self._adler, self._size = 0, 1, 0

    def _window_bits(self, first_byte: int) -> int:
        return 31 if first_byte == 0x1F else 15 if first_byte & 0x8F == 0x08 else -15

    def decode(self, data: bytes) -> bytes:
        if not self._bits:
            self._bits = self._window_bits(data[0])
            self._inflater = zlib.decompressobj(self._bits)
            self.header = {31: _Gzip.header, 15: self.header, -15: self.block_head(0)}[self._bits]
        inflater, before = self._inflater, self._inflater.copy()
        data = data or inflater.unconsumed_tail
        try:
            plain = inflater.decompress(data, _SLICE)
        except zlib.error:
            # zlib drops a call's output when the call fails, so go again a byte at a time.
            good = bytearray()
            with suppress(zlib.error):
                for place in range(len(data)):
                    good += before.decompress(data[place : place + 1])
            raise DecodingError(bytes(good)) from None
        self.ended, self.unused = inflater.eof, inflater.unused_data
        self.has_more = len(plain) == _SLICE and not self.ended
        return plain

    def is_between_blocks(self, data: bytes) -> bool:
        trial = b"a stored block"
        try:
            return self._inflater.copy().decompress(self.block_head(len(trial)) + trial) == trial
        except zlib.error:
            return False

    def note_sent(self, plain: bytes) -> None:
        self._crc, self._adler = zlib.crc32(plain, self._crc), zlib.adler32(plain, self._adler)
        self._size += len(plain)

    def block_head(self, size: int) -> bytes:
        return b"\0" + _little(size, 2) + _little(size ^ 0xFFFF, 2)

    def trailer(self) -> bytes:
        checks = {
            31: _little(self._crc, 4) + _little(self._size & 0xFFFFFFFF, 4),
            15: self._adler.to_bytes(4),
        }
        return b"\x01\x00\x00\xff\xff" + checks.get(self._bits, b"")


class _Gzip(_Deflate):
    header = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
    repeats = True

    def _window_bits(self, first_byte: int) -> int:
        return 31


class _Brotli(Member):
    header = b"\x0c"  # a window of 64 KiB, and an empty block that fills the byte
    window, decoders = 16 << 20, 2
    # 256 bytes of metadata. Between blocks a decoder skips them; elsewhere they are output or harm.
    _TRIAL = b"\xd6\x3f" + bytes(range(255, -1, -1))

    def __init__(self) -> None:
        import brotli  # type: ignore[import-untyped]

        super().__init__()
        self._error = brotli.error
        self._decoder = brotli.Decompressor()
        # A decoder cannot be copied, so trials go to a second one, which a failed trial spoils.
        self._twin = brotli.Decompressor()

    def decode(self, data: bytes) -> bytes:
        try:
            plain: bytes = self._decoder.process(data, output_buffer_limit=_SLICE)
        except self._error:
            raise DecodingError from None
        self.ended = self._decoder.is_finished()
        more = len(plain) >= _SLICE or not self._decoder.can_accept_more_data()
        self.has_more = more and not self.ended
        return plain

    def is_between_blocks(self, data: bytes) -> bool:
        twin, self._twin = self._twin, None
        if twin is None:
            return False
        with suppress(self._error):
            output, room = twin.process(data, output_buffer_limit=_SLICE), _MOST_TRIED
            while output and (room := room - len(output)) > 0:
                output = twin.process(b"", output_buffer_limit=_SLICE)
            if not (output or twin.process(self._TRIAL, output_buffer_limit=_SLICE)):
                self._twin = None if twin.is_finished() else twin
        return self._twin is not None

    def note_sent(self, plain: bytes) -> None:
        """Brotli has no checksum."""

    def block_head(self, size: int) -> bytes:
        return _little((size - 1) << 3 | 1 << 19, 3)

    def trailer(self) -> bytes:
        return b"\x03"


class _Zstd(Member):
    header = b"\x28\xb5\x2f\xfd\x00\x38"  # no size or checksum, and a window of 128 KiB
    repeats = True
    largest_block = 1024  # the smallest window that a frame may have
    window = 8 << 20  # the largest that HTTP allows (RFC 9659)

    def __init__(self) -> None:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        super().__init__()
        self._error = zstd.ZstdError
        self._decoder = zstd.ZstdDecompressor(
            options={zstd.DecompressionParameter.window_log_max: self.window.bit_length() - 1}
        )
        # The library offers its checksum only as the last bytes of a frame that it makes.
        option = zstd.CompressionParameter
        self._summer = zstd.ZstdCompressor(
            options={option.checksum_flag: 1, option.compression_level: -7, option.window_log: 10}
        )
        self._start = b""  # the magic number and the frame's descriptor
        self._head = b""  # as much of a block's head as has come
        self._skip: int | None = None  # bytes before the next head; None until the descriptor
        self._open = True  # further blocks may be added

    def decode(self, data: bytes) -> bytes:
        self._start += data[: 5 - len(self._start)]
        try:
            plain = self._decoder.decompress(data, _SLICE)
        except self._error:
            raise DecodingError from None
        self.ended = self._decoder.eof
        self.unused = self._decoder.unused_data
        self.has_more = not (self.ended or self._decoder.needs_input)
        return plain

    def is_between_blocks(self, data: bytes) -> bool:
        """Follows the heads of the frame and its blocks, as RFC 8878 lays them out."""
        if len(self._start) < 5:
            self._head += data
            return False
        if self._skip is None:
            data, self._head = self._head + data, b""
            # A frame that declares its size, or names a dictionary, cannot be continued.
            self._open = self._start[:4] == self.header[:4] and not self._start[4] & 0xE3
            self._skip = len(self.header)
        data = self._head + data
        place = self._skip
        while self._open and place + 3 <= len(data):
            head = int.from_bytes(data[place : place + 3], "little")
            repeated_byte = head & 6 == 2
            place += 3 + (1 if repeated_byte else head >> 3)
            self._open = not head & 1
        self._head, self._skip = data[place : place + 3], max(place - len(data), 0)
        return self._open and place == len(data)

    def note_sent(self, plain: bytes) -> None:
        if self._has_checksum:
            self._summer.compress(plain)

    def block_head(self, size: int) -> bytes:
        return _little(size << 3, 3)

    def trailer(self) -> bytes:
        return b"\x01\x00\x00" + (self._summer.flush()[-4:] if self._has_checksum else b"")

    @property
    def _has_checksum(self) -> bool:
        return bool(self._start[4] & 4) if len(self._start) == 5 else False


CODINGS: dict[str, Callable[[], Member]] = {
    "gzip": _Gzip,
    "x-gzip": _Gzip,
    "deflate": _Deflate,
    "br": _Brotli,
    "zstd": _Zstd,
}


def _little(number: int, size: int) -> bytes:
    return number.to_bytes(size, "little")


class BodyDecoder:
    """Decodes the first `limit` bytes of a body into `plain`, as the body arrives."""

    def __init__(self, content_encoding: str, limit: int) -> None:
        self.plain = bytearray()
        self._coding = content_encoding.strip().lower() or "identity"
        self._limit = limit
        self._member: Member | None = None

    def feed(self, data: bytes) -> None:
        """Raises DecodingError, after which it must not be fed again."""
        if self._coding == "identity":
            self.plain += data[: self._limit - len(self.plain)]
            return
        if self._coding not in CODINGS:
            raise DecodingError
        # Small pieces keep the cost linear in a body of many members.
        for start in range(0, len(data), 4096):
            piece, more = data[start : start + 4096], False
            while (piece or more) and len(self.plain) < self._limit:
                member = self._member or CODINGS[self._coding]()
                self.plain += member.decode(piece)[: self._limit - len(self.plain)]
                piece, more = member.unused, member.has_more
                self._member = None if member.ended else member


def decode(data: bytes, content_encoding: str, limit: int) -> bytes:
    """The first `limit` bytes of a body, or of as much of it as `data` is. Raises DecodingError."""
    decoder = BodyDecoder(content_encoding, limit)
    decoder.feed(data)
    return bytes(decoder.plain)
