"""Runs `sse-chaos check` as a user would, and reads its JSON."""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Checked:
    exit_code: int
    report: str
    cases: list[dict[str, Any]]
    findings: list[dict[str, Any]]
    never_resumed: bool = False
    lapses: Sequence[str] = ()  # the codes of conduct, advice included

    @property
    def failed(self) -> list[str]:
        return [case["name"] for case in self.cases if not case["passed"]]


def checked(argv: Sequence[str], folder: Path, *flags: str) -> Checked:
    """The JSON and the findings' profiles go into `folder`."""
    path = folder / "result.json"
    command = [sys.executable, "-m", "sse_chaos", "check", "--json", path, "--out", folder, *flags]
    path.unlink(missing_ok=True)
    done = subprocess.run([*command, "--", *argv], capture_output=True, encoding="utf-8")
    if done.returncode not in (0, 1) or not path.exists():  # an interrupted check leaves one too
        raise RuntimeError(f"check exited {done.returncode}: {done.stderr}")
    result = json.loads(path.read_text())
    return Checked(
        done.returncode,
        done.stdout,
        result["cases"],
        result["findings"],
        result.get("neverResumed", False),
        sorted(lapse["code"] for lapse in result.get("conduct", ())),
    )
