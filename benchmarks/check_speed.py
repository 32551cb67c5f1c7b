"""Times `sse-chaos check` on a client that takes 0.3 s of CPU to start.

Run from the project's root: `python benchmarks/check_speed.py`. Exits 1 if the target is missed.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CLIENT = Path(__file__).parent.parent / "tests" / "search" / "check" / "sample_client.py"
START_SECONDS = 0.3
TARGET_SECONDS = 20
CORES = 2
RUNS = 3

# Busy, not asleep: clients that start side by side must compete for the cores.
SLOW_START = f"""
import time
while time.process_time() < {START_SECONDS}:
    pass
exec(open({str(CLIENT)!r}).read())
"""
# What is checked, check's flags, the client's switches, and check's exit code.
WORK: list[tuple[str, list[str], list[str], int]] = [
    ("a correct client, sse", [], [], 0),
    ("a correct client, openai-chat", ["--dialect", "openai-chat"], ["openai"], 0),
    ("one bug, found and shrunk", [], ["decode-each-read"], 1),
]


def timed(flags: list[str], switches: list[str], exit_code: int) -> tuple[float, str]:
    client = [sys.executable, "-S", "-c", SLOW_START, "{url}", *switches]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "sse_chaos", "check", "--out", folder, *flags]
        started = time.monotonic()
        done = subprocess.run([*command, "--", *client], capture_output=True, text=True)
        seconds = time.monotonic() - started
    if done.returncode != exit_code:
        sys.exit(f"check exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return seconds, done.stdout.splitlines()[-1]


def main() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    print(f"Load before: {os.getloadavg()[0]:.1f}. Target: under {TARGET_SECONDS} s.")
    medians = []
    for name, flags, switches, exit_code in WORK:
        runs = [timed(flags, switches, exit_code) for _ in range(RUNS)]
        medians.append(statistics.median(seconds for seconds, _ in runs))
        each = ", ".join(f"{seconds:.1f}" for seconds, _ in runs)
        print(f"{name:<32}{medians[-1]:5.1f} s  ({each})  {runs[-1][1]}", flush=True)
    sys.exit(max(medians) >= TARGET_SECONDS)


if __name__ == "__main__":
    main()
