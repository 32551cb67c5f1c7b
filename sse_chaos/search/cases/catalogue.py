"""The named cases: each a few variations, a way to cut, a break, or a mix of them."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

from sse_chaos.search.cases import cuts
from sse_chaos.search.cases.base_stream import BaseStream
from sse_chaos.search.cases.cuts import CutPoint, Finder, place_of
from sse_chaos.search.cases.demands import CONDUCT, NEEDS, OPT_INS
from sse_chaos.search.cases.variant import Edit, OptInFamily, Stop, Variant
from sse_chaos.search.cases.variations import BREAKS, VARIATIONS, Events
from sse_chaos.search.engine import CaseSource
from sse_chaos.search.observations import Reading
from sse_chaos.search.result import Case, Result, Status
from sse_chaos.search.shrink import Shrinking, shrink
from sse_chaos.server import SetupError

Family = Literal["lossless", "broken", "conduct", OptInFamily]
FAMILIES: tuple[Family, ...] = ("lossless", "broken", "conduct", *NEEDS)

DEMANDING = CONDUCT | OPT_INS

_MOST_CUTS = 1000
_NO_TERMINAL = "the stream's last event is not known (name it with --terminal)"

_LONE_SPLITS: dict[str, tuple[str, Finder]] = {
    "split-middle": ("a cut in the middle of each event", cuts.middle),
    "split-utf8": ("a cut after the first byte of each multibyte character", cuts.UTF8),
    "split-utf8-late": ("a cut before the last byte of each longer character", cuts.UTF8_LATE),
    "split-field": ("a cut inside each field's name", cuts.FIELD),
    "split-colon": ("a cut after each field's colon", cuts.COLON),
    "split-line-end": ("a cut before each line ending", cuts.LINE_END),
    "split-lines": ("a cut between the lines of each event", cuts.LINE_START),
    "split-blank-line": ("a cut before each blank line", cuts.BLANK_LINE),
    "split-64": ("chunks of 64 bytes", cuts.every(64)),
    "split-7": ("chunks of 7 bytes", cuts.every(7)),
    "split-1": ("chunks of one byte", cuts.every(1)),
}
# The rest have something to cut only after a variation.
SPLITS = _LONE_SPLITS | {
    "split-crlf": ("a cut between each CR and LF", cuts.CRLF),
    "split-bom": ("cuts inside the byte order mark", cuts.INSIDE_BOM),
    "split-escape": ("a cut after each backslash", cuts.ESCAPE),
    "split-4096": ("chunks of 4,096 bytes", cuts.every(4096)),
}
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


@dataclass(frozen=True)
class Recipe:
    """One entry of the catalogue, which makes a variant of any base stream."""

    parts: tuple[str, ...]  # keys of VARIATIONS, SPLITS and BREAKS, or one key of DEMANDING

    @property
    def name(self) -> str:
        return "+".join(self.parts)

    @property
    def family(self) -> Family:
        if self.name in DEMANDING:
            return DEMANDING[self.name].demand.family
        return "broken" if self.parts and self.parts[-1] in BREAKS else "lossless"

    @property
    def about(self) -> str:
        if self.name in DEMANDING:
            return DEMANDING[self.name].demand.about
        return "; ".join(
            SPLITS[part][0] if part in SPLITS else (VARIATIONS.get(part) or BREAKS[part]).about
            for part in self.parts
        )

    def variant(self, base: BaseStream) -> Variant | None:
        """None if some part of the case would do nothing to this stream."""
        if self.name in DEMANDING:
            return DEMANDING[self.name].variant(base)
        variant: Variant | None = Variant(base)
        # What adds an event goes first and cuts go last, as the others move their targets.
        for part in sorted(self.parts, key=lambda part: (part in SPLITS, part in BREAKS)):
            if variant is not None:
                step = _split if part in SPLITS else _break if part in BREAKS else _vary
                variant = step(variant, part)
        return variant

    def why_left_out(self, base: BaseStream) -> str | None:
        """None if it applies, or is only one of a built-in stream's usual gaps."""
        if base.recorded is None and self.name not in OPT_INS:
            return None
        if self.variant(base) is not None:
            return None
        if self.name in DEMANDING:
            family = DEMANDING[self.name].demand.family
            if family == "conduct" or DEMANDING[self.name].lacks_only_terminal_event(base):
                return _NO_TERMINAL if base.recorded else "the dialect has no terminal event"
            return NEEDS[family]
        if any(part in BREAKS and _lacks_terminal_event(base, part) for part in self.parts):
            return _NO_TERMINAL
        if any(part in VARIATIONS and not VARIATIONS[part].rules for part in self.parts):
            return "they would add text to the file"
        return "the file has nothing for them to act on"


