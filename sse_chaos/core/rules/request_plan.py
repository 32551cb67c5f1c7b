"""What request faults edit: the plan for one request."""

from dataclasses import dataclass, field

from sse_chaos.core.rules.plan import Finish, Silence


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: dict[str, str | None]
    body: bytes


@dataclass(slots=True)
class RequestPlan:
    """What is to happen to a request. In the header maps, None removes."""

    hang: Silence | None = None
    request_headers: dict[str, str | None] = field(default_factory=dict)
    response_headers: dict[str, str | None] = field(default_factory=dict)
    response: Response | None = None
    refusal: Finish | None = None
    in_vain: str | None = None  # as in a `Plan`
