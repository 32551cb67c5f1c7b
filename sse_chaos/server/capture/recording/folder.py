"""`--record`: saves each stream as its bytes and a profile that plays them at their pace.

Both files grow by unbuffered writes, so a recording that a crash cuts short still plays. The
profile says that the stream was cut until its end has come.
"""

import itertools
import json
import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from sse_chaos.core.dialects import SESSION_HEADERS
from sse_chaos.core.framing import FramingName
from sse_chaos.core.profile.har import played_headers
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.values import Ending
from sse_chaos.server.capture.recording.recorder import Recorder, SeenEvents
from sse_chaos.server.settings import SetupError
from sse_chaos.server.transport.source import Answer, Watcher

_SUFFIXES: dict[FramingName, str] = {"sse": ".sse", "ndjson": ".ndjson", "json-array": ".json"}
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

    def __init__(self, folder: Path, secret_names: Sequence[str]) -> None:
        super().__init__(folder, secret_names)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            taken = [int(m[0]) for p in folder.iterdir() if (m := re.match(r"[0-9]+(?=-)", p.name))]
        except OSError as error:
            raise SetupError(f"cannot record in {folder}: {error.strerror}") from None
        self._numbers = itertools.count(max(taken, default=0) + 1)

    def watch(
        self, request: Request, url: str, answer: Answer, framing: FramingName | None
    ) -> Watcher | None:
        if framing is None:
            return None
        slug = re.sub(r"[^A-Za-z0-9]+", "-", request.path).strip("-")[:60] or "root"
        try:
            with ExitStack() as files:
                path, stream = self._create(f"{slug}{_SUFFIXES[framing]}")
                files.enter_context(stream)
                profile = files.enter_context(path.with_suffix(".yaml").open("xb", buffering=0))
                _write(profile, self._profile(request, url, answer, path.name))
                files.pop_all()
        except OSError as error:
            self.warn(error.strerror)
            return None
        return _Recording(self, stream, profile, SeenEvents(framing))

    def _create(self, name: str) -> tuple[Path, BinaryIO]:
        while True:
            path = self.place / f"{next(self._numbers):04}-{name}"
            try:
                return path, path.open("xb", buffering=0)
            except FileExistsError:
                continue  # another proxy records here too

    def _profile(self, request: Request, url: str, answer: Answer, file: str) -> bytes:
        """All of it but the waits."""
        keys: dict[str, object] = {
            "urlPattern": request.path + "$",
            "method": request.method,
            "status": answer.status,
            "contentType": answer.headers.get("Content-Type", "")
            .encode("ascii", "ignore")
            .decode(),
            "file": file,
        }
        headers = played_headers(self.response_headers(answer), url)
        if kept := {n: v for n, v in headers if _KEPT_HEADER.fullmatch(n) and v.isascii()}:
            keys["responseHeaders"] = kept
        lines = "".join(f"\n    {key}: {json.dumps(value)}" for key, value in keys.items())
        return _START + _CUT + f"{lines}\n    waitsMs:\n".encode()


class _Recording:
    """The two open files of one stream."""

    def __init__(
        self, recorder: Recorder, stream: BinaryIO, profile: BinaryIO, events: SeenEvents
    ) -> None:
        self._recorder = recorder
        self._stream = stream
        self._profile = profile
        self._events = events
        self._failed = False

    def receive(self, data: bytes) -> None:
        waits = "".join(f"      - {wait}\n" for wait in self._events.waits_ms(data))
        self._save(self._stream, data)
        self._save(self._profile, waits.encode())

    def finish(self, how: Ending | None) -> None:
        with self._stream, self._profile:
            if self._events.ending(how) == "clean":
                self._profile.seek(len(_START))
                self._save(self._profile, _WHOLE)

    def _save(self, file: BinaryIO, data: bytes) -> None:
        try:
            if not self._failed:
                _write(file, data)
        except OSError as error:
            self._failed = True
            self._recorder.warn(error.strerror)


def _write(file: BinaryIO, data: bytes) -> None:
    while data:
        data = data[file.write(data) :]