CASES = sorted(
    (
        Recipe(tuple(name.split("+")))
        for name in (*_LONE_SPLITS, *VARIATIONS, *BREAKS, *_MIXES, *CONDUCT)
    ),
    key=lambda case: FAMILIES.index(case.family),
)
"""Those that run unless they are skipped."""
OPT_IN_CASES = [Recipe((name,)) for name in OPT_INS]


def _numbers(base: BaseStream, events: Events) -> list[int]:
    count = len(base.events)
    every, middle = list(range(1, count + 1)), [base.middle_event]
    return {"all": every, "first": [1], "middle": middle, "last": [count], "request": []}[events]


def _with_data_first(variant: Variant) -> Variant:
    base = variant.base
    built_in = base.dialect == "sse" and base.recorded is None
    return replace(variant, base=replace(base, data_first=built_in))


def _vary(variant: Variant, name: str) -> Variant | None:
    variation, base = VARIATIONS[name], variant.base
    if variation.sse_only and base.framing != "sse":
        return None
    if not variation.rules:
        if base.recorded is not None or (variation.lines and base.dialect != "sse"):
            return None
        longer = base.with_piece(variation.lines or base.piece_for(variation.word))
        return replace(variant, base=longer, edits=(*variant.edits, Edit(name, None)))
    if name == "bom":  # or the mark would spoil only a line that no output shows
        variant = _with_data_first(variant)
    edits = [Edit(name, nth) for nth in _numbers(base, variation.events)] or [Edit(name, None)]
    varied = replace(variant, edits=(*variant.edits, *edits))
    if variation.rules[0]["fault"] == "reframe" and varied.spelled == variant.spelled:
        # A stream that is already spelled so is still worth cutting.
        return variant if name == "crlf" else None
    return varied


def _lacks_terminal_event(base: BaseStream, name: str) -> bool:
    how = BREAKS[name]
    if how.error is not None and base.recorded is None and base.dialect != "sse":
        return False  # the dialect's own error says enough
    return how.needs_terminal_event and not base.has_terminal_event


def _break(variant: Variant, name: str) -> Variant | None:
    how, base = BREAKS[name], variant.base
    if how.sse_only and base.framing != "sse":
        return None
    if _lacks_terminal_event(base, name):
        return None
    nth = base.text_events[-1] if how.event == "last" else _numbers(base, how.event)[0]
    if how.inside is None:
        return replace(variant, stop=Stop(how, nth))
    event = base.readable(variant.spelled[nth])
    keep = next((offset for offset in how.inside(event) if 0 < offset < len(event)), None)
    return None if keep is None else replace(variant, stop=Stop(how, nth, keep))


def _split(variant: Variant, name: str) -> Variant | None:
    _, finder = SPLITS[name]
    if name == "split-lines":  # or what a client forgets at the cut would be only an id
        variant = _with_data_first(variant)
    events = {nth: variant.base.readable(event) for nth, event in variant.spelled.items()}
    stop = variant.stop
    if stop is not None:
        events = {stop.nth: events[stop.nth][: stop.keep or 0]}
    with_text = set(variant.base.text_events)
    found = (
        CutPoint(nth, offset, place_of(events[nth], offset))
        for nth in sorted(events, key=lambda nth: nth not in with_text)
        for offset in finder(events[nth])
        if 0 < offset < len(events[nth])
    )
    chosen = tuple(sorted(islice(found, _MOST_CUTS)))
    return replace(variant, cuts=chosen) if chosen else None


_SHRINK_SECONDS = 120  # a failure that needs many of its cuts would take a run or two for each


@dataclass(frozen=True, eq=False, kw_only=True)
class VariantCase(Case):
    recipe: Recipe
    variant: Variant
    slack: int = 1  # how many times the usual window its cuts are spread over
    once: bool = True  # only the first request is broken


def case_of(recipe: Recipe, variant: Variant) -> VariantCase:
    causes = variant.causes | {recipe.family}
    return VariantCase(
        name=recipe.name, family=recipe.family, causes=causes, recipe=recipe, variant=variant
    )


