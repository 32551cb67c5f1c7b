"""`--record`: saves each stream as its bytes and a profile that plays them at their pace.

Both files grow by unbuffered writes, so a recording that a crash cuts short still plays. The
profile says that the stream was cut until its end has come.
"""

import itertools
import json
import os
import re
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from sse_chaos.core.dialects import SESSION_HEADERS
from sse_chaos.core.framing import FramingName
from sse_chaos.core.profile.har import played_headers
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.values import Ending
from sse_chaos.server.capture.recording.recorder import Recorder, SeenEvents, remove, write_all
from sse_chaos.server.capture.redaction import Redaction
from sse_chaos.server.settings import SetupError
from sse_chaos.server.transport.source import HttpAnswer, Watcher

_SUFFIXES: dict[FramingName, str] = {
    "sse": ".sse",
    "ndjson": ".ndjson",
    "json-array": ".json",
    "aws-eventstream": ".eventstream",
}
# The headers that clients act on. The last pattern is for protocols that announce themselves.
_KEPT_HEADER = re.compile(
    "|".join([*SESSION_HEADERS, "(content-)?location", "retry-after(-ms)?", r"x-[-\w]+-stream"]),
    re.IGNORECASE,
)
_START = b"fixtures:\n  - "
_CUT = b"end: abort  # the recording was cut short"
_WHOLE = b"end: clean  # the recording has all of it"  # of the same length, to be written over it


class FolderRecorder(Recorder):
    """Saves streams in a folder, numbered in the order in which they start."""

    def __init__(self, folder: Path, redaction: Redaction) -> None:
        super().__init__(folder, redaction)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            taken = [int(m[0]) for p in folder.iterdir() if (m := re.match(r"[0-9]+(?=-)", p.name))]
        except OSError as error:
            raise SetupError(f"cannot record in {folder}: {error.strerror}") from None
        self._numbers = itertools.count(max(taken, default=0) + 1)

    def watch(
        self, request: Request, url: str, answer: HttpAnswer, framing: FramingName | None
    ) -> Watcher | None:
        if framing is None:
            return None
        path = self.redaction.url(request.path)
        slug = re.sub(r"[^A-Za-z0-9]+", "-", path).strip("-")[:60] or "root"
        try:
            stream, profile = self._create(f"{slug}{_SUFFIXES[framing]}")
        except OSError as error:
            self.warn(error.strerror)
            return None
        recording = _Recording(self, stream, profile, SeenEvents(framing, self.redaction))
        recording.save(
            b"", self._profile(request.method, path, url, answer, Path(stream.name).name)
        )
        return recording

    def _create(self, name: str) -> tuple[BinaryIO, BinaryIO]:
        """Two new files. A name may be taken, since another proxy may record here too."""
        while True:
            path = self.place / f"{next(self._numbers):04}-{name}"
            with suppress(FileExistsError), ExitStack() as undo:
                stream = path.open("xb", buffering=0)
                undo.callback(remove, stream)
                profile = path.with_suffix(".yaml").open("xb", buffering=0)
                undo.pop_all()
                return stream, profile

    def _profile(self, method: str, path: str, url: str, answer: HttpAnswer, file: str) -> bytes:
        """All of it but the waits."""
        content_type = self.redaction.text(answer.headers.get("Content-Type", ""))
        keys: dict[str, object] = {
            "urlPattern": path + "$",
            "method": method,
            "status": answer.status,
            "contentType": content_type.encode("ascii", "ignore").decode(),
            "file": file,
        }
        headers = played_headers(self.response_headers(answer), url)
        if kept := {n: v for n, v in headers if _KEPT_HEADER.fullmatch(n) and v.isascii()}:
            keys["responseHeaders"] = kept
        lines = "".join(f"\n    {key}: {json.dumps(value)}" for key, value in keys.items())
        return _START + _CUT + f"{lines}\n    waitsMs:\n".encode()


class _Recording:
    """The two open files of one stream. If either cannot be written, both are removed."""

    def __init__(
        self, recorder: Recorder, stream: BinaryIO, profile: BinaryIO, events: SeenEvents
    ) -> None:
        self._recorder = recorder
        self._stream = stream
        self._profile = profile
        self._events = events
        self._whole = False  # as the profile has it

    def receive(self, data: bytes) -> None:
        records, waits_ms = self._events.take(data)
        waits = "".join(f"      - {wait}\n" for wait in waits_ms)
        self.save(records, waits.encode(), whole=self._events.whole)

    def finish(self, how: Ending | None) -> None:
        with self._stream, self._profile:
            self.save(self._events.rest(), b"", whole=self._events.ending(how) == "clean")

    def save(self, records: bytes, lines: bytes, *, whole: bool = False) -> None:
        """Adds to the stream's file and to the profile."""
        if self._stream.closed:
            return
        try:
            write_all(self._stream, records)
            write_all(self._profile, lines)
            if whole != self._whole:
                self._whole = whole
                self._profile.seek(len(_START))
                write_all(self._profile, _WHOLE if whole else _CUT)
                self._profile.seek(0, os.SEEK_END)
        except OSError as error:
            self._recorder.warn(error.strerror)
            remove(self._stream)
            remove(self._profile)
