"""What every rule has, whatever its fault: selectors, counting and chance.

A fault is a subclass that adds its options and an `apply`.
"""

from abc import abstractmethod
from collections.abc import Callable
from enum import Enum, IntEnum, auto
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from sse_chaos.core.rules.plan import Plan
from sse_chaos.core.rules.request_plan import RequestPlan
from sse_chaos.core.rules.selectors import (
    EVENT_KEYS,
    Direction,
    EventSelector,
    Request,
    RequestSelector,
)
from sse_chaos.core.values import (
    AnyCase,
    Count,
    Line,
    Millis,
    Model,
    Offset,
    OneOrMore,
    Probability,
    at_most_one,
)

Draw = Callable[[str], float]  # from a purpose to a number in [0, 1)
# What a fault settled on, for the log. A key that names an option also goes into the frozen
# profile, where None removes the option.
Resolved = dict[str, Any]

# What a timeline shows of a fault, beyond its name.
Effect = Literal["removes", "shortens", "repeats", "holds", "silences"]

COUNTING_KEYS = frozenset({"on_nth", "every_nth", "first_n", "after_n"})
SOCKET_KEYS = frozenset({"direction", "code", "reason", "hold_pings"})


class Level(Enum):
    """What a rule decides on."""

    REQUEST = auto()
    STREAM = auto()
    EVENT = auto()


class Side(IntEnum):
    """Where a fault acts, in relation to its event."""

    BEFORE = auto()
    ON = auto()
    AFTER = auto()


class Rule(EventSelector, RequestSelector):
    """The keys that say when a fault acts."""

    fault: str
    name: Line | None = Field(
        None, description="Names the rule in the log, and seeds its draws. Default: `drop-1`."
    )
    direction: AnyCase[Direction] | None = Field(
        None, description="On a WebSocket: `down` to the client, which is the default, or `up`."
    )
    attempt: OneOrMore[Count] | None = Field(
        None, description="Only the Nth stream, or request, that the request selectors match."
    )
    on_nth: OneOrMore[Count] | None = Field(None, description="Only the Nth match in a stream.")
    every_nth: Count | None = Field(None, description="Every Nth match in a stream.")
    first_n: Offset | None = Field(None, description="The first N matches in a stream.")
    after_n: Offset | None = Field(None, description="All but the first N matches in a stream.")
    probability: Probability = Field(1, description="From 0 to 1, or a percentage.")
    limit: Offset | None = Field(
        None, description="The most times that it takes effect in a scope."
    )

    optional: bool = Field(False, description="The audit does not mind if it never takes effect.")
    frozen_from: OneOrMore[Line] | None = Field(
        None, description="In a frozen profile: the rule that it repeats, whose name finds it too."
    )

    example: ClassVar[str]  # for the manual: a typical rule, in YAML
    finds: ClassVar[str]  # for the manual: the bug that the example exposes
    log_prefix: ClassVar[str]
    reads_dialect: ClassVar[bool] = False  # its `apply` asks the plan for the dialect
    effect: ClassVar[Effect | None] = None

    _one_way_to_count = at_most_one(*sorted(COUNTING_KEYS))

    @model_validator(mode="after")
    def _fits_its_transport(self) -> Self:
        if self.transport != "websocket":
            for key in self.given(*SOCKET_KEYS & type(self).model_fields.keys()):
                raise ValueError(f"{key!r} needs 'transport: websocket'")
        elif self.direction is not None and self.level is Level.REQUEST:
            raise ValueError(f"{self.fault} acts on the handshake, so it takes no 'direction'")
        elif reason := self.unfit_for_sockets():
            raise ValueError(reason)
        return self

    def unfit_for_sockets(self) -> str | None:
        """Why the rule has no meaning on a WebSocket, if it has none."""
        return None

    @property
    def socket_direction(self) -> Direction | None:
        """Which of a socket's streams it reaches, if any."""
        return (self.direction or "down") if self.transport == "websocket" else None

    def selects_request(self, request: Request) -> bool:
        reaches = request.direction in (None, self.socket_direction)
        return reaches and super().selects_request(request)

    @property
    @abstractmethod
    def level(self) -> Level: ...

    @property
    def side(self) -> Side:
        return Side.ON

    @property
    def reads_kinds(self) -> bool:
        return self.kind is not None

    @property
    def counts_all(self) -> bool:
        return not self.given(*COUNTING_KEYS)

    def counts(self, nth: int) -> bool:
        """Whether the counting keys let the `nth` match through."""
        if self.on_nth is not None:
            return nth in self.on_nth
        if self.every_nth is not None:
            return nth % self.every_nth == 0
        if self.first_n is not None:
            return nth <= self.first_n
        return nth > (self.after_n or 0)

    def refuse_event_selectors(self, because: str) -> None:
        if given := self.given(*sorted(EVENT_KEYS)):
            raise ValueError(f"{because}, so it takes no {given[0]!r}")


