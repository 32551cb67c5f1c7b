"""The `chaos` fixture for pytest.

pytest loads this module in every run, so it imports the rest only when a test asks for `chaos`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Generator, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from sse_chaos.testing.chaos import Chaos
    from sse_chaos.testing.process import ProxyProcess

_CHAOS: pytest.StashKey[Chaos] = pytest.StashKey()
_OPT_OUT = "If that is intended, mark the test with @pytest.mark.chaos(allow_unmatched=True)."


def pytest_addoption(parser: pytest.Parser) -> None:
    upstream = "[PREFIX=]URL of an upstream for the proxy that the chaos fixture starts"
    parser.getgroup("sse-chaos").addoption(
        "--chaos-upstream", action="append", metavar="URL", help=upstream
    )
    parser.addini("chaos_upstream", upstream, type="linelist")
    parser.addini(
        "chaos_allow_unmatched",
        "let a test pass though none of its sse-chaos rules matched",
        type="bool",
        default=False,
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "chaos(allow_unmatched=True): let the test pass though none of its rules matched",
    )


@pytest.fixture(scope="session")
def chaos_upstream(pytestconfig: pytest.Config) -> str | Sequence[str]:
    """The upstreams of the proxy that `chaos` starts. Override it for a server on a free port."""
    return list(pytestconfig.getoption("chaos_upstream") or pytestconfig.getini("chaos_upstream"))


@pytest.fixture(scope="session")
def _chaos_process() -> Iterator[ProxyProcess]:
    from sse_chaos.testing.process import ProxyProcess

    process = ProxyProcess()
    yield process
    process.stop()


@pytest.fixture
def chaos(
    request: pytest.FixtureRequest,
    chaos_upstream: str | Sequence[str],
    _chaos_process: ProxyProcess,
) -> Iterator[Chaos]:
    """This test's own scope of an sse-chaos proxy: `inject` faults, and call the app at `url`."""
    from sse_chaos.client import ChaosError
    from sse_chaos.testing.chaos import Chaos

    name = re.sub(r"[^A-Za-z0-9_]+", "-", request.node.name)[:80].strip("-")
    upstreams = chaos_upstream if isinstance(chaos_upstream, list | tuple) else [chaos_upstream]
    try:
        url = None
        if not os.environ.get("SSE_CHAOS_URL"):
            url = _chaos_process.url_for(tuple(map(str, upstreams)))
        chaos = Chaos(url, scope=f"{name}-{os.urandom(6).hex()}")
        chaos.open()
    except ChaosError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None

    request.node.stash[_CHAOS] = chaos
    yield chaos
    del request.node.stash[_CHAOS]
    chaos.close()


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Runs after the test's body, and only if that passed."""
    if _CHAOS in item.stash and not _allows_unmatched(item):
        complaint = item.stash[_CHAOS].unmatched()
        if complaint:
            pytest.fail(f"{complaint}\n{_OPT_OUT}", pytrace=False)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    outcome = yield
    if _CHAOS in item.stash and (report := outcome.get_result()).failed:
        report.sections.extend(item.stash[_CHAOS].sections())


def _allows_unmatched(item: pytest.Item) -> bool:
    marker = item.get_closest_marker("chaos")
    if marker is not None and "allow_unmatched" in marker.kwargs:
        return bool(marker.kwargs["allow_unmatched"])
    return bool(item.config.getini("chaos_allow_unmatched"))
