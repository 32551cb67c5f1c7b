"""What happened on both sides of a server in one run, as lines in the order of time."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from sse_chaos.core.judges.carried import Passage, framing_in, items_of, marks_in
from sse_chaos.printable import printable
from sse_chaos.search.observations import Relayed
from sse_chaos.server.capture.redaction import Redaction

_TOGETHER = 0.3  # seconds between words that share a line
_SHOWN, _MOST_LINES = 100, 24
_ENDS = {
    "provider": {
        "clean": "ends its body",
        "broken": "breaks the connection",
        "left": "sees the server hang up",
    },
    "client": {
        "clean": "gets the end of the body",
        "broken": "gets a broken connection",
        "left": "leaves",
        "open": "is still waiting",
    },
}


class _Happening(NamedTuple):
    at: float
    who: str
    what: str


def _moments(passage: Passage, side: str, who: str) -> Iterator[_Happening]:
    """Of the events without a marked word, only those at the end are shown."""
    verb = "sends" if side == "provider" else "gets"
    yield _Happening(passage.began, who, "gets a request" if side == "provider" else "calls")
    if passage.status is not None and not passage.accepted:
        hints = (passage.headers.get(name) and name for name in ("retry-after", "location"))
        head = "".join(f", {name}: {passage.headers[name]}" for name in hints if name)
        yield _Happening(
            min(passage.answered, passage.ended), who, f"{verb} {passage.status}{head}"
        )
    items = items_of(passage, framing_in(passage))
    runs: list[tuple[float, list[str]]] = []
    latest, rest = -inf, 0
    for n, item in enumerate(items):
        if marks := marks_in(item.data):
            if item.at - latest > _TOGETHER:
                runs.append((item.at, []))
            runs[-1][1].extend(marks)
            latest, rest = item.at, n + 1
    for at, marks in runs:
        yield _Happening(at, who, f"{verb} {' '.join(marks)}")
    for item in items[rest:][-2:]:
        if side == "client" or item is items[-1] or "error" in item.data:
            yield _Happening(item.at, who, f"{verb} {item.shown}")
    if passage.ended < inf and (passage.accepted or passage.ending != "clean"):
        yield _Happening(passage.ended, who, _ENDS[side][passage.ending])


def both_sides(seen: Relayed, redaction: Redaction) -> list[str]:
    moments: list[_Happening] = []
    for side, passages in (("provider", seen.requests), ("client", seen.calls)):
        for n, passage in enumerate(passages, start=1):
            moments += _moments(passage, side, side + f" {n}" * (len(passages) > 1))
    if seen.crossing is not None and seen.calls[0].ending == "left":
        then = seen.crossing.went_on
        kept = any(request.began < then < request.ended for request in seen.requests)
        moments += [_Happening(then, "provider", "still has the request open")] * kept
    lines = []
    for at, who, what in sorted(moments, key=lambda moment: moment.at):
        text = printable(redaction.text(what))
        shown = text if len(text) <= _SHOWN else f"{text[: _SHOWN // 4]}…{text[-3 * _SHOWN // 4 :]}"
        lines.append(f"{at - seen.calls[0].began:5.2f} s  {who:<11}{shown}")
    if (hidden := len(lines) - _MOST_LINES) > 1:
        lines[_MOST_LINES // 2 : -_MOST_LINES // 2] = [f"[{hidden:,} lines left out]"]
    return lines
