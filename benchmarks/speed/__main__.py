"""`python -m benchmarks.speed`, which is `make bench`."""

import importlib.util
import os
import sys
from pathlib import Path

import click

from benchmarks.speed import machine, mitmproxy_install, report
from benchmarks.speed.events import BenchError
from benchmarks.speed.measure import QUICK, Sizes, measure
from benchmarks.speed.peers import MITMPROXY, NGINX, NGINX_PROGRAM, PEERS, ROOT, rig
from benchmarks.speed.targets import targets

_PAGE = ROOT / "docs" / "performance.md"
_PICTURE = ROOT / "docs" / "images" / "performance.png"


@click.command()
@click.option("--write-docs", is_flag=True, help="Rewrites the docs page's figures and chart.")
@click.option(
    "--chart",
    type=click.Path(dir_okay=False, path_type=Path),
    default=ROOT / ".cache" / "performance.png",
    help="Where the chart goes, without --write-docs.",
)
@click.option(
    "--without", multiple=True, type=click.Choice([NGINX, MITMPROXY]), help="Leaves a peer out."
)
@click.option("--quick", is_flag=True, help="Tiny loads, only to try the benchmark itself.")
def main(write_docs: bool, chart: Path, without: tuple[str, ...], quick: bool) -> None:
    """Measures sse-chaos beside nginx and mitmproxy, and profiles the work that misses its target.

    Exits with 1 if a target is missed, and with 2 if an event is lost or a peer does not run.
    """
    if write_docs and (quick or without):
        raise click.UsageError("--write-docs needs a whole run, with no --quick or --without")
    peers = [peer for peer in PEERS if peer not in without]
    sizes = QUICK if quick else Sizes()
    try:
        _prepare(peers, sizes)
        load = os.getloadavg()[0]
        with rig() as running:
            figures = measure(running, peers, sizes)
            click.echo(report.all_rounds(figures))
            missed = [target for target in targets(figures) if target.holds is False]
            for target in missed:
                if target.profile is not None:
                    click.echo(report.profile_table(target.work, target.profile(running)))
        text = report.markdown(figures, machine.describe(peers, load))
        click.echo(text)
        if write_docs:
            _PAGE.write_text(report.with_figures(_PAGE.read_text("utf-8"), text), "utf-8")
    except (BenchError, OSError) as error:
        click.echo(f"bench: {error}", err=True)
        sys.exit(2)
    if importlib.util.find_spec("matplotlib"):
        from benchmarks.speed.chart import draw

        draw(figures, chart := _PICTURE if write_docs else chart)
        click.echo(f"The chart is {chart}")
    else:
        click.echo("No chart: it needs `pip install --group bench`")
    sys.exit(bool(missed) and not quick)


def _prepare(peers: list[str], sizes: Sizes) -> None:
    """Fails now, and not minutes into the run."""
    if sys.platform != "linux":
        raise BenchError("it needs Linux, to pin processes to cores and to read their CPU time")
    import resource

    if NGINX in peers and NGINX_PROGRAM is None:
        raise BenchError("nginx is not installed; install it, or use --without nginx")
    needed = 2 * sizes.crowd + 100
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < needed:
        raise BenchError(f"it needs {needed:,} open files, and `ulimit -Hn` allows {hard:,}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    if MITMPROXY in peers:
        mitmproxy_install.install()


main()
