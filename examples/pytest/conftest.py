import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def chaos_upstream():
    """The server behind the proxy. Put your own in place of the demo app."""
    command = [sys.executable, "-m", "sse_chaos.demo", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().split()[0]
        server.terminate()
