"""`sse-chaos hunt` on whole suites that know nothing of it, and name the app by its own address."""

import asyncio
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.search.commands.test_hunt import HUNT
from tests.support.programs import ROOT, need_chromium, need_npm_package

PYTEST = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "xdist.plugin", "-n2"]
PYTEST_SUITE = """
import os, time, urllib.request
import pytest

def note(what):
    with open("ran", "a") as file:
        file.write(what + "\\n")

def read(path):
    lines = urllib.request.urlopen("APP" + path, timeout=20).read().decode().splitlines()
    return [line.removeprefix("data: ") for line in lines if line.startswith("data:")]

@pytest.fixture(scope="session", autouse=True)
def session():
    note("session")
    yield
    note("teardown")

@pytest.fixture(autouse=True)
def each(request):
    note(request.node.name)

@pytest.mark.parametrize("n", range(96))
def test_plain(n):
    pass

def test_broken():
    assert False

def test_slow_answer():
    time.sleep(1)
    assert read("/answer") == list("123456")

def test_answer():
    assert read("/answer") == list("123456")

def test_progress():
    assert len(read("/progress")) == 6
"""
PLAYWRIGHT_CONFIG = """
import { defineConfig } from "@playwright/test";
export default defineConfig({
  retries: 2,
  reporter: "html",
  globalTeardown: "./teardown.ts",
  webServer: { command: "echo server >> ran && PYTHON -m sse_chaos.demo --port PORT", port: PORT },
  use: { baseURL: "http://localhost:PORT", launchOptions: { executablePath: "CHROMIUM" } },
  projects: [
    { name: "login", testMatch: "login.ts" },
    { name: "desktop", dependencies: ["login"], testDir: "e2e" },
  ],
});
"""
PLAYWRIGHT_SUITE = """
import { expect, test } from "@playwright/test";
import fs from "node:fs";
test.beforeEach(() => fs.appendFileSync("ran", `${test.info().title}\\n`));
test("answers (1+1?) at length", () => {});
test.describe("the chat @smoke", () => {
  test("answers (1+1?)", { tag: "@ai" }, async ({ page }) => {
    await page.goto("/chat?bug=decode-each-chunk");
    await expect(page).toHaveURL(/localhost:PORT/);
    await page.getByTestId("send").click();
    await expect(page.getByTestId("status")).toHaveText("Answer complete.", { timeout: 30_000 });
    expect(await page.getByTestId("answer").textContent()).not.toContain("\\ufffd");
  });
});
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


async def hunt(*arguments):
    command = [*HUNT, "--port", "0", "--json", "out.json", *map(str, arguments)]
    result = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
    print(result.stdout, result.stderr)
    result.report = json.loads(Path("out.json").read_text()) if Path("out.json").exists() else None
    result.ran = Counter(Path("ran").read_text().splitlines())
    Path("ran").write_text("")
    return result


@pytest.fixture
def app(upstream):
    upstream.streams(*(b"data: %d\n\n" % n for n in range(1, 7)))
    Path("test_app.py").write_text(PYTEST_SUITE.replace("APP", upstream.url))
    return ["--upstream", upstream.url]


async def test_each_stream_of_100_tests_is_hunted_through_its_quickest(app):
    result = await hunt(*app, "--only", "respell", "--jobs", "2", "--", *PYTEST)
    assert result.returncode == 1
    assert [(case["stream"], case["verdict"]) for case in result.report["cases"]] == [
        ("GET /answer", "failed"),
        ("GET /progress", "passed"),
    ]
    [finding] = result.report["findings"]
    assert finding["foundBy"] == "test_app.py::test_answer"
    ran = result.ran
    assert {name for name in ran if ran[name] > 1 and "test_" in name} == {
        "test_answer",
        "test_progress",
    }
    assert ran["session"] == ran["teardown"] == 5 < result.report["runs"]
    assert "Of 100 tests, 3 met a stream" in result.stdout
    assert "1 test failed without faults" in result.stdout

    replay = shlex.split(finding["replay"])[2:]
    again = await hunt(*replay)
    assert again.returncode == 1
    assert set(again.ran) == {"session", "teardown", "test_answer"}
    suite = Path("test_app.py")
    suite.write_text(suite.read_text().replace('("data: ")', '("data:").strip()'))
    assert (await hunt(*replay)).returncode == 0
    suite.write_text(suite.read_text().replace("def test_answer", "def test_renamed"))
    gone = await hunt(*replay)
    assert gone.returncode == 2
    assert "did not come to the test test_app.py::test_answer" in gone.stderr


async def test_only_a_finding_that_is_not_accepted_fails(app):
    flags = [*app, "--only", "respell", "--junit", "out.xml"]
    command = ["--", *PYTEST, "-k", "test_answer or progress"]
    [finding] = (await hunt(*flags, *command)).report["findings"]
    assert "cannot read from --out" in (await hunt("--accept", finding["profile"], *command)).stderr
    Path("known").mkdir()
    text = Path(finding["profile"]).read_text()
    Path("known/answer.yml").write_text(text, encoding="utf-16", newline="\r\n")

    result = await hunt(*flags, "--accept", "known", *command)
    assert (result.returncode, result.report["findings"][0]["accepted"]) == (0, True)
    assert "<failure" not in Path("out.xml").read_text()

    suite = Path("test_app.py")
    suite.write_text(
        suite.read_text().replace('len(read("/progress")) == 6', '"1" in read("/progress")')
    )
    result = await hunt(*flags, "--accept", "known", "--fail-fast", *command)
    assert result.returncode == 1
    assert [finding["accepted"] for finding in result.report["findings"]] == [True, False]


async def test_a_stream_whose_test_cannot_run_alone_is_no_pass(app):
    with Path("test_app.py").open("a") as suite:
        suite.write("\nSEEN = []\ndef test_one():\n    SEEN.append(1)\n")
        suite.write('\ndef test_two():\n    assert read("/later") and SEEN\n')
    result = await hunt(*app, "--only", "late", "--", *PYTEST, "-k", "one or two or progress")
    assert result.returncode == 2
    assert [case["verdict"] for case in result.report["cases"]] == ["passed"]
    assert "test_two passed in the suite, but not alone" in result.stderr
    assert "GET /later" in result.stderr


async def test_a_command_that_shuts_the_plugin_out_runs_whole(app):
    result = await hunt(*app, "--", "env", "PYTHONPATH=src", *PYTEST[:4], "-k", "progress")
    assert "The command replaces PYTHONPATH" in result.stderr
    assert result.ran["test_progress"] == 1


@pytest.mark.timeout(600)
@pytest.mark.parametrize("module", ["commonjs", "module"])
async def test_a_playwright_suite_behind_npm_keeps_its_server_running(module):
    need_npm_package("@playwright/test")
    need_chromium()
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or ""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    names = {"PORT": port, "PYTHON": sys.executable, "CHROMIUM": chromium}
    files = {
        "package.json": json.dumps({"type": module, "scripts": {"test": "playwright test -j 3"}}),
        "playwright.config.ts": PLAYWRIGHT_CONFIG,
        "teardown.ts": 'import fs from "fs";\n'
        'export default () => fs.appendFileSync("ran", "end\\n");',
        "login.ts": 'import { test } from "@playwright/test";\ntest("logs in", () => {});',
        "e2e/chat.spec.ts": PLAYWRIGHT_SUITE,
    }
    Path("e2e").mkdir()
    Path("node_modules").symlink_to(ROOT / "node_modules")
    for name, text in files.items():
        for key, value in names.items():
            text = text.replace(key, value)
        Path(name).write_text(text)
    fault, code = ("split-utf8", 1) if module == "module" else ("late", 0)
    result = await hunt(
        "--upstream", f"http://127.0.0.1:{port}", "--only", fault, "--", "npm", "test"
    )
    assert result.returncode == code
    assert "desktop > chat.spec.ts > the chat @smoke > answers (1+1?)" in result.stdout
    assert result.ran == {
        "server": 2,
        "end": 2,
        "answers (1+1?) at length": 1,
        "answers (1+1?)": result.report["runs"],
    }
    assert not [*Path().glob(".sse-chaos*")]
    with pytest.raises(ConnectionError):
        socket.create_connection(("127.0.0.1", int(port)))


@contextmanager
def hunting_playwright():
    """Gives the hunt's process once the file `begun` is there."""
    need_npm_package("@playwright/test")
    Path("node_modules").symlink_to(ROOT / "node_modules")
    command = ["node", "node_modules/@playwright/test/cli.js", "test"]
    with subprocess.Popen([*HUNT, "--port", "0", "--", *command]) as hunting:
        while not Path("begun").exists():
            assert hunting.poll() is None
            time.sleep(0.05)
        yield hunting


