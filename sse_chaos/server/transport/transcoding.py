"""Decodes a compressed stream, so that its events can be told apart."""

import asyncio
import zlib
from collections import deque
from contextlib import suppress

from sse_chaos.core.stream.inbox import SLICE
from sse_chaos.core.values import Ending
from sse_chaos.server.transport.source import Discard, Sink, Source

DECODABLE = ("gzip", "x-gzip", "deflate", "identity")


class Inflated:
    """A source's bytes, inflated a slice at a time so that a small input cannot fill the memory."""

    def __init__(self, source: Source, encoding: str) -> None:
        self._source = source
        self._encoding = encoding
        self._sink: Sink = Discard()
        self._inflater = zlib.decompressobj()
        self._between_members = True
        self._input: deque[bytes] = deque()  # b"" stands for output that zlib may still hold
        self._ending: Ending | None = None
        self._paused = False
        self._next_turn: asyncio.Handle | None = None

    def start(self, sink: Sink) -> None:
        self._sink = sink
        self._source.start(self)

    def pause(self) -> None:
        self._paused = True
        self._source.pause()

    def resume(self) -> None:
        self._paused = False
        self._go_on_soon()

    def close(self) -> None:
        self._source.close()
        self._sink = Discard()
        self._input.clear()

    def receive(self, data: bytes) -> None:
        self._input.append(data)
        if self._next_turn is None:
            self._take_turn()

    def finish(self, how: Ending) -> None:
        self._ending = how
        self._go_on_soon()

    def _go_on_soon(self) -> None:
        if self._next_turn is None:
            self._next_turn = asyncio.get_running_loop().call_soon(self._take_turn)

    def _take_turn(self) -> None:
        self._next_turn = None
        if self._input and not self._paused and (plain := self._inflate(self._input.popleft())):
            self._sink.receive(plain)
        if self._paused:
            return
        if self._input:
            self._source.pause()
            self._go_on_soon()
        elif self._ending is None:
            self._source.resume()
        else:
            sink, self._sink = self._sink, Discard()
            sink.finish(self._ending)

    def _inflate(self, data: bytes) -> bytes:
        if self._between_members:
            self._inflater = zlib.decompressobj(self._window_bits(data[0]))
        inflater, before = self._inflater, self._inflater.copy()
        try:
            plain = inflater.decompress(data, SLICE)
        except zlib.error:
            self._source.close()
            self._input.clear()
            self._ending = "abort"
            # zlib drops a call's output when the call fails, so go again a byte at a time.
            good = bytearray()
            with suppress(zlib.error):
                for place in range(len(data)):
                    good += before.decompress(data[place : place + 1])
            return bytes(good)
        self._between_members = inflater.eof
        rest = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        if rest or (len(plain) == SLICE and not inflater.eof):
            self._input.appendleft(rest)
        return plain

    def _window_bits(self, first_byte: int) -> int:
        """Servers that say `deflate` send it with zlib's wrapper or without."""
        if self._encoding != "deflate":
            return zlib.MAX_WBITS | 16
        wrapped = first_byte == 0x1F or first_byte & 0x8F == 0x08
        return zlib.MAX_WBITS | 32 if wrapped else -zlib.MAX_WBITS
