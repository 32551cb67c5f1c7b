"""A scope's fixtures at work: which one answers a request, and what each has played so far."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from sse_chaos.core.dialects import LLM_DIALECTS
from sse_chaos.core.profile import Profile
from sse_chaos.core.profile.fixture import Fixture, FixtureFile, NamedFraming
from sse_chaos.core.profile.har import SavedAnswer, digest_of
from sse_chaos.core.rules.selectors import Request
from sse_chaos.server.capture.exchange import Exchange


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

    def saved_answers(self, request: Request) -> list[SavedAnswer]:
        return self.file.har.answers_to(request) if self.file and self.file.har else []

    def has_answer(self, request: Request) -> bool:
        """False if its HAR lacks the method and URL, or its model is not the one being called."""
        if (llm := self.fixture.llm) is not None:
            return LLM_DIALECTS[llm.dialect].answers(request.path, request.query)
        return self.fixture.har is None or bool(self.saved_answers(request))

    def selects_request(self, request: Request) -> bool:
        return self.fixture.selects_request(request) and self.has_answer(request)

    def next_saved(self, request: Request) -> SavedAnswer | None:
        """Answers to an equal body come first, and their last repeats. Otherwise the next one."""
        answers, digest = self.saved_answers(request), digest_of(request.body)
        equal = [answer for answer in answers if answer.request_digest == digest]
        for answer in equal or answers:
            if answer not in self._played:
                self._played.add(answer)
                return answer
        return equal[-1] if equal else None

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

    def choose(self, request: Request) -> ActiveFixture | None:
        """The first fixture that matches. Each one counts the request, whichever answers."""
        matching = request.matching(self.active)
        for active in matching:
            active.requests += 1
        for active in matching:
            if active.fixture.attempt is None or active.requests in active.fixture.attempt:
                return active
        return None
