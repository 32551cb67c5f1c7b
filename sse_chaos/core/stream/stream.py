"""One stream, from the upstream's bytes to what the client gets.

    receive -> Inbox -> Chooser -> Executor -> Holding -> Outbox -> actions
                        Schedule --^

Events take one way. The framer yields runs of them, each part says how many of the next events it
leaves untouched, those go out as one slice, and the one after them goes to the executor. A record
is decided only when its turn to go out has come, so read-ahead and chunking cannot change the log.
"""

from functools import partial
from math import inf

from sse_chaos.core.choosing.chooser import Chooser
from sse_chaos.core.choosing.firing import Log
from sse_chaos.core.choosing.history import History, HistoryBudget
from sse_chaos.core.choosing.ruleset import Choice, Ruleset
from sse_chaos.core.dialects.detection import TELLING, Recogniser
from sse_chaos.core.framing import BOM, Framer
from sse_chaos.core.framing.record import EventRun, Record, Role
from sse_chaos.core.rules.plan import Finish, OutgoingRecord
from sse_chaos.core.rules.rule import Moment
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.stream.actions import Action
from sse_chaos.core.stream.executor import Executor
from sse_chaos.core.stream.holding import Holding
from sse_chaos.core.stream.inbox import SLICE, Inbox
from sse_chaos.core.stream.outbox import Outbox
from sse_chaos.core.stream.progress import Progress
from sse_chaos.core.stream.scheduled import Schedule, ScheduledFault
from sse_chaos.core.values import Ending

