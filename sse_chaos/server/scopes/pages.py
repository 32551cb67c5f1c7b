"""The pages that are open during one run of a hunted test, as their observers report them."""

import secrets
import time
import weakref
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from pydantic import BaseModel

from sse_chaos.core.budget import Budget, Share, Use
from sse_chaos.core.judges.page.seen import Frame, SeenPage, ShownLine
from sse_chaos.server.capture.redaction import Redaction

# Where the observer's script is, and its socket. Only pages that were given it can report.
OBSERVER = f"/__chaos-observer-{secrets.token_hex(6)}.js"

_MOST_BYTES = 128 << 20  # of one run's frames
_MOST_TICKS = 36_000
_MOST_ERRORS = 5
_LONGEST_ERROR = 2000
_TEXT_WEIGHT = 20  # the judge keeps a frame's text in several forms
_LISTS = ("marks", "busy", "fields", "typed")  # of texts, in a frame


def _letters(frame: Frame) -> int:
    texts = (text for name in _LISTS for text in getattr(frame, name))
    return sum(len(line.text) for line in frame.lines) + sum(map(len, texts))


def _masked(frame: Frame, mask: Callable[[str], str], **added: Any) -> Frame:
    """Before the judge quotes any of it, since a part of a secret cannot be told for one."""
    texts: dict[str, Any] = {name: tuple(map(mask, getattr(frame, name))) for name in _LISTS}
    lines = tuple(ShownLine(mask(text), slot) for text, slot in frame.lines)
    return replace(frame, lines=lines, **texts | added)


class _PageMessage(BaseModel):
    """One with nothing in it is a tick."""

    address: str | None = None
    look: Frame | None = None
    picture: str = ""
    error: str | None = None
    held: bool = False
    leaves: bool = False


@dataclass(eq=False)
class OpenPage:
    order: Callable[[dict[str, Any]], None]  # sends one to its observer
    mask: Callable[[str], str]
    address: str = ""
    frames: list[Frame] = field(default_factory=list)
    ticks: list[float] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    closed_at: float | None = None
    cut: bool = False
    leaves: bool = False
    held: bool = False  # its test has ended, and the runner waits for the verdict


class Pages:
    def __init__(self) -> None:
        self.meddled_at: float | None = None  # when an observer first did more than watch
        self._pages: list[OpenPage] = []
        self._share = Share(Budget(), Use.ADMITTED)

    def add(
        self, order: Callable[[dict[str, Any]], None], budget: Budget, redaction: Redaction
    ) -> OpenPage:
        if not self._pages:
            self._share = Share(budget, Use.ADMITTED)
        self._pages.append(OpenPage(order, lru_cache(maxsize=1024)(redaction.text)))
        return self._pages[-1]

    def note(self, page: OpenPage, text: str) -> None:
        """Raises ValueError if the text is not an observer's."""
        message, now = _PageMessage.model_validate_json(text), time.monotonic()
        if message.address is not None:
            page.address = message.address
        elif message.error is not None:
            error = page.mask(message.error)[:_LONGEST_ERROR]
            page.errors = [*dict.fromkeys([*page.errors, error])][-_MOST_ERRORS:]
        elif message.leaves:
            page.leaves = True
        elif message.held:
            page.held = True
        elif message.look is None:
            page.ticks += [now] * (len(page.ticks) < _MOST_TICKS)
        elif not page.cut:
            picture, share = zlib.compress(message.picture.encode(), 1), self._share
            size = len(picture) + _TEXT_WEIGHT * _letters(message.look)
            page.cut = share.size + size > _MOST_BYTES or not share.ask(share.size + size)
            page.frames.append(_masked(message.look, page.mask, at=now, picture=picture))
            if not page.cut:  # it counts until its last holder, such as a finding, has let it go
                weakref.finalize(page.frames[-1], lambda: share.resize(share.size - size))

    def forget(self) -> None:
        """The run is over, and has taken what it needs with `seen`."""
        self._pages = []

    @property
    def any_open(self) -> bool:
        return any(page.closed_at is None for page in self._pages)

    @property
    def any_held(self) -> bool:
        return any(page.held and page.closed_at is None for page in self._pages)

    @property
    def all_held(self) -> bool:
        return all(page.held for page in self._pages if page.closed_at is None)

    def seen(self) -> list[SeenPage]:
        return [
            SeenPage(p.address, [*p.frames], [*p.ticks], [*p.errors], p.closed_at, p.cut, p.leaves)
            for p in self._pages
            if p.frames
        ]

    def speed_up(self, seconds: float, sound_for: float = 0) -> None:
        """Puts the pages' clocks forward, until they are so far ahead or a page reacts. A timeout
        shorter than `sound_for` that is still being put off waits for a heartbeat, which cannot be
        hurried, so it stays on the real clock."""
        self._meddle({"skipTo": seconds, "soundFor": sound_for})

    def press(self, mark: str, presses: int) -> None:
        """Presses the button, unless a page has had more than so many presses."""
        self._meddle({"press": mark, "presses": presses})

    def let_go(self) -> None:
        """Tells the runner that it may close the pages that it holds open."""
        for page in self._pages:
            if page.held and page.closed_at is None:
                page.held = False
                page.order({"settled": True})

    def _meddle(self, order: dict[str, Any]) -> None:
        self.meddled_at = self.meddled_at or time.monotonic()
        for page in self._pages:
            if page.closed_at is None:
                page.order(order)
