"""One stream, from the upstream's bytes to what the client gets.

    receive -> Inbox -> Chooser -> Jobs -> Holding -> Outbox -> actions
                        Interrupts --^

Tell it what happened (`receive`, `finish`, `trigger`, `release`, `switch`), then call `advance`
and carry out the actions. Call `advance` again at `wake_at`. A record is decided only when its
turn to go out has come, so read-ahead and chunking cannot change the log.
"""

from math import inf

from sse_chaos.core.choosing.chooser import Chooser
from sse_chaos.core.choosing.firing import Log
from sse_chaos.core.choosing.ruleset import Choice, Ruleset
from sse_chaos.core.dialects.detection import Recogniser
from sse_chaos.core.framing import BOM, Framer
from sse_chaos.core.framing.record import Lump, Record, Role
from sse_chaos.core.framing.sse import EventRun
from sse_chaos.core.rules.plan import Finish, OutgoingRecord
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.stream.actions import Action
from sse_chaos.core.stream.executor import Executor
from sse_chaos.core.stream.holding import Holding
from sse_chaos.core.stream.inbox import SLICE, Inbox
from sse_chaos.core.stream.outbox import Outbox
from sse_chaos.core.stream.progress import Progress
from sse_chaos.core.stream.scheduled import Schedule
from sse_chaos.core.values import Ending

