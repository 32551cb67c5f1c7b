import asyncio
import sys
import time

import psutil
import pytest

from sse_chaos.search.subjects.command import run_command, windows_argv
from sse_chaos.server import SetupError
from tests.support.driver import until

# Ignores SIGTERM, and starts one child in its process group and one outside it.
STUBBORN = """
import os, pathlib, signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
children = [subprocess.Popen(["sleep", "600"], start_new_session=own) for own in (False, True)]
print("started", flush=True)
pathlib.Path(sys.argv[1]).write_text(f"{os.getpid()} {children[0].pid} {children[1].pid}.")
time.sleep(600)
"""


def python(code, *arguments):
    return [sys.executable, "-S", "-c", code, *map(str, arguments)]


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def started(path):
    await until(lambda: path.exists() and path.read_text().endswith("."))
    return path.read_text()[:-1].split()


async def test_gives_the_exit_code_and_both_outputs_and_uses_no_shell():
    code = "import os, sys; print(os.environ['A'], sys.argv[1]); sys.exit('bad')"
    outcome = await run_command(python(code, "$A; *"), env={"A": "added"})
    assert (outcome.exit_code, outcome.stdout, outcome.stderr) == (1, b"added $A; *\n", b"bad\n")
    assert not (outcome.ok or outcome.hung or outcome.cut)


async def test_keeps_only_the_end_of_a_flood():
    outcome = await run_command(python("print('x' * 5_000_000 + 'end')"), most_output=10)
    assert (outcome.stdout, outcome.cut, outcome.ok) == (b"xxxxxxend\n", True, True)


async def test_a_timeout_is_a_hang():
    assert (await run_command(["sleep", "600"], give_up=lambda: asyncio.sleep(0.01))).hung


async def test_a_hung_command_ends_with_its_children(tmp_path):
    path = tmp_path / "pids"
    outcome = await run_command(python(STUBBORN, path), give_up=lambda: started(path))
    assert (outcome.hung, outcome.stdout) == (True, b"started\n")
    pids = await started(path)
    await until(lambda: all(map(is_gone, pids)))


async def test_so_does_a_cancelled_one(tmp_path):
    task = asyncio.create_task(run_command(python(STUBBORN, tmp_path / "pids")))
    pids = await started(tmp_path / "pids")
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await until(lambda: all(map(is_gone, pids)))


async def test_so_does_one_that_is_cancelled_as_it_starts(tmp_path):
    path, before = tmp_path / "pids", psutil.Process().children()
    task = asyncio.create_task(run_command(python(STUBBORN, path)))
    while not set(psutil.Process().children()) - set(before):
        await asyncio.sleep(0)
    while not (path.exists() and path.read_text().endswith(".")):
        time.sleep(0.01)  # the loop must stand still, with the start half done
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    pids = await started(path)
    await until(lambda: all(map(is_gone, pids)))


async def test_a_child_that_outlives_the_command_and_holds_its_output_is_ended():
    outcome = await run_command(["sh", "-c", "sleep 600 & echo $!"])
    assert outcome.ok
    await until(lambda: is_gone(outcome.stdout))


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("no-such-program", "no such program$"),
        ("node client.js", "there is no shell"),
        (__file__, "Permission denied"),
    ],
)
async def test_a_program_that_cannot_start_is_named(program, message):
    with pytest.raises(SetupError, match=message) as raised:
        await run_command([program])
    assert program in str(raised.value)


@pytest.fixture
def npx_cmd(monkeypatch):
    """Stands in for the search by PATHEXT, which `which` makes only on Windows."""
    found = {"npx": r"C:\nodejs\npx.CMD", "node": r"C:\nodejs\node.EXE"}
    found |= {name: name for name in (".bin/playwright", ".bin/playwright.cmd")}
    monkeypatch.setattr("shutil.which", found.get)


def test_on_windows_a_program_is_named_by_its_file(npx_cmd):
    assert windows_argv(["npx", "a b", "50%"]) == [r"C:\nodejs\npx.CMD", "a b", "50%"]
    assert windows_argv(["node", "a&b"]) == [r"C:\nodejs\node.EXE", "a&b"]
    assert windows_argv(["missing"]) == ["missing"]
    assert windows_argv([".bin/playwright", "a/b"]) == [r".bin\playwright.cmd", "a/b"]


@pytest.mark.parametrize("word", ["a&b", "a|b", "a>b", 'a"b', "%PATH%", "a\nb"])
def test_a_batch_file_gets_no_word_that_cmd_would_act_on(npx_cmd, word):
    with pytest.raises(SetupError, match="is a batch file"):
        windows_argv(["npx", word])
