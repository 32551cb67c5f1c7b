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
_SEED: pytest.StashKey[int] = pytest.StashKey()
_COMPLAINT: pytest.StashKey[str | None] = pytest.StashKey()  # read after a body that passed
_IS_STRICT: pytest.StashKey[bool] = pytest.StashKey()
_STRICT = "fail a test if a fault that it asked sse-chaos for did not happen"
_OPT_OUT = "To let the test pass all the same, mark it @pytest.mark.chaos(strict=False)."


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("sse-chaos")
    for name, metavar, about in (
        ("upstream", "[PREFIX=]URL", "an upstream of the proxy that the chaos fixture starts"),
        ("intercept", "HOST[:PORT][=URL]", "a host that chaos.env sends through that proxy"),
    ):
        group.addoption(f"--chaos-{name}", action="append", metavar=metavar, help=about)
        parser.addini(f"chaos_{name}", f"{metavar}: {about}", type="linelist")
    group.addoption("--chaos-strict", action="store_true", help="override chaos_strict = false")
    parser.addini("chaos_strict", _STRICT, type="bool", default=True)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"chaos(strict=True): {_STRICT}")


@pytest.fixture(scope="session")
def chaos_upstream(pytestconfig: pytest.Config) -> str | Sequence[str]:
    """The upstreams of the proxy that `chaos` starts. Override it for a server on a free port."""
    return list(pytestconfig.getoption("chaos_upstream") or pytestconfig.getini("chaos_upstream"))


@pytest.fixture(scope="session")
def chaos_intercept(pytestconfig: pytest.Config) -> str | Sequence[str]:
    """The hosts that the same proxy intercepts, for `chaos.env`."""
    return list(pytestconfig.getoption("chaos_intercept") or pytestconfig.getini("chaos_intercept"))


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
    chaos_intercept: str | Sequence[str],
    _chaos_process: ProxyProcess,
) -> Iterator[Chaos]:
    """This test's own scope of an sse-chaos proxy: `inject` faults, and call the app at `url`."""
    from sse_chaos.client import ChaosError
    from sse_chaos.testing.chaos import Chaos

    name = re.sub(r"[^A-Za-z0-9_]+", "-", request.node.name)[:80].strip("-")
    flags = (*_flags("upstream", chaos_upstream), *_flags("intercept", chaos_intercept))
    seed = _seed_of(request.node)
    request.node.stash[_IS_STRICT] = _is_strict(request.node)
    try:
        url = None
        if not os.environ.get("SSE_CHAOS_URL"):
            url = _chaos_process.url_for(flags)
        chaos = Chaos(url, scope=f"{name}-{os.urandom(6).hex()}")
        chaos.open(seed)
    except ChaosError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None

    request.node.stash[_CHAOS] = chaos
    yield chaos
    del request.node.stash[_CHAOS]
    chaos.close()


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Runs after the test's body, and only if that passed."""
    if _CHAOS in item.stash:
        item.stash[_COMPLAINT] = complaint = item.stash[_CHAOS].complaint()
        if complaint and item.stash[_IS_STRICT]:
            pytest.fail(f"{complaint}\n{_OPT_OUT}", pytrace=False)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, None]:
    outcome = yield
    told = item.stash.get(_COMPLAINT, None)
    item.stash[_COMPLAINT] = None
    report = outcome.get_result()
    if _CHAOS not in item.stash:
        return
    chaos, strict = item.stash[_CHAOS], item.stash[_IS_STRICT]
    gave_up = call.excinfo is not None and call.excinfo.errisinstance(pytest.xfail.Exception)
    expected = hasattr(report, "wasxfail") and not gave_up
    if not (report.failed or expected or told):
        return
    complaint = chaos.complaint() if told is None else told
    shown = strict and bool(told)
    if complaint and strict and expected:
        # An xfail mark expects a failure under the test's faults, not one for want of them.
        del report.wasxfail
        if told is None and call.excinfo is not None:
            report.sections.append(("the expected failure", report.longreprtext))
        report.outcome, report.longrepr, shown = "failed", f"{complaint}\n{_OPT_OUT}", True
    if report.failed:
        if complaint and not shown:
            report.sections.append(("sse-chaos audit", complaint))
        report.sections.extend(chaos.sections(_command_for(item)))
    elif complaint:
        # On the report, which xdist carries over. A warning would fail a suite that has -Werror.
        report.chaos_advice = complaint


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = [r for r in terminalreporter.getreports("passed") if hasattr(r, "chaos_advice")]
    if reports:
        terminalreporter.section("sse-chaos: passed, but without all their faults", yellow=True)
        for report in reports:
            terminalreporter.line(f"{report.nodeid}\n{report.chaos_advice}")


def _flags(name: str, given: str | Sequence[str]) -> list[str]:
    return [f"--{name}={one}" for one in (given if isinstance(given, list | tuple) else [given])]


def _command_for(item: pytest.Item) -> list[str]:
    """Runs this test alone, with the flags that this run gave the fixture."""
    option = item.config.getoption
    file = os.path.relpath(item.path, item.config.invocation_params.dir)
    words = ["pytest", f"{file}::{item.nodeid.partition('::')[2]}"]
    for name in ("upstream", "intercept"):
        words += _flags(f"chaos-{name}", option(f"chaos_{name}") or [])
    return [*words, "--chaos-strict"] if option("chaos_strict") else words


def _seed_of(item: pytest.Item) -> int:
    """A rerun keeps its item, and so meets the same faults as the run that failed."""
    given = os.environ.get("SSE_CHAOS_SEED", "").strip()
    if given and not re.fullmatch(r"[-+]?[0-9]{1,100}", given):
        pytest.fail(f"SSE_CHAOS_SEED should be a whole number, not {given!r}", pytrace=False)
    return item.stash.setdefault(_SEED, int(given) if given else int.from_bytes(os.urandom(4)) >> 1)


def _is_strict(item: pytest.Item) -> bool:
    """The setting that is nearest to the test wins."""
    markers = [*item.iter_markers("chaos")]
    for marker in markers:
        wrong = [*map(repr, marker.args)] + [
            f"{key}={value!r}"
            for key, value in marker.kwargs.items()
            if key != "strict" or not isinstance(value, bool)
        ]
        if wrong:
            message = f"the chaos marker takes only strict=True or strict=False, not {wrong[0]}"
            pytest.fail(message, pytrace=False)
    project = item.config.getoption("chaos_strict") or item.config.getini("chaos_strict")
    return bool(next((marker.kwargs["strict"] for marker in markers if marker.kwargs), project))
