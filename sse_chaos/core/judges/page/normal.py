"""What the runs with no fault teach about a page: its answer, its signs of work, what varies."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import pairwise
from operator import or_

from sse_chaos.core.judges.page.seen import CleanRun, Frame, SeenPage, ShownLine
from sse_chaos.core.judges.page.text import (
    FAILURE,
    STOP,
    Corpus,
    Stretch,
    Words,
    ageless,
    squeeze,
    words,
)

_WHOLE_LINE = 8  # letters; a line that was sent whole needs fewer than a part of one
_STOPWATCH = re.compile(r"\d[\d.,:/]* ?(m?s|%)?")
_ASIDE = re.compile(r"[(\[\uff08\u3010]([^()\[\]]{1,40})[)\]\uff09\u3011]\W*$")


def passages(frame: Frame, sent: Corpus) -> Iterator[Stretch]:
    """What the page shows of a stream's text, other than the user's own words."""
    typed = [*map(squeeze, frame.typed)]
    for line in frame.lines:
        stretches = sent.stretches(line.text)
        for each in stretches:
            is_line = each.found and len(stretches) == 1 and len(each.text) >= _WHOLE_LINE
            if (each.is_long or is_line) and not any(each.text in text for text in typed):
                yield each


def shown_of(page: SeenPage, sent: Corpus) -> int:
    """The most letters of the streams that the page had at the end of any of the user's acts."""
    rests = {frame.acts: frame for frame in page.frames}.values()
    return max(sum(len(each.text) for each in passages(frame, sent)) for frame in rests)


def _like(page: SeenPage, pages: Sequence[SeenPage]) -> list[SeenPage]:
    return [other for other in pages if words(other.address) == words(page.address)]


class Normal:
    """The page that shows the most of a test's streams, as it is with no fault."""

    def __init__(self, runs: Sequence[CleanRun]) -> None:
        self.runs = runs
        first = runs[0]
        self._page = max(first.pages, key=lambda page: shown_of(page, first.sent))
        self._number = _like(self._page, first.pages).index(self._page)
        self._turns: dict[tuple[int, int], Turn] = {}

    def page_among(self, pages: Sequence[SeenPage]) -> SeenPage | None:
        if not (like := _like(self._page, pages)[self._number :]):
            return None
        page, *later = like
        for after in later:
            if page.leaves and after.frames[0].at > page.frames[-1].at:
                page = page.followed_by(after)
        return page

    @cached_property
    def longest_lull(self) -> float:
        """The longest that the page ever stood still with more to come, as it loaded too."""
        return max((b.at - a.at for a, b in pairwise(self._page.changes)), default=0)

    def turn(self, first_act: int, last_act: int) -> "Turn":
        if (key := (first_act, last_act)) not in self._turns:
            found = ((self.page_among(run.pages), run.sent) for run in self.runs)
            self._turns[key] = Turn([(page, sent) for page, sent in found if page], *key)
        return self._turns[key]

    @cached_property
    def afterthoughts(self) -> set[str]:
        """The lines that come and go by a timer, some time after any answer."""
        lines: set[str] = set()
        for frames in filter(None, (run.idle for run in self.runs)):
            came = {squeeze(line.text) for frame in frames for line in frame.lines}
            lines |= came - {squeeze(line.text) for line in frames[-1].lines}
        return lines

    @cached_property
    def every_line(self) -> set[str]:
        frames = (frame for run in self.runs for page in run.pages for frame in page.changes)
        return {squeeze(line.text) for frame in frames for line in frame.lines}


