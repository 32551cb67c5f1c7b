"""The figures as Markdown, for the terminal and for the docs page."""

import math
import textwrap
from collections.abc import Iterable, Sequence

from benchmarks.speed.events import BenchError
from benchmarks.speed.measure import Figures
from benchmarks.speed.profiles import Profile
from benchmarks.speed.targets import Target, targets

START, END = "<!-- figures: start -->\n", "<!-- figures: end -->\n"

_PROFILE_ROWS = 10
_VERDICTS = {True: "yes", False: "**no**", None: "not measured"}


def number(value: float | None) -> str:
    """Three significant digits, and never an exponent."""
    if not value:
        return "-" if value is None else "0"
    places = 2 - math.floor(math.log10(abs(value)))
    return f"{round(value, places):,.{max(places, 0)}f}"


def markdown(figures: Figures, machine: str) -> str:
    """The targets, which are all that the docs page shows."""
    head = ["Work", "Figure", "Measured", "Target", "Holds"]
    table = _table(head, map(_target_row, targets(figures)))
    return f"{table}\n\n{_paragraph(f'Every event was accounted for. {machine}')}\n"


def all_rounds(figures: Figures) -> str:
    rows = (
        [measure, peer, number(figures.of(measure, peer)), number(min(values)), number(max(values))]
        for measure, by_peer in figures.rounds.items()
        for peer, values in by_peer.items()
    )
    return _table(["Measure", "Of", "Median", "Least", "Most"], rows) + "\n"


def profile_table(work: str, profile: Profile) -> str:
    rows = ([name, f"{share:.0%}"] for name, share in profile.shares[:_PROFILE_ROWS])
    return _table([f"{work} ({profile.summary})", "Time"], rows) + "\n"


def with_figures(page: str, figures: str) -> str:
    before, start, rest = page.partition(START)
    _, end, after = rest.partition(END)
    if not end:
        raise BenchError(f"the docs page needs the lines {START.strip()} and {END.strip()}")
    return f"{before}{start}\n{figures}\n{end}{after}"


def _target_row(target: Target) -> list[str]:
    bound = f"≤{target.most}" if target.least is None else f"≥{target.least}"
    value = "-" if target.value is None else number(target.value) + target.unit
    figure = "" if target.figure is None else number(target.figure)
    return [target.work, figure, value, bound, _VERDICTS[target.holds]]


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [head, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _paragraph(text: str) -> str:
    return textwrap.fill(text, 100, break_on_hyphens=False)
