"""Reads the answers in a HAR file, as the proxy, a browser or Playwright saved it.

HAR 1.2 has no place for a stream's pace or for a cut. The proxy keeps those in the entry's
`_sseChaos` field, which `Extension` describes.
"""

import base64
import hashlib
import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any
from urllib.parse import SplitResult, parse_qs, unquote, urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from sse_chaos.core.dialects import framing_of
from sse_chaos.core.framing import FRAMERS, FramingName
from sse_chaos.core.framing.message import Message
from sse_chaos.core.framing.record import NOT_JSON, parse_json
from sse_chaos.core.profile.document import decode
from sse_chaos.core.profile.problems import ProfileError, problems_of
from sse_chaos.core.rules.selectors import SELECTED_BODY, Request
from sse_chaos.core.values import MAX_MS, AnyEnding, Ending, Many, Millis, camel

MAX_HAR = 64 << 20
EXTENSION = "_sseChaos"
REDACTED = "[redacted]"  # stands for a secret; in a saved query, it matches any value

# These describe the recorded connection, site or cache, and would be wrong for the replay.
_NOT_PLAYED = re.compile(
    r"content-(length|encoding)|transfer-encoding|connection|keep-alive|upgrade|trailer|"
    r"set-cookie|access-control-.*|alt-svc|strict-transport-security|"
    r"date|age|expires|cache-control|etag|last-modified|vary",
    re.IGNORECASE,
)
_VALID_HEADER = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+\n[^\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]*")
# Where Windows-1252 differs from Latin-1.
_AS_LATIN_1 = {
    ord(letter): byte
    for byte in range(0x80, 0xA0)
    if (letter := bytes([byte]).decode("cp1252", "ignore"))
}

ReadAttached = Callable[[str], bytes]


class _Part(BaseModel):
    """A part of a HAR. Every program adds fields of its own, so unknown ones are ignored."""

    model_config = ConfigDict(alias_generator=camel, defer_build=True, coerce_numbers_to_str=True)


class Extension(_Part):
    """What the proxy adds to an entry."""

    framing: FramingName | None = None
    waits_ms: Many[Millis] = Field([])  # before each event
    end: AnyEnding = "clean"
    request_digest: str | None = None  # stands in for a request's body that is not saved


class _Header(_Part):
    name: str
    value: str


class _Content(_Part):
    size: int | None = None
    mime_type: str | None = None
    text: str | None = None
    encoding: str | None = None
    file: str | None = Field(None, alias="_file")  # Playwright's, for `content: "attach"`

    def read(self, read_attached: ReadAttached) -> bytes | None:
        if self.file is not None:
            return read_attached(self.file)
        if self.text is not None and (self.encoding or "").lower() == "base64":
            return base64.b64decode("".join(self.text.split()), validate=True)
        return None if self.text is None else self.text.encode(errors="replace")


def _splits(url: str) -> str:
    urlsplit(url)
    return url


class _Request(_Part):
    method: str
    url: Annotated[str, AfterValidator(_splits)]
    post_data: _Content | None = None


class _Response(_Part):
    status: int
    headers: Many[_Header] = Field([])
    content: _Content = Field(default_factory=_Content)
    failure_text: str | None = Field(None, alias="_failureText")  # Playwright's
    error: str | None = Field(None, alias="_error")  # Chrome's


class _SeenEvent(_Part):
    """An event as Chrome's developer tools save it. Their sanitized export leaves out `data`."""

    time: float = Field(allow_inf_nan=False)  # in seconds
    event_name: str = "message"
    event_id: str = ""
    data: str | None = None

    @property
    def message(self) -> Message:
        name = None if self.event_name == "message" else self.event_name
        return Message(event=name, id=self.event_id or None, data=self.data)


class _Entry(_Part):
    request: _Request
    response: _Response
    extension: Extension | None = Field(None, alias=EXTENSION)
    events: Many[_SeenEvent] | None = Field(None, alias="_eventSourceMessages")


class _Log(_Part):
    entries: Many[_Entry]


class _Document(_Part):
    log: _Log


@dataclass(frozen=True, eq=False)
class SavedAnswer:
    """One entry of a HAR, ready to play."""

    method: str
    url: SplitResult
    request_digest: str
    status: int
    headers: list[tuple[str, str]]
    body: bytes | None  # None if the HAR left it out
    framing: FramingName | None
    waits_ms: list[float]
    end: Ending

    @cached_property
    def _query(self) -> dict[str, list[str]]:
        return parse_qs(self.url.query, keep_blank_values=True)

    def has_query(self, query: dict[str, list[str]]) -> bool:
        return self._query.keys() == query.keys() and all(
            REDACTED in values or values == query[key] for key, values in self._query.items()
        )

    def entry(self) -> dict[str, Any]:
        """A HAR entry with only what is needed to play this answer."""
        extension = {
            "framing": self.framing,
            "waitsMs": self.waits_ms,
            "end": self.end,
            "requestDigest": self.request_digest,
        }
        # A size with no text reads as a body that was left out.
        content = {"size": 1} if self.body is None else content_of(self.body)
        response = {"status": self.status, "headers": pairs(self.headers), "content": content}
        request = {"method": self.method, "url": self.url.geturl()}
        return {"request": request, "response": response, EXTENSION: extension}


