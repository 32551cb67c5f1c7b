"""`hunt` on a Playwright test of the demo page, with one of the page's bugs switched on."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from sse_chaos.demo.answer import TOKENS
from sse_chaos.demo.app import running_demo
from tests.support.programs import ROOT, need_chromium, need_npm_package

PROFILE = """
seed: 1
rules:
  - {fault: split, at: utf8, gapMs: 300, probability: 0.5}
  - {fault: delay, eventType: token, delayMs: 10, jitterMs: 10, probability: 0.35}
"""


@pytest.mark.timeout(900)
async def test_dozens_of_faults_shrink_to_one_cut_character(tmp_path):
    playwright = need_npm_package("@playwright/test") / "cli.js"
    need_chromium()
    subprocess.run(["node", ROOT / "tests/browser/harness/package.js"], check=True)
    (tmp_path / "try.yaml").write_text(PROFILE)
    test = ["node", playwright, "test", "-c", Path(__file__).parent / "hunted", "--output", "out"]
    async with running_demo() as url:
        flags = ["--port", "0", "--upstream", url, "--profile", "try.yaml", "--out", "found.yaml"]
        command = [sys.executable, "-m", "sse_chaos", "hunt", *flags, "--", *test]
        result = await asyncio.to_thread(
            subprocess.run, command, cwd=tmp_path, capture_output=True, text=True
        )
    print(result.stderr, result.stdout)
    assert result.returncode == 1
    assert int(result.stdout.split("fails the test with ")[1].split()[0]) >= 24
    [rule] = yaml.safe_load((tmp_path / "found.yaml").read_text())["rules"]
    assert (rule["fault"], rule["at"], rule["attempt"]) == ("split", ["utf8"], 1)
    assert not TOKENS[rule["onNth"] - 1].isascii()
