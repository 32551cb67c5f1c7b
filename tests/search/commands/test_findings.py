"""A finding after its search: replaying it, keeping it, and what it may hold."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sse_chaos.client import ChaosClient
from tests.search.commands.test_check import check, client
from tests.search.commands.test_hunt import (
    FINDING,
    HUNTED,
    NUMBERS,
    flags,
    found,
    hunt,
    in_pytest,
    reader,
)
from tests.search.commands.test_sweep import CHAT, chat
from tests.support.events import events_in

STORED = Path(__file__).with_name("stored")
DROP_17 = {"fault": "drop", "onNth": 17}
KEY = "sk-" + "a1B2" * 8
RESULTS = ["--json", "r.json", "--junit", "r.xml"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def first_finding():
    return json.loads(Path("r.json").read_text())["findings"][0]


def replay(command, *more):
    program, name, *words = shlex.split(command)
    assert program == "sse-chaos"
    argv = [sys.executable, "-m", "sse_chaos", name, *more, *words]
    return subprocess.run(argv, capture_output=True, text=True)


def written():
    files = (path for path in Path().rglob("*") if path.is_file() and path.stem != "given")
    return "".join(path.read_text() for path in files)


def test_a_replay_is_not_fooled_by_a_bug_that_passes_one_run_in_three():
    assert hunt(*flags(DROP_17), *reader("two-in-three")).returncode == 1
    again = ["--port", "0", "--profile", FINDING, "--runs", "1"]
    saved = Path(FINDING).read_bytes()
    Path("runs").unlink()  # the second run, which is the first with the fault, passes
    assert hunt(*again, *reader("two-in-three")).returncode == 1
    Path("runs").unlink()
    assert hunt(*again, *reader("never")).returncode == 0
    assert (len(Path("runs").read_text()), Path(FINDING).read_bytes()) == (8, saved)


def test_the_printed_command_replays_a_finding_with_the_tests_seed_and_takes_junit(monkeypatch):
    monkeypatch.setenv("SSE_CHAOS_SEED", "41")
    assert hunt(*flags(DROP_17), *RESULTS, *reader("own-seed")).returncode == 1
    monkeypatch.delenv("SSE_CHAOS_SEED")
    assert replay(first_finding()["replay"], "--junit", "r.xml").returncode == 1
    assert '<failure message="The test still fails' in Path("r.xml").read_text()
    assert hunt("--port", "0", "--profile", FINDING, *reader("own-seed")).returncode == 1


def test_shrinking_does_not_trade_one_bug_for_another():
    drops = {"fault": "drop", "onNth": [3, 17, 40, 62]}
    assert "both are missing" in hunt(*flags(drops), *reader("two-bugs")).stdout
    assert found() == [("drop", 1, 17), ("drop", 1, 62)]


@pytest.mark.parametrize(
    ("name", "command"),
    [("1-end-amid-token.yaml", chat("any-end")), (FINDING, reader("pair"))],
)
def test_a_finding_of_the_first_release_replays_and_stays(name, command):
    shutil.copy(STORED / name, name)
    result = hunt("--port", "0", "--profile", name, "--runs", "1", *command)
    assert (result.returncode, "still fails" in result.stdout) == (1, True), result.stderr
    assert Path(name).read_bytes() == (STORED / name).read_bytes()


def test_a_hunt_does_not_write_over_its_own_profile():
    arguments = flags(DROP_17)
    given = Path("try.json").read_text()
    assert hunt(*arguments, "--out", "try.json", *reader("two-bugs")).returncode == 1
    assert (Path("try.json").read_text(), found("try-2.json")) == (given, [("drop", 1, 17)])


@pytest.mark.parametrize("tool", ["hunt", "check"])
def test_a_later_run_keeps_an_edited_finding_and_leaves_nothing_else_of_the_earlier(tool):
    def run(*bugs):
        if tool == "check":
            only = ["--only", "comment", "--only", "end-inside-data"]
            return check(*only, *RESULTS, "--", *client(*bugs), cwd=".")
        only = ["--only", "truncate,split-utf8", "--skip", "second", "--profile", "chat.json"]
        return hunt("--port", "0", *only, *RESULTS, *chat(" ".join(bugs)))

    Path("chat.json").write_text(json.dumps({"fixtures": [CHAT]}))
    bugs = ["any-end", "decodes-alone", "empty-events", "flush"]
    assert run(*bugs).returncode == 1
    edited, _ = sorted(Path("sse-chaos-findings").glob("*.yaml"))
    edited.write_text(text := edited.read_text() + "# Mine.\n")
    assert f"left untouched: {edited}" in run(*bugs).stdout
    assert replay(first_finding()["replay"], "--out", "again.yaml").returncode == 1
    assert run("dirty", "openai").returncode == 2
    assert ([*edited.parent.iterdir()], edited.read_text()) == ([edited], text)
    assert not any("<failure" in path.read_text() for path in Path().glob("r.xml"))


def test_no_secret_reaches_a_hunts_files_and_the_masked_finding_replays():
    aimed = {"hasHeaders": {"Authorization": f"Bearer {KEY}"}}
    events = [{"data": {"api_key": "hunter2", "text": KEY}}] * 3
    fixtures = [{"urlPattern": f"/{KEY}/chat", **aimed, "events": events}]
    Path("given.json").write_text(json.dumps({"fixtures": fixtures}))
    test = (
        "import os, sys, urllib.request as u;"
        f"r = u.Request(os.environ['SSE_CHAOS_URL'] + '/{KEY}/chat?pw=hunter2');"
        f"r.add_header('Authorization', 'Bearer {KEY}');"
        "body = u.build_opener(u.ProxyHandler({})).open(r).read().decode();"
        "assert body.count('data:') == 3, (body, r.full_url, r.headers)"
    )
    Path("given.py").write_text(test)
    command = ["--", sys.executable, "-S", "given.py", "--password", "hunter2", f"KEY={KEY}"]
    given = ["--port", "0", "--profile", "given.json", "--token", "hunter2", "--only", "end"]
    result = hunt(*given, "--fail-fast", *RESULTS, *command)
    assert result.returncode == 1, result.stderr
    shown = written() + result.stdout + result.stderr
    assert "[redacted]" in shown and KEY not in shown and "hunter2" not in shown
    assert replay(first_finding()["replay"]).returncode == 1


def test_no_secret_of_a_saved_stream_reaches_a_checks_files():
    Path("given.sse").write_text(f'data: {{"password": "hunter2", "text": "{KEY}"}}\n\n' * 3)
    given = ["--stream", "given.sse", "--only", "comment", *RESULTS]
    result = check(*given, "--", *client("empty-events", f"API_KEY={KEY}"), cwd=".")
    shown = written() + result.stdout + result.stderr
    assert (result.returncode, KEY in shown, "hunter2" in shown) == (1, False, False)


def test_a_snippet_in_the_tests_language_matches_when_pasted():
    only = ["--port", "0", "--only", "end", "--fail-fast", *RESULTS]
    result = hunt(*only, *in_pytest("whole_answer"))
    assert result.returncode == 1, result.stdout
    report = json.loads(Path("r.json").read_text())
    page = Path("sse-chaos-findings/hunt.html").read_text()
    assert report["date"] in page and report["upstream"] in page and "-k whole_answer" in page
    pasted = first_finding()["test"].replace('{"rules"', '{"fixtures": [LETTERS], "rules"')
    test = f"\n\ndef test_pasted(chaos):\n    {pasted}\n    assert read(chaos) == 'abc'\n"
    Path("pasted.py").write_text((HUNTED / "with_fixture.py").read_text() + test)
    argv = [
        word.replace(str(HUNTED / "with_fixture"), "pasted") for word in in_pytest("test_pasted")
    ]
    assert subprocess.run(argv[1:], capture_output=True).returncode == 0


async def test_the_snippet_for_a_backends_stream_claims_its_untagged_request(serve):
    assert hunt(*flags(DROP_17), *RESULTS, *reader("two-bugs", "pytest")).returncode == 1
    Path("served.json").write_text(json.dumps({"fixtures": [NUMBERS]}))
    proxy = serve("--profile", "served.json")
    exec(first_finding()["test"], {"chaos": ChaosClient(proxy.url, scope="pasted")})
    numbers = [data for _, data in events_in((await proxy.fetch("/numbers")).body)]
    assert numbers[15:17] == ["16", "18"]
