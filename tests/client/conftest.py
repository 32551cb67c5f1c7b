import contextlib
import os
import subprocess
import sys

import pytest


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("SSE_CHAOS_", "PYTEST_ADDOPTS")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def start():
    """Runs `python -m ARGS` until the session ends, and gives the line that it prints."""

    def start(*args):
        command = [sys.executable, "-m", *args, "--port=0"]
        env = {key: value for key, value in os.environ.items() if "SSE_CHAOS_" not in key}
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env)
        processes.enter_context(process)
        processes.callback(process.terminate)
        return process.stdout.readline()

    with contextlib.ExitStack() as processes:
        yield start


@pytest.fixture(scope="session")
def proxy_url(start):
    return start("sse_chaos", "serve").split()[0]


@pytest.fixture(scope="session")
def demo_url(start):
    return start("sse_chaos.demo").split()[0]


@pytest.fixture(scope="session")
def forwarding_url(start):
    return start("sse_chaos", "serve", "--intercept=localhost:1", "--token=s3:cr@t").split()[0]
