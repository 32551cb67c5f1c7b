"""One stream, from the upstream's bytes to what the client gets. `Stream` owns all of its state.

    raw slices -> records -> the record in hand -> held -> unsent -> the open chunk -> actions

The stream is always in the first of these states that applies. Each turn of `advance` takes one
step in that state.

1. Sending: a record is being written piece by piece, or waits behind one that is.
2. Ending: the ending is known, and goes out next.
3. Interrupted: a trigger, a timer, a frozen moment or a `maxWaitMs` is due.
4. Stalled: a stall is in force, until its time or a release.
5. Working: a record is in hand, and its faults act one a turn. A delay waits here.
6. Congested: the client is behind, so no new record is taken.
7. Taking: events that nothing touches go out as one slice, or the next record is taken in hand.
8. Framing: the next raw slice is cut into records. After the last comes the upstream's ending.
9. Waiting for the upstream. A stream with no rules sends what it has of the next record.

Invariants:

- A record is decided only when its turn to go out has come, and a fault is logged only when the
  one before it is done. So read-ahead and chunking change neither the bytes nor the log, and a
  fault that the stream never reaches is never logged.
- At most one record is in hand. It has *passed* once it has been sent, held or dropped.
- Bytes leave in the order in which they are sent. Nothing is decided while any are unsent.
- A fault that adds bytes never acts inside a record.
- Only this class knows where the stream stands. `Schedule`, `Holding`, `FrozenPlaces` and
  `Sightings` are containers, and are told.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from math import inf
from typing import Any

from sse_chaos.core.budget import Budget, Share, Use
from sse_chaos.core.choosing.chooser import Chooser
from sse_chaos.core.choosing.firing import Firing, FrozenPlace, Log, describe
from sse_chaos.core.choosing.history import History
from sse_chaos.core.choosing.ruleset import Choice, Ruleset
from sse_chaos.core.dialects import Dialect
from sse_chaos.core.framing import BOM, Framer
from sse_chaos.core.framing.record import LEAST_WEIGHT, EventRun, Record, Role
from sse_chaos.core.rules.plan import OutgoingRecord, Plan
from sse_chaos.core.rules.rule import Moment, Side
from sse_chaos.core.rules.selectors import Request
from sse_chaos.core.stream.actions import Action, End, Span, Write
from sse_chaos.core.stream.frozen_places import Counts, FrozenPlaces, cut_off
from sse_chaos.core.stream.holding import Held, Holding
from sse_chaos.core.stream.inbox import SLICE, SLICE_COST, slices
from sse_chaos.core.stream.pause import Pause
from sse_chaos.core.stream.scheduled import Schedule, ScheduledFault
from sse_chaos.core.stream.sightings import Sightings
from sse_chaos.core.values import Ending

MAX_HELD = 4 << 20
# The work that one `advance` may do, counted in bytes framed or sent, and so many for each turn.
_WORK = 3 * SLICE
_TURN_COST = 300
_LARGE_CHUNK = 64 << 10
_WEIGHT_GRAIN = 4 << 10  # smaller changes in a stream's memory are not worth counting
_BEFORE, _ON, _AFTER = tuple(Side)


@dataclass(slots=True)
class _InHand:
    """The record that is being worked on."""

    record: Record
    plan: Plan
    choices: list[Choice]  # the faults that have yet to act, in order
    detail: dict[str, Any]  # what the log says of the record
    until: float = -inf  # the end of its delay
    delays: tuple[Firing, ...] = ()  # that have held up nothing but this record
    begun: bool = False  # a fault has acted on it, and it has not passed yet
    passed: bool = False
    held: Held | None = None


class Stream:
    """Applies a ruleset to one stream, with no I/O and no clock of its own.

    Tell it what happened (`receive`, `finish`, `trigger`, `release`, `switch`), then call `advance`
    and carry out the actions. Call `advance` again at `wake_at`. The budget calls `give_up` if
    the stream must be ended for its memory.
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
        give_up: Callable[[], None] | None = None,
    ) -> None:
        self.framer = framer
        self.request = request
        self.wake_at = self._now = now
        self.stop_at = inf  # once so many bytes are written, nothing more is decided
        self.unread: str | None = None  # why nobody reads its events, if nobody does
        self._new_history = partial(History, max_history, budget := budget or Budget())
        self._share = Share(budget, Use.NEEDED, give_up)

        # What has come from the upstream.
        self.queued = 0  # the weight of the raw slices
        self.upstream_end: Ending | None = None
        self._slices: deque[tuple[bytes, float]] = deque()  # with their arrival; b"" is the end
        self._records: deque[Record | EventRun] = deque()
        self._arrived = now  # when the last byte of those records came
        self._framed = 0  # bytes

        # Where the stream stands in the upstream's bytes. None of this depends on chunking.
        self.events_in = 0  # taken in hand or passed
        self._offset = 0  # of the next record
        self._passed = 0  # events
        self._whole = (0, 0)  # events up to the last whole one, without and with the latest event
        self._switched_at = 0  # `events_in`, when the rules in force came
        self._gap = 0  # bytes passed since the last event
        self._steps = 0  # faults, heartbeats and steps since any bytes passed
        self._latest: Record | bytes = b""  # the last event passed, or bytes that end with it
        self.seen = Sightings()

        # The faults at work.
        self._hand: _InHand | None = None
        self._stalls: list[Pause] = []  # each has interrupted those before it
        self._stepping: tuple[Pause, int] | None = None  # a stall, and the events that it lets by
        self._waited_until = -inf  # the end of the latest delay or stall
        self._chose_last = False  # some rule chose the last event
        self._touched = False  # some fault has acted
        self._memories: defaultdict[str, dict[str, int]] = defaultdict(dict)  # by rule
        self._schedule = Schedule()
        self._holding = Holding(max_held)
        self._places = FrozenPlaces()

        # Where the output stands.
        self.written = 0  # bytes
        self.events_out = 0
        self._half_arrived = False  # the stream has had to wait for the rest of the next record
        self._sent_ahead = 0  # bytes of the next record that went out before it was complete
        self._in_oversize = False  # a part of a record past the size limit has gone out
        self._torn = False  # the last bytes written stop in the middle of a record
        self._unsent: deque[tuple[OutgoingRecord, Iterator[tuple[bytes, float | None]]]] = deque()
        self._unsent_size = 0
        self._resume_at: float | None = -inf  # the end of a split's gap; None leaves gaps out
        self._parts: list[bytes] = []  # the open chunk
        self._spans: list[Span] = []
        self._chunk_start = 0
        self._quiet_since = now
        self._idle_at = inf  # when an `idleMs` runs out, if that is before the end of some wait
        self._actions: list[Action] = []
        self._end: End | None = None
        self._closed = False
        self._take_rules(ruleset, replay=True)

    # What the stream is told.

    def receive(self, data: bytes, now: float) -> None:
        for piece in (data,) if 0 < len(data) <= SLICE else slices(data):
            self._slices.append((piece, now))
            self.queued += len(piece) + SLICE_COST

    def finish(self, how: Ending) -> None:
        """The upstream has ended. The client gets the same ending, after all that came before."""
        self.upstream_end = how
        self._slices.append((b"", self._slices[-1][1] if self._slices else self._arrived))
        self.queued += SLICE_COST

    def note_heartbeat(self, now: float) -> None:
        """The client has been sent something from outside the stream."""
        self._quiet_since, self._idle_at = now, inf

    def trigger(self, choice: Choice, now: float) -> bool:
        """Has a fault act at the next place between records, or be logged as not applied.
        Returns False if the stream is already ending."""
        if not self._schedule.waiting:
            self._quiet_since = now
        if self._end is None:
            self._schedule.add(choice, now)
        return self._end is None

    def release(self, rules: Container[str] | None = None, events: int | None = None) -> bool:
        """Ends those rules' stalls, for good or for so many events. False if there was none."""
        stepped, left = self._stepping or (None, 0)
        in_force = [stall for stall in self._stalls if not stall.released]
        stalls = [
            stall
            for stall in ([stepped, *in_force] if stepped else in_force)
            if rules is None or stall.rule in rules
        ]
        for stall in stalls:
            stall.release()
            self._stepping = None if events is None else (stall, left + events)
        return bool(stalls)

    def switch(self, ruleset: Ruleset, now: float) -> None:
        """Lets go of all that the old rules hold, and takes new ones from the next record."""
        self._now = self._quiet_since = now
        self.release()
        if self._hand is not None:
            if (
                early := self._hand.until - now
            ) > 0:  # a frozen delay lasts as long as this one did
                for delay in self._hand.delays:
                    share = max(1 - early * 1000 / self._hand.plan.delay_ms, 0)
                    delay.resolved["delayMs"] = round(delay.resolved["delayMs"] * share)
            self._hand.choices, self._hand.until = [], -inf
            self._hand = None if self._hand.passed else self._hand
        self._memories.clear()
        self._send(self._holding.free_all(now))
        self._hurry()
        self._schedule.keep_triggers()
        self._switched_at, self._gap, self._steps = self.events_in, 0, 0
        self._idle_at, self._waited_until = inf, -inf
        self._take_rules(ruleset, replay=False)

    def close(self) -> list[Log]:
        """Ends the stream's work, and returns the entries of triggers that now cannot act."""
        self._stop()
        self._hand = None  # its plan refers to the stream, which only a collection would free
        self._slices.clear()
        self._stalls.clear()
        self._unsent.clear()
        self._share.close()
        actions, self._actions = self._actions, []
        return [action for action in actions if isinstance(action, Log)]

    # What the stream is asked.

    @property
    def reordering(self) -> bool:
        return self._holding.reordering

    @property
    def stalled(self) -> bool:
        return any(not stall.released for stall in self._stalls)

    @property
    def stall_of_pings(self) -> Pause | None:
        return next((stall for stall in self._stalls if stall.holds_pings), None)

    @property
    def ruled(self) -> bool:
        """Whether a rule or a trigger has acted on it, or still may."""
        return self._touched or self._schedule.waiting or not self._chooser.idle

    @property
    def awaits_release(self) -> bool:
        return any(stall.until == inf for stall in self._stalls)

    @property
    def has_more(self) -> bool:
        """Whether it has bytes to write or faults to finish, even if the upstream sends no more."""
        unframed = any(data for data, _ in self._slices)
        untaken = self._framed > self._offset + self._sent_ahead
        at_work = self._hand or self._stalls or self._holding.size or self._unsent
        return bool(unframed or untaken or at_work)

    @property
    def events_taken(self) -> int:
        """How many of the upstream's events lie up to the last one that went out whole."""
        return self._whole[not self._unsent]

    @property
    def events_released(self) -> int:
        """What `events_done` will be when the events that releases have let through are out."""
        return self._passed + (self._stepping[1] if self._stepping else 0)

    @property
    def events_done(self) -> int:
        """The upstream's events that have been written in full, or that a rule dropped or holds."""
        return self._passed - bool(self._unsent or self._parts or self._actions)

    def latest_event(self) -> Record | None:
        if isinstance(self._latest, Record):
            return self._latest
        return next(reversed(type(self.framer)().feed(self._latest)), None)

    def dialect(self, *latest: Record) -> Dialect:
        return self.seen.dialect(*latest)

    def has_room(self, size: int) -> bool:
        return size <= _LARGE_CHUNK or self._share.ask(self._share.size + size)

    def advance(self, now: float, *, congested: bool = False) -> list[Action]:
        """Does what is due, up to a bound that keeps one stream from starving the others."""
        schedule, holding, chooser, self._now = self._schedule, self._holding, self._chooser, now
        if self._idle_at <= now:
            schedule.end_silence(now)
        self.wake_at = self._idle_at = inf
        bound = self.written + chooser.work + _WORK
        while not self._closed and self.written < self.stop_at:
            until = None  # or else the time until which there is nothing to do
            if self._unsent:
                until = self._write_piece()
            elif self._end is not None:
                self._stop()
                self._actions.append(self._end)
            elif schedule.waiting and self._start_scheduled():
                pass
            elif holding.due <= now:
                self._send(holding.free_gathered(now))
            elif self._stalls:
                until = self._keep_silent(self._stalls[-1], congested)
            elif (hand := self._hand) is not None:
                if hand.until > now:
                    until = hand.until
                else:
                    self._work_on(hand)
            elif congested:
                until = inf
            elif self._records:
                self._half_arrived = False
                # A rule that chose the last event often chooses them all, so no search is made.
                if self._chose_last or not self._pass_untouched():
                    self._take_record()
            elif self._slices:
                data, self._arrived = self._slices.popleft()
                self.queued -= len(data) + SLICE_COST
                self._framed += len(data)
                self._records += self.framer.feed_in_runs(data) if data else self.framer.finish()
                bound -= len(data)
            elif self.upstream_end is not None:
                self._end_with(End(self.upstream_end, self._settle_ms, by_fault=False))
            else:
                if self.framer.unfinished:
                    self._wait_for_rest()
                until = inf
            if until is not None:
                self.wake_at = until if until < holding.due or self._unsent else holding.due
                if not schedule.waiting or self._sleep_among_timers(congested):
                    break
            bound -= _TURN_COST
            if bound <= self.written + chooser.work:
                self.wake_at = now
                break
        if self._framed != self._offset or self._hand or holding.size or self._unsent:
            self._count_memory()
        elif self._share.size:
            self._share.resize(0)
        # If more is due at once, it may join the open chunk.
        if self._parts and (self.wake_at > now or (self._chunk_is_large and not self._unsent)):
            self._end_chunk()
        actions, self._actions = self._actions, []
        return actions

    # Taking records.

    def _take_rules(self, ruleset: Ruleset, *, replay: bool) -> None:
        self._chooser = Chooser(ruleset, self.request, self._new_history)
        self._settle_ms = ruleset.settle_ms
        for choice, history in self._chooser.once:
            if replay or not history:
                self._schedule.add(choice, self._now, history)

    @property
    def _place(self) -> Counts:
        return max(self._passed - self._switched_at, 0), self._gap, self._steps

    def _untouched(self) -> float:
        """How many of the next events may go straight out, if no rule chooses them."""
        needs_mending = self._touched and not self.framer.independent
        if self._stepping or self._holding.size or needs_mending or self._schedule.due <= self._now:
            return 0
        moment = self._schedule.moment
        return inf if moment is None else max(moment.events - self._place[0], 0)

    def _pass_untouched(self) -> bool:
        """Sends the events before the next one that something may act on, if there are any."""
        records, chooser, seen = self._records, self._chooser, self.seen
        most, room = self._untouched(), self.stop_at - self.written
        parts, events, work = [], 0, chooser.work + SLICE
        while records and events < most and room > 0 and isinstance(run := records[0], EventRun):
            count = run.left if room == inf else run.events_in(room)
            if count > most - events:
                count = int(most - events)
            if not (count := chooser.pass_over(run, count, seen.kinds)):
                break
            if run.name not in seen.names:
                seen.note_name(run.name)
            if not seen.found and seen.may_tell(run.raw, self.events_in + events, chooser):
                seen.dialect(*run.records(count))
            for history in chooser.histories:
                history.add(run.records(count))
            parts.append(data := run.take(count))
            events += count
            room -= len(data)
            if not run.left:
                records.popleft()
            if run.left or chooser.work > work:
                break
        if not events:
            return False
        self._latest = data = b"".join(parts)
        self._write(data, self._offset, verbatim=True)
        self._offset += len(data)
        self.events_in = self._passed = passed = self._passed + events
        self.events_out += events
        self._whole, self._gap, self._steps, self._torn = (passed, passed), 0, 0, False
        return True

    def _take_record(self) -> None:
        records, chooser, seen = self._records, self._chooser, self.seen
        if isinstance(record := records.popleft(), EventRun):
            run, record = record, record.take_record()
            if run.left:
                records.appendleft(run)
        elif (moment := self._schedule.moment) is not None and moment.events == self._place[0]:
            records.extendleft(cut_off(record, moment.gap - self._gap))
        if record.name is None:
            self._note_size(record)
        else:
            if record.name not in seen.names:
                seen.note_name(record.name)
            if chooser.reads_kinds:
                seen.kinds(record)
            elif not seen.found and seen.may_tell(record.raw, self.events_in, chooser):
                seen.dialect(record)
        choices = None
        if not self._sent_ahead and (record.name is not None or record.role is Role.COMMENT):
            choices = chooser.choose(record, seen.kinds)
            if choices is None:  # the selectors need another turn
                records.appendleft(record)
                return
        offset, index = self._offset, self.events_in
        self._offset += len(record.lead) + len(record.raw)
        self.events_in += record.name is not None
        if choices is not None:
            self._chose_last = bool(choices)
            plan = Plan(self, index, record, OutgoingRecord(record, offset))
            self._hand = _InHand(record, plan, choices, describe(record, index) if choices else {})
            self._work_on(self._hand)
            return
        if self._sent_ahead:
            self._send_rest(record, offset)
        elif record.raw != BOM or offset or not self.written:  # behind a replay, a BOM is text
            if record.role is not Role.FILLER:
                self._send(self._holding.free_all(self._now))
            self._send(self._holding.pass_on(OutgoingRecord(record, offset), self._now))
        self._pass(record)

    def _note_size(self, record: Record) -> None:
        oversize = record.role is Role.OVERSIZE
        self._in_oversize = record.continues and (oversize or self._in_oversize)
        if oversize:
            detail = {"chunkIndex": self.events_in, "limit": self.framer.limit}
            reason = {"reason": "the record is past the size limit, and passes unparsed"}
            self._actions.append(Log("sse:oversize", False, None, detail | reason))

    def _wait_for_rest(self) -> None:
        """If nothing can touch the unfinished record, what there is of it goes out now."""
        self._half_arrived = True
        unfinished, ahead = self.framer.unfinished, self._sent_ahead
        may_be_late_bom = not self._offset and self.written > ahead
        if ahead or (self._chooser.idle and self._untouched() == inf and not may_be_late_bom):
            self._write(bytes(unfinished[ahead:]), self._offset + ahead, verbatim=True)
            self._sent_ahead = len(unfinished)

    def _send_rest(self, record: Record, offset: int) -> None:
        """The record began to go out while there were no rules, so later rules leave it alone."""
        self.framer.lead(record)
        data, ahead = record.lead + record.raw, self._sent_ahead
        self._write(data[ahead:], offset + ahead, verbatim=True)
        self._torn, self._sent_ahead = record.continues, max(ahead - len(data), 0)
        self.events_out += record.name is not None
        self._switched_at += record.name is not None and not self._chooser.idle

    def _pass(self, record: Record, *, whole: bool = True) -> None:
        self._steps = 0
        if record.name is None:
            self._gap += len(record.lead) + len(record.raw)
            return
        self._gap, self._latest = 0, record
        self._passed += 1
        self._whole = (self._whole[1], self._passed if whole else self._whole[1])
        if self._stepping and self._stepping[1]:
            self._stepping = (self._stepping[0], self._stepping[1] - 1)

    def _count_memory(self) -> None:
        """If memory is short, the unfinished record passes unparsed and held records are let go."""
        # A record is copied as it is parsed and sent, so it counts for four times its size.
        unfinished = len(self.framer.unfinished)
        size = self._framed - self._offset + 3 * unfinished + len(self._records) * LEAST_WEIGHT
        size += self._holding.size + self._unsent_size
        size += 0 if self._hand is None else 4 * len(self._hand.record.raw)
        size -= size % _WEIGHT_GRAIN
        if size == self._share.size or self._share.resize(size) or self._end is not None:
            return
        spills = 4 * unfinished > _LARGE_CHUNK
        if self._holding.size or (spills and not self._chooser.idle):
            reason = "memory was short, so rules had to let records go; raise --max-memory"
            self._actions.append(Log("proxy:memory", False, None, {"reason": reason}))
        if spills or self._holding.size:
            self._records += [self.framer.spill()] if spills else []
            self._send(self._holding.free_all(self._now))
            self.wake_at = self._now

    # Applying faults.

    def _work_on(self, hand: _InHand) -> None:
        """Applies the next fault, or lets the record pass if those before and on it are done."""
        choices, stepping = hand.choices, self._stepping
        side = choices[0].active.order[0] if choices else _AFTER
        if side is not _BEFORE and not hand.passed:
            if stepping and not stepping[1] and hand.record.name is not None:
                self._stall_again(stepping[0])
                hand.begun = True
                return
            if side is _AFTER:
                self._dispatch(hand)
                return
        plan = hand.plan
        delay_ms = plan.delay_ms
        firing = self._fire(choices.pop(0), plan, hand.detail, None)
        if hand.passed and not choices:
            self._hand = None
        if firing is None:
            return
        hand.begun = not hand.passed
        if side is _ON:
            self._places.note_output(self._place)
            if plan.hold is not None and hand.held is None:
                hand.held = Held(plan.hold, firing)
        if plan.delay_ms > delay_ms:
            hand.until = self._arrived + plan.delay_ms / 1000
            hand.delays += (firing,)
            if hand.until < self._waited_until:
                firing.count_as_in_vain("an earlier wait had already held the event for longer")
            else:
                self._waited_until = hand.until
        elif side is _BEFORE and not firing.in_vain:
            hand.delays = ()  # they have put this fault off, whatever becomes of the record

    def _fire(
        self, choice: Choice, plan: Plan, detail: dict[str, Any], place: FrozenPlace | None
    ) -> Firing | None:
        """Applies one fault and logs it. Its added records, ending or stall follow at once."""
        active = choice.active
        if active.spent:
            return None
        self._touched = True
        plan.memory = self._memories[active.name]
        plan.at_start = not self.written and not self._holding.size
        plan.stepping = bool(self._stepping and self._stepping[1] and choice.attempt is not None)
        log = choice.fire(plan, detail, place)
        self._actions.append(log)
        if (firing := log.firing) is None:
            return None
        self._steps += 1
        if self.unread and not plan.affects_the_connection:
            firing.count_as_in_vain(self.unread)
        if plan.extras or plan.finish is not None:
            self._send_extras(plan, active.name, firing)
        if plan.silence is not None:
            self._stalls.append(Pause(plan.silence, active.name, firing, self._now))
            plan.silence = None
        return firing

    def _send_extras(self, plan: Plan, rule: str, firing: Firing) -> None:
        extras, plan.extras = plan.extras, []
        self._places.note_output(self._place)
        if firing.place is not None and plan.history:
            firing.place.replayed = self._new_history(spare=True)
            firing.place.replayed.add(extras)
        if plan.finish is not None:
            self._send(self._holding.free_all(self._now))
        for record in extras:
            self._send(self._holding.pass_on(OutgoingRecord(record, rule), self._now))
        if plan.finish is not None:
            self._end_with(End.of_fault(plan.finish, self._settle_ms, None if extras else firing))

    def _dispatch(self, hand: _InHand) -> None:
        """Sends, holds or drops the record in hand."""
        holding, outgoing, now = self._holding, hand.plan.outgoing, self._now
        whole = outgoing is None or outgoing.keep is None
        if not whole:
            self._send(holding.free_all(now))
        if outgoing is not None and (hand.held or holding.size):
            self._send(holding.take(outgoing, hand.held, hand.record, self.seen.kinds, now))
            self._chooser.work += len(holding.behind) * (_TURN_COST + len(hand.record.raw))
        elif outgoing is not None:
            self._send((outgoing,))
        if hand.held or holding.size or self._chooser.histories:
            hand.record.forget_json()
        hand.begun, hand.passed = False, True
        self._hand = hand if hand.choices else None
        self._pass(hand.record, whole=whole)
        if outgoing is None and hand.delays and not (self.has_more or self.upstream_end):
            for delay in hand.delays:
                delay.count_as_in_vain("the event was dropped, and nothing waited behind it")
        if (finish := hand.plan.finish_after) is not None:
            self._end_with(End.of_fault(finish, self._settle_ms, None))

    def _stall_again(self, stall: Pause) -> None:
        """The events that a step let by have passed, so the next one waits."""
        place = self._places.add(self._place, stall.firing.rule, at_event=True, exact=False)
        self._steps += 1
        self._stalls.append(stall.resumed(place, self._now))

    def _keep_silent(self, stall: Pause, congested: bool) -> float | None:
        now = self._now
        if stall.next_beat <= now:
            stall.beats += 1
            if not (self._half_arrived or self._in_oversize or congested):
                stall.beats_sent += 1
                self._steps += 1
                self._places.note_output(self._place)
                self._write(self.framer.heartbeat, stall.rule)
            return None
        if stall.until > now:
            return min(stall.until, stall.next_beat)
        self._stalls.pop().end(now)
        self._waited_until = max(self._waited_until, now if stall.released else stall.until)
        stall.judge(self.has_more or self.upstream_end is not None)
        return None

    def _end_with(self, end: End) -> None:
        for stall in self._stalls:
            stall.end(self._now)
        self._send(self._holding.free_all(self._now))
        self._end = end

    def _stop(self) -> None:
        self._end_chunk()
        for fault in self._schedule.keep_triggers():
            self._decline(fault, "the stream ended first")
        self._schedule, self._closed, self._idle_at = Schedule(), True, inf

    # Faults that no event sets off.

    def _start_scheduled(self) -> bool:
        schedule = self._schedule
        if schedule.due <= self._now and self._start_timed():
            return True
        return schedule.moment is not None and self._start_at_moment(schedule.moment)

    def _start_timed(self) -> bool:
        """Starts the first fault that is due, unless it must wait for a record to be complete."""
        schedule = self._schedule
        fault = schedule.timed[0]
        half = self._sent_ahead or (self._half_arrived and fault.triggered)
        more_may_come = self.upstream_end is None or self._slices
        inside = half or (self._in_oversize and more_may_come)
        if not inside and (self.framer.accepts_records or not fault.rule.writes):
            self._start(schedule.take_timed())
        elif schedule.patience_ends() > self._now:
            return False
        elif fault.rule.writes:
            self._decline(schedule.take_timed(), "the upstream did not finish its record")
        else:
            self._start(schedule.take_timed(), self._upcoming() if half else b"")
        return True

    def _start_at_moment(self, moment: Moment) -> bool:
        """Starts the fault that waits for `moment`, if the stream has got there."""
        records, place = self._records, self._place
        # If the upstream has sent fewer comments this time, the fault still precedes the event.
        early = place[0] == moment.events and place[1] < moment.gap
        if place < moment.place and not (early and records and records[0].name):
            return False
        half = self._upcoming()[: moment.partial] if moment.partial else b""
        if len(half) < moment.partial and not records:
            return False
        self._start(self._schedule.take_at_moment(), half)
        return True

    def _upcoming(self) -> bytes:
        """What has been framed of the next record, whether or not that is all of it."""
        if not self._records:
            return bytes(self.framer.unfinished)
        first = self._records[0]
        record = next(first.records(1)) if isinstance(first, EventRun) else first
        return record.lead + record.raw

    def _start(self, fault: ScheduledFault, half: bytes = b"") -> None:
        """If the fault ends the stream, the client also gets `half` of the next record."""
        if fault.choice.active.spent:
            if fault.triggered:
                self._decline(fault, "it has reached its limit")
            return
        if self._torn and not fault.rule.may_follow_a_cut:
            self._decline(fault, "the stream stands in the middle of a record")
            return
        begun = self._hand.record if self._hand is not None and self._hand.begun else None
        exact = self._holding.size > 0 or (begun is not None and begun.name is None)
        place = self._places.add(self._place, fault.rule, at_event=begun is not None, exact=exact)
        plan = Plan(self, self.events_in, history=fault.history)
        self._send(self._holding.free_gathered(self._now))
        self._fire(fault.choice, plan, self._place_detail(), place)
        if half and self._end is not None:
            place.partial = len(half)
            self._places.crowd()
            if rest := half[self._sent_ahead :]:
                origin = self._offset + self._sent_ahead
                self._send([OutgoingRecord(Record(rest, Role.UNPARSED), origin)])

    def _decline(self, fault: ScheduledFault, reason: str) -> None:
        self._actions.append(fault.choice.declined(self._place_detail(), reason))

    def _place_detail(self) -> dict[str, Any]:
        return {"chunkIndex": self._passed - 1} if self._passed else {}

    def _sleep_among_timers(self, congested: bool) -> bool:
        """Brings `wake_at` forward for the schedule. False if an `idleMs` has run out already."""
        schedule, now = self._schedule, self._now
        if self._end is not None:
            return True
        self.wake_at = min(self.wake_at, schedule.next_time(now))
        if congested:
            self._quiet_since = now
        idle_at = self._quiet_since + schedule.idle_after
        if idle_at <= now:
            schedule.end_silence(now)
            self.wake_at = inf
            return False
        if idle_at < self.wake_at:
            # If the timer runs so late that the other wait is over too, `idleMs` must still win.
            self._idle_at = idle_at if self.wake_at < inf else inf
            self.wake_at = idle_at
        return True

    # Writing.

    def _send(self, records: Iterable[OutgoingRecord]) -> None:
        for outgoing in records:
            lead = self.framer.lead(outgoing.record)
            if self._unsent or outgoing.cuts or (self._parts and self._chunk_is_large):
                self._unsent.append((outgoing, outgoing.pieces(lead)))
                self._unsent_size += outgoing.weight
            else:
                self._write_last_piece(outgoing, lead + outgoing.body())

    def _write_piece(self) -> float | None:
        """Writes the first unsent record up to its next cut, or says until when its gap lasts."""
        if self._end is None and self._schedule.due <= self._now:
            self._hurry()
        if self._resume_at is not None and self._resume_at > self._now:
            return self._resume_at
        outgoing, pieces = self._unsent[0]
        data, gap_ms = next(pieces)
        if gap_ms is None:
            self._write_last_piece(outgoing, data)
            self._unsent.popleft()
            self._unsent_size -= outgoing.weight
            self._resume_at = self._resume_at if self._unsent else -inf
        else:
            self._write(data, outgoing.origin)
            self._end_chunk()
            if self._resume_at is not None:
                self._resume_at = self._now + gap_ms / 1000
        return None

    def _hurry(self) -> None:
        """Leaves out the gaps in the records that are unsent now."""
        self._resume_at = None if self._unsent else -inf

    def _write_last_piece(self, outgoing: OutgoingRecord, data: bytes) -> None:
        record = outgoing.record
        self._write(data, outgoing.origin)
        if outgoing.own_chunks:
            self._end_chunk()
        if record.continues or outgoing.keep is not None:
            self._torn = True
        elif self._torn and record.role is not Role.COMMENT:
            self._torn = record.role is Role.FILLER and not record.raw.strip()
        if record.name is not None:
            whole = outgoing.copies + (outgoing.keep is None)
            self.events_out += whole
            for history in self._chooser.histories:
                history.add(repeat(record, whole))

    def _write(self, data: bytes, origin: int | str, *, verbatim: bool = False) -> None:
        if size := len(data):
            self.written += size
            self._quiet_since = self._now
            self._parts.append(data)
            self._spans.append((size, origin, verbatim))

    @property
    def _chunk_is_large(self) -> bool:
        return self.written - self._chunk_start >= _LARGE_CHUNK

    def _end_chunk(self) -> None:
        if self._parts:
            self._actions.append(Write(b"".join(self._parts), self._spans))
            self._parts, self._spans, self._chunk_start = [], [], self.written
