"""One stream, from the upstream's bytes to what the client gets.

Tell it what happened (`receive`, `finish`, `trigger`, `release`, `switch`), then call `advance`
and carry out the actions. Call `advance` again at `wake_at`.

Each record is decided only when its turn to go out has come, and each fault is applied and logged
only when the one before it is done. So read-ahead and chunking cannot change the log, and a fault
that the stream never reaches is never logged.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any

from sse_chaos.core.actions import Action, End, Log
from sse_chaos.core.chooser import Chooser
from sse_chaos.core.dialects import Dialect
from sse_chaos.core.framing import Framer
from sse_chaos.core.holding import Holding
from sse_chaos.core.inbox import SLICE, Inbox
from sse_chaos.core.interrupts import Interrupts
from sse_chaos.core.outbox import Outbox
from sse_chaos.core.pause import Job, Pause, Steps
from sse_chaos.core.plan import SETTLE_MS, Finish, Parcel, Plan
from sse_chaos.core.recogniser import Recogniser
from sse_chaos.core.record import Lump, Record, Role
from sse_chaos.core.rule import Side
from sse_chaos.core.ruleset import Choice, Ruleset
from sse_chaos.core.selectors import Request
from sse_chaos.core.values import Ending

MAX_HELD = 4 << 20
_LOGGED_TEXT = 200
_NAMES_KEPT = 32
_OPENING_EVENTS = 3  # kept to recognise the dialect by, should an error need it later
_SKIM_AFTER = 1000  # events; from then on, a stream with no rules is only counted
# The work that one `advance` may do, counted in bytes framed or sent, and so many for each step.
_WORK = 2 * SLICE
_STEP_COST = 50


@dataclass(slots=True)
class Progress:
    events: int = 0  # taken from the upstream
    offset: int = 0  # of the next record, in the upstream's bytes
    passed: int = 0  # events that are sent, held or dropped
    whole: int = 0  # events up to the last one that was not cut short
    whole_before: int = 0  # the same, less the latest event
    switched_at: int = 0  # events, when the rules in force came


class Stream:
    def __init__(
        self,
        framer: Framer,
        ruleset: Ruleset,
        request: Request | None,
        now: float,
        max_held: int = MAX_HELD,
        max_history: int = MAX_HELD,
    ) -> None:
        self.framer = framer
        self.inbox = Inbox(framer)
        self.outbox = Outbox(framer)
        self.progress = Progress()
        self.event_types: set[str] = set()
        self.wake_at = now
        self._request = request
        self._now = now
        self._work_left = _WORK
        self._congested = False
        self._max_history = max_history
        self._holding = Holding(self.outbox.send, max_held)
        self._interrupts = Interrupts()
        self._recogniser = Recogniser()
        self._opening: list[Record] = []
        self._memories: dict[str, dict[str, int]] = {}
        self._jobs: list[Job] = []  # the last is at work; it interrupted those before it
        self._end: End | None = None
        self._ended = False
        self._touched = False  # some fault has acted
        self._sent_ahead = 0  # bytes that went out before their record was complete
        self._allowance: int | None = None  # events that a release lets through
        self._stepped_rule = ""
        self._take_rules(ruleset, replay=True)

    def receive(self, data: bytes, now: float) -> None:
        self.inbox.put(data, now)

    def finish(self, how: Ending) -> None:
        """The upstream has ended. The client gets the same ending, after all that came before."""
        self.inbox.ending = how

    def trigger(self, choice: Choice, now: float) -> bool:
        """Has a fault act at the next place between records. False if it is too late."""
        if self._end is None:
            self._interrupts.add(choice, now)
        return self._end is None

    def release(self, rule: str | None = None, events: int | None = None) -> bool:
        """Ends stalls, for good or for so many events. False if there was none to end."""
        stalls = [pause for pause in self._pauses() if pause.stall and rule in (None, pause.stall)]
        if not stalls and (self._allowance is None or rule not in (None, self._stepped_rule)):
            return False
        for pause in stalls:
            self._stepped_rule = pause.stall or ""
            pause.let_go()
        self._allowance = None if events is None else (self._allowance or 0) + events
        return True

    def switch(self, ruleset: Ruleset, now: float) -> None:
        """Lets go of all that the old rules hold, and takes new ones from the next record."""
        self._now = now
        for pause in self._pauses():
            pause.let_go()
        self._holding.send_all()
        self.outbox.hurry()
        self._interrupts.drop_timers()
        self._allowance = None
        self._memories = {}
        self.progress.switched_at = self.progress.events
        self._take_rules(ruleset, replay=False)

    @property
    def stalled(self) -> bool:
        return any(pause.stall for pause in self._pauses())

    @property
    def awaits_release(self) -> bool:
        return any(pause.until == inf for pause in self._pauses())

    @property
    def events_taken(self) -> int:
        """How many of the upstream's events a one-shot queue would no longer hold."""
        return self.progress.whole_before if self.outbox.waiting else self.progress.whole

    def advance(self, now: float, *, congested: bool = False) -> list[Action]:
        """Does what is due, up to a bound that keeps one stream from starving the others.

        While the client is `congested`, no new record is taken.
        """
        self._now = now
        self._work_left = _WORK
        self.wake_at = inf
        self._congested = congested
        while not self._ended and self._step():
            self._work_left -= _STEP_COST
            if self._work_left <= 0:
                self.wake_at = now
                return self.outbox.take(more_is_due=True)
        return self.outbox.take()

    def _step(self) -> bool:
        """Does the most urgent thing. If there is none, sets `wake_at` and returns False."""
        outbox, inbox, now = self.outbox, self.inbox, self._now
        interrupt_due = self._end is None and self._interrupts.due <= now
        if outbox.waiting:
            if interrupt_due:
                outbox.hurry()
            if outbox.resume_at > now:
                return self._sleep(outbox.resume_at)
            self._work_left -= outbox.write_piece(now)
        elif self._end is not None:
            outbox.end_chunk()
            outbox.actions.append(self._end)
            self._ended = True
        elif interrupt_due and self._start_interrupt():
            pass
        elif self._holding.due is not None and self._holding.due <= now:
            self._holding.send_gathered()
        elif self._jobs:
            return self._work_on(self._jobs[-1])
        elif self._congested:
            return self._sleep(inf)
        elif inbox.records:
            self._take_records()
        elif inbox.can_frame:
            skim = self.progress.events > _SKIM_AFTER and self._is_eager()
            self._work_left -= inbox.frame(skim=skim)
        elif inbox.ending is not None:
            self._end_with(Finish(inbox.ending, SETTLE_MS), by_fault=False)
        else:
            self._send_ahead()
            return self._sleep(inf)
        return True

    def _sleep(self, until: float) -> bool:
        self.wake_at = until
        if self._end is None:
            self.wake_at = min(until, self._interrupts.next_time(self._now))
            if self._holding.due is not None and not self.outbox.waiting:
                self.wake_at = min(self.wake_at, self._holding.due)
        return False

    def _pauses(self) -> list[Pause]:
        return [job.pause for job in self._jobs if job.pause is not None]

    def _take_rules(self, ruleset: Ruleset, *, replay: bool) -> None:
        self._chooser = Chooser(ruleset, self._request, self._max_history)
        self.outbox.histories = self._chooser.histories
        for choice, history in self._chooser.once:
            if replay or not history:
                self._interrupts.add(choice, self._now, history)

    def _work_on(self, job: Job) -> bool:
        if (pause := job.pause) is not None:
            if pause.next_beat <= self._now:
                pause.beats += 1
                if not self._is_inside_record() and not self._congested:
                    self.outbox.write(self.framer.heartbeat, pause.stall or "")
                return True
            if pause.until > self._now:
                return self._sleep(min(pause.until, pause.next_beat))
        try:
            job.pause = next(job.steps)
        except StopIteration:
            self._jobs.pop()
        return True

    def _is_inside_record(self) -> bool:
        return self._sent_ahead > 0 or self.framer.spilling

    def _is_eager(self) -> bool:
        """Whether bytes go out as they come, without waiting for their record's end."""
        return (
            self._chooser.idle
            and self._allowance is None
            and self._interrupts.due == inf
            and (self.framer.independent or not self._touched)
        )

    def _send_ahead(self) -> None:
        unfinished = self.framer.unfinished
        if len(unfinished) > self._sent_ahead and (self._sent_ahead or self._is_eager()):
            origin = self.progress.offset + self._sent_ahead
            self.outbox.write(bytes(unfinished[self._sent_ahead :]), origin, verbatim=True)
            self._sent_ahead = len(unfinished)

    def _take_records(self) -> None:
        """Passes on the records that nothing touches as one run, up to one that needs more."""
        records, progress, chooser = self.inbox.records, self.progress, self._chooser
        if not self._is_plain():
            self._take_record(records.popleft())
            return
        run: list[bytes] = []
        events, types, kinds_of = 0, self.event_types, self._recogniser.kinds
        choose = None if chooser.idle else chooser.choose
        record = choices = None
        while records and records[0].name in types:
            record = records.popleft()
            if choose is not None and (choices := choose(record, kinds_of)):
                break
            run.append(record.raw)
            events += 1
        if run:
            data = b"".join(run)
            self.outbox.write(data, progress.offset, verbatim=True)
            self.outbox.events_out += events
            progress.offset += len(data)
            progress.events = progress.passed = progress.whole = progress.events + events
        if choices and record is not None:
            self._start_plan(record, choices)
        elif records:
            self._take_record(records.popleft())

    def _is_plain(self) -> bool:
        """Whether an event that no rule acts on can go out with no more ado."""
        return not (
            self._sent_ahead
            or self._holding
            or self._allowance is not None
            or self._chooser.histories
            or self._chooser.reads_kinds
            or self._interrupts.due <= self._now
            or len(self._opening) < _OPENING_EVENTS
            or not self.framer.independent
        )

    def _take_record(self, record: Record) -> None:
        if record.name is not None:
            if len(self.event_types) < _NAMES_KEPT and len(record.name) < _LOGGED_TEXT:
                self.event_types.add(record.name)
            if len(self._opening) < _OPENING_EVENTS:
                self._opening.append(record)
            if self._chooser.reads_kinds:
                self._dialect(record)
                self._recogniser.kinds(record)
        elif record.role is Role.OVERSIZE:
            detail = {"chunkIndex": self.progress.events, "limit": self.framer.limit}
            reason = {"reason": "the record is past the size limit, and passes unparsed"}
            self.outbox.actions.append(Log("sse:oversize", False, None, detail | reason))
        if self._sent_ahead or isinstance(record, Lump):
            self._pass_rest(record)
        elif record.role in (Role.EVENT, Role.COMMENT):
            self._start_plan(record, self._chooser.choose(record, self._recogniser.kinds) or [])
        else:
            if record.role is not Role.FILLER:
                self._holding.send_all()
            self._holding.pass_on(self._parcel(record))

    def _pass_rest(self, record: Record) -> None:
        """Finishes what began to go out while there were no rules."""
        progress = self.progress
        self.framer.lead(record)
        data = record.lead + record.raw
        ahead = min(self._sent_ahead, len(data))
        self.outbox.write(data[ahead:], progress.offset + ahead, verbatim=True)
        self._sent_ahead -= ahead
        events = record.events if isinstance(record, Lump) else int(record.name is not None)
        self.outbox.events_out += events
        progress.offset += len(data)
        progress.events = progress.passed = progress.whole = progress.events + events
        if not self._chooser.idle:
            progress.switched_at += events

    def _parcel(self, record: Record) -> Parcel:
        parcel = Parcel(record, self.progress.offset)
        self.progress.offset += len(record.lead) + len(record.raw)
        return parcel

    def _dialect(self, *latest: Record) -> Dialect:
        return self._recogniser.dialect(*self._opening, *latest)

    def _plan(self, dialect: Callable[[], Dialect]) -> Plan:
        return Plan(self.framer, dialect, self.progress.events)

    def _start_plan(self, record: Record, choices: list[Choice]) -> None:
        plan = self._plan(lambda: self._dialect(record))
        plan.parcel = self._parcel(record)
        self.progress.events += record.name is not None
        self._jobs.append(Job(self._carry_out(plan, record, choices, self._chooser)))

    def _start_interrupt(self) -> bool:
        interrupt = self._interrupts.take(
            self._now, between=not self._is_inside_record(), open_=self.framer.accepts_records
        )
        if interrupt is None:
            return False
        plan = self._plan(self._dialect)
        plan.history = interrupt.history
        passed = self.progress.passed
        detail = {"chunkIndex": passed - 1} if passed else {}
        before = max(passed - self.progress.switched_at, 0)
        self._holding.send_gathered()
        self._jobs.append(Job(self._fire(interrupt.choice, plan, detail, before)))
        return True

    def _carry_out(
        self, plan: Plan, record: Record, choices: list[Choice], chooser: Chooser
    ) -> Steps:
        detail = _describe(record, plan.index) if choices else {}
        for side in Side:
            if side is Side.ON and self._allowance == 0 and record.name is not None:
                yield Pause(inf, self._stepped_rule)
            if side is Side.AFTER:
                self._dispatch(plan, record)
                yield None
            for choice in choices:
                # A switch of rules lets the record go as it is.
                if choice.armed.order[0] is side and chooser is self._chooser:
                    yield from self._fire(choice, plan, detail)

    def _fire(
        self, choice: Choice, plan: Plan, detail: dict[str, Any], events_before: int | None = None
    ) -> Steps:
        """Applies one fault, logs it, and does whatever it wants done at once."""
        name = choice.armed.name
        if choice.armed.spent:
            return
        self._touched = True
        plan.memory = self._memories.setdefault(name, {})
        plan.at_start = not self.outbox.written and not self._holding
        plan.stepping = bool(self._allowance) and choice.attempt is not None
        delay_ms = plan.delay_ms
        self.outbox.actions.append(choice.fire(plan, detail, events_before))
        if plan.finish is not None:
            self._holding.send_all()
        for record in plan.extras:
            self._holding.pass_on(Parcel(record, name))
        silence, plan.silence, plan.extras = plan.silence, None, []
        if plan.finish is not None:
            self._end_with(plan.finish, by_fault=True)
        if silence is not None:
            yield Pause.of_stall(silence, name, self._now)
        elif plan.delay_ms > delay_ms:
            yield Pause(self.inbox.arrived + plan.delay_ms / 1000)
        else:
            yield None

    def _dispatch(self, plan: Plan, record: Record) -> None:
        parcel, progress = plan.parcel, self.progress
        cut_short = parcel is not None and parcel.keep is not None
        if cut_short:
            self._holding.send_all()
        if parcel is not None:
            self._holding.take(parcel, plan.hold, record, self._recogniser.kinds, self._now)
        if record.name is not None:
            progress.passed += 1
            progress.whole_before = progress.whole
            progress.whole = progress.whole if cut_short else progress.passed
            self._allowance = self._allowance and self._allowance - 1
        if plan.finish_after is not None:
            self._end_with(plan.finish_after, by_fault=True)

    def _end_with(self, finish: Finish, *, by_fault: bool) -> None:
        self._holding.send_all()
        self._end = End(finish.how, finish.settle_ms, by_fault)


def _describe(record: Record, index: int) -> dict[str, Any]:
    event_id = record.id
    return {
        "chunkIndex": index,
        "eventType": record.name and record.name[:_LOGGED_TEXT],
        "eventId": event_id and event_id[:_LOGGED_TEXT],
        "data": record.data_bytes[: 4 * _LOGGED_TEXT].decode(errors="replace")[:_LOGGED_TEXT],
    }
