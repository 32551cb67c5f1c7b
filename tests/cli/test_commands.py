import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from sse_chaos.cli.serve import serve as serve_command
from sse_chaos.profiles import ready_profiles
from tests.support.driver import until
from tests.support.offline import tokens

DROPPING = "seed: 1\nrules: [{fault: drop, urlPattern: /chat, onNth: 1}]\n"
WITH_FIXTURE = DROPPING + 'fixtures: [{events: [{data: "\\e[2J"}, {data: b}]}]'


def command(*arguments, **keys):
    argv = [sys.executable, "-m", "sse_chaos", *map(str, arguments)]
    return subprocess.run(argv, capture_output=True, timeout=60, **keys)


@pytest.fixture
def write(tmp_path):
    def write(text, name="profile.yaml"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["serve", "--upstream", "localhost:3000"], "give a URL such as"),
        (["serve", "--upstream", "http://a:port"], "bad upstream"),
        (["serve", "--upstream", "http://a", "--upstream", "http://b"], "two upstreams serve /"),
        (["serve", "--profile", "nothing.yaml"], "nothing.yaml: no such file"),
        (["serve", "--ca-file", "nothing.pem"], "No such file"),
        (["serve", "--log-file", "no/folder/log"], "cannot open --log-file"),
        (["serve", "--fixtures", "nothing"], "does not exist"),
        (["serve", "--max-memory", "256MB"], "not a size"),
        (["serve", "--max-memory", "64MiB"], "at least 192MiB"),
        (["apply", "nothing", "-"], "no such file or ready profile"),
        (["sevre"], "No such command"),
    ],
)
def test_a_mistake_gets_one_line_and_exit_2(arguments, cause, tmp_path):
    result = command(*arguments, cwd=tmp_path)
    [line] = result.stderr.decode().splitlines()
    assert (result.returncode, result.stdout, cause in line) == (2, b"", True)


def test_a_busy_port():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        result = command("serve", "--port", busy.getsockname()[1])
    [line] = result.stderr.decode().splitlines()
    assert (result.returncode, "already in use" in line) == (2, True)


async def test_serve_reads_variables_logs_json_and_stops_on_sigterm(serve, write):
    variables = {"SSE_CHAOS_PROFILE": str(write(WITH_FIXTURE)), "SSE_CHAOS_SEED": "9"}
    proxy = serve(env=variables)
    assert (await proxy.ok("GET", "/profile"))["seed"] == 9
    assert (await proxy.fetch("/chat")).body == b"data: b\n\n"
    [entry] = await proxy.log()
    proxy.inside.send_signal(signal.SIGTERM)
    assert (proxy.inside.wait(), proxy.inside.stdout.read()) == (0, b"")
    assert json.loads(proxy.stderr_path.read_text()) == entry | {"scope": "default"}


async def test_on_a_terminal_a_fault_is_a_readable_line_with_no_control_codes(serve, write):
    screen, terminal = pty.openpty()
    proxy = serve("--profile", write(WITH_FIXTURE), stderr=terminal, env={"NO_COLOR": "1"})
    await proxy.fetch("/chat")
    with os.fdopen(screen) as lines:
        line = lines.readline()
    os.close(terminal)
    assert line.startswith("sse:drop")
    assert ("rule=drop-1" in line, "\x1b" in line) == (True, False)


async def test_a_closed_stderr_stops_nothing(serve, write):
    proxy = serve("--profile", write(WITH_FIXTURE), preexec_fn=lambda: os.close(2))
    assert (await proxy.fetch("/chat")).ending == "clean"


async def test_a_stderr_that_nobody_reads_stops_nothing(serve, write):
    many = {
        "rules": [{"fault": "duplicate"}],
        "fixtures": [{"events": [{"raw": "data\n\n" * 3000}]}],
    }
    proxy = serve("--profile", write(json.dumps(many)), stderr=subprocess.PIPE)
    assert (await proxy.fetch()).body == b"data\n\n" * 6000
    proxy.inside.terminate()
    assert await until(lambda: proxy.inside.poll() == 0)


def test_validate_prints_a_line_a_rule_or_every_error(write):
    good = command("validate", write(DROPPING))
    assert (good.returncode, good.stdout) == (0, b'drop-1: drop urlPattern="/chat" onNth=[1]\n')
    bad = command("validate", write("sed: 1\nrule: []", "a.yaml"), write("x: 1", "b.yaml"))
    places = [Path(line.split(": ")[0]).name for line in bad.stderr.decode().splitlines()]
    assert (bad.returncode, places) == (2, ["a.yaml:1", "a.yaml:2", "b.yaml:1"])


