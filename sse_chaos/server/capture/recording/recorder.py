"""What both kinds of recording share. If the disk fails, a recording stops and no stream does."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from sse_chaos.core.dialects import DIALECTS, SESSION_HEADERS
from sse_chaos.core.dialects.detection import Recogniser
from sse_chaos.core.framing import FRAMERS, FramingName
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.values import MAX_MS, Ending
from sse_chaos.server.capture.redaction import Redaction
from sse_chaos.server.transport.source import Answer, Watcher

logger = logging.getLogger("sse_chaos")


class Recorder(ABC):
    """Is shown the head of every upstream answer, and watches the bodies that it wants."""

    def __init__(self, place: Path, secret_names: Sequence[str]) -> None:
        self.place = place
        self.redaction = Redaction(secret_names)
        # A session's id has a secret's name, but a client cannot go on without it.
        self._unmasked = SESSION_HEADERS - {name.strip().lower() for name in secret_names}
        self._warned: set[str | None] = set()

    @abstractmethod
    def watch(
        self, request: Request, url: str, answer: Answer, framing: FramingName | None
    ) -> Watcher | None:
        """`url` is the one that the client asked for. `framing` is None unless it is a stream."""

    def close(self) -> None:  # noqa: B027
        """Called when the proxy stops."""

    def response_headers(self, answer: Answer) -> list[tuple[str, str]]:
        """With credentials masked."""
        return [
            (name, value if name.lower() in self._unmasked else self.redaction.header(name, value))
            for name, value in answer.headers.items()
        ]

    def warn(self, cause: str | None) -> None:
        if cause not in self._warned:
            self._warned.add(cause)
            logger.warning("cannot record in %s: %s", self.place, cause)


class SeenEvents:
    """Follows one stream's events: the wait before each, and whether the latest ends the answer."""

    def __init__(self, framing: FramingName) -> None:
        self._framer = FRAMERS[framing]()
        self._recogniser = Recogniser()
        self._last = time.monotonic()
        self._needs_closing = framing == "json-array"
        self._done = False

    def waits_ms(self, data: bytes) -> list[int]:
        """One for each event that these bytes complete."""
        events = [record for record in self._framer.feed(data) if record.name is not None]
        if not events:
            return []
        kinds = [*map(self._recogniser.kinds, events)][-1]
        # Some protocols send a plain `[DONE]` after their own last event.
        self._done = "done" in kinds | DIALECTS["sse"].kinds(events[-1])
        before, self._last = self._last, time.monotonic()
        return [min(round((self._last - before) * 1000), MAX_MS)] + [0] * (len(events) - 1)

    def ending(self, how: Ending | None) -> Ending:
        """How the stream should replay. `how` is None if it was closed before the upstream's end.

        SDKs close at the terminal event without waiting for that end, and such a stream is whole.
        """
        whole = self._done and not self._framer.unfinished and not self._needs_closing
        return how or ("clean" if whole else "abort")
