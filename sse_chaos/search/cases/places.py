"""The places in a stream that are worth breaking. Their number does not grow with its length."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal

from sse_chaos.search.cases.streams import SeenEvent, SeenStream, runs_of

_FARTHEST = 16  # into a run, so that a replay finds its place in a model's shorter answer too


class Sort(Enum):
    HEAD = auto()  # before the response's head
    MAIN = auto()  # amid the longest run
    NEAR_END = auto()  # of the longest run, on a socket
    TOOL_CALL = auto()
    BETWEEN = auto()  # any other place between two events
    EDGE = auto()  # before the first event, or before the terminal one
    AFTER_END = auto()
    INSIDE = auto()  # of a record
    THROUGHOUT = auto()


@dataclass(frozen=True, eq=False)
class StreamPlace:
    """Where a fault strikes: a row of the report's table."""

    name: str
    sort: Sort
    position: float  # how many events come before it
    event: SeenEvent | None = None
    when: Literal["before", "after"] = "before"
    loses_content: bool = True  # a stream that ends here lacks some of its longest run

    @property
    def selector(self) -> dict[str, Any]:
        assert self.event is not None
        return self.event.selector


_NEAR_END = 4  # events

HEAD = StreamPlace("before the head", Sort.HEAD, -1)
THROUGHOUT = StreamPlace("throughout", Sort.THROUGHOUT, -2, loses_content=False)


def places_of(stream: SeenStream) -> list[StreamPlace]:
    """In the stream's order. Each position has one place, and each name too."""
    places = {HEAD.position: HEAD}
    names = set()
    if stream.events:
        for place in _candidates(stream):
            if place.position not in places and place.name not in names:
                places[place.position] = place
                names.add(place.name)
    return sorted(places.values(), key=lambda place: place.position)


def _is_tool_call(event: SeenEvent) -> bool:
    return any(kind.startswith("tool_call") for kind in event.kinds)


def _candidates(stream: SeenStream) -> Iterator[StreamPlace]:
    """Where two fall together, the earlier one names the place."""
    events = stream.events
    runs = runs_of(events)
    longest_first = sorted(runs, key=len, reverse=True)
    main = longest_first[0]
    last = len(events) - 1

    def before(index: int, name: str, sort: Sort) -> StreamPlace:
        return StreamPlace(name, sort, index, events[index], "before", index < main.stop)

    def after(index: int, name: str, sort: Sort) -> StreamPlace:
        return StreamPlace(name, sort, index + 1, events[index], "after", index + 1 < main.stop)

    def inside(index: int) -> StreamPlace:
        name = f"inside {events[index].label}"
        return StreamPlace(
            name, Sort.INSIDE, index + 0.5, events[index], "before", index < main.stop
        )

    def sort_at(index: int) -> Sort:
        in_call = _is_tool_call(events[index]) and _is_tool_call(events[index - 1])
        return Sort.TOOL_CALL if in_call else Sort.BETWEEN

    for run in longest_first:
        middle = run[min(len(run) // 2, _FARTHEST)]
        if len(run) > 1:
            sort = Sort.MAIN if run is main else sort_at(middle)
            yield before(middle, f"amid {events[middle].label}", sort)
        if run is main or _is_tool_call(events[middle]):
            yield inside(middle)
    if stream.is_socket and (near := main.stop - _NEAR_END) > main[len(main) // 2]:
        # A client that reconnects often gets the rest, unless the answer has ended meanwhile.
        yield before(near, f"near the end of {events[near].label}", Sort.NEAR_END)
    yield before(0, "before the first event", Sort.EDGE)
    if stream.finished:
        terminal = next((run[0] for run in runs[::-1] if "done" in events[run[0]].kinds), last)
        name = events[terminal].label if "done" in events[terminal].kinds else "the last event"
        yield before(terminal, f"before {name}", Sort.EDGE)
        yield inside(terminal)
        yield after(last, "after the last event", Sort.AFTER_END)
    for run in runs[1:]:
        name = f"between {events[run[0] - 1].label} and {events[run[0]].label}"
        yield before(run[0], name, sort_at(run[0]))
    for run in runs:
        if len(run) > 1:
            yield after(run[0], f"after the first {events[run[0]].label}", sort_at(run[1]))
