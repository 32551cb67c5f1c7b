"""`python probe.py CAP REPORT CODE ARGS...` is `sse-chaos ARGS...` in CAP bytes of memory.

It runs the Python CODE first. On SIGUSR1 it writes what it has alive to the file REPORT.
"""

import asyncio
import gc
import json
import os
import resource
import runpy
import signal
import sys
from collections import Counter

from sse_chaos.core.budget import Share, Use


def census():
    gc.collect()
    alive = gc.get_objects()
    names = Counter(type(thing).__name__ for thing in alive)
    return {
        "tasks": len(asyncio.all_tasks()),
        "timers": sum(type(t).__name__ == "TimerHandle" and not t.cancelled() for t in alive),
        "descriptors": len(os.listdir("/proc/self/fd")),
        "streams": names["Stream"],
        "readAhead": sum(s.size for s in alive if type(s) is Share and s.use is Use.READ_AHEAD),
    }


def main():
    cap, report, code = int(sys.argv.pop(1)), sys.argv.pop(1), sys.argv.pop(1)

    def write_report():
        with open(report + ".part", "w") as file:
            json.dump(census(), file)
        os.rename(report + ".part", report)

    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    signal.signal(
        signal.SIGUSR1, lambda *_: asyncio.get_running_loop().call_soon_threadsafe(write_report)
    )
    exec(code, {})
    runpy.run_module("sse_chaos", run_name="__main__")


if __name__ == "__main__":
    main()
