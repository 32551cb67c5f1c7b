"""What all framers share: keeping an unfinished record, and the limit on its size.

Invariants: no byte is changed, lost or reordered; where the input is cut never changes the events
found; and the work is linear in the input, since `_find_end` resumes where it stopped.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar, Literal

from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import EventRun, Record, Role

BodyFraming = Literal["sse", "ndjson", "json-array", "aws-eventstream"]
FramingName = Literal[BodyFraming, "websocket", "socket.io"]

BOM = b"\xef\xbb\xbf"
MAX_RECORD = 32 << 20


class Framer(ABC):
    """Cuts one stream into records, and spells new records in its format."""

    name: ClassVar[FramingName]
    content_type: ClassVar[str]
    heartbeat: ClassVar[bytes] = b"\n"
    closing: ClassVar[bytes] = b""  # what a stream that ends properly ends with
    independent: ClassVar[bool] = True  # a record's bytes do not depend on what went before it
    textual: ClassVar[bool] = True  # False if its records have binary parts and state their length

    def __init__(self, limit: int = MAX_RECORD) -> None:
        self.limit = limit
        self.unfinished = bytearray()
        self.spilling = False  # inside a record past the limit, whose bytes are not kept
        self.accepts_records = True  # the output is at a place where a record may be added

    def feed(self, data: bytes) -> list[Record]:
        """The records that these bytes complete."""
        records: list[Record] = []
        for piece in self.feed_in_runs(data):
            records += piece.records(piece.left) if isinstance(piece, EventRun) else [piece]
        return records

    def feed_in_runs(self, data: bytes) -> list[Record | EventRun]:
        """As `feed`, but events in the framing's usual spelling come in runs."""
        records: list[Record | EventRun] = []
        start, size = 0, len(data)
        while start < size:
            if not self.unfinished and not self.spilling:
                start = self._take_usual(data, start, records)
                if start == size:
                    break
            end = self._find_end(data, start)
            self._keep(data[start:] if end < 0 else data[start:end], records, continues=end < 0)
            if end < 0:
                break
            if not self.spilling:
                records.append(self._record(self._take_unfinished(), None))
            self.spilling = False
            start = end
        return records

    def finish(self) -> list[Record]:
        """What is left when the upstream ends."""
        self.spilling = False
        if not self.unfinished:
            return []
        continues = not self._complete_at_end()
        record = self._record(self._take_unfinished(), Role.UNPARSED if continues else None)
        record.continues = continues
        return [record]

    def spill(self) -> Record:
        """Gives up on the unfinished record, and returns its start. The rest passes unparsed."""
        self.spilling = True
        record = self._record(self._take_unfinished(), Role.OVERSIZE)
        record.continues = True
        return record

    def lead(self, record: Record) -> bytes:
        """What goes just before this record, given what has been sent. Call once a sending."""
        return b""

    def records(self, message: Message, beside: Record | None = None) -> list[Record]:
        """A message in this framing, to be sent next to the event `beside`."""
        exact = message.exact
        framer = type(self)()
        return framer.feed(self._spell(message) if exact is None else exact) + framer.finish()

    def why_unseen(self, message: Message, beside: Record | None) -> str | None:
        """Why a client may skip the message there, against its writer's intent; None if not."""
        return None

    @classmethod
    def spell_lazily(cls, messages: Iterable[Message]) -> Iterator[bytes]:
        """A whole stream, as one piece of bytes for each message."""
        framer = cls()
        return (framer._spell(m) if m.exact is None else m.exact for m in messages)

    @classmethod
    def resumed(cls, rest: bytes) -> bytes:
        """Makes what follows an event into the start of a stream."""
        return rest

    def _keep(self, data: bytes, records: list[Record | EventRun], *, continues: bool) -> None:
        if self.spilling:
            record = Record(data, Role.UNPARSED)
        else:
            self.unfinished += data
            if len(self.unfinished) <= self.limit:
                return
            record = self.spill()
        record.continues = continues
        records.append(record)

    def _take_unfinished(self) -> bytes:
        raw = bytes(self.unfinished)
        self.unfinished = bytearray()
        return raw

    def _take_usual(self, data: bytes, start: int, records: list[Record | EventRun]) -> int:
        """Between records: adds those that need no scanning, and returns where they end."""
        return start

    def _complete_at_end(self) -> bool:
        return False

    @abstractmethod
    def _find_end(self, data: bytes, start: int) -> int:
        """Where in `data` the current record ends, or -1 if it goes on."""

    @abstractmethod
    def _record(self, raw: bytes, role: Role | None) -> Record:
        """Makes a record. `role` is None for a whole one, whose bytes decide it."""

    @abstractmethod
    def _spell(self, message: Message) -> bytes: ...
