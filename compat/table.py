"""Checks the published clients, and writes docs/clients.md: `python -m compat.table`."""

import asyncio
import json
import platform
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import click

from compat.again import fail_again
from compat.checked import Checked, checked
from compat.clients import CHROMIUM, CLIENTS, Published
from compat.install import CACHE, HERE, MissingProgramError, ready
from compat.page import Row, results
from compat.server_table import check_server, saved_server, server_table
from compat.servers import SERVERS, Server

PAGE = HERE.parent / "docs" / "clients.md"
_MARK = "<!-- From here on, `make clients` writes this page. -->\n"
_SERVERS = "\n## Relays and gateways\n"
_SERVERS_MARK = "<!-- `make clients` writes this table. -->\n"
_ROW = "row.json"


@click.command()
@click.argument("names", nargs=-1)
@click.option(
    "--repeat",
    type=click.IntRange(1),
    default=1,
    help="Checks each client so often, and compares the verdicts.",
)
@click.option("--resume", is_flag=True, help="Skips the clients that have a saved result.")
@click.option("--parallel", type=click.IntRange(1), default=1, help="Checks so many at once.")
def main(names: tuple[str, ...], repeat: int, resume: bool, parallel: int) -> None:
    """With NAMES, checks only those whose name, version or adapter holds one of them."""
    every: dict[Published | Server, str] = {c: f"{c.name} {c.adapter}" for c in CLIENTS}
    every |= {server: f"server {server.name}" for server in SERVERS}
    chosen = [each for each in every if not names or any(name in every[each] for name in names)]
    if not chosen:
        raise click.UsageError(f"the names are: {', '.join(each.name for each in every)}")

    def problem_of(each: Published | Server) -> str | None:
        saved, check = (saved_server, check_server) if each in SERVERS else (_saved_row, _check)
        try:
            if not (resume and saved(each)):
                check(each, repeat)
        except (MissingProgramError, subprocess.CalledProcessError, RuntimeError) as error:
            click.echo(f"\n== {every[each]}: {error}", err=True)
            return each.name
        return None

    with ThreadPoolExecutor(parallel) as pool:
        failed = [*filter(None, pool.map(problem_of, chosen))]
    _write_page()
    if failed:
        raise click.ClickException(f"no result for {', '.join(failed)}")


def _write_page() -> None:
    """The clients' part and the servers' are each rewritten once they have all their results."""
    clients, _, servers = PAGE.read_text(encoding="utf-8").partition(_SERVERS)
    rows = [*filter(None, map(_saved_row, CLIENTS))]
    if len(rows) == len(CLIENTS):
        clients = clients.partition(_MARK)[0] + _MARK + results(rows)
    else:
        click.echo(f"{len(rows)} of {len(CLIENTS)} clients have a result, so their tables stay.")
    if table := server_table():
        servers = servers.partition(_SERVERS_MARK)[0] + _SERVERS_MARK + table
    else:
        click.echo("Some servers have no result, so their table stays.")
    PAGE.write_text(clients + _SERVERS + servers, encoding="utf-8")


def _folder(client: Published) -> Path:
    words = f"{client.language} {client.name} {client.dialect}"
    return CACHE / "results" / "-".join(re.findall(r"[\w.]+", words))


def _saved_row(client: Published) -> Row | None:
    if not (path := _folder(client) / _ROW).exists():
        return None
    saved = json.loads(path.read_text())
    return Row(client, saved["version"], saved["runtime"], Checked(**saved["result"]))


def _runtime(client: Published) -> str:
    if client.language == "Python":
        return f"Python {platform.python_version()}"
    return "Node " + subprocess.check_output(["node", "--version"], text=True).strip()[1:]


def _check(client: Published, repeat: int) -> None:
    folder = _folder(client)
    shutil.rmtree(folder, ignore_errors=True)
    flags = ["--dialect", client.dialect, *(f"--with={family}" for family in client.families)]
    verdicts = []
    with ready(client) as (argv, version):
        for _ in range(repeat):
            result = checked(argv, folder, *flags)
            click.echo(f"\n== {client.name} ({client.dialect})\n{result.report}")
            verdicts.append(set(result.failed))
            if differing := verdicts[-1] ^ verdicts[0]:
                raise RuntimeError(f"verdicts differ between runs: {', '.join(sorted(differing))}")
        again = asyncio.run(fail_again(argv, result.findings))
    if client is CHROMIUM and result.findings:
        raise RuntimeError("the control has findings, so the cases are at fault")
    if result.never_resumed:
        raise RuntimeError("it never reconnects, so its passes in `resume` would say nothing")
    if lost := [f["profile"] for f, fails in zip(result.findings, again, strict=True) if not fails]:
        raise RuntimeError(f"did not fail in the same way when served: {', '.join(lost)}")
    if repeat > 1:
        click.echo(f"The same verdicts in {repeat} runs of {repeat}.")
    row = {"version": version, "runtime": _runtime(client), "result": asdict(result)}
    (folder / _ROW).write_text(json.dumps(row))


if __name__ == "__main__":
    main()
