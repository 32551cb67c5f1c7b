"""How the upstream's bytes wait in a stream: raw, in slices that are framed one at a time.

Parsed records take many times the memory of their bytes, so nothing is framed before its turn.
"""

from collections.abc import Iterator

SLICE = 32 << 10  # the most that is framed at once
SLICE_COST = 128  # about what Python spends on a waiting slice, however few bytes it holds


def slices(data: bytes) -> Iterator[bytes]:
    """Any cut would be right, but one after a blank line leaves no record to be put together."""
    start = 0
    while len(data) - start > SLICE:
        end = start + SLICE
        blank = data.rfind(b"\n\n", end - SLICE // 8, end)
        end = end if blank < 0 else blank + 2
        yield data[start:end]
        start = end
    if start < len(data):
        yield data[start:]
