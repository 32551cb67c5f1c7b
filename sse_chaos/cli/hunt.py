"""`sse-chaos hunt`: the fewest faults that make a test fail."""

import asyncio
import errno
import math
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import click

from sse_chaos.cli.options import serve_options
from sse_chaos.cli.serve import run
from sse_chaos.core.profile.frozen import to_yaml
from sse_chaos.search.command import CommandError, cancel_at_signals
from sse_chaos.search.hunt.hunt import Conclusion, Counterexample, Hunt
from sse_chaos.search.hunt.report import describe_hunt, describe_trial
from sse_chaos.search.hunt.trial import Trial, Trials
from sse_chaos.search.outputs import OutputError, refuse_unwritable, write
from sse_chaos.server import Settings

_EXIT_CODES = {
    Conclusion.NOTHING: 0,
    Conclusion.FOUND: 1,
    Conclusion.FAILS_WITHOUT_FAULTS: 2,
    Conclusion.NEVER_FIRED: 2,
    Conclusion.INTERRUPTED: 130,
}


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--runs",
    type=click.IntRange(1, 1_000_000),
    default=50,
    show_default=True,
    metavar="N",
    help="How many seeds to try, from --seed, the profile's seed, or 1.",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    default="sse-chaos-finding.yaml",
    show_default=True,
    help="Where the finding's profile goes.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="A longer run is ended, and fails. Default: ten times the first run, and at least 60.",
)
@serve_options
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- CMD...")
def hunt(
    settings: Settings, runs: int, out: Path, timeout: float | None, command: tuple[str, ...]
) -> None:
    """Finds the fewest faults that make a test fail.

    Runs CMD with SSE_CHAOS_URL set: first with no faults, then with the rules of --profile added
    to every scope, seed after seed. A failure that repeats is shrunk and saved as a profile.

    Exits 0 with no finding, 1 with one, and 2 if CMD fails without faults or no fault ever fired.
    """
    if not settings.profile.rules:
        raise click.UsageError("hunt needs --profile, with the rules to try, such as flaky-tokens")
    if timeout is not None and math.isnan(timeout):
        raise click.UsageError("--timeout should be a number of seconds")
    try:
        refuse_unwritable(out)
    except OutputError as error:
        raise click.UsageError(str(error)) from None
    source = click.get_current_context().get_parameter_source("port")
    if source is click.core.ParameterSource.DEFAULT and _is_taken(settings.host, settings.port):
        click.echo(f"Port {settings.port} is taken, so the proxy gets a free one.", err=True)
        settings = replace(settings, port=0)
    first = next(seed for seed in (settings.seed, settings.profile.seed, 1) if seed is not None)
    trials = Trials(settings, command, timeout)
    with _progress() as on_trial:
        search = Hunt(settings.profile, trials, on_trial)
        try:
            conclusion = run(_until_stopped(search, trials, range(first, first + runs)))
        except CommandError as error:
            raise click.UsageError(str(error)) from None
    saved = _save(search.finding, out) if search.finding else None
    for line in describe_hunt(search, conclusion, trials.proxy.url, saved):
        click.echo(line, err=_EXIT_CODES[conclusion] == 2)
    sys.exit(_EXIT_CODES[conclusion])


async def _until_stopped(search: Hunt, trials: Trials, seeds: range) -> Conclusion:
    async with trials.proxy:
        try:
            return await cancel_at_signals(search.run(seeds))
        except asyncio.CancelledError:
            return Conclusion.INTERRUPTED


@contextmanager
def _progress() -> Iterator[Callable[[str, Trial | None], None]]:
    """A line on stderr after each trial, and on a terminal a spinner during it."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = (SpinnerColumn(), TextColumn("{task.description}"), TimeElapsedColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as progress:
        task = progress.add_task("starting")

        def on_trial(purpose: str, trial: Trial | None) -> None:
            if trial is None:
                progress.reset(task, description=purpose)
            else:
                console.print(describe_trial(purpose, trial))

        yield on_trial


def _is_taken(host: str, port: int) -> bool:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except (OSError, TypeError) as error:
        return getattr(error, "errno", None) == errno.EADDRINUSE
    return False


def _save(finding: Counterexample, out: Path) -> Path | None:
    text = f"# Found by sse-chaos hunt, with seed {finding.seed}.\n{to_yaml(finding.document)}"
    try:
        write(out, text)
    except OutputError as error:
        click.echo(f"Error: {error}. The profile is:\n{text}")
        return None
    return out
