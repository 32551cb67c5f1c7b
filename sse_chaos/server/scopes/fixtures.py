"""A scope's fixtures at work: which one answers a request, and what each has played so far."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from sse_chaos.core.dialects import LLM_DIALECTS, Dialect, LlmDialect, recognise
from sse_chaos.core.dialects.dialect import status_text
from sse_chaos.core.profile import Profile
from sse_chaos.core.profile.fixture import Fixture, FixtureFile, NamedFraming
from sse_chaos.core.profile.har import Har, SavedAnswer, query_difference, with_equal_body
from sse_chaos.core.rules.selectors import Request
from sse_chaos.server.capture.exchange import Exchange

_FIRST = 8  # events


@dataclass
class ActiveFixture:
    """One fixture and its counts in one scope. Its file is shared with the other scopes."""

    fixture: Fixture
    file: FixtureFile | None
    max_queues: int
    requests: int = 0
    _played: set[SavedAnswer] = field(default_factory=set)
    # For `continue`: the events taken before the latest request, and that request.
    _queues: dict[Hashable, tuple[int, Exchange]] = field(default_factory=dict)

    @property
    def har(self) -> Har | None:
        return self.file.har if self.file and self.fixture.har is not None else None

    def has_answer(self, request: Request) -> bool:
        """False if its HAR lacks the request, or its model is not the one being called."""
        if (llm := self.fixture.llm) is not None:
            return LLM_DIALECTS[llm.dialect].answers(request.path, request.query)
        return self.har is None or bool(self.har.answers_to(request))

    def selects_request(self, request: Request) -> bool:
        return self.fixture.selects_request(request) and self.has_answer(request)

    def dialect(self, request: Request) -> Dialect | None:
        """Of its answer to a request that it selects, as far as the first events show."""
        fixture, saved = self.fixture, self.file.data if self.file else None
        if fixture.llm is not None:
            return LLM_DIALECTS[fixture.llm.dialect]
        if self.har is not None:
            saved = self.har.answers_to(request)[0].body
        slices = islice(fixture.script(fixture.framing_for(request), saved).event_ends(), _FIRST)
        events = islice((end.event for ends in slices for end in ends), _FIRST)
        return next(filter(None, map(recognise, events)), None)

    def next_saved(self, request: Request) -> tuple[SavedAnswer, str | None] | None:
        """An answer, and how its request differs from this one.

        Answers to an equal body come first, and their last repeats. Otherwise it is the next one.
        """
        answers = self.har.answers_to(request) if self.har else []
        equal = with_equal_body(answers, request)
        unplayed = (answer for answer in equal or answers if answer not in self._played)
        if (answer := next(unplayed, equal[-1] if equal else None)) is None:
            return None
        self._played.add(answer)
        differences = [query_difference(answer, request)] if answer.differing_keys(request) else []
        differences += [] if equal else ["the body"]
        inexact = f"the recorded request differs in {' and '.join(differences)}"
        return answer, inexact if differences else None

    def join_queue(self, queue: Hashable, exchange: Exchange) -> int:
        """How many events the earlier requests to this queue have taken."""
        taken = 0
        if queue in self._queues:
            before, previous = self._queues.pop(queue)
            taken = before + previous.counts.events_taken
        self._queues[queue] = (taken, exchange)
        if len(self._queues) > self.max_queues:
            del self._queues[next(iter(self._queues))]
        return taken


class Fixtures:
    """The fixtures and the named framings of one scope."""

    def __init__(self, profile: Profile, max_queues: int) -> None:
        self.active = [ActiveFixture(*pair, max_queues) for pair in profile.fixtures]
        self.framings = profile.framings
        selectors = [*(fixture for fixture, _ in profile.fixtures), *profile.framings]
        self.reads_body = any(selector.reads_body for selector in selectors)

    def framing_named_for(self, request: Request) -> NamedFraming | None:
        return next((f.framing for f in request.matching(self.framings)), None)

    def may_answer(self, request: Request) -> bool:
        """True if a fixture could answer the request that a preflight announces."""
        return any(a.fixture.selects_url(request) and a.has_answer(request) for a in self.active)

    def error_body(self, request: Request, status: int) -> Any:
        """The JSON for this status of the provider whose fixture would answer, or None."""
        for active in request.matching(self.active):
            if isinstance(dialect := active.dialect(request), LlmDialect):
                return dialect.http_error(status, status_text(status))
        return None

    def may_replay(self, request: Request) -> bool:
        """True if a HAR has the request's URL, so that the body decides whether it answers."""
        return any(har.at_url(request) for har in self._hars(request))

    def nearest_saved(self, request: Request) -> str | None:
        """What to say of a request that no HAR answers, if there is a HAR for it."""
        hars = self._hars(request)
        missed = [] if any(har.answers_to(request) for har in hars) else hars
        har = max(missed, key=lambda har: bool(har.at_path(request)), default=None)
        return har.nearest(request) if har else None

    def _hars(self, request: Request) -> list[Har]:
        return [a.har for a in self.active if a.har and a.fixture.selects_url(request)]

    def choose(self, request: Request) -> ActiveFixture | None:
        """The first fixture that matches. Each one counts the request, whichever answers."""
        matching = request.matching(self.active)
        for active in matching:
            active.requests += 1
        for active in matching:
            if active.fixture.attempt is None or active.requests in active.fixture.attempt:
                return active
        return None
