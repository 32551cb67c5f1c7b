"""Where and with what the figures were taken."""

import os
import platform
import re
import subprocess
from collections.abc import Sequence
from datetime import date
from importlib.metadata import version
from pathlib import Path

from benchmarks.speed import mitmproxy_install
from benchmarks.speed.peers import MITMPROXY, NGINX, NGINX_PROGRAM


def describe(peers: Sequence[str], load_before: float) -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / (1 << 30)
    programs = [f"Python {platform.python_version()}"]
    programs += [f"{name} {version(name)}" for name in ("aiohttp", "uvloop")]
    if NGINX in peers and NGINX_PROGRAM:
        programs.append(f"nginx {_output(NGINX_PROGRAM, '-v').partition('/')[2]}")
    if MITMPROXY in peers:
        python = _output(str(mitmproxy_install.MITMDUMP.with_name("python")), "-V")
        programs.append(f"mitmproxy {mitmproxy_install.VERSION} on {python}")
    return (
        f"Measured on {date.today()}: {len(os.sched_getaffinity(0))} cores of"
        f" {found[1] if found else platform.machine()}, {memory:.0f} GiB,"
        f" Linux {platform.release().partition('-')[0]}; {', '.join(programs)}."
        f" The load average was {load_before:.2f} at the start and {os.getloadavg()[0]:.2f} at the"
        " end."
    )


def _output(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return (done.stdout + done.stderr).strip()
