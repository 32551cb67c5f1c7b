"""`check --server`, run as a user runs it, on small servers that each have one fault or none."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

from sse_chaos.core.dialects import LLM_DIALECTS
from sse_chaos.profiles import load_profile, parse_profile
from sse_chaos.search.cases.scenes import SCENES
from tests.support.programs import ROOT, free_port, need_npm_package

SERVER = Path(__file__).parent / "relays" / "small_server.py"
CHECK = [sys.executable, "-m", "sse_chaos", "check"]
PATIENT = "--with patience --timeout 2"


def check(folder, flags, *command, port=None):
    """`{port}` in the command stands for the server's port."""
    folder.mkdir(exist_ok=True)
    port = port or free_port()
    argv = [str(word).replace("{port}", str(port)) for word in command]
    words = ["--server", f"http://127.0.0.1:{port}/chat", "--dialect", "openai-chat"]
    words += ["--json", "result.json", *shlex.split(flags), *["--"][: len(argv)], *argv]
    done = subprocess.run([*CHECK, *words], cwd=folder, capture_output=True, encoding="utf-8")
    assert "Traceback" not in done.stderr
    path = folder / "result.json"
    done.result = json.loads(path.read_text()) if path.exists() else None
    return done


def small(switches=""):
    return sys.executable, "-S", SERVER, "{port}", *switches.split()


def found(done):
    """The code of each case that did not pass. A mark stands before advice."""
    assert done.result and done.result["cases"], done.stderr
    advice = {case for f in done.result["findings"] if not f["required"] for case in f["cases"]}
    cases = [case for case in done.result["cases"] if not case["passed"]]
    return {c["name"]: "~" * (c["name"] in advice) + (c["code"] or c["status"]) for c in cases}


def each(names, code):
    return dict.fromkeys(names.split(), code)


# The server's switches, and all that a whole check finds.
FAULTY = {
    "hold": each("chunked close-delimited gzip", "buffers"),
    "read-to-close": {"close-delimited": "buffers"},
    "gzip": {"gzip": "buffers"},
    "deaf": each("leave-in-silence leave-before-head", "keeps_upstream"),
    "deaf-before-head": {"leave-before-head": "keeps_upstream"},
    "any-end-is-done": {"early-end": "invents_success"},
    "any-end-is-done plain": {"early-end": "invents_success"},
    "any-end-is-done ndjson": {"early-end": "invents_success"},
    "any-end-is-done snapshots": {"early-end": "invents_success"},
    "any-end-is-done whole-at-end heartbeat": {"early-end": "invents_success"},
    "ignore-error": {"error": "invents_success"},
    "decode-each-read": {"split-utf8": "changes_text"},
    "raw-data": {"newlines": "changes_text"},
    "retry-after-output": each("early-end abort reset abort-inside-event error", "changes_text"),
    "one-client": each("beside-silence beside-failure", "mixes_streams"),
    "lock": {"beside-silence": "mixes_streams", "beside-failure": "never-happened"},
    "fail-all": {"beside-failure": "mixes_streams"},
    "ids": {"resume": "bad_resume"},
    "end-quietly": each("abort reset abort-inside-event error", "~hides_break"),
    "end-quietly heartbeat": each("error abort reset abort-inside-event", "~hides_break"),
    "ignore-status": each("400 429-once 503", "~hides_break") | {"429": "~hides_status"},
    "always-500": {"429": "~hides_status"},
    "no-wait": {"429": "~hides_status"},
    "no-drain": {"flood": "~unbounded_reading"},
    "retry-at-once": each("429-once 429", "early_retry"),
    "storm": {"503": "retry_storm"},
    "retry-400": {"400": "~retried_refusal"},
}
SOUND = ["", "plain", "ndjson", "letters", "snapshots", "whole-at-end heartbeat", "stay-open"]
# Set WHOLE_CHECKS=1 to run every case on each faulty server, which takes some minutes.
WHOLE = bool(os.environ.get("WHOLE_CHECKS"))


def side_by_side(tmp_path, runs):
    """A check mostly waits. `runs` has the flags for each set of switches."""

    def run(switches):
        return check(tmp_path / f"with {switches}", runs[switches], *small(switches))

    with ThreadPoolExecutor(6) as pool:
        return dict(zip(runs, pool.map(run, runs), strict=True))


@pytest.mark.timeout(900)
def test_each_fault_is_caught_as_what_it_is(tmp_path):
    wanted = {key: dict([*cases.items()][: None if WHOLE else 1]) for key, cases in FAULTY.items()}
    runs = {key: "" if WHOLE else f"--only {next(iter(cases))}" for key, cases in wanted.items()}
    results = side_by_side(tmp_path, runs)
    assert {switches: found(done) for switches, done in results.items()} == wanted
    for switches, done in results.items():
        is_advice = all(code.startswith("~") for code in wanted[switches].values())
        assert done.returncode == (0 if is_advice else 1), switches


@pytest.mark.timeout(300)
def test_a_sound_server_may_answer_in_any_shape(tmp_path):
    some = "--only chunked --only split-utf8 --only early-end"
    results = side_by_side(tmp_path, dict.fromkeys(SOUND, "" if WHOLE else some))
    assert {key: (d.returncode, found(d)) for key, d in results.items()} == {
        key: (0, {}) for key in SOUND
    }


