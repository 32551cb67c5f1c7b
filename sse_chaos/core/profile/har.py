"""The answers of a HAR, and which of them a request gets. `har_file.py` reads them."""

import base64
import hashlib
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from typing import Any, Literal
from urllib.parse import SplitResult, parse_qs, unquote, urlsplit

from pydantic import BaseModel, ConfigDict, Field

from sse_chaos.core.framing import BodyFraming
from sse_chaos.core.framing.message import as_plain_text
from sse_chaos.core.framing.record import NOT_JSON, parse_json
from sse_chaos.core.redaction import REDACTED
from sse_chaos.core.rules.selectors import SELECTED_BODY, Request, fits
from sse_chaos.core.values import AnyCase, Ending, Many, Millis, camel

EXTENSION = "_sseChaos"

FixtureEnd = Literal[Ending, "open"]
StreamAskedBy = Literal["body", "accept"]

# These describe the recorded connection, site or cache, and would be wrong for the replay.
_NOT_PLAYED = re.compile(
    r"content-(length|encoding)|transfer-encoding|connection|keep-alive|upgrade|trailer|"
    r"set-cookie|access-control-.*|alt-svc|strict-transport-security|"
    r"date|age|expires|cache-control|etag|last-modified|vary",
    re.IGNORECASE,
)
_VALID_HEADER = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+\n[^\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]*")
# What apps add to a URL to get past caches: the time in seconds or milliseconds, or Math.random().
_CACHE_BUSTER = re.compile(r"(1[5-9]|2[01])\d{8}(\d{3})?(\.\d+)?|0\.\d{8,}")
_SHOWN = 200  # characters of a path or of a list of keys
_MOST_COMPARED = 200  # paths, in the search for the nearest


class HarPart(BaseModel):
    """A part of a HAR. Every program adds fields of its own, so unknown ones are ignored."""

    model_config = ConfigDict(alias_generator=camel, defer_build=True, coerce_numbers_to_str=True)


class Extension(HarPart):
    """What the proxy adds to an entry, since HAR 1.2 has no place for a stream's pace or a cut."""

    number: int = 0  # its place in the order in which the answers started
    framing: BodyFraming | None = None
    waits_ms: Many[Millis] = Field([])  # before each event
    end: AnyCase[FixtureEnd] = "clean"
    request_digest: str | None = None  # stands in for a request's body that is not saved
    stream_asked_by: StreamAskedBy | None = None  # likewise
    missing: str | None = None  # why the response's body is not saved


@dataclass(frozen=True, eq=False)
class SavedAnswer:
    """One entry of a HAR, ready to play."""

    method: str
    url: SplitResult
    masked_request: str | None  # the request's body, if a secret is masked in it
    status: int
    headers: list[tuple[str, str]]
    body: bytes
    extension: Extension  # worked out from the entry, if another program saved it

    @cached_property
    def path(self) -> str:
        return unquote(self.url.path) or "/"

    @cached_property
    def _query(self) -> dict[str, list[str]]:
        return parse_qs(self.url.query, keep_blank_values=True)

    def differing_keys(self, request: Request) -> list[str]:
        """Those of the two queries that are not in both with equal values."""
        saved, given = self._query, request.query
        return [key for key in saved | given if not fits(saved.get(key), given.get(key))]

    def has_query_but_for_time(self, request: Request) -> bool:
        return all(
            _CACHE_BUSTER.fullmatch(value)
            for key in self.differing_keys(request)
            for value in (*self._query.get(key, [""]), *request.query.get(key, [""]))
        )

    def has_body_of(self, request: Request) -> bool:
        if self.extension.request_digest == digest_of(request.body):
            return True
        if self.masked_request is None:
            return False
        if request.json is NOT_JSON:
            return fits(self.masked_request, request.body.decode(errors="replace"))
        with suppress(RecursionError):
            return fits(parse_json(self.masked_request), request.json)
        return False

    def is_form_wanted(self, request: Request) -> bool:
        """False if it is a stream and the request asks for none, or the other way round."""
        body, saved = request.json, self.extension
        wanted = body.get("stream") if isinstance(body, dict) else None
        if saved.framing is None:
            unasked = wanted is True and self.status < 300 and saved.stream_asked_by != "body"
            return not unasked or saved.request_digest == digest_of(request.body)
        if wanted is False:
            return saved.request_digest == digest_of(request.body)
        if saved.stream_asked_by == "accept" and not wanted:
            return bool(re.search(r"event-stream|\*", request.headers.get("accept", "*")))
        # Where the answer is NDJSON, a stream is the default.
        left_out = isinstance(body, dict) and wanted is None and saved.framing == "sse"
        return not (left_out and saved.stream_asked_by == "body")

    def entry(self) -> dict[str, Any]:
        """A HAR entry with only what is needed to play this answer."""
        extension = self.extension.model_dump(by_alias=True, exclude={"number"})
        content = content_of(self.body)
        response = {"status": self.status, "headers": pairs(self.headers), "content": content}
        request: dict[str, Any] = {"method": self.method, "url": self.url.geturl()}
        if self.masked_request is not None:
            request["postData"] = {"text": self.masked_request}
        return {"request": request, "response": response, EXTENSION: extension}


