"""`sse-chaos hunt` as a process, with real tests as its command."""

import asyncio
import json
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import yaml

from tests.support.driver import until
from tests.support.events import events_in

HUNTED = Path(__file__).parent / "hunted"
NUMBERS = {"urlPattern": "/numbers", "events": [{"data": str(n)} for n in range(1, 101)]}
DROPS = {"fault": "drop", "probability": 0.6}
HUNT = [sys.executable, "-m", "sse_chaos", "hunt"]
FINDING = "sse-chaos-finding.yaml"


def reader(*arguments):
    return ["--", sys.executable, "-S", str(HUNTED / "reader.py"), *arguments]


def in_pytest(selection):
    plugin = ["--disable-plugin-autoload", "-p", "sse_chaos.pytest_plugin", "-pno:cacheprovider"]
    alone = ["--noconftest", "-c", "/dev/null", str(HUNTED / "with_fixture.py")]
    return ["--", sys.executable, "-m", "pytest", "-q", *plugin, *alone, "-k", selection]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def flags(*rules):
    Path("try.json").write_text(json.dumps({"rules": rules or [DROPS], "fixtures": [NUMBERS]}))
    return ["--port", "0", "--profile", "try.json"]


def hunt(*arguments):
    return subprocess.run([*HUNT, *arguments], capture_output=True, text=True)


def found(path=FINDING):
    rules = yaml.safe_load(Path(path).read_text())["rules"]
    return [(rule["fault"], rule["attempt"], rule["onNth"]) for rule in rules]


@pytest.mark.parametrize("scope", [[], ["--scope"]], ids=["default scope", "own scope"])
async def test_dozens_of_faults_shrink_to_the_two_that_matter(serve, scope):
    delays = {"fault": "delay", "delayMs": 1, "jitterMs": 1, "probability": 0.2}
    result = hunt(*flags(DROPS, delays), "--out", "new/two.yaml", *reader("pair", *scope))
    assert result.returncode == 1, result.stderr
    assert found("new/two.yaml") == [("drop", 1, 17), ("drop", 1, 62)]
    assert int(re.search(r"with (\d+) faults\. It needs 2", result.stdout)[1]) > 60
    assert "sse:drop /numbers, chunkIndex 61: message 62" in result.stdout
    assert "  | numbers are \\x07missing\n" in result.stdout
    assert result.stderr.startswith("no faults: passed")

    served = await serve("--profile", "new/two.yaml", "--seed", 99).fetch("/numbers")
    assert set(range(1, 101)) - {int(data) for _, data in events_in(served.body)} == {17, 62}


@pytest.mark.parametrize(("mode", "attempt"), [("second-attempt", 2), ("second-profile", 1)])
def test_finds_a_fault_on_a_later_stream(mode, attempt):
    result = hunt(*flags(), "--control-port", "0", "--token", "t", *reader(mode, "--scope"))
    assert result.returncode == 1, result.stderr
    assert found() == [("drop", attempt, 17)]


def test_a_short_log_loses_no_fault():
    assert hunt(*flags(), "--max-log", "3", *reader("second-attempt")).returncode == 1
    assert found() == [("drop", 2, 17)]


def test_a_test_that_survives_is_run_once_for_each_seed():
    result = hunt(*flags(), "--runs", "3", "--seed", "40", *reader("never"))
    assert result.returncode == 0
    assert re.findall(r"] seed (\d+)", result.stderr, re.M) == ["40", "41", "42"]
    assert "No findings: 3 of 3 cases passed" in result.stdout
    assert Path("runs").read_text() == "...."
    assert not Path(FINDING).exists()


@pytest.mark.parametrize(
    ("mode", "code", "words"),
    [
        ("always", 2, "fails without faults (failed with exit 1). Make it pass"),
        ("from-now-on", 2, "fails without faults (failed with exit 1). It passed earlier"),
        ("once", 0, "seed 1: it failed, then in 0 of 2 runs"),
    ],
)
def test_what_is_not_a_finding(mode, code, words):
    Path(FINDING).write_text("an earlier finding")
    result = hunt(*flags({"fault": "drop", "onNth": [1, 2]}), "--runs", "2", *reader(mode))
    assert (result.returncode, words in result.stdout + result.stderr) == (code, True), result
    assert Path(FINDING).read_text() == "an earlier finding"


@pytest.mark.parametrize(
    ("rule", "runs", "words"),
    [({"urlPattern": "/typo"}, 4, "no rule matched"), ({"onNth": 500}, 6, "though rules matched")],
)
def test_no_fault_ever_fired(rule, runs, words):
    result = hunt(*flags(DROPS | rule), "--runs", "5", *reader("never"))
    assert result.returncode == 2
    assert words in result.stderr
    assert len(Path("runs").read_text()) == runs


def test_a_fault_that_the_test_could_not_notice_is_no_pass():
    result = hunt(*flags({"fault": "delay", "delayMs": 0}), "--runs", "1", *reader("never"))
    assert (result.returncode, "The fault never happened" in result.stderr) == (2, True)


