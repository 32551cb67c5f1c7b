"""What a stream's events show as they pass: their names, and the stream's dialect."""

from sse_chaos.core.choosing.chooser import Chooser
from sse_chaos.core.choosing.firing import EXCERPT
from sse_chaos.core.dialects import TELLING
from sse_chaos.core.dialects.detection import Recogniser

# The search for a dialect costs more than the rest of an event's way. Unless a rule needs it, only
# so many events are searched, in case a trigger does.
_EVENTS_SEARCHED = 10_000
_NAMES_KEPT = 32


class Sightings(Recogniser):
    __slots__ = ("names",)

    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def note_name(self, name: str) -> None:
        if len(self.names) < _NAMES_KEPT and len(name) < EXCERPT:
            self.names.add(name)

    def may_tell(self, raw: bytes, events_before: int, chooser: Chooser) -> bool:
        """Whether these events are worth reading for their dialect. A chooser that reads kinds
        reads every event itself."""
        wanted = chooser.reads_dialect or events_before < _EVENTS_SEARCHED
        return wanted and not chooser.reads_kinds and TELLING.search(raw) is not None
