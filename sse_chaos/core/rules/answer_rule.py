"""Request faults that wait for the answer, and the changes that they can ask for."""

from abc import abstractmethod
from typing import NamedTuple

from sse_chaos.core.rules.plan import Finish
from sse_chaos.core.rules.rule import RequestRule


class CutPoint(NamedTuple):
    """Where an answer is cut: by its body's bytes before any compression, or by the clock."""

    after_bytes: int | None
    after_ms: float | None
    finish: Finish


class Compression(NamedTuple):
    flush: bool  # at each write


class AnswerRule(RequestRule):
    """A fault that is chosen with the request, but acts on its answer.

    Only the answer shows whether `change` can be made. `apply` is called at the moment that it is
    made, and only says what to log.
    """

    @property
    @abstractmethod
    def change(self) -> CutPoint | Compression: ...
