"""The figures as one picture: a panel of bars for each measure."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from benchmarks.speed.loads import RATE
from benchmarks.speed.measure import BARE, Figures
from benchmarks.speed.peers import CHAOS, MITMPROXY, NGINX
from benchmarks.speed.report import number

_COLOURS = {NGINX: "#8c959f", MITMPROXY: "#8c959f", CHAOS: "#0969da", BARE: "#80b8f5"}


def draw(figures: Figures, path: Path) -> None:
    paced = f"{figures.sizes.streams} streams at {RATE} events/s"
    panels = {
        "rate": ("Events a second", "one stream flat out; more is better"),
        "cpu": ("CPU an event, µs", f"{paced}; less is better"),
        "added": ("Added median latency, µs", f"{paced}; less is better"),
        "memory": ("Memory a stream, KiB", f"{figures.sizes.crowd:,} open streams; less is better"),
        "start": ("From start to ready, ms", "less is better"),
    }
    picture = Figure(figsize=(8, 7.5), layout=ConstrainedLayoutEngine(h_pad=0.12, w_pad=0.12))
    for axes, (measure, (title, note)) in zip(
        picture.subplots(len(panels), height_ratios=(4, 3, 3, 3, 3)), panels.items(), strict=True
    ):
        shown = [peer for peer in _COLOURS if peer != BARE or measure == "rate"]
        values = {peer: value for peer in shown if (value := figures.of(measure, peer)) is not None}
        labels = [f"{CHAOS}, two rules" if peer == CHAOS else peer for peer in values]
        bars = axes.barh(labels, [*values.values()], 0.7, color=[_COLOURS[p] for p in values])
        axes.bar_label(bars, [number(value) for value in values.values()], padding=4)
        axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
        axes.set_title(note, loc="right", fontsize=9, color="#57606a")
        axes.invert_yaxis()
        axes.margins(x=0.15)
        axes.set_xticks([])
        axes.tick_params(left=False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.savefig(path, dpi=130, metadata={"Software": None})
