"""`--record-har`: saves streams and API answers in one new HAR file.

The file has one entry on each line. First come the answers that have ended, each written once and
before its client sees the end. After them come the streams that are still open, marked as cut and
rewritten now and then. Every save is one write that ends with the closing brackets, so the file is
valid between saves, and `core/profile/har_file.py` can read it even if a kill tears a save.
"""

import asyncio
import os
import re
import time
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from sse_chaos import __version__
from sse_chaos.core.budget import Budget, Share, Use
from sse_chaos.core.framing import FramingName
from sse_chaos.core.profile.har_file import MAX_HAR, OPEN_MARK, OWN_START
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.values import Ending
from sse_chaos.server.capture.recording.har_entry import OpenAnswer
from sse_chaos.server.capture.recording.recorder import MAX_BODY, Recorder, remove, write_all
from sse_chaos.server.capture.redaction import Redaction
from sse_chaos.server.settings import SetupError
from sse_chaos.server.transport.source import HttpAnswer, Watcher

_PAGE_PART = re.compile(
    r"\s*(text/(html|css)|\w+/(x-)?javascript|application/(wasm|font)|image/|font/|audio/|video/)",
    re.IGNORECASE,
)
_OPENING = OWN_START + f', "version": "{__version__}"}}, "entries": ['.encode()
_CLOSING = b"\n]}}\n"
_REST = 10  # a save of the open streams is followed by a rest this many times as long
_COPIES = 4  # of a body, while it becomes an entry


class HarRecorder(Recorder):
    """Makes one HAR file, and adds to it. If nothing is recorded, no file is left."""

    def __init__(self, path: Path, redaction: Redaction, budget: Budget) -> None:
        super().__init__(path, redaction)
        self._budget = budget
        self._numbers = count(1)
        self._open: dict[_EntryWatcher, None] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._rested_at = 0.0
        self._settled = self._size = 0  # the bytes up to the last ended entry, and all of them
        try:
            if not path.parent.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
            with ExitStack() as undo:
                self._file = path.open("xb", buffering=0)
                undo.callback(remove, self._file)
                self._write(_OPENING, b"")
                undo.pop_all()
        except OSError as error:
            taken = isinstance(error, FileExistsError)
            cause = "it exists; delete it, or name another file" if taken else error.strerror
            raise SetupError(f"cannot record in {path}: {cause}") from None

    def watch(
        self, request: Request, url: str, answer: HttpAnswer, framing: FramingName | None
    ) -> Watcher | None:
        content_type = answer.headers.get("Content-Type", "")
        page_part = request.method == "GET" and _PAGE_PART.match(content_type)
        if not framing and (page_part or request.preflight or answer.status == 304):
            return None
        opened = OpenAnswer(self, next(self._numbers), request, url, answer, framing)
        entry = _EntryWatcher(self, opened, Share(self._budget, Use.NEEDED))
        self._open[entry] = None
        entry.receive(b"")
        return entry

    def close(self) -> None:
        for entry in [*self._open]:
            entry.finish(None)
        if self._timer is not None:
            self._timer.cancel()
        if self._settled == len(_OPENING) and self._is_untouched():
            remove(self._file)
        self._file.close()

    def add(self, entry: "_EntryWatcher", text: bytes) -> None:
        """Saves an answer that has ended."""
        del self._open[entry]
        self.save(text)

    def save_soon(self) -> None:
        """For a change in an open stream."""
        if time.monotonic() >= self._rested_at:
            self.save()
        else:
            self._save_after_rest()

    def save(self, ended: bytes = b"") -> None:
        """During a rest, only those open streams are saved that a client takes for finished."""
        started = time.monotonic()
        rested = started >= self._rested_at
        streams = [entry.answer for entry in self._open if entry.answer.is_stream]
        shown = [OPEN_MARK + answer.text(None) for answer in streams if rested or answer.whole]
        room = MAX_HAR - self._settled - len(_CLOSING) - len(b",\n")
        if len(ended) > room:
            self.warn(f"it has reached the limit of {MAX_HAR >> 20} MiB, so answers are left out")
            ended = b""
        if sum(len(text) + 2 for text in shown) > room - len(ended):
            shown = []
        self._write_entries(ended, shown)
        if rested:
            now = time.monotonic()
            self._rested_at = now + _REST * (now - started)
        elif streams:
            self._save_after_rest()

    def _save_after_rest(self) -> None:
        if self._timer is None:
            rest = self._rested_at - time.monotonic()
            self._timer = asyncio.get_running_loop().call_later(rest, self._on_timer)

    def _on_timer(self) -> None:
        self._timer, self._rested_at = None, 0.0
        self.save()

    def _write_entries(self, ended: bytes, still_open: list[bytes]) -> None:
        if not self._is_untouched():
            self.warn("something else has moved or changed it")
            return
        lines = [b",\n" + text for text in (ended, *still_open) if text]
        if lines and self._settled == len(_OPENING):
            lines[0] = lines[0].removeprefix(b",")
        try:
            self._write(lines.pop(0) if ended else b"", b"".join(lines))
        except OSError as error:
            if ended:  # an open stream gets another try when it ends
                self.warn(error.strerror)
            with suppress(OSError):
                self._size = 0
                self._write(b"", b"")

    def _write(self, for_good: bytes, for_now: bytes) -> None:
        """Spaces cover the rest of the save before, until the file has been shortened."""
        data = for_good + for_now + _CLOSING
        self._file.seek(self._settled)
        write_all(self._file, data.ljust(self._size - self._settled))
        self._size = self._file.truncate(self._settled + len(data))
        self._settled += len(for_good)

    def _is_untouched(self) -> bool:
        try:
            found = self.place.stat()
        except OSError:
            return False
        return (
            os.path.samestat(found, os.fstat(self._file.fileno())) and found.st_size == self._size
        )


class _EntryWatcher:
    """Watches one answer, and tells the recorder when to save it."""

    def __init__(self, recorder: HarRecorder, answer: OpenAnswer, share: Share) -> None:
        self.answer = answer
        self._recorder = recorder
        self._share = share
        self._ended = self._was_whole = False

    def receive(self, data: bytes) -> None:
        answer = self.answer
        if self._ended:
            return
        if not self._share.ask(_COPIES * min(answer.size + len(data), MAX_BODY)):
            self._cut("an answer is cut for lack of memory; raise --max-memory")
        elif not answer.add(data):
            self._cut(f"an answer is cut at the limit of {MAX_BODY >> 20} MiB")
        elif answer.whole and not answer.is_stream:
            self.finish("clean")
        elif answer.whole and not self._was_whole:
            self._was_whole = True
            self._recorder.save()
        elif answer.is_stream:
            self._recorder.save_soon()

    def finish(self, how: Ending | None) -> None:
        if not self._ended:
            self._ended = True
            self._recorder.add(self, self.answer.text(how))
            self.answer.forget()
            self._share.close()

    def _cut(self, warning: str) -> None:
        self._recorder.warn(warning)
        self.finish("abort")
