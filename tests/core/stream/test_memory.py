"""What a stream does when the proxy's memory is short."""

from sse_chaos.core.budget import Budget
from sse_chaos.core.framing import FRAMERS
from sse_chaos.core.framing.record import NOT_JSON, parse_json
from sse_chaos.core.stream.stream import Stream
from tests.support.offline import ruleset_of, run, tokens

NEVER = {"fault": "drop", "probability": 0}
MIB = 1 << 20


def test_a_record_that_does_not_fit_passes_unparsed_and_is_logged():
    data = b"data: %b\n\n" % (b"x" * MIB) + tokens(1)
    outcome = run(data, NEVER, budget=Budget(MIB))
    assert outcome.data == data
    assert [log.type for log in outcome.logs] == ["proxy:memory", "sse:oversize"]
    assert run(data, NEVER, budget=Budget(16 * MIB)).logs == []


def test_held_records_are_let_go():
    data = tokens(*range(8000))
    outcome = run(data, {"fault": "coalesce"}, budget=Budget(MIB))
    assert outcome.data == data
    assert "proxy:memory" in {log.type for log in outcome.logs}


def test_copies_that_do_not_fit_are_not_made():
    outcome = run(tokens(1), {"fault": "duplicate", "copies": 10_000}, budget=Budget(MIB))
    assert outcome.data == tokens(1)
    assert "--max-memory" in outcome.logs[0].detail["reason"]


def test_a_closed_stream_gives_its_memory_back():
    budget = Budget(64 * MIB)
    stream = Stream(FRAMERS["sse"](), ruleset_of(NEVER), None, 0, budget=budget)
    stream.receive(b"data: " + b"x" * 50_000, 0)
    stream.advance(0)
    assert budget.in_use > 50_000
    stream.close()
    assert budget.in_use == 0


def test_json_of_millions_of_parts_is_not_parsed():
    assert parse_json(b"[%b[]]" % (b"[]," * 1000)) == [[]] * 1001
    assert parse_json(b"[%b[]]" % (b"[]," * 1_000_000)) is NOT_JSON
