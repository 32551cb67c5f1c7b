"""`python -m benchmarks.speed.profiled FILE ARG...` is `sse-chaos ARG...` under cProfile.

It profiles the event loop's thread from one SIGUSR1 to the next, and then writes FILE.
"""

import cProfile
import os
import signal
import sys

from sse_chaos.cli import main

_FILE = sys.argv.pop(1)
_profile = cProfile.Profile()


def _start(*_: object) -> None:
    signal.signal(signal.SIGUSR1, _stop)
    _profile.enable()


def _stop(*_: object) -> None:
    _profile.dump_stats(f"{_FILE}.part")
    os.replace(f"{_FILE}.part", _FILE)


signal.signal(signal.SIGUSR1, _start)
main()
