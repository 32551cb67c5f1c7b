"""Reads the answers in a HAR file, as the proxy, a browser, Playwright or Polly.JS saved it."""

import base64
import json
from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationError

from sse_chaos.core import codings
from sse_chaos.core.dialects import framing_of
from sse_chaos.core.framing import FRAMERS, FramingName
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import NOT_JSON, parse_json
from sse_chaos.core.profile.document import decode
from sse_chaos.core.profile.har import (
    EXTENSION,
    Extension,
    FixtureEnd,
    Har,
    HarPart,
    SavedAnswer,
    StreamAskedBy,
    digest_of,
    played_headers,
)
from sse_chaos.core.profile.problems import ProfileError, problems_of
from sse_chaos.core.redaction import REDACTED
from sse_chaos.core.values import MAX_MS, Many

MAX_HAR = 64 << 20
OWN_START = b'{"log": {"version": "1.2", "creator": {"name": "sse-chaos"'
OPEN_MARK = b" "  # in the proxy's own file, starts the line of a stream that was still open

_MAX_DECODED = 8 << 20
# Chromium's word for a request that the page stopped reading, even after its last byte.
_ABORTED = "net::ERR_ABORTED"
_SANITIZED = (
    "Chrome's sanitized export leaves out the events' data; turn on \"Allow to generate HAR with"
    ' sensitive data" in the settings of DevTools, and use "Export HAR (with sensitive data)"'
)
_STREAM_LEFT_OUT = (
    "browsers leave out a stream that is open, cut or aborted, so record it with --record-har"
)
_BODY_LEFT_OUT = "export the HAR with its content, or record with --record-har"
# Where Windows-1252 differs from Latin-1.
_AS_LATIN_1 = {
    ord(letter): byte
    for byte in range(0x80, 0xA0)
    if (letter := bytes([byte]).decode("cp1252", "ignore"))
}

ReadAttached = Callable[[str], bytes]


class _Header(HarPart):
    name: str
    value: str


class _Content(HarPart):
    size: int | None = None
    mime_type: str | None = None
    text: str | None = None
    encoding: str | None = None
    file: str | None = Field(None, alias="_file")  # Playwright's, for `content: "attach"`

    def read(self, read_attached: ReadAttached, content_encoding: str = "") -> bytes | None:
        if self.file is not None:
            return read_attached(self.file)
        if self.text is None or (self.encoding or "").lower() != "base64":
            return None if self.text is None else self.text.encode(errors="replace")
        if not self.text.startswith("["):
            return _from_base64(self.text)
        # Polly.JS saves a compressed body as it came: a list with each chunk in base64.
        body = b"".join(_from_base64(str(chunk)) for chunk in json.loads(self.text))
        body = codings.decode(body, content_encoding or "identity", _MAX_DECODED + 1)
        if len(body) > _MAX_DECODED:
            raise ValueError(f"it decodes to more than the limit of {_MAX_DECODED >> 20} MiB")
        return body


def _from_base64(text: str) -> bytes:
    return base64.b64decode("".join(text.split()), validate=True)


def _splits(url: str) -> str:
    urlsplit(url)
    return url


class _HarMessage(HarPart):
    headers: Many[_Header] = Field([])

    def header(self, name: str) -> str:
        return next((h.value for h in self.headers if h.name.lower() == name), "")


class _HarRequest(_HarMessage):
    method: str
    url: Annotated[str, AfterValidator(_splits)]
    post_data: _Content | None = None


class _HarResponse(_HarMessage):
    status: int
    content: _Content = Field(default_factory=_Content)
    failure_text: str | None = Field(None, alias="_failureText")  # Playwright's
    error: str | None = Field(None, alias="_error")  # Chrome's

    @property
    def broke(self) -> bool:
        return (self.failure_text or self.error or _ABORTED) != _ABORTED


class _ChromeEvent(HarPart):
    """An event as Chrome's developer tools save it. Their sanitized export leaves out `data`."""

    time: float = Field(allow_inf_nan=False)  # in seconds
    event_name: str = "message"
    event_id: str = ""
    data: str | None = None

    @property
    def message(self) -> Message:
        name = None if self.event_name == "message" else self.event_name
        return Message(event=name, id=self.event_id or None, data=self.data)


