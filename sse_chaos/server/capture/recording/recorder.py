"""What both kinds of recording share. If the disk fails, a recording stops and no stream does."""

import logging
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from sse_chaos.core.dialects import DIALECTS, SESSION_HEADERS
from sse_chaos.core.dialects.detection import Recogniser
from sse_chaos.core.framing import FRAMERS, FramingName
from sse_chaos.core.framing.record import Record
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.values import MAX_MS, Ending
from sse_chaos.server.capture.masked_frames import masked_frames
from sse_chaos.server.capture.redaction import Redaction
from sse_chaos.server.transport.source import HttpAnswer, Watcher

# For warnings that a file lacks something that it should have. One makes the command exit with 1.
unsaved = logging.getLogger("sse_chaos.unsaved")

MAX_BODY = 8 << 20  # of a response in a HAR, and of a record that is masked as a whole
_OVERLAP = 8 << 10  # of a larger record, searched again with its next piece: more than any secret


class Recorder(ABC):
    """Is shown the head of every upstream answer, and watches the bodies that it wants."""

    def __init__(self, place: Path, redaction: Redaction) -> None:
        self.place = place
        self.redaction = redaction
        # A session's id has a secret's name, but a client cannot go on without it.
        self._unmasked = SESSION_HEADERS - redaction.names
        self._warned: set[str | None] = set()

    @abstractmethod
    def watch(
        self, request: Request, url: str, answer: HttpAnswer, framing: FramingName | None
    ) -> Watcher | None:
        """`url` is the one that the client asked for. `framing` is None unless it is a stream."""

    def close(self) -> None:  # noqa: B027
        """Called when the proxy stops."""

    def response_headers(self, answer: HttpAnswer) -> list[tuple[str, str]]:
        """With credentials masked."""
        text, header = self.redaction.text, self.redaction.header
        return [
            (name, text(value) if name.lower() in self._unmasked else header(name, value))
            for name, value in answer.headers.items()
        ]

    def warn(self, cause: str | None) -> None:
        if cause not in self._warned:
            self._warned.add(cause)
            unsaved.warning("cannot record in %s: %s", self.place, cause)


class SeenEvents:
    """Follows one stream: its masked bytes, the wait before each event, and whether it is whole.

    It masks whole records, since a chunk may end inside a secret.
    """

    def __init__(self, framing: FramingName, redaction: Redaction) -> None:
        self._framer = FRAMERS[framing](MAX_BODY)
        self._redaction = redaction
        self._recogniser = Recogniser()
        self._last = time.monotonic()
        self._needs_closing = framing == "json-array"
        self._done = False
        self._spilled = b""  # the latest bytes of a record that comes in pieces

    def take(self, data: bytes) -> tuple[bytes, list[int]]:
        """The records that these bytes complete, and a wait for each event among them."""
        records = self._framer.feed(data)
        events = [record for record in records if record.name is not None]
        if not events:
            return self._masked(records), []
        kinds = [*map(self._recogniser.kinds, events)][-1]
        # Some protocols send a plain `[DONE]` after their own last event.
        self._done = "done" in kinds | DIALECTS["sse"].kinds(events[-1])
        before, self._last = self._last, time.monotonic()
        wait_ms = min(round((self._last - before) * 1000), MAX_MS)
        return self._masked(records), [wait_ms] + [0] * (len(events) - 1)

    def rest(self) -> bytes:
        """The start of a record whose end has not come."""
        return self._mask(bytes(self._framer.unfinished))

    @property
    def whole(self) -> bool:
        """SDKs close at the terminal event without waiting for the upstream's end."""
        return self._done and not self._framer.unfinished and not self._needs_closing

    def ending(self, how: Ending | None) -> Ending:
        """How the stream should replay. `how` is None if the upstream's end has not come."""
        return how or ("clean" if self.whole else "abort")

    def _masked(self, records: Iterable[Record]) -> bytes:
        masked = bytearray()
        for record in records:
            masked += record.lead + self._mask(record.raw, cut=record.continues)
            self._spilled = (self._spilled + record.raw)[-_OVERLAP:] if record.continues else b""
        return bytes(masked)

    def _mask(self, data: bytes, *, cut: bool = False) -> bytes:
        if self._framer.textual:
            return self._redaction.data(data, cut=cut, after=self._spilled)
        return masked_frames(data, self._redaction, self._spilled)


def write_all(file: BinaryIO, data: bytes) -> None:
    """An unbuffered file may take only a part in one call."""
    while data:
        data = data[file.write(data) :]


def remove(file: BinaryIO) -> None:
    file.close()
    with suppress(OSError):
        os.unlink(file.name)