def applicable(base: BaseStream, recipes: Iterable[Recipe]) -> list[VariantCase]:
    """Those that do something to this stream, and something that no earlier one does."""
    variants: dict[Variant, Recipe] = {}
    for recipe in recipes:
        if (variant := recipe.variant(base)) is not None and variant != Variant(base):
            variants.setdefault(variant, recipe)
    return [case_of(recipe, variant) for variant, recipe in variants.items()]


@dataclass
class Catalogue(CaseSource[VariantCase, Reading]):
    recipes: Sequence[Recipe]
    base: Callable[[], BaseStream]  # the clean run fits it to the client

    def batches(
        self, clean: Reading, result: Result[VariantCase, Reading]
    ) -> Iterator[list[VariantCase]]:
        if not (cases := applicable(self.base(), self.recipes)):
            raise SetupError("none of the chosen cases applies to this stream; see --list")
        yield cases
        # A client may pass by reading past the cuts that hurt it, so it gets those cuts alone.
        for known in (finding.run.case for finding in result.findings):
            places = {cut.place for cut in known.variant.cuts}
            passed = (record.case for record in result.having(Status.PASSED, Status.UNREPEATABLE))
            alike = [case for case in passed if places and known.causes <= case.causes]
            yield [case_of(case.recipe, case.variant.only_cuts(places)) for case in alike]

    async def shrink(self, shrinking: Shrinking[VariantCase, Reading]) -> VariantCase:
        """To fewer parts, a shorter stream, fewer events and fewer cuts."""
        first = shrinking.best.case
        if first.variant.demand is not None:  # it is as small as it can be
            return first
        shrinking = replace(shrinking, deadline=time.monotonic() + _SHRINK_SECONDS)
        await self._fewer_parts(shrinking)
        if first.variant.base.recorded is None and not shrinking.best.seen.outcome.hung:
            await self._shorter_stream(shrinking)
        recipe, whole = shrinking.best.case.recipe, shrinking.best.case.variant
        events = sorted({nth for _, nth in whole.edits if nth} | {cut.nth for cut in whole.cuts})
        await shrink(events, lambda kept: _fails(shrinking, recipe, whole.only_events(kept)))
        less = shrinking.best.case.variant
        await shrink(
            less.cuts, lambda kept: _fails(shrinking, recipe, replace(less, cuts=(*kept,)))
        )
        best = shrinking.best
        if best.case is first and not first.variant.cuts:
            return first
        # What is saved has time to spare for a slower machine.
        return replace(best.case, slack=2, once=best.seen.requests > 1)

    async def _fewer_parts(self, shrinking: Shrinking[VariantCase, Reading]) -> None:
        parts = shrinking.best.case.recipe.parts
        kept, optional = [p for p in parts if p in BREAKS], [p for p in parts if p not in BREAKS]

        async def fails(parts: list[str]) -> bool:
            recipe = Recipe((*parts, *kept))
            return await _fails(shrinking, recipe, recipe.variant(self.base()))

        if optional and not (kept and await fails([])):
            await shrink(optional, fails)

    async def _shorter_stream(self, shrinking: Shrinking[VariantCase, Reading]) -> None:
        base, before = self.base(), shrinking.best
        recipe, stop = before.case.recipe, before.case.variant.stop
        adds_a_piece = before.case.variant.base.pieces != base.pieces
        # A break keeps a whole event on each side, so that what is lost shows.
        least = (2 if stop.keep is None else 3) if stop else 0 if adds_a_piece else 1

        async def fails(pieces: list[str]) -> bool:
            shorter = replace(base, pieces=tuple(pieces))
            return len(pieces) >= least and await _fails(shrinking, recipe, recipe.variant(shorter))

        if not await fails([]):
            await shrink(base.pieces, fails)
        # A client may need the whole stream, faults or none.
        if shrinking.best is not before and not adds_a_piece:
            control = case_of(Recipe(()), Variant(shrinking.best.case.variant.base))
            if (await shrinking.run(control)).failed:
                shrinking.record.runs.append(before)


async def _fails(
    shrinking: Shrinking[VariantCase, Reading], recipe: Recipe, variant: Variant | None
) -> bool:
    return variant is not None and await shrinking.fails(case_of(recipe, variant))
