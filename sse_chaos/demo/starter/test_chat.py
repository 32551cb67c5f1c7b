import json
import subprocess
import sys
from collections.abc import Iterator
from urllib.request import urlopen

import pytest

from sse_chaos.client import ChaosClient


@pytest.fixture(scope="session")
def chaos_upstream() -> Iterator[str]:
    """The server behind the proxy. For your own, yield its URL in place of the demo's."""
    command = [sys.executable, "-m", "sse_chaos.demo", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        yield server.stdout.readline().split()[0]
        server.terminate()


def ask(base_url: str) -> str:
    """The code under test. It has a bug: it takes any end of the stream for success."""
    text, name = "", None
    with urlopen(f"{base_url}/chat/stream") as stream:
        for line in stream:
            field, _, value = line.decode().rstrip("\n").partition(": ")
            if field == "event":
                name = value
            elif field == "data" and name == "token":
                text += json.loads(value)["text"]
    # To mend it: if name != "done": raise EOFError(text)
    return text


def test_does_not_take_an_early_end_for_success(chaos: ChaosClient) -> None:
    chaos.inject({"rules": [{"fault": "close", "eventType": "token", "onNth": 10}]})

    with pytest.raises(EOFError):
        ask(chaos.url)