class _HarEntry(HarPart):
    request: _HarRequest
    response: _HarResponse
    extension: Extension | None = Field(None, alias=EXTENSION)
    events: Many[_ChromeEvent] | None = Field(None, alias="_eventSourceMessages")
    resource_type: str | None = Field(None, alias="_resourceType")


class _HarLog(HarPart):
    entries: list[Any]


class _Document(HarPart):
    log: _HarLog


def read_har(source: bytes | dict[str, Any], read_attached: ReadAttached) -> Har:
    """Raises ValueError, with what to say after the file's name.

    An entry that cannot be read becomes an answer that says why, unless no entry can be read.
    """
    try:
        entries = _Document.model_validate(_parsed(source)).log.entries
    except ValidationError as error:
        problem = problems_of(error)[0]
        raise ValueError(f"is not a HAR: {problem.key or 'it'} {problem.message}") from None
    numbered: list[tuple[int, SavedAnswer]] = []
    first_cause, readable, room = None, False, MAX_HAR
    for place, written in enumerate(entries):
        try:
            entry = _HarEntry.model_validate(written)
            # The others got no answer, left HTTP, or were answered from the browser's cache.
            if not 200 <= entry.response.status <= 599 or entry.response.status == 304:
                continue
            answer, readable = _answer_of(entry, read_attached), True
        except (ValueError, LookupError, RecursionError, codings.DecodingError) as error:
            cause = _cause(error, f"log.entries[{place}]")
            first_cause = first_cause or cause
            if (stand_in := _stand_in(written, cause)) is None:
                continue
            entry, answer = stand_in, _answer_of(stand_in, read_attached)
        if entry.response.content.file is None and (room := room - len(answer.body)) < 0:
            raise ValueError(f"decodes to more than the limit of {MAX_HAR >> 20} MiB for a HAR")
        before = numbered[-1][0] if numbered else 0
        numbered.append(((entry.extension and entry.extension.number) or before, answer))
    if not readable:
        raise ValueError(f"holds no answer to play{f': {first_cause}' if first_cause else ''}")
    return Har([answer for _, answer in sorted(numbered, key=lambda pair: pair[0])])


def _parsed(source: bytes | dict[str, Any]) -> Any:
    if isinstance(source, dict):
        return source
    if source.startswith(b"PK\x03\x04"):
        raise ValueError("is a ZIP archive; unpack it, and name the .har file in it")
    if len(source) > MAX_HAR:
        raise ValueError(f"is larger than the limit of {MAX_HAR >> 20} MiB for a HAR")
    try:
        return json.loads(decode(source))
    except ProfileError as error:
        [problem] = error.problems
        raise ValueError(f"cannot be read: line {problem.line}: {problem.message}") from None
    except (ValueError, RecursionError) as error:
        if entries := _before_torn_save(source):
            return {"log": {"entries": entries}}
        raise ValueError(f"is not a HAR, which is JSON: {error}") from None


def _before_torn_save(source: bytes) -> list[Any]:
    """The whole entries of the proxy's own file, if it was killed in the middle of a save.

    No ended answer follows such a tear. If one follows the bad line, the damage is of another kind.
    """
    entries = []
    lines = iter(source.split(b"\n")[1:] if source.startswith(OWN_START) else ())
    for line in lines:
        if (entry := parse_json(line.removesuffix(b","))) is NOT_JSON:
            break
        entries.append(entry)
    return [] if any(line.startswith(b"{") for line in lines) else entries


def _cause(error: Exception, where: str) -> str:
    if not isinstance(error, ValidationError):
        return f"there is a bad body in {where}: {error}"
    if error.title != _HarEntry.__name__:
        return f"there is a bad event in {where}"
    problem = problems_of(error)[0]
    return f"{where}{'.' * bool(problem.key)}{problem.key} {problem.message}"


