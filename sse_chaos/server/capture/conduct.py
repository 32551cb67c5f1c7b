"""Puts what was kept of some requests before the judge of conduct."""

import time
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from math import inf

from sse_chaos.core.judges.conduct import LEFT_OPEN, ConductFinding, judge_conduct
from sse_chaos.core.judges.visit import Heard, Visit
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.pacing import run_paced

_FED_BYTES = 2048


async def conduct_of(
    exchanges: Iterable[Exchange],
    asked_at: Sequence[float] | None = None,
    usual: Container[Exchange] = (),
) -> list[ConductFinding]:
    """Call it before their scope is reset. `asked_at` is the judge's, on the monotonic clock.

    The `usual` ones are those that the test makes with no fault too.
    """
    now = time.monotonic()
    pairs = [(exchange, _visit(exchange)) for exchange in exchanges]
    times = Counter(visit.likeness for _, visit in pairs)
    resumed = any(visit.resumes_from for _, visit in pairs)
    for exchange, visit in pairs:
        if exchange in usual:
            visit.acted_at = visit.started
        lasted = min(visit.ended, now) - visit.started
        if resumed or times[visit.likeness] > 1 or lasted >= LEFT_OPEN:
            await run_paced(_read(exchange, visit))
    return judge_conduct([visit for _, visit in pairs], now, asked_at)


def _visit(exchange: Exchange) -> Visit:
    return Visit(
        exchange.id,
        replace(exchange.request, headers=exchange.headers),
        (exchange.head_mark, exchange.body_mark),
        exchange.begun,
        exchange.started,
        status=None if exchange.answered == inf else exchange.status,
        answered=exchange.answered,
        ended=exchange.ended,
        finished=exchange.ended if exchange.finished == inf else exchange.finished,
        ending=exchange.fate,
        wait=exchange.asked_wait,
        acted_at=exchange.profile_set,
    )


def _read(exchange: Exchange, visit: Visit) -> Iterator[None]:
    # A socket rightly stays open after an answer's end, and is rightly opened again after it.
    if (framing := exchange.framing) is None or exchange.request.direction is not None:
        return
    capture = exchange.capture
    upstream = bytes(capture.upstream)
    is_untouched = upstream == capture.delivered
    visit.heard = heard = Heard(whole=not capture.delivered_cut)
    if heard.whole:
        pieces = (piece for write in exchange.writes() for piece in _in_pieces(*write))
        yield from heard.read(framing, pieces)
        heard.whole &= not capture.delivered_cut  # it may have been wiped meanwhile
    visit.meant = heard if is_untouched else Heard()
    if heard.whole and visit.meant is not heard:
        yield from visit.meant.read(framing, _in_pieces(0, upstream))


def _in_pieces(at: float, data: bytes) -> Iterator[tuple[float, bytes]]:
    return ((at, data[start : start + _FED_BYTES]) for start in range(0, len(data), _FED_BYTES))
