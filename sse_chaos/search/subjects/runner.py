"""The user's command, and the test runner that it may start.

The command's environment puts one of `hooks/` into Playwright or pytest, however the command comes
to start them. The hook reads a plan from SSE_CHAOS_RUNNER, and talks to us in lines of JSON:

    hello   The hook is in.
    ended   A test has ended. With no `test` in the plan, the whole suite runs and this is all.
    begin   The runner has the plan's `test`, and will repeat it for these jobs.
    ready   One job waits for our `run`. Then `stop` closes the test's pages, which ends it.

Our `quit`, to whoever said hello, ends the runner with all of its teardown.
"""

import asyncio
import json
import os
import secrets
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from sse_chaos.search.observations import Outcome, TestId, name_of
from sse_chaos.search.subjects.command import run_command
from sse_chaos.search.subjects.routing import Routing

PLUGIN = "sse_chaos_hunted"

_HOOKS = Path(__file__).parent / "hooks"
_PRELOAD = f" --require {json.dumps(str(_HOOKS / 'preload.cjs'), ensure_ascii=False)}"
_REPEATS = 500  # Playwright must be told how many; after so many runs it is started anew
_STOP_SECONDS = 10.0  # for a test to end once its pages are closed
_QUIT_SECONDS = 20.0
_LONGEST_LINE = 1 << 20

Message = dict[str, Any]
GiveUp = Callable[[], Awaitable[object]]


class ReadyProcess(NamedTuple):
    """A process that is ready to run the test once."""

    launch: "Launch"
    job: int
    pid: int
    writer: asyncio.StreamWriter


def _tell(writer: asyncio.StreamWriter, order: str, **keys: Any) -> None:
    if not writer.is_closing():
        writer.write(json.dumps({"type": order, **keys}).encode() + b"\n")


