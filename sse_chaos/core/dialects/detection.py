"""Works out one stream's dialect from its events, and with it what each of them means."""

from sse_chaos.core.dialects import DIALECTS, Dialect, recognise
from sse_chaos.core.dialects.kinds import COMMENT, NOTHING, RAW, Kinds
from sse_chaos.core.framing.record import Record, Role


class Recogniser:
    """A stream's dialect is that of its first event that shows one, and `sse` until then."""

    __slots__ = ("_dialect", "_kinds", "_latest", "found")

    def __init__(self) -> None:
        self.found = False
        self._dialect = DIALECTS["sse"]
        self._latest: Record | None = None
        self._kinds = NOTHING

    def dialect(self, *latest: Record) -> Dialect:
        """The stream's dialect, with these events seen too."""
        for event in latest:
            if not self.found and event.role is Role.EVENT and (shown := recognise(event)):
                self._dialect, self.found = shown, True
        return self._dialect

    def kinds(self, record: Record) -> Kinds:
        """Show it every event, in order: some say what they are only by what came before."""
        if record is not self._latest:
            if record.name is None and record.role is Role.COMMENT:
                return COMMENT
            dialect = self._dialect if self.found else self.dialect(record)
            self._latest, self._kinds = record, dialect.kinds(record) or RAW
        return self._kinds
