"""Cases for a client: the catalogue's variants of one stream, and how one is cut down."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from sse_chaos.search.cases.base_stream import BaseStream
from sse_chaos.search.cases.catalogue import Recipe
from sse_chaos.search.cases.variant import Variant
from sse_chaos.search.cases.variations import BREAKS
from sse_chaos.search.engine import CaseSource
from sse_chaos.search.observations import Reading
from sse_chaos.search.result import Case, Result, Status
from sse_chaos.search.shrink import Shrinking, shrink
from sse_chaos.server import SetupError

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
