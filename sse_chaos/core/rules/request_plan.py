"""What request faults edit: the plan for one request."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sse_chaos.core.rules.plan import Finish, Silence


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: dict[str, str | None]
    body: bytes


class CutPoint(NamedTuple):
    """Where an answer is cut: by its body's bytes before any compression, or by the clock."""

    after_bytes: int | None
    after_ms: float | None
    finish: Finish


class Compression(NamedTuple):
    flush: bool  # at each write


@dataclass(slots=True)
class RequestPlan:
    """What is to happen to a request. In the header maps, None removes."""

    hang: Silence | None = None
    request_headers: dict[str, str | None] = field(default_factory=dict)
    response_headers: dict[str, str | None] = field(default_factory=dict)
    response: Response | None = None
    refusal: Finish | None = None
    # A change that waits for the answer. It is logged only when it is made, or cannot be.
    on_answer: CutPoint | Compression | None = None
