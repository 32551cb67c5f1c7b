"""Both sides of a stream with their secrets masked, for evidence that shows the bytes.

Each byte of a secret becomes `*`, so a timeline's offsets still hold.
"""

import re
from collections.abc import Iterator
from itertools import takewhile
from operator import eq

from sse_chaos.core.framing.aws_eventstream import frame_size
from sse_chaos.core.framing.websocket import END
from sse_chaos.server.capture.capture import Capture
from sse_chaos.server.capture.masked_frames import secrets_in_frames
from sse_chaos.server.capture.redaction import Redaction, Secret
from sse_chaos.server.capture.timeline import as_of_now
from sse_chaos.server.pacing import paced

_PIECE = 16 << 10
_BETWEEN_RECORDS = re.compile(rb"\n\r?\n|\}\r?\n|%b|\Z" % END)


class MaskedSides:
    """Of the capture as it is when this is made, however it grows during `read`."""

    def __init__(self, capture: Capture, redaction: Redaction) -> None:
        self._redaction = redaction
        self._upstream, self._delivered = bytes(capture.upstream), bytes(capture.delivered)
        self._segments = as_of_now(capture.segments())

    async def read(self) -> dict[str, bytearray]:
        upstream, delivered = bytearray(self._upstream), bytearray(self._delivered)
        await self._mask(upstream, self._upstream)
        if upstream != self._upstream:
            await self._carry_over(upstream, delivered)
        await self._mask(delivered, self._delivered)
        return {"upstream": upstream, "delivered": delivered}

    async def _mask(self, shown: bytearray, data: bytes) -> None:
        async for offset, secrets in paced(self._secrets(data)):
            for start, end, _ in secrets:
                shown[offset + start : offset + end] = b"*" * (end - start)

    def _secrets(self, data: bytes) -> Iterator[tuple[int, list[Secret]]]:
        """For each piece of whole records, its offset and its secrets."""
        if frame_size(data):
            yield from secrets_in_frames(data, self._redaction)
            return
        start = 0
        while start < len(data) and (gap := _BETWEEN_RECORDS.search(data, start + _PIECE)):
            text = data[start : gap.end()].decode("latin-1")
            yield start, self._redaction.find(text, cut=not gap[0])
            start = gap.end()

    async def _carry_over(self, upstream: bytearray, delivered: bytearray) -> None:
        """A fault may send too little of a secret to know it by, so its origin has to tell."""
        offset = 0
        async for segment in paced(self._segments):
            if isinstance(origin := segment.origin, int):
                came = self._upstream[origin : origin + segment.length]
                if not upstream.startswith(came, origin):
                    went = self._delivered[offset : offset + len(came)]
                    same = sum(takewhile(bool, map(eq, came, went)))
                    delivered[offset : offset + same] = upstream[origin : origin + same]
            offset += segment.length
