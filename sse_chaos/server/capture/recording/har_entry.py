"""Writes one request and its answer as an entry of a HAR."""

import json
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qsl

from sse_chaos.core.codings import DecodingError, decode
from sse_chaos.core.framing import FramingName
from sse_chaos.core.profile.har import EXTENSION, content_of, digest_of, pairs
from sse_chaos.core.rules.selectors import SELECTED_BODY, Request
from sse_chaos.core.values import Ending
from sse_chaos.server.capture.recording.recorder import MAX_BODY, Recorder, SeenEvents
from sse_chaos.server.transport.messages import has_body
from sse_chaos.server.transport.source import HttpAnswer


class OpenAnswer:
    """One request, and as much of its answer as has come. Its text has the secrets masked."""

    def __init__(
        self,
        recorder: Recorder,
        number: int,
        request: Request,
        url: str,
        answer: HttpAnswer,
        framing: FramingName | None,
    ) -> None:
        self.is_stream = framing is not None
        self.size = 0  # of what has come
        self._redaction = recorder.redaction
        self._number = number
        self._request = request
        self._saved_request: tuple[int, dict[str, Any]] | None = None  # with its body's size then
        self._url = recorder.redaction.url(url)
        self._status, self._reason = answer.status, recorder.redaction.text(answer.reason or "")
        self._headers = recorder.response_headers(answer)
        self._content_type = recorder.redaction.text(answer.headers.get("Content-Type", ""))
        self._encoding = answer.headers.get("Content-Encoding", "identity")
        has_one = has_body(request.method, answer.status)
        self._length = answer.headers.get("Content-Length", "").strip() if has_one else "0"
        self._framing = framing
        self._events = SeenEvents(framing, recorder.redaction) if framing else None
        self._waits_ms: list[int] = []
        self._body = bytearray()  # a stream's is decoded and masked; any other is as it came
        self._started_at, self._started = datetime.now(UTC), time.monotonic()

    @property
    def whole(self) -> bool:
        """True if a client can take the answer for finished, with no need of the upstream's end."""
        return self._events.whole if self._events else self._length == str(self.size)

    def add(self, data: bytes) -> bool:
        """False if not all of it fits."""
        kept = data[: MAX_BODY - self.size]
        self.size += len(kept)
        records, waits_ms = self._events.take(kept) if self._events else (kept, [])
        self._body += records
        self._waits_ms += waits_ms
        return len(kept) == len(data)

    def forget(self) -> None:
        """Frees the body, since an answer may go on long after it was cut in the recording."""
        self._body, self._waits_ms, self._events = bytearray(), [], None
        self._saved_request = None

    def text(self, how: Ending | None) -> bytes:
        """The entry's JSON, on one line. `how` is None if the upstream's end has not come."""
        took_ms = round((time.monotonic() - self._started) * 1000)
        extension: dict[str, Any] = {"number": self._number, "end": how or "abort"}
        if self._events is not None:
            end = self._events.ending(how)
            extension |= {"end": end, "framing": self._framing, "waitsMs": self._waits_ms}
        if self._saved_request is None or self._saved_request[0] != len(self._request.body):
            self._saved_request = (len(self._request.body), self._request_part())
        request = self._saved_request[1]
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
            mime_type = self._redaction.text(request.headers.get("content-type", ""))
            part["postData"] = {
                "mimeType": mime_type,
                "text": self._redaction.text(content["text"]),
            }
        return part

    def _response_part(self) -> dict[str, Any]:
        body = self._shown_body()
        content = {"size": self.size} if body is None else content_of(body)
        locations = (value for name, value in self._headers if name.lower() == "location")
        return {
            "status": self._status,
            "statusText": self._reason,
            "content": {"mimeType": self._content_type, **content},
            "redirectURL": next(locations, ""),
            **_head_part(self._headers),
        }

    def _shown_body(self) -> bytes | None:
        """None if it cannot be decoded within the limit, so that its secrets cannot be found."""
        if self._events is not None:
            return bytes(self._body) + self._events.rest()
        try:
            plain = decode(bytes(self._body), self._encoding, MAX_BODY + 1)
        except DecodingError:
            return None
        return self._redaction.data(plain) if len(plain) <= MAX_BODY else None


def _head_part(headers: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """The fields that a request and a response share."""
    unknown = {"headersSize": -1, "bodySize": -1}
    return {"httpVersion": "HTTP/1.1", "cookies": [], "headers": pairs(headers), **unknown}
