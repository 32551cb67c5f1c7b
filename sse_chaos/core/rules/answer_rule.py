"""Request faults that wait for the answer."""

from typing import NamedTuple

from multidict import CIMultiDict

from sse_chaos.core.rules.request_plan import AnswerPlan
from sse_chaos.core.rules.rule import RequestRule


class Due(NamedTuple):
    """When a fault acts on an answer. With neither field, it is just before the head is sent."""

    after_bytes: int | None = None  # of the body; with 0, it acts before any other fault
    after_ms: float | None = None  # since the head


class AnswerRule(RequestRule):
    """A fault that is chosen with the request, and applied to its answer when it is due."""

    @property
    def due(self) -> Due:
        return Due()

    def prepare(self, answer: AnswerPlan) -> None:
        """Sees the head before it is sent. Raises InapplicableError if it will never be due."""

    def recodes(self, request_headers: CIMultiDict[str]) -> bool:
        """Whether it would give the answer to such a request a content coding of its own."""
        return False