async def first_of(*waits: Awaitable[object], seconds: float | None = None) -> None:
    """Cancels those that are still waiting, unless they were tasks or futures already."""
    futures = [asyncio.ensure_future(wait) for wait in waits]
    try:
        done, _ = await asyncio.wait(futures, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        for future in done:
            future.result()
    finally:
        for wait, future in zip(waits, futures, strict=True):
            if future is not wait:
                future.cancel()


class Launch:
    """One start of the command, with what its hook has told us."""

    task: asyncio.Task[Outcome]

    def __init__(self, on_test: Callable[[Message], None] | None = None) -> None:
        loop = asyncio.get_running_loop()
        self.begun: asyncio.Future[dict[str, str | None]] = loop.create_future()  # browser by job
        self.runs = 0
        self.is_hooked = False
        self._is_closing = False
        self._on_test = on_test
        self._key = secrets.token_hex(16)
        self._stem = f".sse-chaos-{secrets.token_hex(4)}.config"
        self._litter: list[Path] = []
        self._turns: defaultdict[int, asyncio.Queue[ReadyProcess]] = defaultdict(asyncio.Queue)
        self._ended: dict[int, asyncio.Future[Message]] = {}
        self._runner: asyncio.StreamWriter | None = None
        self._listening: dict[asyncio.StreamWriter, asyncio.Task[Any] | None] = {}

    async def run(
        self, argv: Sequence[str], env: dict[str, str], plan: Message, give_up: GiveUp | None = None
    ) -> Outcome:
        server = await asyncio.start_server(self._listen, "127.0.0.1", 0, limit=_LONGEST_LINE)
        port = server.sockets[0].getsockname()[1]
        plan = plan | {"port": port, "key": self._key, "stem": self._stem, "preload": _PRELOAD}
        hooks = {
            "SSE_CHAOS_RUNNER": json.dumps(plan),
            "NODE_OPTIONS": os.environ.get("NODE_OPTIONS", "") + _PRELOAD,
            "PYTEST_PLUGINS": ",".join(filter(None, (os.environ.get("PYTEST_PLUGINS"), PLUGIN))),
            "PYTHONPATH": os.pathsep.join(
                filter(None, (os.environ.get("PYTHONPATH"), str(_HOOKS)))
            ),
        }
        try:
            outcome = await run_command(argv, env=env | hooks, give_up=give_up)
            if reading := [*filter(None, self._listening.values())]:
                await asyncio.wait(reading, timeout=1)  # for its last words
            return outcome
        finally:
            server.close()
            for writer in self._listening:
                writer.close()
            for path in self._litter:
                path.unlink(missing_ok=True)

    async def _listen(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._listening[writer] = asyncio.current_task()
        with suppress(ValueError, OSError):
            while isinstance(message := json.loads(await reader.readline()), dict):
                if message.get("key") != self._key:
                    break
                self._hear(message, writer)
        del self._listening[writer]
        writer.close()

    def _hear(self, message: Message, writer: asyncio.StreamWriter) -> None:
        kind, job = message["type"], message.get("job", 0)
        if kind == "hello":
            self._runner, self.is_hooked = writer, True
            if (litter := Path(message.get("litter", ""))).stem == self._stem:
                self._litter.append(litter)
        elif kind == "begin" and not self.begun.done():
            self.begun.set_result(message["browsers"])
        elif kind == "ready" and self._is_closing and writer is not self._runner:
            writer.close()  # a worker that waits for its turn cannot hear its runner
        elif kind == "ready":
            self._turns[job].put_nowait(ReadyProcess(self, job, message["pid"], writer))
        elif kind == "ended" and self._on_test:
            self._on_test(message)
        elif kind == "ended" and job in self._ended:
            self._ended.pop(job).set_result(message)

    def serves(self, job: int) -> bool:
        return not self.task.done() and self.begun.done() and str(job) in self.begun.result()

    async def turn(self, job: int) -> ReadyProcess | None:
        """None if the command ends first."""
        waiting = asyncio.create_task(self._turns[job].get())
        try:
            await first_of(waiting, self.task)
            return None if self.task.done() else waiting.result()
        finally:
            waiting.cancel()

    async def take(
        self, turn: ReadyProcess, seconds: float | None, give_up: GiveUp | None
    ) -> Outcome:
        """As with `run_command`, a test that had to be ended counts as hung."""
        ended = self._ended[turn.job] = asyncio.get_running_loop().create_future()
        started = time.monotonic()
        _tell(turn.writer, "run", browser=self.begun.result()[str(turn.job)])
        await first_of(ended, self.task, *([give_up()] if give_up else []), seconds=seconds)
        if hung := not ended.done() and not self.task.done():
            _tell(turn.writer, "stop")
            await first_of(ended, self.task, seconds=_STOP_SECONDS)
        if not ended.done() and not self.task.done():
            with suppress(psutil.Error):
                process = psutil.Process(turn.pid)
                if psutil.Process() in process.parents():
                    for each in (*process.children(recursive=True), process):
                        each.kill()
            await first_of(ended, self.task, seconds=_STOP_SECONDS)
        took = time.monotonic() - started
        if not ended.done():
            await self.close()
            lost = Outcome(None, b"", b"", 0) if self.task.cancelled() else self.task.result()
            return replace(lost, exit_code=None if hung else lost.exit_code or 1, seconds=took)
        code = None if hung else 0 if ended.result()["passed"] else 1
        return Outcome(code, ended.result()["output"].encode(errors="replace"), b"", took)

    async def finish_runs(self) -> None:
        if self._ended:
            await first_of(asyncio.wait([*self._ended.values()]), self.task)

    async def close(self) -> None:
        self._is_closing = True
        try:
            if self._runner and not self.task.done():
                _tell(self._runner, "stop")
                _tell(self._runner, "quit")
                for writer in [*self._listening]:
                    if writer is not self._runner:
                        writer.close()
                await asyncio.wait([self.task], timeout=_QUIT_SECONDS)
        finally:
            self.task.cancel()
            await asyncio.wait([self.task])


class Runner:
    """Runs the command whole, or keeps it running so that it repeats one test."""

    def __init__(self, argv: Sequence[str], routing: Routing) -> None:
        self.shares_browser = True
        self.hooks = True  # false once they have been seen to break the command
        self._argv = argv
        self._routing = routing
        self._launches: list[Launch] = []
        self._starting = asyncio.Lock()

    def _plan(self, job: int, test: TestId | None) -> Message:
        keys = {"job": job, "test": test, "repeats": _REPEATS, "shareBrowser": self.shares_browser}
        return self._routing.plan | keys

    async def run_whole(
        self, job: int, give_up: GiveUp | None, on_test: Callable[[Message], None]
    ) -> Outcome:
        env, launch = self._routing.env(job), Launch(on_test)
        if self.hooks:
            plan = self._plan(job, None)
            outcome = await launch.run(self._argv, env, plan, give_up)
            # A command that sets PYTHONPATH anew leaves pytest with a plugin that it cannot find.
            self.hooks = launch.is_hooked or f"'{PLUGIN}'".encode() not in outcome.stderr
            if self.hooks:
                return outcome
        return await run_command(self._argv, env=env, give_up=give_up)

    async def ready(self, job: int, test: TestId) -> ReadyProcess | Outcome | None:
        """An outcome if the runner ends without the test, and None if there is no runner."""
        while True:
            async with self._starting:
                launch = next((each for each in self._launches if each.serves(job)), None)
                if launch and launch.runs >= _REPEATS - len(launch.begun.result()):
                    await launch.finish_runs()
                    await launch.close()
                    launch = None
                is_new = launch is None
                launch = launch or await self._start(job, test)
                launch.runs += 1
            if turn := await launch.turn(job):
                return turn
            if is_new:
                break
        if not launch.is_hooked:
            return None
        outcome = launch.task.result()
        missing = f"\nThe command did not come to the test {name_of(test)}.\n"
        stderr = outcome.stderr + missing.encode(errors="replace")
        return replace(outcome, exit_code=outcome.exit_code or 1, stderr=stderr)

    async def _start(self, job: int, test: TestId) -> Launch:
        launch = Launch()
        work = launch.run(self._argv, self._routing.env(job), self._plan(job, test))
        launch.task = asyncio.create_task(work)
        self._launches = [*(each for each in self._launches if not each.task.done()), launch]
        await first_of(launch.begun, launch.task)
        return launch

    async def close(self) -> None:
        launches, self._launches = self._launches, []
        await asyncio.gather(*(launch.close() for launch in launches))
