"""`sse-chaos check`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn, TypeVar

import click

from sse_chaos.cli.request import wanted_request
from sse_chaos.cli.searching import FILE, FOLDER, deliver, replay_flags, search, search_options
from sse_chaos.core.dialects import HTTP_DIALECTS, LLM_DIALECTS, LlmDialect
from sse_chaos.core.rules.selectors import glob_matches
from sse_chaos.core.values import nearest
from sse_chaos.search.cases.base_stream import BaseStream
from sse_chaos.search.cases.catalogue import CASES, OPT_IN_CASES, Catalogue, Recipe, applicable
from sse_chaos.search.cases.demands import NEEDS
from sse_chaos.search.cases.scenes import SCENES, Scene, Scenes
from sse_chaos.search.engine import Effort
from sse_chaos.search.reports.client import CheckReport, left_out, left_out_lines
from sse_chaos.search.reports.explanation import compare
from sse_chaos.search.reports.outputs import Outputs
from sse_chaos.search.reports.report import Invocation, describe_output
from sse_chaos.search.reports.server import ServerReport
from sse_chaos.search.subjects.client import CheckedClient, CleanRunError, Client
from sse_chaos.search.subjects.server import CheckedServer
from sse_chaos.search.subjects.stage import Stage
from sse_chaos.server.capture.redaction import Redaction

_Choice = TypeVar("_Choice", Recipe, Scene)


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--dialect",
    type=click.Choice(HTTP_DIALECTS, case_sensitive=False),
    help="The built-in stream to play.  [default: sse]",
)
@click.option("--server", metavar="URL", help="Checks the relay or gateway that answers here.")
@click.option("--data", metavar="TEXT|@FILE", help="The body of the POST to --server.")
@click.option("--header", multiple=True, metavar="'NAME: VALUE'", help="For --server. Repeatable.")
@click.option(
    "--port", type=click.IntRange(1, 65535), metavar="N", help="The provider's port, for --server."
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
    server: str | None,
    data: str | None,
    header: tuple[str, ...],
    port: int | None,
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
    """Finds the smallest streams that break a client, or checks a server that relays them.

    CMD is a few lines around the client. It opens {url} (or SSE_CHAOS_STREAM_URL) and writes to
    stdout the answer's text, or with the dialect sse the data of each event as a line. Any error
    must give it a non-zero exit status. For --with tools it also writes each tool call as a line:
    its name, a space, and its arguments as JSON.

    By default, six clients a core run at once, up to 24. Each has at least 30 s to connect, and
    after the stream 8 s to exit, plus more for each cut and for the lag that it showed on the clean
    stream.

    With --server, check plays the provider and calls that URL as a client would. CMD starts the
    server, with the provider's address in {url}, SSE_CHAOS_URL and the variable of the dialect's
    SDK, such as OPENAI_BASE_URL. For a server that is running already, give --port and no CMD.

    Exits 0 with no finding, 1 with findings, and 2 if CMD fails on the clean stream. For a server,
    advice alone exits 0.
    """
    if server is not None:
        if stream or terminal or (jobs or 1) > 1 or "tools" in added:
            raise click.UsageError("--stream, --terminal, --jobs and tools are not for --server")
        patient = [scene for scene in SCENES if scene.family == "patience"]
        scenes = _chosen(SCENES, patient, added, only, skip)
        if listing:
            for scene in scenes:
                click.echo(f"{scene.name:<20}{scene.family:<10}{scene.about}")
            return
        if not command and port is None:
            raise click.UsageError("name the server's command after --, or the provider's --port")
        wanted = wanted_request(server, data, header)
        outputs = Outputs("check", out or FOLDER, None, json, junit)
        subject = CheckedServer(Stage(_provider(dialect), port or 0, timeout), wanted, command)
        _check_server(subject, Scenes(scenes), effort, outputs, command)
    if data is not None or header or port is not None:
        raise click.UsageError("--data, --header and --port need --server")
    if dialect and stream:
        raise click.UsageError("give --dialect or --stream, not both; a file shows its own dialect")
    if terminal is not None and not stream:
        raise click.UsageError("--terminal names an event of a file; give that with --stream")
    recipes = _chosen(CASES + OPT_IN_CASES, OPT_IN_CASES, added, only, skip)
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


def _provider(dialect: str | None) -> LlmDialect:
    if (provider := LLM_DIALECTS.get(dialect or "sse")) is None:
        raise click.UsageError(f"with --server, --dialect is one of: {', '.join(LLM_DIALECTS)}")
    return provider


def _check_server(
    subject: CheckedServer, source: Scenes, effort: Effort, outputs: Outputs, argv: Sequence[str]
) -> NoReturn:
    redaction = Redaction()
    flags = [*replay_flags(["added", "header"])]
    for header in click.get_current_context().params["header"]:
        name, _, value = header.partition(":")
        flags += ["--header", f"{name}: {redaction.header(name.strip(), value.strip())}"]
    upstream = f"the built-in {subject.stage.dialect.name} provider"
    how = Invocation(argv, [*map(redaction.url, flags)], upstream, redaction)
    result = search(source, subject, effort, logs=False)
    outputs.clear()
    deliver(ServerReport(result, how, outputs, source, subject))


def _chosen(
    every: Sequence[_Choice],
    opt_in: Sequence[_Choice],
    added: Sequence[str],
    only: Sequence[str],
    skip: Sequence[str],
) -> list[_Choice]:
    """An opt-in case needs --with, or an --only that can mean nothing but opt-in cases."""
    unasked = {case for case in opt_in if case.family not in added}
    for pattern in only:
        if (named := _named(every, [pattern], "--only")).issubset(opt_in):
            unasked -= named
    wanted = _named(every, only, "--only") or set(every)
    wanted -= unasked | _named(every, skip, "--skip", mixes=True)
    return [case for case in every if case in wanted]


def _named(
    every: Sequence[_Choice], patterns: Sequence[str], flag: str, *, mixes: bool = False
) -> set[_Choice]:
    """With `mixes`, also the cases that have a named one as a part."""
    chosen = set()
    for pattern in patterns:
        found = {case for case in every if _is_named(case, pattern, mixes)}
        if not found:
            names = [*dict.fromkeys(case.family for case in every), *(case.name for case in every)]
            raise click.UsageError(
                f"{flag}: no case is named {pattern!r}; {nearest(pattern, names)}"
            )
        chosen |= found
    return chosen


def _is_named(case: Recipe | Scene, pattern: str, mixes: bool) -> bool:
    names = (case.name, *(case.parts if mixes else ()))
    return case.family == pattern or any(glob_matches(pattern, name) for name in names)


def _describe(error: CleanRunError) -> str:
    reading = error.reading
    expected, actual = compare(reading)
    lines = [str(error), f"  Expected  {expected}", f"  Actual    {actual}"]
    if reading.outcome.hung and reading.requests > 1:
        lines.append(f"  It asked {reading.requests} times; it must stop at the end, or at a 204.")
    return "\n".join(lines + describe_output(replace(reading.outcome, stdout=b"")))
