"""Who gives way when memory is short."""

import pytest

from sse_chaos.core.budget import Budget, NoRoomError, Reservation, Share, Use
from sse_chaos.profiles import parse_profile

KIB, MIB = 1 << 10, 1 << 20


def kept(budget, use, size):
    share = Share(budget, use, lambda: share.resize(share.size - KIB))
    share.resize(size)
    return share


def test_a_flood_loses_its_own_and_costs_a_quiet_scope_nothing():
    budget = Budget(64 * MIB)
    quiet = [kept(budget, use, MIB) for use in (Use.CAPTURES, Use.REQUESTS, Use.LOG, Use.HISTORY)]
    flood = kept(budget, Use.LOG, 100 * MIB)
    assert [share.size for share in quiet] == [MIB] * 4
    assert 58 * MIB < flood.size <= 60 * MIB


def test_captures_go_before_a_log_of_the_same_size():
    budget = Budget(64 * MIB)
    log, captures = kept(budget, Use.LOG, 30 * MIB), kept(budget, Use.CAPTURES, 30 * MIB)
    assert (needed := Share(budget, Use.NEEDED)).ask(20 * MIB)
    assert log.size == 30 * MIB
    assert log.size + captures.size + needed.size <= budget.total


def test_read_ahead_stops_first_then_large_things_then_scopes_then_connections():
    budget, shares, stopped_at = Budget(64 * MIB), [], []
    kinds = [(Use.READ_AHEAD, MIB), (Use.NEEDED, MIB), (Use.ADMITTED, 16 * KIB)]
    for use, size in [*kinds, (Use.NEEDED, 16 * KIB)]:
        while (share := Share(budget, use)).ask(size):
            shares.append(share)
        stopped_at.append(budget.in_use // MIB)
    assert stopped_at == [16, 32, 40, 48]
    shares.clear()
    assert budget.in_use == 0


def test_past_the_last_level_only_the_largest_holder_is_cut_off():
    budget, cut = Budget(64 * MIB), []
    shares = {n: Share(budget, Use.NEEDED, lambda n=n: cut.append(n)) for n in (1, 40, 20)}
    assert [share.resize(n * MIB) for n, share in shares.items()] == [True, False, False]
    assert (cut, budget.in_use) == ([40], 21 * MIB)


def test_a_flood_gives_way_to_a_small_newcomer_but_not_to_a_large_one():
    budget, cut = Budget(64 * MIB), []
    shares = {n: Share(budget, Use.NEEDED, lambda n=n: cut.append(n)) for n in (1, 25, 20)}
    for n, share in shares.items():
        share.resize(n * MIB)
    assert not Share(budget, Use.ADMITTED).ask(MIB)
    assert cut == []
    assert Share(budget, Use.ADMITTED).ask(16 * KIB)
    assert cut == [25]


def test_a_large_rule_is_counted_while_a_log_keeps_it():
    budget, text = Budget(), b"rules: [{fault: inject, send: {data: %b}}]" % (b"x" * MIB)
    [rule] = parse_profile(text, memory=Reservation(budget)).rules.values()
    assert MIB < budget.in_use < 2 * MIB
    del rule
    assert budget.in_use == 0


@pytest.mark.parametrize(
    "text",
    [
        b'{"fixtures": [{"events": [{"data": [%b[]]}]}]}' % (b"[]," * 100_000),
        b"fixtures: [{events: [%b]}]" % (b"{data: 1}," * 10_000),
        b"fixtures: [{events: [{data: [&a [%b]%b]}]}]" % (b"1," * 1000, b",*a" * 100),
    ],
    ids=["JSON", "YAML", "aliases"],
)
def test_a_profile_is_counted_by_its_values_and_for_as_long_as_it_lives(text):
    with pytest.raises(NoRoomError):
        parse_profile(text, memory=Reservation(Budget(8 * MIB)))
    budget = Budget(64 * MIB)
    profile = parse_profile(text, memory=Reservation(budget))
    assert budget.in_use == profile.weight > 4 * MIB
    del profile
    assert budget.in_use == 0
