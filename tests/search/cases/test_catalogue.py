"""The cases themselves, with no client: that they are what they claim to be."""

import json
import re
import time
from types import SimpleNamespace

import pytest

from sse_chaos.core.dialects import DIALECTS, HTTP_DIALECTS, LLM_DIALECTS
from sse_chaos.core.profile.frozen import to_yaml
from sse_chaos.profiles import parse_profile
from sse_chaos.search.cases import catalogue
from sse_chaos.search.cases.base_stream import BaseStream
from sse_chaos.search.cases.catalogue import Catalogue, case_of
from sse_chaos.search.cases.demands import OPT_IN
from sse_chaos.search.cases.variant import Reading, Variant
from sse_chaos.search.judges.client import Symptom, symptom_of
from sse_chaos.search.observations import Outcome
from sse_chaos.search.result import Result, Run, Status, Verdict
from sse_chaos.search.shrink import Shrinking
from sse_chaos.server import SetupError


def data_of(stream):
    """The standard's algorithm, written apart from the project's framer."""
    events, data = [], []
    for line in re.split(r"\r\n|\r|\n", stream.decode("utf-8-sig", "replace"))[:-1]:
        name, _, value = line.partition(":")
        if name == "data":
            data.append(value.removeprefix(" "))
        elif not line and data:
            events.append("\n".join(data))
            data = []
    return events


def meaning(stream):
    return [
        json.loads(data) if data.startswith(("{", "[{", "[\n")) else data
        for data in data_of(stream)
    ]


SSE_DIALECTS = [name for name, each in LLM_DIALECTS.items() if each.framing("", {}) == "sse"]


CASES = [case for case in catalogue.CASES if case.family not in OPT_IN]


def applicable(base, cases):
    return {case: case.variant for case in catalogue.applicable(base, cases)[0]}


def variant_of(name, base=None):
    return catalogue.variant_of(name, base or BaseStream.built_in("sse"))


@pytest.mark.parametrize("dialect", [*SSE_DIALECTS, *sorted({*HTTP_DIALECTS} - {*LLM_DIALECTS})])
def test_lossless_cases_keep_the_meaning_and_broken_ones_lose_text(dialect):
    variants = applicable(BaseStream.built_in(dialect), CASES)
    assert len(variants) >= 40
    for case, variant in variants.items():
        sent = b"".join(variant.wire)
        assert len(variant.wire[1:]) == len(variant.cuts), case.name
        if case.family == "broken":
            assert len(variant.text(variant.stop.nth)) < len(variant.text()), case.name
            errors = bool(variant.stop.how.error)
            if errors and DIALECTS[dialect].ends_after_error:
                errors += len(variant.base.events) - variant.base.terminal_event + 1
            assert len(data_of(sent)) == variant.stop.nth - 1 + errors, case.name
        else:
            assert meaning(sent) == meaning(variant.base.data), case.name
            if dialect == "sse":
                assert variant.text() == "".join(f"{data}\n" for data in data_of(sent)), case.name


def test_every_case_applies_to_some_dialect_and_survives_as_yaml():
    bases = map(BaseStream.built_in, ("sse", "anthropic"))
    variants = [item for base in bases for item in applicable(base, CASES).items()]
    assert {case.name for case, _ in variants} == {case.name for case in CASES}
    for case, variant in variants:
        profile = variant.profile(600)
        assert parse_profile(to_yaml(profile).encode()) == parse_profile(profile), case.name


