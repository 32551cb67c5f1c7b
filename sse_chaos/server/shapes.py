"""The shapes of the control API's answers. OpenAPI and the TypeScript types are made from these.

They are plain dictionaries at run time, so they cost a log entry nothing. The keys are spelled as
they are on the wire, and the text under a key is its description.
"""

from typing import Literal, NotRequired

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from sse_chaos.core.framing import FramingName
from sse_chaos.core.judges.audit import AuditProblem
from sse_chaos.core.judges.conduct import ConductFinding
from sse_chaos.core.rules.rule import Effect
from sse_chaos.core.rules.selectors import Direction
from sse_chaos.core.values import Ending

EndedBy = Literal["upstream", "client", "fault", "error"]
ActsOn = Literal["record", "stream", "request"]
Fate = Literal["sent", "dropped", "replaced", "waiting", "not sent", "not kept"]

_with_further_keys = with_config(ConfigDict(extra="allow", use_attribute_docstrings=True))


class Health(TypedDict):
    status: str
    version: str
    caSpkiHash: str
    """The SHA-256 of the public key of `/ca.pem`, in base64."""
    forward: bool
    """True with `--intercept` or `--tunnel`."""
    trafficPort: int | None
    """The proxy's own port, if `--control-port` has moved this API off it."""
    demo: bool
    """True if the demo chat is at `/chat`."""


class ScopeSummary(TypedDict):
    scope: str
    seed: int
    rules: int
    requests: int
    open: int
    streamed: bool
    """Whether a stream has been open under the profile in force."""


class ScopeList(TypedDict):
    scopes: list[ScopeSummary]


class ReadyProfile(TypedDict):
    name: str
    description: str
    text: str


class ReadyProfiles(TypedDict):
    profiles: list[ReadyProfile]


@_with_further_keys
class RuleStatus(TypedDict):
    """A rule's keys as they were written, with its counts."""

    name: str
    fault: str
    matched: int
    fired: int


class ProfileReport(TypedDict):
    scope: str
    seed: int
    sameEveryAttempt: NotRequired[bool]
    settleMs: NotRequired[float]
    rules: list[RuleStatus]


@_with_further_keys
class LogDetail(TypedDict):
    """The further keys are what the fault settled on, such as `delayMs`."""

    url: str
    connectionId: str
    """The `id` of the request."""
    protocol: NotRequired[str]
    """The client's: `HTTP/1.1` or `HTTP/2`."""
    attempt: NotRequired[int]
    chunkIndex: NotRequired[int]
    """The event's place among all that the upstream sent, from 0."""
    nth: NotRequired[int]
    """Its place among those that the rule matched, from 1."""
    eventType: NotRequired[str | None]
    eventId: NotRequired[str | None]
    data: NotRequired[str]
    """The first 200 characters."""
    triggered: NotRequired[bool]
    reason: NotRequired[str]
    """Why the fault was not applied."""


class LogEntry(TypedDict):
    seq: int
    type: str
    """`sse:drop`, `sse:delay`, `http:respond` and so on."""
    applied: bool
    """False if the fault was chosen but could not take effect."""
    timestamp: int
    rule: str | None
    detail: LogDetail


class LogPage(TypedDict):
    entries: list[LogEntry]
    next: int
    """Pass it as `after` to get no entry twice."""
    lost: int
    """How many entries the limits have pushed out."""
    shortfall: NotRequired[str]
    """If `count` was given and not reached: the text for a failed test to show."""


class AuditReport(TypedDict):
    ok: bool
    problems: list[AuditProblem]
    message: str
    """The whole text for a failed test to show. It is empty if `ok`."""


class ConductReport(TypedDict):
    ok: bool
    """False if a finding is `required`."""
    findings: list[ConductFinding]
    message: str
    """The whole text for a failed test to show. It is empty if `ok`."""


class RequestSummary(TypedDict):
    id: str
    method: str
    url: str
    protocol: str
    """The client's: `HTTP/1.1` or `HTTP/2`."""
    status: int | None
    error: str | None
    """Why the proxy answered with a 502 or a 403 of its own."""
    inexact: NotRequired[str]
    """If a HAR answered with an entry whose request is not equal to this one, what differs."""
    stream: bool
    direction: NotRequired[Direction]
    """Only for a WebSocket. What its client sends has the socket's id and `.up`."""
    lastEventId: str | None
    open: bool
    endedBy: EndedBy | None
    eventsIn: int
    eventsOut: int
    eventTypes: list[str]
    applied: dict[str, int]
    """How often each fault took effect, such as `{"drop": 2}`."""
    stalled: bool
    startedAt: int


class Requests(TypedDict):
    requests: list[RequestSummary]
    lost: int
    """How many requests the limits have pushed out."""


class Piece(TypedDict):
    """As much of one record as one write to the client held."""

    ms: float
    """From the request's start."""
    chunk: int
    """Which write held it, from 0."""
    offset: int
    """In the delivered bytes."""
    length: int


class TimelineItem(TypedDict):
    """One record: when it came, and how it went out."""

    role: Literal["event", "comment", "filler", "oversize", "unparsed", "injected", "unkept"]
    """`unkept` stands for all the records past the upstream's kept bytes."""
    fate: Fate
    """`not sent` means that the stream ended first; `not kept`, that the proxy does not know."""
    pieces: list[Piece]
    eventType: NotRequired[str | None]
    eventId: NotRequired[str | None]
    data: NotRequired[str]
    """The first 200 characters."""
    chunkIndex: NotRequired[int | None]
    offset: NotRequired[int]
    """In the upstream's bytes."""
    length: NotRequired[int]
    arrivedMs: NotRequired[float]
    """From the request's start."""
    rule: NotRequired[str]
    """The one that sent an injected record."""
    madeBy: NotRequired[str]
    """That rule's fault, if its log entry is still kept."""
    cutOff: NotRequired[int]
    """How many of its bytes a fault kept from being sent."""


@_with_further_keys
class FaultDetail(TypedDict, total=False):
    """A log entry's `detail`, less what the request and the item say."""

    chunkIndex: int
    eventType: str | None
    data: str
    triggered: bool
    reason: str
    when: str
    ms: float


class TimelineFault(TypedDict):
    """A log entry, placed on its request's timeline."""

    seq: int
    fault: str
    rule: str | None
    applied: bool
    effect: Effect | None
    """What it did to its record or to the stream, if a timeline can show that."""
    actsOn: ActsOn
    """A fault of a record shows when that is sent; the others, when they are logged."""
    ms: float
    """From the request's start."""
    item: int | None
    """The place of its record in `timeline`, if it has one there."""
    detail: FaultDetail


class CutParts(TypedDict):
    """Which parts were too long to keep whole."""

    body: bool
    upstream: bool
    delivered: bool
    timeline: bool


class RequestDetail(RequestSummary):
    headers: dict[str, str]
    body: str
    framing: FramingName | None
    ending: Ending | None
    """How the proxy ended the answer."""
    durationMs: float | None
    elapsedMs: float
    """The duration so far, or in all."""
    cut: CutParts
    timeline: list[TimelineItem]
    faults: list[TimelineFault]


class Streams(TypedDict):
    streams: int
    """How many streams or hangs were acted on."""


class ScopeOrigin(TypedDict):
    origin: str
    """Every request to it belongs to the scope."""


class Reset(TypedDict):
    scope: str


class Mistake(TypedDict):
    line: int | None
    key: str
    message: str


class FailureReason(TypedDict):
    code: str
    message: str
    details: list[Mistake]
    """For a bad profile or trigger, each of its mistakes."""


class Failure(TypedDict):
    error: FailureReason
