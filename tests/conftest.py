import os
import subprocess
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from sse_chaos.profiles import parse_profile
from sse_chaos.server import Proxy, Settings, Upstream
from tests.support.driver import Driver
from tests.support.upstream import ScriptedUpstream

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

# These need other people's programs, or start many processes.
SLOW = (
    "benchmarks/",
    "client/test_pytest_plugin.py",
    "end_to_end/",
    "scenarios/test_mcp.py",
    "sdks/",
    "search/commands/",
    "search/judges/test_every_case_can_fail.py",
    "survival/",
)


def pytest_itemcollected(item):
    if item.path.relative_to(Path(__file__).parent).as_posix().startswith(SLOW):
        item.add_marker(pytest.mark.slow)


@pytest.fixture
async def upstream():
    scripted = await ScriptedUpstream().start()
    yield scripted
    await scripted.stop()


@pytest.fixture
async def start_proxy():
    """`await start_proxy(*upstream_urls, profile={...}, **settings)`, in this process."""
    async with AsyncExitStack() as stack:

        async def start(*upstreams, profile=None, **keys):
            keys["profile"] = parse_profile(profile or {}, keys.get("fixtures"))
            given = Settings(port=0, upstreams=tuple(map(Upstream.parse, upstreams)), **keys)
            running = await stack.enter_async_context(Proxy(given))
            return Driver(running.url, running.control_url, running)

        yield start


@pytest.fixture
async def proxy(upstream, start_proxy):
    """In front of `upstream`."""
    return await start_proxy(upstream.url)


@pytest.fixture
def serve(tmp_path):
    """`serve(*flags)` starts `sse-chaos serve` as a process; its stderr goes to `.stderr_path`."""
    processes = []

    def start(*flags, command="serve", env=None, **keys):
        path = tmp_path / f"stderr-{len(processes)}.txt"
        with path.open("wb") as stderr:
            process = subprocess.Popen(
                [sys.executable, "-m", "sse_chaos", command, "--port", "0", *map(str, flags)],
                **{"stdout": subprocess.PIPE, "stderr": stderr, **keys},
                env=os.environ | (env or {}),
            )
        processes.append(process)
        line = process.stdout.readline().decode()
        assert line.startswith("http://"), path.read_text()
        driver = Driver(line.split()[0], inside=process)
        driver.ready_line, driver.stderr_path = line, path
        return driver

    yield start
    for process in processes:
        process.kill()
        process.communicate()
