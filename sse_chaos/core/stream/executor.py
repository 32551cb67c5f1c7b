"""Carries out plans: applies the chosen faults in turn, and waits where one says so.

A fault is applied and logged only when the one before it is done, so a fault that the stream never
reaches is never logged.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from typing import Any

from sse_chaos.core.budget import Budget
from sse_chaos.core.choosing.firing import FrozenPlace
from sse_chaos.core.choosing.history import History
from sse_chaos.core.choosing.ruleset import ActiveRule, Choice
from sse_chaos.core.dialects import Dialect
from sse_chaos.core.dialects.detection import Recogniser
from sse_chaos.core.framing import Framer
from sse_chaos.core.framing.record import Record
from sse_chaos.core.rules.plan import Finish, OutgoingRecord, Plan
from sse_chaos.core.rules.rule import Side, is_named
from sse_chaos.core.stream.actions import End
from sse_chaos.core.stream.frozen_places import FrozenPlaces
from sse_chaos.core.stream.holding import Holding
from sse_chaos.core.stream.outbox import Outbox
from sse_chaos.core.stream.pause import Pause
from sse_chaos.core.stream.progress import Progress
from sse_chaos.core.stream.scheduled import ScheduledFault

_LOGGED_TEXT = 200
_BEFORE, _ON, _AFTER = tuple(Side)
_DONE = Pause(0)  # in place of a step, when a plan has no more

# Yields a pause, or None to let the outbox catch up.
_Steps = Iterator[Pause | None]


@dataclass(slots=True)
class _Execution:
    steps: _Steps
    pause: Pause | None = None


class Executor:
    """Runs the plan of the record at hand, and those of the triggers that interrupt it."""

    def __init__(
        self,
        framer: Framer,
        outbox: Outbox,
        holding: Holding,
        progress: Progress,
        recogniser: Recogniser,
        request_body: bytes,
        budget: Budget,
    ) -> None:
        self.stack: list[_Execution] = []  # the last is at work; it interrupted those before it
        self.end: End | None = None
        self.settle_ms = 0.0  # for an ending that names none
        self.allowance: int | None = None  # events that a release lets through
        self._framer = framer
        self._outbox = outbox
        self._holding = holding
        self._progress = progress
        self._recogniser = recogniser
        self._request_body = request_body
        self._budget = budget
        self._places = FrozenPlaces(progress)
        self._now = 0.0
        self._arrived = 0.0  # of the record at hand
        self._choices: list[Choice] = []  # for the record at hand
        self._in_plan = False  # a fault has acted on the record at hand, which has not yet passed
        self._held_by: ActiveRule | None = None  # the rule that holds the record at hand
        self._touched = False  # some fault has acted
        self._memories: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._stepped_rule = ""

    def untouched(self) -> float:
        """A release counts each event. After a fault, some framings need each record mended."""
        mends = self._touched and not self._framer.independent
        return inf if self.allowance is None and not mends else 0

    def start_record(
        self, record: Record, choices: list[Choice], arrived: float, now: float
    ) -> None:
        """Takes the first step of the record's plan."""
        progress = self._progress
        latest = self._latest if record.name is None else lambda: record
        dialect = self._recogniser.dialect
        plan = Plan(self._framer, dialect, latest, self._request_body, progress.events)
        plan.outgoing = OutgoingRecord(record, progress.take(record))
        self._choices, self._arrived = choices, arrived
        self._start(self._carry_out(plan, record), now)

    def start_scheduled(self, fault: ScheduledFault, now: float, half: bytes = b"") -> None:
        """Applies the fault. If it ends the stream, `half` of the next record goes out first."""
        progress = self._progress
        detail = self._place_detail()
        plan = Plan(self._framer, self._dialect, self._latest, self._request_body, progress.events)
        plan.history = fault.history
        place = self._places.here(fault.rule, in_plan=self._in_plan, holding=bool(self._holding))
        self._holding.send_gathered()
        self._start(self._fire_once(fault.choice, plan, detail, place), now)
        if half and self.end is not None:
            place.partial = len(half)
            self._places.crowd()

    def decline(self, fault: ScheduledFault, reason: str) -> None:
        self._outbox.actions.append(fault.choice.declined(self._place_detail(), reason))

    def work(self, now: float, may_beat: bool) -> float | None:
        """Takes the latest plan one step on, or says until when it waits."""
        self._now = now
        execution = self.stack[-1]
        if (pause := execution.pause) is not None:
            next_beat = inf if pause.heartbeat_ms is None else pause.next_beat
            if next_beat <= now:
                pause.beats += 1
                if may_beat:
                    pause.beats_sent += 1
                    self._progress.steps += 1
                    self._places.note_output()
                    self._outbox.write(self._framer.heartbeat, pause.stall or "")
                return None
            if pause.until > now:
                return min(pause.until, next_beat)
            if pause.firing is not None:
                pause.end(now)
        step = next(execution.steps, _DONE)
        if step is _DONE:
            self.stack.pop()
        else:
            execution.pause = step
        return None

    def pauses(self) -> list[Pause]:
        return [execution.pause for execution in self.stack if execution.pause is not None]

    def release(self, rule: str | None, events: int | None) -> bool:
        stalls = [pause for pause in self.pauses() if pause.stall and is_named(pause.stall, rule)]
        if not stalls and (self.allowance is None or not is_named(self._stepped_rule, rule)):
            return False
        for pause in stalls:
            self._stepped_rule = pause.stall or ""
            pause.let_go()
        self.allowance = None if events is None else (self.allowance or 0) + events
        return True

    def let_go(self) -> None:
        """Ends every wait, and lets the record at hand go with no further fault."""
        for pause in self.pauses():
            pause.let_go()
        self._choices.clear()
        self._memories.clear()
        self.allowance = None

    def pass_record(self, record: Record, *, whole: bool = True) -> None:
        """Counts a record that has been sent, held or dropped."""
        self._progress.pass_record(record, whole=whole)
        if self.allowance and record.name is not None:
            self.allowance -= 1

    def end_with(self, finish: Finish, *, by_fault: bool) -> None:
        for pause in self.pauses():
            pause.end(self._now)
        self._holding.send_all()
        settle_ms = self.settle_ms if finish.settle_ms is None else finish.settle_ms
        self.end = End(finish.how, settle_ms, by_fault, finish.h2_code, finish.keep_upstream_ms)

    def _start(self, steps: _Steps, now: float) -> None:
        self._now = now
        pause = next(steps, _DONE)
        if pause is not _DONE:
            self.stack.append(_Execution(steps, pause))

    def _carry_out(self, plan: Plan, record: Record) -> _Steps:
        choices = self._choices  # in order; a new profile empties this list at any step
        detail = _describe(record, plan.index) if choices else {}
        while choices and choices[0].active.order[0] is _BEFORE:
            yield self._fire(choices.pop(0), plan, detail, None)
        if self.allowance == 0 and record.name is not None:
            yield Pause(inf, self._stepped_rule)
        while choices and choices[0].active.order[0] is _ON:
            yield self._fire(choices.pop(0), plan, detail, None)
        self._dispatch(plan, record)
        while choices:
            yield None
            if choices:
                yield self._fire(choices.pop(0), plan, detail, None)

    def _fire_once(
        self, choice: Choice, plan: Plan, detail: dict[str, Any], place: FrozenPlace
    ) -> _Steps:
        if (pause := self._fire(choice, plan, detail, place)) is not None:
            yield pause

    def _fire(
        self, choice: Choice, plan: Plan, detail: dict[str, Any], place: FrozenPlace | None
    ) -> Pause | None:
        """Applies one fault, logs it, and does whatever it wants done at once."""
        active = choice.active
        if active.spent:
            return None
        self._touched = True
        plan.memory = self._memories[active.name]
        plan.at_start = not self._outbox.written and not self._holding
        plan.stepping = choice.attempt is not None and bool(self.allowance)
        delay_ms = plan.delay_ms
        log = choice.fire(plan, detail, place)
        self._outbox.actions.append(log)
        if not log.applied:
            return None
        self._progress.steps += 1
        if place is None and active.order[0] is not _AFTER:
            self._in_plan = True
            if active.order[0] is _ON:
                self._places.note_output()
                if plan.hold is not None and self._held_by is None:
                    self._held_by = active
        if plan.extras or plan.finish is not None:
            self._send_extras(plan, active.name, place)
        if (silence := plan.silence) is not None:
            plan.silence = None
            return Pause.of_stall(silence, active.name, self._now, log.firing)
        return Pause(self._arrived + plan.delay_ms / 1000) if plan.delay_ms > delay_ms else None

    def _send_extras(self, plan: Plan, rule: str, place: FrozenPlace | None) -> None:
        """Sends the records that a fault has added, and ends the stream if it says so."""
        self._places.note_output()
        if place is not None and plan.history:
            place.replayed = History(inf, self._budget, spare=True)
            place.replayed.add(plan.extras)
        if plan.finish is not None:
            self._holding.send_all()
        for record in plan.extras:
            self._holding.pass_on(OutgoingRecord(record, rule))
        plan.extras = []
        if plan.finish is not None:
            self.end_with(plan.finish, by_fault=True)

    def _dispatch(self, plan: Plan, record: Record) -> None:
        outgoing = plan.outgoing
        cut_short = outgoing is not None and outgoing.keep is not None
        if cut_short:
            self._holding.send_all()
        if outgoing is not None:
            kinds_of = self._recogniser.kinds
            self._holding.take(outgoing, plan.hold, self._held_by, record, kinds_of, self._now)
        self._in_plan, self._held_by = False, None
        self.pass_record(record, whole=not cut_short)
        if plan.finish_after is not None:
            self.end_with(plan.finish_after, by_fault=True)

    def _place_detail(self) -> dict[str, Any]:
        return {"chunkIndex": self._progress.passed - 1} if self._progress.passed else {}

    def _dialect(self) -> Dialect:
        """On a very long stream, the last event may not have been searched yet."""
        latest = self._latest()
        return self._recogniser.dialect(latest) if latest else self._recogniser.dialect()

    def _latest(self) -> Record | None:
        latest = self._progress.latest
        if isinstance(latest, Record):
            return latest
        return next(reversed(type(self._framer)().feed(latest)), None)


def _describe(record: Record, index: int) -> dict[str, Any]:
    event_id = record.id
    return {
        "chunkIndex": index,
        "eventType": record.name and record.name[:_LOGGED_TEXT],
        "eventId": event_id and event_id[:_LOGGED_TEXT],
        "data": record.data_bytes[: 4 * _LOGGED_TEXT].decode(errors="replace")[:_LOGGED_TEXT],
    }