class Turn:
    """The clean runs, from the user's act that a fault followed to the last that a run got to."""

    def __init__(self, runs: list[tuple[SeenPage, Corpus]], first_act: int, last_act: int) -> None:
        self._sent = [sent for _, sent in runs]
        self._spans: list[list[Frame]] = []  # each starts with the last frame before that act
        for page, _ in runs:
            frames = [frame for frame in page.frames if frame.acts <= last_act] or [page.frames[0]]
            self._spans.append(frames[max(sum(f.acts < first_act for f in frames) - 1, 0) :])
        self.frames = [frame for span in self._spans for frame in span]
        self.rests = [span[-1] for span in self._spans]
        self._before = [span[0] for span in self._spans if span[0].acts < first_act]
        shown = [[*passages(*pair)] for pair in zip(self.rests, self._sent, strict=True)]
        fullest = max(range(len(shown)), key=lambda n: (_letters(shown[n]), n))
        self.rest, self._span = self.rests[fullest], self._spans[fullest]
        old = [each for each in shown[fullest] if any(each.text in f.text for f in self._before)]
        new = [each for each in shown[fullest] if each not in old]
        self.earlier = self._in_every_run(old)
        self.answer = self._in_every_run(new)
        self.varies = 2 * _letters(self.answer) < _letters(new) or _is_stopped(self._span[1:])
        self._explained: dict[str, bool] = {}

    def _in_every_run(self, shown: list[Stretch]) -> list[Stretch]:
        return [each for each in shown if all(each.text in sent for sent in self._sent)]

    @cached_property
    def answer_lines(self) -> Corpus:
        """The lines that hold the answer, with whatever else they hold."""
        answer = Corpus(each.text for each in self.answer)
        whole = {each.text for each in self.answer}
        lines = (line.text for line in self.rest.lines)
        return Corpus(text for text in lines if answer.has_much_of(text) or squeeze(text) in whole)

    def is_answer(self, line: str) -> bool:
        """True if the line is made of the answer, in any order and amount."""
        if line not in self._explained:
            stretches = self.answer_lines.stretches(line)
            short = [each for each in stretches if not each.is_long]
            self._explained[line] = (
                all(each.found for each in stretches)
                and (len(short) < len(stretches) or len(stretches) == 1)
                and not any(FAILURE.search(" ".join(each.words)) for each in short)
                and not self._ends_in_remark(line)
            )
        return self._explained[line]

    def _ends_in_remark(self, line: str) -> bool:
        """Such as "[stopped]", whose word the answer may happen to have elsewhere."""
        return (
            bool(_ASIDE.search(line))
            and squeeze(line) not in self.answer_lines
            and not any(
                aside[0] in each.text for aside in _ASIDE.finditer(line) for each in self.rest.lines
            )
        )

    def own_lines(self, frame: Frame) -> list[ShownLine]:
        """Those that the app wrote, and no stream."""
        return [line for line in frame.lines if words(line.text) and not self.is_answer(line.text)]

    def own_marks(self, frame: Frame) -> list[str]:
        """Without the labels that repeat the answer for a screen reader, or have begun to."""
        return [mark for mark in frame.marks if not self._repeats_answer(mark)]

    def _repeats_answer(self, mark: str) -> bool:
        if self.answer_lines.has_much_of(mark) and not FAILURE.search(mark):
            return True
        return any(label.startswith(squeeze(mark)) for label in self._answer_labels)

    @cached_property
    def _answer_labels(self) -> list[str]:
        return [*map(squeeze, filter(self.answer_lines.has_much_of, self.rest.marks))]

    @cached_property
    def known_lines(self) -> set[str]:
        return {squeeze(line.text) for frame in self.frames for line in frame.lines}

    @cached_property
    def ageless_lines(self) -> set[str]:
        return {ageless(line.text) for frame in self.frames for line in self.own_lines(frame)}

    @cached_property
    def slots(self) -> set[int]:
        return {line.slot for frame in self.frames for line in frame.lines}

    @cached_property
    def varying_slots(self) -> set[int]:
        """Where each clean run ended with words of its own, such as a tip of the day."""
        ends = [{line.slot: squeeze(line.text) for line in self.own_lines(f)} for f in self.rests]
        return {slot for a, b in pairwise(ends) for slot in a if b.get(slot, a[slot]) != a[slot]}

    @cached_property
    def stopwatch_slots(self) -> set[int]:
        """Where a bare number shows during the work. A slow run may get words beside it."""
        lines = (line for frame in self.frames for line in frame.lines)
        bare = {line.slot for line in lines if _STOPWATCH.fullmatch(line.text)}
        return bare - {line.slot for frame in self.rests for line in frame.lines}

    @cached_property
    def most_signs(self) -> Counter[str]:
        return reduce(or_, (frame.signs for frame in self.frames))

    @cached_property
    def most_phrases(self) -> Counter[Words]:
        """Of the answer."""
        most = reduce(or_, (frame.phrases for frame in self.frames))
        return Counter({key: n for key, n in most.items() if "".join(key) in self.answer_lines})

    def traits(self, frame: Frame) -> dict[str, str]:
        """All that it shows but the answer, by a key that ignores numbers."""
        lines = (f'"{line.text}"' for line in self.own_lines(frame))
        every = (*frame.busy, *self.own_marks(frame), *lines)
        return {" ".join(words(each)): each for each in every}

    @cached_property
    def at_rest(self) -> set[str]:
        return {key for frame in self.rests for key in self.traits(frame)}

    @cached_property
    def working(self) -> set[str]:
        """The traits that came with the work and went with it."""
        came = {key for frame in self.frames for key in self.traits(frame)}
        before = {key for frame in self._before for key in self.traits(frame)}
        stayed = set.intersection(*({*self.traits(frame)} for frame in self.rests))
        return came - before - stayed

    @cached_property
    def _partial(self) -> list[Frame]:
        """The frames of one run from the answer's first words to its last."""
        old = {line.text for line in self._span[0].lines}
        begun = (
            frame
            for frame in self._span
            if any(self.is_answer(line.text) and line.text not in old for line in frame.lines)
        )
        return [frame for frame in begun if any(p.text not in frame.text for p in self.answer)]

    @cached_property
    def at_work(self) -> set[str]:
        """What it shows while the answer comes, where "Abort" reports no failure."""
        return {key for frame in self._partial for key in self.traits(frame)}

    @cached_property
    def locks(self) -> set[str]:
        """How the controls show work until the answer is whole: disabled, or a Stop button."""
        traits = self.traits(self._partial[-1]) if self._partial else {}
        return {key for key in traits if key in self.working and is_lock(traits[key])}

    def longest_lull(self, *, from_the_start: bool) -> float:
        """The longest that the page stood still with more to come, once the answer had begun."""
        start = self._partial[0].at if self._partial and not from_the_start else 0
        span = [frame for frame in self._span[bool(self._before) :] if frame.at >= start]
        changes = [f.at for n, f in enumerate(span) if not n or f.gist != span[n - 1].gist]
        return max((b - a for a, b in pairwise(changes)), default=0)


def is_lock(trait: str) -> bool:
    return trait.startswith("disabled ") or bool(STOP.match(trait))


def _is_stopped(span: list[Frame]) -> bool:
    """True if the user acted while a Stop button showed for the work. How much of the answer has
    come by then is a matter of timing."""
    before_acts = (a for a, b in pairwise(span) if b.acts > a.acts)
    passing = (mark for frame in before_acts for mark in frame.marks if mark not in span[-1].marks)
    return any(map(STOP.match, passing))


def _letters(stretches: list[Stretch]) -> int:
    return sum(len(each.text) for each in stretches)
