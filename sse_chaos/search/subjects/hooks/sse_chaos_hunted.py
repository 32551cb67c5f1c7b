"""The plugin that `hunt` puts into pytest, through PYTEST_PLUGINS. See ../runner.py.

It runs in the suite's own Python, which need not have sse-chaos, so it imports none of it.
"""

from __future__ import annotations

import asyncio
import functools
import importlib
import importlib.util
import json
import os
import queue
import socket
import threading
import time
import urllib.request
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any

import pytest

_MOST_OUTPUT = 1 << 16
_JUDGED = "() => globalThis[Symbol.for('sse-chaos')]?.settled"

# A pytest that a test starts is not hunted.
_PLAN = json.loads(os.environ.pop("SSE_CHAOS_RUNNER", "null"))
os.environ["PYTEST_PLUGINS"] = ",".join(
    name for name in os.environ.get("PYTEST_PLUGINS", "").split(",") if name != __name__
)


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, None, None]:
    """One test at a time, so that each request is known to be that test's."""
    if _PLAN:
        for option in ("numprocesses", "reruns", "maxfail"):
            if getattr(config.option, option, None):
                setattr(config.option, option, 0)
        config.pluginmanager.register(_Hunted(_PLAN))
    yield


class _Hunted:
    def __init__(self, plan: dict[str, Any]) -> None:
        self._plan, self._job = plan, plan["jobs"][plan["job"]]
        self._socket = socket.create_connection(("127.0.0.1", plan["port"]))
        self._orders: queue.Queue[str] = queue.Queue()
        self._reports: list[pytest.TestReport] = []
        self._browsers = _Browsers(self._job, holds=bool(plan["test"]))
        self._send(type="hello")
        threading.Thread(target=self._listen, daemon=True).start()

    def _send(self, **message: Any) -> None:
        message |= {"key": self._plan["key"], "job": self._plan["job"]}
        with suppress(OSError):
            self._socket.sendall(json.dumps(message).encode() + b"\n")

    def _listen(self) -> None:
        with suppress(OSError), self._socket.makefile() as lines:
            for line in lines:
                if (order := json.loads(line)["type"]) == "stop":
                    self._browsers.close_pages()
                else:
                    self._orders.put(order)
        self._orders.put("quit")

    def pytest_unconfigure(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if not self._plan["test"]:
            return None
        for item in (item for item in session.items if [item.nodeid] == self._plan["test"]):
            self._send(type="begin", browsers={self._plan["job"]: None})
            while True:
                self._send(type="ready", pid=os.getpid())
                if self._orders.get() != "run":
                    return True
                # With its parent as the next item, only the test's own fixtures are torn down.
                item.ihook.pytest_runtest_protocol(item=item, nextitem=item.parent)
        return True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, None, None]:
        started, self._reports = time.time(), []
        yield
        reports = self._reports
        failed = [report for report in reports if report.failed]
        counts = not any(report.skipped or hasattr(report, "wasxfail") for report in reports)
        self._send(
            type="ended",
            test=[item.nodeid],
            passed=not failed if counts else None,
            started=started,
            seconds=sum(report.duration for report in reports if report.when == "call"),
            output="\n".join(report.longreprtext for report in failed)[-_MOST_OUTPUT:],
        )

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        """A test's calls to the app go to the proxy. A fixture's do not: it may be waiting for
        the app's port to open."""
        apps = {tuple(address) for address in self._plan["addresses"]}
        connect, proxy = socket.socket.connect, self._job["port"]

        def redirected(sock: socket.socket, address: Any) -> None:
            if isinstance(address, tuple) and address[:2] in apps:
                # Over IPv6 this is refused, and a client then tries the name's other address.
                address = ("::1" if sock.family == socket.AF_INET6 else "127.0.0.1", proxy)
            connect(sock, address)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(socket.socket, "connect", redirected)
            yield


class _Browsers:
    """Sends Playwright's Chromium to the proxy, and lets the hunt say when its pages close."""

    def __init__(self, job: dict[str, Any], *, holds: bool) -> None:
        self._job = job
        self._running: list[tuple[Any, asyncio.AbstractEventLoop]] = []
        if importlib.util.find_spec("playwright"):
            api = importlib.import_module("playwright.sync_api")
            _wrap(api.BrowserType, "launch", self._launch)
            for closable in (api.Browser, api.BrowserContext, api.Page) if holds else ():
                _wrap(closable, "close", self._close)
            for maker in ("new_context", "new_page") if holds else ():
                _wrap(api.Browser, maker, self._observed)
            api = importlib.import_module("playwright.async_api")
            _wrap(api.BrowserType, "launch", self._launch_later)

    def _routed(self, browser_type: Any, options: dict[str, Any]) -> dict[str, Any]:
        added = self._job["switches"] if browser_type.name == "chromium" else []
        proxy = options.get("proxy") or self._job["proxy"]
        return options | {"args": [*added, *(options.get("args") or ())], "proxy": proxy}

    def _launch_later(self, launch: Any, browser_type: Any, **options: Any) -> Any:
        return launch(browser_type, **self._routed(browser_type, options))

    def _launch(self, launch: Any, browser_type: Any, **options: Any) -> Any:
        browser = self._launch_later(launch, browser_type, **options)
        self._running = [each for each in self._running if each[0].is_connected()]
        self._running.append((browser, asyncio.get_running_loop()))
        return browser

    def _observed(self, make: Any, browser: Any, **options: Any) -> Any:
        """For the pages whose HTML does not pass the proxy."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self._job["env"]["SSE_CHAOS_OBSERVER"]) as script:
            (made := make(browser, **options)).add_init_script(script.read().decode())
        return made

    def _close(self, close: Any, closable: Any, **options: Any) -> Any:
        for page in _pages_of(closable):
            with suppress(Exception):  # it has closed or crashed
                page.evaluate(_JUDGED)
        return close(closable, **options)

    def close_pages(self) -> None:
        """Called in another thread. Like any of Playwright's callbacks, it needs a greenlet."""
        for browser, loop in self._running:
            closing = functools.partial(_close_pages, browser)
            start = importlib.import_module("greenlet").greenlet
            with suppress(RuntimeError):  # that Playwright has stopped
                loop.call_soon_threadsafe(lambda run=closing, start=start: start(run).switch())  # type: ignore[misc]


def _close_pages(browser: Any) -> None:
    for page in _pages_of(browser):
        with suppress(Exception):
            getattr(type(page).close, "__wrapped__", type(page).close)(page)


def _pages_of(closable: Any) -> list[Any]:
    contexts = getattr(closable, "contexts", [closable])
    return [page for context in contexts for page in getattr(context, "pages", [context])]


def _wrap(owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*args: Any, **options: Any) -> Any:
        return wrapper(original, *args, **options)

    setattr(owner, name, wrapped)
