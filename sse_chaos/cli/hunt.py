"""`sse-chaos hunt`: the faults that make a passing test fail."""

import errno
import socket
from dataclasses import replace
from pathlib import Path

import click

from sse_chaos.cli.options import serve_options
from sse_chaos.cli.searching import FOLDER, deliver, is_given, replay_flags, search, search_options
from sse_chaos.printable import printable
from sse_chaos.search.cases.plan import Selection
from sse_chaos.search.cases.rules import RulesCase
from sse_chaos.search.cases.saved import read_known
from sse_chaos.search.cases.seeds import SavedFinding, Seeds
from sse_chaos.search.cases.sweep import Sweep
from sse_chaos.search.engine import Effort
from sse_chaos.search.reports.hunt import HuntReport
from sse_chaos.search.reports.outputs import Outputs
from sse_chaos.search.reports.report import Invocation
from sse_chaos.search.subjects.tests import HuntedTest
from sse_chaos.server import Settings
from sse_chaos.server.capture.redaction import Redaction

_FINDING = Path("sse-chaos-finding.yaml")
_SEEDS = 50
_NOT_REPLAYED = (
    "profile",
    "accept",
    "runs",
    "repeat",
    "jobs",
    "token",
    "record",
    "record_har",
    "log_file",
)


def _names(_context: click.Context, _flag: click.Parameter, given: list[str]) -> frozenset[str]:
    try:
        return Selection.names(given)
    except ValueError as error:
        raise click.BadParameter(printable(str(error))) from None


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
    "--runs",
    type=click.IntRange(1, 1_000_000),
    metavar="N",
    help=f"With --profile: how many seeds to try.  [default: {_SEEDS}]",
)
@click.option(
    "--accept",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    metavar="PATH",
    help="A saved finding, or a folder of them, that does not fail the hunt. Repeatable.",
)
@search_options
@serve_options
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- CMD...")
def hunt(
    settings: Settings,
    effort: Effort,
    only: frozenset[str],
    skip: frozenset[str],
    runs: int | None,
    accept: tuple[Path, ...],
    jobs: int | None,
    timeout: float | None,
    out: Path | None,
    json: Path | None,
    junit: Path | None,
    command: tuple[str, ...],
) -> None:
    """Finds the faults that an app gets wrong, with the tests that it has.

    Runs CMD once, and learns the streams that it opens. Then it tries one fault at a time on each:
    for Playwright and pytest, in the quickest test that meets it. A finding is saved as a profile,
    and --profile replays it. With any other --profile that has rules, it tries those, seed after
    seed, and saves the fewest faults that fail the test as sse-chaos-finding.yaml, or as --out.
    The seeds count up from --seed, or from the profile's.

    By default there is one job, and a test has hung after ten times its first run, or at least
    60 s. If port 8080 is taken, the proxy gets a free one.

    Exits 0 with no finding, 1 with one, and 2 if CMD fails without faults or no fault ever fired.
    """
    profile, seed = settings.profile, 1
    path = Path(click.get_current_context().params["profile"][-1]) if is_given("profile") else None
    source: Sweep | SavedFinding | Seeds
    if not profile.rules:
        if runs is not None:
            raise click.UsageError("--runs counts seeds, so it needs a --profile with rules")
        if any(each.resolve().is_relative_to((out or FOLDER).resolve()) for each in accept):
            raise click.UsageError(
                "--accept cannot read from --out, where new findings go; move those that you"
                " accept to a folder of their own"
            )
        source, start = Sweep(Selection(only, skip)), RulesCase.without_faults(surveys=True)
        outputs = Outputs("hunt", out or FOLDER, None, json, junit, path)
    elif only or skip or accept:
        raise click.UsageError(
            "--accept, --only and --skip are for a hunt with no rules from --profile"
        )
    elif path and (saved := SavedFinding.read(path, profile, runs or 1)):
        source, seed, start = saved, saved.test_seed, RulesCase.without_faults(saved.case.test)
        outputs = Outputs("hunt", None, out, json, junit, path)
    else:
        first = next(each for each in (settings.seed, profile.seed, 1) if each is not None)
        source = Seeds(profile, range(first, first + (runs or _SEEDS)), jobs or 1)
        start = RulesCase.without_faults()
        outputs = Outputs("hunt", None, out or _FINDING, json, junit, path)
    seed = seed if settings.seed is None else settings.seed
    test = HuntedTest(_on_a_free_port(settings), command, start, seed, timeout, jobs or 1)
    upstream = ", ".join([*(each.url for each in settings.upstreams), *settings.intercept])
    flags = [*replay_flags(_NOT_REPLAYED)]
    how = Invocation(command, flags, upstream or "only fixtures", Redaction(settings.redact))
    known = read_known(accept)
    result = search(source, test, replace(effort, known=known), outputs)
    deliver(HuntReport(result, how, outputs, source, test, known))


def _on_a_free_port(settings: Settings) -> Settings:
    if is_given("port") or not _is_taken(settings.host, settings.port):
        return settings
    click.echo(f"Port {settings.port} is taken, so the proxy gets a free one.", err=True)
    return replace(settings, port=0)


def _is_taken(host: str, port: int) -> bool:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except (OSError, TypeError) as error:
        return getattr(error, "errno", None) == errno.EADDRINUSE
    return False
