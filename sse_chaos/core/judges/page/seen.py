"""What the page judge is given. Times are seconds on one clock."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from sse_chaos.core.judges.page.text import Corpus, Words, phrases, squeeze, words

TICK = 0.1  # how often the observer shows that the page's script is still running


class ShownLine(NamedTuple):
    """The text of one block."""

    text: str
    slot: int = 0  # stands for its place in the document


@dataclass(frozen=True, eq=False)
class Frame:
    """What a page showed at one moment. The observer reports these fields by their names."""

    at: float = 0
    lines: tuple[ShownLine, ...] = ()
    marks: tuple[str, ...] = ()  # all else that can tell: `button "Retry"`, `alert`, `red`
    busy: tuple[str, ...] = ()  # `disabled button "Send"`, `animation spin`
    fields: tuple[str, ...] = ()  # what its text fields hold
    typed: tuple[str, ...] = ()  # what the user has sent so far
    acts: int = 0  # the user's clicks and Enters so far; they align one run with another
    presses: int = 0  # the observer's own
    skipped: float = 0  # how far its clock has been put forward
    calls: int = 0  # the requests that it made because of that
    reconnecting: bool = False  # an EventSource waits to try again
    picture: bytes = field(default=b"", repr=False)

    @cached_property
    def words(self) -> Words:
        return tuple(word for line in self.lines for word in words(line.text))

    @cached_property
    def text(self) -> str:
        return "".join(self.words)

    @cached_property
    def phrases(self) -> Counter[Words]:
        return phrases(self.words)

    @cached_property
    def signs(self) -> Counter[str]:
        """Its marks and signs of work, with no numbers or ids."""
        return Counter(" ".join(words(sign)) for sign in (*self.marks, *self.busy))

    @cached_property
    def gist(self) -> object:
        """Equal in two frames that differ only as a clock does."""
        counts = self.acts, self.presses, self.calls
        return self.text, self.signs, counts, [*map(squeeze, self.fields)]


@dataclass(frozen=True)
class SeenPage:
    """One document, from its load on. It has at least one frame."""

    address: str
    frames: Sequence[Frame]
    ticks: Sequence[float] = ()
    errors: Sequence[str] = ()  # from its console
    closed_at: float | None = None
    cut: bool = False  # some frames were not kept
    leaves: bool = False  # its own script has begun to reload it
    reloaded: bool = False  # its later frames are another document's

    def followed_by(self, after: "SeenPage") -> "SeenPage":
        """To its user, a page that reloads itself is one page."""
        last = self.frames[-1]
        counts = ("acts", "presses", "skipped", "calls", "typed")
        frames = [
            replace(frame, **{name: getattr(last, name) + getattr(frame, name) for name in counts})
            for frame in after.frames
        ]
        frames, errors = [*self.frames, *frames], [*self.errors, *after.errors]
        return replace(after, frames=frames, errors=errors, reloaded=True)

    @cached_property
    def changes(self) -> list[Frame]:
        """The frames that differ from the one before."""
        frames = self.frames
        return [f for n, f in enumerate(frames) if not n or f.gist != frames[n - 1].gist]

    def at(self, moment: float) -> Frame:
        return self.frames[max(bisect_right(self.frames, moment, key=lambda f: f.at) - 1, 0)]

    def still_for(self, since: float = 0) -> float:
        """Counted in ticks too, since a page that gets no processor cannot change."""
        since = max(since, self.changes[-1].at)
        ticks = len(self.ticks) - bisect_right(self.ticks, since)
        return min(ticks * TICK, self.ticks[-1] - since) if ticks else 0


class CleanRun(NamedTuple):
    pages: Sequence[SeenPage]
    sent: Corpus  # the text of all its streams
    idle: Sequence[Frame] = ()  # what came after the test, on a faster clock and with no request


@dataclass(frozen=True)
class Wire:
    """What a run's faults did."""

    struck_at: float
    active_at: float  # when a struck stream, or a request made because of it, last did anything
    lost: bool  # False if all that the upstream sent was delivered, and its end was plain
    sent: Corpus = field(default_factory=Corpus)  # by the upstream, in the struck streams
    by_page: bool = True  # False if a backend made the struck request
    silent: bool = False  # it is open, and nothing more will come
    open: bool = False  # it or a later one is open, and more may come
    pending: bool = False  # one of those has no answer yet
    relayed: bool = False  # a stream to the page has ended since the fault
    pause: float = 0  # the longest wait that a fault adds
