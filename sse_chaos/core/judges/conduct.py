"""The verdict on a client's conduct: how it retried, resumed and closed its streams."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from typing_extensions import TypedDict

from sse_chaos.core.judges.repeats import Repeat, find_repeats, idempotency_key
from sse_chaos.core.judges.visit import Heard, Visit

ConductCode = Literal[
    "early_retry",
    "retry_storm",
    "wrong_resume",
    "restart_after_done",
    "retried_refusal",
    "repeated_post",
    "left_open",
]
REQUIRED: tuple[ConductCode, ...] = (
    "early_retry",
    "retry_storm",
    "wrong_resume",
    "restart_after_done",
)

# What each code says of the client, and what it should do.
MEANINGS: dict[ConductCode, tuple[str, str]] = {
    "early_retry": ("comes back too early", "a wait as long as `Retry-After` asks for"),
    "retry_storm": ("retries with no real wait", "a wait between tries, longer each time"),
    "wrong_resume": ("resumes from the wrong event", "the id of the last whole event"),
    "restart_after_done": ("opens a finished stream again", "no request after the terminal event"),
    "retried_refusal": ("repeats a refused request", "no retry until something has changed"),
    "repeated_post": ("repeats a POST that had begun", "the same idempotency key in both"),
    "left_open": ("holds a finished stream open", "a close after the terminal event"),
}

LEFT_OPEN = 2.0  # seconds, as are the next two
EARLY = 0.05  # a timer may fire a little early, and clocks differ
_NO_REAL_WAIT = 0.1
_STORM = 4  # repeats in a row
_REFUSALS = (400, 401, 403, 404)


class ConductFinding(TypedDict):
    code: ConductCode
    required: bool
    """False for advice."""
    requests: list[str]
    """The ids of the requests that show it."""
    message: str


class _Lapse(NamedTuple):
    code: ConductCode
    visits: Sequence[Visit]
    what: str


def judge_conduct(
    visits: Sequence[Visit], now: float, asked_at: Sequence[float] | None = None
) -> list[ConductFinding]:
    """One finding for each code and request, however often it was repeated. Required ones first.

    `visits` are in the order of their start. `asked_at` has the times at which a person or a test
    acted, if all of them are known. It is empty for a client that runs alone.
    """
    lapses = [lapse for visit in visits for lapse in _left_open(visit, now)]
    sent = _ids_sent(visits)
    lapses += _resumes_from_cuts(visits, sent)
    for repeats in find_repeats(visits, asked_at):
        lapses += [*_storms(repeats), *_wrong_resumes(repeats, sent)]
        for repeat in repeats:
            lapses += _restart(repeat, alone=asked_at is not None)
            if repeat.unasked:
                lapses += _hasty(repeat)
    findings: dict[object, ConductFinding] = {}
    for code, shown, what in lapses:
        request = shown[-1].request
        message = f"{request.method} {request.path[:200]} {what}"
        first = ConductFinding(code=code, required=code in REQUIRED, requests=[], message=message)
        findings.setdefault((code, shown[-1].likeness), first)["requests"] += (v.id for v in shown)
    for finding in findings.values():
        finding["requests"] = [*dict.fromkeys(finding["requests"])]
    return sorted(findings.values(), key=lambda finding: [*MEANINGS].index(finding["code"]))


def _time(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{round(seconds, 1):g} s"


def _left_open(visit: Visit, now: float) -> Iterator[_Lapse]:
    heard = visit.heard
    if heard and heard.whole and (held := min(visit.ended, now) - heard.last_word_at) >= LEFT_OPEN:
        event = "its terminal event" if heard.last_word == "done" else "an error event"
        yield _Lapse("left_open", [visit], f"was held open for {_time(held)} after {event}")


def _hasty(repeat: Repeat) -> Iterator[_Lapse]:
    before, after = pair = repeat.before, repeat.after
    if before.refused and before.wait is not None and repeat.gap < before.wait - EARLY:
        what = f"came back {_time(repeat.gap)} after a {before.status}"
        yield _Lapse("early_retry", pair, f"{what} that asked it to wait {_time(before.wait)}")
    if before.status in _REFUSALS and before.wait is None and repeat.direct:
        yield _Lapse("retried_refusal", pair, f"was sent again unchanged after a {before.status}")
    had_begun = before.status is not None and before.status < 300 and _fell_short(before)
    if had_begun and after.request.method == "POST" and after.resumes_from is None:
        key = idempotency_key(after)
        if key is None or key != idempotency_key(before):
            how = "no idempotency key" if key is None else "a new idempotency key"
            what = f"was sent again with {how} after its answer had begun, so it may run twice"
            yield _Lapse("repeated_post", pair, what)


def _fell_short(visit: Visit) -> bool:
    """Whether its answer is known to have stopped before its end."""
    heard, meant = visit.heard, visit.meant
    if heard is None or meant is None or not heard.whole:
        return visit.ending == "broken"
    if heard.last_word is not None:
        return heard.last_word == "error"
    return visit.ending != "clean" or heard.events != meant.events


def _storms(repeats: list[Repeat]) -> Iterator[_Lapse]:
    seen: set[int] = set()
    retry: float | None = None
    hasty = []
    for repeat in repeats:
        before, heard = repeat.before, repeat.before.heard
        if heard is not None and not before.refused:
            retry = retry if heard.retry is None else heard.retry
            nothing_new = heard.whole and seen.issuperset(heard.events)
            failed = (nothing_new or not seen) and (_fell_short(before) or not heard.events)
            seen.update(heard.events)
        else:
            failed = before.refused or before.ending == "broken"
        asked = retry if before.wait is None else before.wait
        as_asked = asked is not None and repeat.gap >= asked - EARLY
        hasty.append(repeat.unasked and failed and repeat.gap < _NO_REAL_WAIT and not as_asked)
    for is_hasty, marked in groupby(zip(hasty, repeats, strict=True), lambda pair: pair[0]):
        run = [repeat for _, repeat in marked]
        if is_hasty and len(run) >= _STORM and not _backs_off(run):
            tries = [run[0].before, *(repeat.after for repeat in run)]
            longest = _time(max(repeat.gap for repeat in run))
            what = f"was tried {len(tries)} times in a row, with waits of at most {longest}"
            yield _Lapse("retry_storm", tries, what)


def _backs_off(run: list[Repeat]) -> bool:
    """Its waits start small, but are growing into real ones."""
    growing = all(later.gap > 1.4 * earlier.gap for earlier, later in pairwise(run))
    return growing and run[-1].gap > _NO_REAL_WAIT / 2


def _ids_sent(visits: Sequence[Visit]) -> dict[str, float]:
    """Each id that any stream delivered whole, with the start of the first such stream."""
    return {i: visit.started for visit in visits[::-1] if visit.heard for i in visit.heard.ids}


def _resumes_from_cuts(visits: Sequence[Visit], sent: dict[str, float]) -> Iterator[_Lapse]:
    """These need not be repeats: some protocols resume the answer to a POST with a GET."""
    cut: dict[str, Visit] = {}
    for visit in visits:
        named = visit.resumes_from
        if named in cut and sent.get(named, visit.started) >= visit.started:
            what = f"resumed from event {named!r:.100}, which was cut off before its end"
            yield _Lapse("wrong_resume", (cut[named], visit), what)
        if visit.heard and visit.heard.cut_id and visit.heard.cut_id != named:
            cut[visit.heard.cut_id] = visit


def _wrong_resumes(repeats: list[Repeat], sent: dict[str, float]) -> Iterator[_Lapse]:
    places: dict[str, int] = {}  # of each id in the answer so far
    for repeat in repeats:
        before, after = pair = repeat.before, repeat.after
        heard = before.heard or Heard()
        earlier, named = before.resumes_from, after.resumes_from
        if not heard.whole:
            return
        if earlier is None:
            places.clear()
        for event_id in heard.ids:
            places.setdefault(event_id, len(places))
        if named == earlier or named in heard.ids or not repeat.direct:
            continue  # another call may have told it where to go on
        if named is None:
            # After an event with no id, the standard has a client forget the one it had.
            keeps_id = heard.ids[-1] != "" if heard.ids else not heard.events
            if repeat.unasked and before.heard and keeps_id and heard.last_word is None:
                what = f"started over, though it had already resumed from event {earlier!r:.100}"
                yield _Lapse("wrong_resume", pair, what)
        elif sent.get(named, after.started) >= after.started:
            if _was_ahead(named, heard, before.meant):
                what = f"resumed from event {named!r:.100}, which it never got whole"
                yield _Lapse("wrong_resume", pair, what)
        elif earlier in places and places.get(named, len(places)) < places[earlier]:
            what = f"resumed from event {named!r:.100}, though it had already named"
            yield _Lapse("wrong_resume", pair, f"{what} {earlier!r:.100}, which comes later")


def _was_ahead(event_id: str, heard: Heard, meant: Heard | None) -> bool:
    """Whether the id is the stream's, and not a cursor that the client has from elsewhere."""
    if meant is not None and event_id in meant.ids:
        return True
    last = heard.ids[-1][:30] if heard.ids else ""
    return last.isdecimal() and event_id == str(int(last) + 1)


def _restart(repeat: Repeat, *, alone: bool) -> Iterator[_Lapse]:
    before, after = repeat.before, repeat.after
    heard, meant, again = before.heard, before.meant, after.heard
    if not (heard and meant and again and heard.whole and heard.last_word == "done"):
        return
    # A client may ask again for what a fault has damaged, and a 204 is how a server says "no more".
    if heard.events != meant.events[: len(heard.events)] or after.refused or not repeat.direct:
        return
    if (named := after.resumes_from) is not None and named != before.resumes_from:
        # A feed goes on after the end of one job, so only a stream with nothing new is the same.
        nothing_new = set(heard.events).issuperset(again.events)
        same = nothing_new and (bool(again.events) or after.ending == "clean")
        restarted = heard.ids[-1:] == [named] and same
    elif before.ending == "broken":
        restarted = repeat.unasked and not after.from_browser  # which may have lost the last bytes
    else:
        restarted = repeat.unasked and (alone or after.request.method == "GET")
    if restarted:
        what = f"was opened again {_time(repeat.gap)} after the stream's terminal event"
        yield _Lapse("restart_after_done", (before, after), what)
