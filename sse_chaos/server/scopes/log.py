"""One scope's chaos log."""

import time
from collections import deque
from itertools import islice
from typing import Any, NamedTuple

from sse_chaos.core.choosing.firing import Firing, Log

Entry = dict[str, Any]


class Logged(NamedTuple):
    entry: Entry
    firing: Firing | None


def entry_of(log: Log, seq: int, url: str, connection_id: str) -> Entry:
    return {
        "seq": seq,
        "type": log.type,
        "applied": log.applied,
        "timestamp": int(time.time() * 1000),
        "rule": log.rule,
        "detail": {"url": url, "connectionId": connection_id, **log.detail},
    }


class ChaosLog:
    """Past `limit` entries, the oldest go."""

    def __init__(self, limit: int) -> None:
        self.last = 0  # the latest entry's `seq`
        self._kept: deque[Logged] = deque(maxlen=limit)

    @property
    def lost(self) -> int:
        return self.last - len(self._kept)

    def add(self, log: Log, url: str, connection_id: str) -> Entry:
        self.last += 1
        entry = entry_of(log, self.last, url, connection_id)
        self._kept.append(Logged(entry, log.firing))
        return entry

    def after(self, seq: int) -> list[Logged]:
        return list(islice(reversed(self._kept), max(self.last - seq, 0)))[::-1]
