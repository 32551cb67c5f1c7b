"""One request as the judge of conduct sees it: what the client asked, and what it was sent."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from math import inf, isfinite
from typing import Literal

from sse_chaos.core.dialects.detection import Recogniser
from sse_chaos.core.framing import FRAMERS, FramingName
from sse_chaos.core.framing.record import Record, Role
from sse_chaos.core.framing.sse import SseRecord
from sse_chaos.core.rules.selectors import Request

RESUME_KEY = re.compile(r"[?&]last[-_]?event[-_]?id=[^&]*", re.IGNORECASE)
_RETRY = re.compile(rb"(?:^|[\r\n])retry: ?(\d{1,9})[\r\n]")
_AFTERWORDS = {"ping", "usage"}  # kinds that may follow the event that ends an answer


@dataclass
class Heard:
    """What a client can have read of a stream."""

    events: list[int] = field(default_factory=list)  # a hash of each whole one, but for pings
    ids: list[str] = field(default_factory=list)  # of whole records, in order
    cut_id: str | None = None  # of the unfinished record at its end
    retry: float | None = None  # the seconds that a `retry:` field asked for
    last_word: Literal["done", "error"] | None = None  # if its last event ends the answer
    last_word_at: float = inf
    whole: bool = True  # False if some of it was not kept, or could not be read

    def read(self, framing: FramingName, writes: Iterable[tuple[float, bytes]]) -> Iterator[None]:
        """Takes the stream's bytes, each piece with its time, and yields after each piece."""
        framer, recogniser, at = FRAMERS[framing](), Recogniser(), 0.0
        for at, data in writes:
            for record in framer.feed(data):
                self._take(record, recogniser, at)
            yield
        for record in framer.finish():
            if record.role is Role.UNPARSED:
                self.cut_id = SseRecord(record.raw, Role.EVENT).id
            else:
                self._take(record, recogniser, at)

    def _take(self, record: Record, recogniser: Recogniser, at: float) -> None:
        self.whole &= record.role is not Role.OVERSIZE
        # A record with no data is no event, but its `id:` counts.
        if (event_id := SseRecord(record.raw, Role.EVENT).id) is not None:
            self.ids.append(event_id)
        if asked := _RETRY.findall(record.raw):
            self.retry = int(asked[-1]) / 1000
        if record.role is not Role.EVENT or "ping" in (kinds := recogniser.kinds(record)):
            return
        self.events.append(hash((record.name, record.data_bytes)))
        if "error" in kinds:
            self.last_word, self.last_word_at = "error", at
        elif "done" in kinds:
            self.last_word, self.last_word_at = self.last_word or "done", at
        elif not kinds <= _AFTERWORDS:
            self.last_word, self.last_word_at = None, inf


@dataclass
class Visit:
    """Times are seconds on one clock."""

    id: str
    request: Request  # with its headers, and safe to print
    likeness: Hashable  # equal for the same URL, body and credentials, whatever id they resume from
    begun: float  # the earliest sign of it, which may be its new connection
    started: float
    status: int | None = None  # None if the client was sent no head
    answered: float = inf
    ended: float = inf  # when its ending was decided
    finished: float = inf  # when the client could see that ending
    ending: Literal["open", "clean", "broken", "left"] = "open"  # `left` is the client's doing
    wait: float | None = None  # what the answer's `Retry-After` asked for
    acted_at: float = -inf  # when its test is last known to have done something, before it
    heard: Heard | None = None  # None unless the answer is a stream that has been read
    meant: Heard | None = None  # the same stream before any fault

    @property
    def resumes_from(self) -> str | None:
        in_url = (v[0] for k, v in self.request.query.items() if RESUME_KEY.fullmatch(f"?{k}="))
        return self.request.headers.get("last-event-id") or next(in_url, None) or None

    @property
    def from_browser(self) -> bool:
        return is_browser(self.request.headers)

    @property
    def refused(self) -> bool:
        return (self.status or 0) >= 400

    @property
    def over(self) -> float:
        """From when the client had no reason to wait for more."""
        last_word_at = self.heard.last_word_at if self.heard else inf
        return min(self.answered if self.refused else self.ended, last_word_at)


def is_browser(headers: Mapping[str, str]) -> bool:
    return headers.get("user-agent", "").startswith("Mozilla/")


def loads_page(request: Request) -> bool:
    headers = request.headers
    asks_for_html = is_browser(headers) and headers.get("accept", "").startswith("text/html")
    return asks_for_html or headers.get("sec-fetch-dest") == "document"


def is_call(request: Request) -> bool:
    """False for what a browser fetches by itself, such as a page, an image or a preflight."""
    for_script = request.headers.get("sec-fetch-dest", "empty") in ("empty", "websocket")
    preflight = "access-control-request-method" in request.headers
    return for_script and not preflight and not loads_page(request)


def asked_wait(headers: Mapping[str, str], wall_time: float) -> float | None:
    """The seconds that an answer asks its client to wait. `headers` must ignore case."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            if isfinite(seconds := float(headers.get(name, "")) * unit):
                return seconds
        except ValueError:
            continue
    try:
        return parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - wall_time
    except (ValueError, OverflowError):
        return None
