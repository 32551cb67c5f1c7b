"""`sse-chaos hunt` with no profile, as a process, on a scripted client."""

import asyncio
import json
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.search.commands.test_hunt import HUNT, HUNTED, hunt, in_pytest
from tests.support.driver import until
from tests.support.events import events_in

TOKENS = [{"event": "token", "id": str(n + 1), "data": {"text": f"wörd{n} "}} for n in range(20)]
DONE = {"event": "done", "id": "21", "data": {}}
CHAT = {"urlPattern": "/chat", "onReconnect": "last-event-id", "events": [*TOKENS, DONE]}
FLAGS = ["--profile", "chat.json", "--json", "out.json", "--junit", "out.xml", "--settle-ms", "20"]
PAGE = Path("sse-chaos-findings/hunt.html")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("chat.json").write_text(json.dumps({"fixtures": [CHAT]}))


def chat(quirks):
    return ["--", sys.executable, "-S", str(HUNTED / "chat.py"), *quirks.split()]


def sweep(flags="", quirks="", command=None):
    result = hunt("--port", "0", *FLAGS, *flags.split(), *(command or chat(quirks)))
    result.report = json.loads(Path("out.json").read_text())
    result.verdicts = {case["name"]: case["verdict"] for case in result.report["cases"]}
    return result


def junit_totals():
    totals = ElementTree.parse("out.xml").getroot().attrib
    return {name: int(count) for name, count in totals.items() if count != "0"}


def test_a_sound_client_passes_every_case_and_every_fault_happens():
    result = sweep("--jobs 3 --only lossless,breaking")
    assert result.returncode == 0, result.stdout + result.stderr
    assert list(result.verdicts.values()) == ["passed"] * 42
    assert (result.report["jobs"], result.report["runs"]) == (3, len(Path("runs").read_text()))
    assert "Plan: 34 cases on GET /runs/*/chat" in result.stderr
    assert len(re.findall(r"(?m)^\[\d+/\d+\] .*: passed in", result.stderr)) == 42
    assert re.search(r"(?m)^amid token +ok +ok +ok +ok +ok +ok *$", result.stdout)
    assert junit_totals() == {"tests": 42}


async def test_two_bugs_are_two_findings_whose_profiles_repeat_them(serve):
    result = sweep("--only end,truncate,split,split-utf8 --skip second", "any-end decodes-alone")
    assert result.returncode == 1, result.stderr
    early, garbled = result.report["findings"]
    assert early["cases"] == [
        "end amid token",
        "truncate inside token",
        "end after the first token",
    ]
    assert "split-utf8 throughout" in garbled["cases"]
    assert re.search(r"(?m)^amid token +#1\b", result.stdout)
    assert "asserts the wrong thing" not in result.stdout
    assert junit_totals()["failures"] == len(early["cases"] + garbled["cases"])

    served = await serve("--profile", early["profile"]).fetch("/runs/another/chat")
    assert len(events_in(served.body)) == 10
    assert early["test"] is None

    page = PAGE.read_text()
    assert page.count("<article") == 2
    assert page.count(">Timeline, over ") == len(early["cases"] + garbled["cases"])
    assert page.count('class="fault"') > page.count(">Timeline, over ")
    assert "wörd10" in page and "sse:close, not sent" in page
    assert "&lt;b&gt;wrong&lt;/b&gt; \\x07answer" in page and "<b>" not in page


@pytest.mark.parametrize(
    ("quirk", "case", "faults"),
    [
        ("shows-replay", "end amid token, then replay before the first event", ["close", "replay"]),
        ("second-break", "end amid token, then reset amid token", ["close", "close"]),
    ],
)
def test_a_client_that_comes_back_meets_a_second_break(quirk, case, faults):
    [finding] = sweep("--only second", quirk).report["findings"]
    assert finding["cases"] == [case]
    assert [rule["fault"] for rule in finding["rules"]] == faults


def test_a_lossless_failure_is_shrunk_to_the_rule_that_matters():
    [finding] = sweep("--only RESPELL", "needs-space demands").report["findings"]
    [rule] = finding["rules"]
    assert rule["noSpace"] is True


def test_a_test_that_never_ends_has_failed():
    result = sweep("--only silence --skip second --timeout 3 --fail-fast", "waits")
    assert "The test times out when the server goes silent" in result.stdout
    assert list(result.verdicts.values()) == ["failed", "untried"]


def test_a_test_that_no_client_could_pass_is_told_so():
    result = sweep("--only end,error,503", "never-retries demands")
    assert (result.returncode, result.report["findings"]) == (2, [])
    assert result.verdicts["end amid token"] == "excused"
    assert "asserts the wrong thing" in result.stderr
    assert "No second break was tried" in result.stderr


