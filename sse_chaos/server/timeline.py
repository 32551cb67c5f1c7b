"""A stream's story, put together from its tape: when each record came, and how it went out."""

from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import Any

from sse_chaos.core.framing import FRAMERS
from sse_chaos.server.exchange import Exchange


def timeline(exchange: Exchange) -> list[dict[str, Any]]:
    """An item for each upstream record and each injected run, with its delivered `pieces`."""
    if exchange.framing is None:
        return []
    tape = exchange.tape
    framer = FRAMERS[exchange.framing]()
    records = framer.feed(bytes(tape.upstream)) + framer.finish()
    starts = [0, *accumulate(len(record.lead) + len(record.raw) for record in records)]
    arrivals = tape.arrivals()
    ends = [arrival.end for arrival in arrivals]
    items: list[dict[str, Any]] = []
    events = 0
    for record, start, end in zip(records, starts, starts[1:], strict=False):
        items.append(
            {
                "role": record.role.name.lower(),
                "chunkIndex": None if record.name is None else events,
                "eventType": record.name,
                "offset": start,
                "length": end - start,
                "arrivedMs": round(arrivals[bisect_left(ends, end)].ms, 1),
                "pieces": [],
            }
        )
        events += record.name is not None
    offset = 0
    for run in tape.runs():
        piece = {"ms": round(run.ms, 1), "chunk": run.chunk, "offset": offset, "length": run.length}
        if isinstance(run.origin, str):
            items.append({"role": "injected", "rule": run.origin, "pieces": [piece]})
        elif run.origin < starts[-1]:
            place = bisect_right(starts, run.origin) - 1
            if not run.verbatim:
                items[place]["pieces"].append(piece)
            while run.verbatim and place < len(records) and starts[place] < run.origin + run.length:
                start = max(starts[place], run.origin)
                end = min(starts[place + 1], run.origin + run.length)
                share = {"offset": offset + start - run.origin, "length": end - start}
                items[place]["pieces"].append(piece | share)
                place += 1
        offset += run.length
    return items
