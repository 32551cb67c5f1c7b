"""`sse-chaos check`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from sse_chaos.cli.searching import FILE, FOLDER, deliver, replay_flags, search, search_options
from sse_chaos.core.dialects import DIALECTS
from sse_chaos.core.rules.selectors import glob_matches
from sse_chaos.core.values import nearest
from sse_chaos.search.cases.base_stream import BaseStream
from sse_chaos.search.cases.catalogue import CASES, FAMILIES, OPT_IN_CASES, Recipe
from sse_chaos.search.cases.families import NEEDS
from sse_chaos.search.cases.variants import Catalogue, applicable
from sse_chaos.search.engine import Effort
from sse_chaos.search.reports.check import CheckReport, left_out, left_out_lines
from sse_chaos.search.reports.explanation import compare
from sse_chaos.search.reports.outputs import Outputs
from sse_chaos.search.reports.report import Invocation, describe_output
from sse_chaos.search.subjects.client import CheckedClient, CleanRunError, Client
from sse_chaos.server.capture.redaction import Redaction


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--dialect",
    type=click.Choice(list(DIALECTS), case_sensitive=False),
    help="The built-in stream to play.  [default: sse]",
)
@click.option("--stream", type=FILE, help="Plays this saved stream in place of a built-in one.")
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
@search_options
@click.argument("command", nargs=-1, metavar="-- CMD {url}")
def check(
    dialect: str | None,
    stream: Path | None,
    terminal: str | None,
    added: tuple[str, ...],
    skip: tuple[str, ...],
    only: tuple[str, ...],
    listing: bool,
    effort: Effort,
    json: Path | None,
    junit: Path | None,
    out: Path | None,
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
    recipes = _chosen(added, only, skip)
    base = (
        BaseStream.from_file(stream, terminal) if stream else BaseStream.built_in(dialect or "sse")
    )
    if stream and base.warning:
        click.echo(f"sse-chaos: {base.warning}", err=True)
    if listing:
        for case in applicable(base, recipes):
            click.echo(f"{case.name:<39}{case.family:<10}{case.recipe.about}")
        for line in left_out_lines(left_out(base, recipes)):
            click.echo(line, err=True)
        return
    if not command:
        raise click.UsageError("name the client's command: sse-chaos check -- CMD {url}")
    outputs = Outputs("check", out or FOLDER, None, json, junit)
    upstream = str(stream or f"the built-in {base.dialect} stream")
    how = Invocation(command, [*replay_flags(["added"])], upstream, Redaction())
    tools = any(recipe.family == "tools" for recipe in recipes)
    client = CheckedClient(Client(command, jobs, timeout), base, tools=tools)
    source = Catalogue(recipes, lambda: client.base)
    try:
        result = search(source, client, effort, logs=False)
    except CleanRunError as error:
        outputs.clear()
        raise click.UsageError(_describe(error)) from None
    outputs.clear()
    deliver(CheckReport(result, how, outputs, source))


def _chosen(added: Sequence[str], only: Sequence[str], skip: Sequence[str]) -> list[Recipe]:
    """An opt-in case needs --with, or an --only that can mean nothing but opt-in cases."""
    asked = {case for case in OPT_IN_CASES if case.family in added}
    for pattern in only:
        if (named := set(_named([pattern], "--only"))).isdisjoint(CASES):
            asked |= named
    cases = CASES + [case for case in OPT_IN_CASES if case in asked]
    wanted, skipped = _named(only, "--only") or cases, _named(skip, "--skip", mixes=True)
    return [case for case in cases if case in wanted and case not in skipped]


def _named(patterns: Sequence[str], flag: str, *, mixes: bool = False) -> list[Recipe]:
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


def _describe(error: CleanRunError) -> str:
    reading = error.reading
    expected, actual = compare(reading)
    lines = [str(error), f"  Expected  {expected}", f"  Actual    {actual}"]
    if reading.outcome.hung and reading.requests > 1:
        lines.append(f"  It asked {reading.requests} times; it must stop at the end, or at a 204.")
    return "\n".join(lines + describe_output(replace(reading.outcome, stdout=b"")))
