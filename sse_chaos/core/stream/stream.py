"""One stream, from the upstream's bytes to what the client gets.

    receive -> Inbox -> Intake -> Executor -> Holding -> Outbox -> actions
                        Schedule --^

A record is decided only when its turn to go out has come, so read-ahead and chunking cannot change
the log.
"""

from functools import partial
from math import inf

from sse_chaos.core.budget import Budget
from sse_chaos.core.choosing.chooser import Chooser
from sse_chaos.core.choosing.firing import Log
from sse_chaos.core.choosing.history import History
from sse_chaos.core.choosing.ruleset import Choice, Ruleset
from sse_chaos.core.dialects.detection import Recogniser
from sse_chaos.core.framing import Framer
from sse_chaos.core.framing.record import Record, Role
from sse_chaos.core.rules.plan import Finish, OutgoingRecord
from sse_chaos.core.rules.rule import Moment
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.stream.actions import Action
from sse_chaos.core.stream.executor import Executor
from sse_chaos.core.stream.holding import Holding
from sse_chaos.core.stream.inbox import SLICE, Inbox
from sse_chaos.core.stream.intake import Intake
from sse_chaos.core.stream.outbox import Outbox
from sse_chaos.core.stream.progress import Progress
from sse_chaos.core.stream.scheduled import Schedule, ScheduledFault
from sse_chaos.core.values import Ending

MAX_HELD = 4 << 20
# The work that one `advance` may do, counted in bytes framed or sent, and so many for each step.
_WORK = 3 * SLICE
_STEP_COST = 300


