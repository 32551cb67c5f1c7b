"""Runs a whole stream through a profile's rules on a clock that jumps, so that nothing waits."""

from collections.abc import Iterable, Iterator
from math import inf

from sse_chaos.core.stream.actions import Action, End
from sse_chaos.core.stream.stream import Stream


def play(stream: Stream, chunks: Iterable[bytes]) -> Iterator[tuple[float, Action]]:
    """Each action with its time, when all of the input arrives at time 0 and then ends cleanly.

    A stall that only a release would end is released at once.
    """
    now = 0.0
    pending = iter(chunks)
    while True:
        for action in stream.advance(now):
            yield now, action
            if isinstance(action, End):
                return
        if stream.awaits_release:
            stream.release()
        elif stream.upstream_end is None and not stream.queued:
            chunk = next(pending, None)
            if chunk is None:
                stream.finish("clean")
            else:
                stream.receive(chunk, 0.0)
        else:
            assert stream.wake_at < inf
            now = max(now, stream.wake_at)
