"""One scope's chaos log."""

import time
from collections import deque
from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple

from sse_chaos.core.budget import Budget, Share, Use
from sse_chaos.core.choosing.firing import Firing, Log
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.capture.redaction import Redaction
from sse_chaos.server.shapes import LogEntry

Entry = Mapping[str, Any]  # a LogEntry, as listeners read it

_ENTRY_SIZE = 1024  # what an entry counts for, besides its URL
_ITEM_SIZE = 40


class Logged(NamedTuple):
    entry: LogEntry
    firing: Firing | None


def entry_of(log: Log, seq: int, url: str, connection_id: str, redaction: Redaction) -> LogEntry:
    detail: Any = {"url": url, "connectionId": connection_id, **redaction.detail(log.detail)}
    return {
        "seq": seq,
        "type": log.type,
        "applied": log.applied,
        "timestamp": time.time_ns() // 1_000_000,
        "rule": log.rule,
        "detail": detail,
    }


class ChaosLog:
    """The entries in order. Past `limit` of them, or when memory is short, the oldest go."""

    def __init__(self, limit: int, budget: Budget) -> None:
        self.last = 0  # the latest entry's `seq`
        self._limit = limit
        self._kept: deque[tuple[LogEntry, Firing | None, int]] = deque()  # each with its size
        self._share = Share(budget, Use.LOG, self.forget_oldest)

    @property
    def lost(self) -> int:
        return self.last - len(self._kept)

    def add(self, log: Log, exchange: Exchange) -> LogEntry:
        self.last += 1
        url = exchange.request.target
        entry = entry_of(log, self.last, url, exchange.id, exchange.redaction)
        entry["detail"]["protocol"] = exchange.protocol
        size = _ENTRY_SIZE + len(url)
        for value in log.detail.values():
            if type(value) is list:  # such as the places of a record's cuts
                size += _ITEM_SIZE * len(value)
        self._kept.append((entry, log.firing, size))
        self._share.resize(self._share.size + size)
        if len(self._kept) > self._limit:
            self.forget_oldest()
        return entry

    def after(self, seq: int) -> list[Logged]:
        newest = islice(reversed(self._kept), max(self.last - seq, 0))
        return [Logged(entry, firing) for entry, firing, _ in newest][::-1]

    def forget_oldest(self) -> None:
        self._share.resize(self._share.size - self._kept.popleft()[2])

    def close(self) -> None:
        """Gives its share of the budget back, and keeps no further entry."""
        self._limit = 0
        self._kept.clear()
        self._share.close()
