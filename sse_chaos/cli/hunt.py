"""`sse-chaos hunt`: the faults that make a passing test fail."""

import asyncio
import errno
import io
import math
import re
import socket
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from sse_chaos.cli.options import serve_options
from sse_chaos.cli.serve import run
from sse_chaos.core.profile.frozen import to_yaml
from sse_chaos.printable import printable
from sse_chaos.search.cases.plan import Selection
from sse_chaos.search.hunt.hunt import Conclusion, Counterexample, Hunt
from sse_chaos.search.hunt.report import describe_hunt
from sse_chaos.search.hunt.sweep import Options, Sweep
from sse_chaos.search.reports.formats import as_json, as_junit, show
from sse_chaos.search.reports.outputs import OutputError, refuse_unwritable, write
from sse_chaos.search.reports.page import as_html
from sse_chaos.search.reports.summary import Summary
from sse_chaos.search.subjects.command import CommandError, cancel_at_signals
from sse_chaos.search.subjects.jobs import JobPool
from sse_chaos.search.subjects.trial import Trials
from sse_chaos.server import Settings

_EXIT_CODES = {
    Conclusion.NOTHING: 0,
    Conclusion.FOUND: 1,
    Conclusion.FAILS_WITHOUT_FAULTS: 2,
    Conclusion.NEVER_FIRED: 2,
    Conclusion.INTERRUPTED: 130,
}
_FINDING = Path("sse-chaos-finding.yaml")
_FOLDER = Path("sse-chaos-findings")
_PAGE = "hunt.html"
_FILE = click.Path(dir_okay=False, path_type=Path)
_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
_WITHOUT_PROFILE = ("only", "skip", "jobs", "budget", "fail_fast", "json_path", "junit_path")
_LOG_WIDTH = 200  # with no terminal to fit, a table's rows are not wrapped


def _names(_context: click.Context, _flag: click.Parameter, given: list[str]) -> frozenset[str]:
    try:
        return Selection.names(given)
    except ValueError as error:
        raise click.BadParameter(printable(str(error))) from None


def _seconds(_context: click.Context, _flag: click.Parameter, given: str | None) -> float | None:
    if given is None:
        return None
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?(s|m|min|h|)", given.strip().lower())
    if found is None or not float(found[1]):
        raise click.BadParameter(f"{given!r} is not a time such as 90s, 5m or 1h")
    return float(found[1]) * _UNIT_SECONDS[found[2]]


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--only",
    multiple=True,
    callback=_names,
    metavar="NAME",
    help="Tries only this fault, family (lossless, breaking, second) or /path. Repeatable.",
)
@click.option("--skip", multiple=True, callback=_names, metavar="NAME", help="Leaves it out.")
@click.option(
    "--jobs",
    type=click.IntRange(1, 64),
    default=1,
    show_default=True,
    metavar="N",
    help="Runs at once, each with a proxy and an SSE_CHAOS_URL of its own.",
)
@click.option(
    "--budget", callback=_seconds, metavar="TIME", help="Starts no case after this, such as 5m."
)
@click.option("--fail-fast", is_flag=True, help="Starts no case after the first finding.")
@click.option("--json", "json_path", type=_FILE, help="Writes the result here as JSON.")
@click.option("--junit", "junit_path", type=_FILE, help="Writes the result here as JUnit XML.")
@click.option(
    "--runs",
    type=click.IntRange(1, 1_000_000),
    default=50,
    show_default=True,
    metavar="N",
    help="With --profile: how many seeds to try, from --seed, the profile's seed, or 1.",
)
@click.option(
    "--repeat",
    type=click.IntRange(1, 1000),
    default=1,
    show_default=True,
    metavar="N",
    help="For races: gives each step up to N runs to fail in, and reports how often it does.",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help=f"The folder for the findings and the page. Default: {_FOLDER}. With --profile, the"
    f" finding's file. Default: {_FINDING}.",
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
    settings: Settings,
    only: frozenset[str],
    skip: frozenset[str],
    jobs: int,
    budget: float | None,
    fail_fast: bool,
    json_path: Path | None,
    junit_path: Path | None,
    runs: int,
    repeat: int,
    out: Path | None,
    timeout: float | None,
    command: tuple[str, ...],
) -> None:
    """Finds the faults that make a passing test fail.

    Runs CMD with SSE_CHAOS_URL set, learns the streams that it opens, and then tries one fault at
    a time at each place that matters. With the rules of a --profile, it tries those instead, seed
    after seed, and shrinks a failure to the fewest faults. A finding is saved as a profile.

    Exits 0 with no finding, 1 with one, and 2 if CMD fails without faults or no fault ever fired.
    """
    if timeout is not None and math.isnan(timeout):
        raise click.UsageError("--timeout should be a number of seconds")
    if settings.profile.rules:
        _refuse_flags(_WITHOUT_PROFILE, "is for a hunt with no rules from --profile")
        out = out or _FINDING
        _check_outputs(out)
        conclusion = _hunt_seeds(_on_a_free_port(settings), command, timeout, runs, repeat, out)
    else:
        _refuse_flags(("runs",), "counts seeds, so it needs a --profile with rules")
        out = out or _FOLDER
        _check_outputs(out / _PAGE, json_path, junit_path)
        pool = JobPool(_on_a_free_port(settings), command, timeout, jobs)
        options = Options(Selection(only, skip), repeat, budget, fail_fast)
        with _progress() as progress:
            sweep = Sweep(pool, options, progress)
            conclusion = _until_stopped(pool.serving(), sweep.run)
        summary = Summary(sweep, sweep.findings, settings.profile, command, out)
        _deliver(summary, conclusion, json_path, junit_path)
    sys.exit(_EXIT_CODES[conclusion])


