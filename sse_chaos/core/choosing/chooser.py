"""Decides, for one stream, which rules act on each event."""

from collections.abc import Callable, Iterator
from math import ceil
from typing import NamedTuple

from sse_chaos.core.choosing.history import History
from sse_chaos.core.choosing.ruleset import ActiveRule, Choice, Group, Ruleset, in_order
from sse_chaos.core.dialects.kinds import NOTHING
from sse_chaos.core.framing.record import EventRun, Record
from sse_chaos.core.rules.draws import BLOCK, RANGE, Draws
from sse_chaos.core.rules.rule import Level, StreamRule
from sse_chaos.core.rules.selectors import KindsOf, Request

_WHOLE_BLOCK = (1 << BLOCK) - 1
_CACHED_NAMES = 64
# Work is counted in the stream's unit, which is about what it costs to frame and send one byte.
_SLICE_OF_WORK = 32 << 10
_RULE_WORK = 16  # to settle one rule's count and chance for one event


class _Work(NamedTuple):
    """What it costs to decide on one event."""

    per_event: float
    per_byte: float


class _Watch:
    """One group's count of one stream's events.

    Counting and chance depend on the count alone, so they are settled a block of counts at a time,
    and most events cost one comparison with `next`.
    """

    def __init__(self, ruleset: Ruleset, group: Group, attempt: int) -> None:
        self.group = group
        self.attempt = attempt
        self.reads_data, self.selects_data = group.selector.reads_data, group.selector.selects_data
        per_event, per_byte = group.selector.work
        self.work = _Work(per_event + _RULE_WORK * len(group.scanned), per_byte)
        self.count = 0
        self.next = 1  # the lowest count at which a rule may be chosen
        self._ruleset = ruleset
        self._block = -1
        self._masks: list[tuple[ActiveRule, int, Draws]] = []  # a bit for each count in the block
        self._stops = 0  # a bit for each count at which any rule may be chosen, and for the end

    def quiet(self, most: int) -> int:
        """How many of the next counts choose no rule, up to `most`."""
        while self.next <= self.count + most and (skipped := self._quiet_from(self.next)):
            self.next += skipped
        return min(most, self.next - self.count - 1)

    def choices(self) -> list[Choice]:
        if skipped := self._quiet_from(self.count):
            self.next = self.count + skipped
            return []
        self.next = self.count + 1
        bit = self.count % BLOCK
        chosen = []
        for active, mask, draws in self._masks:
            if mask >> bit & 1 and not active.spent:
                chosen.append(Choice(active, draws, self.attempt, self.count))
        for active in self.group.by_nth.get(self.count, ()):
            draws = self._ruleset.draws(active, self.attempt)
            chance = active.rule.probability
            if not active.spent and (chance == 1 or draws.at(self.count, "chance") < chance):
                chosen.append(Choice(active, draws, self.attempt, self.count))
        return chosen

    def _quiet_from(self, count: int) -> int:
        """How many counts choose no rule, from this one to the end of its block."""
        block, bit = divmod(count, BLOCK)
        if block != self._block:
            self._block = block
            self._masks, self._stops = [], 1 << BLOCK
            for active in self.group.scanned:
                draws = self._ruleset.draws(active, self.attempt)
                if mask := self._mask(active, draws, block):
                    self._masks.append((active, mask, draws))
                    self._stops |= mask
            if by_nth := self.group.by_nth:
                first = block * BLOCK
                self._stops |= sum([1 << at for at in range(BLOCK) if first + at in by_nth])
        ahead = self._stops >> bit
        return (ahead & -ahead).bit_length() - 1

    @staticmethod
    def _mask(active: ActiveRule, draws: Draws, block: int) -> int:
        rule = active.rule
        if active.spent:
            return 0
        mask = _WHOLE_BLOCK
        if rule.probability < 1:
            words = draws.block("chance", block)
            below = ceil(rule.probability * RANGE)
            if min(words) >= below:
                return 0
            mask = sum([1 << bit for bit, word in enumerate(words) if word < below])
        if not rule.counts_all:
            mask &= sum([1 << bit for bit in range(BLOCK) if rule.counts(block * BLOCK + bit)])
        return mask


