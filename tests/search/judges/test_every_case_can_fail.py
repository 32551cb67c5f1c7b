"""Each case, on real sockets, fails a client with just its bug and passes a sound one."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from sse_chaos.search.cases.base_stream import BaseStream
from sse_chaos.search.cases.catalogue import CASES, case_of, variant_of
from sse_chaos.search.judges.client import Symptom, misbehaved, symptom_of
from sse_chaos.search.reports.explanation import explain
from sse_chaos.search.subjects.client import CheckedClient, Client
from tests.search.judges.small_clients import SmallClient

pytestmark = pytest.mark.timeout(600)

SSE = SmallClient((), jobs=8)
CHAT = replace(SSE, dialect="openai-chat")
RESUMING = replace(SSE, resumes=True)
# The sound client, then each bug and the cases that must find it.
BUGS = {
    SSE: {
        "loses-in-value": "split-middle split-7 split-1 unknown-field+split-middle"
        " coalesce+split-middle mixed-newlines+split-7",
        "holds-one-chunk": "long-line+split-4096",
        "decodes-each-chunk": "split-utf8",
        "holds-one-byte": "split-utf8-late",
        "loses-in-field": "split-field",
        "space-in-same-chunk": "split-colon",
        "skips-after-colon": "no-space+split-colon",
        "loses-at-line-end": "split-line-end",
        "loses-between-lines": "split-lines multiline+split-lines cr+multiline+split-lines",
        "loses-at-blank-line": "split-blank-line crlf+split-blank-line cr+split-blank-line",
        "loses-after-backslash": "escapes+split-escape",
        "lf-only": "crlf",
        "no-lone-cr": "cr",
        "first-ending-only": "mixed-newlines",
        "crlf-in-one-chunk": "crlf+split-crlf",
        "lone-lf": "crlf+split-crlf+end-before-blank-line",
        "keeps-bom": "bom",
        "bom-in-one-chunk": "bom+split-bom",
        "bom-anywhere": "ufeff-in-data",
        "bom-in-each-chunk": "ufeff-in-data+split-utf8",
        "needs-space": "no-space",
        "last-data-line": "multiline",
        "no-unknown-field": "unknown-field",
        "one-event-a-chunk": "coalesce coalesce-2",
        "empty-events": "comment retry-only id-only event-only blank-lines empty-comment"
        " trailing-comment heartbeats crlf+comment",
        "no-comment": "comment-line",
        "finds-data-anywhere": "comment-like-data",
        "cap-1k": "padding-comment",
        "data-prefix": "field-like-data",
        "any-case": "field-in-capitals",
        "needs-colon": "field-with-no-colon",
        "retry-is-int": "retry-not-a-number",
        "unicode-lines": "u2028 u2028-in-comment",
        "nel-ends-line": "u0085",
        "removes-every-prefix": "field-in-data",
        "unescapes": "escapes",
        "strips": "spaces-around-data",
        "drops-empty-data": "empty-data",
        "skips-empty-lines": "empty-data-line",
        "other-line-resets": "fields-between-data",
        "cap-64k": "long-line",
        "cap-1m": "very-long-line",
        "latin-1": "no-charset",
        "swallows": "abort abort-at-start abort-inside-event reset reset-at-start"
        " reset-inside-event",
        "flushes": "end-inside-data end-inside-character end-before-newline end-before-blank-line",
        "any-status": "patience-429 patience-500 patience-503",
        "any-type": "patience-json patience-html",
    },
    # Only as JSON strings do two events differ from one event of two lines.
    replace(SSE, quotes=True): {"lone-lf": "crlf+multiline+split-crlf crlf+multiline+split-1"},
    CHAT: {
        "loses-in-value": "split-64",
        "no-id": "ids",
        "chunk-is-a-record": "ids+split-lines",
        "any-end": "early-end early-end-at-start early-end-before-last",
        "ignores-errors": "error-overloaded error-rate-limit error-at-start",
        "one-call": "tools-parallel",
        "mends-calls": "tools-end-after-name tools-end-in-arguments tools-end-in-second-call"
        " tools-end-inside-event tools-abort-in-arguments tools-error-in-arguments",
        "any-finish": "tools-out-of-tokens",
    },
    RESUMING: {
        "resumes-once": "resume-second-break",
        "id-of-this-stream": "resume-dies-at-start",
        "stops-at-status": "resume-502",
        "early-id": "resume-inside-event",
    },
    replace(RESUMING, dialect="mcp"): {"any-end": "resume-ends-at-start"},
}
SILENCES = {"patience-silence": None, "patience-heartbeats": "heartbeats-count"}
LAPSES = {
    "retry-after": ("no-retry-after", "early_retry"),
    "outage": ("no-wait", "retry_storm"),
    "after-done": ("reopens", "restart_after_done"),
}


async def tried(client, name, base=None):
    base = base or replace(BaseStream.built_in(client.dialect), quoted=client.quotes, call_id=2)
    variant, subject = variant_of(name, base), CheckedClient(client, base)
    async with subject.serving():
        reading = await subject.run(case_of(name, variant))
    return SimpleNamespace(variant=variant, reading=reading, symptom=symptom_of(reading))


async def calibrated(client, dialect, **keys):
    subject = CheckedClient(client, BaseStream.built_in(dialect), **keys)
    async with subject.serving():
        return await subject.run(subject.clean)


def test_every_case_has_its_bug():
    named = [name for bugs in BUGS.values() for names in bugs.values() for name in names.split()]
    assert sorted([*named, *SILENCES, *LAPSES]) == sorted(case.name for case in CASES)


@pytest.mark.parametrize("sound", BUGS, ids=["sse", "quoting", "chat", "resuming", "mcp"])
async def test_a_case_fails_a_client_with_its_bug_and_passes_a_sound_one(sound):
    pairs = [(bug, name) for bug, names in BUGS[sound].items() for name in names.split()]
    runs = [(each, name) for bug, name in pairs for each in (None, bug)]
    results = await asyncio.gather(*(tried(replace(sound, bug=b), n) for b, n in runs))
    failed = {run for run, result in zip(runs, results, strict=True) if result.symptom}
    assert failed == set(pairs)
    for result in results:
        if result.symptom:
            assert result.symptom is not Symptom.HANG
            assert "" not in explain(result.reading)


@pytest.mark.parametrize("name", LAPSES)
async def test_a_lapse_in_conduct_fails_its_case(name):
    (bug, code), sound = LAPSES[name], replace(CHAT, retries=8)
    passed, failed = await asyncio.gather(tried(sound, name), tried(replace(sound, bug=bug), name))
    assert (passed.symptom, passed.reading.conduct, failed.symptom) == (None, [], None)
    case = case_of(name, failed.variant)
    assert misbehaved(case, failed.reading, passed.reading).symptom == code
    assert "" not in explain(failed.reading, failed.reading.conduct[0])


@pytest.mark.parametrize("dialect", ["sse", "mcp"])
@pytest.mark.parametrize("bug", [None, "stops-at-status"])
async def test_a_client_that_starts_again_with_no_id_meets_the_502_too(dialect, bug):
    client = replace(RESUMING, dialect=dialect, starts_again=True, bug=bug)
    result = await tried(client, "resume-502")
    assert result.symptom is (bug and Symptom.INCOMPLETE)


@pytest.mark.parametrize(("name", "bug"), SILENCES.items())
async def test_a_silence_fails_a_client_that_waits_for_good(name, bug):
    sound = replace(SSE, idle_seconds=1)
    waiting = replace(SSE, bug=bug, idle_seconds=bug and 60, timeout=1)
    passed, failed = await asyncio.gather(tried(sound, name), tried(waiting, name))
    assert (passed.symptom, failed.symptom) == (None, Symptom.HANG)


@pytest.mark.parametrize(
    ("stderr", "required"),
    [
        (b"ValueError: the line is too long", False),
        (b"Error: buffer exceeded the maximum of 65536 bytes", False),
        (b"  | ExceptionGroup: 1 error\n    | MCPError: over the limit\n    +------", False),
        (b"RangeError: Maximum call stack size exceeded", True),
        (b"JSONDecodeError: Unterminated string", True),
        (b"", True),
    ],
)
async def test_a_cap_on_a_line_is_advice_if_its_error_says_so(stderr, required):
    failure = await tried(replace(SSE, bug="cap-64k"), "long-line")
    reading = replace(failure.reading, outcome=replace(failure.reading.outcome, stderr=stderr))
    assert explain(reading).required is required


async def test_a_slow_client_has_time_for_each_piece(monkeypatch):
    monkeypatch.setattr("sse_chaos.search.subjects.client._EXIT_SECONDS", 0)
    subject = CheckedClient(replace(SSE, seconds_a_chunk=0.02), BaseStream.built_in("sse"))
    async with subject.serving():
        await subject.run(subject.clean)
        reading = await subject.run(case_of("split-1", variant_of("split-1", subject.base)))
    assert (reading.outcome.exit_code, reading.outcome.output) == (0, reading.whole)


async def test_an_error_passes_no_case_unless_the_client_asked_for_the_stream():
    failure = await tried(Client(["false"]), "abort", BaseStream.built_in("sse"))
    assert failure.symptom is Symptom.ABSENT
    assert not explain(failure.reading).required


async def test_a_client_that_prints_no_tool_call_cannot_be_checked_for_them():
    assert not (await calibrated(CHAT, "openai-chat", tools=True)).problem
    mute = await calibrated(replace(CHAT, bug="no-calls"), "openai-chat", tools=True)
    assert "it must print each call" in mute.problem


async def test_a_json_rpc_client_is_answered_with_its_own_id():
    assert (await calibrated(replace(SSE, dialect="mcp"), "mcp")).variant.base.call_id == 2


@pytest.mark.parametrize("quotes", [True, False])
async def test_the_clean_run_shows_whether_data_is_printed_as_json_strings(quotes):
    assert (await calibrated(replace(SSE, quotes=quotes), "sse")).variant.base.quoted is quotes