class Har:
    """The answers of one HAR, in order, found by method and URL."""

    def __init__(self, answers: list[SavedAnswer]) -> None:
        self._answers = answers
        self._by_path: dict[tuple[str, str], list[SavedAnswer]] = {}
        for answer in answers:
            key = (answer.method, unquote(answer.url.path) or "/")
            self._by_path.setdefault(key, []).append(answer)

    def answers_to(self, request: Request) -> list[SavedAnswer]:
        """A replay is on another host and port, so the host only decides between equals."""
        at_path = self._by_path.get((request.method, unquote(request.path)), ())
        answers = [answer for answer in at_path if answer.has_query(request.query)]
        hostname = request.hostname
        return [answer for answer in answers if answer.url.hostname == hostname] or answers

    def document(self) -> dict[str, Any]:
        return {"log": {"entries": [answer.entry() for answer in self._answers]}}


def pairs(headers: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in headers]


def content_of(body: bytes) -> dict[str, Any]:
    try:
        return {"size": len(body), "text": body.decode()}
    except UnicodeDecodeError:
        return {"size": len(body), "text": base64.b64encode(body).decode(), "encoding": "base64"}


def digest_of(body: bytes) -> str:
    """The same for equal bodies. JSON is equal whatever its spacing and the order of its keys."""
    body = body[:SELECTED_BODY]
    if (value := parse_json(body)) is not NOT_JSON:
        with suppress(RecursionError):
            body = json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(body).hexdigest()


def played_headers(headers: Iterable[tuple[str, str]], url: str) -> list[tuple[str, str]]:
    """The headers that still hold in a replay. A redirect within the site becomes a path."""
    origin = re.escape(urlsplit(url).netloc)
    own_site = re.compile(rf"^(https?:)?//{origin}(/+|$|(?=[?#]))", re.IGNORECASE)
    return [
        (name, own_site.sub("/", value) if name.lower() == "location" else value)
        for name, value in headers
        if _VALID_HEADER.fullmatch(f"{name}\n{value}") and not _NOT_PLAYED.fullmatch(name)
    ]


def read_har(source: bytes | dict[str, Any], read_attached: ReadAttached) -> Har:
    """Raises ValueError, with what to say after the file's name."""
    try:
        entries = _Document.model_validate(_parsed(source)).log.entries
    except ValidationError as error:
        problem = problems_of(error, _Document)[0]
        raise ValueError(f"is not a HAR: {problem.key or 'it'} {problem.message}") from None
    answers = []
    for place, entry in enumerate(entries):
        try:
            # The others got no answer, left HTTP, or were answered from the browser's cache.
            if 200 <= entry.response.status <= 599 and entry.response.status != 304:
                answers.append(_answer_of(entry, read_attached))
        except (ValueError, LookupError) as error:
            cause = "an event is not valid" if isinstance(error, ValidationError) else error
            raise ValueError(f"has a bad body in log.entries[{place}]: {cause}") from None
    if not answers:
        raise ValueError("holds no answer to play")
    return Har(answers)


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
        raise ValueError(f"is not a HAR, which is JSON: {error}") from None


def _answer_of(entry: _Entry, read_attached: ReadAttached) -> SavedAnswer:
    request, response, url = entry.request, entry.response, urlsplit(entry.request.url)
    headers = played_headers(((h.name, h.value) for h in response.headers), request.url)
    content_type = next((value for name, value in headers if name.lower() == "content-type"), "")
    if not content_type and "/" in (mime_type := response.content.mime_type or ""):
        headers += played_headers([("Content-Type", content_type := mime_type)], request.url)
    body = response.content.read(read_attached)
    extension = entry.extension
    if extension is None:
        framing = framing_of(content_type, url.path if response.status < 300 else "")
        extension = Extension(framing=framing)
        if framing and (response.failure_text or response.error):
            extension.end = "abort"
        if framing == "sse" and not body and entry.events:
            body, extension.waits_ms = _rebuilt(entry.events)
        elif framing == "sse" and body and "charset" not in content_type.lower():
            body = _as_sent(body)
    if body is None and not _had_body(entry, content_type):
        body = b""
    asked = request.post_data.read(read_attached) if request.post_data else None
    return SavedAnswer(
        method=request.method.upper(),
        url=url._replace(netloc=url.netloc.rpartition("@")[2], fragment=""),
        request_digest=extension.request_digest or digest_of(asked or b""),
        status=response.status,
        headers=headers,
        body=body,
        framing=extension.framing,
        waits_ms=extension.waits_ms,
        end=extension.end,
    )


def _had_body(entry: _Entry, content_type: str) -> bool:
    """For an entry that holds none. A size of -1 or none at all means that it is not known."""
    response, size = entry.response, entry.response.content.size
    if entry.request.method.upper() == "HEAD" or response.status in (204, 205, *range(300, 400)):
        return False
    if entry.events or response.failure_text or response.error:
        return True
    return bool(content_type) if size is None or size < 0 else size > 0


def _rebuilt(events: list[_SeenEvent]) -> tuple[bytes | None, list[float]]:
    """The stream that these events came in, and its pace."""
    if any(event.data is None for event in events):
        return None, []
    body = b"".join(FRAMERS["sse"].spell_lazily(event.message for event in events))
    gaps = ((later.time - earlier.time) * 1000 for earlier, later in pairwise(events))
    return body, [0, *(round(min(max(gap, 0), MAX_MS)) for gap in gaps)]


def _as_sent(body: bytes) -> bytes:
    """SSE is always UTF-8, but with no charset Chromium saves it as if it were Windows-1252."""
    try:
        return body.decode().translate(_AS_LATIN_1).encode("latin-1").decode().encode()
    except UnicodeError:
        return body