class Stream:
    """Applies a ruleset to one stream, with no I/O and no clock of its own.

    Tell it what happened (`receive`, `finish`, `trigger`, `release`, `switch`), then call `advance`
    and carry out the actions. Call `advance` again at `wake_at`.
    """

    def __init__(
        self,
        framer: Framer,
        ruleset: Ruleset,
        request: Request | None,
        now: float,
        max_held: int = MAX_HELD,
        max_history: int = MAX_HELD,
        budget: Budget | None = None,
    ) -> None:
        self.framer = framer
        self.inbox = Inbox(framer)
        self.outbox = Outbox(framer)
        self.progress = Progress()
        self.wake_at = now
        self.stop_at = inf  # once so many bytes are written, nothing more is decided
        self._request = request
        self._now = now
        body, budget = request.body if request else b"", budget or Budget()
        self._new_history = partial(History, max_history, budget)
        self._holding = Holding(self.outbox.send, max_held)
        self._schedule = Schedule()
        recogniser = Recogniser()
        parts = (self.outbox, self._holding, self.progress, recogniser)
        self._executor = Executor(framer, *parts, body, budget)
        self._intake = Intake(framer, self.inbox, *parts, self._executor, self._schedule)
        self.event_types = self._intake.event_types
        self._ended = False
        self._last_write = (0, now)  # `outbox.written`, and when it became that
        self._cut_at = inf  # when a silence runs out, if the stream itself is waiting for longer
        self._take_rules(ruleset, replay=True)

    def receive(self, data: bytes, now: float) -> None:
        self.inbox.put(data, now)

    def finish(self, how: Ending) -> None:
        """The upstream has ended. The client gets the same ending, after all that came before."""
        self.inbox.ending = how

    def trigger(self, choice: Choice, now: float) -> bool:
        """Has a fault act at the next place between records, or be logged as not applied.
        Returns False if the stream is already ending."""
        if not self._schedule.waiting:
            self._last_write = (self.outbox.written, now)
        if self._executor.end is None:
            self._schedule.add(choice, now)
        return self._executor.end is None

    def release(self, rule: str | None = None, events: int | None = None) -> bool:
        """Ends stalls, for good or for so many events. False if there was none to end."""
        return self._executor.release(rule, events)

    def switch(self, ruleset: Ruleset, now: float) -> None:
        """Lets go of all that the old rules hold, and takes new ones from the next record."""
        self._now = now
        self._executor.let_go()
        self._holding.send_all()
        self.outbox.hurry()
        self._schedule.keep_triggers()
        self.progress.switch()
        self._last_write, self._cut_at = (self.outbox.written, now), inf
        self._take_rules(ruleset, replay=False)

    def close(self) -> list[Log]:
        """Ends the stream's work, and returns the entries of triggers that now cannot act."""
        self._ended, self._cut_at = True, inf
        self._decline_triggers()
        # Unfinished plans hold cycles, which would keep their bytes until a collection.
        self._executor.stack.clear()
        self.outbox.waiting.clear()
        return [action for action in self.outbox.take() if isinstance(action, Log)]

    @property
    def stalled(self) -> bool:
        return any(pause.stall for pause in self._executor.pauses())

    @property
    def awaits_release(self) -> bool:
        return any(pause.until == inf for pause in self._executor.pauses())

    @property
    def events_taken(self) -> int:
        """How many of the upstream's events a one-shot queue would no longer hold."""
        return self.progress.whole_before if self.outbox.waiting else self.progress.whole

    @property
    def events_released(self) -> int:
        """What `events_done` will be when the events that releases have let through are out."""
        return self.progress.passed + (self._executor.allowance or 0)

    @property
    def events_done(self) -> int:
        """The upstream's events that have been written in full, or that a rule dropped or holds."""
        return self.progress.passed - (not self.outbox.empty)

    def advance(self, now: float, *, congested: bool = False) -> list[Action]:
        """Does what is due, up to a bound that keeps one stream from starving the others.

        While the client is `congested`, no new record is taken.
        """
        outbox, inbox, executor, schedule = self.outbox, self.inbox, self._executor, self._schedule
        intake, self._now = self._intake, now
        if self._cut_at <= now:
            schedule.end_silence(now)
        self.wake_at = self._cut_at = inf
        bound = outbox.written + _WORK
        # Each turn does the most urgent thing, or finds out until when there is nothing to do.
        while not self._ended and outbox.written < self.stop_at:
            until = None
            if outbox.waiting:
                until = self._write_piece()
            elif executor.end is not None:
                outbox.end_chunk()
                self._decline_triggers()
                outbox.actions.append(executor.end)
                self._ended = True
            elif schedule.waiting and self._start_scheduled():
                pass
            elif self._holding.due <= now:
                self._holding.send_gathered()
            elif executor.stack:
                may_beat = not (intake.half_arrived or intake.in_oversize or congested)
                until = executor.work(now, may_beat)
            elif congested:
                until = inf
            elif inbox.records:
                intake.take(now, self.stop_at)
            elif inbox.queued or (inbox.ending is not None and not inbox.finished):
                bound -= inbox.frame()
            elif inbox.ending is not None:
                executor.end_with(Finish(inbox.ending), by_fault=False)
            else:
                if self.framer.unfinished:
                    intake.wait_for_rest(now)
                until = inf
            if until is not None and self._sleep(until, congested):
                break
            bound -= _STEP_COST
            if bound <= outbox.written:
                self.wake_at = now
                return outbox.take(more_is_due=True)
        return outbox.take()

    def _write_piece(self) -> float | None:
        """Writes a waiting record up to its next cut, or says until when its gap lasts."""
        outbox, now = self.outbox, self._now
        if self._executor.end is None and self._schedule.due <= now:
            outbox.hurry()
        if outbox.resume_at > now:
            return outbox.resume_at
        outbox.write_piece(now)
        return None

    def _sleep(self, until: float, congested: bool) -> bool:
        """Sets `wake_at`. Returns False if a silence has run out, which makes more work."""
        if self._holding.due < until and not self.outbox.waiting:
            until = self._holding.due
        self.wake_at = until
        schedule, now = self._schedule, self._now
        if not schedule.waiting or self._executor.end is not None:
            return True
        self.wake_at = min(until, schedule.next_time(now))
        if self._last_write[0] != self.outbox.written or congested:
            self._last_write = (self.outbox.written, now)
        idle_at = self._last_write[1] + schedule.idle_after
        if idle_at <= now:
            schedule.end_silence(now)
            self.wake_at = inf
            return False
        if idle_at < self.wake_at:
            # However late the timer runs, a silence that ends too late is cut.
            self._cut_at = idle_at if self.wake_at < inf else inf
            self.wake_at = idle_at
        return True

    def _take_rules(self, ruleset: Ruleset, *, replay: bool) -> None:
        chooser = self._intake.chooser = Chooser(ruleset, self._request, self._new_history)
        self._executor.settle_ms = ruleset.settle_ms
        self.outbox.histories = chooser.histories
        for choice, history in chooser.once:
            if replay or not history:
                self._schedule.add(choice, self._now, history)

    def _start_scheduled(self) -> bool:
        schedule = self._schedule
        if schedule.due <= self._now and self._start_timed():
            return True
        return schedule.moment is not None and self._start_at_moment(schedule.moment)

    def _start_timed(self) -> bool:
        """Starts the first fault that is due, unless it must wait for a record to be complete."""
        schedule, inbox, intake = self._schedule, self.inbox, self._intake
        fault = schedule.first
        half = intake.sent_ahead or (intake.half_arrived and fault.triggered)
        inside = half or (intake.in_oversize and not inbox.finished)
        if not inside and (self.framer.accepts_records or not fault.rule.writes):
            self._start(schedule.take_first())
        elif schedule.patience_ends() > self._now:
            return False
        elif fault.rule.writes:
            self._executor.decline(schedule.take_first(), "the upstream did not finish its record")
        else:
            self._start(schedule.take_first(), inbox.upcoming() if half else b"")
        return True

    def _start_at_moment(self, moment: Moment) -> bool:
        """Starts the fault that waits for `moment`, if the stream has got there."""
        inbox, place = self.inbox, self.progress.place
        # If the upstream has sent fewer comments this time, the fault still precedes the event.
        early = place[0] == moment.events and place[1] < moment.gap
        if place < moment.place and not (early and inbox.records and inbox.records[0].name):
            return False
        half = inbox.upcoming()[: moment.partial] if moment.partial else b""
        if len(half) < moment.partial and not inbox.records:
            return False
        self._start(self._schedule.take_at_moment(), half)
        return True

    def _start(self, fault: ScheduledFault, half: bytes = b"") -> None:
        """If the fault ends the stream, the client also gets `half` of the next record."""
        executor, intake = self._executor, self._intake
        if fault.choice.active.spent:
            if fault.triggered:
                executor.decline(fault, "it has reached its limit")
        elif self.outbox.torn and not fault.rule.may_follow_a_cut:
            executor.decline(fault, "the stream stands in the middle of a record")
        else:
            executor.start_scheduled(fault, self._now, half)
            if executor.end is not None and (unsent := half[intake.sent_ahead :]):
                origin = self.progress.offset + intake.sent_ahead
                self.outbox.send(OutgoingRecord(Record(unsent, Role.UNPARSED), origin))

    def _decline_triggers(self) -> None:
        for fault in self._schedule.take_triggers():
            self._executor.decline(fault, "the stream ended first")
