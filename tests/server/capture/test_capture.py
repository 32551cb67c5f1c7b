import pytest

from sse_chaos.core.stream.actions import Source, Write
from sse_chaos.server.capture.capture import Shelf, Tape


def contents(tape):
    sides = (tape.upstream, tape.delivered, tape.upstream_cut, tape.delivered_cut)
    return *sides, list(tape.arrivals()), list(tape.runs())


@pytest.mark.parametrize(("per_side", "total"), [(1000, 9000), (30, 9000), (35, 9000), (1000, 200)])
def test_a_passed_read_is_kept_as_its_two_sides_would_be(per_side, total):
    shelves = Shelf(per_side, total), Shelf(per_side, total)
    in_one, in_two = map(Tape, shelves)
    for tape in (in_one, in_two):
        tape.keep_delivered(Write(b"added", [Source(5, "rule", False)]), 0)
    for number in range(6):
        data, offset = b"data: %d\n\n\n" % number, 10 * number
        in_one.keep_passed(data, offset, number)
        in_two.keep_upstream(data, number)
        in_two.keep_delivered(Write(data, [Source(len(data), offset, True)]), number)
        assert contents(in_one) == contents(in_two)
        assert shelves[0].room == shelves[1].room