class Har:
    """The answers of one HAR, in order, found by method and URL."""

    def __init__(self, answers: list[SavedAnswer]) -> None:
        self._answers = answers
        self._masked_paths = [answer for answer in answers if REDACTED in answer.path]
        self._by_path: dict[str, list[SavedAnswer]] = {}
        for answer in answers:
            self._by_path.setdefault(answer.path, []).append(answer)

    def at_url(self, request: Request) -> list[SavedAnswer]:
        """A replay is on another host and port, so the host only decides between equals."""
        at_path = [answer for answer in self.at_path(request) if answer.method == request.method]
        answers = [answer for answer in at_path if not answer.differing_keys(request)]
        answers = answers or [a for a in at_path if a.has_query_but_for_time(request)]
        hostname = request.hostname
        return [answer for answer in answers if answer.url.hostname == hostname] or answers

    def answers_to(self, request: Request) -> list[SavedAnswer]:
        return [answer for answer in self.at_url(request) if answer.is_form_wanted(request)]

    def nearest(self, request: Request) -> str:
        """For a request that has no answer here: the most similar entry, and what differs."""
        near = self.at_url(request) or self.at_path(request) or self._at_nearest_path(request)
        answer = min(
            near, key=lambda a: (a.method != request.method, len(a.differing_keys(request)))
        )
        differences = ["the method"] * (answer.method != request.method)
        differences += ["the path"] * (not fits(answer.path, unquote(request.path)))
        differences += [query_difference(answer, request)] * bool(answer.differing_keys(request))
        entry = f"the HAR's nearest entry is {answer.method} {answer.path[:_SHOWN]}"
        if differences and not self.at_url(request):
            return f"{entry}, which differs in {' and '.join(differences)}"
        if answer.extension.framing is None:
            return f"{entry}, which is no stream, but this request asks for one"
        return f"{entry}, which is a stream, but this request asks for none"

    def document(self) -> dict[str, Any]:
        return {"log": {"entries": [answer.entry() for answer in self._answers]}}

    def at_path(self, request: Request) -> list[SavedAnswer]:
        path = unquote(request.path)
        return self._by_path.get(path) or [
            answer for answer in self._masked_paths if fits(answer.path.split("/"), path.split("/"))
        ]

    def _at_nearest_path(self, request: Request) -> list[SavedAnswer]:
        matcher = SequenceMatcher(b=request.path[:_SHOWN])

        def likeness(path: str) -> float:
            matcher.set_seq1(path[:_SHOWN])
            return matcher.ratio()

        steps = set(request.path.split("/"))
        paths = sorted(self._by_path, key=lambda path: len(steps ^ set(path.split("/"))))
        return self._by_path[max(paths[:_MOST_COMPARED], key=likeness)]


def with_equal_body(answers: list[SavedAnswer], request: Request) -> list[SavedAnswer]:
    return [answer for answer in answers if answer.has_body_of(request)]


def query_difference(answer: SavedAnswer, request: Request) -> str:
    """Names the keys and no value, since a HAR from another program has its secrets unmasked."""
    return f"the query's {', '.join(f'`{key}`' for key in answer.differing_keys(request))[:_SHOWN]}"


def pairs(headers: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in headers]


def content_of(body: bytes) -> dict[str, Any]:
    if (text := as_plain_text(body)) is not None:
        return {"size": len(body), "text": text}
    return {"size": len(body), "text": base64.b64encode(body).decode(), "encoding": "base64"}


@lru_cache(maxsize=1)  # a request is compared with many answers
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
