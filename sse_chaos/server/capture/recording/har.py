"""`--record-har`: saves streams and API answers in one HAR file, in the order of their heads.

The file is only ever replaced whole, by a rename, so it is valid whenever the process dies. An
answer is in it from its head on, and is marked as cut until its end has come.
"""

import asyncio
import json
import os
import re
import time
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from sse_chaos import __version__
from sse_chaos.core.framing import FramingName
from sse_chaos.core.profile.har import EXTENSION, MAX_HAR, content_of, digest_of, pairs
from sse_chaos.core.rules.selectors import SELECTED_BODY, Request
from sse_chaos.core.values import Ending
from sse_chaos.server.capture.recording.recorder import Pace, Recorder
from sse_chaos.server.settings import SetupError
from sse_chaos.server.transport.source import Answer, Watcher

MAX_BODY = 8 << 20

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
_QUICK_SECONDS = 0.02  # while saves take less, an answer's end is saved without that rest


class HarRecorder(Recorder):
    """Keeps the entries of one HAR file, and saves it when they change."""

    def __init__(self, path: Path, secret_names: Sequence[str]) -> None:
        super().__init__(path, secret_names)
        self._entries: list[_Entry] = []
        self._full = False
        self._timer: asyncio.TimerHandle | None = None
        self._last_took = self._rested_at = 0.0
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
        page_part = request.method == "GET" and _PAGE_PART.match(_content_type(answer))
        if self._full or (not framing and (page_part or request.preflight or answer.status == 304)):
            return None
        entry = _Entry(self, _OpenAnswer(self, request, url, answer, framing))
        self._entries.append(entry)
        self.changed(ended=False)
        return entry

    def close(self) -> None:
        if self._timer is not None:
            self._save()

    def changed(self, *, ended: bool) -> None:
        rest = self._rested_at - time.monotonic()
        if rest <= 0 or (ended and self._last_took < _QUICK_SECONDS):
            self._save()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(rest, self._save)

    def _save(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        if self._full:
            return
        started = time.monotonic()
        texts = [entry.text() for entry in self._entries]
        if len(_OPENING + _CLOSING) + sum(len(text) + 2 for text in texts) > MAX_HAR:
            self._full = True
            self._entries.clear()
            self.warn(f"it has reached the limit of {MAX_HAR >> 20} MiB, and stays as it is")
            return
        try:
            self._write(texts)
        except OSError as error:
            self.warn(error.strerror)
        self._last_took = time.monotonic() - started
        self._rested_at = time.monotonic() + _REST * self._last_took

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

    def __init__(self, recorder: HarRecorder, answer: "_OpenAnswer") -> None:
        self._recorder = recorder
        self._open: _OpenAnswer | None = answer
        self._text: bytes | None = None

    def receive(self, data: bytes) -> None:
        if self._open is None:
            return
        self._text = None
        if self._open.add(data):
            self._recorder.changed(ended=False)
        else:
            self._recorder.warn(f"an answer is cut at the limit of {MAX_BODY >> 20} MiB")
            self.finish(None)

    def finish(self, how: Ending | None) -> None:
        if self._open is not None:
            self._text, self._open = self._open.text(how), None
            self._recorder.changed(ended=True)

    def text(self) -> bytes:
        if self._text is None and self._open is not None:
            self._text = self._open.text(None)
        return self._text or b""


class _OpenAnswer:
    """All that has come of one answer."""

    def __init__(
        self,
        recorder: HarRecorder,
        request: Request,
        url: str,
        answer: Answer,
        framing: FramingName | None,
    ) -> None:
        self._redaction = recorder.redaction
        self._request = request
        self._url = recorder.redaction.url(url)
        self._status, self._reason = answer.status, answer.reason or ""
        self._headers = recorder.response_headers(answer)
        self._content_type = _content_type(answer)
        # A stream has been inflated by now.
        encoding = "" if framing else answer.headers.get("Content-Encoding", "")
        self._compressed = encoding.strip().lower() not in ("", "identity")
        self._framing = framing
        self._pace = Pace(framing) if framing else None
        self._waits_ms: list[int] = []
        self._body = bytearray()
        self._started_at, self._started = datetime.now(UTC), time.monotonic()

    def add(self, data: bytes) -> bool:
        """False if not all of it fits."""
        kept = data[: MAX_BODY - len(self._body)]
        self._body += kept
        if self._pace is not None:
            self._waits_ms += self._pace.waits_ms(kept)
        return len(kept) == len(data)

    def text(self, how: Ending | None) -> bytes:
        took_ms = round((time.monotonic() - self._started) * 1000)
        extension: dict[str, Any] = {"end": how or "abort"}
        if self._framing is not None:
            extension |= {"framing": self._framing, "waitsMs": self._waits_ms}
        request = self._request_part()
        if self._request.body and "postData" not in request:
            extension["requestDigest"] = digest_of(self._request.body)
        entry = {
            "startedDateTime": self._started_at.isoformat(timespec="milliseconds"),
            "time": took_ms,
            "request": request,
            "response": self._response_part(),
            "cache": {},
            "timings": {"send": 0, "wait": 0, "receive": took_ms},
            EXTENSION: extension,
        }
        return json.dumps(entry).encode()

    def _request_part(self) -> dict[str, Any]:
        request, body = self._request, self._request.body
        part = {
            "method": request.method,
            "url": self._url,
            "queryString": pairs(parse_qsl(self._url.partition("?")[2], keep_blank_values=True)),
            **_head_part(self._redaction.headers(request.headers.items()).items()),
        }
        content = content_of(body)
        if 0 < len(body) < SELECTED_BODY and "encoding" not in content:
            mime_type = request.headers.get("content-type", "")
            part["postData"] = {"mimeType": mime_type, "text": content["text"]}
        return part

    def _response_part(self) -> dict[str, Any]:
        body = _inflated(self._body) if self._compressed else bytes(self._body)
        content = {"size": len(self._body)} if body is None else content_of(body)
        locations = (value for name, value in self._headers if name.lower() == "location")
        return {
            "status": self._status,
            "statusText": self._reason,
            "content": {"mimeType": self._content_type, **content},
            "redirectURL": next(locations, ""),
            **_head_part(self._headers),
        }


def _content_type(answer: Answer) -> str:
    return answer.headers.get("Content-Type", "")


def _head_part(headers: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """The fields that a request and a response share."""
    unknown = {"headersSize": -1, "bodySize": -1}
    return {"httpVersion": "HTTP/1.1", "cookies": [], "headers": pairs(headers), **unknown}


def _inflated(body: bytearray) -> bytes | None:
    """None unless it is gzip or zlib data that fits the limit."""
    try:
        plain = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, MAX_BODY + 1)
    except zlib.error:
        return None
    return plain if len(plain) <= MAX_BODY else None
