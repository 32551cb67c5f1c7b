"""A proxy in a process whose memory is capped, and the means to load and watch it.

These tests run at two sizes: small in CI, and at full size under benchmarks/soak.py.
"""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from tests.support.driver import Driver, until
from tests.support.upstream import chunk, head

KIB, MIB = 1 << 10, 1 << 20
SOAK = "SURVIVAL_SOAK" in os.environ
EVENT = b"event: token\ndata: %b\n\n" % (b"x" * 149)  # 170 bytes
TINY_EVENT = b"data: 1\n\n"


def sized(in_ci, in_soak):
    return in_soak if SOAK else in_ci


def lowering(**limits):
    """Code for a `CappedProxy` to run first, which lowers limits that have no flag."""
    return (
        "import functools, sse_chaos.cli.options as options\n"
        "from sse_chaos.core.profile import ProfileLimits\n"
        f"options.Limits = functools.partial(options.Limits, **{limits!r})"
    )


class CappedProxy(Driver):
    def __init__(self, folder, flags, cap_mib, code="", may_warn="lines were skipped", **keys):
        self._may_warn = may_warn
        self._report, self.stderr_path = folder / "census.json", folder / "stderr.txt"
        probe = [sys.executable, Path(__file__).with_name("probe.py"), cap_mib * MIB, self._report]
        with self.stderr_path.open("wb") as stderr:
            self.process = subprocess.Popen(
                [*map(str, [*probe, code, "serve", "--port=0", *flags])],
                **{"stdout": subprocess.PIPE, "stderr": stderr, **keys},
            )
        line = self.process.stdout.readline().decode()
        assert line.startswith("http://"), self.stderr_path.read_text()
        super().__init__(line.split()[0])
        self.idle_mib = self.memory_mib()

    def memory_mib(self, which="VmRSS"):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(which + ":")[2].split()[0]) / KIB

    @property
    def growth_mib(self):
        """How far its resident memory has ever been above what it started with."""
        return round(self.memory_mib("VmHWM") - self.idle_mib, 1)

    @property
    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    async def census(self):
        self._report.unlink(missing_ok=True)
        self.process.send_signal(signal.SIGUSR1)
        await until(self._report.exists)
        return json.loads(self._report.read_text())

    async def returns_to(self, census):
        """Waits until it has no more alive than it had."""
        now = None

        async def is_back():
            nonlocal now
            now = await self.census()
            return now == census or await asyncio.sleep(0.2)

        with suppress(TimeoutError):
            await until(is_back)
        assert now == census, f"{now}, where there were {census}"

    def complaints(self):
        """What it wrote on stderr, other than log entries and the warning that it may give."""
        with self.stderr_path.open(errors="replace") as lines:
            return [
                line
                for line in lines
                if not line.startswith('{"scope"') and self._may_warn not in line
            ]

    def stop(self):
        self.process.kill()
        self.process.communicate()


class Flood:
    """An upstream's reply that repeats some bytes for as fast and as long as they are taken."""

    def __init__(self, unit=EVENT, opening=None):
        self.sent = self.open = 0
        self._block = chunk(unit * max(64 * KIB // len(unit), 1))
        self._opening = opening or head()

    async def __call__(self, visit):
        self.open += 1
        try:
            visit.write(self._opening)
            while True:
                visit.write(self._block)
                await visit.writer.drain()
                self.sent += len(self._block)
                await asyncio.sleep(0)
        finally:
            self.open -= 1

    async def is_held_back(self, proxy):
        """Waits until many calls to the proxy go by with nothing more taken."""
        async with asyncio.timeout(100):
            quiet = 0
            while quiet < 30:
                before = self.sent
                await proxy.ok("GET", "/health")
                await asyncio.sleep(0.005)
                quiet = quiet + 1 if self.sent == before > 0 else 0


async def discard(response, most):
    """Reads and forgets at least so many bytes of a response."""
    loop, buffer = asyncio.get_running_loop(), bytearray(MIB)
    while most > 0:
        size = await loop.sock_recv_into(response.sock, buffer)
        assert size, "the response ended"
        most -= size
        await asyncio.sleep(0)


async def bystander_ms(proxy, rounds):
    """Has another scope get a stream with a fault in it, again and again; the times that it took.

    Each round is three calls: a PUT, the stream, and a read of the log.
    """
    fixture = {"urlPattern": "/bystander", "events": [{"data": n} for n in range(3)]}
    times = []
    for count in range(1, rounds + 1):
        start = time.monotonic()
        await proxy.put({"fault": "drop", "onNth": 2}, fixtures=[fixture], scope="bystander")
        response = await proxy.fetch("/__chaos/s/bystander/bystander")
        assert response.body == b"data: 0\n\ndata: 2\n\n"
        assert len(await proxy.log(scope="bystander", after=count - 1)) == 1
        times.append((time.monotonic() - start) * 1000)
    await proxy.ok("POST", "/reset", scope="bystander")
    return sorted(times)
