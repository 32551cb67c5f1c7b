import pytest

from sse_chaos.search.rates import Rate, Rates


@pytest.mark.parametrize(
    ("faulty", "clean", "blamed"), [(1, 0, True), (0, 0, False), (6, 1, True), (5, 1, False)]
)
def test_against_a_flaky_test_the_rates_must_differ_clearly(faulty, clean, blamed):
    """One-sided p: 0.029 for 6 against 1 in ten runs each, and 0.070 for 5 against 1."""
    assert Rates(Rate(faulty, 10), Rate(clean, 10)).blame_faults is blamed


@pytest.mark.parametrize(("failed", "runs", "replays"), [(10, 10, 3), (1, 1, 7), (1, 10, 40)])
def test_a_rare_or_little_known_failure_needs_more_replays(failed, runs, replays):
    assert Rate(failed, runs).replays == replays
