"""Finds the requests that repeat an earlier one, and which of those nobody can have asked for.

On the wire, a person who presses Retry looks like a client that retries, and a test presses faster
than any person. So a repeat is `unasked` only on evidence.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from math import isclose

from sse_chaos.core.judges.visit import Visit, is_call, loads_page

# All in seconds.
_PERSON = 0.4  # nobody reads an error and asks again sooner
_TEST_CLICK = 0.012  # no test sees a page change and clicks sooner
_SLOW_CLICK = 0.25  # a test's clicks, which can be as even as a timer, are quicker than this
_CLOSE_SEEN = 0.1  # the proxy may see a client's close so long after its next request
_EVENT_SOURCE_WAITS = (3.0, 5.0)  # browsers' own, with no `retry:`
_TIMER_LATE = 0.15

_IN_RHYTHM = 3  # repeats whose waits are equal, or double each time
_TOO_MANY = 9  # repeats in a row, more than anyone would click
_SDK_ATTEMPT = re.compile(r"attempt=(\d{1,9})")
_IDEMPOTENCY_KEY = re.compile(r"idempoten|repeatability-request-id")


@dataclass
class Repeat:
    """A request, and the same one just before it."""

    before: Visit
    after: Visit
    between: Sequence[Visit]  # the other requests since `before` was over
    unasked: bool = False

    @property
    def gap(self) -> float:
        """How long the client waited."""
        heard = self.before.heard
        since = self.before.over if self.before.refused else self.before.finished
        if heard and self.before.ending in ("open", "left"):
            since = min(since, heard.last_word_at)
        return max(self.after.started - since, 0)

    @property
    def direct(self) -> bool:
        """True if it made no other call first, which might have changed the answer."""
        return not any(is_call(visit.request) for visit in self.between)


def idempotency_key(visit: Visit) -> str | None:
    headers = visit.request.headers
    return next((headers[name] for name in headers if _IDEMPOTENCY_KEY.search(name)), None)


def find_repeats(
    visits: Sequence[Visit], asked_at: Sequence[float] | None
) -> Iterator[list[Repeat]]:
    """Each request's repeats in order, unless some ran in parallel: those may be other clients'."""
    starts = [visit.started for visit in visits]
    alike: dict[tuple[int, Hashable], list[Visit]] = defaultdict(list)
    pages = 0
    for visit in visits:
        pages += loads_page(visit.request)  # a new page knows nothing of the last one's requests
        if is_call(visit.request):
            alike[pages, visit.likeness].append(visit)
    for same in alike.values():
        if len(same) < 2 or any(_in_parallel(*pair) for pair in pairwise(same)):
            continue
        repeats = []
        for before, after in pairwise(same):
            others = visits[bisect_left(starts, before.over) : bisect_left(starts, after.started)]
            repeats.append(Repeat(before, after, others))
        _mark_unasked(repeats, asked_at)
        yield repeats


def _in_parallel(before: Visit, after: Visit) -> bool:
    leeway = _CLOSE_SEEN if before.ending == "left" else 0
    return after.begun + leeway < before.over


def _mark_unasked(repeats: list[Repeat], asked_at: Sequence[float] | None) -> None:
    if asked_at is not None:
        for repeat in repeats:
            asked = (repeat.before.started < at <= repeat.after.started for at in asked_at)
            repeat.unasked = _says_so(repeat) or not any(asked)
        return
    for repeat in repeats:
        repeat.unasked = _says_so(repeat) or (_too_soon(repeat) and not _was_prompted(repeat))
    for place in range(len(repeats) - _IN_RHYTHM + 1):
        if _in_rhythm(run := repeats[place : place + _IN_RHYTHM]):
            for repeat in run:
                repeat.unasked = True
    for quick, same in groupby(repeats, lambda r: r.gap < _PERSON and not _was_prompted(r)):
        if quick and len(run := list(same)) >= _TOO_MANY:
            for repeat in run:
                repeat.unasked = True


def _retry_count(visit: Visit) -> int | None:
    """What a generated SDK says of its own retries."""
    headers = visit.request.headers
    if (count := headers.get("x-stainless-retry-count", "")[:9]).isdecimal():
        return int(count)
    attempt = _SDK_ATTEMPT.search(headers.get("amz-sdk-request", ""))
    return int(attempt[1]) - 1 if attempt else None


def _says_so(repeat: Repeat) -> bool:
    return bool(_retry_count(repeat.after)) or _by_event_source(repeat)


def _by_event_source(repeat: Repeat) -> bool:
    """Whether it came just when an `EventSource` that nobody closed would reconnect."""
    before, request = repeat.before, repeat.after.request
    if before.heard is None or before.ending == "left" or request.method != "GET":
        return False
    waits = _EVENT_SOURCE_WAITS if before.heard.retry is None else (before.heard.retry,)
    on_time = any(-0.02 <= repeat.gap - wait <= _TIMER_LATE for wait in waits)
    return on_time and request.headers.get("accept") == "text/event-stream"


def _was_prompted(repeat: Repeat) -> bool:
    """A test may have asked. A backend also calls again when its page does, after a click."""
    if repeat.after.acted_at >= repeat.before.over:
        return True
    return not repeat.after.from_browser and any(visit.from_browser for visit in repeat.between)


def _too_soon(repeat: Repeat) -> bool:
    if repeat.after.from_browser:  # which by itself sends again a request that got no answer
        return repeat.before.status is not None and repeat.gap < _TEST_CLICK
    return repeat.gap < _PERSON and _retry_count(repeat.after) is None


def _in_rhythm(run: list[Repeat]) -> bool:
    by_its_user = run[0].after.from_browser or _retry_count(run[0].after) == 0
    if (by_its_user and run[-1].gap < _SLOW_CLICK) or any(map(_was_prompted, run)):
        return False
    return any(
        all(isclose(b.gap, factor * a.gap, rel_tol=0.1, abs_tol=0.02) for a, b in pairwise(run))
        for factor in (1, 2)
    )