def test_a_hunt_that_is_ended_while_playwright_loads_leaves_no_config():
    Path("playwright.config.mjs").write_text(
        'import fs from "fs";\nsetTimeout(() => fs.writeFileSync("begun", ""));\n'
        "export default await new Promise((resolve) => setTimeout(resolve, 60_000, {}));"
    )
    with hunting_playwright() as hunting:
        assert [*Path().glob(".sse-chaos*")]
        hunting.terminate()
    assert not [*Path().glob(".sse-chaos*")]


def test_a_killed_hunt_leaves_no_runner_and_no_config():
    need_npm_package("@playwright/test")
    Path("playwright.config.js").write_text('module.exports = { globalTeardown: "./end.js" };')
    Path("end.js").write_text('module.exports = () => require("fs").writeFileSync("end", "");')
    Path("a.spec.js").write_text(
        'require("@playwright/test").test("waits", ({}, info) => new Promise(() => {\n'
        '  info.setTimeout(0);\n  require("fs").writeFileSync("begun", "");\n}));'
    )
    with subprocess.Popen(["node", "-e", ""]) as gone:
        pass
    note = "// Written by sse-chaos hunt for process {} on " + socket.gethostname() + ".\n"
    Path(".sse-chaos-killed.config.js").write_text(note.format(gone.pid))
    kept = {".sse-chaos-busy.config.js": note.format(os.getpid()), ".sse-chaos-own.config.js": ""}
    for name, text in kept.items():
        Path(name).write_text(text)

    with hunting_playwright() as hunting:
        family = psutil.Process(hunting.pid).children(recursive=True)
        hunting.kill()

    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 30
    while (alive := [*filter(is_alive, family)]) and time.monotonic() < deadline:
        time.sleep(0.05)
    for process in alive:
        process.kill()
    assert not alive
    assert Path("end").exists()
    assert {path.name for path in Path().glob(".sse-chaos*")} == set(kept)
