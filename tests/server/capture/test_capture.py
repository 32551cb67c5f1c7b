import pytest

from sse_chaos.core.stream.actions import Span, Write
from sse_chaos.server.capture.capture import Capture, CaptureStore


def contents(capture):
    sides = (capture.upstream, capture.delivered, capture.upstream_cut, capture.delivered_cut)
    return *sides, list(capture.arrivals()), list(capture.segments())


@pytest.mark.parametrize(("per_side", "total"), [(1000, 9000), (30, 9000), (35, 9000), (1000, 200)])
def test_a_passed_read_is_kept_as_its_two_sides_would_be(per_side, total):
    shelves = CaptureStore(per_side, total), CaptureStore(per_side, total)
    in_one, in_two = map(Capture, shelves)
    for capture in (in_one, in_two):
        capture.keep_delivered(Write(b"added", [Span(5, "rule", False)]), 0)
    for number in range(6):
        data, offset = b"data: %d\n\n\n" % number, 10 * number
        in_one.keep_passed(data, offset, number)
        in_two.keep_upstream(data, number)
        in_two.keep_delivered(Write(data, [Span(len(data), offset, True)]), number)
        assert contents(in_one) == contents(in_two)
        assert shelves[0].room == shelves[1].room