MAX_HELD = 4 << 20
_NAMES_KEPT = 32
_LONGEST_NAME_KEPT = 200
_SKIM_AFTER = 1000  # events; from then on, a stream with no rules is only counted
# The work that one `advance` may do, counted in bytes framed or sent, and so many for each step.
_WORK = 2 * SLICE
_STEP_COST = 200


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
        self._schedule = Schedule()
        self._recogniser = Recogniser()
        self._executor = Executor(
            framer, self.outbox, self._holding, self.progress, self._recogniser
        )
        self._ended = False
        self._at_rest = False  # the last `advance` left nothing to do or to wait for
        self._sent_ahead = 0  # bytes that went out before their record was complete
        self._take_rules(ruleset, replay=True)

    def receive(self, data: bytes, now: float) -> None:
        self.inbox.put(data, now)

    def pass_at_once(self, data: bytes) -> int | None:
        """The short way, in place of `receive` and `advance`, for the usual read of a live stream:
        one event that no rule acts on. Call it only after `advance`.

        Gives the event's offset, and the caller writes it as a chunk. None says to go the long way.
        """
        name = self.framer.lone_event(data) if self._at_rest else None
        if name is None or name not in self.event_types or not self._chooser.pass_over(name, 1):
            return None
        offset = self.progress.offset
        self.progress.pass_run(len(data), 1)
        self.outbox.count_event(len(data))
        return offset

    def finish(self, how: Ending) -> None:
        """The upstream has ended. The client gets the same ending, after all that came before."""
        self.inbox.ending = how

    def trigger(self, choice: Choice, now: float) -> bool:
        """Has a fault act at the next place between records. False if it is too late."""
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
        self._schedule.drop_timers()
        self.progress.switched_at = self.progress.events
        self._take_rules(ruleset, replay=False)

    def close(self) -> None:
        """Drops unfinished work, whose cycles would keep held bytes until a collection."""
        self._executor.stack.clear()
        self.outbox.waiting.clear()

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

    def advance(self, now: float, *, congested: bool = False) -> list[Action]:
        """Does what is due, up to a bound that keeps one stream from starving the others.

        While the client is `congested`, no new record is taken.
        """
        self._now = now
        self._work_left = _WORK
        self._congested = congested
        self.wake_at = inf
        self._at_rest = False
        while not self._ended and self._step():
            self._work_left -= _STEP_COST
            if self._work_left <= 0:
                self.wake_at = now
                return self.outbox.take(more_is_due=True)
        return self.outbox.take()

    def _step(self) -> bool:
        """Does the most urgent thing. If there is none, sets `wake_at` and returns False."""
        outbox, inbox, executor, now = self.outbox, self.inbox, self._executor, self._now
        fault_due = executor.end is None and self._schedule.due <= now
        if outbox.waiting:
            if fault_due:
                outbox.hurry()
            if outbox.resume_at > now:
                return self._sleep(outbox.resume_at)
            self._work_left -= outbox.write_piece(now)
        elif executor.end is not None:
            outbox.end_chunk()
            outbox.actions.append(executor.end)
            self._ended = True
        elif fault_due and (
            scheduled := self._schedule.take(
                now, between=self._is_between_records(), open_=self.framer.accepts_records
            )
        ):
            executor.start_scheduled(scheduled)
        elif self._holding.due is not None and self._holding.due <= now:
            self._holding.send_gathered()
        elif executor.stack:
            until = executor.work(now, may_beat=self._is_between_records() and not self._congested)
            return until is None or self._sleep(until)
        elif self._congested:
            return self._sleep(inf)
        elif inbox.records:
            self._take_records()
        elif inbox.can_frame:
            self._frame()
        elif inbox.ending is not None:
            executor.end_with(Finish(inbox.ending), by_fault=False)
        else:
            self._send_ahead()
            self._at_rest = self._schedule.due == inf and self._is_plain()
            return self._sleep(inf)
        return True

    def _sleep(self, until: float) -> bool:
        self.wake_at = until
        if self._executor.end is None:
            self.wake_at = min(until, self._schedule.next_time(self._now))
            if self._holding.due is not None and not self.outbox.waiting:
                self.wake_at = min(self.wake_at, self._holding.due)
        return False

    def _take_rules(self, ruleset: Ruleset, *, replay: bool) -> None:
        self._chooser = Chooser(ruleset, self._request, self._max_history)
        self._executor.settle_ms = ruleset.settle_ms
        self.outbox.histories = self._chooser.histories
        for choice, history in self._chooser.once:
            if replay or not history:
                self._schedule.add(choice, self._now, history)

    def _is_between_records(self) -> bool:
        return not self._sent_ahead and not self.framer.spilling

    def _is_eager(self) -> bool:
        """Whether bytes go out as they come, without waiting for their record's end."""
        return (
            self._chooser.idle
            and self._executor.allowance is None
            and self._schedule.due == inf
            and (self.framer.independent or not self._executor.touched)
        )

    def _is_plain(self) -> bool:
        """Whether an event that no rule acts on can go out with no more ado."""
        return not (
            self._sent_ahead
            or self._holding
            or self._executor.allowance is not None
            or self._chooser.histories
            or self._chooser.reads_kinds
            or self._schedule.due <= self._now
            or self._recogniser.wants_opening
            or not self.framer.independent
        )

    def _frame(self) -> None:
        """Tells the next bytes' events apart no further than the rules need."""
        if self.progress.events > _SKIM_AFTER and self._is_eager():
            feed = self.framer.skim
        elif self._chooser.reads_data or self._chooser.histories:
            feed = self.framer.feed
        else:
            feed = self.framer.feed_in_runs
        self._work_left -= self.inbox.frame(feed)

    def _send_ahead(self) -> None:
        unfinished = self.framer.unfinished
        if len(unfinished) > self._sent_ahead and (self._sent_ahead or self._is_eager()):
            origin = self.progress.offset + self._sent_ahead
            self.outbox.write(bytes(unfinished[self._sent_ahead :]), origin, verbatim=True)
            self._sent_ahead = len(unfinished)

    def _take_records(self) -> None:
        """Passes on the events that nothing touches as one run, up to a record that needs more."""
        records = self.inbox.records
        record = choices = None
        if self._is_plain():
            run: list[bytes] = []
            seen_before, kinds_of = self.event_types, self._recogniser.kinds
            choose = None if self._chooser.idle else self._chooser.choose
            while records and records[0].name in seen_before:
                record = records.popleft()
                if choose is not None and (choices := choose(record, kinds_of)):
                    break
                run.append(record.raw)
            if run:
                self._pass_run(b"".join(run), len(run))
        if choices and record is not None:
            self._executor.start_record(record, choices, self.inbox.arrived)
        elif records:
            record = records.popleft()
            if isinstance(record, EventRun):
                self._take_run(record)
            else:
                self._take_record(record)

    def _take_run(self, run: EventRun) -> None:
        """Passes on its events up to one that needs more, which is taken next."""
        events = 0
        if self._is_plain() and run.event_name in self.event_types:
            events = self._chooser.pass_over(run.event_name, run.events)
        data, rest = run.part(events)
        self._pass_run(data, events)
        self.inbox.records.extendleft(reversed(rest))

    def _take_record(self, record: Record) -> None:
        self._notice(record)
        if self._sent_ahead or isinstance(record, Lump):
            # It began to go out, or was only counted, while there were no rules.
            self.framer.lead(record)
            events = record.events if isinstance(record, Lump) else int(record.name is not None)
            self._pass_run(record.lead + record.raw, events)
            self.progress.switched_at += 0 if self._chooser.idle else events
        elif record.role in (Role.EVENT, Role.COMMENT):
            choices = self._chooser.choose(record, self._recogniser.kinds)
            self._executor.start_record(record, choices or [], self.inbox.arrived)
        elif record.raw == BOM and not self.progress.offset and self.outbox.written:
            self.progress.take(record)  # behind a replay it would be text, and spoil a field's name
        else:
            if record.role is not Role.FILLER:
                self._holding.send_all()
            self._holding.pass_on(OutgoingRecord(record, self.progress.take(record)))

    def _notice(self, record: Record) -> None:
        if record.name is not None:
            if len(self.event_types) < _NAMES_KEPT and len(record.name) < _LONGEST_NAME_KEPT:
                self.event_types.add(record.name)
            if self._recogniser.wants_opening:
                self._recogniser.keep_opening(record)
            if self._chooser.reads_kinds:
                self._recogniser.kinds(record)
        elif record.role is Role.OVERSIZE:
            detail = {"chunkIndex": self.progress.events, "limit": self.framer.limit}
            reason = {"reason": "the record is past the size limit, and passes unparsed"}
            self.outbox.actions.append(Log("sse:oversize", False, None, detail | reason))

    def _pass_run(self, data: bytes, events: int) -> None:
        ahead = min(self._sent_ahead, len(data))
        self._sent_ahead -= ahead
        self.outbox.write(data[ahead:], self.progress.offset + ahead, verbatim=True)
        self.outbox.events_out += events
        self.progress.pass_run(len(data), events)
