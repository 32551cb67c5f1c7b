"""Writes one request and its answer as an entry of a HAR."""

import json
import time
import zlib
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qsl

from sse_chaos.core.framing import FramingName
from sse_chaos.core.profile.har import EXTENSION, content_of, digest_of, pairs
from sse_chaos.core.rules.selectors import SELECTED_BODY, Request
from sse_chaos.core.values import Ending
from sse_chaos.server.capture.recording.recorder import Recorder, SeenEvents
from sse_chaos.server.transport.source import Answer

MAX_BODY = 8 << 20


class OpenAnswer:
    """One request, and as much of its answer as has come."""

    def __init__(
        self,
        recorder: Recorder,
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
        self._content_type = answer.headers.get("Content-Type", "")
        # A stream has been inflated by now.
        encoding = "" if framing else answer.headers.get("Content-Encoding", "")
        self._compressed = encoding.strip().lower() not in ("", "identity")
        self._framing = framing
        self._events = SeenEvents(framing) if framing else None
        self._waits_ms: list[int] = []
        self._body = bytearray()
        self._started_at, self._started = datetime.now(UTC), time.monotonic()

    def add(self, data: bytes) -> bool:
        """False if not all of it fits."""
        kept = data[: MAX_BODY - len(self._body)]
        self._body += kept
        if self._events is not None:
            self._waits_ms += self._events.waits_ms(kept)
        return len(kept) == len(data)

    def text(self, how: Ending | None) -> bytes:
        """The entry's JSON. `how` is None if the upstream's end has not come."""
        took_ms = round((time.monotonic() - self._started) * 1000)
        extension: dict[str, Any] = {"end": how or "abort"}
        if self._events is not None:
            end = self._events.ending(how)
            extension = {"end": end, "framing": self._framing, "waitsMs": self._waits_ms}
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
