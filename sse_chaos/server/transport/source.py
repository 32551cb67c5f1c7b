"""Where a response's bytes come from: an upstream or a fixture, decoded if need be."""

import asyncio
import zlib
from collections.abc import AsyncGenerator
from contextlib import aclosing

from sse_chaos.core.stream.inbox import SLICE
from sse_chaos.core.values import Ending

Chunks = AsyncGenerator[bytes]

DECODABLE = ("gzip", "x-gzip", "deflate", "identity")


class BrokenSourceError(Exception):
    """Raised by a source after its last byte, if it did not end cleanly."""

    def __init__(self, cause: str, how: Ending = "abort") -> None:
        super().__init__(cause)
        self.how = how


def _window_bits(first_byte: int) -> int:
    """Servers that say `deflate` send it with zlib's wrapper or without."""
    wrapped = first_byte == 0x1F or first_byte & 0x8F == 0x08
    return zlib.MAX_WBITS | 32 if wrapped else -zlib.MAX_WBITS


async def inflated(chunks: Chunks, encoding: str) -> Chunks:
    """Inflates a slice at a time, so that a small input cannot fill the memory."""
    inflater = None
    async with aclosing(chunks):
        async for data in chunks:
            full = False
            while data or full:
                if inflater is None or inflater.eof:
                    if not data:
                        break
                    bits = _window_bits(data[0]) if encoding == "deflate" else zlib.MAX_WBITS | 16
                    inflater = zlib.decompressobj(bits)
                before = inflater.copy()
                try:
                    plain = inflater.decompress(data, SLICE)
                except zlib.error as error:
                    if good := _before_the_damage(before, data):
                        yield good
                    raise BrokenSourceError(f"bad {encoding} data: {error}") from None
                data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
                full = len(plain) == SLICE
                if plain:
                    yield plain
                if data or full:
                    await asyncio.sleep(0)


def _before_the_damage(inflater: "zlib._Decompress", data: bytes) -> bytes:
    """zlib drops a call's output when the call fails, so go again a byte at a time."""
    good = bytearray()
    try:
        for place in range(len(data)):
            good += inflater.decompress(data[place : place + 1])
    except zlib.error:
        pass
    return bytes(good)
