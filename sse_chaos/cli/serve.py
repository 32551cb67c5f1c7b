"""`sse-chaos serve`, and running any command that has a proxy in it."""

import asyncio
import gc
import os
import signal
import sys
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

import click

from sse_chaos.cli.console import Console
from sse_chaos.cli.options import serve_options
from sse_chaos.server import Proxy, Settings
from sse_chaos.server.scopes.registry import DEFAULT
from sse_chaos.server.scopes.tags import ROOT
from sse_chaos.server.transport.event_loop import new_event_loop

T = TypeVar("T")

# Younger collections. A full one stops every stream, and at Python's 10 a filling log sets it off.
_FULL_COLLECTION_AFTER = 50

_LAST_SECONDS = 1.5


@click.command()
@serve_options
def serve(settings: Settings) -> None:
    """Runs the proxy.

    Each flag has a variable too: SSE_CHAOS_UPSTREAM, SSE_CHAOS_LOG_FILE and so on.
    """
    run(serve_until_stopped(settings))


def run(main: Coroutine[Any, Any, T]) -> T:
    _allow_many_sockets()
    gc.set_threshold(*gc.get_threshold()[:2], _FULL_COLLECTION_AFTER)
    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        return runner.run(main)


async def serve_until_stopped(settings: Settings, page: str | None = None) -> None:
    """`page` is a path worth opening, to be named in the line that says that all is ready."""
    stopped = asyncio.Event()
    for number in _stopping_signals():
        with suppress(NotImplementedError):  # on Windows, Ctrl-C cancels this task
            asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    with Console(settings.redact) as console:
        async with Proxy(settings, None if settings.quiet else console.add) as proxy:
            seed = proxy.scopes.get(DEFAULT).ruleset.seed
            where = f"open {proxy.url}{page}, " if page else ""
            click.echo(
                f"{proxy.url} is ready: {where}control at {proxy.control_url}{ROOT}/ (seed {seed})"
            )
            await stopped.wait()
            # Python would wait for a thread that is reading a large profile or looking up a name.
            last_resort = threading.Timer(_LAST_SECONDS, lambda: os._exit(console.lost_output))
            last_resort.daemon = True
            last_resort.start()
    if console.lost_output:
        raise click.exceptions.Exit(1)


def _stopping_signals() -> list[signal.Signals]:
    """A closed terminal stops the proxy in good order too, unless `nohup` has started it."""
    numbers = [signal.SIGTERM, signal.SIGINT]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    return numbers


def _allow_many_sockets() -> None:
    """A stream takes two descriptors, and the usual soft limit is 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (hard, 10_240):  # macOS reports no hard limit, but has one
            with suppress(ValueError, OSError):
                if wanted > soft:
                    resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                    return
