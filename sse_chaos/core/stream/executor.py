"""Carries out plans: applies the chosen faults in turn, and waits where one says so.

A fault is applied and logged only when the one before it is done, so a fault that the stream never
reaches is never logged.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any

from sse_chaos.core.choosing.ruleset import Choice
from sse_chaos.core.dialects.detection import Recogniser
from sse_chaos.core.framing import Framer
from sse_chaos.core.framing.record import Record
from sse_chaos.core.rules.plan import Finish, OutgoingRecord, Plan
from sse_chaos.core.rules.rule import Side, is_named
from sse_chaos.core.stream.actions import End
from sse_chaos.core.stream.holding import Holding
from sse_chaos.core.stream.outbox import Outbox
from sse_chaos.core.stream.pause import Pause
from sse_chaos.core.stream.progress import Progress
from sse_chaos.core.stream.scheduled import ScheduledFault

_LOGGED_TEXT = 200
_SIDES = tuple(Side)

# Yields a pause, or None to let the outbox catch up.
_Steps = Iterator[Pause | None]


@dataclass(slots=True)
class _Execution:
    steps: _Steps
    pause: Pause | None = None


class Executor:
    def __init__(
        self,
        framer: Framer,
        outbox: Outbox,
        holding: Holding,
        progress: Progress,
        recogniser: Recogniser,
    ) -> None:
        self.stack: list[_Execution] = []  # the last is at work; it interrupted those before it
        self.end: End | None = None
        self.settle_ms = 0.0  # for an ending that names none
        self.touched = False  # some fault has acted
        self.allowance: int | None = None  # events that a release lets through
        self._framer = framer
        self._outbox = outbox
        self._holding = holding
        self._progress = progress
        self._recogniser = recogniser
        self._now = 0.0
        self._arrived = 0.0  # of the record at hand
        self._choices: list[Choice] = []  # for the record at hand
        self._memories: dict[str, dict[str, int]] = {}
        self._stepped_rule = ""

    def start_record(self, record: Record, choices: list[Choice], arrived: float) -> None:
        plan = Plan(self._framer, partial(self._recogniser.dialect, record), self._progress.events)
        plan.outgoing = OutgoingRecord(record, self._progress.take(record))
        self._choices, self._arrived = choices, arrived
        self.stack.append(_Execution(self._carry_out(plan, record)))

    def start_scheduled(self, scheduled: ScheduledFault) -> None:
        progress = self._progress
        plan = Plan(self._framer, self._recogniser.dialect, progress.events)
        plan.history = scheduled.history
        detail = {"chunkIndex": progress.passed - 1} if progress.passed else {}
        had_event = progress.events > progress.switched_at
        before = max(progress.passed - progress.switched_at, 0) if had_event else -1
        self._holding.send_gathered()
        self.stack.append(_Execution(self._fire(scheduled.choice, plan, detail, before)))

    def work(self, now: float, *, may_beat: bool) -> float | None:
        """Takes the latest job one step on, or says until when it waits."""
        self._now = now
        execution = self.stack[-1]
        if (pause := execution.pause) is not None:
            if pause.next_beat <= now:
                pause.beats += 1
                if may_beat:
                    self._outbox.write(self._framer.heartbeat, pause.stall or "")
                return None
            if pause.until > now:
                return min(pause.until, pause.next_beat)
        try:
            execution.pause = next(execution.steps)
        except StopIteration:
            self.stack.pop()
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
        self._memories = {}
        self.allowance = None

    def end_with(self, finish: Finish, *, by_fault: bool) -> None:
        for pause in self.pauses():
            pause.cut_short(self._now)
        self._holding.send_all()
        settle_ms = self.settle_ms if finish.settle_ms is None else finish.settle_ms
        self.end = End(finish.how, settle_ms, by_fault, finish.h2_code, finish.keep_upstream_ms)

    def _carry_out(self, plan: Plan, record: Record) -> _Steps:
        detail = _describe(record, plan.index) if self._choices else {}
        for side in _SIDES:
            if self.allowance == 0 and side is Side.ON and record.name is not None:
                yield Pause(inf, self._stepped_rule)
            if side is Side.AFTER:
                self._dispatch(plan, record)
                yield None
            for choice in self._choices:
                if choice.active.order[0] is side:
                    yield from self._fire(choice, plan, detail)

    def _fire(
        self, choice: Choice, plan: Plan, detail: dict[str, Any], events_before: int | None = None
    ) -> _Steps:
        """Applies one fault, logs it, and does whatever it wants done at once."""
        name = choice.active.name
        if choice.active.spent:
            return
        self.touched = True
        plan.memory = self._memories.setdefault(name, {})
        plan.at_start = not self._outbox.written and not self._holding
        plan.stepping = bool(self.allowance) and choice.attempt is not None
        delay_ms = plan.delay_ms
        log = choice.fire(plan, detail, events_before)
        self._outbox.actions.append(log)
        if plan.finish is not None:
            self._holding.send_all()
        for record in plan.extras:
            self._holding.pass_on(OutgoingRecord(record, name))
        silence, plan.silence, plan.extras = plan.silence, None, []
        if plan.finish is not None:
            self.end_with(plan.finish, by_fault=True)
        if silence is not None:
            yield Pause.of_stall(silence, name, self._now, log.firing)
        elif plan.delay_ms > delay_ms:
            yield Pause(self._arrived + plan.delay_ms / 1000)
        else:
            yield None

    def _dispatch(self, plan: Plan, record: Record) -> None:
        outgoing = plan.outgoing
        cut_short = outgoing is not None and outgoing.keep is not None
        if cut_short:
            self._holding.send_all()
        if outgoing is not None:
            self._holding.take(outgoing, plan.hold, record, self._recogniser.kinds, self._now)
        if record.name is not None:
            self._progress.pass_event(whole=not cut_short)
            self.allowance = self.allowance and self.allowance - 1
        if plan.finish_after is not None:
            self.end_with(plan.finish_after, by_fault=True)


def _describe(record: Record, index: int) -> dict[str, Any]:
    event_id = record.id
    return {
        "chunkIndex": index,
        "eventType": record.name and record.name[:_LOGGED_TEXT],
        "eventId": event_id and event_id[:_LOGGED_TEXT],
        "data": record.data_bytes[: 4 * _LOGGED_TEXT].decode(errors="replace")[:_LOGGED_TEXT],
    }
