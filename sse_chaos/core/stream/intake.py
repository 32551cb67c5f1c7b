"""Takes records from the inbox, and sends each on its way.

Events take one way. The framer yields runs of them, each part of the stream says how many of the
next events it leaves untouched, those go out as one slice, and the next goes to the executor.
"""

from math import inf

from sse_chaos.core.choosing.chooser import Chooser
from sse_chaos.core.choosing.firing import Log
from sse_chaos.core.dialects.detection import TELLING, Recogniser
from sse_chaos.core.framing import BOM, Framer
from sse_chaos.core.framing.record import EventRun, Record, Role
from sse_chaos.core.rules.plan import OutgoingRecord
from sse_chaos.core.stream.executor import Executor
from sse_chaos.core.stream.holding import Holding
from sse_chaos.core.stream.inbox import Inbox
from sse_chaos.core.stream.outbox import Outbox
from sse_chaos.core.stream.progress import Progress
from sse_chaos.core.stream.scheduled import Schedule

_EVENTS_SEARCHED = 10_000
_NAMES_KEPT = 32
_LONGEST_NAME_KEPT = 200


class Intake:
    """Decides, record by record, whether the output or the executor gets it."""

    chooser: Chooser  # set whenever the stream gets its rules

    def __init__(
        self,
        framer: Framer,
        inbox: Inbox,
        outbox: Outbox,
        holding: Holding,
        progress: Progress,
        recogniser: Recogniser,
        executor: Executor,
        schedule: Schedule,
    ) -> None:
        self.event_types: set[str] = set()
        self.half_arrived = False  # the stream has had to wait for the rest of its next record
        self.sent_ahead = 0  # bytes that went out before their record was complete
        self.in_oversize = False  # part of a record past the size limit has gone out
        self._framer = framer
        self._inbox = inbox
        self._outbox = outbox
        self._holding = holding
        self._progress = progress
        self._recogniser = recogniser
        self._executor = executor
        self._schedule = schedule
        self._chose_last = False

    def wait_for_rest(self, now: float) -> None:
        """If nothing can touch the unfinished record, what there is of it goes out now."""
        self.half_arrived = True
        unfinished, ahead = self._framer.unfinished, self.sent_ahead
        late_bom = not self._progress.offset and self._outbox.written > ahead
        if ahead or (self.chooser.idle and self._untouched(now) == inf and not late_bom):
            self._outbox.write(
                bytes(unfinished[ahead:]), self._progress.offset + ahead, verbatim=True
            )
            self.sent_ahead = len(unfinished)

    def take(self, now: float, stop_at: float) -> None:
        """Passes the untouched events as one slice, or else takes up the next record."""
        records = self._inbox.records
        self.half_arrived = False
        # A rule that chose the last event often chooses them all, and then a search is wasted.
        if not self._chose_last and self._pass_untouched(now, stop_at):
            return
        first = records[0]
        if isinstance(first, EventRun):
            record = first.take_record()
            if not first.left:
                records.popleft()
        else:
            record = self._up_to_moment(first)
        self._take_record(record, now)

    def _untouched(self, now: float) -> float:
        """How many of the next events may go straight out, if no rule chooses them."""
        return min(
            self._executor.untouched(),
            self._holding.untouched(),
            self._schedule.untouched(now, self._progress),
        )

    def _pass_untouched(self, now: float, stop_at: float) -> bool:
        records, chooser, recogniser = self._inbox.records, self.chooser, self._recogniser
        outbox = self._outbox
        most = self._untouched(now)
        room = stop_at - outbox.written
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
        outbox.write(data, self._progress.offset, verbatim=True)
        outbox.events_out += events
        outbox.torn = False
        self._progress.pass_run(data, events)
        return True

    def _up_to_moment(self, record: Record) -> Record:
        """Takes the record from the inbox. Blank lines and unparsed bytes come in pieces of any
        size, so of those it leaves what lies beyond the next frozen moment."""
        records, moment = self._inbox.records, self._schedule.moment
        records.popleft()
        if moment is None or moment.events != self._progress.place[0]:
            return record
        size = moment.gap - self._progress.gap - len(record.lead)
        blank = record.role is Role.FILLER and record.raw.isspace()
        if 0 < size < len(record.raw) and (blank or record.role in (Role.OVERSIZE, Role.UNPARSED)):
            rest = Record(record.raw[size:], Role.FILLER if blank else Role.UNPARSED)
            rest.continues, record.continues = record.continues, not blank
            record.raw = record.raw[:size]
            records.appendleft(rest)
        return record

    def _take_record(self, record: Record, now: float) -> None:
        progress, outbox = self._progress, self._outbox
        self._notice(record)
        if self.sent_ahead:
            # It began to go out while there were no rules, so rules that came since leave it alone.
            self._framer.lead(record)
            data, ahead = record.lead + record.raw, self.sent_ahead
            outbox.write(data[ahead:], progress.take(record) + ahead, verbatim=True)
            outbox.torn, self.sent_ahead = record.continues, max(ahead - len(data), 0)
            outbox.events_out += record.name is not None
            progress.switched_at += record.name is not None and not self.chooser.idle
        elif record.name is not None or record.role is Role.COMMENT:
            choices = self.chooser.choose(record, self._recogniser.kinds)
            self._chose_last = choices is not None
            self._executor.start_record(record, choices or [], self._inbox.arrived, now)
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
            if self.chooser.reads_kinds:
                self._recogniser.kinds(record)
            elif self._seeks_dialect(0) and TELLING.search(record.raw):
                self._recogniser.dialect(record)
            return
        oversize = record.role is Role.OVERSIZE
        self.in_oversize = record.continues and (oversize or self.in_oversize)
        if oversize:
            detail = {"chunkIndex": self._progress.events, "limit": self._framer.limit}
            reason = {"reason": "the record is past the size limit, and passes unparsed"}
            self._outbox.actions.append(Log("sse:oversize", False, None, detail | reason))

    def _seeks_dialect(self, ahead: int) -> bool:
        """Whether to search the event so far ahead for signs of a dialect. The search costs more
        than the rest of an event's way, so it does not go on for ever just in case of a trigger."""
        chooser = self.chooser
        if self._recogniser.found or chooser.reads_kinds:
            return False
        return chooser.reads_dialect or self._progress.events + ahead < _EVENTS_SEARCHED

    def _note_name(self, name: str) -> None:
        if len(self.event_types) < _NAMES_KEPT and len(name) < _LONGEST_NAME_KEPT:
            self.event_types.add(name)
