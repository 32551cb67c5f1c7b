"""Times `sse-chaos check --server`, and counts its false findings on the sound example relays.

Run from the project's root: `python -m benchmarks.check_server [RUNS]`. For false findings, give 20
and keep the machine busy. Exits 1 at a false finding, or if a median misses the target.
"""

import os
import socket
import statistics
import sys
import tempfile
import time
from pathlib import Path

from compat.checked import Checked, checked

TARGET_SECONDS = 60
SMALL = "tests/search/commands/relays/small_server.py"
FAULTS = ["gzip", "deaf", "any-end-is-done", "always-500"]
# The program, its words after the port, and whether it is sound.
WORK = {
    "sound, in Python": ([sys.executable, "examples/relay/relay.py"], [], True),
    "sound, in Node": (["node", "examples/relay/relay.mjs"], [], True),
    "with four faults": ([sys.executable, SMALL], FAULTS, False),
}


def timed(program: list[str], words: list[str]) -> tuple[float, Checked]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = ["--dialect", "openai-chat", "--server", f"http://127.0.0.1:{port}/chat"]
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        result = checked([*program, str(port), *words], Path(folder), *flags)
        return time.monotonic() - started, result


def main(runs: int = 3) -> bool:
    met = True
    for name, (program, words, is_sound) in WORK.items():
        times, results = zip(
            *(timed(program, words) for _ in range(runs if is_sound else 3)), strict=True
        )
        spotless = sum(not result.failed for result in results)
        median = statistics.median(times)
        print(
            f"{name:<18}median {median:.0f} s, longest {max(times):.0f} s; every case passed in"
            f" {spotless} of {len(times)} runs; load {os.getloadavg()[1]:.1f}",
            flush=True,
        )
        for result in results:
            if is_sound and result.failed:
                print(result.report)
        met &= median < TARGET_SECONDS and spotless == len(times) * is_sound
    return met


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:])))
