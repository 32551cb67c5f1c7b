"""`sse-chaos check` on boto3, which reads binary frames."""

import sys
from pathlib import Path

import pytest

from compat.checked import checked
from tests.support.frames import delta

CASES = ["split-7", "early-end", "end-inside-data", "error-rate-limit"]
ONLY = [word for name in CASES for word in ("--only", name)]


def client(*ways):
    return [sys.executable, str(Path(__file__).with_name("bedrock_client.py")), *ways, "{url}"]


def test_a_client_that_waits_for_the_last_chunk_has_no_finding(tmp_path):
    result = checked(client("invoke", "careful"), tmp_path, "--dialect", "bedrock", *ONLY)
    assert (result.exit_code, len(result.cases)) == (0, len(CASES)), result.report


@pytest.mark.parametrize("source", ["built in", "file"])
def test_boto3_takes_an_end_inside_a_frame_for_a_proper_one(tmp_path, source):
    """Even with no terminal event to miss, as in this file, the frame's length shows the cut."""
    flags = ["--dialect", "bedrock"]
    if source == "file":
        (tmp_path / "a.eventstream").write_bytes(delta("one") + delta(" two") + delta(" three"))
        flags = ["--stream", tmp_path / "a.eventstream"]
    only = ["--only", "end-inside-data"]
    result = checked(client("converse", "trusting"), tmp_path / "out", *flags, *only)
    [finding] = result.findings
    assert finding["summary"].endswith("the client exits 0 without the whole output.")
    assert "a frame states its length" in " ".join(result.report.split())
