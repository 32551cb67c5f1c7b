"""What a rule did: its log entry, and what a frozen profile needs to repeat it."""

from dataclasses import dataclass
from typing import Any

from sse_chaos.core.choosing.history import History
from sse_chaos.core.framing.record import Record
from sse_chaos.core.rules.rule import Resolved, Rule

EXCERPT = 200  # characters that a log entry or a timeline has of an event's name, id and data


@dataclass(slots=True)
class FrozenPlace:
    """Where in its stream a trigger, a timer or a replay acted."""

    counts: tuple[int, int, int]  # the events, gap and steps of a `Moment`
    # Ordinary keys, such as `onNth` and `when`, for as long as they would give the same bytes.
    keys: dict[str, Any] | None
    partial: int = 0
    replayed: History | None = None


@dataclass(slots=True, eq=False, kw_only=True)
class Tally:
    """How often a rule has fired, and how often the client could not notice that.

    `in_vain` may rise or fall until the answer has ended, so read it only when it is needed.
    """

    fired: int = 0
    in_vain: int = 0  # firings that left the bytes, the timing and the ending as they were
    why_in_vain: str = ""  # for the latest of them, as a clause in plain words


@dataclass(slots=True)
class Firing:
    """One applied fault, with all that is needed to repeat it deterministically."""

    tally: Tally
    rule: Rule
    resolved: Resolved
    attempt: int | None  # None for a trigger
    nth: int | None = None
    place: FrozenPlace | None = None
    order: tuple[int, ...] = ()  # among the rules that act on one event or request
    in_vain: bool = False
    # The further silences of a stall that a test stepped through. The log does not have them.
    later_silences: "list[Firing] | None" = None

    def count_as_in_vain(self, why: str) -> None:
        self.tally.in_vain += not self.in_vain
        self.tally.why_in_vain, self.in_vain = why, True

    def count_as_noticed(self) -> None:
        self.tally.in_vain -= self.in_vain
        self.in_vain = False


@dataclass(slots=True)
class Log:
    type: str
    applied: bool
    rule: str | None
    detail: dict[str, Any]
    firing: Firing | None = None


def describe(record: Record, index: int | None) -> dict[str, Any]:
    """What a log entry or a timeline says of a record, whose event has this place in its stream."""
    event_id = record.id
    return {
        "chunkIndex": index,
        "eventType": record.name and record.name[:EXCERPT],
        "eventId": event_id and event_id[:EXCERPT],
        "data": record.data_bytes[: 4 * EXCERPT].decode(errors="replace")[:EXCERPT],
    }
