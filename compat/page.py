"""The results, as the tables of docs/clients.md."""

import platform
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from compat.checked import Checked
from compat.clients import CHROMIUM, GROUPS, Published

_HEADINGS = ["Client", "Dialect and added families", "Failed", "Standard", "Advice", "Conduct"]
_COMMON = 5  # libraries


class Row(NamedTuple):
    client: Published
    version: str
    runtime: str
    result: Checked

    @property
    def label(self) -> str:
        return f"{self.client.package} ({self.client.language})"

    def findings(self, *, required: bool) -> list[dict[str, Any]]:
        """Without those on conduct, which have a column of their own."""
        return [f for f in self.result.findings if f["required"] is required and not f.get("code")]


def results(rows: list[Row]) -> str:
    libraries = {row.label for row in rows if row.client is not CHROMIUM}
    departing = {row.label for row in rows if row.findings(required=True)}
    runtimes = " and ".join(sorted({row.runtime for row in rows}))
    lines = [
        "\n## Results\n",
        f"These are {len(libraries)} libraries and the control, on {platform.system()} with"
        f" {runtimes}. {len(departing)} of them differ from the standard in some case.",
        "The commonest findings are these:\n",
        *_commonest(rows),
    ]
    for title, clients in GROUPS.items():
        cells = (_cells(row) for row in rows if row.client in clients)
        lines += [f"\n### {title}\n", *table(_HEADINGS, cells)]
    return "\n".join(lines) + "\n"


def _cells(row: Row) -> list[str]:
    client, cases = row.client, row.result.cases
    return [
        f"{client.package} {row.version} ({client.language})",
        _names([client.dialect, *client.families]),
        f"{len(row.result.failed)}/{len(cases)}",
        *(_names(f["cases"][0] for f in row.findings(required=each)) for each in (True, False)),
        _names(row.result.lapses),
    ]


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _commonest(rows: list[Row]) -> Iterator[str]:
    libraries: dict[tuple[str, str], set[str]] = defaultdict(set)
    for row in rows:
        for finding in row.result.findings:
            libraries[finding["cases"][0], finding["summary"]].add(row.label)
    for (case, summary), who in sorted(libraries.items(), key=lambda at: (-len(at[1]), at[0])):
        if len(who) >= _COMMON:
            yield f"- `{case}`, in {len(who)} libraries: {summary}"


def table(headings: list[str], rows: Iterable[list[str]]) -> Iterator[str]:
    yield f"| {' | '.join(headings)} |"
    yield "|---" * len(headings) + "|"
    yield from (f"| {' | '.join(cells)} |" for cells in rows)
