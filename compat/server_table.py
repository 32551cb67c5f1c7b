"""Checks one relay or gateway, and makes the table of them all for docs/clients.md."""

import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from compat.checked import checked
from compat.confirm import confirm
from compat.install import CACHE
from compat.page import table
from compat.servers import SERVERS, Server, launch

_START = "300s"
_ROW = "row.json"


def _folder(server: Server) -> Path:
    return CACHE / "results" / "-".join(re.findall(r"\w+", f"server {server.name}"))


def saved_server(server: Server) -> dict[str, Any] | None:
    path = _folder(server) / _ROW
    return json.loads(path.read_text()) if path.exists() else None


def check_server(server: Server, repeat: int) -> None:
    folder = _folder(server)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    started = launch(server, folder)
    flags = ["--server", started.url, "--port", str(started.provider_port), "--timeout", _START]
    flags += ["--header", started.header]
    verdicts = set()
    for _ in range(repeat):
        result = checked(started.argv, folder, "--dialect", "openai-chat", *flags)
        click.echo(f"\n== {server.name}\n{result.report}")
        verdicts.add(tuple(result.failed))
    if len(verdicts) > 1:
        raise RuntimeError(f"verdicts differ between runs: {sorted(verdicts)}")
    if missed := [case["name"] for case in result.cases if not (case["passed"] or case["code"])]:
        raise RuntimeError(f"these cases tested nothing: {', '.join(missed)}")
    for line in confirm(started, result.findings):
        click.echo(line)
    row = {"version": started.version, "findings": result.findings}
    (folder / _ROW).write_text(json.dumps(row))


def _cells(server: Server, row: dict[str, Any]) -> Iterator[str]:
    yield from (server.name, row["version"])
    for required in (True, False):
        cases: dict[str, list[str]] = {}
        for finding in row["findings"]:
            if finding["required"] is required:
                cases.setdefault(finding["code"], []).extend(finding["cases"])
        yield "; ".join(f"`{code}` ({', '.join(names)})" for code, names in cases.items())


def server_table() -> str | None:
    """None unless every server has a result."""
    rows = [[*_cells(server, row)] for server in SERVERS if (row := saved_server(server))]
    lines = table(["Server", "Version", "Required (cases)", "Advice (cases)"], rows)
    return "\n" + "\n".join(lines) + "\n" if len(rows) == len(SERVERS) else None
