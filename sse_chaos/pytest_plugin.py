"""The `chaos` fixture for pytest.

pytest loads this module in every run, so it imports the rest only when a test asks for `chaos`.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Generator, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

import pytest

if TYPE_CHECKING:
    from sse_chaos.testing.chaos import Chaos
    from sse_chaos.testing.process import ProxyProcess

_CHAOS: pytest.StashKey[Chaos] = pytest.StashKey()
_SEED: pytest.StashKey[int] = pytest.StashKey()
_ADVICE: pytest.StashKey[str] = pytest.StashKey()
_STRICT_OPT_OUT = "If a rule need not take effect, give it `optional: true`."
_OPT_OUT = "If that is intended, mark the test with @pytest.mark.chaos(allow_unmatched=True)."


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("sse-chaos")
    for name, metavar, about in (
        ("upstream", "[PREFIX=]URL", "an upstream of the proxy that the chaos fixture starts"),
        ("intercept", "HOST[:PORT][=URL]", "a host that chaos.env sends through that proxy"),
    ):
        group.addoption(f"--chaos-{name}", action="append", metavar=metavar, help=about)
        parser.addini(f"chaos_{name}", f"{metavar}: {about}", type="linelist")
    strict = "fail a test if a fault that it asked sse-chaos for did not happen"
    group.addoption("--chaos-strict", action="store_true", help=strict)
    parser.addini("chaos_strict", strict, type="bool", default=False)
    parser.addini(
        "chaos_allow_unmatched",
        "let a test pass though none of its sse-chaos rules matched",
        type="bool",
        default=False,
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "chaos(strict=True, allow_unmatched=True): fail the test if a fault that it asked for did"
        " not happen; or let it pass though none of its rules matched",
    )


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
    try:
        url = None
        if not os.environ.get("SSE_CHAOS_URL"):
            url = _chaos_process.url_for(flags)
        chaos = Chaos(url, scope=f"{name}-{os.urandom(6).hex()}")
        chaos.default_seed = seed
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
    if _CHAOS in item.stash and (complaint := _judge(item)):
        pytest.fail(complaint, pytrace=False)


def _judge(item: pytest.Item) -> str | None:
    """Returns why the test must fail. Lesser problems are kept for the run's summary."""
    from sse_chaos.client import ChaosError
    from sse_chaos.testing.chaos import NOTHING_MATCHED

    chaos, policy = item.stash[_CHAOS], _policy_of(item)
    try:
        problems = chaos.audit()["problems"]
    except ChaosError as error:
        if policy == "strict" or (policy == "default" and chaos.has_rules):
            return f"It is not known whether this test's faults happened: {error}"
        return None
    unmatched = any(problem["code"] == NOTHING_MATCHED for problem in problems)
    if problems and policy == "strict":
        return f"{chaos.explain(problems)}\n{_STRICT_OPT_OUT}"
    if unmatched and policy == "default":
        return f"{chaos.explain(problems)}\n{_OPT_OUT}"
    if problems and not unmatched:
        item.stash[_ADVICE] = chaos.explain(problems)
    return None


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, None]:
    outcome = yield
    if _CHAOS not in item.stash:
        return
    report = outcome.get_result()
    gave_up = call.excinfo is not None and call.excinfo.errisinstance(pytest.xfail.Exception)
    excused = call.when == "call" and hasattr(report, "wasxfail") and not gave_up
    if excused and _policy_of(item) == "strict" and (complaint := _judge(item)):
        # An xfail mark expects a failure under the test's faults, not one for want of them.
        del report.wasxfail
        report.outcome, report.longrepr = "failed", complaint
    if report.failed:
        report.sections.extend(item.stash[_CHAOS].sections(_command_for(item)))
    elif _ADVICE in item.stash:
        # On the report, which xdist carries over. A warning would fail a suite that has -Werror.
        report.chaos_advice = item.stash[_ADVICE]
        del item.stash[_ADVICE]


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = [r for r in terminalreporter.getreports("passed") if hasattr(r, "chaos_advice")]
    if reports:
        terminalreporter.section("sse-chaos: passed, but without all their faults", yellow=True)
        for report in reports:
            terminalreporter.line(f"{report.nodeid}\n{report.chaos_advice}")
        terminalreporter.line("To fail such tests, set chaos_strict = true in pytest's settings.")


def _flags(name: str, given: str | Sequence[str]) -> list[str]:
    return [f"--{name}={one}" for one in (given if isinstance(given, list | tuple) else [given])]


def _command_for(item: pytest.Item) -> str:
    """Runs this test alone, with the flags that this run gave the fixture."""
    option = item.config.getoption
    file = os.path.relpath(item.path, item.config.invocation_params.dir)
    words = ["pytest", f"{file}::{item.nodeid.partition('::')[2]}"]
    for name in ("upstream", "intercept"):
        words += _flags(f"chaos-{name}", option(f"chaos_{name}") or [])
    return shlex.join([*words, "--chaos-strict"] if option("chaos_strict") else words)


def _seed_of(item: pytest.Item) -> int:
    """A rerun keeps its item, and so meets the same faults as the run that failed."""
    given = os.environ.get("SSE_CHAOS_SEED", "").strip()
    if given and not re.fullmatch(r"[-+]?[0-9]{1,100}", given):
        pytest.fail(f"SSE_CHAOS_SEED should be a whole number, not {given!r}", pytrace=False)
    return item.stash.setdefault(_SEED, int(given) if given else int.from_bytes(os.urandom(4)) >> 1)


def _policy_of(item: pytest.Item) -> Literal["strict", "default", "allow_unmatched"]:
    """The setting that is nearest to the test wins, and at one level `strict` does."""
    config = item.config
    project = {
        "strict": config.getoption("chaos_strict") or config.getini("chaos_strict"),
        "allow_unmatched": config.getini("chaos_allow_unmatched"),
    }
    decided: set[str] = set()
    for level in [*(marker.kwargs for marker in item.iter_markers("chaos")), project]:
        if level.get("strict") and "strict" not in decided:
            return "strict"
        if level.get("allow_unmatched") and "allow_unmatched" not in decided:
            return "allow_unmatched"
        decided |= level.keys()
    return "default"
