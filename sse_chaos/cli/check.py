"""`sse-chaos check`."""

import asyncio
import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from sse_chaos.cli.serve import run
from sse_chaos.core.dialects import DIALECTS
from sse_chaos.core.rules.selectors import glob_matches
from sse_chaos.core.values import nearest
from sse_chaos.printable import printable
from sse_chaos.search.cases.base_stream import BaseStream, BaseStreamError
from sse_chaos.search.cases.catalogue import CASES, FAMILIES, OPT_IN_CASES, Case
from sse_chaos.search.cases.families import NEEDS
from sse_chaos.search.check.checking import Progress, applicable, check_client, left_out
from sse_chaos.search.check.report import Report, left_out_lines
from sse_chaos.search.reports.explanation import compare
from sse_chaos.search.reports.outputs import OutputError, refuse_unwritable, write
from sse_chaos.search.subjects.client import CleanRunError, Client
from sse_chaos.search.subjects.command import CommandError, cancel_at_signals

_FILE = click.Path(dir_okay=False, path_type=Path)
_STDERR_LINES = 15


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--dialect",
    type=click.Choice(list(DIALECTS), case_sensitive=False),
    help="The built-in stream to play.  [default: sse]",
)
@click.option("--stream", type=_FILE, help="Plays this saved stream in place of a built-in one.")
@click.option("--terminal", metavar="EVENT", help="Names the last event of a whole --stream.")
@click.option(
    "--with",
    "added",
    type=click.Choice(list(NEEDS), case_sensitive=False),
    multiple=True,
    help="Adds a family of cases that ask more of the client. Repeatable.",
)
@click.option("--skip", multiple=True, metavar="CASE", help="A name, glob or family. Repeatable.")
@click.option("--only", multiple=True, metavar="CASE", help="Runs only these. Repeatable.")
@click.option("--list", "listing", is_flag=True, help="Names the cases, and runs nothing.")
@click.option("--json", "json_path", type=_FILE, help="Writes the result here as JSON.")
@click.option("--junit", "junit_path", type=_FILE, help="Writes the result here as JUnit XML.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="sse-chaos-findings",
    show_default=True,
    help="Where each finding's profile is saved.",
)
@click.option("--jobs", type=click.IntRange(1, 256), metavar="N", help="Clients at once.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86_400, min_open=True),
    metavar="SECONDS",
    help="How long CMD may take to connect, and to exit once the stream is over.",
)
@click.argument("command", nargs=-1, metavar="-- CMD {url}")
def check(
    dialect: str | None,
    stream: Path | None,
    terminal: str | None,
    added: tuple[str, ...],
    skip: tuple[str, ...],
    only: tuple[str, ...],
    listing: bool,
    json_path: Path | None,
    junit_path: Path | None,
    out: Path,
    jobs: int | None,
    timeout: float | None,
    command: tuple[str, ...],
) -> None:
    """Finds the smallest streams that break a client.

    CMD is a few lines around the client. It opens {url} (or SSE_CHAOS_STREAM_URL) and writes to
    stdout the answer's text, or with the dialect sse the data of each event as a line. Any error
    must give it a non-zero exit status. For --with tools it also writes each tool call as a line:
    its name, a space, and its arguments as JSON.

    Exits 0 with no finding, 1 with findings, and 2 if CMD fails on the clean stream.
    """
    if dialect and stream:
        raise click.UsageError("give --dialect or --stream, not both; a file shows its own dialect")
    if terminal is not None and not stream:
        raise click.UsageError("--terminal names an event of a file; give that with --stream")
    cases = _chosen(added, only, skip)
    client = Client(command, jobs, timeout)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if stream:
            base = BaseStream.from_file(stream, terminal)
            if base.warning:
                click.echo(f"sse-chaos: {base.warning}", err=True)
        else:
            base = BaseStream.built_in(dialect or "sse")
        if listing:
            for case in applicable(base, cases):
                click.echo(f"{case.name:<39}{case.family:<10}{case.about}")
            for line in left_out_lines(left_out(base, cases)):
                click.echo(line, err=True)
            return
        if not command:
            raise click.UsageError("name the client's command: sse-chaos check -- CMD {url}")
        for path in filter(None, (out, json_path, junit_path)):
            refuse_unwritable(path)
        with _progress_bar() as progress:
            result = run(cancel_at_signals(check_client(client, base, cases, progress)))
    except (BaseStreamError, CommandError, OutputError) as error:
        raise click.UsageError(str(error)) from None
    except CleanRunError as error:
        raise click.UsageError(_describe(error)) from None
    except asyncio.CancelledError:
        raise click.Abort from None
    _deliver(Report(result, client, out), json_path, junit_path)
    if result.interrupted:
        raise click.Abort
    sys.exit(1 if result.findings else 0)


def _chosen(added: Sequence[str], only: Sequence[str], skip: Sequence[str]) -> list[Case]:
    """An opt-in case needs --with, or an --only that can mean nothing but opt-in cases."""
    asked = {case for case in OPT_IN_CASES if case.family in added}
    for pattern in only:
        if (named := set(_named([pattern], "--only"))).isdisjoint(CASES):
            asked |= named
    cases = CASES + [case for case in OPT_IN_CASES if case in asked]
    wanted, skipped = _named(only, "--only") or cases, _named(skip, "--skip", mixes=True)
    return [case for case in cases if case in wanted and case not in skipped]


def _named(patterns: Sequence[str], flag: str, *, mixes: bool = False) -> list[Case]:
    """With `mixes`, also the cases that have a named one as a part."""
    chosen, every = set(), CASES + OPT_IN_CASES
    for pattern in patterns:
        found = {
            case
            for case in every
            for name in (case.name, *(case.parts if mixes else ()))
            if case.family == pattern or glob_matches(pattern, name)
        }
        if not found:
            names = [*FAMILIES, *(case.name for case in every)]
            raise click.UsageError(
                f"{flag}: no case is named {pattern!r}; {nearest(pattern, names)}"
            )
        chosen |= found
    return [case for case in every if case in chosen]


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    console = Console(stderr=True)
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Bar(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("")
        yield lambda stage, done, of: bar.update(task, description=stage, completed=done, total=of)


def _describe(error: CleanRunError) -> str:
    verdict = error.verdict
    expected, actual = compare(verdict)
    lines = [str(error), f"  Expected  {expected}", f"  Actual    {actual}"]
    if verdict.outcome.hung and verdict.requests > 1:
        lines.append(f"  It asked {verdict.requests} times; it must stop at the end, or at a 204.")
    stderr = verdict.outcome.stderr.decode(errors="replace").splitlines()[-_STDERR_LINES:]
    return "\n".join(lines + [f"  | {printable(line[:300])}" for line in stderr])


def _deliver(report: Report, json_path: Path | None, junit_path: Path | None) -> None:
    try:
        report.save_findings()
        if json_path is not None:
            write(json_path, report.as_json())
        if junit_path is not None:
            write(junit_path, report.as_junit())
    except OutputError as error:
        raise click.UsageError(str(error)) from None
    finally:
        # Lines are left for the terminal to wrap, so that a command can be copied whole.
        report.show(Console(highlight=False, soft_wrap=True))