@pytest.mark.parametrize(
    ("name", "place", "first_piece_ends"),
    [
        ("split-middle", "value", b'{"text":"'),
        ("split-utf8", "utf8", b"Gr\xc3"),
        ("split-utf8-late", "utf8", b" \xe6\x9d"),
        ("split-field", "field", b"re"),
        ("split-colon", "colon", b"retry:"),
        ("split-line-end", "line-end", b"retry: 100"),
        ("split-lines", "line-start", b'"}\n'),
        ("split-blank-line", "blank-line", b"}\n"),
        ("crlf+split-blank-line", "blank-line", b"}\r\n"),
        ("cr+split-blank-line", "blank-line", b"}\r"),
        ("crlf+split-crlf", "crlf", b"retry: 100\r"),
        ("bom+split-bom", "bom", b"\xef"),
    ],
)
def test_a_named_split_cuts_only_its_kind_of_place(name, place, first_piece_ends):
    variant = variant_of(name)
    assert {cut.place for cut in variant.cuts} == {place}
    assert variant.wire[0].endswith(first_piece_ends)


@pytest.mark.parametrize("dialect", ["sse", "openai-chat", "gemini"])
def test_where_an_event_may_open_with_data_the_first_holds_text_for_a_bom_to_hide(dialect):
    assert BaseStream.built_in(dialect).text_events[0] == 1


def test_an_odd_line_is_put_down_to_a_client_that_takes_no_other_line():
    any_line = variant_of("unknown-field").causes
    assert any_line < variant_of("comment-line").causes
    assert not any_line <= variant_of("comment").causes


def test_a_stream_with_no_terminal_event_has_no_early_end_and_no_error():
    names = [case.name for case in applicable(BaseStream.built_in("sse"), CASES)]
    assert [name for name in names if name.startswith(("early-end", "error"))] == []


@pytest.mark.parametrize("dialect", SSE_DIALECTS)
def test_a_file_shows_its_dialect_and_is_played_exactly(dialect, tmp_path):
    data = b": hello\r\n\r\n" + BaseStream.built_in(dialect).data + b"data: \xff"
    (tmp_path / "saved.txt").write_bytes(data)
    base = BaseStream.from_file(tmp_path / "saved.txt")
    assert (base.dialect, bool(base.terminal_event)) == (dialect, dialect != "sse")
    assert Variant(base).wire == [data]
    assert len(applicable(base, CASES)) >= 40


@pytest.mark.parametrize(
    ("name", "data"), [("a.ndjson", '{"a":"é"}\n{"a":2}\n'), ("a.json", '[{"a":"é"},\n{"a":2}]')]
)
def test_other_framings_get_the_cases_that_fit_them(name, data, tmp_path):
    (tmp_path / name).write_text(data, encoding="utf-8")
    variants = {
        c.name: t for c, t in applicable(BaseStream.from_file(tmp_path / name), CASES).items()
    }
    assert {"split-1", "abort", "end-inside-data"} <= set(variants)
    assert {"crlf", "comment"}.isdisjoint(variants)
    assert variants["split-utf8"].wire == data.encode().replace(b"\xc3", b"\xc3|").split(b"|")


@pytest.mark.parametrize(
    ("last", "terminal"),
    [("event: end\ndata: {}", "end"), ('data: {"type":"end"}', "end"), ("data: [END]", "[END]")],
)
def test_a_terminal_event_goes_by_its_name_its_type_or_its_data(last, terminal, tmp_path):
    (path := tmp_path / "a.sse").write_text(f"data: 1\n\ndata: 2\n\n{last}\n\n")
    base = BaseStream.from_file(path, terminal)
    assert (base.terminal_event, base.text_events) == (3, [1, 2])


@pytest.mark.parametrize(
    ("events", "message"),
    [("a b", "is 'b', not 'end'"), ("end", "no event before"), ("a end end", "earlier events")],
)
def test_a_terminal_event_must_mark_the_end(events, message, tmp_path):
    (path := tmp_path / "a.sse").write_text("".join(f"data: {e}\n\n" for e in events.split()))
    with pytest.raises(SetupError, match=message):
        BaseStream.from_file(path, "end")


