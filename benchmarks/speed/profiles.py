"""Where sse-chaos spends its time in the work of a target."""

import pstats
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.speed.channels import PATIENCE
from benchmarks.speed.events import BenchError
from benchmarks.speed.peers import CHAOS, Peer, Rig


class Profile(NamedTuple):
    summary: str
    shares: list[tuple[str, float]]  # of the time, the largest first


def _shares(seconds: Counter[str]) -> list[tuple[str, float]]:
    return [(name, spent / seconds.total()) for name, spent in seconds.most_common()]


def of_load(
    rig: Rig, rules: dict[str, Any], load: Callable[[Peer], object], events: int
) -> Profile:
    """Each function's own time, in one more run of a load that sends so many events."""
    file = rig.folder / "calls"
    file.unlink(missing_ok=True)
    with rig.running(CHAOS, rules, calls_file=file) as peer:
        load(peer)
        until = time.monotonic() + PATIENCE
        while not file.exists():
            if time.monotonic() > until:
                raise BenchError("the profiled proxy wrote no profile")
            time.sleep(0.01)
    stats: Any = pstats.Stats(str(file))
    seconds: Counter[str] = Counter()
    for (path, _, function), (_, _, own, *_) in stats.stats.items():
        built_in = re.sub(r"<built-in method |<method | of .*|['>]", "", function)
        seconds[built_in if path == "~" else f"{Path(path).stem}.{function}"] += own
    return Profile(f"{stats.total_calls / events:,.1f} calls an event", _shares(seconds))


def of_start(rig: Rig) -> Profile:
    """The time to import each package."""
    command = [sys.executable, "-X", "importtime", "-m", "sse_chaos", "serve", "--help"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = re.findall(r"import time: +(\d+) \| +\d+ \| +(\w+)", output)
    seconds: Counter[str] = Counter()
    for microseconds, package in modules:
        standard = package in sys.stdlib_module_names
        seconds["the standard library" if standard else package] += int(microseconds)
    return Profile(f"{len(modules)} modules imported", _shares(seconds))
