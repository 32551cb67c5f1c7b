from itertools import islice
from typing import Literal, Self

from pydantic import Field, model_validator

from sse_chaos.core.rules.plan import Cuts, InapplicableError, OutgoingRecord, Plan
from sse_chaos.core.rules.positions import Position, offsets, settled, why_none
from sse_chaos.core.rules.rule import Draw, Resolved, StreamRule
from sse_chaos.core.values import Count, Millis, Offset, OneOrMore, at_most_one

_LOGGED_CUTS = 100
_MOST_CUTS = 10_000  # by `at`, in one record; finding more would hold up other streams


class Split(StreamRule):
    """The event's bytes are sent in several chunks, with a pause between them."""

    example = "{fault: split, at: [utf8, middle]}"
    finds = "A parser that expects each read to hold whole events or whole characters."

    fault: Literal["split"] = "split"
    at: OneOrMore[Position] = Field(["middle"], description="A position, or a list of them.")
    size: Count | None = Field(
        None, description="Cuts every N bytes, counted across events, instead of `at`."
    )
    first_cut: Offset | None = Field(
        None, description="With `size`, the offset of the first cut in every event."
    )
    gap_ms: Millis = Field(20, description="The pause at each cut.")

    _at_or_size = at_most_one("at", "size")

    @model_validator(mode="after")
    def _first_cut_has_a_size(self) -> Self:
        if self.first_cut is not None and self.size is None:
            raise ValueError("'firstCut' needs 'size'")
        return self

    def apply(self, plan: Plan, draw: Draw) -> Resolved:
        outgoing = plan.require_outgoing()
        if self.size is None:
            resolved = self._cut_at_positions(outgoing, draw)
        else:
            resolved = self._cut_by_size(outgoing, self.size, plan.memory)
        cuts = outgoing.cuts[-1].offsets
        pieces = len(cuts) + (cuts[0] > 0)
        return resolved | {"gapMs": self.gap_ms, "cuts": [*cuts[:_LOGGED_CUTS]], "pieces": pieces}

    def _cut_at_positions(self, outgoing: OutgoingRecord, draw: Draw) -> Resolved:
        parts = outgoing.parts()
        at = [settled(p, len(parts[0][1]), draw, f"position-{n}") for n, p in enumerate(self.at)]
        found = (
            start + offset
            for place, (start, text) in enumerate(parts)
            for position in at
            for offset in offsets(
                position, text, outgoing.record, 0 if place else len(outgoing.bom)
            )
        )
        cuts = set(islice(found, _MOST_CUTS))
        if not cuts:
            raise InapplicableError(why_none(at[0]))
        outgoing.cuts += (Cuts(sorted(cuts), self.gap_ms),)
        outgoing.own_chunks = True
        return {"at": at}

    def _cut_by_size(self, outgoing: OutgoingRecord, size: int, memory: dict[str, int]) -> Resolved:
        first = memory.get("next", size) if self.first_cut is None else self.first_cut
        cuts = range(first, outgoing.size, size)
        memory["next"] = first + len(cuts) * size - outgoing.size
        if not cuts:
            raise InapplicableError("no cut falls in this record")
        outgoing.cuts += (Cuts(cuts, self.gap_ms),)
        return {"size": size, "firstCut": first}
