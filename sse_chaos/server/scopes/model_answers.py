"""A model's answers, kept from one run of a test for the next ones.

So a hunt pays for each answer once, and its runs differ by their faults alone. An app's own
streams are never kept: playing one would skip whatever the app does while it answers.
"""

import re
import time
from collections import Counter
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import urlsplit

from sse_chaos.core.budget import Budget, Share, Use
from sse_chaos.core.dialects import MODEL_PATHS
from sse_chaos.core.dialects.detection import Recogniser
from sse_chaos.core.framing import FRAMERS, FramingName
from sse_chaos.core.profile.script import TimedBytes
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.values import Ending
from sse_chaos.server.transport.messages import Headers
from sse_chaos.server.transport.source import HttpAnswer

_LARGEST = 4 << 20  # of one answer
_STEP_WEIGHT = 150
_LONGEST_WAIT_MS = 200
_LONGEST_ANSWER_MS = 2000
# Dates, times and ids, which an app may put into each prompt anew.
_VOLATILE = re.compile(rb"\d\d?:\d\d[\d:.]*|(?<![\w-])(?=[A-Za-z_-]{0,64}\d)[\w-]{8,}")


class KeptAnswer(NamedTuple):
    status: int
    headers: Headers
    steps: list[TimedBytes]
    memory: Share


class Question(NamedTuple):
    """Digests of a request."""

    exact: bytes
    loose: bytes  # with its volatile parts left out


@dataclass
class ModelAnswers:
    """All that one hunt has kept. `run()` gives the part that one run plays and adds to."""

    by_question: dict[bytes, list[KeptAnswer]] = field(default_factory=dict)
    fetched: int = 0  # calls that reached a model
    played: int = 0
    loosely: bool = True  # whether a question may differ in its volatile parts

    def run(self) -> "ModelCalls":
        return ModelCalls(self)


def is_model_call(request: Request) -> bool:
    """A page that calls its own origin is talking to its app, whatever the path."""
    own_page = urlsplit(request.headers.get("origin", "")).netloc == request.host
    return request.method == "POST" and request.path.endswith(MODEL_PATHS) and not own_page


class ModelCalls:
    """The calls of one run. It plays only what earlier runs kept, so a first run is all real."""

    def __init__(self, answers: ModelAnswers) -> None:
        self._answers = answers
        self._earlier = {**answers.by_question}
        self._asked: Counter[bytes] = Counter()
        self._calls: list[ModelCall] = []

    def call(self, upstream: str, request: Request, budget: Budget) -> "ModelCall":
        """`request` must have its body."""
        for other in self._calls:
            # That one was to a gateway of the app's, which must go on making this call.
            other.is_relayed |= other.is_open and other.upstream != upstream
        text = f"{upstream} {request.target} ".encode(errors="surrogateescape") + request.body
        question = Question(sha256(text).digest(), sha256(b"~" + _VOLATILE.sub(b"", text)).digest())
        call = ModelCall(self, upstream, request.path, question, Share(budget, Use.ADMITTED))
        call.kept = self._next_answer(question)
        self._answers.played += call.kept is not None
        self._answers.fetched += call.kept is None
        self._calls = [other for other in self._calls if other.is_open] + [call] * (not call.kept)
        return call

    def _next_answer(self, question: Question) -> KeptAnswer | None:
        """A question that is asked again gets the next answer that it had, and then the last."""
        for key in question[: 1 + self._answers.loosely]:
            if answers := self._earlier.get(key):
                self._asked[key] += 1
                return answers[min(self._asked[key], len(answers)) - 1]
        return None

    def keep(self, question: Question, answer: KeptAnswer) -> None:
        for key in question:
            self._answers.by_question[key] = [*self._answers.by_question.get(key, ()), answer]


class ModelCall:
    """Has the `kept` answer to play, or else watches the upstream's and keeps it if it is whole."""

    kept: KeptAnswer | None = None
    is_open = True
    is_relayed = False

    def __init__(
        self, calls: ModelCalls, upstream: str, path: str, question: Question, memory: Share
    ) -> None:
        self.upstream = upstream
        self._calls = calls
        self._path = path
        self._question = question
        self._memory = memory
        self._steps: list[TimedBytes] | None = []  # None once it is too large
        self._latest = time.monotonic()

    def watch(self, answer: HttpAnswer, framing: FramingName | None) -> "ModelCall":
        """A stream's bytes come decoded."""
        self._status, self._headers, self._framing = answer.status, answer.headers.copy(), framing
        for name in ("Content-Encoding", "Content-Length") if framing else ():
            self._headers.popall(name, None)
        return self

    def receive(self, data: bytes) -> None:
        size, now = self._memory.size + len(data) + _STEP_WEIGHT, time.monotonic()
        if self._steps is None or size > _LARGEST or not self._memory.ask(size):
            self._steps = None
            self._memory.close()
            return
        self._steps.append(TimedBytes(min(1000 * (now - self._latest), _LONGEST_WAIT_MS), data))
        self._latest = now

    def finish(self, how: Ending | None) -> None:
        self.is_open = False
        if self._steps and self._status == 200 and not self.is_relayed and self._is_whole(how):
            pace = _LONGEST_ANSWER_MS / max(_LONGEST_ANSWER_MS, sum(ms for ms, _ in self._steps))
            steps = [TimedBytes(ms * pace, data) for ms, data in self._steps]
            kept = KeptAnswer(self._status, self._headers, steps, self._memory)
            self._calls.keep(self._question, kept)

    def _is_whole(self, how: Ending | None) -> bool:
        """Also false for what is not a model's, since an app may use a model's path."""
        body = b"".join(data for _, data in self._steps or ())
        if self._framing is None:
            return how == "clean" and ("Content-Encoding" in self._headers or b'"model' in body)
        framer, recogniser = FRAMERS[self._framing](), Recogniser()
        records = framer.feed(body) + framer.finish()
        kinds = {kind for record in records if record.name for kind in recogniser.kinds(record)}
        is_models = self._path.endswith(recogniser.dialect().model_paths)
        # An SDK may hang up as soon as it has the terminal event.
        return is_models and "error" not in kinds and (how == "clean" or "done" in kinds)