MAX_HELD = 4 << 20
_EVENTS_SEARCHED = 10_000
_NAMES_KEPT = 32
_LONGEST_NAME_KEPT = 200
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
        histories: HistoryBudget | None = None,
    ) -> None:
        self.framer = framer
        self.inbox = Inbox(framer)
        self.outbox = Outbox(framer)
        self.progress = Progress()
        self.event_types: set[str] = set()
        self.wake_at = now
        self.stop_at = inf  # once so many bytes are written, nothing more is decided
        self._request = request
        self._now = now
        body, histories = request.body if request else b"", histories or HistoryBudget()
        self._new_history = partial(History, max_history, histories)
        self._holding = Holding(self.outbox.send, max_held)
        self._schedule = Schedule()
        self._recogniser = Recogniser()
        self._executor = Executor(
            framer, self.outbox, self._holding, self.progress, self._recogniser, body, histories
        )
        self._ended = False
        self._chose_last = False
        self._half_arrived = False  # the stream has had to wait for the rest of its next record
        self._sent_ahead = 0  # bytes that went out before their record was complete
        self._in_oversize = False  # part of a record past the size limit has gone out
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
        self._now = now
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
                may_beat = not (self._half_arrived or self._in_oversize or congested)
                until = executor.work(now, may_beat)
            elif congested:
                until = inf
            elif inbox.records:
                self._take_records()
            elif inbox.queued or (inbox.ending is not None and not inbox.finished):
                bound -= inbox.frame()
            elif inbox.ending is not None:
                executor.end_with(Finish(inbox.ending), by_fault=False)
            else:
                if self.framer.unfinished:
                    self._wait_for_rest()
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
        self._chooser = Chooser(ruleset, self._request, self._new_history)
        self._executor.settle_ms = ruleset.settle_ms
        self.outbox.histories = self._chooser.histories
        for choice, history in self._chooser.once:
            if replay or not history:
                self._schedule.add(choice, self._now, history)

    def _start_scheduled(self) -> bool:
        schedule = self._schedule
        if schedule.due <= self._now and self._start_timed():
            return True
        return schedule.moment is not None and self._start_pinned(schedule.moment)

    def _start_timed(self) -> bool:
        """Starts the first fault that is due, unless it must wait for a record to be complete."""
        schedule, inbox = self._schedule, self.inbox
        fault = schedule.first
        half = self._sent_ahead or (self._half_arrived and fault.triggered)
        inside = half or (self._in_oversize and not inbox.finished)
        if not inside and (self.framer.accepts_records or not fault.rule.writes):
            self._start(schedule.take_first())
        elif schedule.patience_ends() > self._now:
            return False
        elif fault.rule.writes:
            self._executor.decline(schedule.take_first(), "the upstream did not finish its record")
        else:
            self._start(schedule.take_first(), inbox.upcoming() if half else b"")
        return True

    def _start_pinned(self, moment: Moment) -> bool:
        """Starts the fault that waits for `moment`, if the stream has got there."""
        inbox, place = self.inbox, self.progress.place
        # If the upstream has sent fewer comments this time, the fault still precedes the event.
        early = place[0] == moment.events and place[1] < moment.gap
        if place < moment.place and not (early and inbox.records and inbox.records[0].name):
            return False
        half = inbox.upcoming()[: moment.partial] if moment.partial else b""
        if len(half) < moment.partial and not inbox.records:
            return False
        self._start(self._schedule.take_pinned(), half)
        return True

    def _start(self, fault: ScheduledFault, half: bytes = b"") -> None:
        """If the fault ends the stream, the client also gets `half` of the next record."""
        executor = self._executor
        if fault.choice.active.spent:
            if fault.triggered:
                executor.decline(fault, "it has reached its limit")
        elif self.outbox.torn and not fault.rule.may_follow_a_cut:
            executor.decline(fault, "the stream stands in the middle of a record")
        else:
            executor.start_scheduled(fault, self._now, half)
            if executor.end is not None and (unsent := half[self._sent_ahead :]):
                origin = self.progress.offset + self._sent_ahead
                self.outbox.send(OutgoingRecord(Record(unsent, Role.UNPARSED), origin))

    def _decline_triggers(self) -> None:
        for fault in self._schedule.take_triggers():
            self._executor.decline(fault, "the stream ended first")

    def _untouched(self) -> float:
        """How many of the next events may go straight out, if no rule chooses them."""
        return min(
            self._executor.untouched(),
            self._holding.untouched(),
            self._schedule.untouched(self._now, self.progress),
        )

    def _wait_for_rest(self) -> None:
        """If nothing can touch the unfinished record, what there is of it goes out now."""
        self._half_arrived = True
        unfinished, ahead = self.framer.unfinished, self._sent_ahead
        late_bom = not self.progress.offset and self.outbox.written > ahead
        if ahead or (self._chooser.idle and self._untouched() == inf and not late_bom):
            self.outbox.write(
                bytes(unfinished[ahead:]), self.progress.offset + ahead, verbatim=True
            )
            self._sent_ahead = len(unfinished)

    def _take_records(self) -> None:
        """Passes the untouched events as one slice, or else takes up the next record."""
        records = self.inbox.records
        self._half_arrived = False
        # A rule that chose the last event often chooses them all, and then a search is wasted.
        if not self._chose_last and self._pass_untouched():
            return
        first = records[0]
        if isinstance(first, EventRun):
            record = first.take_record()
            if not first.left:
                records.popleft()
        else:
            record = self._up_to_moment(first)
        self._take_record(record)

    def _pass_untouched(self) -> bool:
        records, chooser, recogniser = self.inbox.records, self._chooser, self._recogniser
        outbox = self.outbox
        most = self._untouched()
        room = self.stop_at - outbox.written
        parts, events = [], 0
        while records and events < most and room > 0 and isinstance(run := records[0], EventRun):
            count = run.left if room == inf else run.events_in(room)
            if count > most - events:
                count = int(most - events)
            count = chooser.pass_over(run, count, recogniser.kinds)
            if not count:
                break
            if run.name not in self.event_types:
                self._note_name(run.name)
            if self._seeks_dialect(events) and run.holds(TELLING):
                recogniser.dialect(*run.records(count))
            for history in chooser.histories:
                history.add(run.records(count))
            parts.append(run.take(count))
            events += count
            room -= len(parts[-1])
            if run.left:
                break
            records.popleft()
        if not events:
            return False
        data = b"".join(parts)
        outbox.write(data, self.progress.offset, verbatim=True)
        outbox.events_out += events
        outbox.torn = False
        self.progress.pass_run(data, events)
        return True

    def _up_to_moment(self, record: Record) -> Record:
        """Takes the record from the inbox. Blank lines and unparsed bytes come in pieces of any
        size, so of those it leaves what lies beyond the next frozen moment."""
        records, moment = self.inbox.records, self._schedule.moment
        records.popleft()
        if moment is None or moment.events != self.progress.place[0]:
            return record
        size = moment.gap - self.progress.gap - len(record.lead)
        blank = record.role is Role.FILLER and record.raw.isspace()
        if 0 < size < len(record.raw) and (blank or record.role in (Role.OVERSIZE, Role.UNPARSED)):
            rest = Record(record.raw[size:], Role.FILLER if blank else Role.UNPARSED)
            rest.continues, record.continues = record.continues, not blank
            record.raw = record.raw[:size]
            records.appendleft(rest)
        return record

    def _take_record(self, record: Record) -> None:
        progress, outbox = self.progress, self.outbox
        self._notice(record)
        if self._sent_ahead:
            # It began to go out while there were no rules, so rules that came since leave it alone.
            self.framer.lead(record)
            data, ahead = record.lead + record.raw, self._sent_ahead
            outbox.write(data[ahead:], progress.take(record) + ahead, verbatim=True)
            outbox.torn, self._sent_ahead = record.continues, max(ahead - len(data), 0)
            outbox.events_out += record.name is not None
            progress.switched_at += record.name is not None and not self._chooser.idle
        elif record.name is not None or record.role is Role.COMMENT:
            choices = self._chooser.choose(record, self._recogniser.kinds)
            self._chose_last = choices is not None
            self._executor.start_record(record, choices or [], self.inbox.arrived, self._now)
            return
        elif record.raw == BOM and not progress.offset and outbox.written:
            progress.take(record)  # behind a replay it would be text, and spoil a field's name
        else:
            if record.role is not Role.FILLER:
                self._holding.send_all()
            self._holding.pass_on(OutgoingRecord(record, progress.take(record)))
        self._executor.pass_record(record)

    def _notice(self, record: Record) -> None:
        if record.name is not None:
            if record.name not in self.event_types:
                self._note_name(record.name)
            if self._chooser.reads_kinds:
                self._recogniser.kinds(record)
            elif self._seeks_dialect(0) and TELLING.search(record.raw):
                self._recogniser.dialect(record)
            return
        oversize = record.role is Role.OVERSIZE
        self._in_oversize = record.continues and (oversize or self._in_oversize)
        if oversize:
            detail = {"chunkIndex": self.progress.events, "limit": self.framer.limit}
            reason = {"reason": "the record is past the size limit, and passes unparsed"}
            self.outbox.actions.append(Log("sse:oversize", False, None, detail | reason))

    def _seeks_dialect(self, ahead: int) -> bool:
        """Whether to search the event so far ahead for signs of a dialect. The search costs more
        than the rest of an event's way, so it does not go on for ever just in case of a trigger."""
        chooser = self._chooser
        if self._recogniser.found or chooser.reads_kinds:
            return False
        return chooser.reads_dialect or self.progress.events + ahead < _EVENTS_SEARCHED

    def _note_name(self, name: str) -> None:
        if len(self.event_types) < _NAMES_KEPT and len(name) < _LONGEST_NAME_KEPT:
            self.event_types.add(name)
