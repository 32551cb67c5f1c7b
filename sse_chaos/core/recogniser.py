"""Works out one stream's dialect from its events, no sooner than something needs it."""

from collections.abc import Set

from sse_chaos.core.dialects import DIALECTS, Dialect, Kind, recognise
from sse_chaos.core.record import Record, Role


class Recogniser:
    __slots__ = ("_found", "_kinds", "_latest")

    def __init__(self) -> None:
        self._found: Dialect | None = None
        self._latest: Record | None = None
        self._kinds: Set[Kind] = frozenset()

    def dialect(self, *events: Record) -> Dialect:
        """The first dialect that any event shown so far belongs to; `sse` while there is none."""
        for event in events:
            if self._found is None and event.role is Role.EVENT:
                self._found = recognise(event)
        return self._found or DIALECTS["sse"]

    def kinds(self, record: Record) -> Set[Kind]:
        """Show it every event, in order: some say what they are only by what came before."""
        if record.role is Role.COMMENT:
            return {"comment"}
        if record is not self._latest:
            self._latest, self._kinds = record, self.dialect(record).kinds(record) or {"raw"}
        return self._kinds
