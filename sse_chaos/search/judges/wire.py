"""Reads from a run what its faults did, which its page is judged against."""

from math import inf
from typing import Any

from sse_chaos.core.dialects.detection import Recogniser
from sse_chaos.core.judges.page.seen import TICK, CleanRun, Wire
from sse_chaos.search.cases.rules import RulesCase
from sse_chaos.search.cases.sent import events_in, text_of
from sse_chaos.search.observations import Trial, is_browsers
from sse_chaos.server.capture.exchange import Exchange

_HARMLESS = ("split", "coalesce", "reframe", "compress")
_LONGEST_PAUSE_MS = 2000  # after a longer one, a page may rightly give up


def clean_run(trial: Trial) -> CleanRun:
    return CleanRun(trial.pages, text_of([request.exchange for request in trial.streams]))


def wire_of(case: RulesCase, trial: Trial, clean: Trial) -> Wire | None:
    """None until a fault has struck."""
    faults = [(exchange, entry) for exchange, entry in trial.faults if exchange]
    if not faults:
        return None
    moments = [e.started + entry["timestamp"] / 1000 - e.started_at for e, entry in faults]
    struck = [*dict.fromkeys(exchange for exchange, _ in faults)]
    paths = {exchange.request.path for exchange in struck}
    usual = {request.exchange.request.path for request in clean.requests} - paths
    until = _watched_until(trial)
    every = [request.exchange for request in trial.requests if request.exchange.started < until]
    caused = [e for e in every if e.started > moments[0] and e.request.path not in usual]
    fired = {name for name, _ in trial.firings}
    rules = [rule for rule in case.rules if rule["name"] in fired]
    silenced = struck[-1:] if any(map(_is_silence, rules)) else []
    live = [e for e in struck + caused if _is_open(e, until) and e not in silenced]
    to_page = (e for e in every if e.framing and is_browsers(e) and not _is_open(e, until))
    return Wire(
        struck_at=moments[0],
        active_at=max(*moments, *(_last_activity(e, until) for e in struck + caused)),
        lost=not all(_is_harmless(rule, struck, clean) for rule in rules),
        sent=text_of(struck),
        by_page=is_browsers(struck[-1]),
        silent=any(_is_open(exchange, until) for exchange in silenced),
        open=any(exchange.framing for exchange in live),
        pending=any(exchange.status is None for exchange in live),
        relayed=any(_last_activity(exchange, until) > moments[-1] for exchange in to_page),
        pause=max(map(_pause_ms, rules), default=0) / 1000,
    )


def came_back_whole(trial: Trial) -> bool:
    """True if a stream that no fault touched began after the last fault."""
    last, stream = trial.faults[-1][0], trial.streams[-1].exchange if trial.streams else None
    if last is None or stream is None or stream.faults_applied:
        return False
    return stream.started > last.started and stream.request.path == last.request.path


def _watched_until(trial: Trial) -> float:
    """What happens as the pages close, or later, is the test's doing and not theirs."""
    is_open = any(page.closed_at is None for page in trial.pages)
    if not trial.pages or (is_open and not trial.cut_short):
        return inf
    return max(max([page.frames[-1].at, *page.ticks[-1:]]) for page in trial.pages) - TICK / 2


def _is_open(exchange: Exchange, moment: float) -> bool:
    return exchange.ended_by is None or exchange.ended > moment


def _last_activity(exchange: Exchange, moment: float) -> float:
    if not _is_open(exchange, moment):
        return exchange.ended
    writes = (exchange.started + segment.ms / 1000 for segment in exchange.capture.segments())
    return max((at for at in writes if at < moment), default=exchange.started)


def _is_silence(rule: dict[str, Any]) -> bool:
    return rule["fault"] in ("stall", "hang") and rule.get("ms") is None


def _pause_ms(rule: dict[str, Any]) -> float:
    return float(sum(rule.get(key) or 0 for key in ("ms", "delayMs", "jitterMs", "maxWaitMs")))


def _is_harmless(rule: dict[str, Any], struck: list[Exchange], clean: Trial) -> bool:
    """True if a client gets every event, and can tell that it has."""
    fault = rule["fault"]
    if fault in ("delay", "stall"):
        return not _is_silence(rule) and _pause_ms(rule) <= _LONGEST_PAUSE_MS
    if fault == "inject":
        return all(isinstance(each, dict) and [*each] == ["comment"] for each in rule["send"])
    if fault == "close":
        return all(_was_over(exchange, clean) for exchange in struck)
    return fault in _HARMLESS


def _was_over(exchange: Exchange, clean: Trial) -> bool:
    """True if its terminal event was delivered, and with no fault nothing more would have come."""
    if exchange.framing is None:
        return False
    events, recogniser = (
        events_in(exchange.framing, bytes(exchange.capture.delivered)),
        Recogniser(),
    )
    if not any(["done" in recogniser.kinds(event) for event in events][-3:]):
        return False
    until = _watched_until(clean)
    like = (r.exchange for r in clean.streams if r.exchange.request.path == exchange.request.path)
    return any(
        e.counts.events_in <= len(events) and (e.ended_by == "upstream" or not _is_open(e, until))
        for e in like
    )
