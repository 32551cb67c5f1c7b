"""The figures as Markdown, for the terminal and for the docs page."""

import math
import textwrap
from collections.abc import Iterable, Sequence

from benchmarks.speed.channels import HTTP2, TLS
from benchmarks.speed.events import BenchError
from benchmarks.speed.growth import WORKS
from benchmarks.speed.measure import ALL_DELAYED, BARE, DELAY_MS, SOME_DELAYED, Figures
from benchmarks.speed.peers import PEERS
from benchmarks.speed.targets import Target, targets

START, END = "<!-- figures: start -->\n", "<!-- figures: end -->\n"

_MEASURES = {
    "rate": "One stream: events/s",
    "kind_rate": "The same, one `kind` rule on a model's chunks",
    f"rate {TLS}": f"The same, two rules, {TLS}",
    f"rate {HTTP2}": f"The same, two rules, {HTTP2}",
    "busy": "One stream: proxy busy, %",
    "cpu": "Paced: CPU an event, µs",
    f"cpu {TLS}": f"The same, {TLS}",
    f"cpu {HTTP2}": f"The same, {HTTP2}",
    "latency": "Paced: median latency, µs",
    "added": "Paced: added by the proxy, µs",
    "latency_99": "Paced: 99th percentile, µs",
    "memory": "Memory an open stream, KiB",
    "start": "From start to ready, ms",
}
_VERDICTS = {True: "yes", False: "**no**", None: "not measured"}


def number(value: float | None) -> str:
    """Three significant digits, and never an exponent."""
    if not value:
        return "-" if value is None else "0"
    places = 2 - math.floor(math.log10(abs(value)))
    return f"{round(value, places):,.{max(places, 0)}f}"


def markdown(figures: Figures, machine: str) -> str:
    def of(measure: str, peer: str | None = None) -> str:
        return number(figures.of(measure, peer) if peer else figures.of(measure))

    columns = (*PEERS, BARE)
    rates = "; ".join(
        f"{peer} {number(min(values))} to {number(max(values))}"
        for peer, values in figures.rounds["rate"].items()
    )
    growth = []
    for work in WORKS:
        large = work.large // figures.sizes.growth_share
        cpu = (1000 * (figures.of(key, work.name) or 0) for key in ("small_cpu", "large_cpu"))
        growth.append([f"{large // 10:,} and {large:,} {work.unit}", *map(number, cpu)])
    parts = [
        _table(["Work", "Target", "Measured", "Holds"], map(_target_row, targets(figures))),
        _table(
            ["", *columns],
            ([title, *(of(key, peer) for peer in columns)] for key, title in _MEASURES.items()),
        ),
        _table(
            [f"A {DELAY_MS} ms delay on", "Median error, ms", "Largest, ms", "CPU an event, µs"],
            (
                [streams, *(of(f"delay_{key}", streams) for key in ("median", "most", "cpu"))]
                for streams in (SOME_DELAYED, ALL_DELAYED)
            ),
        ),
        _table(["Growth", "CPU for the smaller, ms", "For the larger, ms"], growth),
        _paragraph(
            f"Among {figures.sizes.crowd:,} open streams, the median"
            f" control call took {of('control_median')} ms and the slowest {of('control_most')} ms."
            f" Events/s from the slowest round to the fastest: {rates}."
        ),
        _paragraph(f"Every event was accounted for. {machine}"),
    ]
    return "\n\n".join(parts) + "\n"


def with_figures(page: str, figures: str) -> str:
    before, start, rest = page.partition(START)
    _, end, after = rest.partition(END)
    if not end:
        raise BenchError(f"the docs page needs the lines {START.strip()} and {END.strip()}")
    return f"{before}{start}\n{figures}\n{end}{after}"


def _target_row(target: Target) -> list[str]:
    bound = f"at most {target.most}" if target.least is None else f"at least {target.least}"
    value = "-" if target.value is None else number(target.value) + target.unit
    return [target.work, bound + target.unit, value, _VERDICTS[target.holds]]


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [head, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _paragraph(text: str) -> str:
    return textwrap.fill(text, 100, break_on_hyphens=False)