def _refuse_flags(names: tuple[str, ...], because: str) -> None:
    context = click.get_current_context()
    for flag in context.command.params:
        if flag.name in names and _is_given(flag.name):
            raise click.UsageError(f"{flag.opts[0]} {because}")


def _is_given(name: str) -> bool:
    source = click.get_current_context().get_parameter_source(name)
    return source is not click.core.ParameterSource.DEFAULT


def _check_outputs(*files: Path | None) -> None:
    try:
        for path in filter(None, files):
            if path.is_dir():
                raise OutputError(f"cannot write {path}: it is a directory")
            refuse_unwritable(path)
    except OutputError as error:
        raise click.UsageError(str(error)) from None


def _on_a_free_port(settings: Settings) -> Settings:
    if _is_given("port") or not _is_taken(settings.host, settings.port):
        return settings
    click.echo(f"Port {settings.port} is taken, so the proxy gets a free one.", err=True)
    return replace(settings, port=0)


def _hunt_seeds(
    settings: Settings,
    command: tuple[str, ...],
    timeout: float | None,
    runs: int,
    repeat: int,
    out: Path,
) -> Conclusion:
    first = next(seed for seed in (settings.seed, settings.profile.seed, 1) if seed is not None)
    trials = Trials(settings, command, timeout)
    with _progress() as progress:
        search = Hunt(settings.profile, trials, repeat, progress)
        conclusion = _until_stopped(trials.proxy, lambda: search.run(range(first, first + runs)))
    saved = _save(search.finding, out) if search.finding else None
    for line in describe_hunt(search, conclusion, trials.proxy.url, saved):
        click.echo(line, err=_EXIT_CODES[conclusion] == 2)
    return conclusion


def _until_stopped(
    proxies: AbstractAsyncContextManager[object],
    search: Callable[[], Coroutine[Any, Any, Conclusion]],
) -> Conclusion:
    async def main() -> Conclusion:
        async with proxies:
            try:
                return await cancel_at_signals(search())
            except asyncio.CancelledError:
                return Conclusion.INTERRUPTED

    try:
        return run(main())
    except* CommandError as errors:
        raise click.UsageError(str(errors.exceptions[0])) from None


def _deliver(
    summary: Summary, conclusion: Conclusion, json_path: Path | None, junit_path: Path | None
) -> None:
    """Shows the result first, so that a file that cannot be written loses none of it."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    console = Console(stderr=_EXIT_CODES[conclusion] == 2)
    if not console.is_terminal:
        console.width = _LOG_WIDTH
    show(summary, console)
    try:
        for finding in summary.findings:
            write(summary.path_of(finding), summary.profile_of(finding))
        for path, spell in ((json_path, as_json), (junit_path, as_junit)):
            if path is not None:
                write(path, spell(summary))
        if summary.sweep.results:
            write(summary.folder / _PAGE, as_html(summary))
            click.echo(
                f"The report is {printable(str(summary.folder / _PAGE))}", err=console.stderr
            )
    except OutputError as error:
        raise click.UsageError(str(error)) from None


class _Spinner:
    """Lines on stderr, and on a terminal a spinner that names the latest run."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._task = progress.add_task("starting")

    def start(self, purpose: str) -> None:
        self._progress.reset(self._task, description=purpose)

    def say(self, line: str) -> None:
        self._progress.console.print(line)


@contextmanager
def _progress() -> Iterator[_Spinner]:
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as progress:
        yield _Spinner(progress)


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
