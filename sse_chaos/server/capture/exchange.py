"""What a scope remembers of one request."""

import time
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from math import inf
from typing import Literal

from sse_chaos.core.framing import FramingName
from sse_chaos.core.judges.visit import RESUME_KEY
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.stream.stream import Stream
from sse_chaos.core.values import Ending
from sse_chaos.server.capture.capture import Capture
from sse_chaos.server.capture.redaction import REDACTED, USUAL_REDACTION, Redaction
from sse_chaos.server.shapes import EndedBy, RequestSummary

__all__ = ["UP", "Counts", "EndedBy", "Exchange"]

UP = ".up"  # ends the id of what a WebSocket's client sends

_KEPT_TEXT = 8 << 10  # characters of the URL, and of one header
_KEPT_HEADERS = 32 << 10


def _that_fit(
    headers: Iterable[tuple[str, str]], redaction: Redaction
) -> Iterator[tuple[str, str]]:
    """Cuts the headers before they are searched for secrets, so that a huge head is cheap too."""
    room = _KEPT_HEADERS
    for name, value in headers:
        kept = REDACTED if redaction.is_secret_field(name) else value[:_KEPT_TEXT]
        if (size := len(name) + len(kept)) <= room:
            room -= size
            yield name, kept


@dataclass(slots=True)
class Counts:
    events_in: int = 0
    events_out: int = 0
    events_taken: int = 0
    event_types: list[str] = field(default_factory=list)


class Exchange:
    """One request and what became of it. All but its capture has the secrets masked."""

    def __init__(
        self,
        number: int,
        request: Request,
        headers: Iterable[tuple[str, str]],
        capture: Capture,
        redaction: Redaction = USUAL_REDACTION,
    ) -> None:
        self.id = str(number)
        self.redaction = redaction
        url = redaction.url(request.target[:_KEPT_HEADERS])[:_KEPT_TEXT]
        self.request = Request(request.method, url, request.host[:_KEPT_TEXT])
        self.request.transport = request.transport
        shown = redaction.headers(_that_fit(headers, redaction))
        self.headers = {name: value[:_KEPT_TEXT] for name, value in shown.items()}
        self.capture = capture
        self.started_at = time.time()
        self.started = self.begun = time.monotonic()  # `begun` may be its connection's opening
        self.answered = self.finished = inf  # when its head was sent, and when its ending was
        self.profile_set = -inf  # when its scope's profile was
        self.asked_wait: float | None = None  # in seconds, by the answer's `Retry-After`
        # Hashes that tell whether a request is an earlier one again, with no secret kept.
        who = [pair for pair in request.headers.items() if redaction.is_secret_field(pair[0])]
        what = map(request.headers.get, ("user-agent", "content-length"))
        where = request.method, request.host, RESUME_KEY.sub("", request.target)
        self.head_mark, self.body_mark = hash((*where, *what, *sorted(who))), 0
        self.protocol = "HTTP/1.1"  # the client's
        self.status: int | None = None
        self.content_type: str | None = None  # of the answer before any fault, as is the next
        self.content_encoding: str | None = None
        self._error: str | None = None
        self.inexact: str | None = None  # how it differs from the HAR's request that answered it
        self.framing: FramingName | None = None  # None unless the response is a stream
        self.stream: Stream | None = None  # while it is open
        self.up: Exchange | None = None  # an open socket's other stream
        self.turn = 0  # orders it among the streams of a profile
        self.faults_applied = 0
        self.applied: dict[str, int] = {}  # the same, by fault
        self.ended_by: EndedBy | None = None
        self.ending: Ending | None = None  # how the proxy ended a stream
        self.duration_ms: float | None = None
        self._final = Counts()

    def open_socket(self, capture: Capture) -> "Exchange":
        """From now on this is the socket's stream to the client. Returns the one from it."""
        self.up = up = copy(self)
        up.id, up.request = self.id + UP, replace(self.request, direction="up")
        up.capture, up.up, up.faults_applied, up.applied = capture, None, 0, {}
        self.request.direction = "down"
        return up

    @property
    def request_id(self) -> str:
        """The same for both of a socket's streams."""
        return self.id.removesuffix(UP)

    @property
    def both_ways(self) -> list["Exchange"]:
        return [self] if self.up is None else [self, self.up]

    @property
    def error(self) -> str | None:
        """Why the proxy answered with an error of its own."""
        return self._error

    @error.setter
    def error(self, message: str) -> None:
        self._error = self.redaction.text(message)

    def count_fault(self, log_type: str) -> None:
        fault = log_type.partition(":")[2]
        self.applied[fault] = self.applied.get(fault, 0) + 1
        self.faults_applied += 1

    def elapsed_ms(self, now: float) -> float:
        return (now - self.started) * 1000

    def close(self, by: EndedBy) -> None:
        """The first call counts."""
        if self.ended_by is None:
            self.ended_by = by
            self.duration_ms = self.elapsed_ms(time.monotonic())
            self._final = self.counts
            self.stream = None

    @property
    def ended(self) -> float:
        """When its ending was decided, on the clock of `started`."""
        return inf if self.duration_ms is None else self.started + self.duration_ms / 1000

    @property
    def fate(self) -> Literal["open", "clean", "broken", "left"]:
        """How it ended for its client. `left` is the client's own doing."""
        if self.ended_by in (None, "client"):
            return "open" if self.ended_by is None else "left"
        is_whole = self.ending in (None, "clean") and self.answered < inf
        return "clean" if is_whole and self.ended_by != "error" else "broken"

    def writes(self) -> Iterator[tuple[float, bytes]]:
        """What is kept of each write to the client, with its time."""
        delivered, start = bytes(self.capture.delivered), 0
        for segment in self.capture.segments():
            if data := delivered[start : start + segment.length]:
                yield self.started + segment.ms / 1000, data
            start += segment.length

    @property
    def counts(self) -> Counts:
        if (stream := self.stream) is None:
            return self._final
        types = sorted(stream.seen.names)
        return Counts(stream.events_in, stream.events_out, stream.events_taken, types)

    def summary(self) -> RequestSummary:
        counts = self.counts
        summary: RequestSummary = {
            "id": self.id,
            "method": self.request.method,
            "url": self.request.target,
            "protocol": self.protocol,
            "status": self.status,
            "error": self.error,
            "stream": self.framing is not None,
            "lastEventId": self.headers.get("last-event-id"),
            "open": self.ended_by is None,
            "endedBy": self.ended_by,
            "eventsIn": counts.events_in,
            "eventsOut": counts.events_out,
            "eventTypes": [*map(self.redaction.excerpt, counts.event_types)],
            "applied": {**self.applied},
            "stalled": self.stream is not None and self.stream.stalled,
            "startedAt": round(self.started_at * 1000),
        }
        if self.request.direction is not None:
            summary["direction"] = self.request.direction
        if self.inexact is not None:
            summary["inexact"] = self.redaction.text(self.inexact)
        return summary
