"""What the pytest plugin does for the sake of Windows, as far as another system can show it."""

import os
import subprocess
import sys

import pytest

from sse_chaos.testing.repeat import repeat_lines


def test_on_windows_the_command_is_given_for_each_shell():
    assert repeat_lines(7, ["pytest", "t.py::test[it's a&b]"], "win32") == [
        "repeat in PowerShell: $env:SSE_CHAOS_SEED=7; pytest 't.py::test[it''s a&b]'",
        'repeat in cmd: set SSE_CHAOS_SEED=7&& pytest "t.py::test[it\'s a&b]"',
        "repeat in Git Bash: SSE_CHAOS_SEED=7 pytest 't.py::test[it'\"'\"'s a&b]'",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_proxy_waits_for_its_parent_without_reading_descriptor_0():
    command = [sys.executable, "-m", "sse_chaos.testing.process", "serve", "--port=0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as proxy:
        assert b"is ready" in proxy.stdout.readline()
        assert os.readlink(f"/proc/{proxy.pid}/fd/0") == os.devnull
        proxy.stdin.close()
        assert proxy.wait() == 0
