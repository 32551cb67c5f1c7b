import contextlib
import socket
import subprocess
import sys

import httpx
import pytest

ALONE = [sys.executable, "-m", "sse_chaos.demo"]
BEHIND_THE_PROXY = [sys.executable, "-m", "sse_chaos", "demo"]


@contextlib.contextmanager
def running(command):
    with subprocess.Popen([*command, "--port=0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[0]
            with httpx.Client(base_url=url, trust_env=False, timeout=30) as client:
                yield process, client
        finally:
            process.kill()


@pytest.mark.parametrize("command", [ALONE, BEHIND_THE_PROXY])
def test_the_printed_url_leads_to_the_page_and_sigterm_stops_an_open_stream(command):
    with running(command) as (process, client):
        assert 'data-testid="send"' in client.get("/", follow_redirects=True).text
        with client.stream("GET", "/chat/stream"):
            process.terminate()
            assert process.wait() == 0
        assert process.stdout.read() == ""


@pytest.mark.parametrize("command", [ALONE, BEHIND_THE_PROXY])
def test_a_busy_port_is_one_line_and_exit_2(command):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = str(busy.getsockname()[1])
        result = subprocess.run([*command, "--port", port], capture_output=True, text=True)
    assert result.returncode == 2
    assert port in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_demo_takes_a_ready_profile():
    with running([*BEHIND_THE_PROXY, "--profile=early-end"]) as (_, client):
        assert client.get("/chat/stream").text.count("event: token") == 5
        assert [entry["type"] for entry in client.get("/__chaos/log").json()["entries"]] == [
            "sse:close"
        ]


def test_demo_refuses_an_upstream_that_would_hide_the_app():
    command = [*BEHIND_THE_PROXY, "--port=0", "--upstream=http://127.0.0.1:1"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    assert "sse-chaos serve" in result.stderr
