"""Cases for a client. A case's name lists its parts, which make a variant of any base stream."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from sse_chaos.search.cases.base_stream import BaseStream
from sse_chaos.search.cases.cuts import CutPoint, place_of
from sse_chaos.search.cases.demands import DEMANDS, OPT_IN
from sse_chaos.search.cases.variant import Demand, Edit, Reading, Stop, Variant
from sse_chaos.search.cases.variations import BREAKS, SPLITS, VARIATIONS, Break, Cutting, Variation
from sse_chaos.search.engine import CaseSource
from sse_chaos.search.result import Case, Result, Status, UnfitError, require
from sse_chaos.search.shrink import Shrinking, shrink
from sse_chaos.server import SetupError

_MOST_CUTS = 1000
_SHRINK_SECONDS = 120  # a failure that needs many of its cuts would take a run or two for each
_NO_TARGET = "the file has nothing for them to act on"

_FAMILIES = ("lossless", "broken", "conduct", *OPT_IN)
_Part = Cutting | Variation | Break | Demand
_PARTS: dict[str, _Part] = {
    **SPLITS,
    **VARIATIONS,
    **BREAKS,
    **DEMANDS,
}
_ALONE = [name for name in _PARTS if name not in SPLITS or SPLITS[name].alone]
_MIXES = (
    "crlf+split-crlf",
    "crlf+split-blank-line",
    "crlf+multiline+split-crlf",
    "crlf+multiline+split-1",
    "cr+split-blank-line",
    "cr+multiline+split-lines",
    "mixed-newlines+split-7",
    "bom+split-bom",
    "no-space+split-colon",
    "multiline+split-lines",
    "ids+split-lines",
    "unknown-field+split-middle",
    "coalesce+split-middle",
    "crlf+comment",
    "ufeff-in-data+split-utf8",
    "escapes+split-escape",
    "long-line+split-4096",
    # A client that takes the LF for a blank line prints the same, unless the event never ends.
    "crlf+split-crlf+end-before-blank-line",
)


def _listed(name: str) -> Case:
    parts = [_PARTS[part] for part in name.split("+")]
    return Case(name=name, family=parts[-1].family, about="; ".join(part.about for part in parts))


CASES = sorted(map(_listed, (*_ALONE, *_MIXES)), key=lambda case: _FAMILIES.index(case.family))


@dataclass(frozen=True, eq=False, kw_only=True)
class VariantCase(Case):
    variant: Variant
    slack: int = 1  # how many times the usual window its cuts are spread over
    once: bool = True  # only the first request is broken


def case_of(name: str, variant: Variant) -> VariantCase:
    """The name is empty for a stream with no fault."""
    case = _listed(name) if name else Case(name="", family="lossless")
    family, causes = case.family, variant.causes | {case.family}
    return VariantCase(name=name, family=family, about=case.about, causes=causes, variant=variant)


def applicable(base: BaseStream, cases: Iterable[Case]) -> tuple[list[VariantCase], dict[str, str]]:
    """Those that do to this stream what no earlier one does, and why others do not fit it."""
    variants: dict[Variant, str] = {}
    left_out = {}
    for case in cases:
        try:
            variants.setdefault(variant_of(case.name, base), case.name)
        except UnfitError as why:
            if base.recorded or case.family in OPT_IN:  # a built-in stream's usual gaps are no news
                left_out[case.name] = str(why)
    variants.pop(Variant(base), None)
    return [case_of(name, variant) for variant, name in variants.items()], left_out


def variant_of(name: str, base: BaseStream) -> Variant:
    """Raises UnfitError if some part of the case would do nothing to this stream."""
    variant = Variant(base)
    # Cuts go last, as the other parts move their targets.
    for key in sorted(name.split("+"), key=lambda key: key in SPLITS):
        # These harm an event's first line, so that line must be data, which the output shows.
        if key in ("bom", "split-lines"):
            variant = replace(variant, base=replace(variant.base, data_first=base.is_plain))
        match part := _PARTS[key]:
            case Variation():
                variant = _vary(variant, part)
            case Break():
                variant = _break(variant, part)
            case Cutting():
                variant = _split(variant, part)
            case Demand():
                variant = replace(part.shape(base), demand=part)
    return variant


def _vary(variant: Variant, how: Variation) -> Variant:
    base = variant.base
    require(how.rules or not base.recorded, "they would add text to the file")
    require(base.framing == "sse" or not how.sse_only, _NO_TARGET)
    if not how.rules:
        require(base.dialect == "sse" or not how.lines, _NO_TARGET)
        longer = base.with_piece(how.lines or base.piece_for(how.word))
        return replace(variant, base=longer, edits=(*variant.edits, Edit(how, None)))
    count = len(base.events)
    one = {"first": 1, "middle": base.middle_event, "last": count, "request": None}
    numbers = range(1, count + 1) if how.events == "all" else [one[how.events]]
    varied = replace(variant, edits=(*variant.edits, *(Edit(how, nth) for nth in numbers)))
    if how.rules[0]["fault"] == "reframe" and varied.spelled == variant.spelled:
        require(how is VARIATIONS["crlf"], _NO_TARGET)  # a stream in CRLF is still worth cutting
        return variant
    return varied


def _break(variant: Variant, how: Break) -> Variant:
    base = variant.base
    require(base.framing == "sse" or not how.sse_only, _NO_TARGET)
    nth = {"first": 1, "middle": base.middle_event, "last": base.text_events[-1]}[how.event]
    if how.inside is None:
        error_says_enough = how.error and not base.recorded and base.dialect != "sse"
        if how.end == "clean" and not error_says_enough:
            base.require_terminal_event()
        return replace(variant, stop=Stop(how, nth))
    event = base.readable(variant.spelled[nth])
    keep = next((offset for offset in how.inside(event) if 0 < offset < len(event)), None)
    require(keep, _NO_TARGET)
    return replace(variant, stop=Stop(how, nth, keep))


def _split(variant: Variant, how: Cutting) -> Variant:
    events = {nth: variant.base.readable(event) for nth, event in variant.spelled.items()}
    if stop := variant.stop:
        events = {stop.nth: events[stop.nth][: stop.keep or 0]}
    with_text = set(variant.base.text_events)
    found = (
        CutPoint(nth, offset, place_of(events[nth], offset))
        for nth in sorted(events, key=lambda nth: nth not in with_text)
        for offset in how.finder(events[nth])
        if 0 < offset < len(events[nth])
    )
    chosen = tuple(sorted(islice(found, _MOST_CUTS)))
    require(chosen, _NO_TARGET)
    return replace(variant, cuts=chosen)


_Result = Result[VariantCase, Reading]
_Shrinking = Shrinking[VariantCase, Reading]


@dataclass
class Catalogue(CaseSource[VariantCase, Reading]):
    chosen: Sequence[Case]

    def batches(self, clean: Reading, result: _Result) -> Iterator[list[VariantCase]]:
        self._base = clean.variant.base  # the clean run has fitted it to the client
        cases, result.left_out = applicable(self._base, self.chosen)
        if not cases:
            raise SetupError("none of the chosen cases applies to this stream; see --list")
        yield cases
        # A client may pass by reading past the cuts that hurt it, so it gets those cuts alone.
        for known in (finding.run.case for finding in result.findings):
            places = {cut.place for cut in known.variant.cuts}
            passed = (record.case for record in result.having(Status.PASSED, Status.UNREPEATABLE))
            alike = [case for case in passed if places and known.causes <= case.causes]
            yield [case_of(case.name, case.variant.only_cuts(places)) for case in alike]

    async def shrink(self, shrinking: _Shrinking) -> VariantCase:
        """To fewer parts, a shorter stream, fewer events and fewer cuts."""
        first = shrinking.best.case
        if first.variant.demand is not None:  # it is as small as it can be
            return first
        shrinking = replace(shrinking, deadline=time.monotonic() + _SHRINK_SECONDS)
        await self._fewer_parts(shrinking)
        if self._base.recorded is None and not shrinking.best.seen.outcome.hung:
            await self._shorter_stream(shrinking)
        name, whole = shrinking.best.case.name, shrinking.best.case.variant
        events = sorted({nth for _, nth in whole.edits if nth} | {cut.nth for cut in whole.cuts})
        await shrink(events, lambda kept: shrinking.fails(case_of(name, whole.only_events(kept))))
        less = shrinking.best.case.variant
        await shrink(
            less.cuts, lambda kept: shrinking.fails(case_of(name, replace(less, cuts=(*kept,))))
        )
        best = shrinking.best
        if best.case is first and not first.variant.cuts:
            return first
        # What is saved has time to spare for a slower machine.
        return replace(best.case, slack=2, once=best.seen.requests > 1)

    async def _fewer_parts(self, shrinking: _Shrinking) -> None:
        parts = shrinking.best.case.name.split("+")
        kept, optional = [p for p in parts if p in BREAKS], [p for p in parts if p not in BREAKS]

        async def fails(parts: list[str]) -> bool:
            return await _fails(shrinking, "+".join([*parts, *kept]), self._base)

        if optional and not (kept and await fails([])):
            await shrink(optional, fails)

    async def _shorter_stream(self, shrinking: _Shrinking) -> None:
        base, before = self._base, shrinking.best
        name, stop = before.case.name, before.case.variant.stop
        adds_a_piece = before.case.variant.base.pieces != base.pieces
        # A break keeps a whole event on each side, so that what is lost shows.
        least = (2 if stop.keep is None else 3) if stop else 0 if adds_a_piece else 1

        async def fails(pieces: list[str]) -> bool:
            shorter = replace(base, pieces=tuple(pieces))
            return len(pieces) >= least and await _fails(shrinking, name, shorter)

        if not await fails([]):
            await shrink(base.pieces, fails)
        # A client may need the whole stream, faults or none.
        if shrinking.best is not before and not adds_a_piece:
            control = case_of("", Variant(shrinking.best.case.variant.base))
            if (await shrinking.run(control)).failed:
                shrinking.record.runs.append(before)


async def _fails(shrinking: _Shrinking, name: str, base: BaseStream) -> bool:
    try:
        return await shrinking.fails(case_of(name, variant_of(name, base)))
    except UnfitError:
        return False
