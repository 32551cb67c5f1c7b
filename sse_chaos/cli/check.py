"""`sse-chaos check`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

import click

from sse_chaos.cli.options import FILE
from sse_chaos.cli.request import wanted_request
from sse_chaos.cli.searching import FOLDER, deliver, replay_flags, search, search_options
from sse_chaos.core.dialects import HTTP_DIALECTS, LLM_DIALECTS
from sse_chaos.core.rules.selectors import glob_matches
from sse_chaos.core.values import nearest
from sse_chaos.search.cases.base_stream import BaseStream
from sse_chaos.search.cases.catalogue import CASES, Catalogue, applicable
from sse_chaos.search.cases.demands import OPT_IN
from sse_chaos.search.cases.scenes import SCENES, Scenes
from sse_chaos.search.engine import Effort
from sse_chaos.search.reports.client import ClientReport
from sse_chaos.search.reports.outputs import Outputs
from sse_chaos.search.reports.report import Invocation, left_out_lines
from sse_chaos.search.reports.server import ServerReport
from sse_chaos.search.result import Case, CaseT
from sse_chaos.search.subjects.client import CheckedClient, Client
from sse_chaos.search.subjects.server import CheckedServer
from sse_chaos.search.subjects.stage import Stage
from sse_chaos.server.capture.redaction import Redaction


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
    type=click.Choice(OPT_IN, case_sensitive=False),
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
        scenes = _chosen(SCENES, {"patience"}, added, only, skip)
        if listing:
            _list(scenes, {})
        if not command and port is None:
            raise click.UsageError("name the server's command after --, or the provider's --port")
        if (provider := LLM_DIALECTS.get(dialect or "sse")) is None:
            raise click.UsageError(f"with --server, --dialect is one of: {', '.join(LLM_DIALECTS)}")
        wanted = wanted_request(server, data, header)
        outputs = Outputs("check", out or FOLDER, None, json, junit)
        how = _invocation(command, header, f"the built-in {provider.name} provider", wanted.url)
        relay = CheckedServer(Stage(provider, port or 0, timeout), wanted, command)
        deliver(ServerReport(search(Scenes(scenes), relay, effort, outputs), how, outputs, relay))
    if data is not None or header or port is not None:
        raise click.UsageError("--data, --header and --port need --server")
    if dialect and stream:
        raise click.UsageError("give --dialect or --stream, not both; a file shows its own dialect")
    if terminal is not None and not stream:
        raise click.UsageError("--terminal names an event of a file; give that with --stream")
    cases = _chosen(CASES, {*OPT_IN}, added, only, skip)
    base = (
        BaseStream.from_file(stream, terminal) if stream else BaseStream.built_in(dialect or "sse")
    )
    if stream and base.warning:
        click.echo(f"sse-chaos: {base.warning}", err=True)
    if listing:
        _list(*applicable(base, cases))
    if not command:
        raise click.UsageError("name the client's command: sse-chaos check -- CMD {url}")
    outputs = Outputs("check", out or FOLDER, None, json, junit)
    how = _invocation(command, (), str(stream or f"the built-in {base.dialect} stream"))
    tools = any(case.family == "tools" for case in cases)
    client = CheckedClient(Client(command, jobs, timeout), base, tools=tools)
    result = search(Catalogue(cases), client, effort, outputs)
    deliver(ClientReport(result, how, outputs, base.dialect))


def _invocation(
    argv: Sequence[str], headers: Sequence[str], upstream: str, server: str = ""
) -> Invocation:
    redaction, flags = Redaction(), [*replay_flags(["added", "header"])]
    for name, _, value in (header.partition(":") for header in headers):
        flags += ["--header", f"{name}: {redaction.header(name.strip(), value.strip())}"]
    return Invocation(argv, [*map(redaction.url, flags)], upstream, redaction, server)


def _list(cases: Sequence[Case], left_out: Mapping[str, str]) -> NoReturn:
    width = max((len(case.name) for case in cases), default=0) + 2
    for case in cases:
        click.echo(f"{case.name:<{width}}{case.family:<10}{case.about}")
    for line in left_out_lines(left_out):
        click.echo(line, err=True)
    raise click.exceptions.Exit


def _chosen(
    every: Sequence[CaseT],
    opt_in: set[str],
    added: Sequence[str],
    only: Sequence[str],
    skip: Sequence[str],
) -> list[CaseT]:
    """An opt-in family needs --with, or an --only that can mean nothing but opt-in cases."""
    wanted = set() if only else {c for c in every if c.family not in opt_in.difference(added)}
    for pattern in only:
        named = _named(every, pattern, "--only")
        is_meant = all(case.family in opt_in for case in named)
        wanted |= {c for c in named if is_meant or c.family not in opt_in.difference(added)}
    for pattern in skip:
        wanted -= _named(every, pattern, "--skip")
    return [case for case in every if case in wanted]


def _named(every: Sequence[CaseT], pattern: str, flag: str) -> set[CaseT]:
    """To skip a case is also to skip the mixes that have it as a part."""

    def is_named(case: Case) -> bool:
        names = [case.name, *(case.name.split("+") if flag == "--skip" else ())]
        return case.family == pattern or any(glob_matches(pattern, name) for name in names)

    if found := {*filter(is_named, every)}:
        return found
    names = [*dict.fromkeys(case.family for case in every), *(case.name for case in every)]
    raise click.UsageError(f"{flag}: no case is named {pattern!r}; {nearest(pattern, names)}")
