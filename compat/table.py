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

PAGE = HERE.parent / "docs" / "clients.md"
_MARK = "<!-- From here on, `make clients` writes this page. -->\n"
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
    """With NAMES, checks only the clients whose name, version or adapter holds one of them."""
    chosen = [c for c in CLIENTS if not names or any(n in f"{c.name} {c.adapter}" for n in names)]
    if not chosen:
        raise click.UsageError(f"the clients are: {', '.join(c.name for c in CLIENTS)}")

    def problem_of(client: Published) -> str | None:
        try:
            if not (resume and _saved_row(client)):
                _check(client, repeat)
        except (MissingProgramError, subprocess.CalledProcessError, RuntimeError) as error:
            click.echo(f"\n== {client.name} ({client.dialect}): {error}", err=True)
            return client.name
        return None

    with ThreadPoolExecutor(parallel) as pool:
        failed = [*filter(None, pool.map(problem_of, chosen))]
    rows = [*filter(None, map(_saved_row, CLIENTS))]
    if len(rows) == len(CLIENTS):
        head = PAGE.read_text(encoding="utf-8").partition(_MARK)[0]
        PAGE.write_text(head + _MARK + results(rows), encoding="utf-8")
    else:
        click.echo(f"{len(rows)} of {len(CLIENTS)} have a result, so the page stays as it is.")
    if failed:
        raise click.ClickException(f"no result for {', '.join(failed)}")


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