def test_apply_ignores_request_selectors_and_does_not_wait(write):
    waits = "{fault: stall, onNth: 2}, {fault: delay, delayMs: 9000000, onNth: 2}]"
    result = command("apply", write(DROPPING.replace("]", f", {waits}")), "-", input=tokens(1, 2))
    assert (result.returncode, result.stdout) == (0, tokens(2))
    types = [json.loads(line)["type"] for line in result.stderr.splitlines()]
    assert types == ["sse:drop", "sse:delay", "sse:stall"]


def test_the_schema_is_the_one_beside_the_ready_profiles_and_fits_them():
    schema = json.loads(command("schema").stdout)
    profiles = list(ready_profiles().values())
    assert schema == json.loads((profiles[0].parent / "profile.schema.json").read_text())
    for path in profiles:
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)
    for rule in (
        {"fault": "drop", "delayMs": 1},
        {"probability": 1},
        {"fault": "drop", "onNth": 0},
    ):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({"rules": [rule]}, schema)


async def test_a_repeated_profile_warns_that_only_the_last_counts(serve):
    proxy = serve("--profile", "early-end", "--profile", "dropped-events")
    assert "only the last --profile counts, which is dropped-events" in (
        proxy.stderr_path.read_text()
    )
    assert {rule["fault"] for rule in (await proxy.ok("GET", "/profile"))["rules"]} == {"drop"}
    assert serve("--profile", "early-end").stderr_path.read_text() == ""


async def test_quiet_shows_no_line_for_a_fault(serve, write):
    proxy = serve("--quiet", "--profile", write(WITH_FIXTURE))
    await proxy.fetch("/chat")
    assert len(await proxy.log()) == 1
    proxy.inside.terminate()
    assert await until(lambda: proxy.inside.poll() == 0)
    assert proxy.stderr_path.read_text() == ""


def test_the_variables_that_kubernetes_sets_for_services_are_not_settings():
    links = {
        "SSE_CHAOS_PORT": "tcp://127.0.0.1:8080",
        "SSE_CHAOS_CONTROL_PORT": "tcp://127.0.0.1:9090",
        "SSE_CHAOS_SERVICE_HOST": "127.0.0.1",
        "SSE_CHAOS_PORT_8080_TCP_PORT": "8080",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in links.items():
            patch.setenv(name, value)
        given = serve_command.make_context("serve", []).params
    assert (given["host"], given["port"], given["control_port"]) == ("127.0.0.1", 8080, None)


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("SSE_CHAOS_SEED", "many"),
        ("SSE_CHAOS_CONTROL_PORT", "70000"),
        ("SSE_CHAOS_QUIET", "perhaps"),
        ("SSE_CHAOS_UPSTREAM", "localhost:3000"),
        ("SSE_CHAOS_UPSTREAM", "http://user:secret@localhost"),
        ("SSE_CHAOS_UPSTREAM", "http://127.0.0.1:1,http://127.0.0.1:2"),
        ("SSE_CHAOS_PROFILE", "nothing.yaml"),
        ("SSE_CHAOS_LOG_FILE", "no/folder/log"),
        ("SSE_CHAOS_MAX_MEMORY", "1MiB"),
    ],
)
def test_an_error_about_a_variable_names_it_and_no_other(variable, value, tmp_path):
    env = os.environ | {"SSE_CHAOS_PORT": "0", variable: value}
    result = command("serve", env=env, cwd=tmp_path)
    assert result.returncode == 2
    assert re.findall(r"SSE_CHAOS_\w+", result.stderr.decode()) == [variable]


def test_an_error_about_a_flag_does_not_blame_its_variable():
    result = command("serve", "--seed=many", env=os.environ | {"SSE_CHAOS_SEED": "1"})
    assert (result.returncode, b"SSE_CHAOS" in result.stderr) == (2, False)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    "arguments",
    [
        ["schema"],
        ["apply", "bad-json", "-"],
        ["validate", "bad-json"],
        ["serve", "--port=0"],
        ["-h"],
    ],
    ids=" ".join,
)
def test_output_that_cannot_be_written_gives_no_traceback(arguments):
    def run(stdout):
        argv = [sys.executable, "-m", "sse_chaos", *arguments]
        return subprocess.run(
            argv, input=b": hello\n\n", stdout=stdout, stderr=subprocess.PIPE, timeout=60
        )

    with Path("/dev/full").open("wb") as full:
        result = run(full)
    assert (result.returncode, result.stderr) == (2, b"sse-chaos: No space left on device\n")
    reader, writer = os.pipe()
    os.close(reader)
    result = run(writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, b"")