def _stand_in(written: Any, cause: str) -> _HarEntry | None:
    """An entry for the same method and URL, so that its request is told what is wrong."""
    try:
        request = {key: written["request"][key] for key in ("method", "url")}
        keys = {"request": request, "response": {"status": 502}, EXTENSION: {"missing": cause}}
        return _HarEntry.model_validate(keys)
    except (ValidationError, LookupError, TypeError):
        return None


def _answer_of(entry: _HarEntry, read_attached: ReadAttached) -> SavedAnswer:
    request, response, url = entry.request, entry.response, urlsplit(entry.request.url)
    headers = played_headers(((h.name, h.value) for h in response.headers), request.url)
    content_type = next((value for name, value in headers if name.lower() == "content-type"), "")
    if not content_type and "/" in (mime_type := response.content.mime_type or ""):
        headers += played_headers([("Content-Type", content_type := mime_type)], request.url)
    body = response.content.read(read_attached, response.header("content-encoding"))
    extension = entry.extension
    if extension is None:
        framing = framing_of(content_type, url.path if response.status < 300 else "")
        extension = Extension(framing=framing, end=_end_of(entry, framing, body))
        if framing == "sse":
            extension.waits_ms = _pace(entry.events or [])
            body = _stream_of(entry, body, content_type)
    if body is None and _had_body(entry, content_type):
        left_out = _STREAM_LEFT_OUT if extension.framing or response.broke else _BODY_LEFT_OUT
        extension.missing = extension.missing or (_SANITIZED if entry.events else left_out)
    asked = (request.post_data.read(read_attached) if request.post_data else None) or b""
    extension.request_digest = extension.request_digest or digest_of(asked)
    extension.stream_asked_by = extension.stream_asked_by or _stream_asked_by(request, asked)
    return SavedAnswer(
        method=request.method.upper(),
        url=url._replace(netloc=url.netloc.rpartition("@")[2], fragment=""),
        masked_request=asked.decode(errors="replace") if REDACTED.encode() in asked else None,
        status=response.status,
        headers=headers,
        body=body or b"",
        extension=extension,
    )


def _end_of(entry: _HarEntry, framing: FramingName | None, body: bytes | None) -> FixtureEnd:
    """Chrome has an EventSource's body only if the server ended it. An end makes it reconnect."""
    if framing and entry.response.broke:
        return "abort"
    return "open" if framing and body is None and entry.resource_type == "eventsource" else "clean"


def _stream_asked_by(request: _HarRequest, body: bytes) -> StreamAskedBy | None:
    if isinstance(keys := parse_json(body), dict) and keys.get("stream") is True:
        return "body"
    return "accept" if "text/event-stream" in request.header("accept") else None


def _had_body(entry: _HarEntry, content_type: str) -> bool:
    """For an entry that holds none. A size of -1 or none at all means that it is not known."""
    response, size = entry.response, entry.response.content.size
    if entry.request.method.upper() == "HEAD" or response.status in (204, 205, *range(300, 400)):
        return False
    if entry.events or response.broke:
        return True
    if size is None or size < 0:
        empty = response.status == 202 or response.header("content-length") == "0"
        return bool(content_type) and not empty
    return size > 0


def _pace(events: list[_ChromeEvent]) -> list[float]:
    gaps = ((later.time - earlier.time) * 1000 for earlier, later in pairwise(events))
    return [0, *(round(min(max(gap, 0), MAX_MS)) for gap in gaps)] if events else []


def _stream_of(entry: _HarEntry, body: bytes | None, content_type: str) -> bytes | None:
    """The bytes that were sent: the saved body, or else the events that Chrome saw."""
    if not body and entry.events:
        if any(event.data is None for event in entry.events):
            return None
        return b"".join(FRAMERS["sse"].spell_lazily(event.message for event in entry.events))
    if body and ("charset" not in content_type.lower() or entry.resource_type == "eventsource"):
        return _as_sent(body)
    return body


def _as_sent(body: bytes) -> bytes:
    """SSE is always UTF-8, but Chromium may save it as if it were Windows-1252."""
    try:
        return body.decode().translate(_AS_LATIN_1).encode("latin-1").decode().encode()
    except UnicodeError:
        return body
