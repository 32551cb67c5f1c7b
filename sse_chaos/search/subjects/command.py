"""Runs a user's command: with no shell, with bounded output, and with nothing left behind."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import psutil

from sse_chaos.search.observations import Outcome
from sse_chaos.server import SetupError

T = TypeVar("T")

_GRACE_SECONDS = 2.0  # from SIGTERM to SIGKILL
_STDOUT, _STDERR = 1, 2
_WINDOWS_PROGRAMS = (".com", ".exe", ".bat", ".cmd")
_SPECIAL_TO_CMD = re.compile(r'[&|<>^"\r\n]|%\w+%')


class _KeptOutput(asyncio.SubprocessProtocol):
    def __init__(self, most: int) -> None:
        self.kept = {_STDOUT: bytearray(), _STDERR: bytearray()}
        self.cut = False
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()
        self._most = most
        self._open = set(self.kept)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        kept = self.kept[fd]
        kept += data
        if len(kept) > self._most:
            del kept[: -self._most]
            self.cut |= fd == _STDOUT

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._open.discard(fd)
        if not self._open:
            self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()


async def run_command(
    argv: Sequence[str],
    *,
    env: Mapping[str, str] | None = None,
    give_up: Callable[[], Awaitable[object]] | None = None,
    most_output: int = 1 << 20,
) -> Outcome:
    """Runs `argv` with `env` added, and keeps the last `most_output` bytes of each output.

    The command counts as hung once `give_up()` returns. However it ends, cancellation included,
    its children end too.
    """
    if sys.platform == "win32":
        argv = windows_argv(argv)
    started = time.monotonic()
    starting = asyncio.create_task(
        asyncio.get_running_loop().subprocess_exec(
            lambda: _KeptOutput(most_output),
            *argv,
            stdin=subprocess.DEVNULL,
            env={**os.environ, **(env or {})},
            start_new_session=True,
        )
    )
    try:
        # Cancelled halfway, asyncio would kill the command but not its children.
        transport, capture = await asyncio.shield(starting)
    except OSError as error:
        raise SetupError(_cannot_run(argv[0], error)) from None
    except asyncio.CancelledError:
        with suppress(OSError):
            await _end(*await starting)
        raise
    waits: list[asyncio.Future[object]] = [asyncio.ensure_future(capture.exited.wait())]
    if give_up is not None:
        waits.append(asyncio.ensure_future(give_up()))
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        exit_code, seconds = transport.get_returncode(), time.monotonic() - started
    finally:
        for wait in waits:
            wait.cancel()
        await _end(transport, capture)
    stdout, stderr = bytes(capture.kept[_STDOUT]), bytes(capture.kept[_STDERR])
    return Outcome(exit_code, stdout, stderr, seconds, capture.cut)


def windows_argv(argv: Sequence[str]) -> list[str]:
    """Names the program by its file, since Windows itself finds `node.exe` but not `npx.cmd`."""
    program = shutil.which(argv[0]) or argv[0]
    if not program.lower().endswith(_WINDOWS_PROGRAMS):
        # npm puts a shell script with the bare name beside each `.cmd`. Before Python 3.12.1,
        # `which` can give that one, as it does for `node_modules/.bin/playwright`.
        beside = (shutil.which(program + suffix) for suffix in _WINDOWS_PROGRAMS)
        program = next(filter(None, beside), program)
    program = program.replace("/", "\\")  # cmd.exe takes a slash for the start of a switch
    if program.lower().endswith((".cmd", ".bat")):
        for word in argv[1:]:
            if special := _SPECIAL_TO_CMD.search(word):
                raise SetupError(
                    f"cannot run {argv[0]!r}: it is a batch file, and cmd.exe would act on the"
                    f" {special[0]!r} in {word!r}; run the program itself, as in `node SCRIPT`"
                )
    return [program, *argv[1:]]


def _cannot_run(program: str, error: OSError) -> str:
    if not isinstance(error, FileNotFoundError):
        return f"cannot run {program!r}: {error.strerror or error}"
    hint = " (there is no shell: give each word as its own argument)" if " " in program else ""
    return f"cannot run {program!r}: no such program{hint}"


async def _end(transport: asyncio.SubprocessTransport, capture: _KeptOutput) -> None:
    leader, running = transport.get_pid(), not capture.exited.is_set()
    family = _family(leader) if running else []
    try:
        _signal(leader, family, kill=False)
        await _wait_briefly(capture.exited if running else capture.drained)
    finally:
        if not capture.exited.is_set():
            family += _family(leader)  # it may have started more since
        _signal(leader, family, kill=True)
        try:
            await _wait_briefly(capture.exited)
            await _wait_briefly(capture.drained)
        finally:
            transport.close()


async def _wait_briefly(event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_GRACE_SECONDS):
            await event.wait()


def _signal(leader: int, family: list[psutil.Process], *, kill: bool) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL if kill else signal.SIGTERM)
    for process in family:
        with suppress(psutil.Error):
            (process.kill if kill else process.terminate)()


def _family(leader: int) -> list[psutil.Process]:
    """The command and its descendants, among them any that left its process group, as a test
    runner's browser does."""
    try:
        process = psutil.Process(leader)
        # Windows has no process group to signal. Elsewhere the group's signal reaches the command,
        # and a runner takes a second one as an order to skip its clean-up.
        return [process] * (sys.platform == "win32") + process.children(recursive=True)
    except psutil.Error:
        return []


async def cancel_at_signals(work: Coroutine[Any, Any, T]) -> T:
    """Commands run in sessions of their own, out of a terminal's reach, so they end only if the
    work that started them is unwound."""
    task = asyncio.create_task(work)
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        with suppress(NotImplementedError, AttributeError):  # Windows cancels at Ctrl-C itself
            asyncio.get_running_loop().add_signal_handler(getattr(signal, name), task.cancel)
    return await task


def past_any_http_proxy() -> dict[str, str]:
    """The variables that let a command reach loopback directly."""
    given = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    hosts = given if given == "*" else ",".join(filter(None, (given, "127.0.0.1")))
    return {"no_proxy": hosts, "NO_PROXY": hosts}
