"""The seven ways in which a page can be wrong after a fault, and when it is too soon to say."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from sse_chaos.core.judges.page.normal import Normal, is_lock
from sse_chaos.core.judges.page.seen import Frame, SeenPage, Wire
from sse_chaos.core.judges.page.text import (
    BADGE,
    FAILURE,
    LONG,
    RETRY,
    STOP,
    Corpus,
    Stretch,
    ageless,
    phrases,
    squeeze,
    words,
)

Symptom = Literal[
    "silent_loss", "stuck", "doubled", "lost_work", "garbled", "crash", "needless_error"
]

# Seconds for which nothing may happen, on top of the longest lull of a clean run.
STILL = 0.4
_BACKEND_STILL = 1.5  # the fault's effect has to pass through a server first
_OPEN_STILL = 2.5  # the stream is open
_BACKEND_PATIENCE = 8  # a server that has shown no reaction may be about to try again
# Seconds that a page gets on the faster clock.
TO_TRY_AGAIN = 15
_TO_TIME_OUT = 600

_GLIMPSE = 0.2  # a page may hold two copies for this long while it swaps them
_MOST_PRESSES = 2
_QUOTED = 70
_DIGIT = re.compile(r"\d")
_RAW = re.compile(
    r'\ufffd|\bundefined\b|undefined$|\[object Object\]|\bNaN\b|\bdata: ?[{\["]|^data:|\{"\w+": ?'
)


@dataclass(frozen=True)
class Judgement:
    """A page with no symptom and no doubt is right."""

    symptom: Symptom | None = None
    doubt: str = ""  # why it cannot tell
    evidence: Sequence[str] = ()
    frame: Frame | None = None  # the one that shows it
    clean: Frame | None = None
    errors: Sequence[str] = ()
    told: bool = False
    lost: bool = False  # the fault lost something
    shows: Literal["all", "part", "none"] = "all"  # of the answer
    # What would bring a verdict nearer, while the page is open. None once it is in.
    needs: Literal["time", "clock"] | None = None
    sound_for: float = 0  # how long it has stood still, if no fault has touched its own streams
    # How the page may yet be brought to try again, which could be judged too.
    retry: str | None = None  # the mark of a new button
    may_come_back: bool = False  # by itself, if its clock is put forward


def judge_page(normal: Normal, pages: Sequence[SeenPage], wire: Wire) -> Judgement:
    page = normal.page_among(pages)
    if page is None:
        return Judgement(doubt="the page was never seen", needs="time")
    if page.cut:
        return Judgement(doubt="the page changed more than could be kept")
    others = [other for other in pages if other.frames[0] not in page.frames]
    after = _Aftermath(normal, page, others, wire)
    found = after.judge()
    return replace(
        found,
        frame=found.frame or after.last,
        clean=after.turn.rest,
        errors=page.errors,
        told=bool(after.told),
        lost=wire.lost,
        shows=after.shows,
        sound_for=0 if wire.by_page else page.still_for(wire.active_at),
    )


class _Aftermath:
    """One page, from the fault on."""

    def __init__(self, normal: Normal, page: SeenPage, others: list[SeenPage], wire: Wire) -> None:
        self._normal, self._page, self._others, self._wire = normal, page, others, wire
        self._struck, self.last = page.at(wire.struck_at), page.frames[-1]
        self._frames = [frame for frame in page.changes if frame.at > wire.struck_at]
        self.turn = normal.turn(self._struck.acts, self.last.acts)
        self._still = page.still_for(wire.active_at)
        before = {squeeze(line.text) for line in self._struck.lines}
        self._known = self.turn.known_lines | normal.afterthoughts | before

    def judge(self) -> Judgement:
        if found := self._garbled() or self._doubled():
            return found
        if self._still < self._time_needed or self._is_under_way:
            return self._so_far()
        if found := self._needless_error():
            return found
        retry = self._retry
        if found := self._crash() or self._lost_work():
            return replace(found, retry=retry)
        if self.told:
            may_come_back = bool(self.missing) and self.last.skipped < TO_TRY_AGAIN
            retry = retry if self.shows == "part" else None
            return Judgement(retry=retry, may_come_back=may_come_back and not self._page.reloaded)
        if (doubt := self._doubt_of_answer) and not self._is_locked_job:
            return Judgement(doubt=doubt)
        return self._unfinished() if self.missing or self._busy else Judgement()

    def _so_far(self) -> Judgement:
        if self.told or not (self.missing or self._doubt_of_answer):
            return Judgement(needs="time")
        doubt = f"the page closed before it had settled, {self._still:.1f} s after its last change"
        return Judgement(doubt=self._doubt_of_answer or doubt, needs="time")

    @property
    def _is_under_way(self) -> bool:
        """A page that has fallen back to long polling always has a request with no answer."""
        is_whole = self.turn.answer and not (self.missing or self._busy or self.told)
        is_done = is_whole and self._still >= _OPEN_STILL
        return (self._wire.pending and not is_done) or self.last.reconnecting or self._page.leaves

    @property
    def _doubt_of_answer(self) -> str:
        if self.turn.varies:
            return "the answer differs from run to run"
        return "" if self.turn.answer else "the page shows no text of the stream"

    @property
    def _is_locked_job(self) -> bool:
        """A job's page shows no text of its stream, but its controls show that it is not done."""
        is_job = self._wire.by_page and not (self.turn.answer or self.turn.varies)
        return is_job and any(map(is_lock, self._busy))

    @property
    def _time_needed(self) -> float:
        wire = self._wire
        if self._page.reloaded:
            return _OPEN_STILL + self._normal.longest_lull
        if wire.open:
            return _OPEN_STILL + wire.pause + self.turn.longest_lull(from_the_start=True)
        if self._notices(self.last):
            return STILL
        lull = self.turn.longest_lull(from_the_start=False)
        if self._is_locked_job:  # it may be waiting for something other than the stream
            return lull + _OPEN_STILL
        return lull + (STILL if wire.by_page or wire.relayed else _BACKEND_STILL)

    # What the page has told the user

    def _notices(self, frame: Frame) -> list[str]:
        """Whatever it shows that it never does with no fault."""
        turn, notices = self.turn, []
        for line in turn.own_lines(frame):
            if FAILURE.search(line.text):
                key = " ".join(words(line.text))
                is_new = key not in turn.at_rest and key not in turn.at_work
            else:
                is_new = squeeze(line.text) not in self._known
                is_new &= ageless(line.text) not in turn.ageless_lines
                is_new &= line.slot not in turn.varying_slots
                if line.slot in turn.stopwatch_slots and _DIGIT.search(line.text):
                    is_new &= squeeze(line.text) in self.last.text
            notices += [f'"{line.text}"'] * is_new
        badges = (line for line in frame.lines if BADGE.fullmatch(line.text))
        notices += [f'"{line.text}"' for line in badges if line.slot not in turn.slots]
        more = frame.signs - (turn.most_signs | self._struck.signs)
        return notices + [mark for mark in turn.own_marks(frame) if " ".join(words(mark)) in more]

    @cached_property
    def told(self) -> list[str]:
        """A notice that the press of Retry has taken away says nothing of what came after."""
        frames = [frame for frame in self._frames if frame.presses == self.last.presses]
        seen = [*map(self._notices, frames)]
        if self.last.presses:
            seen = seen[next((n for n, notices in enumerate(seen) if not notices), 0) :]
        elsewhere = (
            f'"{line.text}"'
            for page in self._others
            for frame in page.changes
            if frame.at > self._wire.struck_at
            for line in frame.lines
            if squeeze(line.text) not in self._normal.every_line
        )
        every = (notice for notices in [self._notices(self.last), *seen] for notice in notices)
        return [*dict.fromkeys((*every, *elsewhere, *self._handed_back))]

    @property
    def _handed_back(self) -> list[str]:
        """A prompt that has left the conversation for its box shows that it was not answered."""
        last, rest = self.last, self.turn.rest
        fields = {text for text in map(squeeze, last.fields) if text in rest.text}
        prompts = (each for each in last.typed[-1:] if squeeze(each) in fields)
        return [f'field "{each}"' for each in prompts if squeeze(each) not in last.text]

    @property
    def _retry(self) -> str | None:
        offered = next(filter(RETRY.match, self._notices(self.last)), None)
        return offered if self.last.presses < _MOST_PRESSES else None

    # What it shows of the answer

    @cached_property
    def missing(self) -> list[Stretch]:
        return [each for each in self.turn.answer if not _holds(self.last, each)]

    @property
    def shows(self) -> Literal["all", "part", "none"]:
        if not self.missing:
            return "all"
        lines = (line.text for line in self.last.lines)
        return "part" if any(map(self.turn.answer_lines.has_much_of, lines)) else "none"

    @cached_property
    def _busy(self) -> list[str]:
        """With the whole answer there, only what a clean run has been seen to drop again."""
        turn, last = self.turn, self.last
        traits = turn.traits(last)
        if self.missing:
            new = (key for key in traits if traits[key] in last.busy and key not in turn.at_rest)
            keys = turn.working | {*new}
        elif any(STOP.match(mark) for rest in turn.rests for mark in rest.marks):
            keys = set()
        else:
            plain = {key for key, trait in traits.items() if trait in last.busy or is_lock(trait)}
            keys = turn.working & plain - turn.at_rest
        return [trait for key, trait in traits.items() if key in keys]

    @property
    def _has_unlocked(self) -> bool:
        """True if the controls were locked for the work, and all are free again."""
        turn = self.turn
        locked = (not turn.locks.isdisjoint(turn.traits(f)) for f in (self._struck, *self._frames))
        return turn.locks.isdisjoint(turn.traits(self.last)) and any(locked)

    # The symptoms

    def _unfinished(self) -> Judgement:
        """The page has told nothing, and lacks some of the answer or is still at work."""
        wire, last = self._wire, self.last
        unlocked = self._has_unlocked
        waited = f"{self._still:.0f} s"
        if not wire.by_page and (wire.silent or not (unlocked or wire.relayed)):
            is_over = self._still >= _BACKEND_PATIENCE
            if wire.silent or not is_over:
                doubt = f"nothing had changed after {waited}, but the backend may wait longer"
                return Judgement(doubt=doubt, needs=None if is_over else "time")
        is_waiting = wire.silent or (self._busy and not (unlocked and self.missing))
        may_be_connecting = wire.by_page and self.shows == "none"
        if last.skipped < (_TO_TIME_OUT if is_waiting or may_be_connecting else TO_TRY_AGAIN):
            doubt = f"nothing had changed after {last.skipped + self._still:.0f} s"
            return Judgement(doubt=f"{doubt}, but the page may wait longer", needs="clock")
        evidence = [*self._describe_loss()]
        if self._busy:
            evidence.append(f"It still shows: {', '.join(map(_short, self._busy[:4]))}.")
        real = "" if wire.by_page else f"{waited}, and "
        evidence.append(
            f"It told the user nothing in {real}{last.skipped:.0f} s on a faster clock."
        )
        # A page that has freed its controls waits for nothing, but its cursor may still run.
        is_moving = any(sign.startswith("animation ") for sign in self._busy)
        is_stuck = is_moving or (is_waiting and self._busy)
        return Judgement("stuck" if is_stuck else "silent_loss", evidence=evidence)

    def _describe_loss(self) -> Iterator[str]:
        if not self.missing:
            return
        shown, lacking = Corpus([self.last.text]), []
        for passage in self.missing:
            pieces = shown.stretches(" ".join(passage.words))
            is_kept = [piece.is_long or (piece.found and len(piece.words) > 1) for piece in pieces]
            gone = [piece for piece, kept in zip(pieces, is_kept, strict=True) if not kept]
            lacking += [word for piece in gone for word in piece.words]
        lacking = lacking or [*self.missing[0].words]
        total = sum(len(each.words) for each in self.turn.answer)
        yield f"It lacks {len(lacking)} of the answer's {total} words: {_quote(lacking)}."

    def _garbled(self) -> Judgement | None:
        usual = [line.text for frame in (*self.turn.rests, self._struck) for line in frame.lines]
        allowed = {raw for text in usual for raw in _RAW.findall(text)}
        for frame in reversed(self._frames):
            reports = any(map(FAILURE.search, self._notices(frame)))
            for text, _ in frame.lines:
                raws = [raw for raw in _RAW.findall(text) if raw not in allowed]
                if not raws or ("\ufffd" not in raws and squeeze(text) in self._known):
                    continue
                # An error may quote what it could not read, and a stream may end in a character.
                is_cut = self._wire.lost and raws == ["\ufffd"] and text.endswith("\ufffd")
                is_quoted = reports and (self._wire.lost or "\ufffd" not in raws)
                if not (is_cut or is_quoted or self.turn.varies):
                    start = max(text.index(raws[0]) - _QUOTED // 2, 0)
                    evidence = [f'It shows "{_short(text[start:])}".']
                    return Judgement("garbled", evidence=evidence, frame=frame)
        return None

    def _doubled(self) -> Judgement | None:
        ends = [frame.at for frame in self._frames[1:]] + [float("inf")]
        lasted, latest = 0.0, None
        for frame, end in zip(self._frames, ends, strict=False):
            if twice := self._twice_in(frame):
                lasted, latest = lasted + end - frame.at, (frame, twice)
        if latest is None or lasted < _GLIMPSE:
            return None
        evidence = [f"It shows {_quote(latest[1])} once too often."]
        return Judgement("doubled", evidence=evidence, frame=latest[0])

    def _twice_in(self, frame: Frame) -> Sequence[str]:
        """A second try may stand beside the first, if the user asked or the first is marked."""
        most = self.turn.most_phrases
        if not any(count > most[key] > 0 for key, count in frame.phrases.items()):
            return self._stammer() if frame is self._frames[-1] else ()
        asked = frame.presses or frame.acts > self.turn.rest.acts or self._notices(frame)
        lines = (phrases(words(line.text)) for line in frame.lines)
        for counts in lines if asked else [frame.phrases]:
            for key, count in counts.items():
                if count > most[key] > 0 and len("".join(key)) >= LONG:
                    return key
        return ()

    def _stammer(self) -> Sequence[str]:
        """A repeat too short for a phrase, in an answer that is otherwise whole."""
        if self.missing or all(each.text in self.last.text for each in self.turn.answer):
            return ()
        said, usual = self.last.words, self.turn.rest.text
        runs = (said[n : n + size] for size in (1, 2, 3) for n in range(len(said)))
        twice = ((run, "".join(run) * 2) for run in runs if "".join(run) in self.turn.answer_lines)
        return next(
            (run for run, text in twice if text in self.last.text and text not in usual), ()
        )

    def _needless_error(self) -> Judgement | None:
        if self._wire.lost or self.last.skipped or self.turn.varies:
            return None
        notices = self._notices(self.last)
        own = [each for each in dict.fromkeys(notices) if not self._wire.sent.has_much_of(each)]
        if any(FAILURE.search(each) or RETRY.match(each) or each == "alert" for each in own):
            evidence = [f"It shows: {', '.join(map(_short, own[:4]))}.", *self._describe_loss()]
            return Judgement("needless_error", evidence=evidence)
        return None

    def _crash(self) -> Judgement | None:
        last = self.last
        is_blank = not (last.lines or last.marks or last.busy)
        if not is_blank or last.skipped > TO_TRY_AGAIN or not self.turn.rest.lines:
            return None
        return Judgement("crash", evidence=["It shows nothing at all."])

    def _lost_work(self) -> Judgement | None:
        turn, last = self.turn, self.last
        if last.skipped > TO_TRY_AGAIN:  # a session may expire on the faster clock
            return None
        kept = last.text + "".join(map(squeeze, last.fields))
        for prompt in reversed(last.typed):
            text = squeeze(prompt)
            if text not in kept and all(text in rest.text for rest in turn.rests):
                return Judgement("lost_work", evidence=[f'The prompt "{_short(prompt)}" is gone.'])
        for passage in turn.earlier:
            if passage.text in self._struck.text and not _holds(last, passage):
                evidence = [f"The earlier {_quote(passage.words)} is gone."]
                return Judgement("lost_work", evidence=evidence)
        return None


def _holds(frame: Frame, passage: Stretch) -> bool:
    """True if one line has all of its words in their order, whatever stands between them."""
    if passage.text in frame.text:
        return True
    lines = (iter(words(line.text)) for line in frame.lines)
    return any(all(word in line for word in passage.words) for line in lines)


def _short(text: str) -> str:
    return text if len(text) <= _QUOTED else text[: _QUOTED - 1] + "…"


def _quote(said: Sequence[str]) -> str:
    return f'"{_short(" ".join(said))}"'
