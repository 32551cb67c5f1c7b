"""A proxy in a process of its own, so that a test that blocks cannot hold up its streams.

Run as a program, this is `sse-chaos`, except that it stops when its standard input closes. So a
test run that is killed leaves no proxy behind.
"""

import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading

from sse_chaos.client import ChaosError

START_S = 60
STOP_S = 10


class ProxyProcess:
    """At most one running proxy, kept for as long as tests want the same flags."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._flags: tuple[str, ...] = ()
        self._url = ""

    def url_for(self, flags: tuple[str, ...]) -> str:
        running = self._process is not None and self._process.poll() is None
        if not running or flags != self._flags:
            self.stop()
            self._url = self._start(flags)
            self._flags = flags
        return self._url

    def stop(self) -> None:
        if self._process is None:
            return
        process, self._process = self._process, None
        process.terminate()
        try:
            process.communicate(timeout=STOP_S)
        except subprocess.TimeoutExpired:
            process.kill()
            process.communicate()

    def _start(self, flags: tuple[str, ...]) -> str:
        command = [sys.executable, "-m", __name__, "serve", "--host=127.0.0.1", "--port=0"]
        command += flags
        # Other SSE_CHAOS_* variables set it up as usual. A fixed port would clash under xdist.
        env = {key: value for key, value in os.environ.items() if key != "SSE_CHAOS_CONTROL_PORT"}
        with tempfile.TemporaryFile() as stderr:  # a pipe that nobody reads would fill and block
            self._process = process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr, env=env
            )
            assert process.stdout is not None
            deadline = threading.Timer(START_S, process.kill)
            deadline.start()
            try:
                ready = process.stdout.readline().split()
            finally:
                deadline.cancel()
            if ready:
                return ready[0].decode()
            self.stop()
            stderr.seek(0)
            cause = stderr.read().decode(errors="replace").strip()
        raise ChaosError(f"sse-chaos did not start: {cause or 'it printed nothing'}")


def _stop_when_closed(pipe: int) -> None:
    os.read(pipe, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _take_stdin() -> int:
    """Moves standard input to another descriptor, and leaves the null device in its place.

    On Windows, a native module may query standard input as it loads, and that waits for as long
    as a thread is reading from it.
    """
    pipe = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return pipe


if __name__ == "__main__":
    threading.Thread(target=_stop_when_closed, args=[_take_stdin()], daemon=True).start()
    runpy.run_module("sse_chaos", run_name="__main__")