def test_resuming_and_patience(tmp_path):
    results = side_by_side(
        tmp_path,
        {
            "ids keep": "--only resume --only leave-mid-stream",
            "ids keep resume-live": "--only resume",
            "keep": "--only leave-mid-stream",
            "heartbeat": f"--only patience {PATIENT}",
            "impatient": f"--only patience {PATIENT}",
            "": f"--only heartbeat {PATIENT}",
        },
    )
    assert {switches: found(done) for switches, done in results.items()} == {
        "ids keep": {"leave-mid-stream": "~keeps_upstream"},
        "ids keep resume-live": {"resume": "bad_resume"},
        "keep": {"leave-mid-stream": "keeps_upstream"},
        "heartbeat": {"timeout": "~no_timeout"},
        "impatient": {},
        "": {"heartbeat": "~no_heartbeat"},
    }


def test_the_readmes_command_passes_on_the_example(tmp_path):
    pytest.importorskip("openai")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    [script] = [block for block in blocks if "--server" in block]
    words = shlex.split(script.replace("\\\n", "").replace("4000", str(free_port())))
    words = [sys.executable if word == "python" else word for word in words[2:]]
    shutil.copytree(ROOT / "examples/relay", tmp_path / "examples/relay")
    done = subprocess.run([*CHECK, *words], cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert (done.returncode, "No findings: 25 of 25" in done.stdout) == (0, True), done


def test_the_example_in_node_passes(tmp_path):
    need_npm_package("eventsource-parser")
    done = check(tmp_path, "", "node", ROOT / "examples/relay/relay.mjs", "{port}")
    assert (done.returncode, found(done)) == (0, {})


def test_a_finding_has_both_sides_a_cure_a_profile_and_a_replay(tmp_path):
    flags = "--only early-end --only 429 --junit j.xml --header 'X-Api-Key: hush' --data {}"
    done = check(tmp_path, flags, *small("any-end-is-done always-500"))
    finding, advice = done.result["findings"]
    assert (done.returncode, finding["code"], advice["required"]) == (1, "invents_success", False)
    events = [re.sub(r" +", " ", line.partition(" s ")[2]).strip() for line in finding["timeline"]]
    assert events[:2] == ["client calls", "provider gets a request"]
    assert events[-3:] == [
        "provider ends its body",
        'client gets done: {"text": ""}',
        "client gets the end of the body",
    ]
    assert finding["cure"] in done.stdout
    assert load_profile(str(tmp_path / finding["profile"])).rules
    totals = ElementTree.parse(tmp_path / "j.xml").getroot().attrib
    assert (totals["tests"], totals["failures"], totals["skipped"]) == ("2", "1", "1")
    written = [path.read_text() for path in tmp_path.rglob("*.*")]
    assert "hush" not in "".join([done.stdout, *written])
    again = subprocess.run([*CHECK, *shlex.split(finding["replay"])[2:]], cwd=tmp_path)
    assert again.returncode == 1


def test_a_running_server_that_takes_only_a_get(tmp_path):
    port, provider = free_port(), free_port()
    argv = [str(word).format(port=port) for word in small("get-only")]
    env = os.environ | {"SSE_CHAOS_URL": f"http://127.0.0.1:{provider}"}
    with subprocess.Popen(argv, env=env) as server:
        try:
            done = check(tmp_path, f"--port {provider} --only abort", port=port)
            taken = check(tmp_path, "", *small(), port=port)
        finally:
            server.kill()
    assert (done.returncode, found(done)) == (0, {})
    assert (taken.returncode, "something already listens" in taken.stderr) == (2, True)


@pytest.mark.parametrize(
    ("flags", "command", "words"),
    [
        ("", (sys.executable, "-c", "exit('no key')"), ["did not start", "exit 1", "no key"]),
        ("", ("no-such-program",), ["no such program"]),
        ("", small("canned"), ["never called the provider", "answered by itself"]),
        ("", small("no-stream"), ["did not ask the provider for a stream"]),
        ("--dialect anthropic", small(), ["passed on 0 words", "--dialect"]),
        ("--only abort", small("crash"), ["exit 3 after the case abort"]),
    ],
)
def test_a_server_that_cannot_be_checked(tmp_path, flags, command, words):
    done = check(tmp_path, flags, *command)
    assert done.returncode == 2
    assert [word for word in words if word not in done.stderr] == [], done.stderr


@pytest.mark.parametrize(
    ("dialect", "url", "path", "key"),
    [
        ("openai-chat", "OPENAI_BASE_URL", "/v1", "OPENAI_API_KEY"),
        ("anthropic", "ANTHROPIC_BASE_URL", "", "ANTHROPIC_API_KEY"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL", "", "GEMINI_API_KEY"),
    ],
)
def test_an_unchanged_sdk_is_sent_to_the_provider(tmp_path, monkeypatch, dialect, url, path, key):
    monkeypatch.setenv(url, "http://real.invalid")
    monkeypatch.delenv(key, raising=False)
    check(tmp_path, f"--dialect {dialect}", "sh", "-c", f"echo $SSE_CHAOS_URL ${url} ${key} > env")
    provider, *given = (tmp_path / "env").read_text().split()
    assert given == [provider + path, "unused"]


def test_a_server_that_never_listens_is_ended_with_its_children(tmp_path):
    done = check(tmp_path, "--timeout 2", "sh", "-c", "sleep 600 & echo child $!; wait")
    assert (done.returncode, "is not listening" in done.stderr) == (2, True)
    pid = int(re.search(r"\| child (\d+)", done.stderr)[1])
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("name", LLM_DIALECTS)
def test_every_scene_fits_every_provider(name):
    dialect = LLM_DIALECTS[name]
    assert all(parse_profile(scene.profile(dialect, 1)).fixtures for scene in SCENES)
    assert dialect.read("/model/m/converse-stream", dialect.usual_request("Hello")).stream