class Chooser:
    """Counts one stream's events for its rules, and says which rules act on each.

    Making one takes the next attempt number of every target that the request matches.

    `work` grows with the work that is done. `choose` and `pass_over` do at most a slice of it, so
    that a stream with costly selectors can let others take their turn.
    """

    def __init__(
        self, ruleset: Ruleset, request: Request | None, new_history: Callable[[], History]
    ) -> None:
        """With no request, the request selectors are taken to match."""
        self.once: list[tuple[Choice, list[Record] | None]] = []  # each with its `Plan.history`
        self.histories: list[History] = []  # where this stream's events are to be kept
        self._watches: list[_Watch] = []
        self.work = 0.0
        self._by_name: dict[str | None, tuple[list[_Watch], _Work]] = {}
        self._unasked: Iterator[_Watch] | None = None  # about the event that is being decided
        self._chosen: list[Choice] = []
        for target in ruleset.targets if request is None else request.matching(ruleset.targets):
            target.streams += 1
            for group in target.groups_for(target.streams, requests=False):
                if group.selector.level is Level.EVENT:
                    self._watches.append(_Watch(ruleset, group, target.streams))
                    continue
                for choice in ruleset.choose_once(group, target.streams):
                    rule = choice.active.rule
                    if not (isinstance(rule, StreamRule) and rule.needs_history):
                        self.once.append((choice, []))
                    elif target.history is not None and target.streams > 1:
                        events = None if target.history.lost else [*target.history.events]
                        self.once.append((choice, events))
            if target.history is not None:
                target.history = new_history()
                self.histories.append(target.history)
        self.once.sort(key=lambda once: once[0].active.order)
        self.reads_kinds = any(watch.group.reads_kinds for watch in self._watches)
        self.reads_dialect = any(watch.group.reads_dialect for watch in self._watches)
        self.idle = not (self._watches or self.once or self.histories)

    def choose(self, record: Record, kinds_of: KindsOf) -> list[Choice] | None:
        """Counts an event or a comment, and returns the rules that act on it, in order. If that
        takes more than a slice of work, it returns None, and must be given the record again."""
        if self._unasked is None:
            self._unasked = iter((self._by_name.get(record.name) or self._watching(record.name))[0])
        kinds = kinds_of(record) if self.reads_kinds else NOTHING
        size, stop = len(record.raw), self.work + _SLICE_OF_WORK
        for watch in self._unasked:
            if not watch.reads_data or watch.selects_data(record, kinds):
                watch.group.matched += 1
                watch.count += 1
                if watch.count >= watch.next:
                    self._chosen += watch.choices()
            per_event, per_byte = watch.work
            self.work += per_event + per_byte * size
            if self.work > stop:
                return None
        chosen, self._chosen, self._unasked = self._chosen, [], None
        return in_order(chosen) if len(chosen) > 1 else chosen

    def pass_over(self, run: EventRun, most: int, kinds_of: KindsOf) -> int:
        """Counts up to `most` of a run's next events, and returns how many it counted. It stops
        before one that a rule may act on, or that would take it past a slice of work."""
        if self._unasked is not None:
            return 0
        watches, (per_event, per_byte) = self._by_name.get(run.name) or self._watching(run.name)
        if per_event * most > _SLICE_OF_WORK:
            most = int(_SLICE_OF_WORK / per_event)
        reading = []
        for watch in watches:
            if watch.reads_data:
                reading.append(watch)
            elif watch.count + most >= watch.next:
                most = watch.quiet(most)
        if reading or self.reads_kinds:
            most = self._read(run, most, reading, kinds_of, per_byte)
        self.work += per_event * most
        for watch in watches:
            if not watch.reads_data:
                watch.group.matched += most
                watch.count += most
        return most

    def _read(
        self, run: EventRun, most: int, watches: list[_Watch], kinds_of: KindsOf, per_byte: float
    ) -> int:
        """`pass_over` for the rules that select by an event's data."""
        reads_kinds, stop = self.reads_kinds, self.work + _SLICE_OF_WORK
        for place, event in enumerate(run.records(most)):
            if per_byte:
                if (work := self.work + per_byte * len(event.raw)) > stop:
                    return place
                self.work = work
            kinds = kinds_of(event) if reads_kinds else NOTHING
            matching = []
            for watch in watches:
                if watch.selects_data(event, kinds):
                    if watch.count + 1 >= watch.next and not watch.quiet(1):
                        run.keep(place, event)
                        return place
                    matching.append(watch)
            for watch in matching:
                watch.group.matched += 1
                watch.count += 1
        return most

    def _watching(self, name: str | None) -> tuple[list[_Watch], _Work]:
        """Finds the watches of events with this name, and their work together, for `_by_name`."""
        watches = [watch for watch in self._watches if watch.group.selector.selects_name(name)]
        per_event = sum(watch.work.per_event for watch in watches)
        found = watches, _Work(per_event, sum(watch.work.per_byte for watch in watches))
        self.work += sum(watch.group.selector.name_work for watch in self._watches)
        if len(self._by_name) < _CACHED_NAMES and len(name or "") < 200:
            self._by_name[name] = found
        return found