@pytest.mark.parametrize(
    ("name", "data", "fix"),
    [("a.sse", "data: 1\n\ndata: end\n\n", "a blank line"), ("a.jsonl", "1\nend\n", "a newline")],
)
def test_a_file_that_has_lost_its_last_line_ending_is_told_so(name, data, fix, tmp_path):
    (path := tmp_path / name).write_text(data)
    assert BaseStream.from_file(path, "end").warning == ""
    path.write_text(data[:-1])
    assert BaseStream.from_file(path).warning.endswith(f"add {fix}.")
    with pytest.raises(SetupError, match="ends inside an event"):
        BaseStream.from_file(path, "end")


@pytest.mark.parametrize("dialect", HTTP_DIALECTS)
def test_every_opt_in_case_is_served_or_says_why_not(dialect):
    base = BaseStream.built_in(dialect)
    cases = [case for case in catalogue.CASES if case.family in OPT_IN]
    served, left_out = catalogue.applicable(base, cases)
    assert sorted([*(case.name for case in served), *left_out]) == sorted(c.name for c in cases)
    for case in served:
        profile = case.variant.profile(600)
        assert parse_profile(to_yaml(profile).encode()) == parse_profile(profile), case.name


async def test_shrinking_a_failure_that_needs_all_its_cuts_stops_in_time(monkeypatch):
    hang, runs = Outcome(None, b"", b"", 10), []
    first = case_of("split-1", variant_of("split-1"))
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + 10 * len(runs))
    monkeypatch.setattr("sse_chaos.search.shrink.time", clock)

    async def run(case):
        runs.append(case)
        status = Status.FAILED if case is first else Status.PASSED
        return Run(case, Reading(hang, case.variant, 600, 1), Verdict(status))

    record = Result().plan(first)
    record.runs.append(await run(first))
    source = Catalogue([first])
    next(source.batches(Reading(hang, Variant(first.variant.base), 600, 1), Result()))
    smallest = await source.shrink(Shrinking(record, run))
    assert (smallest.variant, len(runs) <= 13) == (first.variant, True)


FIRST_TWO = '{"text":"Grüße"}\n{"text":" señor"}\n'


@pytest.mark.parametrize(
    ("dialect", "name", "exit_code", "output", "requests", "symptom"),
    [
        ("sse", "crlf", 0, "WHOLE", 1, None),
        ("sse", "crlf", 1, "WHOLE", 1, Symptom.ERROR),
        ("sse", "crlf", None, "WHOLE", 1, Symptom.HANG),
        ("sse", "crlf", 0, "WHOLE\n", 1, Symptom.OUTPUT),
        ("gemini", "crlf", 0, "WHOLE\n", 1, None),
        ("sse", "abort", 1, FIRST_TWO, 1, None),
        ("sse", "abort", 0, FIRST_TWO, 1, Symptom.INCOMPLETE),
        ("sse", "abort", 0, "WHOLE", 2, None),
        ("sse", "abort", 0, FIRST_TWO + "WHOLE", 2, Symptom.INCOMPLETE),
        ("sse", "end-inside-data", 0, FIRST_TWO, 1, None),
        ("sse", "end-inside-data", 0, "", 1, Symptom.OUTPUT),
        ("sse", "end-inside-data", 1, FIRST_TWO + "error: cut short\n", 1, None),
        ("sse", "end-inside-data", 1, FIRST_TWO + '{"text":\n', 1, Symptom.FRAGMENT),
        ("gemini", "end-before-blank-line", 1, "Grüße señor\n", 1, None),
        ("gemini", "end-before-blank-line", 0, "Grüße señor", 1, Symptom.INCOMPLETE),
        ("gemini", "end-before-blank-line", 1, "Grüße señor 東京", 1, Symptom.FRAGMENT),
    ],
)
def test_verdicts(dialect, name, exit_code, output, requests, symptom):
    variant = variant_of(name, BaseStream.built_in(dialect))
    before = variant.text(variant.stop.nth) if variant.stop else ""
    outcome = Outcome(exit_code, output.replace("WHOLE", variant.text()).encode(), b"", 0)
    reading = Reading(outcome, variant, 600, requests, whole=variant.text(), before_break=before)
    assert symptom_of(reading) is symptom
