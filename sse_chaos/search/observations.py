"""What subjects are seen to do, as plain data for the judges and the reports."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sse_chaos.core.choosing.firing import Firing
from sse_chaos.core.framing import FramingName
from sse_chaos.core.judges.carried import Passage
from sse_chaos.core.judges.conduct import ConductFinding
from sse_chaos.core.judges.page.seen import SeenPage
from sse_chaos.core.judges.server import Crossing
from sse_chaos.core.judges.visit import is_browser
from sse_chaos.printable import printable
from sse_chaos.search.timeline import RequestTimeline
from sse_chaos.server.capture.exchange import Exchange
from sse_chaos.server.capture.redaction import Redaction
from sse_chaos.server.scopes.log import Entry
from sse_chaos.server.scopes.overlay import SeenRequest, is_added

_LINE_WIDTH = 300
_RELOAD_PATH = re.compile(r"\bhmr\b|live-?reload|hot-?reload|sockjs-node|browser-sync|ng-cli-ws")
_RELOAD_EVENTS = frozenset(
    # Vite's, and then those of webpack's dev server.
    {"connected", "full-reload", "custom", "prune", "ping"}
    | {"hot", "liveReload", "reconnect", "overlay", "hash", "ok", "still-ok", "warnings", "invalid"}
)
_COLOUR = re.compile(rb"\x1b\[[0-9;]*[A-Za-z]")
# Playwright's list of attachments would crowd out the error, and the next run deletes the files.
_ATTACHMENT = re.compile(r"^ +attachment #\d+: .*─\r?\n(?:.*\n){1,10}? +─+\r?$", re.MULTILINE)


def _is_the_apps_stream(exchange: Exchange) -> bool:
    """A dev server's reload socket is not: breaking it reloads the page, in no user's browser."""
    if exchange.request.direction is None:
        return bool(exchange.framing) and (exchange.status or 0) < 300
    reloads = _RELOAD_PATH.search(exchange.request.path) is not None
    return not (reloads or _RELOAD_EVENTS.issuperset(exchange.counts.event_types))


def lines_of(output: bytes) -> list[str]:
    """Without attachments and blank lines, and each cut to a width that can be read."""
    text = _ATTACHMENT.sub("", output.decode(errors="replace").expandtabs())
    return [line[:_LINE_WIDTH] for line in text.splitlines() if line.strip()]


@dataclass(frozen=True)
class Outcome:
    """How one run of a command ended, and what it printed."""

    exit_code: int | None  # negative for a signal; None when the command hung and was ended
    stdout: bytes
    stderr: bytes
    seconds: float
    cut: bool = False  # the start of stdout was left out, to keep within the bound

    @property
    def ok(self) -> bool:
        return self.exit_code == 0

    @property
    def hung(self) -> bool:
        return self.exit_code is None

    @property
    def output(self) -> str:
        text = self.stdout.decode(errors="surrogateescape")
        return text.replace("\r\n", "\n") if sys.platform == "win32" else text

    @property
    def summary(self) -> str:
        if self.exit_code is None:
            return "timed out"
        if self.exit_code < 0:
            return f"died of signal {-self.exit_code}"
        return "passed" if self.ok else f"failed with exit {self.exit_code}"

    def masked(self, redaction: Redaction) -> "Outcome":
        """Without secrets, and without colours, which could hide one."""

        def mask(output: bytes) -> bytes:
            return redaction.data(_COLOUR.sub(b"", output))

        return replace(self, stdout=mask(self.stdout), stderr=mask(self.stderr))


@dataclass(frozen=True)
class CommandRun:
    """The part of an observation that every command has."""

    outcome: Outcome

    @property
    def seconds(self) -> float:
        return self.outcome.seconds

    @property
    def summary(self) -> str:
        return self.outcome.summary


TestId = tuple[str, ...]  # Playwright's project, file and titles, or pytest's node id


def name_of(test: TestId) -> str:
    return printable(" > ".join(filter(None, test)))


def is_browsers(exchange: Exchange) -> bool:
    return is_browser(exchange.headers)


@dataclass(frozen=True)
class StreamSort:
    """What like streams have in common."""

    route: str  # the method, and the path with `*` for each id
    labels: frozenset[str]  # of its events
    path: str = field(compare=False)  # as one of them had it

    def covers(self, other: "StreamSort") -> bool:
        return self.route == other.route and self.labels >= other.labels


@dataclass(frozen=True)
class RanTest:
    """One test in a run of a whole suite."""

    id: TestId
    passed: bool
    seconds: float
    streams: frozenset[StreamSort]
    has_page: bool = False
    has_faults: bool = False  # of its own


@dataclass(frozen=True)
class Trial(CommandRun):
    """One run of a test, and what the proxy saw and did meanwhile."""

    matched: bool  # whether any added rule matched anything
    firings: list[tuple[str, Firing]]  # of the added rules
    requests: list[SeenRequest]  # in the order of their arrival
    log: list[tuple[Exchange | None, Entry]] = field(repr=False)  # of all scopes and rules
    timelines: list[RequestTimeline] = field(default_factory=list)  # only if the test failed
    test: TestId | None = None  # if it was one test of a suite, alone
    tests: list[RanTest] = field(default_factory=list)  # if it was a whole suite
    pages: list[SeenPage] = field(default_factory=list, repr=False)
    meddled_at: float | None = None  # when an observer first pressed Retry or sped a clock
    cut_short: bool = False  # the verdict on its page was in, so the test was ended
    conduct: Sequence[ConductFinding] = ()

    @property
    def summary(self) -> str:
        return "judged by its page" if self.cut_short else self.outcome.summary

    @property
    def faults(self) -> list[tuple[Exchange | None, Entry]]:
        """The added rules' firings, as the log has them."""
        return [(on, entry) for on, entry in self.log if entry["applied"] and is_added(entry)]

    @property
    def own_rules_fired(self) -> set[str]:
        """The names of the test's own rules and triggers that took effect."""
        return {e["rule"] for _, e in self.log if e["applied"] and e["rule"] and not is_added(e)}

    @property
    def streams(self) -> list[SeenRequest]:
        return [request for request in self.requests if _is_the_apps_stream(request.exchange)]


@dataclass(frozen=True)
class Relayed:
    """One run of a server between its provider and its clients."""

    number: int  # the one in its marked words
    seconds: float
    calls: Sequence[Passage] = ()
    requests: Sequence[Passage] = ()
    framing: FramingName | None = None  # of the provider's stream
    problem: str = ""  # why it cannot be judged; goes on from "the server"
    crossing: Crossing | None = None  # set unless there is a problem
    conduct: Sequence[ConductFinding] = ()  # as the provider's client

    @property
    def summary(self) -> str:
        return self.problem or "answered"
