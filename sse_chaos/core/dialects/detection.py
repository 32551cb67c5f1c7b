"""Works out one stream's dialect from its events, no sooner than something needs it."""

from collections.abc import Set

from sse_chaos.core.dialects import DIALECTS, Dialect, Kind, recognise
from sse_chaos.core.framing.record import Record, Role

_OPENING_EVENTS = 3


class Recogniser:
    __slots__ = ("_found", "_kinds", "_latest", "_opening", "wants_opening")

    def __init__(self) -> None:
        self.wants_opening = _OPENING_EVENTS
        self._opening: list[Record] = []
        self._found: Dialect | None = None
        self._latest: Record | None = None
        self._kinds: Set[Kind] = frozenset()

    def keep_opening(self, event: Record) -> None:
        """A stream's first events say most about it. They are kept unread, in case."""
        self._opening.append(event)
        self.wants_opening -= 1

    def dialect(self, *latest: Record) -> Dialect:
        """The first dialect that any event shown so far belongs to; `sse` while there is none."""
        for event in (*self._opening, *latest):
            if self._found is None and event.role is Role.EVENT:
                self._found = recognise(event)
        self._opening.clear()
        return self._found or DIALECTS["sse"]

    def kinds(self, record: Record) -> Set[Kind]:
        """Show it every event, in order: some say what they are only by what came before."""
        if record.role is Role.COMMENT:
            return {"comment"}
        if record is not self._latest:
            self._latest, self._kinds = record, self.dialect(record).kinds(record) or {"raw"}
        return self._kinds
