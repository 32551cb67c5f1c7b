"""What `hunt` and `check` share: their flags, running the search, and handing over its report."""

import asyncio
import io
import re
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NoReturn

import click
from click.core import ParameterSource
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from sse_chaos.cli.options import FILE, Flag, flag_group
from sse_chaos.cli.serve import run
from sse_chaos.printable import printable
from sse_chaos.search.engine import CaseSource, Effort, Narrator, Search, Subject
from sse_chaos.search.reports.formats import save, show
from sse_chaos.search.reports.outputs import Outputs
from sse_chaos.search.reports.report import Report
from sse_chaos.search.result import CaseT, Result, SeenT
from sse_chaos.search.subjects.command import cancel_at_signals

FOLDER = Path("sse-chaos-findings")

_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
_LOG_WIDTH = 200  # with no terminal to fit, a table's rows are not wrapped


def _seconds(_context: click.Context, _flag: click.Parameter, given: str | None) -> float | None:
    if given is None:
        return None
    found = re.fullmatch(r"([0-9]{0,9}\.?[0-9]{1,9}) ?(s|m|min|h|)", given.strip().lower())
    if found is None or not float(found[1]):
        raise click.BadParameter(f"{given!r} is not a time such as 90s, 5m or 1h")
    return float(found[1]) * _UNIT_SECONDS[found[2]]


_FLAGS: list[Flag] = [
    click.option("--jobs", type=click.IntRange(1, 256), metavar="N", help="Runs at once."),
    click.option(
        "--timeout", callback=_seconds, metavar="TIME", help="CMD has hung after this, such as 30s."
    ),
    click.option(
        "--repeat",
        type=click.IntRange(1, 1000),
        default=1,
        metavar="N",
        help="For races: gives each step up to N runs to fail in, and reports how often it does.",
    ),
    click.option("--budget", callback=_seconds, metavar="TIME", help="Starts no case after this."),
    click.option("--fail-fast", is_flag=True, help="Starts no case after the first finding."),
    click.option(
        "--out", type=Path, metavar="PATH", help=f"Where findings go.  [default: {FOLDER}]"
    ),
    click.option("--json", type=FILE, help="Writes the result here as JSON."),
    click.option("--junit", type=FILE, help="Writes the result here as JUnit XML."),
]


def _take_effort(given: dict[str, Any]) -> Effort:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    return Effort(given.pop("repeat"), given.pop("budget"), given.pop("fail_fast"))


search_options = flag_group(_FLAGS, "effort", _take_effort)


def is_given(name: str) -> bool:
    source = click.get_current_context().get_parameter_source(name)
    return source is not ParameterSource.DEFAULT


def replay_flags(but: Collection[str]) -> Iterator[str]:
    """The flags that the user typed, less those that choose the cases or say where results go."""
    context = click.get_current_context()
    but = {*but, "only", "skip", "budget", "fail_fast", "out", "json", "junit", "command"}
    for flag in context.command.params:
        name = flag.name or ""
        if name not in but and context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            given = context.params[name]
            for value in given if isinstance(given, tuple) else [given]:
                text = f"{value[0]}-{value[-1]}" if isinstance(value, range) else str(value)
                yield from (
                    [flag.opts[0]] * value if isinstance(value, bool) else (flag.opts[0], text)
                )


def search(
    source: CaseSource[CaseT, SeenT],
    subject: Subject[CaseT, SeenT],
    effort: Effort,
    outputs: Outputs,
) -> Result[CaseT, SeenT]:
    """On a terminal, a spinner names the latest run. A hunt also logs each run to stderr."""
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("starting")
    narrator = Narrator(
        start=lambda purpose: bar.update(task, description=printable(purpose)),
        say=lambda line: console.print(printable(line)) if outputs.tool == "hunt" else None,
    )
    try:
        with bar:
            result = run(cancel_at_signals(Search(source, subject, effort, narrator).run()))
    except asyncio.CancelledError:  # while the proxy was starting or stopping
        raise click.Abort from None
    outputs.clear()
    return result


def deliver(report: Report[Any, Any]) -> NoReturn:
    """The result is shown even if a file cannot be written."""
    console = Console(stderr=report.result.exit_code == 2, highlight=False)
    if not console.is_terminal:
        console.width = _LOG_WIDTH
    try:
        save(report)
    finally:
        show(report, console)
    sys.exit(report.result.exit_code)