def test_a_failure_that_freezing_loses_is_kept_with_its_seed():
    result = hunt(*flags(), "--seed", "5", *reader("unless-frozen"))
    assert result.returncode == 1
    saved = yaml.safe_load(Path(FINDING).read_text())
    assert (saved["seed"], saved["rules"]) == (5, [{"name": "drop-1", **DROPS}])
    assert "kept whole" in result.stdout


def test_with_repeat_a_race_is_shrunk_and_saved_with_its_rate():
    arguments = [*flags({"fault": "drop", "onNth": [3, 17, 40, 62]}), "--runs", "1"]
    assert "Not repeatable" in hunt(*arguments, *reader("race")).stdout
    result = hunt(*arguments, "--repeat", "6", *reader("race"))
    assert result.returncode == 1, result.stderr
    assert found() == [("drop", 1, 17), ("drop", 1, 62)]
    assert "It fails 2 of 6 runs, and 0 of 6 with no faults" in result.stdout


def test_with_repeat_a_flaky_test_is_no_finding():
    arguments = [*flags({"fault": "drop", "onNth": 1}), "--runs", "1", "--repeat", "4"]
    result = hunt(*arguments, *reader("flaky"))
    assert result.returncode == 2
    assert "fails 2 of 4 runs, and 2 of 4 with no faults" in result.stderr
    assert not Path(FINDING).exists()


def test_a_test_that_hangs_under_a_fault_has_failed():
    result = hunt(*flags({"fault": "drop", "onNth": 17}), "--timeout", "4", *reader("hangs"))
    assert result.returncode == 1, result.stderr
    assert "seed 1: timed out" in result.stderr
    assert found() == [("drop", 1, 17)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_an_interrupt_keeps_the_smallest_so_far_and_ends_the_test(number):
    command = [*HUNT, *flags({"fault": "drop", "firstN": 16}), *reader("hangs-while-shrinking")]
    process = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE)
    try:
        await until(Path("pid").exists)
    finally:
        process.send_signal(number)
        stdout, _ = await process.communicate()
    assert process.returncode == 130
    assert b"It needs at most 8" in stdout
    assert len(found()) == 8
    assert not psutil.pid_exists(int(Path("pid").read_text()))


def test_the_fixtures_unmatched_check_is_no_finding():
    """One test's stream ends before its own rule can match; the other has no rule and no stream."""
    close = {"fault": "close", "urlPattern": "/letters", "onNth": 2}
    result = hunt(*flags(close), "--runs", "1", *in_pytest("own_rule or no_rules"))
    assert (result.returncode, "1 of 1 case passed" in result.stdout) == (0, True)


def test_a_pytest_test_keeps_its_own_rules_and_fixtures():
    result = hunt(*flags({"fault": "drop", "onNth": [4, 5]}), *in_pytest("needs_e"))
    assert result.returncode == 1, result.stderr
    assert found() == [("drop", 1, 5)]
    assert "assert 'e' in 'bcdf.'" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--runs", "3", "--", "true"], "--runs counts seeds"),
        (["--profile", "early-end", "--only", "end", "--", "true"], "are for a hunt with no"),
        (["--only", "rest", "--", "true"], "did you mean 'reset'?"),
        (["--skip", "", "--", "true"], "use one of: lossless, breaking"),
        (["--budget", "soon", "--", "true"], "such as 90s"),
        (["--budget", "0", "--", "true"], "such as 90s"),
        (["--repeat", "0", "--", "true"], "--repeat"),
        (["--out", "/dev/null", "--", "true"], "/dev/null is not a folder"),
        (["--junit", "/dev/null/x", "--", "true"], "/dev/null is not a folder"),
        (["--", "npm test"], "there is no shell"),
        (["--profile", "early-end"], "Missing argument"),
        (["--profile", "early-edn", "--", "true"], "early-end"),
        (["--profile", "early-end", "--", "npm test"], "there is no shell"),
        (["--profile", "early-end", "--runs", "0", "--", "true"], "--runs"),
        (["--profile", "early-end", "--timeout", "nan", "--", "true"], "--timeout"),
        (["--profile", "early-end", "--out", ".", "--", "true"], "is a folder"),
        (
            ["--profile", "early-end", "--out", "/dev/null/x", "--", "true"],
            "/dev/null is not a folder",
        ),
    ],
)
def test_bad_use_gets_one_line(arguments, words):
    result = hunt("--port", "0", *arguments)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
    assert words in result.stderr


def test_a_taken_port_is_an_error_only_if_it_was_asked_for():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        rest = [*flags()[2:], "--runs", "1", *reader("never")]
        asked = hunt("--port", str(port), *rest)
        as_default = (
            "from sse_chaos.cli.hunt import hunt;"
            f"next(p for p in hunt.params if p.name == 'port').default = {port}; hunt()"
        )
        unasked = subprocess.run([sys.executable, "-c", as_default, *rest], capture_output=True)
    assert (asked.returncode, "already in use" in asked.stderr) == (2, True)
    assert (unasked.returncode, b"is taken" in unasked.stderr) == (0, True)
