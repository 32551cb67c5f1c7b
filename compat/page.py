"""The results, as the tables of docs/clients.md."""

import platform
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from compat.checked import Checked
from compat.clients import CHROMIUM, GROUPS, Published
from sse_chaos.search.cases.catalogue import FAMILIES

_LAST_HEADINGS = ("Standard", "Advice", "Conduct")


class Row(NamedTuple):
    client: Published
    version: str
    runtime: str
    result: Checked

    @property
    def label(self) -> str:
        return f"{self.client.package} ({self.client.language})"

    def failed(self, family: str) -> str:
        cases = [case for case in self.result.cases if case["family"] == family]
        return f"{sum(not case['passed'] for case in cases)}/{len(cases)}" if cases else ""

    def findings(self, *, required: bool) -> list[dict[str, Any]]:
        """Without those on conduct, which have a column of their own."""
        return [f for f in self.result.findings if f["required"] is required and not f.get("code")]


def results(rows: list[Row]) -> str:
    libraries = {row.label for row in rows if row.client is not CHROMIUM}
    departing = {row.label for row in rows if row.findings(required=True)}
    runtimes = " and ".join(sorted({row.runtime for row in rows}))
    lines = [
        "\n## Results\n",
        f"{len(libraries)} libraries and the control, on {platform.system()} with {runtimes}."
        f" {len(departing)} of them differ from the standard in some case.",
        "A family's column gives the cases failed and the cases run. The next two count findings,",
        "and the last has the [codes of conduct](conduct.md) that any case showed.",
    ]
    for title, clients in GROUPS.items():
        headings = ["Client", "Version", "Dialect", *(f"`{name}`" for name in FAMILIES)]
        cells = (_cells(row) for row in rows if row.client in clients)
        lines += [f"\n### {title}\n", *table([*headings, *_LAST_HEADINGS], cells)]
    for title, required in (("Differences from the standard", True), ("Advice", False)):
        lines += [f"\n## {title}\n", *_findings(rows, required)]
    return "\n".join(lines) + "\n"


def _cells(row: Row) -> list[str]:
    counts = [str(len(row.findings(required=required))) for required in (True, False)]
    lapses = ", ".join(f"`{code}`" for code in row.result.lapses)
    failed = map(row.failed, FAMILIES)
    return [row.label, row.version, f"`{row.client.dialect}`", *failed, *counts, lapses]


def _findings(rows: list[Row], required: bool) -> Iterator[str]:
    """One line for each thing that happens, with all the clients that it happens to."""
    found: dict[tuple[str, str], list[str]] = {}
    for row in rows:
        twice = sum(other.label == row.label for other in rows) > 1
        for finding in row.findings(required=required):
            who = found.setdefault((f"`{finding['cases'][0]}`", finding["summary"]), [])
            who.append(row.label + f" on `{row.client.dialect}`" * twice)
    cells = ([*what, ", ".join(who)] for what, who in sorted(found.items()))
    return table(["First case", "What happens", "Clients"], cells)


def table(headings: list[str], rows: Iterable[list[str]]) -> Iterator[str]:
    yield f"| {' | '.join(headings)} |"
    yield "|---" * len(headings) + "|"
    yield from (f"| {' | '.join(cells)} |" for cells in rows)
