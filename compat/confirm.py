"""Sees a server's findings again without sse-chaos: socat is the provider, and curl the client."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from compat.install import HERE, program
from compat.servers import Launch

_REQUEST = '{"model":"sse-chaos","messages":[{"role":"user","content":"Hello"}],"stream":true}'
_START_SECONDS, _OPEN_SECONDS, _FLOOD_SECONDS = 300, 10, 120
_TIMED_OUT = 28  # curl's exit status


@contextmanager
def _running(argv: Sequence[str], **keys: Any) -> Iterator[None]:
    keys = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | keys
    with subprocess.Popen(argv, start_new_session=True, **keys) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def _provider(server: Launch, case: str) -> Iterator[Path]:
    """Gives the folder of its notes."""
    listen = f"TCP-LISTEN:{server.provider_port},bind=127.0.0.1,fork,reuseaddr"
    listen += ",linger=0,shut-close" * (case == "reset")
    with TemporaryDirectory() as notes:
        argv = [program("socat"), listen, f"EXEC:sh provider.sh {case} {notes}"]
        with _running(argv, cwd=HERE / "relays"):
            time.sleep(1)
            yield Path(notes)


def _curl(server: Launch, seconds: int, *flags: str) -> list[str]:
    asks = ["--noproxy", "*", "-H", server.header, "--json", _REQUEST]
    return [program("curl"), "-sN", "--max-time", str(seconds), *asks, *flags, server.url]


def _call(server: Launch, seconds: int = 60, *flags: str) -> tuple[int, str]:
    done = subprocess.run(_curl(server, seconds, *flags), capture_output=True, text=True)
    return done.returncode, done.stdout


def _whole_answer(server: Launch) -> str:
    with _provider(server, "whole"):
        deadline = time.monotonic() + _START_SECONDS
        while "omega" not in (answer := _call(server)[1]):
            if time.monotonic() > deadline:
                raise RuntimeError(f"curl got no whole answer, but {answer!r}")
            time.sleep(1)
    return answer


def _shows(server: Launch, code: str, case: str, whole: str, notes: Path) -> tuple[bool, str]:
    """Whether it does what the code says, and what curl saw."""
    if code == "buffers":
        status, answer = _call(server, 6, *["--compressed"] * (case == "gzip"))
        return status == _TIMED_OUT and "bravo" not in answer, answer
    if code == "keeps_upstream":
        status, answer = _call(server, 4)
        time.sleep(_OPEN_SECONDS)
        return status == _TIMED_OUT and not (notes / "closed").exists(), answer
    if code == "unbounded_reading":
        with _running(_curl(server, _FLOOD_SECONDS), stdout=subprocess.PIPE):  # which nobody reads
            deadline = time.monotonic() + _FLOOD_SECONDS - 1
            while not (notes / "flooded").exists() and time.monotonic() < deadline:
                time.sleep(0.5)
            return (notes / "flooded").exists(), ""
    if code == "hides_status":
        _, answer = _call(server, 60, "-i")
        return not re.match(r"HTTP/\S+ 429.*\nretry-after:", answer, re.DOTALL | re.I), answer
    if code in ("invents_success", "hides_break"):
        status, answer = _call(server)
        told = re.search(r"^(data|event):.*error", answer, re.MULTILINE | re.IGNORECASE)
        quiet = status == 0 and "charlie" in answer and not told
        as_whole = answer.split()[-1:] == whole.split()[-1:]
        return quiet and as_whole == (code == "invents_success"), answer
    raise RuntimeError(f"there is no way yet to confirm {code} in the case {case}")


def confirm(server: Launch, findings: list[dict[str, Any]]) -> Iterator[str]:
    """Gives what curl saw for each finding's first case, and raises at one that does not show."""
    address = {"SSE_CHAOS_URL": f"http://127.0.0.1:{server.provider_port}"}
    with _running(server.argv, env=os.environ | address):
        whole = _whole_answer(server)
        for code, case in ((finding["code"], finding["cases"][0]) for finding in findings):
            with _provider(server, case) as notes:
                shown, answer = _shows(server, code, case, whole, notes)
                if not (shown and (notes / "asked").exists()):
                    raise RuntimeError(f"{code} in the case {case} did not show: {answer!r}")
            yield f"Confirmed {code} in the case {case}. curl got {answer[-400:]!r}"
