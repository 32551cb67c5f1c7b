"""The fuzzers' invariants, on the inputs that they start from and on all that ever broke one."""

import pytest

from fuzz import seeds
from fuzz.__main__ import FINDS, TARGETS, checker
from sse_chaos.profiles import parse_profile


@pytest.mark.parametrize("target", TARGETS)
def test_the_invariants_hold(target):
    finds = [find.read_bytes() for find in sorted(FINDS.glob(f"{target}.*"))]
    for data in seeds.inputs(target) + finds:
        checker(target)(data)


def test_the_starting_profiles_are_valid():
    assert all(parse_profile(data).rules for data in seeds.inputs("profile"))
