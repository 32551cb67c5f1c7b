"""Checks the published clients, and writes docs/clients.md: `python -m compat.table`."""

import json
import platform
import re
import shutil
import subprocess
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import click

from compat.checked import Checked, checked
from compat.clients import CHROMIUM, CLIENTS, Published
from compat.install import CACHE, HERE, MissingProgramError, ready

PAGE = HERE.parent / "docs" / "clients.md"
_MARK = "<!-- From here on, `make clients` writes this page. -->\n"
_ROW = "row.json"


class Row(NamedTuple):
    client: Published
    version: str
    result: Checked

    def failed(self, family: str) -> str:
        cases = [case for case in self.result.cases if case["family"] == family]
        return f"{sum(not case['passed'] for case in cases)} of {len(cases)}"


@click.command()
@click.argument("names", nargs=-1)
@click.option(
    "--repeat",
    type=click.IntRange(1),
    default=1,
    help="Checks each client so often, and compares the verdicts.",
)
def main(names: tuple[str, ...], repeat: int) -> None:
    """With NAMES, checks only the clients whose name and version hold one of them."""
    chosen = [c for c in CLIENTS if not names or any(name in c.name for name in names)]
    if not chosen:
        raise click.UsageError(f"the clients are: {', '.join(c.name for c in CLIENTS)}")
    try:
        for client in chosen:
            _check(client, repeat)
    except (MissingProgramError, subprocess.CalledProcessError, RuntimeError) as error:
        raise click.ClickException(str(error)) from None
    if all((_folder(client) / _ROW).exists() for client in CLIENTS):
        rows = [_saved_row(client) for client in CLIENTS]
        PAGE.write_text(PAGE.read_text().partition(_MARK)[0] + _MARK + _page(rows))


def _folder(client: Published) -> Path:
    return CACHE / "results" / "-".join(re.findall(r"[\w.]+", f"{client.name} {client.dialect}"))


def _saved_row(client: Published) -> Row:
    saved = json.loads((_folder(client) / _ROW).read_text())
    return Row(client, saved["version"], Checked(**saved["result"]))


def _check(client: Published, repeat: int) -> None:
    folder = _folder(client)
    shutil.rmtree(folder, ignore_errors=True)
    click.echo(f"\n== {client.name} ({client.dialect})")
    results = []
    with ready(client) as (argv, version):
        for _ in range(repeat):
            results.append(result := checked(argv, folder, "--dialect", client.dialect))
            click.echo(result.report)
            if differing := set(result.failed) ^ set(results[0].failed):
                raise RuntimeError(f"verdicts differ between runs: {', '.join(sorted(differing))}")
    if client is CHROMIUM and result.findings:
        raise RuntimeError("the control has findings, so the cases are at fault")
    if repeat > 1:
        click.echo(f"The same verdicts in {repeat} runs of {repeat}.")
    (folder / _ROW).write_text(json.dumps({"version": version, "result": asdict(result)}))


def _page(rows: list[Row]) -> str:
    node = subprocess.run(["node", "--version"], capture_output=True, text=True).stdout.strip()
    lines = [
        "\n## Results\n",
        f"On {platform.system()}, with Node {node[1:]} and Python {platform.python_version()}.\n",
        "| Client | Version | Language | Dialect | Lossless cases failed | Broken cases failed"
        " | Findings |",
        "|---|---|---|---|---|---|---|",
    ]
    for row in rows:
        client = row.client
        cells = [client.package, row.version, client.language, f"`{client.dialect}`"]
        cells += [row.failed("lossless"), row.failed("broken"), str(len(row.result.findings))]
        lines.append(f"| {' | '.join(cells)} |")
    lines.append("\n## Findings")
    for row in rows:
        if row.result.findings:
            lines.append(f"\n### {row.client.name}, `{row.client.dialect}`\n")
            lines += [
                "| First case | What happens | Standard requires otherwise |",
                "|---|---|---|",
            ]
        for finding in row.result.findings:
            required = "yes" if finding["required"] else "no"
            lines.append(f"| `{finding['cases'][0]}` | {finding['summary']} | {required} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    main()
