"""`hunt` and `check` on a client that gets the whole answer, but may come back too early."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

CLIENT = """
import os, sys, time, urllib.error, urllib.request
url = os.environ.get("SSE_CHAOS_STREAM_URL") or os.environ["SSE_CHAOS_URL"]
while True:
    try:
        lines = urllib.request.urlopen(url + "/chat").read().decode().split("\\n")
        break
    except urllib.error.HTTPError as error:
        time.sleep(float(error.headers["Retry-After"]) * (sys.argv[1] == "patient"))
print("\\n".join(line[6:] for line in lines if line.startswith("data: ")))
"""
FIXTURES = [{"events": [{"data": word} for word in ("one", "two", "three", "[DONE]")]}]
SEARCHES = {
    "check": ["--only", "retry-after"],
    "hunt": ["--port", "0", "--profile", "answer.json", "--only", "429", "--jobs", "1"],
}


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize(("client", "codes"), [("hasty", ["early_retry"]), ("patient", [])])
def test_an_early_retry_is_a_finding(tmp_path, monkeypatch, search, client, codes):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")
    Path("answer.json").write_text(json.dumps({"fixtures": FIXTURES}))
    command = [sys.executable, "-m", "sse_chaos", search, *SEARCHES[search], "--json", "out.json"]
    done = subprocess.run(
        [*command, "--", sys.executable, "-S", "-c", CLIENT, client], capture_output=True, text=True
    )
    print(done.stdout)
    assert done.returncode == len(codes), done.stderr
    findings = json.loads(Path("out.json").read_text())["findings"]
    assert [finding["code"] for finding in findings] == codes
    assert ("client comes back too early" in done.stdout) == bool(codes)


def test_a_test_that_always_asks_twice_has_not_retried(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")
    Path("answer.json").write_text(json.dumps({"fixtures": FIXTURES}))
    twice = CLIENT.replace("while True", "for _ in range(2)").replace("break", "pass")
    command = [sys.executable, "-m", "sse_chaos", "hunt", *SEARCHES["hunt"]]
    done = subprocess.run(
        [*command, "--", sys.executable, "-S", "-c", twice, "hasty"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