def test_asking_for_second_breaks_alone_and_getting_none_is_no_pass():
    result = sweep("--only second", "never-retries")
    assert (result.returncode, set(result.verdicts.values())) == (2, {"passed"})
    assert "No second break was tried, since the client did not come back" in result.stderr


def test_the_report_says_why_a_stream_got_few_cases():
    pings = CHAT | {"events": [{"event": "ping", "data": {}}]}
    Path("chat.json").write_text(json.dumps({"fixtures": [pings]}))
    result = sweep("", "never-retries")
    assert [*result.verdicts] == ["reset before the head"]
    assert "No text from GET /runs/*/chat was seen" in result.stdout


def test_a_finding_says_if_the_data_itself_was_respelled():
    assert "JSON data came on several lines" in sweep("--only respell", "one-line").stdout
    assert "Nothing was lost or changed" in sweep("--only respell", "needs-space demands").stdout


def test_a_pages_finding_does_not_pass_where_no_page_is_observed():
    [finding] = sweep("--only end", "any-end").report["findings"]
    saved = Path(finding["profile"])
    replay = ("--port", "0", "--profile", "kept.yaml", *chat(""))
    Path("kept.yaml").write_text(saved.read_text())
    assert hunt(*replay).returncode == 0
    Path("kept.yaml").write_text(f"{saved.read_text()}# Symptom: silent_loss\n")
    result = hunt(*replay)
    assert result.returncode == 2
    assert "none was observed" in result.stdout + result.stderr


def test_a_fault_that_never_happened_is_no_pass():
    result = sweep("--only 429,split", "first-run-only")
    assert result.returncode == 2
    assert set(result.verdicts.values()) == {"never-happened"}
    assert "429 before the head: the fault never happened, passed" in result.stderr
    assert junit_totals() == {"tests": 3, "skipped": 2, "errors": 1}


@pytest.mark.parametrize(
    ("flags", "quirks", "words"),
    [
        ("", "no-request", "No request of the test came through the proxy"),
        ("--skip /chat", "", "leave nothing to try"),
        ("", "dirty", "It passed earlier, so it is flaky or leaves state behind"),
    ],
)
def test_a_hunt_that_cannot_work_says_why(flags, quirks, words):
    result = sweep(flags, quirks)
    assert (result.returncode, result.report["findings"]) == (2, [])
    assert words in result.stderr
    assert junit_totals()["errors"] == 1


def test_the_budget_leaves_the_rest_untried_and_says_so():
    result = sweep("--budget 0.001s")
    assert result.returncode == 2
    assert set(result.verdicts.values()) == {"untried"}
    assert "Untried, since the budget of 0.001 s ran out: 18 cases" in result.stderr


def test_a_race_is_a_finding_with_repeat():
    once = sweep("--only 429", "race never-retries demands")
    assert (once.returncode, list(once.verdicts.values())) == (0, ["unrepeatable"])
    result = sweep("--only 429 --repeat 3", "race never-retries demands")
    [finding] = result.report["findings"]
    assert finding["rate"] == {"failed": 1, "runs": 3}
    assert "It fails 1 of 3 runs, and 0 of 3 with no faults." in result.stdout


@pytest.mark.parametrize(
    ("quirk", "words"),
    [("fixed-url", "its address is fixed"), ("one-at-a-time", "failed when 2 copies ran at once")],
)
def test_runs_that_cannot_be_kept_apart_get_one_job(quirk, words, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("FIXED_URL", f"http://127.0.0.1:{port}")
    result = sweep(f"--port {port} --jobs 2 --only 429,503 --skip second", quirk)
    assert (result.returncode, result.report["jobs"]) == (0, 1)
    assert words in result.stdout
    assert set(result.verdicts.values()) == {"passed"}


async def test_an_interrupt_leaves_the_report_so_far():
    command = [*HUNT, "--port", "0", *FLAGS, *chat("stops-at-4")]
    process = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE)
    try:
        await until(Path("stopped").exists)
    finally:
        process.send_signal(signal.SIGINT)
        stdout, _ = await process.communicate()
    assert process.returncode == 130
    assert b"Untried, since the search was interrupted: 16 cases" in stdout
    assert junit_totals() == {"tests": 18, "errors": 16}
    assert PAGE.exists()


@pytest.mark.parametrize(
    ("test", "verdict"), [("strict_with", "passed"), ("waits_for_its_own", "displaced")]
)
def test_keeping_the_tests_own_rule_from_firing_is_no_bug(test, verdict):
    result = sweep("--only truncate --skip second", command=in_pytest(test))
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.verdicts == {"truncate inside message": verdict, "truncate inside done": "passed"}
