"""`--record-har`: saves streams and API answers in one HAR file, in the order of their heads.

The file is only ever replaced whole, by a rename, so it is valid whenever the process dies. An
answer is in it from its head on, and is marked as cut until its end has come.

A small file is saved as soon as an answer ends, so it holds the answer when the client does. A
larger one is written by a thread, since that takes long enough to make every stream late.
"""

import asyncio
import os
import re
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from sse_chaos import __version__
from sse_chaos.core.framing import FramingName
from sse_chaos.core.profile.har import MAX_HAR
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.values import Ending
from sse_chaos.server.capture.recording.har_entry import MAX_BODY, OpenAnswer
from sse_chaos.server.capture.recording.recorder import Recorder
from sse_chaos.server.settings import SetupError
from sse_chaos.server.transport.source import Answer, Watcher

_PAGE_PART = re.compile(
    r"\s*(text/(html|css)|\w+/(x-)?javascript|application/(wasm|font)|image/|font/|audio/|video/)",
    re.IGNORECASE,
)
_OPENING = (
    '{"log": {"version": "1.2", '
    f'"creator": {{"name": "sse-chaos", "version": "{__version__}"}}, "entries": [\n'
).encode()
_CLOSING = b"\n]}}\n"
_REST = 10  # a save is followed by a rest this many times as long
SMALL_FILE = 1 << 20


class HarRecorder(Recorder):
    """Keeps the entries of one HAR file, and saves it when they change."""

    def __init__(self, path: Path, secret_names: Sequence[str]) -> None:
        super().__init__(path, secret_names)
        self._entries: list[_Entry] = []
        self._size = 0  # of the latest save
        self._unsaved = self._writing = self._closed = False
        self._thread = ThreadPoolExecutor(1)
        self._timer: asyncio.TimerHandle | None = None
        self._rested_at = 0.0
        try:
            self._path = Path(os.path.realpath(path))
            self._draft = self._path.parent / f".{self._path.name}.{os.getpid()}.tmp"
            if self._path.exists() and not self._path.is_file():
                raise SetupError(f"cannot record in {path}: it is not a file")
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # An earlier recording stays until there is an answer to replace it with.
            self._write([], replace=not self._path.exists())
        except OSError as error:
            raise SetupError(f"cannot record in {path}: {error.strerror}") from None

    def watch(
        self, request: Request, url: str, answer: Answer, framing: FramingName | None
    ) -> Watcher | None:
        content_type = answer.headers.get("Content-Type", "")
        page_part = request.method == "GET" and _PAGE_PART.match(content_type)
        if self._full or (not framing and (page_part or request.preflight or answer.status == 304)):
            return None
        entry = _Entry(self, OpenAnswer(self, request, url, answer, framing))
        self._entries.append(entry)
        self.changed(ended=False)
        return entry

    def close(self) -> None:
        self._thread.shutdown()
        self._closed, self._writing = True, False
        if self._unsaved:
            self._save()

    def changed(self, *, ended: bool) -> None:
        self._unsaved = True
        if self._writing:
            return
        rest = self._rested_at - time.monotonic()
        if rest <= 0 or self._closed or (ended and self._size <= SMALL_FILE):
            self._save()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(rest, self._save)

    def _save(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer, self._unsaved = None, False
        if self._full:
            return
        started = time.monotonic()
        texts = [entry.text() for entry in self._entries]
        self._size = len(_OPENING + _CLOSING) + sum(len(text) + 2 for text in texts)
        if self._full:
            self._entries.clear()
            self.warn(f"it has reached the limit of {MAX_HAR >> 20} MiB, and stays as it is")
        elif self._size <= SMALL_FILE or self._closed:
            self._write_or_warn(texts)
            self._saved(started)
        else:
            self._writing = True
            loop = asyncio.get_running_loop()
            written = loop.run_in_executor(self._thread, self._write_or_warn, texts)
            written.add_done_callback(lambda _: self._saved(started))

    @property
    def _full(self) -> bool:
        return self._size > MAX_HAR

    def _saved(self, started: float) -> None:
        now = time.monotonic()
        self._writing, self._rested_at = False, now + _REST * (now - started)
        if self._unsaved:
            self.changed(ended=False)

    def _write_or_warn(self, entries: list[bytes]) -> None:
        try:
            self._write(entries)
        except OSError as error:
            self.warn(error.strerror)

    def _write(self, entries: list[bytes], *, replace: bool = True) -> None:
        try:
            with self._draft.open("wb") as draft:
                draft.write(_OPENING)
                for place, entry in enumerate(entries):
                    draft.writelines((b",\n" * bool(place), entry))
                draft.write(_CLOSING)
            if replace:
                self._draft.replace(self._path)
        finally:
            with suppress(OSError):
                self._draft.unlink()


class _Entry:
    """One request and its answer. Once that has ended, only the entry's text is kept."""

    def __init__(self, recorder: HarRecorder, answer: OpenAnswer) -> None:
        self._recorder = recorder
        self._open: OpenAnswer | None = answer
        self._text: bytes | None = None

    def receive(self, data: bytes) -> None:
        if self._open is None:
            return
        self._text = None
        if self._open.add(data):
            self._recorder.changed(ended=False)
        else:
            self._recorder.warn(f"an answer is cut at the limit of {MAX_BODY >> 20} MiB")
            self.finish("abort")

    def finish(self, how: Ending | None) -> None:
        if self._open is not None:
            self._text, self._open = self._open.text(how), None
            self._recorder.changed(ended=True)

    def text(self) -> bytes:
        if self._text is None and self._open is not None:
            self._text = self._open.text(None)
        return self._text or b""
