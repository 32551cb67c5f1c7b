"""`hunt` on Playwright tests: of the demo page with a bug on, and of a page on `useChat`."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from sse_chaos.demo.app import running_demo
from tests.support.programs import ROOT, need_chromium, need_npm_package

# The manual's example.
PROFILE = (ROOT / "docs/hunt.md").read_text().split("```yaml\n")[1].split("```")[0]


@pytest.mark.timeout(900)
async def test_dozens_of_faults_shrink_to_one_dropped_token(tmp_path):
    playwright = need_npm_package("@playwright/test") / "cli.js"
    need_chromium()
    subprocess.run(["node", ROOT / "tests/browser/harness/package.js"], check=True)
    (tmp_path / "try.yaml").write_text(PROFILE)
    test = ["node", playwright, "test", "-c", Path(__file__).parent / "hunted", "--output", "out"]
    async with running_demo() as url:
        flags = ["--port", "0", "--upstream", url, "--profile", "try.yaml", "--out", "found.yaml"]
        command = [sys.executable, "-m", "sse_chaos", "hunt", *flags, "--", *test]
        hunt = await asyncio.create_subprocess_exec(*command, cwd=tmp_path, stdout=subprocess.PIPE)
        try:
            report = (await hunt.communicate())[0].decode()
        finally:
            if hunt.returncode is None:
                hunt.terminate()
    print(report)
    assert hunt.returncode == 1
    assert int(report.split("under seed 1, with ")[1].split()[0]) >= 24
    [rule] = yaml.safe_load((tmp_path / "found.yaml").read_text())["rules"]
    assert (rule["fault"], rule["eventType"], rule["attempt"]) == ("drop", ["token"], 1)
    assert "silent_loss" in report


@pytest.mark.timeout(600)
def test_with_no_profile_it_finds_that_use_chat_takes_half_an_answer_for_all(tmp_path):
    playwright = need_npm_package("@playwright/test") / "cli.js"
    need_npm_package("@ai-sdk/react")
    need_chromium()
    example = ROOT / "examples/use-chat"
    env = {"CHROMIUM": shutil.which("chromium") or "", **os.environ, "PORT": "0"}
    with subprocess.Popen(["node", example / "server.js"], stdout=subprocess.PIPE, env=env) as app:
        try:
            flags = ["--port", "0", "--upstream", app.stdout.readline().decode().strip()]
            flags += ["--fail-fast", "--json", "found.json"]
            test = ["node", playwright, "test", "-c", example, "--output", "out"]
            command = [sys.executable, "-m", "sse_chaos", "hunt", *flags, "--", *test]
            result = subprocess.run(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE)
        finally:
            app.terminate()
    assert result.returncode == 1, result.stdout.decode()
    [finding] = json.loads((tmp_path / "found.json").read_text())["findings"]
    assert finding["summary"] in (ROOT / "docs/hunt.md").read_text()