class StreamRule(Rule):
    """A fault that acts on a stream's records. Its `apply` edits a `Plan`."""

    log_prefix = "sse"
    writes: ClassVar[bool] = True  # it adds bytes, so it must never act inside a record
    needs_history: ClassVar[bool] = False

    @property
    def level(self) -> Level:
        return Level.EVENT

    @property
    def starts_after_ms(self) -> float | None:
        """For a rule at the stream's level: when it acts. None is before anything else."""
        return None

    @property
    def starts_when_idle_ms(self) -> float | None:
        """For a rule at the stream's level: how long a silence sets it off."""
        return None

    @property
    def may_follow_a_cut(self) -> bool:
        """Whether, as a trigger, it may act where the output stands in the middle of a record."""
        return not self.writes

    @abstractmethod
    def apply(self, plan: Plan, draw: Draw) -> Resolved: ...


class Moment(Model):
    """A place in a stream that no event selector can name."""

    events: Offset = Field(0, description="The upstream's events that have passed.")
    gap: Offset = Field(0, description="The upstream's bytes since then, such as comments.")
    steps: Offset = Field(0, description="The faults and heartbeats since those bytes.")
    partial: Offset = Field(0, description="The bytes of the next record that precede an ending.")

    @property
    def place(self) -> tuple[int, int, int]:
        return self.events, self.gap, self.steps


class TriggerRule(StreamRule):
    """A fault that makes sense with no event at hand, so that a test can also trigger it."""

    moment: Moment | None = Field(
        None, description="An exact place in the stream, as a frozen profile gives it."
    )

    @model_validator(mode="after")
    def _event_or_moment(self) -> Self:
        if self.moment is not None:
            self.refuse_event_selectors("a rule with 'moment' has its place already")
        return self

    @property
    def level(self) -> Level:
        return Level.EVENT if self.moment is None else Level.STREAM

    @property
    def side(self) -> Side:
        """Each such fault has a `when`, with words and a default of its own."""
        return Side.AFTER if self.when == "after" else Side.BEFORE  # type: ignore[attr-defined]


class RequestRule(Rule):
    """A fault that acts on a whole request or answer. Its `apply` edits a `RequestPlan`."""

    for_ms: Millis | None = Field(
        None,
        description="An outage: from its first hit, it hits every matching request for so long.",
    )

    log_prefix = "http"
    answers: ClassVar[bool] = False  # the first such fault to fire is the last to act

    @model_validator(mode="after")
    def _no_event_selectors(self) -> Self:
        self.refuse_event_selectors(f"{self.fault} acts on a request, before any event")
        return self

    @property
    def level(self) -> Level:
        return Level.REQUEST

    def in_outage(self, left_ms: float) -> Self:
        """The rule as it acts with so much of `forMs` left, which is what a frozen profile has."""
        return self

    @abstractmethod
    def apply(self, plan: RequestPlan, draw: Draw) -> Resolved: ...
