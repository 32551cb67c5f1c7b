"""What request faults edit: the plan for one request, and for its answer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from multidict import CIMultiDict

from sse_chaos.core.rules.plan import Finish, InapplicableError, Silence


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: dict[str, str | None]
    body: bytes


class HeaderEdits(dict[str, str | None]):
    """The headers that faults set. None removes one."""

    def __init__(self) -> None:
        self._last_by: dict[str, tuple[object, str | None]] = {}  # by the name in lower case

    def add(self, edits: dict[str, str | None], by: object) -> None:
        self.update(edits)
        self._last_by |= {name.lower(): (by, value) for name, value in edits.items()}

    def change(self, headers: CIMultiDict[str], by: object) -> bool:
        """Whether an edit by this rule, which no later rule has overridden, changes the headers."""
        return any(
            rule is by and headers.getall(name, [None]) != [value]
            for name, (rule, value) in self._last_by.items()
        )


class Encoder(Protocol):
    """Recodes a body on its way out. Each method returns the bytes to send now."""

    def pack(self, data: bytes) -> bytes: ...
    def end(self, *, clean: bool) -> bytes: ...


@dataclass(slots=True)
class AnswerPlan:
    """An answer whose head is known, and what is to happen to it."""

    request_headers: CIMultiDict[str]
    headers: CIMultiDict[str]  # a fault may edit them until the head is sent
    size: float  # of the body: 0 if there can be none, and inf if the head does not say
    has_body: bool
    written: int = 0  # of the body's bytes, before any encoding
    encoder: Encoder | None = None
    finish: Finish | None = None


@dataclass(slots=True)
class RequestPlan:
    """What is to happen to a request."""

    hang: Silence | None = None
    request_headers: HeaderEdits = field(default_factory=HeaderEdits)
    response_headers: HeaderEdits = field(default_factory=HeaderEdits)
    response: Response | None = None
    refusal: Finish | None = None
    answer: AnswerPlan | None = None
    # From a status to the JSON that the provider whom a fixture plays would send with it, or None.
    error_body: Callable[[int], Any] = lambda status: None
    in_vain: str | None = None  # as in a `Plan`

    def require_answer(self) -> AnswerPlan:
        if self.answer is None:
            raise InapplicableError("there was no answer to act on")
        return self.answer
